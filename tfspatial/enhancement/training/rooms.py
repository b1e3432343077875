"""Rooms to train the mask networks in, with a talker who moves."""

import numpy as np
from scipy import signal

from tfspatial.simulation.rooms import Room
from tfspatial.simulation.scenes import reverberate

RATE = 16000
MICS = 16
PATH = 5  # the first sources of a room are one talker's positions in turn
_STILL_SOURCES = 4
_STEP_M = 0.004, 0.15  # between those: from a head that sways to a slow walk


def random_responses(seed: int) -> np.ndarray:
    """One room's `(sources, taps, mics)` responses, to scattered microphones or an array."""
    rng = np.random.default_rng(seed)
    size = np.array([rng.uniform(3.5, 10), rng.uniform(3.5, 9), rng.uniform(2.5, 4)])
    t60_s = rng.uniform(0.03, 0.15) if rng.random() < 0.2 else rng.uniform(0.15, 0.7)
    if seed % 8 == 7:  # a hall
        size, t60_s = size + np.array([3, 3, 0.5]), rng.uniform(0.6, 1.1)
    room = Room(
        (size[0], size[1], size[2]), t60_s, engine="rays" if seed % 4 else "pyroomacoustics"
    )
    mics = room.random_positions(MICS, seed=rng)
    talker, *others = room.random_positions(1 + _STILL_SOURCES, seed=rng)
    if rng.random() < 0.5:
        line = np.outer(rng.uniform(-0.45, 0.45, MICS), [1, 0, 0])
        cloud = rng.uniform(-1, 1, (MICS, 3)) * rng.uniform(0.02, 0.15)
        talker = mics[0] + (talker - mics[0]) * rng.uniform(0.3, 1)
        mics = mics[0] + (line if rng.random() < 0.3 else cloud)
    path = talker + np.cumsum(rng.normal(0, np.exp(rng.uniform(*np.log(_STEP_M))), (PATH, 3)), 0)
    mics, path = (np.clip(x, 0.05, size - 0.05) for x in (mics, path))
    responses = [room.impulse_responses(x, mics, RATE, seed=seed) for x in path]
    responses += [room.impulse_responses(x, mics, RATE, seed=rng) for x in others]
    taps = min(int(RATE * (t60_s + 0.1)), RATE)
    stacked = np.stack([np.pad(r[:taps], ((0, taps - len(r[:taps])), (0, 0))) for r in responses])
    # Real walls and air take the treble first.
    bass = signal.lfilter(*signal.butter(1, rng.uniform(500, 4000), fs=RATE), stacked, axis=1)
    decay = np.exp(-rng.uniform(0, 12) * np.arange(taps) / RATE)[:, None]
    return (bass + (stacked - bass) * decay).astype("float32")


def played(voice: np.ndarray, path: np.ndarray) -> np.ndarray:
    """Fade `voice` from each of the `(positions, taps, mics)` responses to the next."""
    position = np.linspace(0, len(path) - 1, len(voice))
    shares = np.maximum(1 - np.abs(position - np.arange(len(path))[:, None]), 0)
    parts = (voice * shares).astype("float32")
    return np.sum(list(map(reverberate, parts, path, strict=True)), 0)


def early(path: np.ndarray) -> np.ndarray:
    """The first 16 ms of arrivals of `(positions, taps, mics)` responses, then a short decay."""
    path = path[:, : RATE // 4]
    magnitude = np.abs(path)
    direct = np.argmax(magnitude > 0.3 * magnitude.max(1, keepdims=True), axis=1, keepdims=True)
    late_s = np.maximum((np.arange(path.shape[1])[:, None] - direct) / RATE - 0.016, 0)
    return (path * 1e-3 ** (late_s / 0.12)).astype("float32")
