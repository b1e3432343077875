"""One of the enhancer's mask networks as a task of the runner."""

import functools
from collections.abc import Sequence
from pathlib import Path

import keras
import numpy as np

from tfspatial import layers
from tfspatial.enhancement.networks import network
from tfspatial.enhancement.options import Part
from tfspatial.enhancement.training import examples
from tfspatial.enhancement.training.clips import clip_batches
from tfspatial.enhancement.training.scenes import WITHOUT_WPE, SceneSource
from tfspatial.layers.networks.speech_mask import BANDS
from tfspatial.layers.spectral.units import FILTER_HOP_S, STRIDE, steps_in
from tfspatial.simulation.ranges import chance
from tfspatial.training.fit import Task
from tfspatial.training.schedule import Precision, dtype_policy

_CLIP_NORM = 0.5


class MaskTraining:
    """The rest of the chain runs once for each scene, and the network learns from its features.

    Args:
        enhancer: From `build_weighted`. It gets the new weights.
        part: Which of its networks to train.
    """

    def __init__(self, enhancer: keras.Model, part: Part) -> None:
        self._enhancer, presence = enhancer, network(layers.SpeechPresence, enhancer)
        if part == "presence":
            self._network, self._hop_s = presence.network, STRIDE * FILTER_HOP_S
            self._featurisers = {True: examples.presence_featuriser(presence)}
        else:
            postfilter = network(layers.PostFilter, enhancer)
            self._network, self._hop_s = postfilter.network, FILTER_HOP_S
            self._featurisers = {
                dereverb: examples.postfilter_featuriser(postfilter, presence, dereverb=dereverb)
                for dereverb in (True, False)
            }

    def example(self, source: SceneSource, rng: np.random.Generator) -> np.ndarray:
        """A random scene as `(frames, bands, features + answers)`."""
        dereverb = not (False in self._featurisers and chance(WITHOUT_WPE, rng))
        pair = self._featurisers[dereverb](*source.draw(rng, dereverb=dereverb)[:, None])
        return np.concatenate(pair, -1)[0].transpose(1, 0, 2).astype("float16", order="C")

    def task(
        self,
        files: tuple[Sequence[Path], Sequence[Path]],
        clip_s: float,
        seed: int,
        precision: Precision,
        anew: bool,
    ) -> Task:
        """For the `files` of examples to learn from, and of those to validate on."""
        frames = steps_in(clip_s, self._hop_s)
        return mask_task(self._network, self._enhancer, files, frames, seed, precision, anew)


def mask_task(
    mask: layers.SpeechMask,
    whole: keras.Model,
    files: tuple[Sequence[Path], Sequence[Path]],
    frames: int,
    seed: int,
    precision: Precision,
    anew: bool = False,
) -> Task:
    """Fit `mask` on clips of `frames` from the examples, and save `whole`, which holds it."""
    given = np.load(files[0][0], "r").shape[-1] - 1 - mask.masks

    def build() -> keras.Model:
        twin = layers.SpeechMask(mask.width, mask.masks, dtype=dtype_policy(precision))
        features = keras.Input((BANDS, None, given))
        model = keras.Model(features, twin(features))
        if not anew:
            model.set_weights(mask.get_weights())
        return model

    def result(model: keras.Model) -> keras.Model:
        mask.set_weights(model.get_weights())
        return whole

    def taken_apart(clips: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        clips = clips.transpose(0, 2, 1, 3)
        return clips[..., :given], clips[..., given:]

    training, validation = (
        functools.partial(clip_batches, paths, frames, seed, taken_apart) for paths in files
    )
    return Task(
        build,
        result,
        training,
        validation,
        examples.loss,
        clip_norm=_CLIP_NORM,
        score_start=not anew,
    )
