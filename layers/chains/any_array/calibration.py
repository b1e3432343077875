"""Blind calibration of a compact array, and the way back to microphone 0's scale."""

from typing import Any

import keras
import numpy as np
from keras import ops

from tfspatial.layers import planar
from tfspatial.layers.base import TINY, SignalLayer, Tensor, join, register
from tfspatial.layers.planar import BINS
from tfspatial.layers.spectral.units import band, bins_in

# The trained weights depend on all of these. Levels are smoothed around each octave's centre.
_LOWEST, _WIDTH_OCTAVES = bins_in(62.5), 0.7
_CENTRES = np.log2([bins_in(hertz) for hertz in (125, 250, 500, 1000, 2000, 4000, 8000)])
_OCTAVES = np.log2(np.maximum(np.arange(BINS), _LOWEST))
_NEAR = np.exp(-0.5 * ((_OCTAVES - _CENTRES[:, None]) / _WIDTH_OCTAVES) ** 2).astype("float32")
_SMOOTH, _SPREAD = _NEAR * (np.arange(BINS) >= _LOWEST), (_NEAR / _NEAR.sum(axis=0)).T
_POWER_FLOOR = 1e-7  # of a channel's mean
_EMPTY_OCTAVE = 1e-3  # bins above that floor: with fewer, the gain is left as it is
_BASS = band(62.5, 312.5)  # where sound is in phase across the array
_INVERTED = -0.1  # the correlation with microphone 0 there
_TREBLE = band(5000, 8000)


@register
class MatchChannels(SignalLayer):
    """Give all microphones the polarity and smooth level of the first, and each bin unit power.

        y′_p = ± y_p / √(P_0 · smooth(P_p / P_0)),  for each bin's mean power P

    Microphones a few centimetres apart hear equally much, so what differs is their gain.

    Takes a spectrum of 64 ms frames at any rate. Returns planes, `(batch, BINS, 2 · mics,
    frames)`, and the scale that they were divided by, `(batch, BINS, 1, 1)`.
    """

    def call(self, spectrum: Tensor) -> tuple[Tensor, Tensor]:
        planes = planar.to_planes(spectrum[:, :BINS])
        if (missing := BINS - spectrum.shape[1]) > 0:
            planes = ops.pad(planes, [[0, 0], [0, missing], [0, 0], [0, 0]])
        power = sum(planar.parts(ops.mean(ops.square(planes), axis=3)))
        floor = _POWER_FLOOR * ops.mean(power, axis=1, keepdims=True) + TINY
        power += floor
        above_floor = 1 - ops.max(floor / power, axis=2, keepdims=True)
        ratio = ops.log(power / power[..., :1])
        ratio = ops.matmul(_SMOOTH, above_floor * ratio) / (
            ops.matmul(_SMOOTH, above_floor) + _EMPTY_OCTAVE
        )
        scale = ops.sqrt(power[..., :1])
        gain = ops.exp(-0.5 * ops.matmul(_SPREAD, ratio)) / scale

        bass = planes[:, _BASS] * ops.tile(gain[:, _BASS], (1, 1, 2))[..., None]
        agreement = ops.mean(ops.real(planar.covariance(bass, planar.first_channel(bass))), (1, 3))
        inverted = agreement < _INVERTED * agreement[:, :1]
        gain *= ops.where(inverted, -1.0, 1.0)[:, None]
        return planes * ops.tile(gain, (1, 1, 2))[..., None], scale[..., None]

    def compute_output_spec(self, spectrum: Tensor) -> Any:
        batch = spectrum.shape[0]
        return keras.KerasTensor((batch, BINS, None, None)), keras.KerasTensor((batch, BINS, 1, 1))


@register
class RestoreSpectrum(SignalLayer):
    """Undo `MatchChannels`: `[estimate, scale, spectrum]` to `(batch, bins, frames)`.

        ŝ = estimate · scale

    Above 8 kHz, microphone 0 gets the gain that the estimate has from 5 to 8 kHz.
    """

    def call(self, inputs: list[Tensor]) -> Tensor:
        estimate, scale, spectrum = inputs
        real, imag = ops.unstack(estimate * scale, 2, axis=2)
        speech, observed = join(real, imag), spectrum[..., 0]
        if observed.shape[1] <= BINS:
            return speech[:, : observed.shape[1]]
        kept = ops.mean(planar.energy(estimate[:, _TREBLE]), axis=1)
        given = ops.square(ops.abs(observed[:, _TREBLE]) / scale[:, _TREBLE, 0])
        gain = ops.stop_gradient(ops.minimum(ops.sqrt(kept / (ops.mean(given, 1, True) + TINY)), 1))
        high = observed[:, BINS:]
        return ops.concatenate([speech, join(ops.real(high) * gain, ops.imag(high) * gain)], axis=1)

    def compute_output_spec(self, inputs: list[Tensor]) -> Tensor:
        return keras.KerasTensor(inputs[2].shape[:3], "complex64")
