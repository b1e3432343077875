"""The few channels of many that hear every talker best."""

from typing import Any

import keras
import tensorflow as tf

from tfspatial.layers.algebra import power, segments
from tfspatial.layers.base import TINY, SignalLayer, Tensor, register
from tfspatial.layers.channels.normalise import floor_of

_USUAL_CLAIM = 0.2  # the weight of a channel's usual rank, beside that of its best moment


def best_channels(level: Tensor, count: Tensor) -> Tensor:
    """The `count` of `(..., mics, segments)` amplitudes that stand highest above their floors.

    Being alone the best at one moment counts most, so that no talker is left without.
    """
    above = tf.nn.relu(level / (floor_of(level, tf.sign(level)) + TINY) - 1)
    rank = tf.square(above / (tf.reduce_max(above, -2, True) + 1))
    moment = tf.reduce_max(rank / tf.maximum(tf.reduce_sum(rank, -2, True), 1.0), -1)
    return tf.sort(tf.math.top_k(moment + _USUAL_CLAIM * tf.reduce_mean(rank, -1), count).indices)


@register
class BestChannels(SignalLayer):
    """Keep at most `count` microphones of a spectrum, `(batch, bins, frames, mics)`.

    They are those that stand highest above their own noise floors, each at its best moment.
    Among many microphones, `SpeechPresence` takes a talker whom few of them hear for a noise.

    Args:
        count: The most to keep.
        segment: Frames over which their levels are compared.
    """

    def __init__(self, count: int = 6, segment: int = 8, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.count = count
        self.segment = segment

    def call(self, spectrum: Tensor) -> Tensor:
        def best() -> Tensor:
            by_frame = tf.transpose(tf.reduce_sum(power(spectrum), 1), [0, 2, 1])
            level = tf.reduce_sum(segments(by_frame, self.segment), -1)
            return tf.gather(
                spectrum, best_channels(tf.sqrt(level), self.count), axis=3, batch_dims=1
            )

        return tf.cond(tf.shape(spectrum)[-1] > self.count, best, lambda: spectrum)

    def compute_output_spec(self, spectrum: Tensor) -> Tensor:
        return keras.KerasTensor((*spectrum.shape[:3], None), spectrum.dtype)
