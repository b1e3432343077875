"""Writing SavedModels that run with TensorFlow alone."""

from collections.abc import Callable, Mapping
from pathlib import Path

import keras
import tensorflow as tf

from tfspatial.core.atomic import atomic_path
from tfspatial.layers.base import Tensor

Inputs = dict[str, Tensor]


def for_each(run: Callable[[Inputs], Tensor]) -> Callable[[Inputs], Tensor]:
    """Run the recordings of a batch one after the other."""
    spec = tf.TensorSpec((None,))
    return lambda batch: tf.map_fn(run, batch, fn_output_signature=spec, parallel_iterations=1)


def require(inputs: Inputs, conditions: Mapping[str, Tensor]) -> Inputs:
    """The inputs, or an `InvalidArgumentError` with the message of a condition that is false."""
    checks = [tf.debugging.Assert(tf.reduce_all(met), [text]) for text, met in conditions.items()]
    with tf.control_dependencies(checks):
        return {name: tf.identity(value) for name, value in inputs.items()}


def _finite(values: Inputs) -> Inputs:
    return {
        name: tf.debugging.check_numerics(value, f"{name} has NaN or infinite values")
        if value.dtype.is_floating
        else value
        for name, value in values.items()
    }


def write_saved_model(
    run: Callable[[Inputs], Tensor | Inputs],
    inputs: Mapping[str, keras.KerasTensor],
    owner: keras.Model,
    sample_rate: int,
    output: Path,
) -> None:
    """Serve `run` on inputs like these, with `owner`'s weights. A lone result is named `speech`."""

    def serve(*values: Tensor) -> Inputs:
        result = run(_finite(dict(zip(inputs, values, strict=True))))
        return _finite(result if isinstance(result, dict) else {"speech": result})

    module = tf.Module()
    module.weights = [variable.value for variable in owner.variables]
    signature = [tf.TensorSpec(x.shape, x.dtype, name) for name, x in inputs.items()]
    module.serve = tf.function(serve, input_signature=signature, autograph=False)
    module.sample_rate = tf.Variable(sample_rate, trainable=False)
    # It is for serving, and the layers' custom gradients would only warn at each load.
    options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
    with atomic_path(output) as partial:
        tf.saved_model.save(module, str(partial), signatures=module.serve, options=options)
