"""The ratio of two devices' clocks, by maximising their coherence.

Drift turns the phase of the cross-spectrum at a rate proportional to the frequency. Undo the
right drift, and the frames in which one talker speaks add up in phase, whatever the room and
whoever else has spoken between them.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import fft

from tfspatial.audio.sync.coarse import Stretch
from tfspatial.audio.sync.sketch import RATE, Sketch, band_taper, cross_phase

MAX_DRIFT = 1500e-6  # a video's pull-up of 0.1%, and two clocks that are each off by 250 ppm

_LONGEST = 64 * RATE  # samples that are added in phase
_WINDOWS = 10  # of that length, the most that are looked at
_STRETCHES = 30  # the most that are looked at, where lost samples leave only short ones
_GUESS_ERROR = 150e-6
_SIGNIFICANT = 7.0  # standard deviations above chance


@dataclass(frozen=True)
class _Window:
    cross: np.ndarray  # (frames, bins)
    frame: int

    @property
    def length(self) -> int:
        return len(self.cross) * self.frame

    @cached_property
    def _by_rate(self) -> np.ndarray:
        """`(bins, rates + 1)`: the power that turns at each rate. The last repeats the first."""
        spectrum = fft.fft(self.cross.T.copy(), 8 * fft.next_fast_len(len(self.cross)))
        power = spectrum.real**2 + spectrum.imag**2
        return np.pad(power - power.mean(axis=1, keepdims=True), ((0, 0), (0, 1)), "wrap")

    def coherence(self, drifts: np.ndarray) -> np.ndarray:
        """For each drift, `|Σ_t cross|²` beyond what chance gives, summed over the bins."""
        by_rate, size = self._by_rate, self._by_rate.shape[1] - 1
        # From one frame to the next, bin k turns by k × drift cycles.
        bins = np.arange(len(by_rate), dtype=np.int32)[:, None]
        position = bins.astype(np.float32) * (-size * drifts).astype(np.float32)
        below = np.floor(position)
        index = below.astype(np.int32) % size + bins * (size + 1)
        lower, upper = by_rate.take(index), by_rate.take(index + 1)
        return np.sum(lower + (upper - lower) * (position - below), axis=0)

    def significance(self) -> float:
        """How far above chance the frames add up as they are. No single hum can decide it."""
        taper = band_taper(self.frame) ** 2
        chance = np.sum(np.abs(self.cross) ** 2, axis=0)
        excess = np.minimum(np.abs(self.cross.sum(axis=0)) ** 2 - chance, 8 * chance)
        return float(excess.sum() / np.sqrt(np.sum(chance * (chance - taper).clip(0)) + 1e-3))


def _windows(first: Sketch, second: Sketch, stretch: Stretch, drift: float) -> list[_Window]:
    """Up to `_WINDOWS`, spread over the stretch, with `drift` undone."""
    length = stretch.end - stretch.start
    frame = int(np.clip(2 ** np.floor(np.log2(length / 4 + 1)), 256, 2048))
    count = int(np.clip(length // _LONGEST, 1, _WINDOWS))
    windows = []
    for start in np.linspace(stretch.start, max(stretch.end - _LONGEST, stretch.start), count):
        starts = int(start) + frame * np.arange(max(min(length, _LONGEST) // frame, 1))
        offsets = stretch.offset + drift * (starts - (stretch.start + stretch.end) / 2)
        windows.append(_Window(cross_phase(first, second, starts, offsets, frame), frame))
    return windows


def estimate_drift(
    first: Sketch, second: Sketch, stretches: list[Stretch], guess: float | None = None
) -> float:
    """How many samples `first` gains for each of `second`'s. Exactly 0 if none shows.

    Only the surroundings of a `guess` are searched. It keeps the two aligned within each window,
    which sharpens the result.
    """
    best, widest = (0.0, MAX_DRIFT) if guess is None else (guess, _GUESS_ERROR)
    undone, windows = best, list[_Window]()
    for stretch in sorted(stretches, key=lambda s: s.start - s.end)[:_STRETCHES]:
        if sum(window.length for window in windows) < (_WINDOWS - 0.5) * _LONGEST:
            windows += _windows(first, second, stretch, undone)

    def coherence(drifts: np.ndarray) -> np.ndarray:
        return np.sum([window.coherence(drifts - undone) for window in windows], axis=0)

    # The peak is as wide as the drift that slips one sample in a window.
    width = 1 / max(window.length for window in windows)
    for reach, step in ((widest, width / 2), (width, width / 50)):
        drifts = best + step * np.arange(-(reach // step), reach // step + 1)
        scores = coherence(drifts)
        best = float(drifts[scores.argmax()])
    # A slip too small to see in a window may still add up over the recording.
    slip = abs(best) * (stretches[-1].end - stretches[0].start)
    chance = np.sqrt(sum(len(window.cross) ** 2 * window.frame / 4 for window in windows))
    gain = scores.max() - coherence(np.zeros(1))[0]
    unseen = gain < 4 * chance or (gain < 0.02 * scores.max() and (slip < 1 or abs(best) < 2e-7))
    return 0.0 if unseen else best


def is_coherent(first: Sketch, second: Sketch, stretch: Stretch, drift: float) -> bool:
    """Whether both devices hold the same waves here, and not just a similar rhythm."""
    windows = _windows(first, second, stretch, drift)
    return any(window.significance() > _SIGNIFICANT for window in windows)
