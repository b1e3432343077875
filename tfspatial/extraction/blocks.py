"""An extractor as a job of the block step."""

import functools
from collections.abc import Callable
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfspatial.extraction.any_array import at_rate
from tfspatial.extraction.models import ModelInfo
from tfspatial.layers import DirectionScores
from tfspatial.layers.base import TINY, Tensor
from tfspatial.layers.chains.any_array.steering import USUAL_DISTANCE_M
from tfspatial.layers.channels.screen import Verdict
from tfspatial.streaming.step import BlockStep, Carried, usable_channels

_ANY_ARRAY_BLOCK_S, _PUBLISHED_BLOCK_S = 12.0, 4.0
_HEDGED = 1.5  # an estimate that the microphone holds this many times over


class Extractor:
    """Runs a model on blocks. What they carry is the array, then each cue of `self.cues`.

    Args:
        model: Any extractor.
        sample_rate: Of the audio. A model for one array has its own, which `self.step` takes.
    """

    def __init__(self, model: keras.Model, sample_rate: int) -> None:
        self.info = ModelInfo.of(model)
        self.cues = ["azimuth_deg", *self.info.ranges]
        if self.info.array_m is None:
            self.model = at_rate(model, sample_rate)
            self.step = BlockStep(self._any_array, sample_rate, _ANY_ARRAY_BLOCK_S)
        else:
            self.model = model
            self.step = BlockStep(self._published, self.info.sample_rate, _PUBLISHED_BLOCK_S)

    @functools.cached_property
    def compiled(self) -> Callable[..., Any]:
        """The step as one graph."""
        return self.step.compiled(2, *[0] * len(self.cues))

    @functools.cached_property
    def on_block(self) -> Callable[..., Any]:
        """The speech in one block, from its verdicts and what is carried."""
        carried = tf.TensorSpec((None, 3)), *[tf.TensorSpec(())] * len(self.cues)
        signature = tf.TensorSpec((1, None, None)), tf.TensorSpec((None,), tf.int32), carried
        return tf.function(lambda *x: self.step.chain(*x)[0], signature, autograph=False)

    @functools.cached_property
    def survey(self) -> Callable[..., Any]:
        """From a block and its array to `DirectionScores`, verdicts and a usable channel."""
        stft, match, steer = map(self.model.get_layer, ("stft", "match", "steer"))
        score = DirectionScores(steer.bin_hz)

        def survey(block: Tensor, array: Tensor) -> tuple[Tensor, Tensor, Tensor]:
            verdicts = self.step.screen(block[None])[0]
            usable = usable_channels(_with_twins_if_alone(verdicts))
            audio = tf.gather(_centred(block[None]), usable, axis=2)
            return (
                score([match(stft(audio))[0], tf.gather(array, usable)[None]])[0],
                verdicts,
                audio[0, :, 0],
            )

        return tf.function(
            survey, (tf.TensorSpec((None, None)), tf.TensorSpec((None, 3))), autograph=False
        )

    def carried(self, array_m: Any, cues: dict[str, Any]) -> Carried:
        return tuple(tf.cast(x, tf.float32) for x in (array_m, *(cues[name] for name in self.cues)))

    def timed(
        self, job: Callable[[np.ndarray, Tensor, float], np.ndarray]
    ) -> tuple[BlockStep, Carried]:
        """The same blocks for a job outside the graph, and what to carry at first.

        The job gets `(samples, mics)`, their verdicts and their start in seconds.
        """
        rate = self.step.sample_rate

        def chain(block: Tensor, verdicts: Tensor, carried: Carried) -> tuple[Tensor, Carried]:
            speech = job(np.asarray(block[0]), verdicts, int(carried[0]) / rate)
            return tf.constant(speech), (carried[0] + len(speech) - self.step.overlap,)

        return BlockStep(chain, rate, self.step.block / rate), (tf.constant(0, tf.int64),)

    def whole(self, inputs: dict[str, Tensor]) -> Tensor:
        """One recording of any length, in the graph."""
        array = inputs.get("array", self.info.array_m)
        return self.step.whole(
            inputs["audio"], self.carried(array - tf.reduce_mean(array, 0), inputs)
        )[0]

    def _any_array(
        self, block: Tensor, verdicts: Tensor, carried: Carried
    ) -> tuple[Tensor, Carried]:
        array, azimuth_deg, distance_m = carried
        usable = usable_channels(_with_twins_if_alone(verdicts))
        array = tf.ensure_shape(tf.gather(array, usable), (None, 3))
        # The cues are from the whole array's centroid, and the model's from that of what is left.
        angle, reach_m = (
            azimuth_deg % 360 * (np.pi / 180),
            tf.where(distance_m > 0, distance_m, USUAL_DISTANCE_M),
        )
        x, y = tf.unstack(
            reach_m * tf.stack([tf.cos(angle), tf.sin(angle)]) - tf.reduce_mean(array, 0)[:2], 2
        )
        audio, azimuth_deg = (
            tf.gather(_centred(block), usable, axis=2),
            tf.atan2(y, x) * (180 / np.pi),
        )

        def attempt(_: Tensor, distance_m: Tensor, speech: Tensor) -> tuple[Tensor, ...]:
            cues = {"azimuth_deg": azimuth_deg[None], "distance_m": distance_m[None]}
            speech = self.model({"audio": audio, "array": array[None], **cues})[0]
            # Where the room belies the distance, the model hedges: it gives a faint copy of
            # the talker. The direction alone is then the better cue.
            hedged = _fitting_gain(speech, audio) > _HEDGED
            return hedged & (distance_m > 0), 0 * distance_m, speech

        start = (
            tf.constant(True),
            tf.where(distance_m > 0, tf.sqrt(x * x + y * y), 0.0),
            tf.zeros([0]),
        )
        shapes = tf.TensorShape([]), tf.TensorShape([]), tf.TensorShape([None])
        return tf.while_loop(lambda again, *_: again, attempt, start, shapes)[2], carried

    def _published(
        self, block: Tensor, verdicts: Tensor, carried: Carried
    ) -> tuple[Tensor, Carried]:
        array, *values = carried
        assert self.info.array_m is not None
        # It needs every microphone, so the nearest usable one stands in for a faulty one.
        usable = usable_channels(_with_twins_if_alone(verdicts))
        nearest = tf.argmin(tf.norm(array[:, None] - tf.gather(array, usable), axis=-1), axis=1)
        audio = tf.gather(_centred(block), tf.gather(usable, nearest), axis=2)
        audio = tf.ensure_shape(audio, (1, None, len(self.info.array_m)))
        shape = [1, 1] if self.info.per_frame else [1]
        cues = {
            name: tf.reshape(value, shape) for name, value in zip(self.cues, values, strict=True)
        }
        speech = self.model({"audio": audio, **cues})[0]
        # A scale-invariant loss leaves the level free. No talker exceeds what the microphone holds.
        return speech * tf.clip_by_value(_fitting_gain(speech, audio), -1.0, 1.0), carried


def _fitting_gain(speech: Tensor, audio: Tensor) -> Tensor:
    """The factor with which `speech` best fits the first channel of a block."""
    return tf.reduce_sum(speech * audio[0, :, 0]) / (tf.reduce_sum(speech * speech) + TINY)


def _centred(block: Tensor) -> Tensor:
    return block - tf.reduce_mean(block, axis=1, keepdims=True)


def _with_twins_if_alone(verdicts: Tensor) -> Tensor:
    """Without echoes, a talker broadside to a line reaches all its microphones alike."""
    alone = tf.math.count_nonzero(tf.equal(verdicts, Verdict.USABLE)) < 2
    return tf.where(alone & tf.equal(verdicts, Verdict.DUPLICATE), Verdict.USABLE, verdicts)
