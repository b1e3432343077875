"""How loud each talker is made, beside the main one."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfspatial.layers.algebra import by_talker, for_talkers
from tfspatial.layers.base import TINY, NamedInputs, Tensor, register
from tfspatial.layers.chains.weighted.speech_level import (
    decibels,
    held,
    same_place,
    speech_frames,
    talker_decibels,
    trusted,
)

_LEVELS_DB = np.arange(-160, 200, dtype="float32")  # of the spectrum's power: all that float32 has
_SAME_DB = 4.0  # levels this near may be one talker's
_LOUDNESS_CLAIM = 0.25  # the main talker has the most time × power to this power
_IN_OVERLAP = 0.2  # how much a level counts that was measured while others spoke
_BYSTANDER_FADE_DB = 6.0
STATE = 1 + len(_LEVELS_DB)


def main_level(state: Tensor) -> tuple[Tensor, Tensor]:
    """The main talker's level in dB and segments of speech, each `(batch, 1)`, from a state."""
    amounts = _padded(state)[:, 1:]
    alike = tf.nn.relu(1 - np.square((_LEVELS_DB[:, None] - _LEVELS_DB) / _SAME_DB))
    near = amounts @ alike
    claim = tf.where(near > 0, decibels(near) + _LOUDNESS_CLAIM * _LEVELS_DB, -np.inf)
    votes = amounts * tf.gather(alike, tf.argmax(claim, 1))
    speech_segments = tf.reduce_sum(votes, 1, keepdims=True)
    return tf.reduce_sum(votes * _LEVELS_DB, 1, keepdims=True) / (
        speech_segments + TINY
    ), speech_segments


def _padded(state: Tensor) -> Tensor:
    return tf.pad(state, [[0, 0], [0, STATE - tf.shape(state)[1]]])


@register
class TalkerGain(NamedInputs):
    """Bring talkers towards the level of the main one, who is left as they are.

        gain in dB = the main talker's level − this one's, less the tolerance, within the limits

    The main talker is the one with the most speech so far, where 12 dB more counts double. The
    gain follows the talker, not the moment, so it leaves the rise and fall of a voice alone.

    Call it with:

    - `original`: from `ReferencePower`, for each talker;
    - `presence`, `affinity`, `activity`: from `SpeechPresence`, `PlaceAffinity`, `TalkerActivity`;
    - `state`: from the last block, or `(batch, n)` zeros: the last gain in dB, then how much
      speech there has been at each level.

    Returns the gains, `(batch × talkers, segments)`, and the new state.

    Args:
        segment: Frames of `original` in a segment.
        raise_db: The most that a talker is turned up.
        lower_db: The most that a talker is turned down.
        tolerance_db: A talker this close to the main one is left alone. Of a larger difference,
            the excess is made up.
        bystander_db: From this far below the main talker the gain fades, to none 6 dB further down.
        in_overlap: The share of the gain that is given while others speak, whom it would mask.
    """

    def __init__(
        self,
        segment: int = 8,
        raise_db: float = 4.0,
        lower_db: float = 0.0,
        tolerance_db: float = 4.0,
        bystander_db: float = 14.0,
        in_overlap: float = 0.5,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.segment = segment
        self.raise_db = raise_db
        self.lower_db = lower_db
        self.tolerance_db = tolerance_db
        self.bystander_db = bystander_db
        self.in_overlap = in_overlap

    def call(
        self, original: Tensor, presence: Tensor, affinity: Tensor, activity: Tensor, state: Tensor
    ) -> tuple[Tensor, Tensor]:
        # Alone, a talker is followed by place. In overlap the place is blurred, and all of a
        # talker's segments stand in.
        crowd = for_talkers(tf.reduce_sum(by_talker(activity, state), 1), activity)
        same = same_place(for_talkers(affinity, activity))
        same = tf.where(crowd[..., None] > 1, 1.0, same)
        same *= (activity * tf.where(crowd > 1, _IN_OVERLAP, 1.0))[:, None]
        speech = for_talkers(speech_frames(presence), activity)
        level_db = talker_decibels(original, speech, same, self.segment)
        trust = activity * trusted(speech, same, self.segment)

        last_db, amounts = tf.split(_padded(state), [1, len(_LEVELS_DB)], 1)
        nearest = tf.nn.relu(1 - tf.abs(level_db[..., None] - _LEVELS_DB))
        amounts += tf.reduce_sum(by_talker(trust[..., None] * nearest, state), (1, 2))
        main_db, _ = main_level(tf.concat([last_db, amounts], 1))

        below_db = for_talkers(main_db, activity) - level_db
        wanted_db = below_db - tf.clip_by_value(below_db, -self.tolerance_db, self.tolerance_db)
        wanted_db = tf.clip_by_value(wanted_db, -self.lower_db, self.raise_db)
        wanted_db *= 1 - tf.clip_by_value((below_db - self.bystander_db) / _BYSTANDER_FADE_DB, 0, 1)
        wanted_db *= tf.where(crowd > 1, self.in_overlap, 1.0)
        spoken = for_talkers(tf.sign(main_level(state)[1]), activity)
        gain_db = held(wanted_db, trust, for_talkers(last_db, activity), spoken)
        ending, ending_db = (by_talker(x[:, -1:], state) for x in (activity, gain_db))
        last_db = tf.reduce_sum(ending * ending_db, 1) / tf.reduce_sum(ending, 1)
        return 10 ** (gain_db / 20), tf.concat([last_db, amounts], 1)

    def compute_output_spec(self, *_: Tensor, **__: Tensor) -> tuple[Tensor, Tensor]:
        return keras.KerasTensor((None, None)), keras.KerasTensor((None, STATE))
