"""The distance cue, and the embedding that joins it with reverberation (DREG; Lu et al., 2026)."""

from typing import Any

import keras
import numpy as np
from keras import ops

from tfspatial.layers.base import SignalLayer, Tensor, register


@register
class GaussianDistance(SignalLayer):
    """Encode a distance by Gaussian kernels (Lu et al., 2026).

        g_k = exp(−(c_k − d)² / 2σ²)

    Distances in metres, of any shape, gain an axis of anchors. 0 means unknown, and gives zeros.

    Args:
        anchors: How many `c_k`.
        range_m: They lie evenly from the first to the second.
        sigma_m: The kernel's width.
    """

    def __init__(
        self,
        anchors: int = 64,
        range_m: tuple[float, float] = (0.5, 3.0),
        sigma_m: float = 0.05,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.centres_m = np.linspace(*range_m, anchors, dtype="float32")
        self.sigma_m = sigma_m

    def call(self, distance_m: Tensor) -> Tensor:
        distance_m = distance_m[..., None]
        kernels = ops.exp(-ops.square(distance_m - self.centres_m) / (2 * self.sigma_m**2))
        return ops.where(distance_m > 0, kernels, 0.0)

    def compute_output_shape(self, shape: Any) -> Any:
        return (*shape, len(self.centres_m))


@register
class DREG(keras.layers.Layer):
    """Embed a list of cues, each `(..., n)`, as `(..., width)` (Lu et al., 2026).

    e = B A tanh([W_k c_k for each cue k]),  where each map is linear, with a bias
    """

    def __init__(self, width: int = 64, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.width = width

    def build(self, shapes: list[Any]) -> None:
        def dense(name: str, given: int) -> keras.layers.Dense:
            layer = keras.layers.Dense(self.width, name=name, dtype=self.dtype_policy)
            layer.build((None, given))
            return layer

        self.own = [dense(f"cue_{k}", shape[-1]) for k, shape in enumerate(shapes)]
        self.first, self.second = (
            dense("first", len(shapes) * self.width),
            dense("second", self.width),
        )

    def call(self, cues: list[Tensor]) -> Tensor:
        joined = ops.concatenate([own(cue) for own, cue in zip(self.own, cues, strict=True)], -1)
        return self.second(self.first(ops.tanh(joined)))

    def compute_output_shape(self, shapes: list[Any]) -> Any:
        return (*shapes[0][:-1], self.width)
