"""A beam for each talker that shuts out the others, and the sum of those beams."""

from typing import Any

import keras
import tensorflow as tf

from tfspatial.layers.algebra import by_talker, for_talkers, power, to_complex
from tfspatial.layers.base import TINY, SignalLayer, Tensor, like, register


@register
class LCMV(SignalLayer):
    """Linearly constrained minimum-variance weights, for the talkers active in each segment.

        W = (1 + ε) Φ⁻¹ H (Hᴴ Φ⁻¹ H + ε I)⁻¹

    Each column of `H` is a talker's steering vector, with `hᴴ Φ⁻¹ h = 1`. A lone talker gets the
    MVDR's weights. `ε` keeps the noise bounded where the array cannot tell two talkers apart, as
    at low frequencies or with more talkers than microphones: their beams then share the sound.

    Call it on `[steering, noise, activity]`: from `TalkerSteering`, the noise covariance, and from
    `TalkerActivity`. Returns weights for `ApplyWeights`, shaped like `steering`: `(batch × talkers,
    bins, segments, mics)`. Van Veen and Buckley (1988) give the method.

    Args:
        loading: Diagonal loading, `ε`.
    """

    def __init__(self, loading: float = 0.1, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.loading = loading

    def call(self, inputs: list[Tensor]) -> Tensor:
        steering, noise, activity = inputs
        inverse = for_talkers(tf.linalg.inv(noise), steering)
        matched = tf.matmul(steering, inverse, transpose_b=True)

        def several() -> Tensor:
            # Only the segments in which talkers overlap have anything to solve.
            active = by_talker(activity, noise)
            shared = tf.reduce_any(tf.reduce_sum(active, 1) > 1, 0)
            index = tf.where(shared)[:, 0]
            root = to_complex(tf.sqrt(tf.gather(active, index, axis=2)))
            root = tf.transpose(root, [0, 2, 1])[:, None, :, :, None]
            h, w = (
                root * tf.transpose(by_talker(tf.gather(x, index, axis=2), noise), [0, 2, 3, 1, 4])
                for x in (steering, matched)
            )
            gram = tf.matmul(h, w, adjoint_b=True)
            gram += self.loading * tf.eye(tf.shape(gram)[-1], dtype=gram.dtype)
            joint = (1 + self.loading) * root * tf.linalg.solve(gram, w)
            shape = tf.unstack(tf.shape(steering))
            joint = tf.transpose(joint, [0, 3, 1, 2, 4])
            joint = tf.reshape(joint, [*shape[:2], tf.size(index), shape[3]])
            both = tf.concat([matched * to_complex(activity)[:, None, :, None], joint], 2)
            place = shape[2] + tf.cumsum(tf.cast(shared, tf.int32), exclusive=True)
            return tf.gather(both, tf.where(shared, place, tf.range(shape[2])), axis=2)

        lone = tf.equal(tf.shape(steering)[0], tf.shape(noise)[0])
        return tf.cond(lone, lambda: matched, several)

    def compute_output_spec(self, inputs: list[Tensor]) -> Tensor:
        return like(inputs[0])


@register
class BeamSum(SignalLayer):
    """The one beam that equals the sum of the talkers' beams, each at its own microphone.

        w = Σ_k g_k h_{ref,k}* w_k,  over the talkers k

    Call it on `[weights, response, gains, noise]`: from `LCMV`, `ReferenceResponse` and
    `TalkerGain`, and the noise covariance. Returns the first two for the sum, whose weights leave
    unit noise power: `(batch, bins, segments, mics)` and `(batch, bins, segments)`.
    """

    def call(self, inputs: list[Tensor]) -> tuple[Tensor, Tensor]:
        weights, response, gains, noise = inputs
        response *= to_complex(gains)[:, None]

        def several() -> tuple[Tensor, Tensor]:
            summed = tf.reduce_sum(by_talker(weights * tf.math.conj(response)[..., None], noise), 1)
            coloured = summed @ tf.math.conj(tf.linalg.cholesky(noise))
            size = tf.sqrt(tf.reduce_sum(power(coloured), -1))
            return summed * to_complex(1 / (size + TINY))[..., None], to_complex(size)

        lone = tf.equal(tf.shape(weights)[0], tf.shape(noise)[0])
        return tf.cond(lone, lambda: (weights, response), several)

    def compute_output_spec(self, inputs: list[Tensor]) -> tuple[Tensor, ...]:
        batch = inputs[3].shape[0]
        return tuple(keras.KerasTensor((batch, *x.shape[1:]), x.dtype) for x in inputs[:2])
