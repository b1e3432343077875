"""Complex arithmetic on spectra, `(..., frames, mics)`.

TensorFlow's CPU kernels are several times as fast on real numbers as on complex ones, so the
heavy products read a complex tensor as interleaved real and imaginary parts. That view costs
nothing. `tf.bitcast` has no gradient, so the view and its inverse serve as each other's.
"""

from collections.abc import Callable

import tensorflow as tf

from tfspatial.layers.base import TINY, Tensor

_EMPTY_BIN = 1e-12  # of the mean power


def power(z: Tensor) -> Tensor:
    """`|z|²`."""
    return tf.square(tf.math.real(z)) + tf.square(tf.math.imag(z))


def safe_sqrt(x: Tensor) -> Tensor:
    """`√x`, with a gradient of 0, and not an infinite one, in digital silence."""
    return tf.where(x > 0, tf.sqrt(tf.maximum(x, TINY)), 0.0)


def to_complex(x: Tensor) -> Tensor:
    """A real tensor as a complex one."""
    return tf.complex(x, tf.zeros_like(x))


@tf.custom_gradient
def _as_real(z: Tensor) -> tuple[Tensor, Callable[[Tensor], Tensor]]:
    return tf.bitcast(z, tf.float32), lambda gradient: _as_complex(gradient)


@tf.custom_gradient
def _as_complex(x: Tensor) -> tuple[Tensor, Callable[[Tensor], Tensor]]:
    return tf.bitcast(x, tf.complex64), _as_real


def interleave(z: Tensor) -> Tensor:
    """View complex `(..., n)` as real `(..., 2n)`."""
    shape = tf.unstack(tf.shape(z))
    return tf.reshape(_as_real(z), [*shape[:-1], 2 * shape[-1]])


def pair(x: Tensor) -> Tensor:
    """Undo `interleave`."""
    shape = tf.unstack(tf.shape(x))
    return _as_complex(tf.reshape(x, [*shape[:-1], shape[-1] // 2, 2]))


def scale(spectrum: Tensor, weights: Tensor) -> Tensor:
    """Multiply all microphones by real `weights` of shape `(..., frames)`."""
    return pair(interleave(spectrum) * weights[..., None])


def energy(spectrum: Tensor) -> Tensor:
    """`‖y‖²` over the microphones."""
    return tf.reduce_sum(tf.square(interleave(spectrum)), -1)


def weighted_covariance(spectrum: Tensor, weights: Tensor) -> Tensor:
    """The unnormalised spatial covariance `Σ_t w_t y_t y_tᴴ`, of shape `(..., mics, mics)`."""
    parts = interleave(spectrum)
    weighted = parts * weights[..., None]
    # Row 2p holds Σ Re(y_p) y, and row 2p + 1 holds Σ Im(y_p) y.
    rows = pair(tf.matmul(weighted, parts, transpose_a=True))
    *outer, _, mics = tf.unstack(tf.shape(rows))
    real, imag = tf.split(tf.reshape(rows, [tf.reduce_prod(outer) * mics, 2 * mics]), 2, -1)
    return tf.reshape(tf.math.conj(real - 1j * imag), [*outer, mics, mics])


def apply_weights(spectrum: Tensor, weights: Tensor) -> Tensor:
    """Filter and sum: `Wᴴ y_t` for every frame, with `W` of shape `(..., mics, outputs)`."""
    rows = tf.math.conj(weights)
    shape = tf.unstack(tf.shape(rows))
    rows = tf.reshape(tf.stack([rows, 1j * rows], -2), [*shape[:-2], 2 * shape[-2], shape[-1]])
    return pair(tf.matmul(interleave(spectrum), interleave(rows)))


def diagonal(matrix: Tensor) -> Tensor:
    """The real diagonal of Hermitian matrices."""
    return tf.math.real(tf.linalg.diag_part(matrix))


def diagonal_loading(covariance: Tensor, share: float) -> Tensor:
    """Raise the diagonal of `(batch, bins, n, n)` by `share`, making every matrix invertible.

    An empty bin gets a floor 120 dB below the mean, and digital silence the identity.
    """
    values = diagonal(covariance)
    mean = tf.reduce_mean(values, axis=(1, 2), keepdims=True)
    floor = tf.where(mean > 0, _EMPTY_BIN * mean, 1.0)
    return tf.linalg.set_diag(covariance, to_complex(values * (1 + share) + floor))


def whitening(noise: Tensor) -> tuple[Tensor, Tensor]:
    """`L` with `Φ = L Lᴴ`, and the matrix `L⁻ᴴ` with which `apply_weights` whitens a spectrum."""
    root = tf.linalg.cholesky(noise)
    identity = tf.eye(tf.shape(root)[-1], dtype=root.dtype)
    return root, tf.linalg.triangular_solve(root, identity, adjoint=True)


def correlation_at(cross: Tensor, lags: Tensor, length: Tensor) -> Tensor:
    """The cross-correlation at `lags`, from the one-sided cross-spectrum on the last axis."""
    return tf.gather(tf.signal.irfft(cross, [length]), lags % length, axis=len(cross.shape) - 1)


def every(values: Tensor, stride: int) -> Tensor:
    """`values[:, :, ::stride]`, which TensorFlow takes five times as long to slice."""
    return tf.gather(values, tf.range(0, tf.shape(values)[2], stride), axis=2)


def segments(values: Tensor, length: int) -> Tensor:
    """Split axis 2, the frames, into `(segments, length)`, padding the last with zeros."""
    shape = tf.unstack(tf.shape(values))
    padding = [[0, 0]] * len(shape)
    padding[2] = [0, -shape[2] % length]
    count = (shape[2] + length - 1) // length
    return tf.reshape(tf.pad(values, padding), [*shape[:2], count, length, *shape[3:]])


def neighbourhood(values: Tensor, bins: int, frames: int) -> Tensor:
    """Sum `(batch, bins, frames)` over a centred box, with zeros beyond the edges."""
    for axis, size in ((1, bins), (2, frames)):
        padding = [[0, 0]] * 3
        padding[axis] = [size // 2] * 2
        padded, before = tf.pad(values, padding), (slice(None),) * axis
        values = tf.add_n([padded[*before, k : k + 1 - size or None] for k in range(size)])
    return values


def per_frame(values: Tensor, length: int, frames: Tensor) -> Tensor:
    """Repeat each step of the last axis `length` times, up to `frames` in all."""
    return tf.gather(values, tf.range(frames) // length, axis=-1)


def for_talkers(values: Tensor, talkers: Tensor) -> Tensor:
    """Repeat each item of a batch for its talkers, which share the first axis of `talkers`."""
    count = tf.shape(talkers)[0]
    return tf.gather(values, tf.range(count) // (count // tf.shape(values)[0]))


def by_talker(values: Tensor, items: Tensor) -> Tensor:
    """Split a first axis of batch × talkers in two. `items` has the batch alone."""
    shape, batch = tf.unstack(tf.shape(values)), tf.shape(items)[0]
    return tf.reshape(values, [batch, shape[0] // batch, *shape[1:]])


def segment_means(values: Tensor, length: int) -> Tensor:
    """Average the last axis of `(batch, n, frames)` over segments."""
    return tf.reduce_mean(segments(values, length), -1)
