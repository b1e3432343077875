"""The level of the enhanced speech."""

from typing import Any

import tensorflow as tf

from tfspatial.layers.algebra import by_talker, every, per_frame, power
from tfspatial.layers.base import TINY, NamedInputs, SignalLayer, Tensor, like, register
from tfspatial.layers.chains.weighted.speech_level import (
    amplified,
    decibels,
    held,
    pooled,
    same_place,
    speech_frames,
    talker_decibels,
    trusted,
)
from tfspatial.layers.spectral.units import SEGMENT_S, STRIDE, VOICE_BAND, steps_in

_SPEECH_SNR = 0.5  # a frame starts to count as speech from here
_SETTLED_SEGMENTS = steps_in(1.0, SEGMENT_S)  # of speech, after which the level is kept
_MOST_GAIN_DB = 40.0
LEVEL_STATE = 3  # the level in dB, the segments of speech behind it, and the last gain in dB


def _lost_db(before: Tensor, after: Tensor, same: Tensor, segment: int, most_db: float) -> Tensor:
    lost_db = decibels(pooled(before, same, segment)) - decibels(pooled(after, same, segment))
    return tf.clip_by_value(lost_db, 0.0, most_db)


@register
class RestoreLevel(NamedInputs):
    """Give back the level that left with the reverberation, so the speech is as loud as it was.

        gain² = Σ power at the reference / Σ |ŝ|²,  over the segments from the same place

    Call it with `output`, the speech, `(batch, bins, frames)`; `original`, from `ReferencePower`;
    `gains`, from `TalkerGain`; `presence`, from `SpeechPresence`; and `affinity`, from
    `PlaceAffinity`. Returns the shape of `output`.

    Args:
        segment: Frames of `output` in a segment. The other inputs have every second frame.
        most_db: The most to give back.
    """

    def __init__(self, segment: int = 16, most_db: float = 9.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.segment = segment
        self.most_db = most_db

    def call(
        self, output: Tensor, original: Tensor, gains: Tensor, presence: Tensor, affinity: Tensor
    ) -> Tensor:
        same, segment = same_place(affinity), self.segment // STRIDE
        original *= per_frame(tf.square(gains), segment, tf.shape(original)[-1])
        original = tf.reduce_sum(by_talker(original, output), 1)
        loudness = tf.reduce_sum(power(output), 1)[:, ::STRIDE]
        lost_db = _lost_db(original, loudness, same, segment, self.most_db)
        trust = trusted(speech_frames(presence), same, segment)
        return amplified(output, held(lost_db, trust, 0.0, 0.0), self.segment)

    def compute_output_spec(self, output: Tensor, *_: Tensor, **__: Tensor) -> Tensor:
        return like(output)


@register
class TalkerLevel(SignalLayer):
    """Bring each talker to the level of the recording's first speech, on one beam.

    The default chain has `TalkerGain` and `RestoreLevel` instead, which also serve talkers who
    overlap. The gain follows the talker, not the moment.

    Call it on `[output, beam, presence, affinity, original, state]`:

    - `output`: the speech, `(batch, bins, frames)`;
    - `beam`: the same before the post-filter, at unit noise power;
    - `presence`: from `SpeechPresence`, for every second frame;
    - `affinity`: from `PlaceAffinity`;
    - `original`: from `ReferencePower`;
    - `state`: `(batch, 3)`, from the last block, or zeros.

    Returns the levelled spectrum and the new state.

    Args:
        segment: Frames in a segment.
        tolerance_db: A talker this close to the level is left alone. At twice this, the whole
            difference is made up.
        restore_db: The most to give back of what left with the reverberation and the noise, so
            that the speech is as loud as at the reference microphone.
    """

    def __init__(
        self, segment: int = 16, tolerance_db: float = 2.0, restore_db: float = 9.0, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.segment = segment
        self.tolerance_db = tolerance_db
        self.restore_db = restore_db

    def call(self, inputs: list[Tensor]) -> tuple[Tensor, Tensor]:
        output, beam, presence, affinity, original, state = inputs
        level_db, speech_segments, last_gain_db = tf.split(state, LEVEL_STATE, -1)

        same, segment = same_place(affinity), self.segment // STRIDE

        snr = tf.reduce_mean(
            (tf.square(presence) * power(every(beam, STRIDE)))[:, : VOICE_BAND.stop], 1
        )
        speech = tf.clip_by_value(snr - _SPEECH_SNR, 0.0, 1.0)
        loudness = tf.reduce_sum(power(output), 1)[:, ::STRIDE]
        restored_db = _lost_db(original, loudness, same, segment, self.restore_db)
        talker_db = talker_decibels(loudness, speech, same, segment) + restored_db

        trust = trusted(speech, same, segment)
        total = tf.reduce_sum(trust, -1, keepdims=True)
        block_db = tf.reduce_sum(trust * talker_db, -1, keepdims=True) / (total + TINY)
        level_db = tf.where(speech_segments >= _SETTLED_SEGMENTS, level_db, block_db)

        wanted_db = tf.clip_by_value(level_db - talker_db, -_MOST_GAIN_DB, _MOST_GAIN_DB)
        wanted_db *= tf.clip_by_value(tf.abs(wanted_db) / self.tolerance_db - 1, 0.0, 1.0)
        gain_db = held(wanted_db + restored_db, trust, last_gain_db, tf.sign(speech_segments))
        state = tf.concat([level_db, tf.maximum(speech_segments, total), gain_db[:, -1:]], -1)
        return amplified(output, gain_db, self.segment), state

    def compute_output_spec(self, inputs: list[Tensor]) -> tuple[Tensor, Tensor]:
        return like(inputs[0]), like(inputs[5])
