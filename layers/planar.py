"""Complex spectra as planes, `(batch, bins, 2 · channels, frames)`: real parts, then imaginary.

Products and broadcasts over long rows of frames are fast on every backend, and have gradients.
The any-array layers work on the first `BINS` bins of 64 ms frames, pooled into `BANDS`.
"""

import numpy as np
from keras import ops

from tfspatial.layers.base import Tensor, join

# Bins, and bins to a band: single ones to 2 kHz, which hold most of speech's energy.
_SECTIONS = ((128, 1), (128, 4), (256, 8))
BINS, BANDS = 512, 192
GROUP = 4  # neighbouring bands that share one position of the network
POSITIONS = BANDS // GROUP
_BAND_OF = np.repeat(np.arange(BANDS), [n for bins, n in _SECTIONS for _ in range(bins // n)])


def to_planes(spectrum: Tensor) -> Tensor:
    """From complex `(batch, bins, frames, channels)`."""
    spectrum = ops.transpose(spectrum, (0, 1, 3, 2))
    return ops.concatenate([ops.real(spectrum), ops.imag(spectrum)], axis=2)


def parts(planes: Tensor) -> list[Tensor]:
    """The real and the imaginary planes."""
    return ops.split(planes, 2, axis=2)


def first_channel(planes: Tensor) -> Tensor:
    """Channel 0, as `(batch, bins, 2, frames)`."""
    return ops.take(planes, ops.arange(2) * (ops.shape(planes)[2] // 2), axis=2)


def energy(planes: Tensor) -> Tensor:
    """`‖y‖²`, as `(batch, bins, 1, frames)`."""
    return inner(planes, planes)


def inner(first: Tensor, second: Tensor) -> Tensor:
    """`Re(aᴴb)`, as `(batch, bins, 1, frames)`."""
    return ops.sum(first * second, axis=2, keepdims=True)


def covariance(first: Tensor, second: Tensor) -> Tensor:
    """`Σ_t a_t b_tᴴ`, as complex `(batch, bins, channels, channels)`."""
    real, imag = parts(ops.matmul(first, ops.transpose(second, (0, 1, 3, 2))))
    (real_real, real_imag), (imag_real, imag_imag) = ops.split(real, 2, 3), ops.split(imag, 2, 3)
    return join(real_real + imag_imag, imag_real - real_imag)


def apply_weights(filters: Tensor, planes: Tensor) -> Tensor:
    """`Wᴴ y_t`, for complex `W` of shape `(batch, bins, channels, outputs)`."""
    filters = ops.transpose(filters, (0, 1, 3, 2))
    real, imag = ops.real(filters), ops.imag(filters)
    rows = [ops.concatenate([real, imag], axis=3), ops.concatenate([-imag, real], axis=3)]
    return ops.matmul(ops.concatenate(rows, axis=2), planes)


def diagonal_loading(covariance: Tensor, share: float) -> Tensor:
    """Add `share` of the mean diagonal to it. For signals near unit power, silence included."""
    identity = ops.eye(ops.shape(covariance)[-1])
    real = ops.real(covariance)
    mean = ops.sum(real * identity, axis=(2, 3), keepdims=True) / ops.sum(identity)
    return join(real + (share * mean + 1e-6) * identity, ops.imag(covariance))


def to_bands(values: Tensor) -> Tensor:
    """Average `(batch, BINS, n, frames)` into `(batch, BANDS, n, frames)`."""
    batch, _, count, frames = ops.shape(values)
    sections = ops.split(values, np.cumsum([bins for bins, _ in _SECTIONS[:-1]]).tolist(), axis=1)
    pooled = [
        section
        if size == 1
        else ops.reshape(
            ops.mean(ops.reshape(section, (-1, size, count * frames)), axis=1),
            (batch, bins // size, count, frames),
        )
        for section, (bins, size) in zip(sections, _SECTIONS, strict=True)
    ]
    return ops.concatenate(pooled, axis=1)


def to_bins(values: Tensor) -> Tensor:
    """Give each bin the values of its band."""
    return ops.take(values, _BAND_OF, axis=1)


def to_positions(features: list[Tensor], count: int) -> Tensor:
    """Pack `count` features in all, `(batch, BANDS, n, frames)`, as a network's channels."""
    stacked = ops.concatenate(features, axis=2)
    batch, _, _, frames = ops.shape(stacked)
    return ops.transpose(
        ops.reshape(stacked, (batch, POSITIONS, GROUP * count, frames)), (0, 1, 3, 2)
    )


def from_positions(channels: Tensor) -> Tensor:
    """Undo `to_positions`."""
    batch, _, frames, count = ops.shape(channels)
    return ops.reshape(
        ops.transpose(channels, (0, 1, 3, 2)), (batch, BANDS, count // GROUP, frames)
    )


def log_level(power: Tensor) -> Tensor:
    """A power near 1 as a feature."""
    return 0.3 * ops.log(power + 1e-4) + 0.6
