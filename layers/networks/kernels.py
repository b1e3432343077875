"""What the convolutional networks in `keras.ops` share."""

import math
from typing import Any

import keras
from keras import ops

from tfspatial.layers.base import Tensor

# Frames, positions along frequency, channels in and out, and the size of the first weights.
type Shape = tuple[int, int, int, int, float]

BRANCH_START = 0.3  # residual branches begin this small


def unit_power(x: Tensor) -> Tensor:
    """RMS normalisation of the channels, with no weights."""
    single = ops.cast(x, "float32")
    return ops.cast(single * ops.rsqrt(ops.mean(single * single, -1, True) + 1e-6), x.dtype)


def with_neighbours(x: Tensor, distance: int) -> Tensor:
    """Each frame's channels between those of the frames `distance` before and after it."""
    padded = ops.pad(x, [[0, 0], [distance, distance], *[[0, 0]] * (len(x.shape) - 2)])
    return ops.concatenate([padded[:, : -2 * distance], x, padded[:, 2 * distance :]], -1)


class NamedKernels(keras.layers.Layer):
    """Convolutions by name. Kernels are kept as matrices, which the Muon optimiser works on."""

    def add_kernels(self, shapes: dict[str, Shape]) -> None:
        self.kernel_shapes = {name: shape[:4] for name, shape in shapes.items()}
        self.kernels = {
            name: self.add_weight(
                (math.prod(shape[:3]), shape[3]),
                keras.initializers.VarianceScaling(2 * shape[4] ** 2),
                name=f"{name}_kernel",
            )
            for name, shape in shapes.items()
        }
        self.biases = {
            name: self.add_weight(shape[3:4], "zeros", name=f"{name}_bias")
            for name, shape in shapes.items()
        }

    def conv(self, name: str, x: Tensor, strides: Any = 1) -> Tensor:
        """On `(batch, frames, positions, channels)`."""
        kernel = ops.reshape(self.kernels[name], self.kernel_shapes[name])
        return ops.conv(x, kernel, strides, "same", "channels_last") + self.biases[name]

    def dense(self, name: str, x: Tensor) -> Tensor:
        """On the last axis."""
        return ops.matmul(x, self.kernels[name]) + self.biases[name]
