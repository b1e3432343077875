"""Rooms to train the enhancer in: simulated ones with a talker who moves, and measured ones.

A room is `(sources, taps, mics)` responses. The first `PATH` are one talker's positions in turn.
"""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import signal

from tfspatial.audio.reader import audio_files, read_audio
from tfspatial.core.errors import InputError
from tfspatial.simulation import rays
from tfspatial.simulation.acoustics import stacked
from tfspatial.simulation.ranges import Odds, RoomRanges, Span, chance, log_uniform, pick
from tfspatial.simulation.rooms import Engine, Room

RATE = 16000
MICS, _DIRECTED_MICS = 16, 8
PATH = 5
_STILL_SOURCES = 4
_LONGEST_S, _TAIL_S = 1.0, 0.1  # of a response; and after its T60
_WALL_M = 0.05
_DIRECT_SHARE = 0.3  # of the peak: the first arrival that large is the direct sound
_LEAD_S = 0.004  # that a measured response keeps before it
_EARLY_S, _EARLY_T60_S, _EARLY_LENGTH_S = 0.016, 0.12, 0.25  # the target's response

_SIDES_M = (3.5, 10), (3.5, 9), (2.5, 4)
_ROOMS: Odds[RoomRanges] = (
    (RoomRanges(*_SIDES_M, t60_s=(0.15, 0.7)), 0.7),
    (RoomRanges(*_SIDES_M, t60_s=(0.03, 0.15)), 0.175),
    (RoomRanges((6.5, 13), (6.5, 12), (3, 4.5), t60_s=(0.6, 1.1)), 0.125),
)


@dataclass(frozen=True)
class PlacementRanges:
    """Microphones and sources in a simulated room. A bare number is a share of the rooms.

    Attributes:
        array: The share with an array, and not scattered microphones.
        line: The share of the arrays that are a line, and not a cloud.
        nearer: Multiplies the talker's distance from an array.
        step_m: Between the talker's positions: from a head that sways to a slow walk.
        treble_hz: Above this, walls and air take `treble_decay` more nepers a second.
        log_wall_sd: Of a directed room's absorption, from wall to wall and from band to band.
        directivity: A directed source's at most, below and above 2 kHz: 0.5 is a cardioid.
        facing_sd: How far a directed talker faces away from the first microphone.
        turn_sd: How far they turn from one position to the next, at most.
    """

    rooms: Odds[RoomRanges] = _ROOMS
    engines: Odds[Engine] = (("rays", 0.75), ("pyroomacoustics", 0.25))
    array: float = 0.5
    line: float = 0.3
    line_m: Span = (-0.45, 0.45)
    cloud_m: Span = (0.02, 0.15)
    nearer: Span = (0.3, 1)
    step_m: Span = (0.004, 0.15)
    treble_hz: Span = (500, 4000)
    treble_decay: Span = (0, 12)
    log_wall_sd: tuple[float, float] = (0.3, 0.2)
    directivity: tuple[float, float] = (0.25, 0.48)
    facing_sd: float = 0.6
    turn_sd: float = 0.35

    def draw(self, rng: np.random.Generator) -> np.ndarray:
        room, mics, path, others = self._layout(rng)
        shared = int(rng.integers(1 << 31))  # the path's positions have the same late reflections
        found = [room.impulse_responses(x, mics, RATE, seed=shared) for x in path]
        found += [room.impulse_responses(x, mics, RATE, seed=rng) for x in others]
        return self._dulled(_stacked(found, room.t60_s + _TAIL_S), rng)

    def draw_directed(self, rng: np.random.Generator) -> np.ndarray:
        """With unlike walls, and sources that face somewhere: the talker turns their head."""
        room, mics, path, others = self._layout(rng)
        by_wall, by_band = self.log_wall_sd
        absorbing = np.exp(rng.normal(0, by_wall, (1, 3, 2)) + rng.normal(0, by_band, (2, 1, 1)))
        walls = np.sqrt(1 - room.absorption) ** absorbing
        ahead = (mics[0] - path[0]) / np.linalg.norm(mics[0] - path[0])
        turns = np.cumsum(rng.normal(0, self.turn_sd * rng.random(), path.shape), 0)
        headings = np.r_[rng.normal(ahead, self.facing_sd) + turns, rng.normal(size=others.shape)]
        headings *= np.sqrt(rng.random()) / np.linalg.norm(headings, axis=1, keepdims=True)
        shared = int(rng.integers(1 << 31))
        found = [
            rays.responses(
                room.size_m,
                walls,
                source,
                mics[:_DIRECTED_MICS],
                RATE,
                room.t60_s,
                seed=shared if k < len(path) else rng,
                facing=np.outer(self.directivity, headings[k]),
            )
            for k, source in enumerate(np.r_[path, others])
        ]
        return self._dulled(_stacked(found, room.t60_s + _TAIL_S), rng)

    def _layout(self, rng: np.random.Generator) -> tuple[Room, np.ndarray, np.ndarray, np.ndarray]:
        """A room, its microphones, the talker's path, and the still sources."""
        room = pick(self.rooms, rng).draw(rng, pick(self.engines, rng))
        mics = room.random_positions(MICS, seed=rng)
        talker, *others = room.random_positions(1 + _STILL_SOURCES, seed=rng)
        if chance(self.array, rng):
            line = np.outer(rng.uniform(*self.line_m, MICS), [1, 0, 0])
            cloud = rng.uniform(-1, 1, (MICS, 3)) * rng.uniform(*self.cloud_m)
            talker = mics[0] + (talker - mics[0]) * rng.uniform(*self.nearer)
            mics = mics[0] + (line if chance(self.line, rng) else cloud)
        path = talker + np.cumsum(rng.normal(0, log_uniform(self.step_m, rng), (PATH, 3)), 0)
        mics, path = (np.clip(x, _WALL_M, np.subtract(room.size_m, _WALL_M)) for x in (mics, path))
        return room, mics, path, np.array(others)

    def _dulled(self, responses: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        low_pass = signal.butter(1, rng.uniform(*self.treble_hz), fs=RATE)
        bass = signal.lfilter(*low_pass, responses, axis=1)
        decay = np.exp(-rng.uniform(*self.treble_decay) * np.arange(bass.shape[1]) / RATE)
        return (bass + (responses - bass) * decay[:, None]).astype("float32")


def measured_files(folder: Path) -> list[list[Path]]:
    """The audio files under `folder`, grouped by the folder that they lie in."""
    groups = defaultdict(list)
    for path in audio_files(folder):
        groups[path.parent].append(path)
    if not groups:
        raise InputError(f"{folder} holds no audio files: give a folder of impulse responses")
    return list(groups.values())


def read_measured(folder: Path) -> list[np.ndarray]:
    """The `(positions, taps, mics)` responses of each folder and number of channels."""
    groups = defaultdict(list)
    for index, paths in enumerate(measured_files(folder)):
        for path in paths:
            response = read_audio(path, RATE)[0]
            if not len(live := np.flatnonzero(response.any(axis=0))):
                raise InputError(f"the response {path} is silent: remove it")
            response = response[:, live] / np.linalg.norm(response, axis=0).max()
            size = np.abs(response).max(axis=1)
            start = max(np.argmax(size > _DIRECT_SHARE * size.max()) - round(_LEAD_S * RATE), 0)
            groups[index, len(live)].append(response[start:])
    return [_stacked(group, _LONGEST_S) for group in groups.values()]


def from_measured(positions: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A room whose talker stays at one of the `positions`, with the other sources elsewhere."""
    talker, *others = positions[rng.permutation(len(positions))[: 1 + _STILL_SOURCES]]
    others = others or [np.roll(talker, 1, axis=1)]  # as if from another side
    return np.stack([talker] * PATH + [others[k % len(others)] for k in range(_STILL_SOURCES)])


def early(path: np.ndarray) -> np.ndarray:
    """The first 16 ms of arrivals of `(positions, taps, mics)` responses, then a short decay."""
    path = path[:, : round(_EARLY_LENGTH_S * RATE)]
    size = np.abs(path)
    direct = np.argmax(size > _DIRECT_SHARE * size.max(1, keepdims=True), axis=1, keepdims=True)
    late_s = np.maximum((np.arange(path.shape[1])[:, None] - direct) / RATE - _EARLY_S, 0)
    return (path * 1e-3 ** (late_s / _EARLY_T60_S)).astype("float32")


def _stacked(responses: list[np.ndarray], seconds: float) -> np.ndarray:
    return stacked(responses, int(RATE * min(seconds, _LONGEST_S)))
