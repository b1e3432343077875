"""`DeepFilter` as a task of the runner, under any backend."""

import keras
import numpy as np
from keras import ops

from tfspatial import layers
from tfspatial.enhancement.training.rooms import RATE
from tfspatial.layers.base import Tensor
from tfspatial.layers.networks.deep_filter import CONTEXT
from tfspatial.layers.networks.filter_network import BINS
from tfspatial.training.devices import Batches
from tfspatial.training.fit import Task
from tfspatial.training.schedule import Precision, dtype_policy

_COMPRESSION = 0.3  # of magnitudes, about as loudness grows
_FRAMES_S = 0.016, 0.032, 0.064
_LEAST_POWER, _LEAST_DISTANCE = 1e-7, 1e-5
_PHASE_SHARE = 0.25
_LOST_SPEECH = 0.3  # counts this much more than noise that is left
_KNEE_HZ, _TREBLE_FALL = 2000.0, 0.7  # the ear has fewer bands for each hertz above the knee
_PER_DB, _ENOUGH_DB = 0.001, 35.0  # the weight of the waveform's SNR, and where that ends
_CLIP_NORM, _WEIGHT_DECAY, _MOMENTUM = 1.0, 0.1, 0.95

_TRANSFORMS = [layers.STFT(RATE, frame_s) for frame_s in _FRAMES_S]


def loss(waves: Tensor, estimate: Tensor) -> Tensor:
    """The distance of compressed spectra at three resolutions, and a little of the SNR.

    `waves`, `(batch, 2, samples)`, holds the target, and the beam, which sets the level.
    """
    level = ops.std(waves[:, 1], -1, keepdims=True) + 1e-9
    target, estimate = waves[:, 0] / level, estimate / level
    distance = 0.0
    for stft in _TRANSFORMS:
        wanted, given = (_compressed(stft, x) for x in (target, estimate))
        size, real, imag = (x - y for x, y in zip(given, wanted, strict=True))
        cost = (1 - _PHASE_SHARE) * (size**2 + _LOST_SPEECH * ops.minimum(size, 0) ** 2)
        cost += _PHASE_SHARE * (real**2 + imag**2)
        weights = (1 + np.fft.rfftfreq(stft.frame, 1 / RATE) / _KNEE_HZ) ** -_TREBLE_FALL
        weights = (weights / weights.mean()).astype("float32")[:, None]
        distance += ops.mean(cost * weights, (1, 2)) / len(_TRANSFORMS)
    error = ops.mean((estimate - target) ** 2, -1) + 10 ** (-_ENOUGH_DB / 10)
    # The root gives nearly clean clips a say.
    return ops.sqrt(distance + _LEAST_DISTANCE) + _PER_DB * (10 * ops.log10(error) + _ENOUGH_DB)


def _compressed(stft: layers.STFT, audio: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The spectrum's size, and its real and imaginary parts."""
    spectrum = stft.call(audio[..., None] / stft.frame**0.5)[..., 0]
    real, imag = ops.real(spectrum), ops.imag(spectrum)
    power = real**2 + imag**2 + _LEAST_POWER
    gain = power ** ((_COMPRESSION - 1) / 2)
    return gain * ops.sqrt(power), gain * real, gain * imag


def filter_model(layer: layers.DeepFilter) -> keras.Model:
    """`layer` alone, as a model."""
    inputs = tuple(map(keras.Input, [(None,), (None,), (None, BINS), (CONTEXT,)]))
    return keras.Model(inputs, layer(list(inputs)), name="deep_filter")


def filter_task(
    layer: layers.DeepFilter,
    whole: keras.Model,
    training: Batches,
    validation: Batches,
    precision: Precision,
    anew: bool,
) -> Task:
    """Fit `layer`, and save `whole`, which holds it."""

    def build() -> keras.Model:
        model = filter_model(layers.DeepFilter(layer.widths, dtype_policy(precision)))
        if not anew:
            model.set_weights(layer.get_weights())
        return model

    def result(model: keras.Model) -> keras.Model:
        layer.set_weights(model.get_weights())
        return whole

    return Task(
        build,
        result,
        training,
        validation,
        loss,
        clip_norm=_CLIP_NORM,
        weight_decay=_WEIGHT_DECAY,
        score_start=not anew,
        momentum=_MOMENTUM,
    )
