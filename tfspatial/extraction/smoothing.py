"""One talker's bearings as a smooth trajectory."""

from collections.abc import Sequence

import numpy as np
from scipy.signal import whittaker_henderson

from tfspatial.core.trajectory import Trajectory
from tfspatial.extraction.bearings import Bearing

_STEP_S = 0.1
_LONGEST_GAP = 50  # steps: a longer pause counts as this, which keeps the system well conditioned
_STIFF, _SUPPLE = 3e3, 1.5  # the weight of a squared change of speed, in degrees a step
_REAL = 1.5  # times a bearing's error: a smaller swerve is mostly that error


def smoothed(bearings: Sequence[Bearing]) -> Trajectory:
    """A stiff curve, so that a seated talker stays put, which gives way where they swerve.

    Args:
        bearings: Their azimuths must run on past 360°.
    """
    times, azimuths, errors, _ = np.transpose(bearings)
    steps, which = np.unique(np.round(times / _STEP_S).astype(int), return_inverse=True)
    # The curves get a step to spare at either end, since they need three.
    at = np.cumsum(np.minimum(np.diff(steps, prepend=steps[0] - 1), _LONGEST_GAP))
    weights, sums = (np.bincount(at[which], x / errors**2, at[-1] + 2) for x in (1, azimuths))
    values = sums / np.maximum(weights, 1e-30)
    if len(steps) == 1:
        return Trajectory(steps * _STEP_S, values[at])
    stiff, supple = (
        whittaker_henderson(values, lamb=penalty, weights=weights).x[at]
        for penalty in (_STIFF, _SUPPLE)
    )
    doubt = np.exp(-(((supple - stiff) / (_REAL * np.median(errors))) ** 2))
    return Trajectory(steps * _STEP_S, supple + doubt * (stiff - supple))
