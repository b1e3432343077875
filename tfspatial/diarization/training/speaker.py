"""What `tfspatial train speaker` does: a softmax with an additive margin (Wang et al., 2018)."""

import functools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import keras
import numpy as np
from keras import ops

from tfspatial import layers
from tfspatial.diarization.training.clips import SAMPLES, VoiceClips
from tfspatial.layers.base import Tensor
from tfspatial.training.fit import Task
from tfspatial.training.recipe import Recipe
from tfspatial.training.run import Run
from tfspatial.training.schedule import Schedule

_SCALE, _MARGIN = 24.0, 0.15
_CLIP_SCALE = 12.0
_WEIGHT_DECAY, _MOMENTUM = 0.05, 0.95


class _Cosines(keras.layers.Layer):
    """A clip's cosine with each class, and then with each clip of the batch."""

    def __init__(self, classes: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.classes = classes

    def build(self, input_shape: Any) -> None:
        start = keras.initializers.RandomNormal(stddev=0.03)
        self.centres = self.add_weight((input_shape[-1], self.classes), start, name="embedding")

    def call(self, embeddings: Tensor) -> Tensor:
        own = ops.normalize(embeddings)
        others = [ops.normalize(self.centres, 0), ops.transpose(own)]
        return ops.matmul(own, ops.concatenate(others, 1))

    def compute_output_shape(self, input_shape: Any) -> tuple[Any, ...]:
        return input_shape[0], None


def _loss(labels: Tensor, cosines: Tensor) -> Tensor:
    """The softmax over the classes, plus one over the batch, which teaches from the first step."""
    labels, size = ops.cast(ops.reshape(labels, (-1,)), "int32"), ops.shape(cosines)[0]
    classes, clips = cosines[:, :-size], cosines[:, -size:]
    true = ops.cast(labels[:, None] == ops.arange(ops.shape(classes)[1]), "float32")
    by_class = ops.sum(true * ops.log_softmax(_SCALE * (classes - _MARGIN * true)), -1)
    same = ops.cast(labels[:, None] == labels, "float32") - ops.eye(size)
    by_clip = ops.sum(same * ops.log_softmax(_CLIP_SCALE * clips - 1e4 * ops.eye(size)), -1)
    return -by_class - by_clip / ops.maximum(ops.sum(same, -1), 1)


def _classifier(classes: int) -> keras.Model:
    audio = keras.Input((SAMPLES,), name="audio")
    embedding = ops.mean(layers.SpeakerEmbedding(name="network")(audio), 1)
    # Without this, all embeddings begin alike, and stay so.
    centre = keras.layers.BatchNormalization(-1, 0.95, center=False, scale=False, name="centre")
    return keras.Model(audio, _Cosines(classes)(centre(embedding)))


def _without_classes(classifier: keras.Model) -> keras.Model:
    """From audio to its embedding, with the centring folded into the network's last layer."""
    audio, network = keras.Input((None,), name="audio"), layers.SpeakerEmbedding(name="network")
    model = keras.Model(audio, ops.mean(network(audio), 1), name="speaker")
    network.set_weights(classifier.get_layer("network").get_weights())
    centre = classifier.get_layer("centre")
    spread = ops.sqrt(centre.moving_variance + centre.epsilon)
    network.kernels["write"].assign(network.kernels["write"] / spread)
    network.biases["write"].assign((network.biases["write"] - centre.moving_mean) / spread)
    return model


def _batches(
    clips: VoiceClips, seeds: list[int], size: int, steps: Iterable[int], shard: tuple[int, int]
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    for step in steps:
        yield clips.batch(size // shard[1], np.random.default_rng([*seeds, step, shard[0]]))


@dataclass(frozen=True, kw_only=True)
class SpeakerRecipe(Recipe):
    """See `tfspatial train --help` for the fields. It validates on other clips of its speakers."""

    network = "speaker"
    rooms: int = 600
    schedule: Schedule

    def train(self, run: Run) -> None:
        clips = VoiceClips(self.voices(), self.noises(), self.rooms)
        run.start_devices()
        keras.utils.set_random_seed(self.seed)
        task = Task(
            functools.partial(_classifier, clips.classes),
            _without_classes,
            functools.partial(_batches, clips, [self.seed, 0]),
            functools.partial(_batches, clips, [self.seed, 1]),
            _loss,
            weight_decay=_WEIGHT_DECAY,
            momentum=_MOMENTUM,
        )
        run.fit(task, self.schedule)
