"""What the layers that set levels share: measuring speech by talker, and holding a gain."""

import tensorflow as tf

from tfspatial.layers.algebra import per_frame, safe_sqrt, segment_means
from tfspatial.layers.base import TINY, Tensor
from tfspatial.layers.spectral.units import FILTER_HOP_S, SEGMENT_S, VOICE_BAND, steps_in

DB_PER_LOG = 4.343  # 10 / ln 10
_SPEECH_SHARE = 0.01, 0.05  # of the voice band: a frame is a pause, and full speech
_BRIEF_SEGMENTS = 0.384 / SEGMENT_S  # a cough or a knock is too short to set a level by
_HOLD = 0.02  # the weight of a gain one segment away, against that of one's own
_HOLD_SEGMENTS = steps_in(2.0, SEGMENT_S)  # further gains weigh no less than this far away
_RAMP_FRAMES = steps_in(0.08, FILTER_HOP_S)
_OTHER_PLACE = 0.01  # an affinity up to this is none


def decibels(power: Tensor) -> Tensor:
    return DB_PER_LOG * tf.math.log(power + TINY)


def speech_frames(presence: Tensor) -> Tensor:
    """From 0 in a pause to 1 in speech, `(batch, frames)`."""
    none, full = _SPEECH_SHARE
    share = tf.reduce_mean(tf.square(presence[:, VOICE_BAND]), 1)
    return tf.clip_by_value((share - none) / (full - none), 0.0, 1.0)


def same_place(affinity: Tensor) -> Tensor:
    """The weights with which `pooled` sums over a talker's segments."""
    return tf.nn.relu(affinity - _OTHER_PLACE)


def by_segment(values: Tensor, segment: int) -> Tensor:
    """Average `(batch, frames)` over segments."""
    return segment_means(values[:, None], segment)[:, 0]


def pooled(values: Tensor, same: Tensor, segment: int) -> Tensor:
    """Sum `(batch, frames)`, for each segment, over the segments that are the `same` talker's."""
    return tf.linalg.matvec(same, by_segment(values, segment))


def talker_decibels(power: Tensor, speech: Tensor, same: Tensor, segment: int) -> Tensor:
    """Each segment's talker's level. Frames weigh by their amplitude, so pauses do not count."""
    amplitude = pooled(speech * safe_sqrt(power), same, segment)
    return 2 * decibels(pooled(speech * power, same, segment) / (amplitude + TINY))


def trusted(speech: Tensor, same: Tensor, segment: int) -> Tensor:
    """How far each segment's level is that of someone's speech, from 0 to 1."""
    enough = tf.clip_by_value(pooled(speech, same, segment) - _BRIEF_SEGMENTS, 0.0, 1.0)
    return by_segment(speech, segment) * enough


def held(gain_db: Tensor, trust: Tensor, last_db: Tensor, last_trust: Tensor) -> Tensor:
    """Give pauses the gain of the speech nearest to them, or else the last block's."""
    index = tf.cast(tf.range(tf.shape(trust)[-1]), tf.float32)
    near = (
        _HOLD ** tf.minimum(tf.abs(index[:, None] - index), _HOLD_SEGMENTS)
        * tf.square(trust)[:, None]
    )
    carried = _HOLD ** tf.minimum(index + 1, _HOLD_SEGMENTS) * last_trust
    total = tf.linalg.matvec(near, gain_db) + carried * last_db
    return total / (tf.reduce_sum(near, -1) + carried + TINY)


def amplified(spectrum: Tensor, gain_db: Tensor, segment: int) -> Tensor:
    """Apply a gain for each segment to `(batch, bins, frames)`, without steps."""
    frame_db = per_frame(gain_db, segment, tf.shape(spectrum)[-1])
    frame_db = tf.nn.avg_pool1d(frame_db[..., None], _RAMP_FRAMES, 1, "SAME")[:, None, :, 0]
    return spectrum * tf.complex(10 ** (frame_db / 20), 0.0)
