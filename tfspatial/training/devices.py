"""Feeding `model.fit` on one device, several GPUs, several workers, or JAX."""

import os
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import keras
import numpy as np

from tfspatial.core.errors import InputError

# From a batch's size, the steps, and `(k, n)`: the `k`th of `n` equal parts of each step's
# `(inputs, target)`. A step always gives the same, so that a run can go on from any.
type Batches = Callable[[int, Iterable[int], tuple[int, int]], Iterator[tuple[Any, np.ndarray]]]


def default_strategy() -> Any:
    """Workers if `TF_CONFIG` is set, all GPUs if there are several, and else `None`.

    Call it before anything else runs on TensorFlow.
    """
    if keras.backend.backend() != "tensorflow":
        return None
    import tensorflow as tf

    if os.environ.get("TF_CONFIG"):
        return tf.distribute.MultiWorkerMirroredStrategy()
    several = len(tf.config.list_physical_devices("GPU")) > 1
    return tf.distribute.MirroredStrategy() if several else None


def is_chief(strategy: Any) -> bool:
    """Whether this process is the one that writes."""
    return strategy is None or strategy.extended.should_checkpoint


def adapt_to(strategy: Any, model: keras.Model) -> None:
    """Make a compiled model's `fit` take the steps that it takes on one device."""
    import tensorflow as tf

    _sum_gradients_first(model.optimizer)
    if isinstance(strategy, tf.distribute.MultiWorkerMirroredStrategy):
        # Keras builds from a per-replica batch, and averages the logs over an axis that scalars
        # lack: github.com/keras-team/keras/issues/20585
        model._maybe_symbolic_build = lambda *_, **__: None
        metrics = model.compute_metrics
        model.compute_metrics = lambda *args, **kwargs: {
            name: tf.reshape(value, [1]) for name, value in metrics(*args, **kwargs).items()
        }


def _sum_gradients_first(optimizer: Any) -> None:
    """Keras clips each device's gradient by itself, and fails to accumulate across devices."""
    import tensorflow as tf

    apply = optimizer.apply

    def summed(gradients: list[Any], variables: list[Any]) -> None:
        replica = tf.distribute.get_replica_context()
        total = replica.all_reduce("SUM", [tf.convert_to_tensor(g) for g in gradients])

        def update(strategy: Any, copies: list[Any]) -> None:
            apply([strategy.experimental_local_results(g)[0] for g in copies], variables)

        replica.merge_call(update, (total,))

    def step(gradients: list[Any], variables: list[Any], rate: Any) -> None:
        for gradient, variable in zip(gradients, variables, strict=True):
            optimizer.update_step(gradient, variable, rate)

    def accumulate(gradients: list[Any], sums: list[Any]) -> None:
        for gradient, total in zip(gradients, sums, strict=True):
            total.assign_add(gradient)

    def decay(variables: list[Any]) -> None:
        for variable in variables:
            variable.assign_sub(variable * optimizer.weight_decay * optimizer.learning_rate)

    # From there on it works as on one device, and each assignment reaches all of them.
    optimizer.apply = summed
    optimizer._backend_update_step = step
    optimizer._backend_increment_gradient_accumulators = accumulate
    if isinstance(optimizer, keras.optimizers.AdamW):
        optimizer._apply_weight_decay = decay


def dataset(
    model: keras.Model,
    target_rank: int,
    size: int,
    strategy: Any,
    batches: Batches,
    steps: Callable[[], Iterable[int]],
) -> Any:
    """The batches of `steps()`. Each worker makes only its own share of them."""
    if keras.backend.backend() != "tensorflow":
        return batches(size, steps(), (0, 1))
    import tensorflow as tf

    def share(worker: int = 0, workers: int = 1) -> tf.data.Dataset:
        inputs = keras.tree.map_structure(lambda x: tf.TensorSpec(x.shape, x.dtype), model.input)
        return tf.data.Dataset.from_generator(
            lambda: batches(size, steps(), (worker, workers)),
            output_signature=(inputs, tf.TensorSpec([None] * target_rank)),
        )

    if strategy is None:
        return share()
    if size % (replicas := strategy.num_replicas_in_sync):
        raise InputError(
            f"{replicas} devices cannot share {size} clips: choose a multiple as the batch size"
        )
    return strategy.distribute_datasets_from_function(
        lambda context: share(context.input_pipeline_id, context.num_input_pipelines).rebatch(
            size // replicas
        )
    )
