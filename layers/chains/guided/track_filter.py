"""The gain on each speaker's beam."""

from typing import Any

import keras
import tensorflow as tf

from tfspatial.layers.algebra import (
    apply_weights,
    by_talker,
    energy,
    for_talkers,
    per_frame,
    power,
    to_complex,
    whitening,
)
from tfspatial.layers.base import NamedInputs, Tensor, register
from tfspatial.layers.beamforming.mvdr import apply_by_segment
from tfspatial.layers.networks.speech_mask import BINS, SpeechMask, log_features, to_bands, to_bins
from tfspatial.layers.spectral.units import SEGMENT, STRIDE

FEATURES = 11  # the first six are `PostFilter`'s, from whose weights it starts
_EXPLAINED = 0.9  # of the speakers' masked power is not taken for noise of the moment
_LOG_SCALE = 0.4
_AROUND = 9  # frames of the guide, that the network hears around a turn


@register
class TrackFilter(NamedInputs):
    """Turn down the other speakers, the noise and the reverberation that are left in each beam.

    Its network reads what `PostFilter`'s does, and the other speakers' beams and the masks too.

    Call it with `spectrum`, and `reverberant`, which is the same before `WPE`, in frames of 64 ms,
    16 ms apart; `noise`, `masks` and `presence`, the inputs of `GuidedBeams`; `weights` and
    `noise_gain`, its outputs; and `response`, from `ReferenceResponse`. Given `guide`, from
    `Guide`, the network skips what lies outside the turns. Returns each speaker's speech, `(batch ×
    speakers, bins, frames)`.

    Args:
        floor: Least gain. A little steady noise sounds better than holes.
    """

    def __init__(self, floor: float = 0.02, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.floor = floor
        self.network = SpeechMask(32, name="network")

    def build(self, input_shape: Any = None) -> None:
        self.network.build((None, None, None, FEATURES))

    def features(
        self,
        spectrum: Tensor,
        reverberant: Tensor,
        noise: Tensor,
        masks: Tensor,
        presence: Tensor,
        weights: Tensor,
        noise_gain: Tensor,
        response: Tensor,
    ) -> tuple[Tensor, Tensor, Tensor]:
        """What the network reads, each point's power over the noise, and the beams."""
        frames, mics = tf.shape(spectrum)[2], tf.cast(tf.shape(spectrum)[3], tf.float32)
        beam = apply_by_segment(spectrum, weights, SEGMENT)
        low, passed = spectrum[:, :BINS], per_frame(noise_gain, SEGMENT, frames)
        removed = apply_by_segment(reverberant[:, :BINS] - low, weights[:, :BINS], SEGMENT)
        output, own = beam * response, power(beam)
        others = for_talkers(tf.reduce_sum(by_talker(own[:, :BINS], noise), 1), own) - own[:, :BINS]
        unexplained = per_frame(1 - _EXPLAINED * tf.reduce_sum(masks[:, :BINS], 2), STRIDE, frames)
        off_beam = energy(apply_weights(low, whitening(noise[:, :BINS])[1])) * unexplained / mics

        mask = tf.transpose(masks[:, :BINS], [0, 2, 1, 3])
        mask = to_bands(tf.reshape(mask, [-1, *tf.unstack(tf.shape(mask))[2:]]))
        present = for_talkers(to_bands(presence), mask)
        strided = present * tf.sqrt(mask + 1e-6), mask, present, tf.reduce_mean(mask, 1, True)
        voiced, *masked = (per_frame(x, STRIDE, frames) for x in strided)
        snr = own / passed
        snrs = [snr, for_talkers(off_beam, own), power(removed) / passed[:, :BINS]]
        logs = [_LOG_SCALE * tf.math.log(to_bands(x) + 1) for x in (tf.nn.relu(others), passed - 1)]
        return log_features(snrs, power(output), [voiced, 1 / mics, *masked, *logs]), snr, output

    def call(
        self,
        spectrum: Tensor,
        reverberant: Tensor,
        noise: Tensor,
        masks: Tensor,
        presence: Tensor,
        weights: Tensor,
        noise_gain: Tensor,
        response: Tensor,
        guide: Tensor | None = None,
    ) -> Tensor:
        features, snr, output = self.features(
            spectrum, reverberant, noise, masks, presence, weights, noise_gain, response
        )
        gain = self.network(features) if guide is None else self._within(features, guide)
        gain = to_bins(gain[..., 0], snr)
        return output * to_complex(tf.maximum(gain, self.floor))

    def _within(self, features: Tensor, guide: Tensor) -> Tensor:
        """Run the network once on all the speakers' turns, joined end to end."""
        count, bands, frames, depth = tf.unstack(tf.shape(features))
        turns = tf.reshape(guide[:, :-1], [count, -1, 1])
        turns = per_frame(tf.nn.max_pool1d(turns, _AROUND, 1, "SAME")[..., 0], STRIDE, frames)
        wanted = tf.reshape((turns > 0) | tf.equal(tf.range(frames), 0), [-1])
        rows = tf.reshape(tf.transpose(features, [0, 2, 1, 3]), [-1, bands, depth])
        joined = tf.transpose(tf.gather(rows, tf.where(wanted)[:, 0]), [1, 0, 2])[None]
        gain = self.network(tf.ensure_shape(joined, (1, None, None, FEATURES)))[0, ..., 0]
        place = tf.reshape(tf.cumsum(tf.cast(wanted, tf.int32)) - 1, [count, frames])
        return tf.transpose(tf.gather(gain, place, axis=1), [1, 0, 2])[..., None]

    def compute_output_spec(self, spectrum: Tensor, *_: Tensor, **__: Tensor) -> Tensor:
        return keras.KerasTensor((None, *spectrum.shape[1:3]), spectrum.dtype)
