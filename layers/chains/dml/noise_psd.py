"""The one weight of DML-GEVD."""

from typing import Any

import tensorflow as tf

from tfspatial.layers.base import SignalLayer, Tensor, like, register


@register
class NoisePSD(SignalLayer):
    """Hold each microphone's noise power in each bin (Ahmad and Enzner, 2026).

        Φ = diag(σ²_1, …, σ²_P)

    Call it on a spectrum, `(batch, bins, frames, mics)`, of which only the shape is used. Feed
    the `(batch, bins, mics)` output to `OnlineGEVD`, `MVDR` and `DMLLogLikelihood`, and all
    three share the weight. It is stored as `log σ²`, which keeps it positive and makes a step
    of the optimizer the same number of decibels at any level.

    Args:
        start: `σ²` to begin with, `(bins, mics)`. Default: ones.
        floor: Least `σ²`, `(bins, mics)`. Default: none.
    """

    def __init__(self, start: Any = None, floor: Any = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._start = 1.0 if start is None else start
        self._floor = 0.0 if floor is None else floor

    def build(self, input_shape: tuple[int, ...]) -> None:
        shape = (input_shape[1], input_shape[3])
        if None in shape:
            raise ValueError(f"Expected fixed bins and microphones. Received: {input_shape}")
        self.log_psd = self.add_weight(shape, "zeros", name="log_psd")
        self.floor = self.add_weight(shape, "zeros", trainable=False, name="floor")
        self.log_psd.assign(tf.math.log(tf.ones(shape) * self._start))
        self.floor.assign(tf.ones(shape) * self._floor)

    @property
    def psd(self) -> Tensor:
        """The present `σ²`, `(bins, mics)`."""
        return tf.maximum(tf.exp(self.log_psd), self.floor)

    def call(self, spectrum: Tensor) -> Tensor:
        return tf.tile(self.psd[None], [tf.shape(spectrum)[0], 1, 1])

    def compute_output_spec(self, spectrum: Tensor) -> Tensor:
        return like(spectrum, 0, 1, 3, dtype="float32")

    def get_config(self) -> dict[str, Any]:
        # The start and the floor live on in the weights.
        return {"name": self.name, "trainable": self.trainable}
