"""What physics says of each point of the spectrum, in features that any array gives alike."""

from typing import Any

import keras
import numpy as np
from keras import ops

from tfspatial.layers import planar
from tfspatial.layers.base import (
    SPEED_OF_SOUND_M_S,
    TINY,
    NamedInputs,
    Tensor,
    join,
    register,
)
from tfspatial.layers.planar import BINS, GROUP, POSITIONS

# Azimuth from the cue, and elevation.
_LOOKS = np.radians(
    [(0, 0), (0, 35), (180, 0), *((sign * deg, 0) for deg in (15, 40, 80, 130) for sign in (1, -1))]
).astype("float32")
_FEATURES = 2 * len(_LOOKS) + 10


def wavenumbers(bin_hz: float) -> np.ndarray:
    """Radians per metre, `(BINS, 1, 1)`."""
    return (2 * np.pi * bin_hz / SPEED_OF_SOUND_M_S * np.arange(BINS, dtype="float32"))[
        :, None, None
    ]


def steering_vectors(
    array: Tensor, azimuth: Tensor, elevation: Tensor, distance_m: Tensor, bin_hz: float
) -> Tensor:
    """Each microphone's phase from microphone 0, `(batch, BINS, mics, looks)`.

    `array` is `(batch, mics, 3)`, and the rest, in radians and metres, `(batch, looks)`.
    """
    flat = ops.cos(elevation)
    towards = [ops.cos(azimuth) * flat, ops.sin(azimuth) * flat, ops.sin(elevation) + 0 * azimuth]
    sources = ops.stack(towards, axis=-1) * distance_m[..., None]
    array -= ops.mean(array, axis=1, keepdims=True)
    paths = ops.sqrt(ops.sum(ops.square(sources[:, None] - array[:, :, None]), axis=-1))
    phase = wavenumbers(bin_hz) * (paths[:, :1] - paths)[:, None]
    return join(ops.cos(phase), ops.sin(phase))


def diffuse_coherence(array: Tensor, bin_hz: float, loading: float) -> Tensor:
    """Of sound from all directions, with `loading` of white noise: `(batch, BINS, mics, mics)`."""
    apart_m = ops.sqrt(ops.sum(ops.square(array[:, None] - array[:, :, None]), axis=-1) + TINY)
    phase = wavenumbers(bin_hz) * apart_m[:, None] + 1e-6
    return ops.sin(phase) / phase + loading * ops.eye(ops.shape(array)[1])


def beams(planes: Tensor, inverse: Tensor, steering: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """For the inverse of a covariance `R`, return three things.

    They are `|aᴴR⁻¹y|² / aᴴR⁻¹a` for each look; `yᴴR⁻¹y`, which none of those can exceed; and
    the output of the first look's distortionless beamformer.
    """
    filters = ops.matmul(inverse, steering)
    response = ops.maximum(ops.sum(ops.real(ops.conj(steering) * filters), 2, keepdims=True), TINY)
    norm = ops.rsqrt(response)
    outputs = planar.apply_weights(join(ops.real(filters) * norm, ops.imag(filters) * norm), planes)
    whole = ops.maximum(planar.inner(planes, planar.apply_weights(inverse, planes)), 0.0)
    return (
        sum(planar.parts(ops.square(outputs))),
        whole,
        planar.first_channel(outputs) * norm[..., :1],
    )


@register
class SteeredFeatures(NamedInputs):
    """How well each point fits a wave from the cue's direction, and from ten others around it.

    Each fit is measured twice: against a diffuse field, which also shows how direct the sound
    is, and against the recording's own covariance, which sharpens it.

    Call it with `planes` and `scale`, from `MatchChannels`; `array`, `(batch, mics, 3)`; and
    `azimuth_deg` and `distance_m`, `(batch,)`, with 0 for an unknown distance.
    Returns features, `(batch, POSITIONS, frames, channels)`, and three signals as planes:
    microphone 0, a superdirective beam and an adaptive one.

    Args:
        bin_hz: The spacing of the bins.
    """

    def __init__(self, bin_hz: float = 15.625, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.bin_hz = bin_hz

    def call(
        self, planes: Tensor, scale: Tensor, array: Tensor, azimuth_deg: Tensor, distance_m: Tensor
    ) -> list[Tensor]:
        azimuth = azimuth_deg[:, None] * (np.pi / 180) + _LOOKS[:, 0]
        distance_m = ops.where(distance_m > 0, distance_m, 1.5)[:, None]
        steering = steering_vectors(array, azimuth, _LOOKS[:, 1], distance_m, self.bin_hz)
        diffuse = ops.inv(diffuse_coherence(array, self.bin_hz, 0.01))
        total = planar.energy(planes)
        # Loud and faint frames count alike.
        own = planar.covariance(planes / (total + 1e-2), planes)
        inverses = (
            join(diffuse, ops.zeros_like(diffuse)),
            ops.inv(planar.diagonal_loading(own, 1e-3)),
        )

        signals = [planar.first_channel(planes)]
        level = planar.to_bands(planar.energy(signals[0]))
        features = [planar.log_level(level)]
        for inverse in inverses:
            powers, whole, beam = beams(planes, inverse, steering)
            whole = planar.to_bands(whole) + TINY
            fits = ops.minimum(planar.to_bands(powers) / whole, 1.0)
            features += [
                3 * fits - 0.7,
                -0.5 * ops.log(1.01 - fits[:, :, :1]),
                planar.log_level(whole / ops.mean(whole, axis=3, keepdims=True)),
                planar.log_level(planar.to_bands(planar.energy(beam))),
            ]
            signals.append(beam)
        shape = planar.to_bands(ops.square(scale / ops.max(scale, axis=1, keepdims=True)))
        mics = ops.cast(ops.shape(array)[1], "float32")
        spread = ops.sqrt(ops.sum(ops.var(array, axis=1), axis=-1) + 1e-6)[:, None, None, None]
        constants = 0.2 * ops.log(shape + 1e-8) + 1, 4 / mics - 1, ops.log(spread / 0.05)
        features += [ops.zeros_like(level) + constant for constant in constants]
        return [planar.to_positions(features, _FEATURES), *signals]

    def compute_output_spec(self, planes: Tensor, *_: Tensor, **__: Tensor) -> list[Tensor]:
        batch = planes.shape[0]
        features = keras.KerasTensor((batch, POSITIONS, None, GROUP * _FEATURES))
        return [features, *(keras.KerasTensor((batch, BINS, 2, None)) for _ in range(3))]
