"""A beam for each speaker, from their masks."""

from typing import Any

import keras
import tensorflow as tf

from tfspatial.layers.algebra import (
    apply_weights,
    diagonal,
    energy,
    segments,
    to_complex,
    whitening,
)
from tfspatial.layers.base import SignalLayer, Tensor, register
from tfspatial.layers.beamforming.gevd import principal_vector
from tfspatial.layers.beamforming.mixture import flattened, hermitian, outer_products

_LEAST_PRESENCE = 0.03
_COMPRESSION = 0.1  # loud points count for less than their power, so that a few do not decide alone
_LOADING = 0.003  # of the rest's trace
_FULL_RANK = 0.3  # the share of a speaker's model that is not their steering vector alone
_ITERATIONS = 8


@register
class GuidedBeams(SignalLayer):
    """An MVDR for each speaker and segment, against whoever is heard in that segment.

        w_k = Φ⁻¹ h_k / (h_kᴴ Φ⁻¹ h_k),   Φ = Φ_n + Σ_j p_j R_j

    `R_j` is a speaker's spatial covariance, and `p_j` their power in the segment and bin. `h_k` is
    the principal generalised eigenvector of `R_k` and of all else that sounds while they speak.

    Call it on `[spectrum, noise, masks, presence]`: the input of `GuidedMixture`, its noise
    covariance, the speakers' masks, and `SpeechPresence`'s. Returns, with `batch × speakers` first:

    - `steering` and `snr`, as `TrackingGEVD` gives them, but for one segment;
    - `weights`, `(…, bins, segments, mics)`, for `ApplyWeights`;
    - `noise_gain`, `(…, bins, segments)`: the noise that they pass, over a lone speaker's MVDR's.

    Args:
        segment: Frames in a segment.
    """

    def __init__(self, segment: int = 8, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.segment = segment

    def call(self, inputs: list[Tensor]) -> tuple[Tensor, ...]:
        spectrum, noise, masks, presence = inputs
        (root, whiten), mics = whitening(noise), tf.shape(spectrum)[-1]
        identity = tf.eye(mics, dtype=tf.complex64)
        white = apply_weights(spectrum, whiten)
        products, total = outer_products(white), energy(white)[:, :, None]
        softened = tf.math.rsqrt(tf.sqrt(1 + _COMPRESSION * total))

        def covariance(weights: Tensor) -> Tensor:
            sums = hermitian(tf.matmul(weights * softened, products, transpose_b=True), mics)
            return (
                sums * to_complex(1 / (tf.reduce_sum(diagonal(sums), -1) + 1e-6))[..., None, None]
            )

        speaking = tf.reduce_mean(masks, 1, keepdims=True)
        own = covariance(tf.square(masks) * (presence[:, :, None] + _LEAST_PRESENCE))
        rest, against = whitening(covariance((1 - masks) * speaking) + _LOADING * identity)
        pencil = tf.matmul(against, own @ against, adjoint_a=True) + 1e-6 * identity
        vectors = tf.linalg.matvec(rest, principal_vector(pencil, _ITERATIONS))
        vectors *= to_complex(tf.math.rsqrt(energy(vectors)))[..., None]

        direct = vectors[..., None] * tf.math.conj(vectors[..., None, :])
        models = flattened(_FULL_RANK * own + (1 - _FULL_RANK) * direct)
        powers = masks * total
        lately = tf.reduce_mean(segments(tf.linalg.matrix_transpose(powers), self.segment), 3)
        heard = hermitian(lately @ models, mics)
        heard += identity * to_complex(1 + 1e-6 * tf.reduce_sum(lately, -1))[..., None, None]
        columns = tf.linalg.matrix_transpose(vectors)[:, :, None]
        solved = tf.linalg.solve(heard, tf.tile(columns, [1, 1, tf.shape(heard)[2], 1, 1]))
        gain = tf.reduce_sum(tf.math.real(tf.math.conj(columns) * solved), -2, keepdims=True)
        weights = tf.transpose(solved * to_complex(1 / gain), [0, 4, 1, 2, 3])

        steering = tf.transpose(tf.matmul(vectors, root, transpose_b=True), [0, 2, 1, 3])
        snr = tf.reduce_sum(powers, -1) / (tf.reduce_sum(speaking, -1) + 1)
        results = (
            steering[:, :, :, None],
            tf.transpose(snr, [0, 2, 1])[..., None],
            tf.matmul(weights, whiten[:, None], transpose_b=True),
            energy(weights),
        )
        return tuple(tf.reshape(x, [-1, *tf.unstack(tf.shape(x))[2:]]) for x in results)

    def compute_output_spec(self, inputs: list[Tensor]) -> tuple[Tensor, ...]:
        _, bins, _, mics = inputs[0].shape
        kinds = ((None, bins, None, mics), "complex64"), ((None, bins, None), "float32")
        return tuple(keras.KerasTensor(*kind) for kind in 2 * kinds)
