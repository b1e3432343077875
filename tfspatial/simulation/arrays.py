"""Random microphone arrays, and the faults of real ones."""

from dataclasses import dataclass

import numpy as np

from tfspatial.core import geometry
from tfspatial.simulation.ranges import Odds, Span, chance, pick

_COARSE = 64  # bins that share one value of a smooth response
_LOWEST_HZ = 8  # keeps the high-pass's response at 0 Hz from zero
_RIPPLE_FROM_HZ, _RIPPLE_CENTRE_HZ = 50, 1000


@dataclass(frozen=True)
class ArrayRanges:
    """Random arrays. A bare number is a share.

    Attributes:
        across_m: The least, the likeliest and the most, on a logarithmic scale.
        centred: The share of circles, of five or more, with a microphone in the middle.
        glasses_reach: How far along the U the microphones go, where the front ends at 1.
        level_aperture: The least share of the aperture that lies in the horizontal plane.
    """

    kinds: Odds[str] = (
        ("circle", 0.38),
        ("line", 0.12),
        ("glasses", 0.2),
        ("flat", 0.12),
        ("solid", 0.18),
    )
    across_m: tuple[float, float, float] = (0.03, 0.085, 0.25)
    centred: float = 0.3
    even_line: float = 0.6
    uneven_gaps: Span = (0.3, 1)
    glasses_across_m: Span = (0.12, 0.2)
    glasses_reach: Span = (1, 2.4)
    glasses_slot: Span = (0.1, 0.9)
    glasses_height: Span = (-0.25, 0.25)
    least_gap_m: float = 0.008
    level_aperture: float = 0.6


def random_array(mics: int, rng: np.random.Generator) -> np.ndarray:
    """A circle, a line, glasses or a cloud within `ArrayRanges`, as `(mics, 3)`."""
    ranges = ArrayRanges()
    while True:
        kind = pick(ranges.kinds, rng)
        across_m = float(np.exp(rng.triangular(*np.log(ranges.across_m))))
        if kind == "circle":
            centred = mics > 4 and chance(ranges.centred, rng)
            points = np.pad(geometry.circle(mics - centred, 1), ((0, int(centred)), (0, 0)))
        elif kind == "line":
            even = chance(ranges.even_line, rng)
            gaps = np.ones(mics) if even else rng.uniform(*ranges.uneven_gaps, mics)
            points = np.cumsum(gaps)[:, None] * [1.0, 0, 0]
        elif kind == "glasses":
            # Along a U: one arm, the front, the other arm.
            along = (np.arange(mics) + rng.uniform(*ranges.glasses_slot, mics)) / mics * 2 - 1
            along *= rng.uniform(*ranges.glasses_reach)
            back, side = np.maximum(np.abs(along) - 1, 0), np.clip(along, -1, 1)
            points = np.stack([-back, side, rng.uniform(*ranges.glasses_height, mics)], axis=1)
            across_m = rng.uniform(*ranges.glasses_across_m)
        else:
            points = rng.standard_normal((mics, 3)) * [1, 1, kind == "solid"]
            points /= np.linalg.norm(points, axis=1, keepdims=True) ** rng.uniform(0, 1)
        points = rng.permutation(points - points.mean(axis=0))
        points *= across_m / geometry.aperture_m(points)
        gaps = np.linalg.norm(points[:, None] - points, axis=-1) + np.eye(mics)
        level = geometry.aperture_m(points[:, :2]) > ranges.level_aperture * across_m
        if gaps.min() > ranges.least_gap_m and level:
            return turned(points, rng.uniform(0, 360))


def turned(points: np.ndarray, angle_deg: float) -> np.ndarray:
    """Rotate `(n, 3)` counter-clockwise about z."""
    return points @ np.stack([*geometry.direction([angle_deg, angle_deg + 90]), [0, 0, 1]])


@dataclass(frozen=True)
class HardwareRanges:
    """How real arrays differ from their model. A bare number is a share; `_sd` is a deviation.

    Attributes:
        severity: Multiplies the deviations of the ripple, the corner and the delay.
        outlier: The share with one microphone off by `outlier_db`.
        corner_hz: Of the capsules' high-pass.
        narrow_band: The share that records only up to one of `top_hz`.
        housed: The share whose delays a housing stretches by `housed_stretch`. Air does the rest.
        position_sd_m: The most, unless `position_sd_share` of the aperture is less.
    """

    severity: Span = (0.2, 1)
    gain_sd_db: float = 1.5
    outlier: float = 0.3
    outlier_db: Span = (-9, 9)
    ripple_sd_db: float = 0.5
    corner_hz: Span = (20, 70)
    log_corner_sd: float = 0.2
    delay_sd_s: float = 3e-6
    narrow_band: float = 0.08
    top_hz: tuple[float, ...] = (4000, 4000, 5500)
    housed: float = 0.15
    housed_stretch: Span = (1, 1.2)
    air_stretch: Span = (0.98, 1.02)
    position_sd_m: float = 0.002
    position_sd_share: float = 0.02

    def capsules(self, mics: int, bins_hz: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """The responses of unmatched capsules, `(mics, bins)`."""

        def each(deviation: float) -> np.ndarray:
            return rng.normal(0, deviation, (mics, 1))

        scale, hertz = rng.uniform(*self.severity), bins_hz[::_COARSE] + _LOWEST_HZ
        gain_db = each(self.gain_sd_db)
        gain_db[rng.integers(mics)] += rng.uniform(*self.outlier_db) * chance(self.outlier, rng)
        octaves = np.log2(np.maximum(hertz, _RIPPLE_FROM_HZ) / _RIPPLE_CENTRE_HZ)
        for order in (1, 2):  # slow ripples over the octaves
            ripple = np.cos(order * octaves / 2 + rng.uniform(0, 2 * np.pi, (mics, 1)))
            gain_db = gain_db + scale * each(self.ripple_sd_db) * ripple
        corner_hz = rng.uniform(*self.corner_hz) * np.exp(scale * each(self.log_corner_sd))
        phase = np.exp(-2j * np.pi * hertz * scale * each(self.delay_sd_s))
        coarse = 10 ** (gain_db / 20) * phase * hertz / (hertz - 1j * corner_hz)
        top_hz = rng.choice(self.top_hz) if chance(self.narrow_band, rng) else np.inf
        fine = np.repeat(coarse.astype(np.complex64), _COARSE, axis=1)[:, : len(bins_hz)]
        return fine * (bins_hz < top_hz)

    def as_stated(self, points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Positions as a user measures them."""
        stretch = rng.uniform(
            *(self.housed_stretch if chance(self.housed, rng) else self.air_stretch)
        )
        most_m = min(self.position_sd_m, self.position_sd_share * geometry.aperture_m(points))
        return points / stretch + rng.normal(0, rng.uniform(0, most_m), points.shape)
