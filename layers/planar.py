"""Complex spectra as planes, `(batch, bins, 2 · channels, frames)`: real parts, then imaginary.

This is `algebra.py` for the layers that also train under JAX, so they cannot use TensorFlow's
real view of a complex tensor. Products over long rows of frames are fast on every backend.
The any-array layers work on the first `BINS` bins of 64 ms frames, pooled into `BANDS`.
"""

from keras import ops

from tfspatial.layers.base import Tensor, join
from tfspatial.layers.spectral.bands import Bands

_BANDS = Bands((2000, 1), (4000, 4), (8000, 8))  # single bins where most of speech's energy is
BINS, BANDS = _BANDS.bins, _BANDS.count
to_bands, to_bins = _BANDS.pool, _BANDS.spread
GROUP = 4  # neighbouring bands that share one position of the network
POSITIONS = BANDS // GROUP

_SILENCE = 1e-6  # the least diagonal loading
# A feature scaling, on which the trained weights depend.
_LEVEL_SCALE, _LEVEL_OFFSET, POWER_FLOOR = 0.3, 0.6, 1e-4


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
    return join(real + (share * mean + _SILENCE) * identity, ops.imag(covariance))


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
    return _LEVEL_SCALE * ops.log(power + POWER_FLOOR) + _LEVEL_OFFSET
