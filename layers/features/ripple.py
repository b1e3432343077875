"""A place's fingerprint: the fine ripple that a room puts on the spectrum."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf
from scipy import fft

from tfspatial.layers.algebra import power
from tfspatial.layers.base import TINY, SignalLayer, Tensor, register

BINS = 1025  # 0 to 2 kHz of frames that last 512 ms. Higher up, 5 cm of movement changes it all.
POINTS = 640  # of a fingerprint, evenly from 0 to 2 kHz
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
    """`v = ln P − box(ln P)`, less the ripple of the noise.

    Call it on a spectrum with 512 ms frames. Returns `(batch, 1025, frames, mics)`, with zeros
    for digital silence. A fan has a place too, and its ripple would make all talkers alike.
    """

    def call(self, spectrum: Tensor) -> Tensor:
        strength = power(spectrum[:, :BINS])
        strength = tf.math.divide_no_nan(strength, tf.reduce_mean(strength, (1, 2), keepdims=True))
        nonsilent = tf.cast(tf.reduce_mean(strength, 1, keepdims=True) > 1e-10, tf.float32)
        box = _box(BINS, 65)
        ripple = _along_bins(np.eye(BINS) - box, tf.math.log(strength + 1e-12)) * nonsilent

        smooth = _along_bins(box[::16], strength)  # every 16th bin says it all
        ranked = tf.sort(tf.transpose(tf.where(nonsilent > 0, smooth, _LAST), [0, 3, 1, 2]))
        rank = tf.cast(0.05 * tf.reduce_sum(nonsilent[:, 0], 1), tf.int32)
        floor = tf.transpose(tf.gather(ranked, rank, axis=3, batch_dims=2), [0, 2, 1])[:, :, None]
        noisy = floor / tf.maximum(smooth + TINY, floor) * nonsilent
        weights = noisy**8
        noisy, weights = (
            tf.gather(x, (np.arange(BINS) + 8) // 16, axis=1) for x in (noisy, weights)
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
        echoes = _along_bins(fft.irfft(np.eye(BINS), axis=0)[16:POINTS], ripple)
        echoes *= tf.math.rsqrt(_along_bins(_box(POINTS - 16, 33), tf.square(echoes)) + 1e-12)
        batch, lags, frames, mics = tf.unstack(tf.shape(echoes))
        pairs = tf.reshape(echoes[:, :, : frames // 2 * 2], [batch, lags, frames // 2, 2 * mics])
        blocks = tf.add_n(tf.split(pairs, 2, -1))
        blocks *= tf.math.rsqrt(tf.reduce_mean(tf.square(blocks), 2, keepdims=True) + 1e-12)
        blocks = tf.math.l2_normalize(blocks, 1)
        return _along_bins(fft.idct(np.eye(POINTS), norm="ortho", axis=0)[:, 16:], blocks)

    def compute_output_spec(self, ripple: Tensor) -> Tensor:
        return keras.KerasTensor((ripple.shape[0], POINTS, None, ripple.shape[3]))


@register
class PairDelays(SignalLayer):
    """GCC-PHAT between each microphone and the next, the last closing the ring.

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
            lags = np.arange(-self.reach, self.reach + 1) % (2 * BINS - 2)
            return tf.transpose(
                tf.gather(tf.signal.irfft(cross, [2 * BINS - 2]), lags, axis=3), [0, 3, 1, 2]
            )

        batch, _, frames, mics = tf.unstack(tf.shape(spectrum))
        return tf.cond(
            mics > 1, correlate, lambda: tf.zeros([batch, 2 * self.reach + 1, frames, 1])
        )

    def compute_output_spec(self, spectrum: Tensor) -> Tensor:
        return keras.KerasTensor((spectrum.shape[0], 2 * self.reach + 1, *spectrum.shape[2:]))
