"""The network that sets the coefficients of `DeepFilter`."""

from typing import Any

import keras
from keras import ops

from tfspatial.layers.base import Tensor, register
from tfspatial.layers.networks.kernels import (
    BRANCH_START,
    NamedKernels,
    Shape,
    unit_power,
    with_neighbours,
)

BINS, WIDTHS = 256, (32, 64, 192)
_GROUP = 4  # neighbouring bins, and then positions, that share one position of the next level
_FINE, _COARSE = BINS // _GROUP, BINS // _GROUP**2  # positions along frequency
_COARSE_DILATIONS = {"early0": 1, "early1": 2, "late0": 4, "late1": 1}
_WHOLE_DILATIONS = 1, 2, 4, 8
_HEADS, _HEAD_WIDTH = {"band": 1, "whole1": 3, "whole3": 3}, 32  # of each attention
_ASKING_START = 0.7
_NARROW = 32  # channels of each coarse position that the whole-spectrum level reads and writes
_UNHEARD = -1e4  # added to the attention's score of a silent frame


@register
class FilterNetwork(NamedKernels):
    """A U-Net over frames and bins, whose lower levels attend to the whole input.

    The fine level has 64 positions of 4 bins. The coarse level has 16, at half the frame rate.
    The lowest has one, and so sees harmonics and formants at once.

    Call it on `[features, context, sounding]`: `(batch, frames, 256, features)`; `(batch, n)`
    numbers that hold for the whole input; and `(batch, frames)`, 0 in digital silence and else 1.
    Returns `(batch, frames, outputs, 256)`.

    Args:
        outputs: Numbers for each point.
        widths: The channels of the three levels.
    """

    def __init__(
        self, outputs: int = 10, widths: tuple[int, int, int] = WIDTHS, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.outputs = outputs
        self.widths = widths

    def build(self, input_shape: Any) -> None:
        (fine, coarse, whole), given = self.widths, _GROUP * input_shape[0][-1]
        shapes: dict[str, Shape] = {
            "context": (1, 1, input_shape[1][-1], fine, BRANCH_START),
            "read": (3, 1, given, fine, 1),
            "local": (1, 3, fine, fine, 1),
            "down": (1, 1, 2 * _GROUP * fine, coarse, 1),
            "narrow": (1, 1, coarse, _NARROW, 1),
            "gather": (1, 1, _COARSE * _NARROW, whole, 1),
            "spread": (1, 1, whole, _COARSE * _NARROW, 1),
            "widen": (1, 1, _NARROW, coarse, BRANCH_START),
            "up": (1, 1, coarse, 2 * _GROUP * fine, BRANCH_START),
            "merge_time": (3, 1, fine, fine, 1),
            "merge_bins": (1, 3, fine, fine, BRANCH_START),
            "refine": (1, 1, fine + given, fine, 1),
            "write": (1, 1, fine, _GROUP * self.outputs, BRANCH_START**3),
        }
        for name in _COARSE_DILATIONS:
            shapes[f"{name}_time"] = 1, 1, 3 * coarse, coarse, 1
            shapes[f"{name}_bins"] = 1, 3, coarse, coarse, BRANCH_START
        for k in range(len(_WHOLE_DILATIONS)):
            shapes[f"whole{k}_time"] = 1, 1, 3 * whole, whole, 1
            shapes[f"whole{k}_mix"] = 1, 1, whole, whole, BRANCH_START
        for name, heads in _HEADS.items():
            width = coarse if name == "band" else whole
            shapes[f"{name}_ask"] = 1, 1, width, 3 * heads * _HEAD_WIDTH, _ASKING_START
            shapes[f"{name}_answer"] = 1, 1, heads * _HEAD_WIDTH, width, BRANCH_START
        self.add_kernels(shapes)
        self.fine_place = self.add_weight((_FINE, fine), "zeros", name="fine_embedding")
        self.coarse_place = self.add_weight((_COARSE, coarse), "zeros", name="coarse_embedding")

    def call(self, inputs: list[Tensor]) -> Tensor:
        features, context, sounding = inputs
        (batch, frames), (fine, _, _) = ops.shape(sounding), self.widths
        given = ops.reshape(features, (batch, frames, _FINE, self.kernel_shapes["read"][2]))
        given = ops.pad(given, [[0, 0], [0, frames % 2], [0, 0], [0, 0]])
        offset = self.fine_place + self.dense("context", context[:, None, None])
        x = ops.relu(self.conv("read", given) + offset)
        x += ops.relu(self.conv("local", x))

        pairs = ops.transpose(ops.reshape(x, (-1, 2, _COARSE, _GROUP * fine)), (0, 2, 1, 3))
        pairs = ops.reshape(pairs, (batch, -1, _COARSE, 2 * _GROUP * fine))
        pairs = self.conv("up", self._coarse(self.conv("down", pairs), sounding[:, ::2]))
        pairs = ops.transpose(ops.reshape(pairs, (-1, _COARSE, 2, _GROUP * fine)), (0, 2, 1, 3))
        x += ops.reshape(pairs, (batch, -1, _FINE, fine))

        x += self.conv("merge_bins", ops.relu(self.conv("merge_time", x)))
        x = self.conv("write", ops.relu(self.conv("refine", ops.concatenate([x, given], -1))))
        x = ops.reshape(x[:, :frames], (-1, BINS, self.outputs))
        return ops.reshape(ops.transpose(x, (0, 2, 1)), (batch, frames, self.outputs, BINS))

    def _coarse(self, x: Tensor, sounding: Tensor) -> Tensor:
        x += self.coarse_place
        for name, distance in _COARSE_DILATIONS.items():
            if name == "late0":
                x += self.conv("widen", self._whole(self.conv("narrow", x), sounding))
                x += self._attend("band", x, sounding)
            hidden = ops.relu(self.conv(f"{name}_time", with_neighbours(x, distance)))
            x += self.conv(f"{name}_bins", hidden)
        return x

    def _whole(self, x: Tensor, sounding: Tensor) -> Tensor:
        batch = ops.shape(x)[0]
        x = self.conv("gather", ops.reshape(x, (batch, -1, 1, _COARSE * _NARROW)))
        for k, distance in enumerate(_WHOLE_DILATIONS):
            if f"whole{k}" in _HEADS:
                x += self._attend(f"whole{k}", x, sounding)
            hidden = self.conv(f"whole{k}_time", with_neighbours(unit_power(x), distance))
            x += self.conv(f"whole{k}_mix", ops.silu(hidden))
        return ops.reshape(self.conv("spread", unit_power(x)), (batch, -1, _COARSE, _NARROW))

    def _attend(self, name: str, x: Tensor, sounding: Tensor) -> Tensor:
        """Over the frames of each position, with no sense of time, so it serves any length."""
        batch, positions, heads = ops.shape(x)[0], x.shape[2], _HEADS[name]
        query, key, value = (
            ops.transpose(ops.reshape(x, (batch, -1, positions * heads, _HEAD_WIDTH)), (0, 2, 1, 3))
            for x in ops.split(self.conv(f"{name}_ask", unit_power(x)), 3, axis=-1)
        )
        scores = ops.matmul(query * _HEAD_WIDTH**-0.5, ops.transpose(key, (0, 1, 3, 2)))
        shares = ops.softmax(scores + _UNHEARD * (1 - sounding[:, None, None]))
        answer = ops.transpose(ops.matmul(shares, value), (0, 2, 1, 3))
        answer = ops.reshape(answer, (batch, -1, positions, heads * _HEAD_WIDTH))
        return self.conv(f"{name}_answer", answer)

    def compute_output_spec(self, inputs: list[Tensor]) -> Tensor:
        return keras.KerasTensor((*inputs[2].shape, self.outputs, BINS), self.compute_dtype)
