"""A loudspeaker's feed, recorded beside the microphones that hear it."""

import math
from typing import Any

import tensorflow as tf

from tfspatial.layers.algebra import correlation_at, power, to_complex
from tfspatial.layers.base import TINY, SignalLayer, Tensor, like, register

_RATE = 2000  # hertz, about, at which channels are compared
_TRAVEL_S = 0.03  # 10 m: a shorter delay is sound on its way, and for the beamformer
_LONGEST_S = 0.4
_OVER_CHANCE = 10.0  # standard deviations of the correlation
_OVER_TRAVEL = 2.0  # times the highest peak within the time of travel


@register
class DelayFeed(SignalLayer):
    """Delay a channel that is far ahead of the others, so that it is one more microphone.

    A wireless loudspeaker plays its feed some tenths of a second late. No frame spans that, so
    the two would pass for two talkers. The delay is the peak of GCC-PHAT against the first channel.

    Call it on `(batch, samples, mics)`. Returns that shape, in step with the latest channel.

    Args:
        sample_rate: In hertz.
    """

    def __init__(self, sample_rate: int = 16000, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.step = round(sample_rate / _RATE)
        self.travel, self.longest = (
            round(s * sample_rate / self.step) for s in (_TRAVEL_S, _LONGEST_S)
        )

    def call(self, audio: Tensor) -> Tensor:
        low = tf.transpose(tf.nn.avg_pool1d(audio, self.step, self.step, "SAME"), [0, 2, 1])
        low -= tf.reduce_mean(low, -1, keepdims=True)
        low /= tf.reduce_max(tf.abs(low), -1, keepdims=True) + TINY
        least = tf.cast(tf.shape(low)[-1] + 2 * self.longest, tf.float32)
        length = 2 ** tf.cast(tf.math.ceil(tf.math.log(least) / math.log(2)), tf.int32)
        spectra = tf.signal.rfft(low, [length])
        cross = spectra * tf.math.conj(spectra[:, :1])
        cross *= to_complex(tf.math.rsqrt(power(cross) + TINY))
        size = tf.abs(correlation_at(cross, tf.range(-self.longest, self.longest), length))
        peak = tf.reduce_max(size, -1)
        travelled = size[..., self.longest - self.travel : self.longest + self.travel]
        late = (peak > _OVER_TRAVEL * tf.reduce_max(travelled, -1)) & (
            peak > _OVER_CHANCE * tf.sqrt(tf.reduce_mean(tf.square(size), -1))
        )
        lag = tf.where(late, tf.argmax(size, -1, tf.int32) - self.longest, 0)
        delay = (tf.reduce_max(lag, -1, keepdims=True) - lag) * self.step

        def delayed() -> Tensor:
            source = tf.maximum(tf.range(tf.shape(audio)[1]) - delay[..., None], 0)
            return tf.transpose(
                tf.gather(tf.transpose(audio, [0, 2, 1]), source, batch_dims=2), [0, 2, 1]
            )

        return tf.cond(tf.reduce_any(late), delayed, lambda: audio)

    def compute_output_spec(self, audio: Tensor) -> Tensor:
        return like(audio)
