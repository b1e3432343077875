"""Exact offsets: cross-correlations, their patterns of reflections, and the moment of a cut."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import fft

from tfspatial.audio.sync.coarse import Stretch
from tfspatial.audio.sync.sketch import RATE, Sketch, band_taper, cross_phase

TRAVEL = 0.05 * RATE  # the longest that sound takes between microphones: 17 m
STILL = 0.001 * RATE  # a talker's own movements shift the pattern by up to this

_FRAME = 4096
_CHUNK = 3 * _FRAME // 2  # samples that give one correlation, from three frames
_LAGS = fft.fftfreq(_FRAME, 1 / _FRAME)
_OMEGA = np.linspace(0, np.pi, _FRAME // 2 + 1)
_NEAR = np.abs(_LAGS) <= 0.16 * RATE
_UNMOVED = np.abs(_LAGS) <= STILL


@dataclass
class Run:
    """Between `start` and `end`, the second device's sample `n` is the first's `at(n)`.

    `correlation` and `pattern` are spectra: of the cross-correlation around that offset, and of
    the same without its peaks.
    """

    start: int
    end: int
    offset: float
    drift: float
    correlation: np.ndarray
    pattern: np.ndarray

    def at(self, sample: float) -> float:
        """The first device's position when the second is at `sample`."""
        return sample * (1 + self.drift) + self.offset

    def moved(self, lag: float) -> Run:
        """The same run, described from an offset that is `lag` greater."""
        turn = _turn(lag) if lag else 1
        spectra = self.correlation * turn, self.pattern * turn
        return Run(self.start, self.end, self.offset + lag, self.drift, *spectra)

    def extend(self, later: Run) -> None:
        """Take in a later run, on this one's offset."""
        later = later.moved(self.offset - later.offset)
        self.end = later.end
        self.correlation = self.correlation + later.correlation
        self.pattern = self.pattern + later.pattern


def _turn(lag: float) -> np.ndarray:
    """What a spectrum is multiplied by to come `lag` earlier."""
    angle = (_OMEGA * lag).astype(np.float32)
    return np.cos(angle) + 1j * np.sin(angle)


def chunks(first: Sketch, second: Sketch, stretch: Stretch, drift: float) -> Iterator[Run]:
    """A stretch as runs of 1.5 s."""
    offset = stretch.offset - drift * (stretch.start + stretch.end) / 2
    for begin in range(stretch.start, stretch.end, 64 * _CHUNK):
        heads = np.arange(begin, min(begin + 64 * _CHUNK, stretch.end), _CHUNK)
        starts = (heads[:, None] + _FRAME // 2 * np.arange(3) - _FRAME // 4).ravel()
        offsets = offset + drift * (starts + _FRAME / 2)
        cross = cross_phase(first, second, starts, offsets, _FRAME)
        spectra = cross.reshape(len(heads), 3, -1).sum(axis=1)
        patterns = _patterns(spectra)
        for head, spectrum, pattern in zip(heads.tolist(), spectra, patterns, strict=True):
            end = min(head + _CHUNK, stretch.end)
            yield Run(head, end, offset, drift, spectrum.copy(), pattern.copy())


def _patterns(spectra: np.ndarray) -> np.ndarray:
    """Keep the reflections. A dry room then leaves only noise, which matches nothing."""
    correlations = fft.irfft(spectra)
    limits = 4 * np.median(np.abs(correlations[:, _NEAR]), axis=1)
    for spectrum, correlation, limit in zip(spectra, correlations, limits, strict=True):
        if np.abs(correlation).max() > 4 * limit:
            # A strong peak has wide skirts, alike for all talkers. They are symmetric about it.
            correlation[:] = fft.irfft(_asymmetric(spectrum))
        np.clip(correlation, -limit, limit, out=correlation)
    return fft.rfft(correlations * _NEAR)


def _asymmetric(spectrum: np.ndarray) -> np.ndarray:
    """The part of a correlation that is not symmetric about its peak."""
    turn = _turn(direct_lag(spectrum))
    return 1j * (spectrum * turn).imag / turn


def has_reflections(run: Run) -> bool:
    """Without them, nothing tells a few lost samples from a talker at another distance."""
    parts = (fft.irfft(x)[_NEAR] for x in (_asymmetric(run.correlation), run.correlation))
    reflections, whole = map(np.linalg.norm, parts)
    return bool(reflections > 0.2 * whole)


@dataclass(frozen=True)
class Match:
    """How far above chance one pattern is another: shifted by the best `lag`, and `unmoved`."""

    significance: float
    lag: float
    unmoved: float

    @classmethod
    def of(cls, known: np.ndarray, new: np.ndarray) -> Match:
        cross = new * known.conj()
        match = fft.irfft(cross / np.sqrt(np.abs(cross) + 1e-20))
        near = match[_NEAR]
        chance = 1.48 * np.sort(np.abs(near))[len(near) // 2] + 1e-20
        return cls(near.max() / chance, _peak(match), match[_UNMOVED].max() / chance)


def direct_lag(correlation: np.ndarray) -> float:
    """Where a correlation, given as a spectrum, has the direct sound."""
    return _peak(np.abs(fft.irfft(correlation)))


def _peak(values: np.ndarray) -> float:
    """The lag of the highest of `values`, between the samples."""
    index = int(np.argmax(values * _NEAR))
    before, top, after = values[[index - 1, index, (index + 1) % _FRAME]]
    shift = 0.5 * (after - before) / (2 * top - before - after + 1e-20)
    return float(_LAGS[index] + np.clip(shift, -0.5, 0.5))


def find_cut(first: Sketch, second: Sketch, before: Run, after: Run) -> tuple[bool, float]:
    """Whether it was `second` that lost samples between two runs, and at which of its samples.

    If it was `first`, the position is in `first`'s samples.
    """
    second_lost = after.offset > before.offset
    loser, other = (second, first) if second_lost else (first, second)
    ends = (
        (before.end, after.start) if second_lost else (before.at(before.end), after.at(after.start))
    )
    start = max(int(min(ends)) - 3 * _CHUNK, 0)
    length = min(int(max(ends)) + 3 * _CHUNK, loser.length, start + 600 * RATE) - start
    own = _whitened(loser, start, length)

    def agreement(run: Run) -> np.ndarray:
        """Sample by sample, how well the other device predicts the loser on this run's offset."""
        middle = start + length / 2
        there = run.at(middle) if second_lost else (middle - run.offset) / (1 + run.drift)
        positions = there + (np.arange(length) - length / 2) * (1 + run.drift) ** (
            1 if second_lost else -1
        )
        origin = int(positions[0]) - _FRAME
        observed = _whitened(other, origin, int(positions[-1]) + _FRAME - origin)
        taps = fft.irfft(run.correlation.conj() if second_lost else run.correlation) * _NEAR
        size = fft.next_fast_len(len(observed) + _FRAME, real=True)
        # Filter, and oversample so that reading between the samples is nearly exact.
        spectrum = fft.rfft(observed, size) * fft.rfft(fft.fftshift(taps), size)
        fine = fft.irfft(spectrum, 8 * size)
        predicted = fine[np.round(8 * (positions - origin + _FRAME // 2)).astype(int)]
        return own * predicted / (predicted.std() + 1e-20)

    return second_lost, start + float(np.argmax(np.cumsum(agreement(before) - agreement(after))))


def _whitened(sketch: Sketch, start: int, length: int) -> np.ndarray:
    """Samples with every frame's spectrum flattened, so that quiet moments count as loud ones."""
    hop = 128
    samples = sketch.read(start - hop, (length // hop + 3) * hop)
    window = np.sin(np.pi * np.arange(2 * hop) / (2 * hop))
    spectra = fft.rfft(np.lib.stride_tricks.sliding_window_view(samples, 2 * hop)[::hop] * window)
    frames = fft.irfft(spectra * band_taper(2 * hop) / (np.abs(spectra) + 1e-30)) * window
    return (frames[:-1, hop:] + frames[1:, :hop]).ravel()[:length]
