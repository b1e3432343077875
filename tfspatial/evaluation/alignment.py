"""Signals of any length, read a block at a time, and the delay between two of them."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np

_BLOCK = 1 << 19  # samples; also the delay up to which the whole of both signals is compared
_CONVINCING = 0.2  # a correlation coefficient that spares the search for a longer delay
_EXCERPTS = 3  # of the shorter signal, in that search


@dataclass(frozen=True)
class Signal:
    """One channel. `fetch(start, end)` gives the samples, for any range inside `length`."""

    fetch: Callable[[int, int], np.ndarray]
    length: int

    @classmethod
    def of(cls, samples: np.ndarray) -> Signal:
        """From an array."""
        return cls(lambda start, end: samples[start:end], len(samples))

    @classmethod
    def stored(cls, path: Path) -> Signal:
        """From a file of bare float32. Mapped, it would fill the process's memory."""
        return cls(
            lambda start, end: np.fromfile(path, np.float32, end - start, offset=4 * start),
            path.stat().st_size // 4,
        )

    def read(self, start: int, count: int, less: float = 0.0) -> np.ndarray:
        """`count` samples as float64, less a constant, with zeros beyond the ends."""
        samples = np.zeros(count)
        first, last = max(start, 0), min(start + count, self.length)
        if first < last:
            samples[first - start : last - start] = self.fetch(first, last)
            samples[first - start : last - start] -= less
        return samples

    def centred(self, start: int, count: int) -> np.ndarray:
        """`read`, without the mean."""
        return self.read(start, count, self.mean)

    def cut(self, start: int, length: int) -> Signal:
        """`length` samples from `start` on, which may lie beyond the ends."""
        return Signal(lambda first, last: self.read(start + first, last - first), length)

    def spans(self, most: int | None = None) -> list[tuple[int, int]]:
        """The start and the count of the fewest pieces of one length up to `most`, or a block."""
        count = max(-(-self.length // (most or _BLOCK)), 1)
        edges = (-(-k * self.length // count) for k in range(count + 1))
        return [(start, end - start) for start, end in pairwise(edges)]

    def pieces(self, most: int | None = None) -> Iterator[np.ndarray]:
        """The samples of `spans`."""
        return (self.read(*span) for span in self.spans(most))

    @functools.cached_property
    def mean(self) -> float:
        """Of all its samples."""
        return float(sum(piece.sum() for piece in self.pieces())) / max(self.length, 1)

    @functools.cached_property
    def std(self) -> float:
        """Of all its samples."""
        energy = sum(np.square(self.centred(*span)).sum() for span in self.spans())
        return float(np.sqrt(energy / max(self.length, 1)))


def correlation(first: Signal, second: Signal, lowest: int, lags: int) -> np.ndarray:
    """`Σ_t first[t + lag] second[t]`, without their means, for `lags` lags from the `lowest`."""
    return sum(
        (_slid(first, lowest + span[0], lags, second.centred(*span)) for span in second.spans()),
        np.zeros(lags),
    )


def _slid(signal: Signal, start: int, lags: int, excerpt: np.ndarray) -> np.ndarray:
    """The products of `excerpt` with `signal` at `lags` positions from `start`."""
    from scipy import fft

    samples = signal.centred(start, len(excerpt) + lags - 1)
    if lags == 1:
        return np.array([samples @ excerpt])
    size = fft.next_fast_len(len(samples), real=True)
    return fft.irfft(fft.rfft(samples, size) * fft.rfft(excerpt, size).conj(), size)[:lags]


def find_delay(estimate: Signal, reference: Signal) -> int:
    """By how many samples `estimate` is late: the peak of their cross-correlation."""
    if not (estimate.std and reference.std):
        return 0
    lowest, highest = -min(reference.length - 1, _BLOCK), min(estimate.length - 1, _BLOCK)
    match = np.abs(correlation(estimate, reference, lowest, highest - lowest + 1))
    near = lowest + int(match.argmax())
    perfect = estimate.std * reference.std * np.sqrt(estimate.length * float(reference.length))
    # A peak near the limit may be the flank of a higher one beyond it.
    convincing = abs(near) < _BLOCK / 2 and match.max() > _CONVINCING * perfect
    if convincing or max(estimate.length, reference.length) <= _BLOCK:
        return near
    if estimate.length < reference.length:
        far = [-delay for delay in _excerpts_delays(reference, estimate)]
    else:
        far = list(_excerpts_delays(estimate, reference))
    return max([near, *far], key=lambda delay: abs(correlation(estimate, reference, delay, 1)[0]))


def _excerpts_delays(longer: Signal, shorter: Signal) -> Iterator[int]:
    """The delay at which the loudest block of each part of `shorter` fits `longer` best."""
    spans = shorter.spans()
    for part in np.array_split(spans, min(_EXCERPTS, len(spans))):
        at, count = max(part.tolist(), key=lambda span: shorter.read(*span).std())
        excerpt, peaks = shorter.centred(at, count), []
        for start in range(1 - count, longer.length, _BLOCK):
            match = np.abs(_slid(longer, start, _BLOCK, excerpt))
            peaks.append((match.max(), start + int(match.argmax()) - at))
        yield max(peaks)[1]
