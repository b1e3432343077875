"""`model.fit`, with a schedule, validation and checkpoints."""

import contextlib
import itertools
import os
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import keras
from keras import ops

from tfspatial.core.errors import check_choice
from tfspatial.core.reporting import Reporter
from tfspatial.extraction.any_array import every_stage
from tfspatial.extraction.models import ModelInfo
from tfspatial.extraction.training import devices
from tfspatial.extraction.training.checkpoints import Checkpoints, latest_checkpoint
from tfspatial.extraction.training.losses import si_sdr, snr_loss
from tfspatial.extraction.training.schedule import Precision, Schedule
from tfspatial.layers.base import SignalLayer, Tensor
from tfspatial.simulation.mixtures import Mixtures

_CLIP_NORM = 5.0
_EARLIER_STAGES = 0.15  # their weight in the loss. Without it they stop estimating the talker.


def train_extractor(
    model: keras.Model,
    training: Mixtures,
    validation: Mixtures,
    folder: str | os.PathLike[str],
    schedule: Schedule | None = None,
    *,
    precision: Precision = "float32",
    strategy: Any = None,
    reporter: Reporter | None = None,
) -> list[dict[str, float]]:
    """Train `model`, or go on from the checkpoint in `folder`. Returns each epoch's scores.

    Args:
        model: From `build_extractor` or `build_any_array`. It ends with the last weights.
        training: The clips to learn from.
        validation: The clips that choose `best.keras`.
        folder: Gets the models, the checkpoint, and TensorBoard's `logs`.
        schedule: Default: the paper's.
        precision: Of the network. Spectra, covariances, the loss and saved models keep float32.
        strategy: A `tf.distribute.Strategy`. Several workers must all see `folder`.
        reporter: Hears of the progress.
    """
    check_choice("precision", precision, Precision)
    for source in (training, validation):
        source.batch(model.input, 1, 0)  # `tf.data` would bury the error for a missing cue
    schedule, folder = schedule or Schedule(), Path(folder)
    step, checkpoint = latest_checkpoint(folder)
    with strategy.scope() if strategy else contextlib.nullcontext():
        twin = _with_precision(model, precision)
        twin.set_weights(model.get_weights())
        trainer = _compiled(twin, schedule)
        if checkpoint:
            trainer.load_weights(checkpoint)
    if strategy:
        devices.adapt_to(strategy, trainer)

    size, steps, total = schedule.batch_size, schedule.steps, schedule.steps * schedule.epochs
    held_out = range(schedule.validation_steps)
    with tempfile.TemporaryDirectory() as scratch:
        # Reading a mirrored variable can take all workers, so all of them save.
        home = folder if devices.is_chief(strategy) else Path(scratch)
        saver = Checkpoints(
            home, (twin, model), step, steps, total, reporter or Reporter(), timed=not strategy
        )
        callbacks: list[keras.callbacks.Callback] = [saver]
        if keras.backend.backend() == "tensorflow":
            callbacks.append(keras.callbacks.TensorBoard(home / "logs", write_graph=False))
        while saver.step < total:
            epoch, into = divmod(saver.step, steps)  # an epoch that was cut off is finished first
            trainer.fit(
                devices.dataset(
                    training, twin, size, partial(itertools.count, saver.step), strategy
                ),
                validation_data=devices.dataset(
                    validation, twin, size, lambda: itertools.cycle(held_out), strategy
                ),
                initial_epoch=epoch,
                epochs=epoch + 1 if into else schedule.epochs,
                steps_per_epoch=steps - into,
                validation_steps=schedule.validation_steps,
                callbacks=callbacks,
                shuffle=False,
                verbose=0,
            )
    model.set_weights(twin.get_weights())
    return saver.history


def _with_precision(model: keras.Model, precision: Precision) -> keras.Model:
    policy = "float32" if precision == "float32" else f"mixed_{precision}"

    def clone(layer: keras.Operation) -> keras.Operation:
        mixed = isinstance(layer, keras.Layer) and not isinstance(layer, SignalLayer)
        own = {"dtype": policy} if mixed else {}
        return type(layer).from_config(layer.get_config() | own)

    return keras.models.clone_model(model, clone_function=clone)


def _compiled(model: keras.Model, schedule: Schedule) -> keras.Model:
    """The same layers, with an output of `(batch, stages, samples)`."""
    stages = every_stage(model) if ModelInfo.of(model).array_m is None else [model.output]
    trainer = keras.Model(model.input, ops.stack(stages, axis=1))

    def loss(target: Tensor, estimates: Tensor) -> Tensor:
        each = snr_loss(target[:, None], estimates)
        return each[:, -1] + _EARLIER_STAGES * ops.sum(each[:, :-1], axis=1)

    optimizer = _optimizer(schedule)
    metric = keras.metrics.MeanMetricWrapper(lambda y, x: si_sdr(y, x[:, -1]), name="si_sdr")
    # TensorFlow's XLA compiles again for each number of microphones, and is slower on a CPU.
    trainer.compile(optimizer, loss, metrics=[metric], jit_compile=keras.backend.backend() == "jax")
    trainer.optimizer.build(trainer.trainable_weights)
    return trainer


def _optimizer(schedule: Schedule) -> keras.optimizers.Optimizer:
    updates, rate = max(schedule.steps // schedule.accumulate, 1), schedule.learning_rate
    shared = {
        "global_clipnorm": _CLIP_NORM,
        "gradient_accumulation_steps": schedule.accumulate if schedule.accumulate > 1 else None,
    }
    decays = keras.optimizers.schedules
    if schedule.optimizer == "adam":
        return keras.optimizers.Adam(
            decays.ExponentialDecay(rate, updates, 0.99, staircase=True), **shared
        )
    warm = min(100, updates * schedule.epochs // 20 + 1)
    cosine = decays.CosineDecay(
        rate / warm,
        max(updates * schedule.epochs - warm, 1),
        0.01,
        warmup_target=rate,
        warmup_steps=warm,
    )
    return keras.optimizers.Muon(cosine, momentum=0.9, weight_decay=0.03, **shared)
