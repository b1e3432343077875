"""The published method: score pairs of windows, and cluster them."""

import sys
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from tfspatial.core.errors import InputError
from tfspatial.diarization.calibration import Calibration
from tfspatial.diarization.clustering import cluster
from tfspatial.diarization.grid import FRAME_S, RATE, nearest, on_grid
from tfspatial.diarization.options import WPEOptions
from tfspatial.diarization.sections import Section
from tfspatial.diarization.windows import Windows, compare, cosines


class PlaceScore(NamedTuple):
    """How two clips compare.

    Attributes:
        score: The log-likelihood ratio of one place over two.
        magnitude: The log ratio `a` of their filters' magnitudes.
        delay: The peak `d̂` of their filters' cross-correlation, in samples at 16 kHz.
    """

    score: float
    magnitude: float
    delay: int

    @property
    def same(self) -> bool:
        """Whether one place is the likelier."""
        return self.score > 0


def _scores(
    first: Windows, second: Windows, options: WPEOptions, calibration: Calibration
) -> np.ndarray:
    """The mean over the microphones that sound in both windows."""
    each = calibration.score(*cosines(first, second, options.delay), options.delay, options.score)
    own, other = (windows.power.max(axis=2).T > 0 for windows in (first, second))
    live = own[:, :, None] & other[:, None]
    return np.sum(each * live, axis=0) / np.maximum(live.sum(axis=0, dtype=np.float32), 1)


def same_place(
    first: ArrayLike,
    second: ArrayLike,
    sample_rate: int,
    options: WPEOptions | None = None,
    calibration: Calibration | None = None,
) -> PlaceScore:
    """Score whether two clips from one microphone came from one place, by the published method.

    Each clip should hold one source, and last about 4 s. Longer ones give the mean over windows.
    """
    options, windows = options or WPEOptions(), []
    for clip in (first, second):
        audio = on_grid(clip, sample_rate)
        if len(audio) < RATE or not np.ptp(audio):
            raise InputError("a clip is silent, or shorter than 1 s: give about 4 s of sound")
        found, length_s = Windows.of(audio, options), len(audio) / RATE
        # Those that lie wholly inside the clip, or the one in its middle.
        off_centre = np.abs(found.centres_s - length_s / 2)
        windows.append(
            found[off_centre <= max((length_s - options.window_s) / 2, off_centre.min())]
        )
    if windows[0].power.shape[1] != windows[1].power.shape[1]:
        raise InputError("the clips differ in their channels: give both from the same microphones")
    a, peaks = compare(windows[0], windows[1], "peak")
    score = _scores(windows[0], windows[1], options, calibration or Calibration.load())
    return PlaceScore(float(score.mean()), float(a.mean()), int(np.median(peaks)))


def label_frames(
    sections: Iterable[Section], count: int | None, options: WPEOptions, calibration: Calibration
) -> np.ndarray:
    """Each frame's talker: that of the nearest window."""
    labels, unused = [], 0
    for frames, windows, centres in _pieces(sections, options):
        found = np.zeros(frames, int)
        if len(windows):
            found = _cluster(windows, count, options, calibration)[nearest(centres, frames)]
        labels.append(unused + found)
        unused += found.max() + 1
    return np.concatenate(labels)


def _pieces(
    sections: Iterable[Section], options: WPEOptions
) -> Iterator[tuple[int, Windows, np.ndarray]]:
    """As each piece ends: its frames, its windows with speech, and their centres in its frames."""
    length = round(options.piece_s / FRAME_S) if options.piece_s else sys.maxsize
    parts: list[Windows] = []
    start, frames, speech_s = 0, 0, 0.0

    def take(count: int) -> tuple[int, Windows, np.ndarray]:
        held = Windows.joined(parts)
        centres = np.minimum(held.centres_s / FRAME_S, frames - 1) - start
        inside = np.searchsorted(centres, count)
        parts[:] = [held[inside:]]
        return count, held[:inside], centres[:inside]

    for section in sections:
        windows = Windows.of(section.audio, options, frames * FRAME_S)
        centres = np.round(windows.centres_s / FRAME_S).astype(int) - frames
        parts.append(windows[section.speech.take(centres, mode="clip")])
        frames += len(section.speech)
        speech_s += section.speech.sum() * FRAME_S
        options.check_length(speech_s)  # for a file that does not declare its length
        while frames - start > length:
            yield take(length)
            start += length
    yield take(frames - start)


def _cluster(
    windows: Windows, count: int | None, options: WPEOptions, calibration: Calibration
) -> np.ndarray:
    scores = np.empty((len(windows), len(windows)), np.float32)
    for start in range(0, len(windows), 256):  # the scores are symmetric
        rows = slice(start, start + 256)
        scores[rows, start:] = _scores(windows[rows], windows[start:], options, calibration)
        scores[start:, rows] = scores[rows, start:].T
    return cluster(scores, np.ones(len(scores)), count, options.threshold)
