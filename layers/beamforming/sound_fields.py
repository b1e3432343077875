"""What geometry says of a wave, and of sound from all directions. In `keras.ops`."""

import numpy as np
from keras import ops

from tfspatial.layers.base import SPEED_OF_SOUND_M_S, TINY, Tensor, join


def wavenumbers(bins: int, bin_hz: float) -> np.ndarray:
    """Radians per metre, `(bins,)`."""
    return 2 * np.pi * bin_hz / SPEED_OF_SOUND_M_S * np.arange(bins, dtype="float32")


def towards(azimuth: Tensor, elevation: Tensor) -> Tensor:
    """Unit vectors, `(..., 3)`, from radians."""
    flat, up = ops.cos(elevation), ops.sin(elevation) + 0 * azimuth
    return ops.stack([ops.cos(azimuth) * flat, ops.sin(azimuth) * flat, up], axis=-1)


def steering_vectors(ahead_m: Tensor, per_metre: np.ndarray) -> Tensor:
    """`exp(j k d)`, `(batch, bins, mics, looks)`, for `wavenumbers` `k`.

    `ahead_m`, `(batch, mics, looks)`, is how much shorter each path is than the reference's.
    """
    phase = per_metre[:, None, None] * ahead_m[:, None]
    return join(ops.cos(phase), ops.sin(phase))


def diffuse_coherence(array: Tensor, per_metre: np.ndarray, loading: float) -> Tensor:
    """`sin(k d) / (k d) + loading · I`, `(batch, bins, mics, mics)`, for `wavenumbers` `k`.

    The simulator has its own in NumPy, since its workers do not load Keras.
    """
    apart_m = ops.sqrt(ops.sum(ops.square(array[:, None] - array[:, :, None]), axis=-1) + TINY)
    phase = per_metre[:, None, None] * apart_m[:, None] + 1e-6
    return ops.sin(phase) / phase + loading * ops.eye(ops.shape(array)[1])
