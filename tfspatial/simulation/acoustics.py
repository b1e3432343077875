"""Reverberation cues, measured from an impulse response."""

from collections.abc import Sequence

import numpy as np

EARLY_S = 0.05
_DIRECT_S = 0.0025


def direct_arrival(response: np.ndarray) -> int:
    """The sample of the direct sound: the first peak, since reflections can add up to more."""
    size = np.abs(response)
    first = int(np.argmax(size >= 0.25 * size.max()))
    return first + int(np.argmax(size[first : first + 4]))


def early_part(response: np.ndarray, sample_rate: int) -> np.ndarray:
    """The first 50 ms of arrivals."""
    return response[: direct_arrival(response) + round(EARLY_S * sample_rate)]


def early_parts(responses: np.ndarray, sample_rate: int) -> np.ndarray:
    """The `early_part` at microphone 0 of `(positions, taps, mics)`, as `(positions, taps, 1)`."""
    return stacked([early_part(response[:, 0], sample_rate)[:, None] for response in responses])


def stacked(responses: Sequence[np.ndarray], taps: int | None = None) -> np.ndarray:
    """`(taps, mics)` responses as one array, padded or cut to `taps`. Default: the longest's."""
    taps = taps or max(map(len, responses))
    return np.stack([np.pad(x[:taps], ((0, max(taps - len(x), 0)), (0, 0))) for x in responses])


def drier(responses: np.ndarray, by_db: float, sample_rate: int) -> np.ndarray:
    """Turn down all that follows the direct sound, in `(sources, mics, taps)`."""
    ends = [direct_arrival(source[0]) + _DIRECT_S * sample_rate for source in responses]
    late = np.clip((np.arange(responses.shape[2]) - np.c_[ends]) / 16 + 0.5, 0, 1)
    return responses * (10 ** (-by_db * late / 20)).astype(np.float32)[:, None]


def measure_reverberation(response: np.ndarray, sample_rate: int) -> dict[str, float]:
    """Measure a `(taps,)` response.

    Returns:
        `t60_s`, from the fall of Schroeder's curve between −5 and −25 dB after the direct sound;
        `drr_db`, the energy up to 2.5 ms after the direct sound over the rest; and `c50_db`,
        the same up to 50 ms.
    """
    energy, direct = np.square(response, dtype=np.float64), direct_arrival(response)
    direct_end, early_end = (direct + round(s * sample_rate) for s in (_DIRECT_S, EARLY_S))
    floor = 1e-12 * energy.sum()

    def ratio_db(split: int) -> float:
        return float(10 * np.log10(energy[:split].sum() / (energy[split:].sum() + floor)))

    left = np.cumsum(np.r_[energy[direct_end:], floor][::-1])[::-1]
    decay_db = 10 * np.log10(left / left[0])
    span = np.flatnonzero((decay_db <= -5) & (decay_db >= -25))
    slope = np.polyfit(span / sample_rate, decay_db[span], 1)[0] if len(span) > 1 else 0.0
    t60_s = float(-60 / slope) if slope < -1e-6 else 0.0
    return {"t60_s": t60_s, "drr_db": ratio_db(direct_end), "c50_db": ratio_db(early_end)}
