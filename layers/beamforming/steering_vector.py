"""The steering vector of a direction."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfspatial.layers.base import SignalLayer, Tensor, register
from tfspatial.layers.beamforming.sound_fields import steering_vectors, towards, wavenumbers
from tfspatial.layers.spectral.stft import STFT


@register
class SteeringVector(SignalLayer):
    """What a plane wave gives each microphone, relative to the reference (Van Trees, 2002).

        h_p = exp(j 2π f (r_p − r_ref) · d / c)

    `d` is the unit vector towards the talker. Call it on `[array, azimuth_deg]` or `[array,
    azimuth_deg, elevation_deg]`: the metres `r`, `(batch, mics, 3)`; and `(batch,)` angles,
    counter-clockwise from +x and up from the horizontal. Returns `(batch, bins, mics)`.

    Args:
        sample_rate: As given to `STFT`.
        frame_s: The same.
        overlap: The same.
        reference: The microphone at which `h` is 1.

    Example:
        >>> SteeringVector(16000)([keras.Input((4, 3)), keras.Input(())]).shape
        (None, 513, 4)
    """

    def __init__(
        self,
        sample_rate: int = 16000,
        frame_s: float = 0.064,
        overlap: int = 2,
        reference: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.reference = reference
        stft = STFT(sample_rate, frame_s, overlap)
        self.wavenumbers = wavenumbers(stft.bins, sample_rate / stft.frame)

    def call(self, inputs: list[Tensor]) -> Tensor:
        array, *angles = (tf.cast(x, tf.float32) for x in inputs)
        around, up = (x * (np.pi / 180) for x in [*angles, 0 * angles[0]][:2])
        ahead_m = (array - array[:, self.reference, None]) @ towards(around, up)[..., None]
        return steering_vectors(ahead_m, self.wavenumbers)[..., 0]

    def compute_output_spec(self, inputs: list[Tensor]) -> Tensor:
        batch, mics, _ = inputs[0].shape
        return keras.KerasTensor((batch, len(self.wavenumbers), mics), "complex64")
