"""SpatialNet's blocks (Quan and Li, 2024), on `(batch, bins, frames, channels)`.

A grouped convolution runs as a plain one whose kernel is block-diagonal. On a CPU that is many
times as fast as TensorFlow's own, and needs no XLA, which would compile again for each length.
"""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from tfspatial.layers.base import Tensor, register

_EPSILON = 1e-5
_PART = 48  # the wide convolutions run in independent parts of about this many channels


def _uniform(inputs: int) -> keras.initializers.Initializer:
    """PyTorch's default, which the authors use."""
    return keras.initializers.RandomUniform(-(inputs**-0.5), inputs**-0.5)


def _standardised(x: Tensor) -> Tensor:
    x -= ops.mean(x, axis=-1, keepdims=True)
    return x * ops.rsqrt(ops.mean(ops.square(x), axis=-1, keepdims=True) + _EPSILON)


def _linear(x: Tensor, kernel: Tensor, bias: Tensor) -> Tensor:
    rows = ops.matmul(ops.reshape(x, (-1, x.shape[-1])), kernel) + bias
    return ops.reshape(rows, (*ops.shape(x)[:-1], kernel.shape[1]))


def _cuts(channels: int, each: int) -> list[int]:
    """Where to split channels into parts of whole groups."""
    step = each * max(_PART // each, 1)
    return list(range(step, channels, step))


def _grouped(x: Tensor, pair: Sequence[Tensor], size: tuple[int, int]) -> Tensor:
    """Convolve over `size` bins and frames. The kernel is `(taps · a group's width, channels)`."""
    kernel, bias = pair
    channels, each = kernel.shape[1], kernel.shape[0] // max(size)
    if len(cuts := _cuts(channels, each)):
        parts = zip(*(ops.split(whole, cuts, axis=-1) for whole in (x, kernel, bias)), strict=True)
        return ops.concatenate([_grouped(part, own, size) for part, *own in parts], axis=-1)
    group = np.arange(channels) // each
    blocks = ops.tile(ops.reshape(kernel, (*size, each, channels)), (1, 1, channels // each, 1))
    blocks *= ops.cast(group[:, None] == group, blocks.dtype)
    return ops.conv(x, blocks, padding="same") + bias


class _Block(keras.layers.Layer):
    """Holds `(kernel, bias)` and `(scale, shift)` pairs by name."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.pairs: dict[str, list[Any]] = {}

    def add_linear(self, name: str, inputs: int, outputs: int) -> None:
        self.pairs[name] = [
            self.add_weight((inputs, outputs), _uniform(inputs), name=f"{name}_kernel"),
            self.add_weight((outputs,), "zeros", name=f"{name}_bias"),
        ]

    def add_norm(self, name: str, channels: int) -> None:
        self.pairs[name] = [
            self.add_weight((channels,), "ones", name=f"{name}_scale"),
            self.add_weight((channels,), "zeros", name=f"{name}_shift"),
        ]

    def with_norm(self, norm: str, linear: str) -> list[Tensor]:
        """One kernel and bias for a layer norm's scale and shift, and the linear map after it."""
        (scale, shift), (kernel, bias) = self.pairs[norm], self.pairs[linear]
        return [scale[:, None] * kernel, ops.matmul(shift, kernel) + bias]


def _check_divides(name: str, parts: int, channels: int) -> None:
    if channels % parts:
        raise ValueError(f"Expected {name} to divide {channels} channels. Received: {parts}")


@register
class FullBandMaps(keras.layers.Layer):
    """The bins-by-bins maps that all `CrossBandBlock`s share (Quan and Li, 2024).

    Called on the features, it returns the kernels, `(maps, bins, bins)`, and the biases.

    Args:
        maps: C′.
    """

    def __init__(self, maps: int = 8, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.maps = maps

    def build(self, shape: Any) -> None:
        bins = shape[1]
        self.kernel = self.add_weight((self.maps, bins, bins), _uniform(bins), name="kernel")
        self.bias = self.add_weight((self.maps, 1, bins), _uniform(bins), name="bias")

    def call(self, features: Tensor) -> list[Tensor]:
        return [ops.convert_to_tensor(weight) for weight in (self.kernel, self.bias)]

    def compute_output_shape(self, shape: Any) -> Any:
        return [(self.maps, shape[1], shape[1]), (self.maps, 1, shape[1])]


@register
class CrossBandBlock(_Block):
    """Within each frame: a convolution over frequency, the full-band maps, and another convolution.

    It is SpatialNet's (Quan and Li, 2024), and each of the three is added to its input. Call it on
    `[features, *FullBandMaps()(features)]`. It keeps the shape, `(batch, bins, frames, channels)`.
    """

    def __init__(self, kernel_size: int = 5, groups: int = 8, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.kernel_size = kernel_size
        self.groups = groups

    def build(self, shapes: list[Any]) -> None:
        channels, maps = shapes[0][-1], shapes[1][0]
        _check_divides("groups", self.groups, channels)
        self.slopes = {}
        for name in ("first", "second"):
            self.add_norm(f"{name}_norm", channels)
            self.add_linear(name, self.kernel_size * channels // self.groups, channels)
            quarter = keras.initializers.Constant(0.25)
            self.slopes[name] = self.add_weight((channels,), quarter, name=f"{name}_slope")
        self.add_norm("full_norm", channels)
        self.add_linear("squeeze", channels, maps)
        self.add_linear("unsqueeze", maps, channels)

    def call(self, inputs: list[Tensor]) -> Tensor:
        x, maps, bias = inputs
        x += self._convolution("first", x)
        x += self._full_band(x, maps, bias)
        return x + self._convolution("second", x)

    def _convolution(self, name: str, x: Tensor) -> Tensor:
        scale, shift = self.pairs[f"{name}_norm"]
        x = _grouped(_standardised(x) * scale + shift, self.pairs[name], (self.kernel_size, 1))
        return x + ops.relu(-x) * (1 - self.slopes[name])  # PReLU

    def _full_band(self, x: Tensor, maps: Tensor, bias: Tensor) -> Tensor:
        batch, bins, frames, _ = ops.shape(x)
        x = ops.silu(_linear(_standardised(x), *self.with_norm("full_norm", "squeeze")))
        x = ops.matmul(ops.reshape(ops.transpose(x, (3, 0, 2, 1)), (maps.shape[0], -1, bins)), maps)
        x = ops.transpose(ops.reshape(x + bias, (maps.shape[0], batch, frames, bins)), (1, 3, 2, 0))
        return ops.silu(_linear(x, *self.pairs["unsqueeze"]))

    def compute_output_shape(self, shapes: list[Any]) -> Any:
        return shapes[0]


@register
class NarrowBandBlock(_Block):
    """Within each frequency: self-attention over time, then convolutions over time.

    It is SpatialNet's (Quan and Li, 2024), and each of the two is added to its input. It keeps the
    shape, `(batch, bins, frames, channels)`.

    Args:
        hidden: C″, the channels of the convolutions.
    """

    def __init__(
        self,
        hidden: int = 192,
        heads: int = 4,
        kernel_size: int = 3,
        groups: int = 8,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.hidden = hidden
        self.heads = heads
        self.kernel_size = kernel_size
        self.groups = groups

    def build(self, shape: Any) -> None:
        channels = shape[-1]
        _check_divides("heads", self.heads, channels)
        _check_divides("groups", self.groups, self.hidden)
        self.add_norm("attention_norm", channels)
        self.add_linear("project", channels, 3 * channels)
        self.add_linear("attended", channels, channels)
        self.add_norm("time_norm", channels)
        self.add_linear("expand", channels, self.hidden)
        for k in range(3):
            self.add_linear(f"time{k}", self.kernel_size * self.hidden // self.groups, self.hidden)
        self.add_norm("group_norm", self.hidden)
        self.add_linear("contract", self.hidden, channels)

    def call(self, x: Tensor) -> Tensor:
        x += self._attention(_standardised(x))
        return x + self._convolutions(_standardised(x))

    def _attention(self, x: Tensor) -> Tensor:
        kernel, bias = self.with_norm("attention_norm", "project")
        kernels, biases = ops.split(kernel, 3 * self.heads, 1), ops.split(bias, 3 * self.heads)
        scale, heads = (x.shape[-1] // self.heads) ** -0.5, []
        for head in range(self.heads):
            query = _linear(x, kernels[head] * scale, biases[head] * scale)
            key, value = (
                _linear(x, kernels[k], biases[k])
                for k in (head + self.heads, head + 2 * self.heads)
            )
            weights = ops.softmax(ops.matmul(query, ops.transpose(key, (0, 1, 3, 2))))
            heads.append(ops.matmul(weights, value))
        return _linear(ops.concatenate(heads, axis=-1), *self.pairs["attended"])

    def _convolutions(self, x: Tensor) -> Tensor:
        """The groups never meet between the two linear maps, so a few of them go at a time."""
        each, size = self.hidden // self.groups, (1, self.kernel_size)
        pairs = [self.with_norm("time_norm", "expand")]
        pairs += [self.pairs[name] for name in ("time0", "time1", "group_norm", "time2")]
        cuts, parts = _cuts(self.hidden, each) or 1, []
        split = [zip(*(ops.split(w, cuts, axis=-1) for w in pair), strict=True) for pair in pairs]
        for expand, first, second, norm, third in zip(*split, strict=True):
            y = ops.silu(_grouped(ops.silu(_linear(x, *expand)), first, size))
            y = ops.silu(_group_norm(_grouped(y, second, size), norm, each))
            parts.append(ops.silu(_grouped(y, third, size)))
        return _linear(ops.concatenate(parts, axis=-1), *self.pairs["contract"])

    def compute_output_shape(self, shape: Any) -> Any:
        return shape


def _group_norm(x: Tensor, pair: Sequence[Tensor], each: int) -> Tensor:
    """Over the frames and the `each` channels of a group, separately for each frequency."""
    (scale, shift), group = pair, np.arange(x.shape[-1]) // each
    average = ops.cast((group[:, None] == group) / each, x.dtype)
    x -= ops.matmul(ops.mean(x, axis=2, keepdims=True), average)
    variance = ops.matmul(ops.mean(ops.square(x), axis=2, keepdims=True), average)
    return x * (scale * ops.rsqrt(variance + _EPSILON)) + shift
