"""What is done with a time-frequency mask."""

from typing import Any

import tensorflow as tf

from tfspatial.layers.algebra import to_complex, weighted_covariance
from tfspatial.layers.base import SignalLayer, Tensor, like, register

_LEAST_MASK = 1e-6  # summed over the frames: keeps the gradient of an empty mask finite


@register
class ApplyMask(SignalLayer):
    """`ŝ = m · y`, for a real or a complex mask (Wang and Chen, 2018).

    Call it on `[spectrum, mask]`. A mask of `(batch, bins, frames)` serves all microphones.
    Returns the spectrum's shape.

    Example:
        >>> spectrum = STFT(16000)(keras.Input((None, 4)))
        >>> ApplyMask()([spectrum, keras.ops.sigmoid(LogPower()(spectrum))]).shape
        (None, 513, None, 4)
    """

    def call(self, inputs: list[Tensor]) -> Tensor:
        spectrum, mask = inputs
        mask = mask if mask.dtype.is_complex else to_complex(mask)
        return spectrum * (mask[..., None] if len(mask.shape) < len(spectrum.shape) else mask)

    def compute_output_spec(self, inputs: list[Tensor]) -> Tensor:
        return like(inputs[0])


@register
class SpatialCovariance(SignalLayer):
    """The spatial covariance, or PSD matrix, under a mask (Heymann and colleagues, 2016).

        Φ = Σ_t m_t y_t y_tᴴ / Σ_t m_t

    Call it on a spectrum, `(batch, bins, frames, mics)`, or on `[spectrum, mask]`. The mask is
    `(batch, bins, frames)`, or has an axis of microphones, over which it is averaged. Returns
    `(batch, bins, mics, mics)`.

    Example:
        >>> SpatialCovariance()(STFT(16000)(keras.Input((None, 4)))).shape
        (None, 513, 4, 4)
    """

    def call(self, inputs: Tensor | list[Tensor]) -> Tensor:
        spectrum, mask = _with_mask(inputs)
        if mask is None:
            mask = tf.ones(tf.shape(spectrum)[2:3])
        elif len(mask.shape) == len(spectrum.shape):
            mask = tf.reduce_mean(mask, -1)
        return weighted_covariance(
            spectrum, mask / tf.maximum(tf.reduce_sum(mask, -1, True), _LEAST_MASK)
        )

    def compute_output_spec(self, inputs: Tensor | list[Tensor]) -> Tensor:
        return like(_with_mask(inputs)[0], 0, 1, 3, 3)


def _with_mask(inputs: Any) -> Any:
    return inputs if isinstance(inputs, list | tuple) else (inputs, None)
