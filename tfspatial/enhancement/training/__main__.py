"""Train a mask network of the default enhancer: `python -m tfspatial.enhancement.training`."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Annotated, Literal

import keras
import numpy as np
import tensorflow as tf
import typer

from tfspatial import layers
from tfspatial.core.atomic import atomic_path
from tfspatial.enhancement.training import examples
from tfspatial.enhancement.training.rooms import random_responses
from tfspatial.enhancement.training.scenes import SceneSource
from tfspatial.layers import trained
from tfspatial.layers.networks.speech_mask import BANDS

ROOMS, BATCH, CLIP_FRAMES, EPOCH_STEPS = 200, 8, 128, 500


def _cached(
    folder: Path, name: str, count: int, make: Callable[[int], np.ndarray]
) -> list[np.ndarray]:
    """`make(k)` for each `k`, kept on disk."""

    def one(index: int) -> np.ndarray:
        if not (path := folder / f"{name}{index}.npy").exists():
            with atomic_path(path) as partial:
                np.save(partial, make(index))
        return np.load(path)

    with ThreadPoolExecutor(2) as pool:
        return list(pool.map(one, range(count)))


def _batches(arrays: list[np.ndarray]) -> Iterator[np.ndarray]:
    """Random clips of `(frames, bands, features + answers)` arrays."""
    rng = np.random.default_rng(len(arrays))
    while True:
        batch = np.zeros((BATCH, CLIP_FRAMES, *arrays[0].shape[1:]), "float16")
        for row, index in zip(batch, rng.integers(len(arrays), size=BATCH), strict=True):
            start = rng.integers(max(len(arrays[index]) - CLIP_FRAMES, 0) + 1)
            clip = arrays[index][start : start + CLIP_FRAMES]
            row[: len(clip)] = clip
        yield batch


def main(
    network: Literal["presence", "postfilter"],
    speech: Annotated[Path, typer.Option(help="A folder of speech, one subfolder a speaker.")],
    noise: Annotated[Path, typer.Option(help="A folder of noise recordings.")],
    work: Annotated[Path, typer.Option(help="Keeps rooms, examples and the checkpoint.")],
    output: Annotated[Path, typer.Option(help="The folder of weights.")] = trained.SHIPPED,
    scenes: int = 4000,
    epochs: Annotated[int, typer.Option(help=f"Of {EPOCH_STEPS} steps each.")] = 20,
    fine_tune: Annotated[bool, typer.Option(help="Start from the weights in --output.")] = False,
    bfloat16: Annotated[bool, typer.Option(help="Faster on recent processors.")] = False,
) -> None:
    """Train `presence`, then `postfilter`, which reads it. Run it again to resume."""
    keras.utils.set_random_seed(0)
    source = SceneSource(speech, noise, _cached(work, "room", ROOMS, random_responses))
    layer = layers.SpeechPresence() if network == "presence" else layers.PostFilter()
    layer.build(None)
    if isinstance(layer, layers.SpeechPresence):
        featurisers = {True: examples.presence_featuriser(layer)}
    else:
        presence = trained.load(layers.SpeechPresence(), output)
        featurisers = {
            dereverb: examples.postfilter_featuriser(layer, presence, dereverb=dereverb)
            for dereverb in (True, False)
        }

    def example(index: int) -> np.ndarray:
        dereverb = network == "presence" or index % 12 > 0
        scene = source.draw(
            2 * index + (network == "presence"), dereverb=dereverb, worn=index % 4 == 3
        )
        pair = featurisers[dereverb](scene.mixture[None], scene.target[None], scene.noise[None])
        return np.concatenate(pair, -1)[0].transpose(1, 0, 2).astype("float16", order="C")

    arrays = _cached(work, network, scenes, example)
    depth = arrays[0].shape[-1]
    given = depth - 1 - layer.network.masks

    def split(batch: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        batch = tf.cast(tf.transpose(batch, [0, 2, 1, 3]), tf.float32)
        return batch[..., :given], batch[..., given:]

    signature = tf.TensorSpec((BATCH, CLIP_FRAMES, BANDS, depth), tf.float16)
    data = tf.data.Dataset.from_generator(lambda: _batches(arrays), output_signature=signature)

    precision = "mixed_bfloat16" if bfloat16 else "float32"
    learner = layers.SpeechMask(layer.network.width, layer.network.masks, dtype=precision)
    features = keras.Input((BANDS, None, given))
    model = keras.Model(features, learner(features))
    if fine_tune:
        learner.set_weights(trained.load(layer, output).get_weights())

    def save(*_: object) -> None:
        layer.set_weights(learner.get_weights())
        with atomic_path(trained.path_of(layer, output)) as path:
            np.savez(path, **{w.name: w.numpy().astype("float16") for w in layer.weights})

    rate = keras.optimizers.schedules.CosineDecay(
        1e-4,
        epochs * EPOCH_STEPS,
        alpha=0.01,
        warmup_target=1e-3 if fine_tune else 2e-3,
        warmup_steps=200,
    )
    optimizer = keras.optimizers.AdamW(rate, weight_decay=0.03, global_clipnorm=0.5)
    model.compile(optimizer, examples.loss, jit_compile=False, steps_per_execution=20)
    model.fit(
        data.map(split).prefetch(2),
        epochs=epochs,
        steps_per_epoch=EPOCH_STEPS,
        shuffle=False,
        verbose=2,
        callbacks=[
            keras.callbacks.BackupAndRestore(work / f"{network}-checkpoint"),
            keras.callbacks.LambdaCallback(on_epoch_end=save),
        ],
    )


if __name__ == "__main__":
    typer.run(main)
