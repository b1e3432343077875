"""The directions from which sound arrives."""

from typing import Any

import keras
import numpy as np
from keras import ops

from tfspatial.layers import planar
from tfspatial.layers.base import TINY, SignalLayer, Tensor, join, register
from tfspatial.layers.chains.any_array.steering import beams, diffuse_coherence, steering_vectors

_USED = slice(16, 288, 2)  # 250 Hz to 4.5 kHz


@register
class DirectionScores(SignalLayer):
    """How well each frame's onsets fit a wave from each azimuth, level and from above.

    Onsets come before their reflections, and steady noise has none. Call it on `[planes, array]`,
    with planes from `MatchChannels`. Returns `(batch, 2, 360 / step_deg, frames)`.
    """

    def __init__(self, bin_hz: float = 15.625, step_deg: float = 5.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.bin_hz = bin_hz
        self.azimuths = np.radians(np.arange(0, 360, step_deg, dtype="float32"))[None]

    def call(self, inputs: list[Tensor]) -> Tensor:
        planes, array = inputs[0][:, _USED], inputs[1]
        real = ops.inv(diffuse_coherence(array, self.bin_hz, 0.05)[:, _USED])
        inverse, power = join(real, ops.zeros_like(real)), planar.energy(planes)
        before = ops.pad(power, [[0, 0], [0, 0], [0, 0], [2, 0]])
        before = ops.maximum(before[..., :-2], 0.5 * before[..., 1:-1])
        onset = power / (power + 3 * before + 0.05 * ops.mean(power, axis=3, keepdims=True) + TINY)
        scores = []
        for elevation in np.radians(np.array([0, 35], "float32")):
            steering = steering_vectors(
                array, self.azimuths, elevation, ops.full((1, 1), 1.5), self.bin_hz
            )
            powers, whole, _ = beams(planes, inverse, steering[:, _USED])
            fits = ops.square(ops.square(powers / (whole + TINY)))
            scores.append(ops.mean(fits * ops.square(onset), axis=1))
        return ops.stack(scores, axis=1)

    def compute_output_spec(self, inputs: list[Tensor]) -> Tensor:
        return keras.KerasTensor((inputs[0].shape[0], 2, self.azimuths.size, None))
