"""`model.fit` for any network, with a schedule, validation and checkpoints."""

import contextlib
import itertools
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import keras

from tfspatial.core.atomic import claimed_folder
from tfspatial.core.errors import failed_writes
from tfspatial.core.reporting import Reporter
from tfspatial.layers.base import Tensor
from tfspatial.training import devices
from tfspatial.training.checkpoints import Checkpoints, latest_checkpoint
from tfspatial.training.schedule import Schedule

type Score = Callable[[Tensor, Tensor], Tensor]

_DECAY_PER_EPOCH = 0.99  # of Adam's rate
_LAST_RATE = 0.01  # of the highest, at the cosine's end
_WARM_SHARE, _MOST_WARM_UPDATES = 20, 100  # one update in twenty warms up


@dataclass(frozen=True)
class Task:
    """What differs from one network to the next.

    Attributes:
        build: Makes the model to fit, with its first weights. It is called on the devices.
        result: Takes that model, and gives the one to save, with its weights.
        training: The batches to learn from.
        validation: The batches that choose `best.keras`.
        loss: Of `(target, output)`.
        metrics: Likewise, by name.
        clip_norm: Of all gradients together.
        weight_decay: For the optimizers that have one.
        score_start: Report the first weights' validation loss, as the one to beat.
        momentum: Muon's.
    """

    build: Callable[[], keras.Model]
    result: Callable[[keras.Model], keras.Model]
    training: devices.Batches
    validation: devices.Batches
    loss: Score
    metrics: Mapping[str, Score] = field(default_factory=dict)
    clip_norm: float = 5.0
    weight_decay: float = 0.03
    score_start: bool = False
    momentum: float = 0.9


def fit(
    task: Task, folder: Path, schedule: Schedule, strategy: Any, reporter: Reporter
) -> list[dict[str, float]]:
    """Train, or go on from the checkpoint in `folder`. Returns each epoch's scores."""
    for batches in (task.training, task.validation):
        _, target = next(batches(1, [0], (0, 1)))  # `tf.data` would bury an error
    with contextlib.ExitStack() as held:
        if devices.is_chief(strategy):
            held.enter_context(claimed_folder(home := folder))
            held.enter_context(failed_writes(folder, folder.resolve()))  # also TensorBoard's
        else:  # reading a mirrored variable can take all workers, so all of them save
            home = Path(held.enter_context(tempfile.TemporaryDirectory()))
        step, checkpoint = latest_checkpoint(folder)
        model = _compiled(task, schedule, strategy, checkpoint)
        saver = Checkpoints(home, task.result, step, schedule, reporter, timed=not strategy)
        callbacks: list[keras.callbacks.Callback] = [saver]
        if keras.backend.backend() == "tensorflow":
            callbacks.append(keras.callbacks.TensorBoard(home / "logs", write_graph=False))
        data = partial(devices.dataset, model, target.ndim, schedule.batch_size, strategy)
        held_out = partial(itertools.cycle, range(schedule.validation_steps))
        if task.score_start and not step:
            batches, count = data(task.validation, held_out), schedule.validation_steps
            scores = model.evaluate(batches, steps=count, verbose=0, return_dict=True)
            reporter.note(f"before training: in validation {scores['loss']:.4g}")
        while saver.step < schedule.steps * schedule.epochs:
            epoch, into = divmod(saver.step, schedule.steps)
            model.fit(
                data(task.training, partial(itertools.count, saver.step)),
                validation_data=data(task.validation, held_out),
                initial_epoch=epoch,
                epochs=epoch + 1 if into else schedule.epochs,  # first finish one that was cut off
                steps_per_epoch=schedule.steps - into,
                validation_steps=schedule.validation_steps,
                callbacks=callbacks,
                shuffle=False,
                verbose=0,
            )
    task.result(model)
    return saver.history


def _compiled(
    task: Task, schedule: Schedule, strategy: Any, checkpoint: Path | None
) -> keras.Model:
    with strategy.scope() if strategy else contextlib.nullcontext():
        model = task.build()
        model.compile(
            _optimizer(task, schedule),
            task.loss,
            metrics=[keras.metrics.MeanMetricWrapper(f, name) for name, f in task.metrics.items()],
            # TensorFlow's XLA compiles again for each shape, and is slower on a CPU.
            jit_compile=keras.backend.backend() == "jax",
        )
        model.optimizer.build(model.trainable_weights)
        if checkpoint:
            model.load_weights(checkpoint)
    if strategy:
        devices.adapt_to(strategy, model)
    return model


def _optimizer(task: Task, schedule: Schedule) -> keras.optimizers.Optimizer:
    updates, rate = max(schedule.steps // schedule.accumulate, 1), schedule.learning_rate
    shared = {
        "global_clipnorm": task.clip_norm,
        "gradient_accumulation_steps": schedule.accumulate if schedule.accumulate > 1 else None,
    }
    decays = keras.optimizers.schedules
    if schedule.optimizer == "adam":
        decay = decays.ExponentialDecay(rate, updates, _DECAY_PER_EPOCH, staircase=True)
        return keras.optimizers.Adam(decay, **shared)
    total = updates * schedule.epochs
    warm = min(_MOST_WARM_UPDATES, total // _WARM_SHARE + 1)
    cosine = decays.CosineDecay(
        rate / warm, max(total - warm, 1), _LAST_RATE, warmup_target=rate, warmup_steps=warm
    )
    shared["weight_decay"] = task.weight_decay
    if schedule.optimizer == "adamw":
        return keras.optimizers.AdamW(cosine, **shared)
    return keras.optimizers.Muon(cosine, momentum=task.momentum, **shared)
