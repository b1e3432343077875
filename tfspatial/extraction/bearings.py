"""The directions from which sound arrives at each moment, and how far each can be trusted."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tfspatial.core import geometry

_FRAMES = 4  # whose votes are pooled
_POOLED_DEG = 8.0  # at the usual width
_STEADY = 0.25  # the quantile over time of each azimuth's score that is taken for steady noise
_LEAST_WEIGHT = 0.002
# Measured in simulated rooms: a vote's error falls with the root of its weight, and with the
# array's width as seen from there. Both are given for a circle of radius 4.6 cm.
_ERROR_DEG, _LEAST_ERROR_DEG = 0.35, 2.0
_USUAL_WIDTH_M, _BLUR, _LINE_BLUR = 0.033, (0.8, 4.0), 2.0
_STRAY_WEIGHT, _LEAST_STRAY = 0.002, 0.02  # a vote of this weight is as often stray as not


class Bearing(NamedTuple):
    """One measurement of a direction.

    Attributes:
        error_deg: Its standard deviation, if it is a talker's.
        stray: The odds that it is nobody's, but an echo's or a noise's.
    """

    time_s: float
    azimuth_deg: float
    error_deg: float
    stray: float


def votes(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The azimuth of each frame's peak in `(azimuths, frames)`, and how far it stands out."""
    step, frames, peak = 360 / len(scores), np.arange(scores.shape[1]), scores.argmax(axis=0)
    before, at, after = (scores[(peak + k) % len(scores), frames] for k in (-1, 0, 1))
    voted = step * (peak + 0.5 * (after - before) / np.maximum(2 * at - before - after, 1e-12))
    return voted, at - np.median(scores, axis=0)


def by_azimuth(scores: np.ndarray, axis_deg: float | None) -> np.ndarray:
    """`DirectionScores` at any elevation. To a line, one above it is level at another azimuth."""
    return scores.max(axis=0) if axis_deg is None else scores[0]


def bearings(scores: np.ndarray, times_s: np.ndarray, positions_m: np.ndarray) -> Iterator[Bearing]:
    """Those of a block's `DirectionScores`, whose frames are at `times_s`, in order of time."""
    axis_deg = geometry.line_axis_deg(positions_m)
    scores = by_azimuth(scores, axis_deg)
    voted, weights = votes(scores - np.quantile(scores, _STEADY, axis=1, keepdims=True))
    if axis_deg is not None:
        voted = geometry.folded(voted, axis_deg)
    widths_m = np.std(positions_m @ geometry.direction(voted + 90).T, axis=0)
    blurs = _USUAL_WIDTH_M / (widths_m + 1e-9) * (1 if axis_deg is None else _LINE_BLUR)
    blurs = np.clip(blurs, *_BLUR)
    for first in range(0, len(voted), _FRAMES):
        left, found = np.arange(first, min(first + _FRAMES, len(voted))), []
        while len(left) and weights[best := left[weights[left].argmax()]] > _LEAST_WEIGHT:
            offsets = geometry.wrapped(voted[left] - voted[best])
            near = np.abs(offsets) < _POOLED_DEG * blurs[best]
            shares = weights[left] * near
            weight = shares.sum()
            found.append(
                Bearing(
                    float(times_s[left] @ shares / weight),
                    float(voted[best] + offsets @ shares / weight),
                    float(np.hypot(_ERROR_DEG / weight**0.5, _LEAST_ERROR_DEG) * blurs[best]),
                    float((_STRAY_WEIGHT * blurs[best] / weight) ** 2 + _LEAST_STRAY),
                )
            )
            left = left[~near]
        yield from sorted(found)
