"""What the extremes of each hop tell of a long, wide window, without a copy of it."""

import math
from collections.abc import Callable
from typing import NamedTuple

import tensorflow as tf

from tfspatial.layers.base import Tensor
from tfspatial.layers.channels.best_channels import best_channels
from tfspatial.layers.channels.normalise import HOP_S
from tfspatial.layers.spectral.units import SEGMENT_S, steps_in

_SUSTAINED_HOPS = steps_in(0.064, HOP_S)  # no glitch lasts so long, and every syllable does
_DECAY = 4.0  # but a real sound may fall by this much in the last of them
_WILD, _WILD_IF_LONE = 6.0, 2.0  # times the highest sustained peak
_LONE, _AROUND = 3.0, 4  # times this many samples to either side: no sound is so sharp
_SEGMENT_HOPS = steps_in(SEGMENT_S, HOP_S)
_PARTS = 32


class Swing(NamedTuple):
    """The extremes of `(samples, mics)` audio."""

    swing: Tensor  # from peak to peak, (mics, hops), with wild samples cut down
    centre: Tensor  # (mics,)
    sustained: Tensor  # the highest peak that lasts, (mics,)
    highest: Tensor  # (mics,)

    @classmethod
    def of(cls, audio: Tensor, hop: int) -> Swing:
        samples, mics = tf.unstack(tf.shape(audio))
        whole = (samples - 1) // hop
        parts = math.gcd(hop, _PARTS)
        split = tf.reshape(audio[: whole * hop], [whole, parts, hop // parts * mics])

        def extremes(reduce: Callable[..., Tensor]) -> Tensor:
            # In two steps, since reducing beside a short last axis is slow.
            hops = reduce(tf.reshape(reduce(split, 1), [whole, hop // parts, mics]), 1)
            return tf.transpose(tf.concat([hops, reduce(audio[whole * hop :], 0, True)], 0))

        top, bottom = extremes(tf.reduce_max), extremes(tf.reduce_min)
        centre = tf.sort(top / 2 + bottom / 2)[:, whole // 2, None]
        peak = tf.maximum(top - centre, centre - bottom)
        sustained, shorter = (
            tf.reduce_max(-tf.nn.max_pool1d(-peak[..., None], size, 1, "SAME"), (1, 2))
            for size in (_SUSTAINED_HOPS, _SUSTAINED_HOPS - 1)
        )
        sustained = tf.minimum(shorter, _DECAY * sustained)
        swing = tf.minimum(top - bottom, 2 * _WILD * sustained[:, None])
        return cls(swing, centre[:, 0], sustained, tf.reduce_max(peak, 1))

    def tamed(self, audio: Tensor, channels: Tensor) -> Tensor:
        """Replace the wild samples of `audio`, which is some `channels` of what was measured."""
        centre, sustained, highest = (tf.gather(x, channels) for x in self[1:])

        def repaired() -> Tensor:
            size = tf.abs(audio - centre)
            padded = tf.pad(size, [[_AROUND, _AROUND], [0, 0]])
            sides = tf.nn.max_pool1d(padded[None], _AROUND, 1, "VALID")[0]
            around = tf.maximum(sides[: -_AROUND - 1], sides[_AROUND + 1 :])
            lone = (size > _WILD_IF_LONE * sustained) & (size > _LONE * around)
            wild = lone | (size > _WILD * sustained)
            tame = tf.pad(tf.where(wild, 0.0, audio - centre), [[1, 1], [0, 0]])
            return tf.where(wild, centre + (tame[:-2] + tame[2:]) / 2, audio)

        return tf.cond(tf.reduce_any(highest > _WILD_IF_LONE * sustained), repaired, lambda: audio)

    def best_channels(self, hops: Tensor, count: Tensor) -> Tensor:
        """The numbers of the `count` best in the first `hops`, in order."""
        level = tf.nn.avg_pool1d(self.swing[:, :hops, None], _SEGMENT_HOPS, _SEGMENT_HOPS, "SAME")
        return best_channels(level[..., 0], count)
