"""The gain after the beamformer."""

from typing import Any

import tensorflow as tf

from tfspatial.layers.algebra import (
    apply_weights,
    by_talker,
    energy,
    per_frame,
    power,
    to_complex,
    whitening,
)
from tfspatial.layers.base import SignalLayer, Tensor, like, register
from tfspatial.layers.beamforming.mvdr import apply_by_segment
from tfspatial.layers.networks.speech_mask import BINS, SpeechMask, log_features, to_bands, to_bins
from tfspatial.layers.spectral.units import FILTER_HOP_S, SEGMENT, STRIDE, steps_in

# In less sound than this, a word's onset cannot be told from a knock, so the floor rises.
_ENOUGH_FRAMES, _HIGHEST_FLOOR = steps_in(1.024, FILTER_HOP_S), 0.5


def _in_beams(snr: Tensor, spectrum: Tensor, weights: Tensor) -> Tensor:
    """The power in all the talkers' beams together."""

    def several() -> Tensor:
        beams = by_talker(power(apply_by_segment(spectrum, weights, SEGMENT)), spectrum)
        return tf.maximum(snr, tf.reduce_sum(beams, 1))

    return tf.cond(tf.shape(weights)[0] > tf.shape(spectrum)[0], several, lambda: snr)


@register
class PostFilter(SignalLayer):
    """Turn down the noise and reverberation that are left in the beam.

    Its network reads each point's power over the known residual noise, the power outside the
    beam, which shows the noise of the moment, and the reverberation that `WPE` took away.

    Call it on `[beam, reverberant_beam, output, spectrum, noise, presence]`:

    - `beam`, `reverberant_beam`: `MVDR`'s output with and without `WPE`, at unit noise power, in
      frames of 64 ms, 16 ms apart: `(batch, bins, frames)`;
    - `output`: the beam at the reference microphone, which is returned with the gain applied;
    - `spectrum`, `noise`: the beamformer's input and its noise covariance;
    - `presence`: from `SpeechPresence`, for every second frame.

    With several talkers, add `LCMV`'s weights, so that none is taken for power outside the beam.

    Args:
        floor: Least gain. A little steady noise sounds better than holes.
    """

    def __init__(self, floor: float = 0.03, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.floor = floor
        self.network = SpeechMask(32, name="network")

    def build(self, input_shape: Any) -> None:
        self.network.build((None, None, None, 6))

    def features(self, inputs: list[Tensor]) -> tuple[Tensor, Tensor]:
        """What the network reads, and each point's power over the noise."""
        beam, reverberant_beam, output, spectrum, noise, presence, *weights = inputs
        mics = tf.cast(tf.shape(spectrum)[-1], tf.float32)
        snr = power(beam)
        total = energy(apply_weights(spectrum[:, :BINS], whitening(noise[:, :BINS])[1]))
        in_beam = _in_beams(snr, spectrum, *weights) if weights else snr
        off_beam = tf.maximum(total - in_beam[:, :BINS], 0.0) / tf.maximum(mics - 1, 1.0)
        presence = per_frame(to_bands(presence), STRIDE, tf.shape(beam)[-1])
        snrs = [snr, off_beam, power(reverberant_beam - beam)]
        return log_features(snrs, power(output), [presence, 1 / mics]), snr

    def call(self, inputs: list[Tensor]) -> Tensor:
        features, snr = self.features(inputs)
        gain = to_bins(self.network(features)[..., 0], snr)
        frames = tf.cast(tf.shape(gain)[-1], tf.float32)
        doubt = tf.clip_by_value(1 - frames / _ENOUGH_FRAMES, 0.0, _HIGHEST_FLOOR)
        return inputs[2] * to_complex(tf.maximum(gain, tf.maximum(doubt, self.floor)))

    def compute_output_spec(self, inputs: list[Tensor]) -> Tensor:
        return like(inputs[2])
