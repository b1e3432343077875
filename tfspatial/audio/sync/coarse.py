"""Which stretches two devices both heard, to within a frame of their features."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy import fft

from tfspatial.audio.sync.sketch import BANDS, HOP, STEP, Sketch
from tfspatial.core.viterbi import best_path

_USUAL_DRIFT = 500e-6  # more than this is followed by the probes
_PROBE = 6  # steps that are searched for at once
_CHANCE = 0.1  # the correlation that a step must beat to count as heard by both
_JUMP_COST = 0.5  # of starting or ending a stretch, in correlation times steps
_SLIP_COST = 0.15  # of moving on by one frame, as drift does


@dataclass(frozen=True)
class Stretch:
    """Samples `start` to `end` of the second device lie `offset` later in the first."""

    start: int
    end: int
    offset: float


def shared_stretches(first: Sketch, second: Sketch) -> list[Stretch]:
    """Candidates, in order, each with one offset. Some may be chance: check their coherence."""
    steps = -(-len(second.features) // STEP)
    reach = int(_USUAL_DRIFT * min(len(first.features), len(second.features))) + 2
    if not steps or not len(first.features):
        return []
    seed = _best_overall_lag(first.features, second.features)
    scores: dict[int, np.ndarray] = {}

    def consider(centre: int) -> None:
        new = [lag for lag in range(centre - reach, centre + reach + 1) if lag not in scores]
        scores.update(
            zip(new, _step_correlations(first.features, second.features, new), strict=True)
        )

    consider(seed)
    explained = _explained(_best_lags(scores))
    search = _Search(first.features) if not explained.all() else None
    for step in range(0, steps, _PROBE // 2):
        if search and not explained[step : step + _PROBE].sum() > _PROBE // 2:
            probe = second.features[step * STEP : (step + _PROBE) * STEP]
            found = search.find(probe, seed + step * STEP)
            if found is not None and (lag := found - step * STEP) not in scores:
                consider(lag)
                explained |= _explained(
                    _best_lags({k: scores[k] for k in range(lag - reach, lag + reach + 1)})
                )

    path = _best_lags(scores)
    borders = np.flatnonzero(np.diff(np.nan_to_num(path, nan=0.5), prepend=np.inf, append=np.inf))
    return [
        Stretch(start * STEP * HOP, min(end * STEP * HOP, second.length), path[start] * HOP)
        for start, end in pairwise(borders.tolist())
        if not np.isnan(path[start])
    ]


def agreeing_steps(first: Sketch, second: Sketch, offsets: np.ndarray) -> np.ndarray:
    """For each step of `second`, whether `first` has its features that step's offset later."""

    def correlation(start: int, lag: int) -> float:
        own, other = (
            _frames(second.features, start, STEP),
            _frames(first.features, start + lag, STEP),
        )
        return float(np.vdot(own, other)) / own.size

    lags = np.round(offsets / HOP).astype(int).tolist()
    return np.array([correlation(k * STEP, lag) > _CHANCE for k, lag in enumerate(lags)])


def _explained(path: np.ndarray) -> np.ndarray:
    return ~np.isnan(path)


def _best_overall_lag(first: np.ndarray, second: np.ndarray) -> int:
    size = fft.next_fast_len(len(first) + len(second), real=True)
    cross = sum(
        fft.rfft(a.astype(np.float32), size) * fft.rfft(b.astype(np.float32), size).conj()
        for a, b in zip(first.T, second.T, strict=True)
    )
    lags = np.arange(1 - len(second), len(first))
    overlap = np.minimum(len(first), lags + len(second)) - np.maximum(lags, 0)
    return int(lags[np.argmax(fft.irfft(cross, size)[lags] / np.sqrt(overlap + STEP))])


def _step_correlations(first: np.ndarray, second: np.ndarray, lags: list[int]) -> np.ndarray:
    """`(lags, steps)`: how well each step of `second` matches `first` that many frames later."""
    steps = -(-len(second) // STEP)
    scores = np.zeros((len(lags), steps), np.float32)
    for begin in range(0, steps if lags else 0, 256):
        count = min(256, steps - begin) * STEP
        own = _frames(second, begin * STEP, count).reshape(-1, STEP * BANDS)
        other = _frames(first, begin * STEP + lags[0], count + lags[-1] - lags[0])
        for row, lag in zip(scores, lags, strict=True):
            shifted = other[lag - lags[0] :][:count].reshape(own.shape)
            row[begin : begin + 256] = np.einsum("ij,ij->i", own, shifted)
    return scores / (STEP * BANDS)


def _frames(features: np.ndarray, start: int, count: int) -> np.ndarray:
    """`count` frames from `start` as float32, with zeros outside the recording."""
    frames = np.zeros((count, BANDS), np.float32)
    inside = features[max(start, 0) : max(start + count, 0)]
    frames[max(-start, 0) :][: len(inside)] = inside
    return frames


def _best_lags(scores: dict[int, np.ndarray]) -> np.ndarray:
    """Each step's lag by Viterbi's algorithm, or NaN where none fits."""
    lags = np.array([np.nan, *sorted(scores)])
    gains = np.stack([scores[lag] - _CHANCE for lag in sorted(scores)], axis=1)
    jumps = np.where(np.isnan(lags), 0.0, _JUMP_COST)
    slips = np.where(np.diff(lags) == 1, _SLIP_COST, np.inf)
    return lags[best_path(np.pad(gains, ((0, 0), (1, 0))), jumps, slips)]


class _Search:
    """Find a few seconds of features anywhere in a recording, by overlap-save correlation."""

    _SIZE = 1024

    def __init__(self, features: np.ndarray) -> None:
        self._lead = _PROBE * STEP
        self._valid = self._SIZE - self._lead
        starts = range(-self._lead, len(features), self._valid)
        self._spectra = np.empty((self._SIZE // 2 + 1, len(starts), BANDS), np.complex64)
        for index, start in enumerate(starts):
            self._spectra[:, index] = fft.rfft(_frames(features, start, self._SIZE), axis=0)

    def find(self, probe: np.ndarray, expected: int) -> int | None:
        """The frame at which `probe` starts, if it stands out. Of equals, the nearest."""
        spectrum = fft.rfft(probe.astype(np.float32), self._SIZE, axis=0).conj()
        match = fft.irfft((self._spectra @ spectrum[..., None])[..., 0].T)[:, : self._valid].ravel()
        if match.max() <= max(5.5 * match.std(), 1.5 * _CHANCE * probe.size):
            return None
        equals = np.flatnonzero(match > 0.9 * match.max()) - self._lead
        return int(equals[np.argmin(np.abs(equals - expected))])
