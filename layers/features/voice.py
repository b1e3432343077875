"""Whether there is speech in a frame, and a rough sketch of its voice."""

import keras
import numpy as np
import tensorflow as tf

from tfspatial.layers.algebra import diagonal, power, safe_sqrt
from tfspatial.layers.base import SignalLayer, Tensor, register
from tfspatial.layers.spectral.units import FRAME_S, band

BANDS, _MEL_HZ = 24, (60, 7000)
_RATE = 16000
_FRAME = round(FRAME_S * _RATE)
_SNR_BAND, _HARMONICS = band(100, 4000), band(60, 1500)
_PERIODS_S, _PERIODS = (0.0025, 0.01625), 120  # 400 to 62 Hz
_PITCH_LAGS = np.unique((_RATE * np.geomspace(*_PERIODS_S, _PERIODS)).round())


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
        floor = diagonal(noise)[:, None, _SNR_BAND, 0]
        snr = tf.reduce_mean(speech[..., _SNR_BAND] / floor, -1)
        share = tf.math.divide_no_nan(snr, tf.reduce_mean(observed[..., _SNR_BAND] / floor, -1))

        # The autocorrelation of the harmonics below 1.5 kHz, less the spectrum's broad shape.
        bins = np.r_[_HARMONICS]
        comb = np.cos(2 * np.pi * bins[:, None] * _PITCH_LAGS / _FRAME)
        harmonics = safe_sqrt(speech[..., _HARMONICS])
        periodic = harmonics @ tf.constant(comb - comb.mean(axis=0), tf.float32)
        periodic = tf.math.divide_no_nan(periodic, tf.reduce_sum(harmonics, -1, keepdims=True))
        pitch = tf.gather(np.log(_RATE / _PITCH_LAGS).astype("float32"), tf.argmax(periodic, -1))

        mel = tf.signal.linear_to_mel_weight_matrix(BANDS, _FRAME // 2 + 1, _RATE, *_MEL_HZ)
        scalars = tf.stack([share, snr, pitch, tf.reduce_max(periodic, -1)], -1)
        return tf.concat([scalars, speech @ mel], -1)

    def compute_output_spec(self, inputs: list[Tensor]) -> Tensor:
        return keras.KerasTensor((inputs[0].shape[0], None, 4 + BANDS))
