"""Where the speech is, before any filtering."""

from typing import Any

import tensorflow as tf

from tfspatial.layers.algebra import diagonal, energy, power, weighted_covariance
from tfspatial.layers.base import SignalLayer, Tensor, like, register
from tfspatial.layers.beamforming.weighted_noise import beam_and_total
from tfspatial.layers.networks.speech_mask import BINS, SpeechMask, log_features, to_bins

_COMMON_FLOOR = 0.3  # of the noise, in a feature on which the trained weights depend
_DRY_FLOOR = 0.3  # of the noise's power


@register
class SpeechPresence(SignalLayer):
    """Estimate a speech mask and a noise mask, with a `SpeechMask` network.

    Call it on `[spectrum, noise]`: `(batch, bins, frames, mics)` in frames of 64 ms, 32 ms
    apart, and its covariance from `WeightedNoise`. Returns, each `(batch, bins, frames)`:

    - `presence`, the speech mask: the share of the amplitude that is anyone's direct speech;
    - `noise_mask`: the share of the power that is neither speech nor its reverberation;
    - `dry_power`: the power that the point would have in a dry room, for `WPE`.
    """

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.network = SpeechMask(24, masks=2, name="network")

    def build(self, input_shape: Any) -> None:
        self.network.build((None, None, None, 5))

    def features(self, inputs: list[Tensor]) -> tuple[Tensor, Tensor]:
        """What the network reads, and each point's mean power over the noise."""
        spectrum, noise = inputs
        mics = tf.cast(tf.shape(spectrum)[-1], tf.float32)
        observed = energy(spectrum)
        beam, total = beam_and_total(
            spectrum, weighted_covariance(spectrum, tf.ones_like(observed)), noise
        )
        off_beam = tf.maximum(total - beam, 0.0) / tf.maximum(mics - 1, 1.0)
        # A burst at one microphone hardly moves the geometric mean. A talker does.
        each = power(spectrum[:, :BINS]) / diagonal(noise[:, :BINS])[:, :, None]
        common = tf.exp(tf.reduce_mean(tf.math.log(each + _COMMON_FLOOR), -1))
        return log_features([beam, off_beam, common], observed, [1 / mics]), total / mics

    def call(self, inputs: list[Tensor]) -> tuple[Tensor, Tensor, Tensor]:
        spectrum, noise = inputs
        features, snr = self.features(inputs)
        presence, noise_mask = tf.unstack(self.network(features), axis=-1)
        presence, noise_mask = to_bins(presence, snr), 1 - to_bins(1 - noise_mask, snr)
        noise_power = tf.reduce_sum(diagonal(noise), -1, keepdims=True)
        dry_power = tf.square(presence) * energy(spectrum) + _DRY_FLOOR * noise_power
        return presence, noise_mask, dry_power

    def compute_output_spec(self, inputs: list[Tensor]) -> tuple[Tensor, ...]:
        return tuple(like(inputs[0], 0, 1, 2, dtype="float32") for _ in range(3))
