"""The light post-filter: a gain after the beamformer."""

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


def off_beam_power(
    snr: Tensor, spectrum: Tensor, noise: Tensor, weights: Tensor | None = None
) -> Tensor:
    """Up to 8 kHz, the mean power over the noise in the directions that the beam leaves out.

    `snr` is the beam's own. Given `LCMV`'s `weights`, no talker's beam is among those directions.
    """
    in_beam, spectrum = snr[:, :BINS], spectrum[:, :BINS]
    if weights is not None:
        low, alone = weights[:, :BINS], in_beam

        def several() -> Tensor:
            beams = by_talker(power(apply_by_segment(spectrum, low, SEGMENT)), spectrum)
            return tf.maximum(alone, tf.reduce_sum(beams, 1))

        in_beam = tf.cond(tf.shape(weights)[0] > tf.shape(spectrum)[0], several, lambda: alone)
    total = energy(apply_weights(spectrum, whitening(noise[:, :BINS])[1]))
    others = tf.cast(tf.shape(spectrum)[-1] - 1, tf.float32)
    return tf.maximum(total - in_beam, 0.0) / tf.maximum(others, 1.0)


def least_gain(frames: Tensor, floor: float) -> Tensor:
    """`floor`, or more for under a second of sound."""
    doubt = tf.minimum(1 - tf.cast(frames, tf.float32) / _ENOUGH_FRAMES, _HIGHEST_FLOOR)
    return tf.maximum(doubt, floor)


@register
class PostFilter(SignalLayer):
    """Turn down the noise and reverberation that are left in the beam, with a real gain.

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
        off_beam = off_beam_power(snr, spectrum, noise, *weights)
        presence = per_frame(to_bands(presence), STRIDE, tf.shape(beam)[-1])
        snrs = [snr, off_beam, power(reverberant_beam - beam)]
        return log_features(snrs, power(output), [presence, 1 / mics]), snr

    def call(self, inputs: list[Tensor]) -> Tensor:
        features, snr = self.features(inputs)
        gain = to_bins(self.network(features)[..., 0], snr)
        return inputs[2] * to_complex(tf.maximum(gain, least_gain(tf.shape(gain)[-1], self.floor)))

    def compute_output_spec(self, inputs: list[Tensor]) -> Tensor:
        return like(inputs[2])
