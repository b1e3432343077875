"""Between speakers as columns of samples, and speakers on the batch axis."""

from typing import Any

import keras
import tensorflow as tf

from tfspatial.layers.algebra import by_talker, for_talkers
from tfspatial.layers.base import SignalLayer, Tensor, like, register
from tfspatial.layers.spectral.stft import STFT, InverseSTFT
from tfspatial.layers.spectral.units import STRIDE


@register
class Guide(SignalLayer):
    """From who speaks at each sample to the guide of `GuidedMixture`, with the noise's class last.

    Call it on `[activity, spectrum]`: `(batch, samples, speakers)`, and every second frame of
    64 ms, 16 ms apart. Returns `(batch, speakers + 1, frames)`.

    Args:
        sample_rate: In hertz.
    """

    def __init__(self, sample_rate: int = 16000, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.hop = STFT(sample_rate, overlap=4).hop

    def call(self, inputs: list[Tensor]) -> Tensor:
        activity, spectrum = inputs
        centres = (STRIDE * tf.range(tf.shape(spectrum)[2]) - 1) * self.hop
        guide = tf.gather(activity, tf.clip_by_value(centres, 0, tf.shape(activity)[1] - 1), axis=1)
        guide = tf.pad(guide, [[0, 0], [0, 0], [0, 1]], constant_values=1)
        return tf.clip_by_value(tf.transpose(guide, [0, 2, 1]), 0.0, 1.0)

    def compute_output_spec(self, inputs: list[Tensor]) -> Tensor:
        return keras.KerasTensor((inputs[0].shape[0], None, None))


@register
class Tracks(SignalLayer):
    """Each speaker's spectrum as a waveform, which is silent where their activity is 0.

    Call it on `[speech, activity]`: `(batch × speakers, bins, frames)` in frames of 64 ms, 16 ms
    apart, and `(batch, samples, speakers)`, whose shape it returns. An activity under 0.1 fades.

    Args:
        sample_rate: In hertz.
    """

    def __init__(self, sample_rate: int = 16000, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.synthesis = InverseSTFT(sample_rate, overlap=4)

    def build(self, input_shape: Any) -> None:
        self.synthesis.build(None)

    def call(self, inputs: list[Tensor]) -> Tensor:
        speech, activity = inputs
        waves = self.synthesis([speech, for_talkers(activity[..., 0], speech)])
        gate = tf.clip_by_value(10 * activity, 0.0, 1.0)
        return tf.transpose(by_talker(waves, activity), [0, 2, 1]) * gate

    def compute_output_spec(self, inputs: list[Tensor]) -> Tensor:
        return like(inputs[1])
