"""The published extractor's way in and out: the spectrum over microphone 0, and back."""

from typing import Any

import keras
import numpy as np
from keras import ops

from tfspatial.layers.base import TINY, SignalLayer, Tensor, join, register
from tfspatial.layers.beamforming.sound_fields import diffuse_coherence, wavenumbers

# Trained weights depend on these.
_AVERAGE_FRAMES = 63  # one second of the paper's frames
_DIFFUSE_LOADING = 0.01
_POWER_FLOOR = 1e-10  # of the mean
_OTHERS = 0.01  # of the microphones' mean power: a null at microphone 0 must not blow up the rest


@register
class ScaleByReference(SignalLayer):
    """Make a spectrum's features independent of its level (Lu et al., 2026).

        x = [Re y, Im y] / |y_0|

    Call it on `(batch, bins, frames, mics)`. Returns `x`, `(batch, bins, frames, 2 · mics)`;
    microphone 0's log magnitude less its moving average, `(batch, bins, frames, 1)`; and the
    complex scale for `ScaleBack`, `(batch, bins, frames)`.

    Args:
        array_m: The `(mics, 3)` positions that the model is for.
        mask_hz: Not in the paper: for a small model, which then learns far sooner. Only bins
            below this are kept. The microphones are whitened against a diffuse field and lose
            their common phase, so that a direction looks alike at all frequencies. The scale is
            microphone 0 itself, so the model gives a mask.
        bin_hz: The spacing of the bins.
    """

    def __init__(
        self,
        array_m: Any = None,
        mask_hz: float | None = None,
        bin_hz: float = 31.25,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.array_m = array_m
        self.bins = mask_hz and round(mask_hz / bin_hz)
        if self.bins:
            array = np.array(array_m, "float32")[None]
            coherence = diffuse_coherence(array, wavenumbers(self.bins, bin_hz), _DIFFUSE_LOADING)
            values, vectors = np.linalg.eigh(np.array(coherence[0], float))
            whitening = vectors / np.sqrt(values)[:, None] @ vectors.swapaxes(1, 2)
            self.whitening = whitening.astype("float32")

    def call(self, spectrum: Tensor) -> list[Tensor]:
        real, imag = ops.real(spectrum[:, : self.bins]), ops.imag(spectrum[:, : self.bins])
        power = ops.square(real) + ops.square(imag)
        floor = _POWER_FLOOR * ops.mean(power, axis=(1, 2, 3), keepdims=True) + TINY
        magnitude = ops.sqrt(power[..., :1] + _OTHERS * ops.mean(power, -1, keepdims=True) + floor)
        level = ops.log(magnitude / ops.sqrt(floor))
        level -= ops.average_pool(level, (1, _AVERAGE_FRAMES), 1, "same")
        if not self.bins:
            scale = magnitude[..., 0]
            parts = ops.concatenate([real, imag], axis=-1) / magnitude
            return [parts, level, join(scale, ops.zeros_like(scale))]
        real, imag = (ops.matmul(part / magnitude, self.whitening) for part in (real, imag))
        cos, sin = (ops.mean(part, axis=-1, keepdims=True) for part in (real, imag))
        parts = ops.concatenate([real * cos + imag * sin, imag * cos - real * sin], axis=-1)
        parts *= ops.rsqrt(ops.mean(ops.square(parts), axis=-1, keepdims=True) + 1e-12)
        return [parts, level, spectrum[..., 0]]

    def compute_output_spec(self, spectrum: Tensor) -> list[Tensor]:
        batch, bins, frames, mics = spectrum.shape
        features = [keras.KerasTensor((batch, self.bins or bins, frames, n)) for n in (2 * mics, 1)]
        return [*features, keras.KerasTensor((batch, bins, frames), "complex64")]


@register
class ScaleBack(SignalLayer):
    """Undo `ScaleByReference`.

        ŝ = (x_0 + j x_1) · scale

    Call it on `[parts, scale]`: `x`, `(batch, bins, frames, 2)`, and `(batch, bins, frames)`, which
    is also the shape of the result. If `parts` has fewer bins, those above take the mean real part
    of its top quarter.
    """

    def call(self, inputs: list[Tensor]) -> Tensor:
        parts, scale = inputs
        if missing := scale.shape[1] - parts.shape[1]:
            top = ops.mean(parts[:, -parts.shape[1] // 4 :, :, :1], axis=1, keepdims=True)
            top = ops.concatenate([top, ops.zeros_like(top)], axis=-1)
            parts = ops.concatenate([parts, ops.tile(top, (1, missing, 1, 1))], axis=1)
        return join(parts[..., 0], parts[..., 1]) * scale

    def compute_output_spec(self, inputs: list[Tensor]) -> Tensor:
        return keras.KerasTensor(inputs[1].shape, "complex64")


@register
class TrainedRange(SignalLayer):
    """Hold a cue within the range that a model was trained on, and so record that range.

        x′ = min(max(x, low), high),  on any shape

    Args:
        low: The least.
        high: The most.
        optional: Let 0 through, for a cue that is unknown.
    """

    def __init__(
        self, low: float = 0.5, high: float = 3.0, optional: bool = False, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.low = low
        self.high = high
        self.optional = optional

    def call(self, cue: Tensor) -> Tensor:
        held = ops.clip(cue, self.low, self.high)
        return ops.where(cue > 0, held, 0.0) if self.optional else held

    def compute_output_shape(self, shape: Any) -> Any:
        return shape
