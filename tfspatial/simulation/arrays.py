"""Random microphone arrays, and the faults of real ones."""

import numpy as np

from tfspatial.core import geometry

_COARSE = 64  # bins that share one value of a smooth response


def random_array(mics: int, rng: np.random.Generator) -> np.ndarray:
    """A circle, a line, glasses or a cloud, 3 to 25 cm across, as `(mics, 3)`."""
    while True:
        kind = rng.choice(
            ["circle", "line", "glasses", "flat", "solid"], p=[0.38, 0.12, 0.2, 0.12, 0.18]
        )
        across_m = float(np.exp(rng.triangular(np.log(0.03), np.log(0.085), np.log(0.25))))
        if kind == "circle":
            centred = mics > 4 and rng.random() < 0.3
            points = np.pad(geometry.circle(mics - centred, 1), ((0, int(centred)), (0, 0)))
        elif kind == "line":
            gaps = np.ones(mics) if rng.random() < 0.6 else rng.uniform(0.3, 1, mics)
            points = np.cumsum(gaps)[:, None] * [1.0, 0, 0]
        elif kind == "glasses":
            # Along a U: one arm, the front, the other arm.
            along = (np.arange(mics) + rng.uniform(0.1, 0.9, mics)) / mics * 2 - 1
            along *= rng.uniform(1, 2.4)
            back, side = np.maximum(np.abs(along) - 1, 0), np.clip(along, -1, 1)
            points = np.stack([-back, side, rng.uniform(-0.25, 0.25, mics)], axis=1)
            across_m = rng.uniform(0.12, 0.2)
        else:
            points = rng.standard_normal((mics, 3)) * [1, 1, kind == "solid"]
            points /= np.linalg.norm(points, axis=1, keepdims=True) ** rng.uniform(0, 1)
        points = rng.permutation(points - points.mean(axis=0))
        points *= across_m / geometry.aperture_m(points)
        gaps = np.linalg.norm(points[:, None] - points, axis=-1) + np.eye(mics)
        if gaps.min() > 0.008 and geometry.aperture_m(points[:, :2]) > 0.6 * across_m:
            return turned(points, rng.uniform(0, 360))


def turned(points: np.ndarray, angle_deg: float) -> np.ndarray:
    """Rotate `(n, 3)` counter-clockwise about z."""
    return points @ np.stack([*geometry.direction([angle_deg, angle_deg + 90]), [0, 0, 1]])


def mismatch(mics: int, bins_hz: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The responses of unmatched capsules, `(mics, bins)`. Some record at a lower rate."""
    scale, hertz = rng.uniform(0.2, 1), bins_hz[::_COARSE] + 8
    gain_db = rng.normal(0, 1.5, (mics, 1))
    gain_db[rng.integers(mics)] += rng.uniform(-9, 9) * (rng.random() < 0.3)
    octaves = np.log2(np.maximum(hertz, 50) / 1000)
    for order in (1, 2):  # slow ripples over the octaves
        shift = rng.uniform(0, 2 * np.pi, (mics, 1))
        gain_db = gain_db + scale * rng.normal(0, 0.5, (mics, 1)) * np.cos(
            order * octaves / 2 + shift
        )
    corner_hz = rng.uniform(20, 70) * np.exp(scale * rng.normal(0, 0.2, (mics, 1)))
    delay_s = scale * rng.normal(0, 3e-6, (mics, 1))
    phase = np.exp(-2j * np.pi * hertz * delay_s)
    coarse = 10 ** (gain_db / 20) * phase * hertz / (hertz - 1j * corner_hz)
    top_hz = rng.choice([4000, 4000, 5500]) if rng.random() < 0.08 else np.inf
    fine = np.repeat(coarse.astype(np.complex64), _COARSE, axis=1)[:, : len(bins_hz)]
    return fine * (bins_hz < top_hz)


def as_stated(points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Positions as a user measures them. A housing, or cold air, makes the true delays longer."""
    stretch = rng.uniform(1, 1.2) if rng.random() < 0.15 else rng.uniform(0.98, 1.02)
    error_m = rng.uniform(0, min(0.002, 0.02 * geometry.aperture_m(points)))
    return points / stretch + rng.normal(0, error_m, points.shape)
