"""Talkers at given places around an array, for trying `extract`."""

from collections.abc import Sequence

import numpy as np

from tfspatial.core.arrays import ArrayInput, load_array
from tfspatial.core.geometry import direction
from tfspatial.simulation.acoustics import early_part
from tfspatial.simulation.render import Source, Talk, render
from tfspatial.simulation.rooms import Room

_ROOM = Room((8.0, 9.0, 3.0), 0.35, engine="rays")
_CENTRE = (0.48, 0.47, 0.45)  # of the room's sides: at the very middle, echoes would coincide
_LEVEL = 0.03  # each talker's RMS at microphone 0


def simulate_talk(
    speech: Sequence[np.ndarray],
    places: Sequence[tuple[float, float]],
    array: ArrayInput = "circle6",
    sample_rate: int = 16000,
    *,
    room: Room | None = None,
    snr_db: float = 25.0,
    seed: int = 0,
) -> Talk:
    """Let all talk at once, equally loud, level with an array near the middle of a room.

    Each target is a talker's first 50 ms of arrivals at microphone 0.

    Args:
        speech: Each talker's, `(samples,)`. The recording is as long as the longest.
        places: Each talker's azimuth in degrees and distance in metres.
        array: As `extract` takes it.
        sample_rate: In hertz.
        room: Default: 8 × 9 × 3 m, with a T60 of 0.35 s.
        snr_db: Of each talker, against white noise.
        seed: Decides the noise and the late reflections.
    """
    room, rng = room or _ROOM, np.random.default_rng(seed)
    centre = np.multiply(room.size_m, _CENTRE)
    microphones = centre + load_array(array).positions_m
    samples, mics = max(map(len, speech)), len(microphones)
    sources = [Source(_LEVEL * 10 ** (-snr_db / 20) * rng.standard_normal((samples, mics)))]
    for said, (azimuth_deg, distance_m) in zip(speech, places, strict=True):
        place = centre + distance_m * direction(azimuth_deg)
        responses = room.impulse_responses(place, microphones, sample_rate, seed=rng)
        padded, early = (
            np.pad(said, (0, samples - len(said))),
            early_part(responses[:, 0], sample_rate),
        )
        sources.append(Source(padded, responses, level_db=20 * np.log10(_LEVEL), target=early))
    return render(sources, samples, mics)
