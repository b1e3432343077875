"""Channels brought to a common footing."""

from typing import Any

import tensorflow as tf

from tfspatial.layers.base import TINY, SignalLayer, Tensor, like, register

HOP_S = 0.016  # the shortest stretch that counts as digital silence
_SILENT_SWING = 1e-5  # of a channel's largest
_FLOOR_SHARE = 0.1  # of the time that a channel sounds


def hops(audio: Tensor, hop: int) -> Tensor:
    """`(batch, samples, mics)` as `(batch, mics, hops, hop)`, repeating the last sample."""
    batch, samples, mics = tf.unstack(tf.shape(audio))
    padded = tf.concat([audio, tf.tile(audio[:, -1:], [1, -samples % hop, 1])], 1)
    return tf.reshape(tf.transpose(padded, [0, 2, 1]), [batch, mics, -1, hop])


def sounding(split: Tensor) -> Tensor:
    """1 for each of `hops` that is not digital silence, at whatever offset."""
    return swinging(tf.reduce_max(split, -1) - tf.reduce_min(split, -1))


def swinging(swing: Tensor) -> Tensor:
    """The same, from each hop's range."""
    return tf.cast(swing > _SILENT_SWING * tf.reduce_max(swing, -1, keepdims=True), tf.float32)


def centred(split: Tensor, live: Tensor) -> Tensor:
    """Take each channel's DC offset from `hops`, leaving digital silence at zero."""
    mean = tf.reduce_sum(tf.reduce_mean(split, -1) * live, -1, keepdims=True)
    mean /= tf.reduce_sum(live, -1, keepdims=True) + TINY
    return (split - mean[..., None]) * live[..., None]


def gaps_of(live: Tensor) -> Tensor:
    """The hops in which a channel is silent and another is not."""
    return tf.reduce_max(live, 1, keepdims=True) - live


def floor_of(level: Tensor, live: Tensor) -> Tensor:
    """The level under which the quietest of a channel's `live` steps lie, as `(..., 1)`."""
    quiet = tf.cast((1 - _FLOOR_SHARE) * tf.reduce_sum(live, -1, keepdims=True), tf.int32)
    return tf.gather(tf.sort(level, direction="DESCENDING"), quiet, batch_dims=level.shape.rank - 1)


def _gaps_filled(split: Tensor, live: Tensor) -> Tensor:
    """Put hiss at a channel's own floor where it alone is silent.

    Zeros would pass for a microphone without noise, which every later stage would favour.
    """
    gaps = gaps_of(live)

    def filled() -> Tensor:
        floor = floor_of(tf.sqrt(tf.reduce_mean(tf.square(split), -1)), live)
        hiss = tf.random.stateless_normal(tf.shape(split)[1:], seed=(0, 0))
        return split + hiss * (gaps * floor)[..., None]

    return tf.cond(tf.reduce_any(gaps > 0), filled, lambda: split)


@register
class NormaliseChannels(SignalLayer):
    """Remove each channel's DC offset and scale it to unit power, with hiss in its dropouts.

        x′ = (x − mean x) / g,   g = √(mean (x − mean x)²)

    Call it on `(batch, samples, mics)`. Returns that shape, and the `(batch, mics)` gains that
    restore the levels.

    Args:
        sample_rate: In hertz.
    """

    def __init__(self, sample_rate: int = 16000, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.hop = round(HOP_S * sample_rate)

    def call(self, audio: Tensor) -> tuple[Tensor, Tensor]:
        batch, samples, mics = tf.unstack(tf.shape(audio))
        split = hops(audio, self.hop)
        live = sounding(split)
        split = _gaps_filled(centred(split, live), live)
        channels = tf.reshape(split, [batch, mics, -1])[..., :samples]
        gains = tf.sqrt(tf.reduce_mean(tf.square(channels), -1))
        return tf.transpose(channels / (gains[..., None] + TINY), [0, 2, 1]), gains

    def compute_output_spec(self, audio: Tensor) -> tuple[Tensor, Tensor]:
        return like(audio), like(audio, 0, 2)
