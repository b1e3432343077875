"""A place's fingerprint: the fine ripple that a room puts on the spectrum."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf
from scipy import fft

from tfspatial.layers.algebra import correlation_at, power
from tfspatial.layers.base import TINY, SignalLayer, Tensor, register
from tfspatial.layers.spectral.units import steps_in

_BIN_HZ, _TOP_HZ = 1 / 0.512, 2000  # higher up, 5 cm of movement changes it all
BINS = round(_TOP_HZ / _BIN_HZ) + 1
_LAG_S = 0.5 / _TOP_HZ
# The echoes that a fingerprint keeps. It has that many points, evenly from 0 to 2 kHz.
_EARLIEST, POINTS = steps_in(0.004, _LAG_S), steps_in(0.16, _LAG_S)
_PITCH_LAGS = steps_in(0.008, _LAG_S) + 1  # over which the echoes' level is evened out
_BROAD_BINS = round(127 / _BIN_HZ)  # what varies more slowly is no ripple
_NOISE_STEP = 16  # bins: once smoothed, every so many say it all
_NOISE_QUANTILE, _NOISE_EXPONENT = 0.05, 8  # of the frames; and how sharply those are preferred
_SILENT_POWER, _FLOOR = 1e-10, 1e-12  # of the mean
_LAST = 1e12  # above any power, so that digital silence ranks last


def _box(size: int, width: int) -> np.ndarray:
    """The matrix of a centred moving average."""
    near = np.abs(np.arange(size)[:, None] - np.arange(size)) <= width // 2
    return (near / near.sum(axis=1, keepdims=True)).astype("float32")


def _along_bins(matrix: np.ndarray, values: Tensor) -> Tensor:
    batch, bins, frames, mics = tf.unstack(tf.shape(values))
    product = tf.constant(matrix, tf.float32)[None] @ tf.reshape(
        values, [batch, bins, frames * mics]
    )
    return tf.reshape(product, [batch, len(matrix), frames, mics])


@register
class SpectralRipple(SignalLayer):
    """The fine structure of the log power spectrum, less that of the noise.

        v = ln P − its mean over the 127 Hz around

    Call it on a spectrum with 512 ms frames. Returns `(batch, 1025, frames, mics)`, with zeros
    for digital silence. A fan has a place too, and its ripple would make all talkers alike.
    """

    def call(self, spectrum: Tensor) -> Tensor:
        strength = power(spectrum[:, :BINS])
        strength = tf.math.divide_no_nan(strength, tf.reduce_mean(strength, (1, 2), keepdims=True))
        nonsilent = tf.cast(tf.reduce_mean(strength, 1, keepdims=True) > _SILENT_POWER, tf.float32)
        box = _box(BINS, _BROAD_BINS)
        ripple = _along_bins(np.eye(BINS) - box, tf.math.log(strength + _FLOOR)) * nonsilent

        smooth = _along_bins(box[::_NOISE_STEP], strength)
        ranked = tf.sort(tf.transpose(tf.where(nonsilent > 0, smooth, _LAST), [0, 3, 1, 2]))
        rank = tf.cast(_NOISE_QUANTILE * tf.reduce_sum(nonsilent[:, 0], 1), tf.int32)
        floor = tf.transpose(tf.gather(ranked, rank, axis=3, batch_dims=2), [0, 2, 1])[:, :, None]
        noisy = floor / tf.maximum(smooth + TINY, floor) * nonsilent
        weights = noisy**_NOISE_EXPONENT
        noisy, weights = (
            tf.gather(x, (np.arange(BINS) + _NOISE_STEP // 2) // _NOISE_STEP, axis=1)
            for x in (noisy, weights)
        )
        own = tf.reduce_sum(weights * ripple, 2, keepdims=True)
        return ripple - noisy * tf.math.divide_no_nan(
            own, tf.reduce_sum(weights * noisy, 2, keepdims=True)
        )

    def compute_output_spec(self, spectrum: Tensor) -> Tensor:
        return keras.KerasTensor((spectrum.shape[0], BINS, *spectrum.shape[2:]))


@register
class Fingerprint(SignalLayer):
    """Keep the ripple of echoes 4 to 160 ms late, and flatten the peaks that pitch makes.

    Call it on `SpectralRipple`'s output. Returns `(batch, 640, frames // 2, mics)` at unit
    length, back on a frequency axis, so that bands can be compared apart: a low band's ripple
    outlasts a larger movement.
    """

    def call(self, ripple: Tensor) -> Tensor:
        echoes = _along_bins(fft.irfft(np.eye(BINS), axis=0)[_EARLIEST:POINTS], ripple)
        echoes *= tf.math.rsqrt(
            _along_bins(_box(POINTS - _EARLIEST, _PITCH_LAGS), tf.square(echoes)) + _FLOOR
        )
        batch, lags, frames, mics = tf.unstack(tf.shape(echoes))
        pairs = tf.reshape(echoes[:, :, : frames // 2 * 2], [batch, lags, frames // 2, 2 * mics])
        blocks = tf.add_n(tf.split(pairs, 2, -1))
        blocks *= tf.math.rsqrt(tf.reduce_mean(tf.square(blocks), 2, keepdims=True) + _FLOOR)
        blocks = tf.math.l2_normalize(blocks, 1)
        return _along_bins(fft.idct(np.eye(POINTS), norm="ortho", axis=0)[:, _EARLIEST:], blocks)

    def compute_output_spec(self, ripple: Tensor) -> Tensor:
        return keras.KerasTensor((ripple.shape[0], POINTS, None, ripple.shape[3]))


@register
class PairDelays(SignalLayer):
    """GCC-PHAT between each microphone and the next, the last closing the ring.

        r_pq(τ) = inverse Fourier transform of y_p y_q* / |y_p y_q*|,  from 0 to 2 kHz

    Call it on a spectrum with 512 ms frames. Returns `(batch, lags, frames, mics)`, for lags
    of 0.25 ms from `−reach` to `reach`.

    Args:
        reach: In steps of 0.25 ms.
    """

    def __init__(self, reach: int = 160, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.reach = reach

    def call(self, spectrum: Tensor) -> Tensor:
        spectrum = spectrum[:, :BINS]

        def correlate() -> Tensor:
            cross = tf.transpose(
                tf.sign(spectrum * tf.math.conj(tf.roll(spectrum, -1, 3))), [0, 2, 3, 1]
            )
            lags = tf.range(-self.reach, self.reach + 1)
            return tf.transpose(correlation_at(cross, lags, 2 * BINS - 2), [0, 3, 1, 2])

        batch, _, frames, mics = tf.unstack(tf.shape(spectrum))
        return tf.cond(
            mics > 1, correlate, lambda: tf.zeros([batch, 2 * self.reach + 1, frames, 1])
        )

    def compute_output_spec(self, spectrum: Tensor) -> Tensor:
        return keras.KerasTensor((spectrum.shape[0], 2 * self.reach + 1, *spectrum.shape[2:]))
