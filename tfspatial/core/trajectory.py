"""A talker's direction over time."""

import hashlib

import numpy as np
from numpy.typing import ArrayLike

from tfspatial.core.errors import InputError


class Trajectory:
    """A talker's direction over time. `track` finds them, and `extract` takes one as its azimuth.

    Between two times the direction turns evenly, the short way round. Before the first and after
    the last it stays.

    Args:
        times_s: `(points,)`, from the start of the recording, in any order.
        azimuth_deg: `(points,)`, counter-clockwise from +x.

    Example:
        >>> Trajectory([0, 4], [350, 30]).at([1, 2, 9])
        array([ 0., 10., 30.])
    """

    def __init__(self, times_s: ArrayLike, azimuth_deg: ArrayLike) -> None:
        try:
            points = np.array([times_s, azimuth_deg], float)
        except TypeError, ValueError:
            points = np.zeros(0)
        if points.ndim != 2 or not points.size or not np.isfinite(points).all():
            raise InputError("a trajectory needs an azimuth for each time: give finite numbers")
        times, azimuths = np.unique([points[0], points[1] % 360], axis=1)
        if len(twice := times[1:][np.diff(times) == 0]):
            raise InputError(f"there are two directions at {twice[0]:g} s: give one talker's")
        self.times_s: np.ndarray = times
        self.azimuth_deg: np.ndarray = azimuths

    def at(self, times_s: ArrayLike) -> np.ndarray:
        """The azimuth at any times, from 0 to 360."""
        unwrapped = np.unwrap(self.azimuth_deg, period=360)
        return np.asarray(np.interp(np.asarray(times_s), self.times_s, unwrapped) % 360)

    def __repr__(self) -> str:
        """With a digest, by which a corpus knows that a trajectory has changed."""
        digest = hashlib.sha256(np.stack([self.times_s, self.azimuth_deg]).tobytes()).hexdigest()
        span = f"{self.times_s[0]:g} to {self.times_s[-1]:g} s"
        return f"Trajectory({len(self.times_s)} points, {span}, {digest[:16]})"
