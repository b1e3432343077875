"""What the extremes of each hop tell of a long, wide window, without a copy of it."""

from typing import NamedTuple

import tensorflow as tf

from .base import TINY, Tensor

_SUSTAINED_HOPS = 4  # 64 ms: no glitch lasts so long, and every syllable does
_WILD, _WILD_IF_LONE = 6.0, 2.0  # times the highest sustained peak
_LONE = 4.0  # times both neighbours, which no sound in a microphone's band can be
_SEGMENT_HOPS = 16
_FLOOR_SHARE = 0.1  # of a channel's segments that sound, the quietest
_USUAL_CLAIM = 0.2  # the weight of a channel's usual rank, beside that of its best moment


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
        split, rest = tf.reshape(audio[: whole * hop], [whole, hop, mics]), audio[whole * hop :]
        top, bottom = (
            tf.transpose(tf.concat([reduce(split, 1), reduce(rest, 0, True)], 0))
            for reduce in (tf.reduce_max, tf.reduce_min)
        )
        centre = tf.sort(top / 2 + bottom / 2)[:, whole // 2, None]
        peak = tf.maximum(top - centre, centre - bottom)
        sustained = -tf.nn.max_pool1d(-peak[..., None], _SUSTAINED_HOPS, 1, "SAME")[..., 0]
        sustained = tf.reduce_max(sustained, 1)
        swing = tf.minimum(top - bottom, 2 * _WILD * sustained[:, None])
        return cls(swing, centre[:, 0], sustained, tf.reduce_max(peak, 1))

    def tamed(self, audio: Tensor, channels: Tensor) -> Tensor:
        """Replace the wild samples of `audio`, which is some `channels` of what was measured."""
        centre, sustained, highest = (tf.gather(x, channels) for x in self[1:])

        def beside(values: Tensor) -> tuple[Tensor, Tensor]:
            padded = tf.pad(values, [[1, 1], [0, 0]])
            return padded[:-2], padded[2:]

        def repaired() -> Tensor:
            size = tf.abs(audio - centre)
            lone = (size > _WILD_IF_LONE * sustained) & (size > _LONE * tf.maximum(*beside(size)))
            wild = lone | (size > _WILD * sustained)
            return tf.where(
                wild, centre + sum(beside(tf.where(wild, 0.0, audio - centre))) / 2, audio
            )

        return tf.cond(tf.reduce_any(highest > _WILD_IF_LONE * sustained), repaired, lambda: audio)

    def best_channels(self, hops: Tensor, count: Tensor) -> Tensor:
        """The `count` that stand highest above their floors in the first `hops`, in order.

        Being the best at one moment counts most, so that each talker's microphone is among them.
        """
        level = tf.nn.avg_pool1d(self.swing[:, :hops, None], _SEGMENT_HOPS, _SEGMENT_HOPS, "SAME")
        level = level[..., 0]
        quiet = tf.cast((1 - _FLOOR_SHARE) * tf.reduce_sum(tf.sign(level), 1), tf.int32)
        floor = tf.gather(tf.sort(level, direction="DESCENDING"), quiet, batch_dims=1)
        above = tf.nn.relu(level / (floor[:, None] + TINY) - 1)
        rank = above / (tf.reduce_max(above, 0) + 1)
        best = tf.reduce_max(above, 0)
        moment = tf.reduce_max(above / (best + TINY) * tf.minimum(best, 1.0), 1)
        claim = moment + _USUAL_CLAIM * tf.reduce_mean(rank, 1)
        return tf.sort(tf.math.top_k(claim, count).indices)
