"""A fast image-source model: every early image, and a random sample of the late ones.

Each sampled image carries the energy of those that it stands for, so the decay and the directions
of arrival are those of the full model, whose cost grows with the cube of the length.
"""

import numpy as np
from numpy.typing import ArrayLike
from scipy import fft

from tfspatial.core.geometry import SPEED_OF_SOUND_M_S

_EXACT = 1500  # images
_PAIRS_PER_S = 6000
_FINER = 4  # arrivals are interpolated linearly on a grid this much finer than the samples
_CROSSOVER_HZ = 2000.0


def responses(
    size_m: ArrayLike,
    reflectance: np.ndarray,
    source_m: np.ndarray,
    microphones_m: np.ndarray,
    sample_rate: int,
    seconds: float,
    *,
    seed: int | np.random.Generator = 0,
    facing: np.ndarray | None = None,
) -> np.ndarray:
    """Return `(taps, mics)`, as `Room.impulse_responses` does.

    Args:
        size_m: The shoebox's sides.
        reflectance: Of the pressure, `(bands, 3, 2)`: the near and far wall of each axis, in one
            band, or in two that cross at 2 kHz.
        source_m: `(3,)`.
        microphones_m: `(mics, 3)`.
        sample_rate: In hertz.
        seconds: The length after the direct sound.
        seed: Decides the sample of late images.
        facing: `(bands, 3)`: where the source points. A length of 0.5 makes it a cardioid.
    """
    rng, size, centre = np.random.default_rng(seed), np.asarray(size_m), microphones_m.mean(axis=0)
    reach_m = np.linalg.norm(microphones_m - source_m, axis=1).max() + seconds * SPEED_OF_SOUND_M_S
    exact_m = min((3 * _EXACT * size.prod() / (4 * np.pi)) ** (1 / 3), reach_m)

    def images_in(cells: np.ndarray) -> np.ndarray:
        return cells * size + np.where(cells % 2, size - source_m, source_m)

    counts = np.ceil(exact_m / size).astype(int)
    early = np.mgrid[tuple(slice(-n, n + 1) for n in counts)].reshape(3, -1).T
    early = early[np.linalg.norm(images_in(early) - centre, axis=1) <= exact_m]

    count = round(_PAIRS_PER_S * (reach_m - exact_m) / SPEED_OF_SOUND_M_S)
    radius, heading = np.linspace(exact_m, reach_m, count), rng.standard_normal((count, 3))
    late = centre + heading * (radius / np.linalg.norm(heading, axis=1))[:, None]
    late = np.floor(late / size).astype(int)
    # Images above and below arrive together if source and microphone are level: sample both.
    stands_for = 2 * np.pi * radius**2 / size.prod() * SPEED_OF_SOUND_M_S / _PAIRS_PER_S
    sampled = np.sqrt(stands_for / np.where(late[:, 2], 1, 2)) * rng.choice([-1, 1], count)
    cells = np.concatenate([early, late, late * [1, 1, -1]])
    images, gains = images_in(cells), np.r_[np.ones(len(early)), sampled, sampled]

    far = np.abs((cells + 1) // 2)
    hits = np.stack([np.abs(cells) - far, far], -1).reshape(-1, 6)
    gains = gains * np.exp(np.log(np.maximum(reflectance, 1e-9)).reshape(-1, 6) @ hits.T)
    if facing is not None:
        leaving = (centre - images) * np.where(cells % 2, -1, 1)
        leaving /= np.linalg.norm(leaving, axis=1, keepdims=True)
        gains *= 1 - np.linalg.norm(facing, axis=1, keepdims=True) + facing @ leaving.T
    paths = images - microphones_m[:, None]
    distances = np.linalg.norm(paths, axis=-1)
    return _rendered(gains, distances, sample_rate)


def _rendered(gains: np.ndarray, distances_m: np.ndarray, sample_rate: int) -> np.ndarray:
    """Sum arrivals with `(bands, images)` gains over `(mics, images)` distances."""
    arrivals = distances_m / SPEED_OF_SOUND_M_S * sample_rate
    mics, taps = len(distances_m), int(arrivals.max()) + 32
    length = fft.next_fast_len(taps + 256, real=True)
    slot, part = np.divmod(arrivals * _FINER, 1)
    slot = (slot.astype(int) + _FINER * length * np.arange(mics)[:, None]).ravel()
    hertz = fft.rfftfreq(length, 1 / sample_rate)
    low = 1 / (1 + (hertz / _CROSSOVER_HZ) ** 2)
    spectrum = np.zeros((mics, len(hertz)), np.complex64)
    for band, share in zip(gains, [1] if len(gains) == 1 else [low, 1 - low], strict=True):
        fine = sum(
            np.bincount(slot + k, (band / distances_m * weight).ravel(), mics * _FINER * length)
            for k, weight in enumerate((1 - part, part))
        )
        spectrum += (
            fft.rfft(np.reshape(fine, (mics, -1)).astype(np.float32))[:, : len(hertz)] * share
        )
    # Undo the interpolation's droop, shorten the ringing, and block the images' summed offset.
    taper = np.sin(np.pi / 2 * np.clip((0.5 - hertz / sample_rate) / 0.02, 0, 1)) ** 2
    spectrum *= taper / np.sinc(hertz / sample_rate / _FINER) ** 2 * hertz / (hertz - 10j)
    return fft.irfft(spectrum, length)[:, :taps].T.astype(np.float32)
