"""What all layers share."""

from typing import Any

import keras

Tensor = Any  # a backend tensor, or a KerasTensor while a model is being joined

SPEED_OF_SOUND_M_S = 343.0
TINY = 1e-30  # keeps 0 / 0 at 0; far below any ratio that matters

register = keras.saving.register_keras_serializable(package="tfspatial")


class SignalLayer(keras.layers.Layer):
    """A layer that computes in single precision whatever the global policy.

    Keras records the constructor's arguments, so `get_config` round-trips in every subclass.
    """

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**{"dtype": "float32", **kwargs})


class NamedInputs(SignalLayer):
    """A layer with too many inputs for a list: `call` names them, and they are given by keyword.

    One list of them in that order serves too, which is how stored models call these layers.
    """

    def __call__(self, *inputs: Any, **named: Any) -> Any:
        return super().__call__(*keras.tree.flatten(inputs), **named)


def join(real: Tensor, imag: Tensor) -> Tensor:
    """A complex tensor from its parts."""
    if keras.backend.backend() != "tensorflow":
        return real + 1j * imag
    import tensorflow as tf  # one pass, where `ops.view_as_complex` takes seven

    return tf.complex(real, imag)


def rfft(frames: Tensor) -> Tensor:
    """The complex transform of the last axis."""
    if keras.backend.backend() != "tensorflow":
        return join(*keras.ops.rfft(frames))
    import tensorflow as tf  # `ops.rfft` would take the result apart

    return tf.signal.rfft(frames)


def like(tensor: Tensor, *axes: int, dtype: str | None = None) -> Tensor:
    """Describe an output that has the given axes of `tensor`, or all of them."""
    shape = [tensor.shape[axis] for axis in axes] or tensor.shape
    return keras.KerasTensor(shape, dtype or tensor.dtype)
