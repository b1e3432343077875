"""Feature-wise linear modulation of `(batch, bins, frames, channels)` by an embedding."""

from typing import Any

import keras
from keras import ops

from tfspatial.layers.base import Tensor, register

_SMALL = 0.02  # the layers start close to the identity


@register
class NarrowBandFiLM(keras.layers.Layer):
    """A scale and a shift for each channel, shared by all frequencies (Lu et al., 2026).

        x′ = (1 + γ(e)) · x + β(e),  with γ and β linear in the embedding e

    Call it on `[features, embedding]`: `(batch, bins, frames, channels)`, whose shape it keeps, and
    `(batch, frames or 1, width)`.
    """

    def build(self, shapes: list[Any]) -> None:
        shape = (shapes[1][-1], 2 * shapes[0][-1])
        self.kernel = self.add_weight(
            shape, keras.initializers.RandomNormal(0, _SMALL), name="kernel"
        )
        self.bias = self.add_weight(shape[1:], "zeros", name="bias")

    def call(self, inputs: list[Tensor]) -> Tensor:
        features, embedding = inputs
        scale, shift = ops.split((ops.matmul(embedding, self.kernel) + self.bias)[:, None], 2, -1)
        return features * (1 + scale) + shift

    def compute_output_shape(self, shapes: list[Any]) -> Any:
        return shapes[0]


@register
class CrossBandFiLM(keras.layers.Layer):
    """A scale and a shift for each channel and frequency (Lu et al., 2026).

        x′ = (1 + γ) · x + β,   [γ, β] = Σ_r u_r(f) v_r(e)

    Call it as `NarrowBandFiLM`.

    Args:
        rank: The number of terms.
    """

    def __init__(self, rank: int = 8, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.rank = rank

    def build(self, shapes: list[Any]) -> None:
        (_, bins, _, channels), width = shapes[0], shapes[1][-1]
        normal = keras.initializers.RandomNormal
        self.profiles = self.add_weight(
            (bins, self.rank), normal(0, self.rank**-0.5), name="profiles"
        )
        self.kernel = self.add_weight(
            (width, self.rank, 2 * channels), normal(0, _SMALL), name="kernel"
        )
        self.bias = self.add_weight((self.rank, 2 * channels), "zeros", name="bias")

    def call(self, inputs: list[Tensor]) -> Tensor:
        features, embedding = inputs
        terms = ops.einsum("btw,wrc->btrc", embedding, self.kernel) + self.bias
        scale, shift = ops.split(ops.einsum("fr,btrc->bftc", self.profiles, terms), 2, -1)
        return features * (1 + scale) + shift

    def compute_output_shape(self, shapes: list[Any]) -> Any:
        return shapes[0]
