"""The direction cue: TDEG (Lu et al., 2026), and DSENet's conditioning as its baseline."""

from typing import Any

import keras
import numpy as np
from keras import ops

from tfspatial.layers.base import Tensor, register


@register
class TDEG(keras.layers.Layer):
    """Each direction owns a 3 × 3 convolution, and those near the cue apply (Lu et al., 2026).

        x′ = ReLU(max of K_θ ∗ x),  over the directions θ within the window

    Call it on `[features, azimuth_deg]`: `(batch, bins, frames, n)`, and `(batch, frames)` or
    `(batch, 1)`. Returns `(batch, bins, frames, width)`.

    Args:
        width: Channels of the output.
        step_deg: The grid of directions, from 0.
        window_deg: Directions within this of the cue are applied.
        array_m: If given, the features start with each microphone's real, then imaginary part,
            and the kernels start as one random kernel turned to each direction. The rest of the
            network then meets the same features whatever the cue, and learns far sooner.
    """

    def __init__(
        self,
        width: int = 192,
        step_deg: float = 5.0,
        window_deg: float = 10.0,
        array_m: Any = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs | {"autocast": False})
        if 360 % step_deg or step_deg > 2 * window_deg:
            raise ValueError(
                "Expected a step that divides 360 and is at most twice the window. "
                f"Received: step_deg={step_deg}, window_deg={window_deg}"
            )
        self.width = width
        self.step_deg = step_deg
        self.window_deg = window_deg
        self.directions = round(360 / step_deg)
        self.array_m = array_m

    def build(self, shapes: list[Any]) -> None:
        count = shapes[0][-1]
        self.kernel = self.add_weight(
            (self.directions, 3, 3, count, self.width), self._start, name="kernel"
        )
        self.bias = self.add_weight((self.directions, self.width), "zeros", name="bias")

    def _start(self, shape: Any, dtype: str) -> Tensor:
        draw = keras.initializers.RandomNormal(0, (3 * shape[3]) ** -0.5)
        if self.array_m is None:
            return draw(shape, dtype)
        place = np.asarray(self.array_m)[:, :2] @ [1, 1j]
        place = (
            place
            / np.abs(place).max()
            * np.exp(-2j * np.pi * np.arange(shape[0]) / shape[0])[:, None]
        )
        patterns = np.stack(
            [np.abs(place), *(f(place**k) for k in (1, 2) for f in (np.real, np.imag))], -1
        )
        (_, mics, count), rest = patterns.shape, shape[3] - 2 * len(place[0])
        turn = np.zeros((shape[0], shape[3], 2 * count + rest), "float32")
        turn[:, :mics, :count] = turn[:, mics : 2 * mics, count : 2 * count] = patterns / np.sqrt(
            count
        )
        turn[:, 2 * mics :, 2 * count :] = np.eye(rest)
        return ops.einsum("dnp,ijpc->dijnc", turn, draw((3, 3, turn.shape[-1], shape[4]), dtype))

    def call(self, inputs: list[Tensor]) -> Tensor:
        features, azimuth_deg = inputs
        batch, bins, frames, count = ops.shape(features)
        features = ops.transpose(ops.cast(features, self.compute_dtype), (0, 2, 1, 3))
        padded = ops.pad(features, [[0, 0], [1, 1], [1, 1], [0, 0]])
        patches = [padded[:, t : t + frames, f : f + bins] for f in range(3) for t in range(3)]
        patches = ops.concatenate([*patches, ops.ones_like(features[..., :1])], axis=-1)
        # One product for each cue: of a frame's points, or of all if the cue is constant.
        patches = ops.reshape(patches, (batch, ops.shape(azimuth_deg)[1], -1, 9 * count + 1))
        kernels = ops.reshape(self.kernel, (self.directions, 9 * count, self.width))
        kernels = ops.concatenate([kernels, self.bias[:, None]], axis=1)

        first = ops.ceil((azimuth_deg - self.window_deg) / self.step_deg)
        last = ops.floor((azimuth_deg + self.window_deg) / self.step_deg)
        strongest = None
        # Where the window holds one direction fewer, the last is taken twice, to no effect.
        for k in range(int(2 * self.window_deg / self.step_deg) + 1):
            index = ops.mod(ops.cast(ops.minimum(first + k, last), "int32"), self.directions)
            chosen = ops.one_hot(index, self.directions, dtype=self.compute_dtype)
            response = ops.matmul(patches, ops.tensordot(chosen, kernels, 1))
            strongest = response if strongest is None else ops.maximum(strongest, response)
        strongest = ops.reshape(ops.relu(strongest), (batch, frames, bins, self.width))
        return ops.transpose(strongest, (0, 2, 1, 3))

    def compute_output_shape(self, shapes: list[Any]) -> Any:
        return (*shapes[0][:3], self.width)


@register
class DirectionGain(keras.layers.Layer):
    """DSENet's conditioning: a gain on each channel, from 40 cyclic values of the azimuth.

    Call it as `TDEG`. It keeps the features' shape.
    """

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs | {"autocast": False})

    def build(self, shapes: list[Any]) -> None:
        policy = {"dtype": self.dtype_policy}
        self.steps = [
            keras.layers.Dense(shapes[0][-1], **policy),
            keras.layers.LayerNormalization(epsilon=1e-5, **policy),
            keras.layers.PReLU(keras.initializers.Constant(0.25), shared_axes=[1], **policy),
        ]
        for step, width in zip(self.steps, (40, shapes[0][-1], shapes[0][-1]), strict=True):
            step.build((None, None, width))

    def call(self, inputs: list[Tensor]) -> Tensor:
        features, azimuth_deg = inputs
        angle, rates = (
            azimuth_deg[..., None] * (np.pi / 180),
            20 / 1e4 ** (np.arange(20, dtype="float32") / 20),
        )
        gain = ops.sin(ops.concatenate([ops.sin(angle) * rates, ops.cos(angle) * rates], axis=-1))
        for step in self.steps:
            gain = step(gain)
        return ops.cast(features, self.compute_dtype) * gain[:, None]

    def compute_output_shape(self, shapes: list[Any]) -> Any:
        return shapes[0]
