"""Where there is speech."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from scipy.ndimage import uniform_filter1d

from tfspatial.core.errors import InputError
from tfspatial.diarization.grid import FRAME_S, runs

Span = tuple[float, float]
_LIKELY_IF_DETECTED, _LIKELY = 0.25, 0.7
_AUDIBLE, _AUDIBLE_FRAMES = 2.0, 5  # times the noise's power, which undetected speech must have
_CERTAIN, _TOGETHER = 0.92, 1.38  # a run needs this mean chance; or with its detected share, this
_GAP_S = 0.2  # shorter silences lie inside a word


def detect(voices: np.ndarray) -> np.ndarray:
    """Which frames of `voice_frames` hold speech, by the channel that hears it best."""
    share, snr, _, periodic = voices[..., :4].max(axis=1).T
    speech = (share > 0.05) & (snr > 0.1)
    for start, end in runs(~speech):
        speech[start:end] = start > 0 and end < len(speech) and (end - start) * FRAME_S < _GAP_S
    # A run begins and ends at faint signs of speech, but needs 0.1 s of clear, voiced
    # ones, which a breath or a rustle lacks.
    sure = (share > 0.35) & (snr > 1) & (periodic > 0.25)
    for start, end in runs(speech):
        speech[start:end] = sure[start:end].sum() >= 3
    return speech


def agreed(chance: np.ndarray, voices: np.ndarray) -> np.ndarray:
    """Which frames hold speech, by the segmentation model's `chance` and by `detect`.

    The first knows speech from music and breath. The second has the sharper edges in a noisy room.
    """
    detected, over_noise = detect(voices), np.max(voices[..., 1] / (voices[..., 0] + 1e-30), axis=1)
    audible = uniform_filter1d(np.minimum(over_noise, 2 * _AUDIBLE), _AUDIBLE_FRAMES) > _AUDIBLE
    speech = np.where(detected, chance > _LIKELY_IF_DETECTED, audible & (chance > _LIKELY))
    for start, end in runs(speech):
        sure, share = chance[start:end].mean(), detected[start:end].mean()
        speech[start:end] = sure > _CERTAIN or sure + share > _TOGETHER
    return speech


def as_spans(segments: Iterable[Sequence[Any]]) -> list[Span]:
    """The union of a user's `(start, end)` pairs or turns."""
    spans = [(float(segment[0]), float(segment[1])) for segment in segments]
    for start, end in spans:
        if not 0 <= start <= end < np.inf:
            raise InputError(f"({start}, {end}) is no segment: give a start and an end in seconds")
    return merged(spans)


def merged(spans: Sequence[Span], gap_s: float = 0.0) -> list[Span]:
    """The union of `spans`, in order, closing gaps of up to `gap_s`."""
    union: list[Span] = []
    for start, end in sorted(spans):
        if union and start <= union[-1][1] + gap_s + 1e-9:
            union[-1] = union[-1][0], max(union[-1][1], end)
        else:
            union.append((start, end))
    return union


def covered(spans: Sequence[Span], first: int, count: int) -> np.ndarray:
    """Which of `count` frames from the `first` touch one of `spans`."""
    flags = np.zeros(count, bool)
    for start, end in np.reshape(spans, (-1, 2)) / FRAME_S - first:
        flags[max(int(np.floor(start)), 0) : max(int(np.ceil(end)), 0)] = True
    return flags
