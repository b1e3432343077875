"""Rooms, scenes and devices with a known truth."""

from tfspatial.simulation.acoustics import measure_reverberation
from tfspatial.simulation.bank import RoomBank
from tfspatial.simulation.casting import Cast
from tfspatial.simulation.devices import record_on_device
from tfspatial.simulation.layouts import Layout, Protocol, simulate_layout
from tfspatial.simulation.meetings import Meeting, simulate_meeting
from tfspatial.simulation.mixtures import Mixture, Mixtures
from tfspatial.simulation.render import Talk, reverberate
from tfspatial.simulation.rooms import Room
from tfspatial.simulation.scenes import Scene, add_noise, simulate_scene
from tfspatial.simulation.talks import simulate_talk
from tfspatial.simulation.voices import (
    Utterance,
    read_noises,
    read_voices,
    synthetic_speech,
    synthetic_voices,
)

__all__ = [
    "Cast",
    "Layout",
    "Meeting",
    "Mixture",
    "Mixtures",
    "Protocol",
    "Room",
    "RoomBank",
    "Scene",
    "Talk",
    "Utterance",
    "add_noise",
    "measure_reverberation",
    "read_noises",
    "read_voices",
    "record_on_device",
    "reverberate",
    "simulate_layout",
    "simulate_meeting",
    "simulate_scene",
    "simulate_talk",
    "synthetic_speech",
    "synthetic_voices",
]
