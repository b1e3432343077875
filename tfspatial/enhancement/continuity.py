"""The output's level from block to block, when the main talker or the devices change."""

from typing import NamedTuple

import tensorflow as tf

from tfspatial.layers.base import Tensor
from tfspatial.layers.chains.weighted.speech_level import decibels
from tfspatial.layers.chains.weighted.talker_gain import STATE, main_level
from tfspatial.layers.channels.screen import Verdict

_WHOLE = 0.9  # of a block: a channel that sounds for less may be gated, and tells no gain


def _present(verdicts: Tensor) -> Tensor:
    absent = tf.equal(verdicts, Verdict.SILENT) | tf.equal(verdicts, Verdict.DROPOUT)
    return tf.cast(~absent, tf.float32)


class Continuity(NamedTuple):
    """The gain on the output, and what it rests on, as of the last block with speech."""

    level: Tensor  # the state of `TalkerGain`
    offset_db: Tensor
    reference: Tensor  # one-hot
    present: Tensor  # 1 for each channel that was there
    power: Tensor  # of each channel that was whole, or else 0

    @classmethod
    def start(cls, mics: Tensor) -> Continuity:
        return cls(tf.zeros([1, STATE]), tf.zeros([]), *[tf.zeros([mics])] * 3)

    def level_for(self, verdicts: Tensor) -> Tensor:
        """The state to run a block with. Levels on other devices do not compare: start anew."""
        return self.level * tf.cast(~self._changed(verdicts), tf.float32)

    def across_talkers(self, level: Tensor) -> Continuity:
        """Hold the output's level while the main talker's is revised."""
        return self._replace(level=level, offset_db=self.offset_db + self._fall_db(level))

    def across_devices(
        self, level: Tensor, reference: Tensor, verdicts: Tensor, swing: Tensor
    ) -> Continuity:
        """Make up for the gain of a device that takes over because one came or went.

        The two devices' ratio on one sound also holds the talker's distances to them, and the
        step in the main talker's level may be a new talker. Only what both show is the gain.
        """
        whole = tf.reduce_mean(tf.sign(swing), 1) > _WHOLE
        power = tf.where(whole, tf.reduce_mean(tf.square(swing), 1), 0.0)
        pair = tf.stack([self.reference, reference])
        now, then = tf.linalg.matvec(pair, power), tf.linalg.matvec(pair, self.power)
        old, new = tf.unstack(tf.where(tf.reduce_min(now) > 0, now, then), 2)
        ratio_db = tf.where(tf.minimum(old, new) > 0, decibels(old) - decibels(new), 0.0)
        gain_db = tf.sort(tf.stack([0.0, ratio_db, self._fall_db(level)]))[1]

        changed, spoken = self._changed(verdicts), main_level(level)[1][0, 0] > 0
        taken_over = changed & (tf.abs(gain_db) > 0)
        earlier = tf.pad(self.level[:, 1:], [[0, 0], [1, 0]])
        level += earlier * tf.cast(changed & ~taken_over, tf.float32)
        offset_db = self.offset_db + tf.where(taken_over, gain_db, 0.0)
        after = level, offset_db, reference, _present(verdicts), power
        return Continuity(*(tf.where(spoken, *both) for both in zip(after, self, strict=True)))

    def _changed(self, verdicts: Tensor) -> Tensor:
        return tf.reduce_any(tf.not_equal(self.present, _present(verdicts)))

    def _fall_db(self, level: Tensor) -> Tensor:
        """By how much the main talker is quieter in `level` than before, if both have one."""
        (old_db, old_segments), (new_db, new_segments) = main_level(self.level), main_level(level)
        return tf.where(old_segments * new_segments > 0, old_db - new_db, 0.0)[0, 0]
