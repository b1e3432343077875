"""Fine-tuning `DeepFilter` behind the real chain, which runs once for each scene."""

import functools
from collections.abc import Sequence
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

from tfspatial import layers
from tfspatial.enhancement import weighted
from tfspatial.enhancement.networks import network
from tfspatial.enhancement.training.clips import clip_batches
from tfspatial.enhancement.training.filter_task import filter_task
from tfspatial.enhancement.training.rooms import RATE
from tfspatial.enhancement.training.scenes import WITHOUT_WPE, SceneSource
from tfspatial.layers.chains.weighted.deep_postfilter import narrow_waveform
from tfspatial.layers.networks.deep_filter import CONTEXT
from tfspatial.layers.networks.filter_network import BINS
from tfspatial.layers.spectral.units import FILTER_HOP_S, steps_in
from tfspatial.simulation.ranges import chance
from tfspatial.training.fit import Task
from tfspatial.training.schedule import Precision

_CUE_ROOT = 4  # so that the power fits half precision


class FilterTraining:
    """As `MaskTraining`, for the `DeepFilter` of `enhancer`."""

    def __init__(self, enhancer: keras.Model) -> None:
        self._enhancer, presence = enhancer, network(layers.SpeechPresence, enhancer)
        self._chains = {dereverb: _chain(presence, dereverb) for dereverb in (True, False)}

    def example(self, source: SceneSource, rng: np.random.Generator) -> np.ndarray:
        """A random scene as `(frames, 256, 5)`: the target, and the inputs of the filter.

        A frame has as many bins as a hop has samples, so the waveforms fit beside the power.
        """
        dereverb = not chance(WITHOUT_WPE, rng)
        mixture, target, _ = source.draw(rng, dereverb=dereverb)[:, None]
        *waves, off_beam, context = (x[0].numpy() for x in self._chains[dereverb](mixture, target))
        level = waves[1].std() + 1e-12
        hops = np.pad(waves, ((0, 0), (0, BINS))).reshape(len(waves), -1, BINS) / level
        planes = *hops, (off_beam / level**2) ** (1 / _CUE_ROOT), np.resize(context, off_beam.shape)
        return np.stack(planes, -1).astype("float16")

    def task(
        self,
        files: tuple[Sequence[Path], Sequence[Path]],
        clip_s: float,
        seed: int,
        precision: Precision,
        anew: bool,
    ) -> Task:
        """For the `files` of examples to learn from, and of those to validate on."""
        frames = steps_in(clip_s, FILTER_HOP_S) + 1
        training, validation = (
            functools.partial(clip_batches, paths, frames, seed, taken_apart) for paths in files
        )
        layer = network(layers.DeepFilter, self._enhancer)
        return filter_task(layer, self._enhancer, training, validation, precision, anew)


def taken_apart(clips: np.ndarray) -> tuple[tuple[np.ndarray, ...], np.ndarray]:
    """A batch of examples, as the inputs of `DeepFilter` and what its loss takes."""
    planes = np.moveaxis(clips, -1, 1)
    waves = planes[:, :3, :-1].reshape(len(clips), 3, -1)
    inputs = waves[:, 1], waves[:, 2], planes[:, 3] ** _CUE_ROOT, planes[:, 4, 0, :CONTEXT]
    return inputs, waves[:, :2]


def _chain(presence: layers.SpeechPresence, dereverb: bool) -> tf.types.experimental.Callable:
    """From a mixture and its target to that target through the beamformer, and the inputs."""
    audio, target = keras.Input((None, None)), keras.Input((None, None))
    stages = weighted.beamform(audio, 0 * audio[:, 0], RATE, presence, dereverb=dereverb)
    inputs = stages.filter_inputs(stages.beams()[0], dereverb=dereverb)
    model = keras.Model([audio, target], [stages.filter(target, RATE), *inputs])

    @tf.function(input_signature=[tf.TensorSpec((1, None, None))] * 2)
    def run(audio: tf.Tensor, target: tf.Tensor) -> list[tf.Tensor]:
        clean, *inputs = model([audio, target])
        return [narrow_waveform(clean, weighted.synthesis(RATE)), *inputs]

    return run
