"""A small network that tells speech from what is left around it."""

from typing import Any

import keras
import tensorflow as tf

from tfspatial.layers.base import TINY, SignalLayer, Tensor, register
from tfspatial.layers.spectral.bands import Bands
from tfspatial.layers.spectral.units import bins_in

# The network sees 0 to 8 kHz of 64 ms frames as 256 bands: single bins up to 3 kHz, where the
# harmonics are, and five bins a band above.
_POOLED = 5
_BANDS = Bands((3000, 1), (8000, _POOLED))
BINS, BANDS = _BANDS.bins, _BANDS.count
_GROUP = 4  # neighbouring bands that share one position of the convolutions
_TOP_BANDS = bins_in(1875) // _POOLED  # those whose mask serves above 8 kHz,
_HIGH_BINS = bins_in(250)  # where this many bins share a Wiener gain

# The feature scalings, on which the trained weights depend.
_SNR_SCALE, _SNR_FLOOR, _SNR_CEILING = 0.4, 0.1, 1e6
_SHAPE_SCALE, _SHAPE_FLOOR = 0.2, 1e-6


def to_bands(values: Tensor) -> Tensor:
    """Pool `(batch, bins, frames)` into `(batch, BANDS, frames)`, with zeros for absent bins."""
    missing = tf.maximum(BINS - tf.shape(values)[1], 0)
    padded = tf.pad(values[:, :BINS], [[0, 0], [0, missing], [0, 0]])
    return _BANDS.pool(tf.ensure_shape(padded, (None, BINS, None)))


def to_bins(mask: Tensor, snr: Tensor) -> Tensor:
    """Spread a mask over the bins of `snr`, which is each point's power over the noise.

    Above 8 kHz a bin takes the mean of the top bands, times a Wiener gain of its own.
    """
    high = high_gains(snr[:, BINS:]) * tf.reduce_mean(mask[:, -_TOP_BANDS:], 1, keepdims=True)
    return tf.concat([tf.gather(mask, _BANDS.band_of, axis=1)[:, : tf.shape(snr)[1]], high], 1)


def high_gains(snr: Tensor) -> Tensor:
    """A Wiener gain for each 250 Hz of `snr`, the power over the noise, and in its shape."""
    batch, bins, frames = tf.unstack(tf.shape(snr))
    snr = tf.pad(snr, [[0, 0], [0, -bins % _HIGH_BINS], [0, 0]])
    snr = tf.reshape(snr, [batch, tf.shape(snr)[1] // _HIGH_BINS, _HIGH_BINS, frames])
    gains = 1 - 1 / tf.maximum(tf.reduce_mean(snr, 2), 1.0)
    return tf.gather(gains, tf.range(bins) // _HIGH_BINS, axis=1)


def log_features(snrs: list[Tensor], spectrum_power: Tensor, extra: list[Tensor]) -> Tensor:
    """Stack what `SpeechMask` reads. None of it depends on the level.

    Args:
        snrs: Powers over the noise, each `(batch, bins, frames)`.
        spectrum_power: The spectrum's shape, on any scale.
        extra: Scalars, or `(batch, BANDS, frames)`, to pass on as they are.
    """
    shape = to_bands(spectrum_power)
    shape /= tf.reduce_mean(shape, (1, 2), keepdims=True) + TINY
    features = [
        _SNR_SCALE * tf.math.log(tf.minimum(to_bands(snr), _SNR_CEILING) + _SNR_FLOOR)
        for snr in snrs
    ]
    features.append(_SHAPE_SCALE * tf.math.log(shape + _SHAPE_FLOOR) + 1)
    # Stacking on the last axis takes longer than stacking on another and transposing.
    stacked = tf.stack(features + [tf.broadcast_to(x, tf.shape(shape)) for x in extra], 2)
    return tf.transpose(stacked, [0, 1, 3, 2])


@register
class SpeechMask(SignalLayer):
    """Map `(batch, BANDS, frames, features)` to `(batch, BANDS, frames, masks)`, from 0 to 1.

    Convolutions over neighbouring bands and frames sit on both sides of a narrow path that
    sees the whole spectrum and 63 frames.

    Args:
        width: Channels of the convolutions. The whole-spectrum path has three times as many.
        masks: How many it gives.
    """

    def __init__(self, width: int = 32, masks: int = 1, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.width = width
        self.masks = masks

    def build(self, input_shape: Any) -> None:
        width, wide, given = self.width, 3 * self.width, _GROUP * input_shape[-1]
        positions = BANDS // _GROUP
        shapes = {
            "read": (3, 1, given, width),
            "local": (3, 3, width, width),
            "narrow": (1, 1, width, 4),
            "gather": (1, 1, positions * 4, wide),
            **{f"time{k}": (1, 1, 3 * wide, wide) for k in range(5)},
            "spread": (1, 1, wide, positions * 4),
            "widen": (1, 1, 4, width),
            "merge": (3, 3, width, width),
            "refine": (1, 1, width + given, width),
            "write": (1, 1, width, _GROUP * self.masks),
        }
        self.kernels = {k: self.add_weight(s, name=f"{k}_kernel") for k, s in shapes.items()}
        self.biases = {
            k: self.add_weight(s[-1:], "zeros", name=f"{k}_bias") for k, s in shapes.items()
        }
        self.position = self.add_weight((positions, width), "zeros", name="position")

    def call(self, features: Tensor) -> Tensor:
        def conv(name: str, x: Tensor) -> Tensor:
            return tf.nn.bias_add(tf.nn.conv2d(x, self.kernels[name], 1, "SAME"), self.biases[name])

        relu, positions = tf.nn.relu, BANDS // _GROUP
        batch, frames = tf.shape(features)[0], tf.shape(features)[2]
        given = tf.transpose(features, [0, 2, 1, 3])
        given = tf.reshape(given, [batch, frames, positions, self.kernels["read"].shape[2]])
        x = relu(conv("read", given) + self.position)
        x += relu(conv("local", x))

        whole = tf.reshape(conv("narrow", x), [batch, frames, 1, positions * 4])
        whole = relu(conv("gather", whole))
        for k in range(5):
            padded = tf.pad(whole, [[0, 0], [2**k, 2**k], [0, 0], [0, 0]])
            context = tf.concat(
                [padded[:, : -(2 ** (k + 1))], whole, padded[:, 2 ** (k + 1) :]], -1
            )
            whole += relu(conv(f"time{k}", context))
        x += conv("widen", tf.reshape(conv("spread", whole), [batch, frames, positions, 4]))

        x += relu(conv("merge", x))
        logits = conv("write", relu(conv("refine", tf.concat([x, given], -1))))
        logits = tf.reshape(tf.cast(logits, tf.float32), [batch, frames, BANDS, self.masks])
        return tf.transpose(tf.sigmoid(logits), [0, 2, 1, 3])

    def compute_output_spec(self, features: Tensor) -> Tensor:
        return keras.KerasTensor((*features.shape[:3], self.masks))
