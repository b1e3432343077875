"""What physics says of each point of the spectrum, in features that any array gives alike."""

from typing import Any

import keras
import numpy as np
from keras import ops

from tfspatial.layers import planar
from tfspatial.layers.base import TINY, NamedInputs, Tensor, join, register
from tfspatial.layers.beamforming.sound_fields import (
    diffuse_coherence,
    steering_vectors,
    towards,
    wavenumbers,
)
from tfspatial.layers.planar import BINS, GROUP, POSITIONS
from tfspatial.layers.spectral.units import BIN_HZ

USUAL_DISTANCE_M = 1.5  # stands in for an unknown one
RAISED_DEG = 35  # the elevation of a talker who stands beside the table
_ASIDE_DEG = 15, 40, 80, 130
_LOOKS = np.radians(  # azimuth from the cue, and elevation
    [
        (0, 0),
        (0, RAISED_DEG),
        (180, 0),
        *((side * deg, 0) for deg in _ASIDE_DEG for side in (1, -1)),
    ]
).astype("float32")
_FEATURES = 2 * len(_LOOKS) + 10

# The trained weights depend on all that follows.
_DIFFUSE_LOADING, _OWN_LOADING = 0.01, 1e-3
_FAINT_FRAME = 1e-2  # of a bin's power: frames above this count alike in its covariance
_FIT_SCALE, _FIT_OFFSET = 3, -0.7
_MISFIT_SCALE, _MISFIT_FLOOR = -0.5, 0.01
_SHAPE_SCALE, _SHAPE_FLOOR = 0.2, 1e-8
_USUAL_MICS, _USUAL_RADIUS_M, _LEAST_RADIUS_M = 4, 0.05, 1e-3


def near_field(
    array: Tensor, azimuth: Tensor, elevation: Tensor, distance_m: Tensor, per_metre: np.ndarray
) -> Tensor:
    """Steering vectors of points around the centroid, relative to microphone 0.

    `array` is `(batch, mics, 3)`, and the next three, in radians and metres, `(batch, looks)`.
    Returns `(batch, bins, mics, looks)`, with a bin for each wavenumber of `per_metre`.
    """
    sources = towards(azimuth, elevation) * distance_m[..., None]
    array -= ops.mean(array, axis=1, keepdims=True)
    paths = ops.sqrt(ops.sum(ops.square(sources[:, None] - array[:, :, None]), axis=-1))
    return steering_vectors(paths[:, :1] - paths, per_metre)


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

        fit = |aᴴ R⁻¹ y|² / (aᴴ R⁻¹ a · yᴴ R⁻¹ y),  for each look's steering vector a

    Each fit is measured twice: against a diffuse field, which also shows how direct the sound
    is, and against the recording's own covariance, which sharpens it.

    Call it with `planes` and `scale`, from `MatchChannels`; `array`, `(batch, mics, 3)`; and
    `azimuth_deg` and `distance_m`, `(batch,)`, with 0 for an unknown distance.
    Returns features, `(batch, POSITIONS, frames, channels)`, and three signals as planes:
    microphone 0, a superdirective beam and an adaptive one.

    Args:
        bin_hz: The spacing of the bins.
    """

    def __init__(self, bin_hz: float = BIN_HZ, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.bin_hz = bin_hz
        self.wavenumbers = wavenumbers(BINS, bin_hz)

    def call(
        self, planes: Tensor, scale: Tensor, array: Tensor, azimuth_deg: Tensor, distance_m: Tensor
    ) -> list[Tensor]:
        azimuth = azimuth_deg[:, None] * (np.pi / 180) + _LOOKS[:, 0]
        distance_m = ops.where(distance_m > 0, distance_m, USUAL_DISTANCE_M)[:, None]
        steering = near_field(array, azimuth, _LOOKS[:, 1], distance_m, self.wavenumbers)
        diffuse = ops.inv(diffuse_coherence(array, self.wavenumbers, _DIFFUSE_LOADING))
        total = planar.energy(planes)
        own = planar.covariance(planes / (total + _FAINT_FRAME), planes)
        inverses = (
            join(diffuse, ops.zeros_like(diffuse)),
            ops.inv(planar.diagonal_loading(own, _OWN_LOADING)),
        )

        signals = [planar.first_channel(planes)]
        level = planar.to_bands(planar.energy(signals[0]))
        features = [planar.log_level(level)]
        for inverse in inverses:
            powers, whole, beam = beams(planes, inverse, steering)
            whole = planar.to_bands(whole) + TINY
            fits = ops.minimum(planar.to_bands(powers) / whole, 1.0)
            features += [
                _FIT_SCALE * fits + _FIT_OFFSET,
                _MISFIT_SCALE * ops.log(1 + _MISFIT_FLOOR - fits[:, :, :1]),
                planar.log_level(whole / ops.mean(whole, axis=3, keepdims=True)),
                planar.log_level(planar.to_bands(planar.energy(beam))),
            ]
            signals.append(beam)
        shape = planar.to_bands(ops.square(scale / ops.max(scale, axis=1, keepdims=True)))
        mics = ops.cast(ops.shape(array)[1], "float32")
        radius_m = ops.sqrt(ops.sum(ops.var(array, axis=1), axis=-1) + _LEAST_RADIUS_M**2)
        constants = (
            _SHAPE_SCALE * ops.log(shape + _SHAPE_FLOOR) + 1,
            _USUAL_MICS / mics - 1,
            ops.log(radius_m / _USUAL_RADIUS_M)[:, None, None, None],
        )
        features += [ops.zeros_like(level) + constant for constant in constants]
        return [planar.to_positions(features, _FEATURES), *signals]

    def compute_output_spec(self, planes: Tensor, *_: Tensor, **__: Tensor) -> list[Tensor]:
        batch = planes.shape[0]
        features = keras.KerasTensor((batch, POSITIONS, None, GROUP * _FEATURES))
        return [features, *(keras.KerasTensor((batch, BINS, 2, None)) for _ in range(3))]
