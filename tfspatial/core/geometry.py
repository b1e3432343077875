"""Microphone positions: `(mics, 3)` in metres, with azimuth counter-clockwise from +x."""

import numpy as np
from numpy.typing import ArrayLike

from tfspatial.core.errors import InputError

SPEED_OF_SOUND_M_S = 343.0
MIN_APERTURE_M, MAX_APERTURE_M = 0.005, 1.0
REGION_DEG = 10.0  # by which the azimuth of a cue may be off
_LINE = 0.06  # the most width, for its length, of an array that cannot tell front from back


def circle(mics: int, radius_m: float) -> np.ndarray:
    """A flat ring that runs counter-clockwise from microphone 0 on +x."""
    return radius_m * direction(np.arange(mics) * 360 / mics)


def direction(azimuth_deg: ArrayLike, elevation_deg: ArrayLike = 0.0) -> np.ndarray:
    """Unit vectors, `(..., 3)`."""
    around, up = np.radians(np.broadcast_arrays(azimuth_deg, elevation_deg))
    return np.stack([np.cos(around) * np.cos(up), np.sin(around) * np.cos(up), np.sin(up)], -1)


def aperture_m(positions: np.ndarray) -> float:
    """The distance between the two microphones that are furthest apart."""
    return float(np.linalg.norm(positions[:, None] - positions, axis=-1).max())


def as_positions(positions: ArrayLike, name: str = "the array") -> np.ndarray:
    """Return `(mics, 3)` positions about their centroid, from `(mics, 3)` or `(mics, 2)`."""
    try:
        points = np.asarray(positions, float)
    except TypeError, ValueError:
        raise InputError(f"{name} is not a table of numbers: give (mics, 3) in metres") from None
    if points.ndim != 2 or points.shape[1] not in (2, 3) or len(points) < 2:
        raise InputError(
            f"{name} has the shape {points.shape}: give x, y and z in a row for each of "
            "2 or more microphones"
        )
    if not (np.abs(points) < 1e100).all():  # whose square would not be finite
        raise InputError(f"{name} has a position that is not finite: give all of them in metres")
    points = np.pad(points, ((0, 0), (0, 3 - points.shape[1])))
    if (size := aperture_m(points)) > MAX_APERTURE_M:
        raise InputError(
            f"{name} is {size:.4g} m across, which suggests inches, centimetres or millimetres: "
            f"give the positions in metres, up to {MAX_APERTURE_M:g} m apart"
        )
    if aperture_m(points[:, :2]) < MIN_APERTURE_M:
        raise InputError(
            f"{name} has no width in x and y, so it cannot tell an azimuth: "
            "give the positions in metres, with z upwards"
        )
    return points - points.mean(axis=0)


def line_axis_deg(positions: np.ndarray) -> float | None:
    """The azimuth, from 0 to 180, along which the array lies when seen from above, if it does."""
    _, spread, axes = np.linalg.svd(positions[:, :2] - positions[:, :2].mean(axis=0))
    along = np.degrees(np.arctan2(axes[0, 1], axes[0, 0]))
    return float(np.round(along, 6) % 180) if spread[1] <= _LINE * spread[0] else None


def wrapped(angle_deg: ArrayLike) -> np.ndarray:
    """The same angle, from −180 to 180."""
    return (np.asarray(angle_deg) + 180.0) % 360 - 180


def folded(azimuth_deg: ArrayLike, axis_deg: float) -> np.ndarray:
    """Of an azimuth and its image in a line along `axis_deg`, the one to the line's left."""
    return axis_deg + np.abs(wrapped(np.asarray(azimuth_deg) - axis_deg))


def separation_deg(
    first_deg: ArrayLike, second_deg: ArrayLike, axis_deg: float | None
) -> np.ndarray:
    """The angle between two azimuths. To a line along `axis_deg`, mirror images are one."""
    apart = np.abs(wrapped(np.asarray(first_deg) - np.asarray(second_deg)))
    if axis_deg is None:
        return apart
    return np.minimum(apart, np.abs(wrapped(np.add(first_deg, second_deg) - 2 * axis_deg)))
