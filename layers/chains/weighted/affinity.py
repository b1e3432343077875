"""Which segments of a block came from the same place."""

from typing import Any

import keras
import tensorflow as tf

from tfspatial.layers.algebra import diagonal, interleave, per_frame, to_complex
from tfspatial.layers.base import TINY, SignalLayer, Tensor, register
from tfspatial.layers.chains.weighted.tracking import segment_covariances
from tfspatial.layers.spectral.units import VOICE_BAND

_HALF_CONFIDENT = 20  # the size of a whitened covariance's shape that counts by half
# A pause has no direction of its own, and takes after the speech next to it:
_NEIGHBOUR_WEIGHT, _NEIGHBOUR_DECAY = 0.05, 0.5  # by this much, and less with each segment
_LEAST_OVERLAP = 0.05  # of a segment's mean overlap with the others
_CLOSEST = 4  # matches, whose mean a segment's similarities are scaled by,
_LEAST_CLOSEST = 0.3  # or by this if it is more
_RISE = 0.25  # of similarity above the threshold, over which the affinity reaches 1
_LINK_SLOPE, _LINK_OFFSET = 2.5, -0.5  # a link of 0.2 is none, and one of 0.6 is full
_LEAST_AFFINITY = 1e-4

_MEMBER = 0.5  # the affinity from which a segment belongs to a place
_FIRST_PLACE = 0.01  # its lead, for segments that are like none
_PAST_DECAY, _FUTURE_SPEED = 0.3, 2  # of a vote, each segment; later ones fade so much faster


@register
class PlaceAffinity(SignalLayer):
    """Compare segments by the shape of their whitened covariances, where both hold speech.

        similarity_ij = mean over 125 Hz to 4 kHz of ⟨S_i, S_j⟩ / (‖S_i‖ ‖S_j‖)

    `S` is a segment's whitened speech covariance less the mean of its diagonal, and each bin counts
    by how strong both are. Call it on `[spectrum, noise, presence]`: `(batch, bins, frames, mics)`,
    its noise covariance, and the speech mask, `(batch, bins, frames)`. Returns `(batch, segments,
    segments)`, from 0 for another place to 1 for the same.

    Args:
        segment: Frames in a segment.
        threshold: The cosine similarity, relative to a segment's closest matches, at which the
            affinity starts to rise from 0.
    """

    def __init__(self, segment: int = 8, threshold: float = 0.45, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.segment = segment
        self.threshold = threshold

    def call(self, inputs: list[Tensor]) -> Tensor:
        spectrum, noise, presence = (x[:, VOICE_BAND] for x in inputs)
        local, _ = segment_covariances(spectrum, noise, presence, self.segment)
        batch, bins, count, mics, _ = tf.unstack(tf.shape(local))
        # White noise adds only to the diagonal's mean: what remains is the talker's direction.
        values = diagonal(local)
        values -= tf.reduce_mean(values, -1, keepdims=True)
        shape = tf.linalg.set_diag(local, to_complex(values))
        shape = interleave(tf.reshape(shape, [batch, bins, count, mics * mics]))
        size = tf.sqrt(tf.maximum(tf.reduce_sum(tf.square(shape), -1), TINY))
        confidence = size / (size + _HALF_CONFIDENT)
        shape = tf.transpose(shape / (size + _HALF_CONFIDENT)[..., None], [0, 2, 1, 3])
        shape = tf.reshape(shape, [batch, count, -1])

        index = tf.cast(tf.range(count), tf.float32)
        near = _NEIGHBOUR_WEIGHT * _NEIGHBOUR_DECAY ** tf.abs(index[:, None] - index) + tf.eye(
            count
        )
        others = 1 - tf.eye(count)
        agreement = near @ (tf.matmul(shape, shape, transpose_b=True) * others)
        overlap = near @ (tf.matmul(confidence, confidence, transpose_a=True) * others)
        overlap += _LEAST_OVERLAP * tf.reduce_mean(overlap, -1, True)
        similarity = agreement / (overlap + TINY)

        closest = tf.math.top_k(similarity, tf.minimum(count, _CLOSEST)).values
        closest = tf.maximum(tf.reduce_mean(closest, -1, keepdims=True), _LEAST_CLOSEST)
        direct = tf.clip_by_value((similarity / closest - self.threshold) / _RISE, 0.0, 1.0)
        direct = tf.maximum(direct, tf.eye(count))
        # Two segments with no bins in common are still linked through a third.
        votes = direct * tf.reduce_sum(confidence, 1)[:, None]
        linked = (votes / (tf.reduce_sum(votes, -1, keepdims=True) + TINY)) @ direct
        affinity = tf.clip_by_value(_LINK_SLOPE * linked + _LINK_OFFSET, _LEAST_AFFINITY, 1.0)
        affinity = tf.maximum(affinity, tf.eye(count))
        return tf.where(mics > 1, affinity, tf.ones_like(affinity))

    def compute_output_spec(self, inputs: list[Tensor]) -> Tensor:
        return keras.KerasTensor((inputs[0].shape[0], None, None))


@register
class PlaceGroups(SignalLayer):
    """Number the main places of an affinity from 0, for `WPE`, which has a filter for each.

    Call it on `[affinity, spectrum]`. Returns `(batch, frames)` integers.

    Args:
        segment: Frames of `spectrum` in a segment.
        places: The most groups. Further places join the nearest.
        least: The fewest segments that make a group.
    """

    def __init__(self, segment: int = 16, places: int = 4, least: int = 4, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.segment = segment
        self.places = places
        self.least = least

    def call(self, inputs: list[Tensor]) -> Tensor:
        affinity, spectrum = inputs
        free = tf.ones_like(affinity[:, 0])
        columns = []
        for place in range(self.places):
            # The segment that the most free ones take after stands for the next place.
            followers = tf.linalg.matvec(affinity, free, transpose_a=True) * free
            column = tf.gather(affinity, tf.argmax(followers, -1), axis=2, batch_dims=1)
            found = tf.cast(tf.reduce_max(followers, -1, True) >= self.least, tf.float32)
            columns.append(column * free * found if place else column + _FIRST_PLACE)
            free *= tf.cast(column < _MEMBER, tf.float32)
        # A segment like none of them, such as a pause, goes with those just before it.
        index = tf.cast(tf.range(tf.shape(free)[-1]), tf.float32)
        age = index[:, None] - index
        near = _PAST_DECAY ** tf.where(age < 0, -_FUTURE_SPEED * age, age)
        groups = tf.argmax(near @ tf.stack(columns, -1), -1, output_type=tf.int32)
        return per_frame(groups, self.segment, tf.shape(spectrum)[2])

    def compute_output_spec(self, inputs: list[Tensor]) -> Tensor:
        return keras.KerasTensor((inputs[0].shape[0], None), "int32")
