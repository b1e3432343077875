"""Whether there is speech in a frame, and a rough sketch of its voice."""

import keras
import numpy as np
import tensorflow as tf

from tfspatial.layers.algebra import diagonal, power, safe_sqrt
from tfspatial.layers.base import SignalLayer, Tensor, register

BANDS = 24
_PITCH_LAGS = np.unique(np.geomspace(40, 260, 120).round())  # 400 to 62 Hz, in samples


@register
class VoiceSketch(SignalLayer):
    """Describe each frame of one channel at 16 kHz.

    Call it on `[spectrum, noise, presence]`, the inputs and first output of `SpeechPresence`.
    Returns `(batch, frames, 4 + BANDS)`: the speech's share of the power, its power over the
    noise's, its log pitch, how periodic it is, and its power in each mel band.
    """

    def call(self, inputs: list[Tensor]) -> Tensor:
        spectrum, noise, presence = inputs
        observed = tf.transpose(power(spectrum[..., 0]), [0, 2, 1])
        speech = tf.transpose(tf.square(presence), [0, 2, 1]) * observed
        floor = diagonal(noise)[:, None, 6:256, 0]
        snr = tf.reduce_mean(speech[..., 6:256] / floor, -1)
        share = tf.math.divide_no_nan(snr, tf.reduce_mean(observed[..., 6:256] / floor, -1))

        # The autocorrelation of the harmonics below 1.5 kHz, less the spectrum's broad shape.
        bins = np.arange(4, 96)
        comb = np.cos(2 * np.pi * bins[:, None] * _PITCH_LAGS / 1024)
        harmonics = safe_sqrt(speech[..., 4:96])
        periodic = harmonics @ tf.constant(comb - comb.mean(axis=0), tf.float32)
        periodic = tf.math.divide_no_nan(periodic, tf.reduce_sum(harmonics, -1, keepdims=True))
        pitch = tf.gather(np.log(16000 / _PITCH_LAGS).astype("float32"), tf.argmax(periodic, -1))

        mel = tf.signal.linear_to_mel_weight_matrix(BANDS, 513, 16000, 60, 7000)
        scalars = tf.stack([share, snr, pitch, tf.reduce_max(periodic, -1)], -1)
        return tf.concat([scalars, speech @ mel], -1)

    def compute_output_spec(self, inputs: list[Tensor]) -> Tensor:
        return keras.KerasTensor((inputs[0].shape[0], None, 4 + BANDS))
