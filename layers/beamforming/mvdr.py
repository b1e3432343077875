"""The minimum-variance distortionless beamformer."""

from typing import Any

import keras
import tensorflow as tf

from tfspatial.layers.algebra import apply_weights, by_talker, segments, to_complex
from tfspatial.layers.base import TINY, SignalLayer, Tensor, like, register


def mvdr_weights(steering: Tensor, noise: Tensor) -> Tensor:
    """`w = Φ⁻¹h / (hᴴ Φ⁻¹ h)` for every `h` of `(batch, bins, steps, mics)`.

    `noise` is the diagonal of `Φ`, `(batch, bins, mics)`, or the whole matrix.
    """
    if len(noise.shape) == 3:
        filtered = steering * to_complex(1 / noise[:, :, None])
    else:
        filtered = tf.linalg.matrix_transpose(
            tf.linalg.solve(noise, tf.linalg.matrix_transpose(steering))
        )
    gain = tf.reduce_sum(tf.math.real(tf.math.conj(steering) * filtered), -1, keepdims=True)
    return filtered * to_complex(1 / (gain + TINY))


def apply_by_segment(spectrum: Tensor, weights: Tensor, segment: int) -> Tensor:
    """`wᴴy`, for weights `(batch × talkers, bins, segments, mics)`."""
    _, bins, frames, _ = tf.unstack(tf.shape(spectrum))
    columns = tf.transpose(by_talker(weights, spectrum), [0, 2, 3, 4, 1])
    beams = tf.transpose(apply_weights(segments(spectrum, segment), columns), [0, 4, 1, 2, 3])
    return tf.reshape(beams, [tf.shape(weights)[0], bins, -1])[..., :frames]


@register
class ApplyWeights(SignalLayer):
    """Filter and sum the microphones, with fixed weights or one set for each segment of frames.

        ŝ_t = wᴴ y_t

    Call it on `[spectrum, weights]`. Weights of `(batch, bins, mics)`, as from `SoudenMVDR`, serve
    all frames. Those of `LCMV` and `BeamSum` are `(batch × talkers, bins, segments, mics)`. Returns
    a beam for each talker that has weights, `(batch × talkers, bins, frames)`.

    Args:
        segment: Frames in a segment.

    Example:
        >>> weights = keras.Input((513, 4), dtype="complex64")
        >>> ApplyWeights()([STFT(16000)(keras.Input((None, 4))), weights]).shape
        (None, 513, None)
    """

    def __init__(self, segment: int = 16, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.segment = segment

    def call(self, inputs: list[Tensor]) -> Tensor:
        spectrum, weights = inputs
        if len(weights.shape) == 3:
            return apply_weights(spectrum, weights[..., None])[..., 0]
        return apply_by_segment(spectrum, weights, self.segment)

    def compute_output_spec(self, inputs: list[Tensor]) -> Tensor:
        return keras.KerasTensor((inputs[1].shape[0], *inputs[0].shape[1:3]), "complex64")


@register
class MVDR(SignalLayer):
    """The minimum-variance distortionless beamformer (Van Veen and Buckley, 1988).

        ŝ_t = h_tᴴ Φ⁻¹ y_t / (h_tᴴ Φ⁻¹ h_t)

    Call it on `[spectrum, steering, noise]`. The first two are `(batch, bins, frames, mics)`;
    `noise` is `Φ`, `(batch, bins, mics, mics)`, or its diagonal. Returns `(batch, bins, frames)`,
    in which each bin has the arbitrary phase of its `h`: multiply by `h_ref` to hear it at a
    microphone. A steering vector of `(batch, bins, mics)`, as from `RTF` or `SteeringVector`,
    serves all frames.

    Args:
        segment: How many frames each steering vector serves.
    """

    def __init__(self, segment: int = 1, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.segment = segment

    def call(self, inputs: list[Tensor]) -> Tensor:
        spectrum, steering, noise = inputs
        fixed = len(steering.shape) == 3
        weights = mvdr_weights(steering[:, :, None] if fixed else steering, noise)
        if fixed or self.segment == 1:
            return tf.reduce_sum(tf.math.conj(weights) * spectrum, -1)
        return apply_by_segment(spectrum, weights, self.segment)

    def compute_output_spec(self, inputs: list[Tensor]) -> Tensor:
        return like(inputs[0], 0, 1, 2)
