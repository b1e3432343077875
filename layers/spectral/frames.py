"""Between the frames of a spectrum and coarser steps of time."""

from typing import Any

import keras
import tensorflow as tf

from tfspatial.layers.algebra import every, per_frame
from tfspatial.layers.base import SignalLayer, Tensor, like, register


@register
class FrameStride(SignalLayer):
    """Keep every `stride`-th frame of a spectrum."""

    def __init__(self, stride: int = 2, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.stride = stride

    def call(self, spectrum: Tensor) -> Tensor:
        return every(spectrum, self.stride)

    def compute_output_spec(self, spectrum: Tensor) -> Tensor:
        return keras.KerasTensor((*spectrum.shape[:2], None, *spectrum.shape[3:]), spectrum.dtype)


@register
class SegmentGain(SignalLayer):
    """Multiply `(batch, bins, frames)` by a complex factor for each segment of frames.

    Call it on `[spectrum, factors]`, the latter `(batch, bins, segments)`.

    Args:
        segment: Frames in a segment.
    """

    def __init__(self, segment: int = 16, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.segment = segment

    def call(self, inputs: list[Tensor]) -> Tensor:
        spectrum, factors = inputs
        if self.segment == 1:
            return spectrum * factors
        return spectrum * per_frame(factors, self.segment, tf.shape(spectrum)[-1])

    def compute_output_spec(self, inputs: list[Tensor]) -> Tensor:
        return like(inputs[0])
