"""The any-array extractor's network, and the estimate that its masks give."""

from typing import Any

import keras
import numpy as np
from keras import ops

from tfspatial.layers import planar
from tfspatial.layers.base import SignalLayer, Tensor, like, register
from tfspatial.layers.planar import GROUP, POSITIONS

_LOCAL = ((3, 3), (1, 9), (3, 3))  # positions and frames of each convolution
_DILATIONS = (1, 3, 9)
_NARROW, _HEADS, _KEY = 8, 4, 16
_OUTPUTS = 4  # for each band: a gate and three masks
# The trained weights depend on these.
_EPSILON = 1e-3
_GATE_SLOPE, _GATE_OFFSET, _GATE_MAKEUP = 2, 1, 4 / 3  # the gate starts near 3/4


def _normalised(x: Tensor) -> Tensor:
    return x * ops.rsqrt(ops.mean(ops.square(x), axis=-1, keepdims=True) + _EPSILON)


@register
class RegionMask(keras.layers.Layer):
    """One stage of the network, on `(batch, POSITIONS, frames, channels)`.

    Convolutions over neighbouring bands and frames surround a path that sees the whole spectrum.
    That path also lets each frame attend to the others, which tells near talkers from far ones.

    Call it on `[features]` or `[features, state]`. Returns the state, and the input of `MaskedSum`.

    Args:
        width: Channels of the state.
        wide: Channels of the whole-spectrum path.
    """

    def __init__(self, width: int = 64, wide: int = 160, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.width = width
        self.wide = wide

    def build(self, shapes: list[Any]) -> None:
        width, wide, across = self.width, self.wide, POSITIONS * _NARROW
        sizes = {  # inputs, outputs, and the gain to start with
            "read": (shapes[0][-1], width, 1),
            "mean": (width, width, 0.3),
            "narrow": (width, _NARROW, 1),
            "gather": (across, wide, 1),
            "match": (wide, 2 * _HEADS * _KEY, 1),
            "spread": (2 * wide, across, 1),
            "widen": (2 * _NARROW, width, 0.3),
            "write": (width, GROUP * _OUTPUTS, 0.1),
        }
        for k, (positions, frames) in enumerate(_LOCAL):
            sizes |= {
                f"local{k}": (positions * frames * width, width, 1.4),
                f"mix{k}": (width, width, 0.3),
            }
        sizes |= {f"time{k}": (3 * wide, wide, 0.5) for k in _DILATIONS}
        # Plain matrices, which is what the Muon optimizer orthogonalises.
        self.kernels = {
            name: self.add_weight(
                (given, made), keras.initializers.RandomNormal(0, gain / np.sqrt(given)), name=name
            )
            for name, (given, made, gain) in sizes.items()
        }
        self.position = self.add_weight((POSITIONS, 1, width), "zeros", name="position")

    def _conv(self, name: str, x: Tensor, size: tuple[int, int] = (1, 1)) -> Tensor:
        kernel = ops.reshape(self.kernels[name], (*size, x.shape[-1], self.kernels[name].shape[1]))
        return ops.conv(x, kernel, padding="same")

    def call(self, inputs: list[Tensor]) -> tuple[Tensor, Tensor]:
        x = sum(inputs[1:], self._conv("read", inputs[0]) + self.position)
        for k, size in enumerate(_LOCAL):
            x += self._conv(f"mix{k}", ops.relu(self._conv(f"local{k}", _normalised(x), size)))
            if k == 0:
                x += self._context(_normalised(x))
        x = _normalised(x)
        return x, self._conv("write", x)

    def _context(self, x: Tensor) -> Tensor:
        batch, _, frames, _ = ops.shape(x)
        across = POSITIONS * _NARROW
        narrow = ops.transpose(self._conv("narrow", x), (0, 2, 1, 3))
        whole = ops.relu(self._conv("gather", ops.reshape(narrow, (batch, 1, frames, across))))
        for k in _DILATIONS:
            padded = ops.pad(_normalised(whole), [[0, 0], [0, 0], [k, k], [0, 0]])
            taps = [padded[:, :, : -2 * k], padded[:, :, k:-k], padded[:, :, 2 * k :]]
            whole += ops.relu(self._conv(f"time{k}", ops.concatenate(taps, axis=-1)))
        whole = _normalised(whole)

        match = ops.reshape(self._conv("match", whole), (batch, frames, 2 * _HEADS, _KEY))
        query, key = ops.split(ops.transpose(match, (0, 2, 1, 3)), 2, axis=1)
        attention = ops.softmax(ops.matmul(query, ops.transpose(key, (0, 1, 3, 2))) * _KEY**-0.5)

        def attended(values: Tensor, size: int) -> Tensor:
            split = ops.transpose(
                ops.reshape(values, (batch, frames, size // _HEADS, _HEADS)), (0, 3, 1, 2)
            )
            return ops.reshape(
                ops.transpose(ops.matmul(attention, split), (0, 2, 3, 1)), (batch, 1, frames, size)
            )

        spread = self._conv("spread", ops.concatenate([whole, attended(whole, self.wide)], axis=-1))
        paths = [
            ops.reshape(path, (batch, frames, POSITIONS, _NARROW))
            for path in (spread, attended(narrow, across))
        ]
        widened = self._conv("widen", ops.transpose(ops.concatenate(paths, axis=-1), (0, 2, 1, 3)))
        return widened + self._conv("mean", ops.mean(x, axis=2, keepdims=True))

    def compute_output_shape(self, shapes: list[Any]) -> Any:
        return (*shapes[0][:3], self.width), (*shapes[0][:3], GROUP * _OUTPUTS)


@register
class MaskedSum(SignalLayer):
    """Mix three signals, as planes, by `RegionMask`'s output: `[output, first, second, third]`.

        ŝ = gate · Σ_k m_k x_k,  with a gate and three real masks in each band

    Each signal, and the result, is `(batch, BINS, 2, frames)`.

    Args:
        start: The weight of each signal before training.
    """

    def __init__(self, start: tuple[float, float, float] = (0.0, 0.5, 0.5), **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.start = start

    def call(self, inputs: list[Tensor]) -> Tensor:
        gate, *masks = ops.split(planar.from_positions(inputs[0]), _OUTPUTS, axis=2)
        gate = ops.sigmoid(_GATE_SLOPE * gate + _GATE_OFFSET)
        return sum(
            planar.to_bins(gate * (mask + _GATE_MAKEUP * start)) * signal
            for mask, start, signal in zip(masks, self.start, inputs[1:], strict=True)
        )

    def compute_output_spec(self, inputs: list[Tensor]) -> Tensor:
        return like(inputs[1])
