"""The directions from which sound arrives."""

from typing import Any

import keras
import numpy as np
from keras import ops

from tfspatial.layers import planar
from tfspatial.layers.base import TINY, SignalLayer, Tensor, join, register
from tfspatial.layers.beamforming.sound_fields import diffuse_coherence, wavenumbers
from tfspatial.layers.chains.any_array.steering import (
    RAISED_DEG,
    USUAL_DISTANCE_M,
    beams,
    near_field,
)
from tfspatial.layers.spectral.units import BIN_HZ, bins_in

_USED = slice(bins_in(250), bins_in(4500), 2)
_LOADING = 0.05
_ONSET_RISE = 3  # times the power of two frames before: a point is then half an onset
_LAST_FRAME = 0.5  # what the frame between counts for, since it overlaps this one
_FAINT = 0.05  # of a bin's mean power


@register
class DirectionScores(SignalLayer):
    """How well each frame's onsets fit a wave from each azimuth, level and from above.

        score = mean over 250 Hz to 4.5 kHz of fit⁴ · onset²

    The fit is that of `SteeredFeatures`, against a diffuse field. Onsets come before their
    reflections, and steady noise has none. Call it on `[planes, array]`, with planes from
    `MatchChannels`. Returns `(batch, 2, 360 / step_deg, frames)`.
    """

    def __init__(self, bin_hz: float = BIN_HZ, step_deg: float = 5.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.wavenumbers = wavenumbers(planar.BINS, bin_hz)[_USED]
        self.azimuths = np.radians(np.arange(0, 360, step_deg, dtype="float32"))[None]

    def call(self, inputs: list[Tensor]) -> Tensor:
        planes, array = inputs[0][:, _USED], inputs[1]
        real = ops.inv(diffuse_coherence(array, self.wavenumbers, _LOADING))
        inverse, power = join(real, ops.zeros_like(real)), planar.energy(planes)
        before = ops.pad(power, [[0, 0], [0, 0], [0, 0], [2, 0]])
        before = ops.maximum(before[..., :-2], _LAST_FRAME * before[..., 1:-1])
        onset = power / (
            power + _ONSET_RISE * before + _FAINT * ops.mean(power, axis=3, keepdims=True) + TINY
        )
        scores = []
        for elevation in np.radians(np.array([0, RAISED_DEG], "float32")):
            steering = near_field(
                array,
                self.azimuths,
                elevation,
                ops.full((1, 1), USUAL_DISTANCE_M),
                self.wavenumbers,
            )
            powers, whole, _ = beams(planes, inverse, steering)
            fits = ops.square(ops.square(powers / (whole + TINY)))
            scores.append(ops.mean(fits * ops.square(onset), axis=1))
        return ops.stack(scores, axis=1)

    def compute_output_spec(self, inputs: list[Tensor]) -> Tensor:
        return keras.KerasTensor((inputs[0].shape[0], 2, self.azimuths.size, None))
