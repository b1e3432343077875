"""The talker's transfer function, as the principal generalised eigenvector of `(R, Φ)`."""

import tensorflow as tf

from tfspatial.layers.algebra import power, to_complex
from tfspatial.layers.base import TINY, SignalLayer, Tensor, like, register


def power_iteration(covariance: Tensor, vector: Tensor) -> tuple[Tensor, Tensor]:
    """`normalise(R v)`, and the factor that normalised it.

    The microphone axes come first here, `(mics, mics, ...)` and `(mics, ...)`, so that the
    arithmetic runs along the bins. A trace of `v` is kept, to outlast digital silence.
    """
    product = _apply(covariance, vector)
    factor = tf.math.rsqrt(tf.reduce_sum(power(product), 0) + TINY)
    return product * to_complex(factor), factor


def _apply(covariance: Tensor, vector: Tensor) -> Tensor:
    return tf.reduce_sum(covariance * vector, 1) + 1e-12 * vector


def principal_vector(covariance: Tensor, iterations: int = 4) -> Tensor:
    """The unit principal eigenvector of `(..., mics, mics)` covariances of whitened spectra."""
    rank = len(covariance.shape)
    trace = tf.math.real(tf.linalg.trace(covariance))
    strongest = tf.argmax(tf.math.real(tf.linalg.diag_part(covariance)), -1)
    vector = to_complex(tf.one_hot(strongest, tf.shape(covariance)[-1], axis=0))
    covariance = tf.transpose(covariance, [rank - 2, rank - 1, *range(rank - 2)])
    # The vector does not depend on the scale, so neither does its gradient.
    covariance *= to_complex(tf.stop_gradient(tf.where(trace > 0, 1 / (trace + TINY), 0.0)))
    for _ in range(iterations):
        vector, _ = power_iteration(covariance, vector)
    return tf.transpose(vector, [*range(1, rank - 1), 0])


@register
class OnlineGEVD(SignalLayer):
    """One power iteration a frame, on the running covariance (Ahmad and Enzner, 2026).

        R_t = mean of y yᴴ up to frame t
        h_t = normalise(R_t Φ⁻¹ h_{t−1}),   h_0 = ones

    Call it on `[spectrum, psd]`: `(batch, bins, frames, mics)` and `(batch, bins, mics)`.
    Returns `h`, of unit length and shaped like the spectrum. In training the spectrum counts
    as data: only `psd` gets a gradient.
    """

    def call(self, inputs: list[Tensor], training: bool = False) -> Tensor:
        spectrum, psd = inputs
        frames = tf.transpose(spectrum, [2, 3, 0, 1])
        precision = 1 / tf.transpose(psd, [2, 0, 1])
        # Any scale gives the same h. This one keeps the products within single precision.
        unit = tf.stop_gradient(tf.reduce_max(precision, 0))
        frames, precision = frames * to_complex(tf.sqrt(unit)), precision / unit
        if training:
            steering = _with_adjoint(tf.stop_gradient(frames), precision)
        else:
            _, steering, _ = _recursion(frames, precision)
        return tf.transpose(steering, [2, 3, 0, 1])

    def compute_output_spec(self, inputs: list[Tensor], training: bool = False) -> Tensor:
        return like(inputs[0])


def _recursion(frames: Tensor, precision: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Every frame's `t R_t`, `h_t` and normalising factor. The `t` cancels in `h_t`."""

    def step(state: tuple[Tensor, ...], y: Tensor) -> tuple[Tensor, ...]:
        covariance = state[0] + y[:, None] * tf.math.conj(y)
        return covariance, *power_iteration(covariance, to_complex(precision) * state[1])

    ones = tf.ones_like(frames[0])
    return tf.scan(step, frames, (0 * ones[:, None] * ones, ones, precision[0]))


def _with_adjoint(frames: Tensor, precision: Tensor) -> Tensor:
    """`_recursion`'s `h`, with the exact gradient written as one backward recursion.

    Automatic differentiation stores every intermediate of every frame. This needs `R` and `h`.
    """

    @tf.custom_gradient
    def run(precision: Tensor) -> tuple[Tensor, object]:
        covariance, steering, factor = _recursion(frames, precision)

        def step(later: Tensor, frame: tuple[Tensor, ...]) -> Tensor:
            r, h, k, upstream = frame
            d_h = upstream + to_complex(precision) * later
            # Normalising discards the part along h.
            along = tf.reduce_sum(tf.math.real(tf.math.conj(h) * d_h), 0)
            return _apply(r, (d_h - h * to_complex(along)) * to_complex(k))

        def gradient(upstream: Tensor) -> Tensor:
            ones = tf.ones_like(steering[:1])
            stacked = (covariance, steering, factor, upstream)
            d_input = tf.scan(step, stacked, 0 * ones[0], reverse=True)
            previous = tf.concat([ones, steering[:-1]], 0)
            return tf.reduce_sum(tf.math.real(tf.math.conj(d_input) * previous), 0)

        return steering, gradient

    return run(precision)
