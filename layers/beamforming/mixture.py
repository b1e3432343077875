"""Spatial clustering that is told who may speak when."""

from typing import Any

import keras
import tensorflow as tf

from tfspatial.layers.algebra import diagonal, energy, to_complex
from tfspatial.layers.base import TINY, SignalLayer, Tensor, register

_LOADING = 1e-3  # of a class's mean eigenvalue
_SURE = 0.5  # a class starts where its guide is above this
_LEAST_SHARE = 1e-3  # of a frame, that a class keeps where the guide allows it


def outer_products(spectrum: Tensor) -> Tensor:
    """`Re(y yᴴ) + Im(y yᴴ)`, as `(batch, bins, mics², frames)`.

    That holds a Hermitian matrix in half the numbers, and keeps its inner product with another.
    """
    batch, bins, frames, mics = tf.unstack(tf.shape(spectrum))
    rows = tf.transpose(spectrum, [0, 1, 3, 2])
    a, b = tf.math.real(rows), tf.math.imag(rows)
    products = (a + b)[:, :, :, None] * a[:, :, None] + (b - a)[:, :, :, None] * b[:, :, None]
    return tf.reshape(products, [batch, bins, mics * mics, frames])


def hermitian(sums: Tensor, mics: Tensor) -> Tensor:
    """The `(batch, bins, n, mics, mics)` matrices that sums of `outer_products` hold."""
    both = tf.reshape(sums, [*tf.unstack(tf.shape(sums)[:3]), mics, mics]) / 2
    mirrored = tf.linalg.matrix_transpose(both)
    return tf.complex(both + mirrored, both - mirrored)


def flattened(matrices: Tensor) -> Tensor:
    """Undo `hermitian`."""
    *outer, mics, _ = tf.unstack(tf.shape(matrices))
    return tf.reshape(tf.math.real(matrices) + tf.math.imag(matrices), [*outer, mics * mics])


@register
class GuidedMixture(SignalLayer):
    """Masks from a mixture of complex angular central Gaussians (Ito, Araki and Nakatani, 2016),
    guided by who may be active (Boeddeker and colleagues, 2018).

        γ_k ∝ π_k(t) / (det B_k · (zᴴ B_k⁻¹ z)^P),   B_k ∝ Σ_t γ_k z zᴴ / (zᴴ B_k⁻¹ z)

    `z` is a point's direction, `y / ‖y‖`, and `P` counts the microphones. The weight `π_k(t)` is
    the guide times the class's mean mask in that frame, which ties the bins together.

    Call it on `[spectrum, guide]`: `(batch, bins, frames, mics)`, and `(batch, classes, frames)`
    from 0 to 1, or that with an axis of bins second. A class starts where its guide is over 0.5,
    and may spread to wherever it is over 0. Give the noise a class. Returns masks that sum to 1,
    `(batch, bins, classes, frames)`.

    Args:
        iterations: Rounds of expectation and maximisation.

    Example:
        >>> spectrum = STFT(16000)(keras.Input((None, 4)))
        >>> GuidedMixture()([spectrum, keras.Input((3, None))]).shape
        (None, 513, 3, None)
    """

    def __init__(self, iterations: int = 6, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.iterations = iterations

    def call(self, inputs: list[Tensor]) -> Tensor:
        spectrum, guide = inputs
        guide = guide[:, None] if len(guide.shape) == 3 else guide
        mics = tf.shape(spectrum)[-1]
        count, identity = tf.cast(mics, tf.float32), tf.eye(mics, dtype=tf.complex64)
        products = outer_products(spectrum)
        power = energy(spectrum)[:, :, None]
        floor = 1e-10 * tf.reduce_mean(power, (1, 3), keepdims=True) + TINY**0.5
        products /= power + floor

        start = guide * tf.cast(guide > _SURE, tf.float32) + 1e-6 * guide
        masks = start / (tf.reduce_sum(start, 2, keepdims=True) + TINY) + 0 * power
        weights = masks
        for _ in range(self.iterations):
            shapes = hermitian(tf.matmul(weights, products, transpose_b=True), mics)
            mean = tf.reduce_mean(diagonal(shapes), -1)[..., None, None]
            shapes = shapes * to_complex(1 / (mean + 1e-6)) + _LOADING * identity
            log_det = 2 * tf.reduce_sum(tf.math.log(diagonal(tf.linalg.cholesky(shapes))), -1, True)
            distance = tf.maximum(flattened(tf.linalg.inv(shapes)) @ products, 1e-3)
            share = tf.reduce_mean(masks, 1, keepdims=True) + _LEAST_SHARE
            logits = tf.math.log(guide * share + TINY) - log_det - count * tf.math.log(distance)
            masks = tf.exp(logits - tf.reduce_max(logits, 2, keepdims=True))
            masks /= tf.reduce_sum(masks, 2, keepdims=True)
            weights = masks / distance
        return masks

    def compute_output_spec(self, inputs: list[Tensor]) -> Tensor:
        spectrum, guide = inputs
        return keras.KerasTensor((*spectrum.shape[:2], guide.shape[-2], spectrum.shape[2]))
