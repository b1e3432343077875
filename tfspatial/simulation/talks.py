"""Talkers at given places around an array, for trying `extract`."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from tfspatial.core.arrays import ArrayInput, load_array
from tfspatial.core.errors import InputError
from tfspatial.core.geometry import direction
from tfspatial.simulation.acoustics import early_part, early_parts
from tfspatial.simulation.render import Source, Talk, render
from tfspatial.simulation.rooms import STRIDE_M, Room

_ROOM = Room((8.0, 9.0, 3.0), 0.35, engine="rays")
_CENTRE = (0.48, 0.47, 0.45)  # of the room's sides: at the very middle, echoes would coincide
_LEVEL = 0.03  # each talker's RMS at microphone 0


def simulate_talk(
    speech: Sequence[np.ndarray],
    places: Sequence[ArrayLike],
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
        places: Each talker's azimuth in degrees and distance in metres. For one who walks, rows
            of a time in seconds, an azimuth and a distance. Both change evenly between the rows,
            so from 350 to 370 is the short way round.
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
    for said, place in zip(speech, map(np.asarray, places), strict=True):
        if place.shape == (2,):
            point = centre + place[1] * direction(place[0])
            responses = room.impulse_responses(point, microphones, sample_rate, seed=rng)
            early = early_part(responses[:, 0], sample_rate)
        else:
            path = centre + _path(place, samples / sample_rate)
            responses = room.responses_along(path, microphones, sample_rate, seed=rng)
            early = early_parts(responses, sample_rate)
        padded = np.pad(said, (0, samples - len(said)))
        sources.append(Source(padded, responses, level_db=20 * np.log10(_LEVEL), target=early))
    talk = render(sources, samples, mics)
    return Talk(talk.audio, [target.ravel() for target in talk.targets])


def _path(rows: np.ndarray, seconds: float) -> np.ndarray:
    """`(positions, 3)`, evenly spread over the time, and a stride apart at the fastest."""
    if (
        rows.shape[1:] != (3,)
        or len(rows) < 2
        or not np.isfinite(rows).all()
        or np.any(np.diff(rows[:, 0]) <= 0)
    ):
        raise InputError(
            "a place is (azimuth, distance), and a walk two or more rows of "
            "(time, azimuth, distance) with rising times: give one of those"
        )
    (times, azimuths, distances), (took, turned, neared) = rows.T, np.diff(rows.T)
    speed = np.max(np.hypot(np.radians(turned) * distances.max(), neared) / took)
    at = np.linspace(0, seconds, int(np.ceil(speed * seconds / STRIDE_M)) + 1)
    return np.interp(at, times, distances)[:, None] * direction(np.interp(at, times, azimuths))
