"""The moments that a microphone missed."""

from typing import Any

import tensorflow as tf

from tfspatial.layers.algebra import (
    apply_weights,
    diagonal_loading,
    to_complex,
    weighted_covariance,
)
from tfspatial.layers.base import TINY, SignalLayer, Tensor, like, register
from tfspatial.layers.channels.normalise import HOP_S, centred, gaps_of, hops, sounding
from tfspatial.layers.spectral.stft import STFT, InverseSTFT
from tfspatial.layers.spectral.units import steps_in

_BRIEF_HOPS = steps_in(1.008, HOP_S)  # a longer gap is a device that left
_GATE_POWER = 0.05  # of a channel's mean: a gate closes on less, and a dropout on anything
_SHARED = 0.3  # a channel that misses this share of another's gaps cannot stand in for it
_LOADING = 1e-4


def _widened(flags: Tensor, size: int) -> Tensor:
    """The maximum of `(batch, mics, hops)` over `size` hops."""
    return tf.nn.max_pool2d(flags[..., None], (1, size), 1, "SAME")[..., 0]


def long_gaps(live: Tensor) -> Tensor:
    """The gaps that are part of a silence of 1 s or more."""
    return gaps_of(live) * _widened(1 - _widened(live, _BRIEF_HOPS), _BRIEF_HOPS)


def gated(level: Tensor, live: Tensor) -> Tensor:
    """Channels that fall silent again and again, and only when they are quiet."""
    closing = live[..., 1:-1] * (1 - live[..., 2:])
    count = tf.reduce_sum(closing, -1)
    before = tf.reduce_sum(closing * level[..., :-2], -1) / (count + TINY)
    usual = tf.reduce_sum(level, -1) / (tf.reduce_sum(live, -1) + TINY)
    closed = tf.cumsum(closing, -1, exclusive=True) > 0
    reopens = tf.reduce_any(closed & (level[..., 1:-1] > usual[..., None]), -1)
    return (count > 1) & reopens & (before < _GATE_POWER * usual)


@register
class FillGaps(SignalLayer):
    """Fill a microphone's dropouts with what the others predict of it.

        ŷ_p = wᴴ y_others,   w = Φ_others⁻¹ φ_p

    That is the least-squares filter of each bin, fitted where all were there. What a noise gate
    shut out was no speech of that microphone's, and is not filled.

    Call it on `(batch, samples, mics)`. Returns that shape.

    Args:
        sample_rate: In hertz.
    """

    def __init__(self, sample_rate: int = 16000, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.hop = round(HOP_S * sample_rate)
        self.stft, self.inverse = STFT(sample_rate), InverseSTFT(sample_rate)

    def build(self, input_shape: Any) -> None:
        self.stft.build(input_shape)
        self.inverse.build(None)

    def call(self, audio: Tensor) -> Tensor:
        split = hops(audio, self.hop)
        live = sounding(split)
        gaps = gaps_of(live)
        return tf.cond(
            tf.reduce_any(gaps > 0), lambda: self._filled(audio, split, live, gaps), lambda: audio
        )

    def _filled(self, audio: Tensor, split: Tensor, live: Tensor, gaps: Tensor) -> Tensor:
        batch, samples, mics = tf.unstack(tf.shape(audio))

        def waveform(values: Tensor) -> Tensor:
            return tf.transpose(tf.reshape(values, [batch, mics, -1])[..., :samples], [0, 2, 1])

        observed = centred(split, live)
        level = tf.reduce_mean(tf.square(observed), -1)
        # Where all have long gaps, they take turns, and the choice of reference follows them.
        long = long_gaps(live)
        gaps -= long * tf.reduce_min(tf.reduce_max(long, -1, keepdims=True), 1, keepdims=True)
        gaps *= tf.cast(~gated(level, live), tf.float32)[..., None]
        # A gap begins and ends within the hops beside it.
        flat = tf.equal(split, split[..., :1]) | tf.equal(split, split[..., -1:])
        missing = tf.maximum(
            gaps[..., None], _widened(gaps, 3)[..., None] * tf.cast(flat, tf.float32)
        )
        missing = waveform(missing)
        gains = tf.sqrt(tf.reduce_mean(level, -1))[:, None] + TINY
        observed = waveform(observed) * (1 - missing) / gains
        spectrum = self.stft(observed)
        touched = tf.pad(
            missing, [[0, 0], [self.stft.hop, self.stft.hop + -samples % self.stft.hop], [0, 0]]
        )
        touched = tf.nn.max_pool1d(touched, self.stft.frame, self.stft.hop, "VALID")
        shared = tf.matmul(gaps, 1 - live, transpose_b=True)
        stands_in = to_complex(
            tf.cast(shared < _SHARED * tf.linalg.diag_part(shared)[..., None], tf.float32)
        )

        def predict(mic: Tensor) -> Tensor:
            def fitted() -> Tensor:
                used = stands_in[:, None, mic, :, None]
                covariance = weighted_covariance(spectrum, 1 - touched[:, None, :, mic])
                among = covariance * used * tf.linalg.matrix_transpose(used)
                weights = tf.linalg.solve(
                    diagonal_loading(among, _LOADING), covariance[..., mic, None] * used
                )
                return self.inverse([apply_weights(spectrum, weights)[..., 0], audio])

            return tf.cond(tf.reduce_any(gaps[:, mic] > 0), fitted, lambda: observed[..., mic])

        spec = tf.TensorSpec((None, None))
        predicted = tf.map_fn(
            predict, tf.range(mics), fn_output_signature=spec, parallel_iterations=1
        )
        return (observed + missing * tf.transpose(predicted, [1, 2, 0])) * gains

    def compute_output_spec(self, audio: Tensor) -> Tensor:
        return like(audio)
