"""An extractor as a task of the runner."""

import os
from functools import partial
from pathlib import Path
from typing import Any

import keras
from keras import ops

from tfspatial.core.errors import check_choice
from tfspatial.core.reporting import Reporter
from tfspatial.extraction.any_array import every_stage
from tfspatial.extraction.models import ModelInfo
from tfspatial.layers.base import SignalLayer, Tensor
from tfspatial.simulation.mixtures import Mixtures
from tfspatial.training.fit import Task, fit
from tfspatial.training.losses import si_sdr, snr_loss
from tfspatial.training.schedule import Precision, Schedule, dtype_policy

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
    task = extractor_task(model, training, validation, precision)
    return fit(task, Path(folder), schedule or Schedule(), strategy, reporter or Reporter())


def extractor_task(
    model: keras.Model, training: Mixtures, validation: Mixtures, precision: Precision
) -> Task:
    """It fits a twin of `model` in `precision`, whose output is `(batch, stages, samples)`."""
    twins: list[keras.Model] = []

    def build() -> keras.Model:
        twins.append(twin := _with_precision(model, precision))
        twin.set_weights(model.get_weights())
        stages = every_stage(twin) if ModelInfo.of(twin).array_m is None else [twin.output]
        return keras.Model(twin.input, ops.stack(stages, axis=1))

    def result(_: keras.Model) -> keras.Model:
        model.set_weights(twins[-1].get_weights())
        return model

    return Task(
        build,
        result,
        partial(training.batches, model.input),
        partial(validation.batches, model.input),
        _loss,
        {"si_sdr": lambda target, estimates: si_sdr(target, estimates[:, -1])},
    )


def _loss(target: Tensor, estimates: Tensor) -> Tensor:
    each = snr_loss(target[:, None], estimates)
    return each[:, -1] + _EARLIER_STAGES * ops.sum(each[:, :-1], axis=1)


def _with_precision(model: keras.Model, precision: Precision) -> keras.Model:
    def clone(layer: keras.Operation) -> keras.Operation:
        mixed = isinstance(layer, keras.Layer) and not isinstance(layer, SignalLayer)
        own = {"dtype": dtype_policy(precision)} if mixed else {}
        return type(layer).from_config(layer.get_config() | own)

    return keras.models.clone_model(model, clone_function=clone)
