"""Talkers as a mixture of complex Watson distributions over the whitened spectrum.

A talker is a unit vector `h` in each bin, and has a share of each frame. The shares are the same
in all bins, which ties a talker's bins together (Ito, Araki and Nakatani, 2013). Here vectors are
`(batch, talkers, bins, mics)`, and what has a value at each point is `(batch, talkers, bins,
frames)`.
"""

from typing import NamedTuple

import tensorflow as tf

from tfspatial.layers.algebra import (
    apply_weights,
    energy,
    power,
    scale,
    to_complex,
    weighted_covariance,
    whitening,
)
from tfspatial.layers.base import TINY, Tensor
from tfspatial.layers.beamforming.gevd import principal_vector

_CONCENTRATION = 8.0  # of the distributions, in log odds for a perfect fit
_FRAME_CONCENTRATION = 10.0  # the same, for a frame's mean fit
_RELIABLE_SNR = 2.5  # per microphone: a point's direction then counts by half
_LEAST_CLAIM = 1e-3  # keeps a talker defined who leads in no frame

_RARE = 0.1  # a direction with less of the points than this is not yet a talker's
_ITERATIONS = 8  # for the distinct vectors, whose eigenvalues lie close together


class Points(NamedTuple):
    """The points of a spectrum, as the mixture sees them."""

    direction: Tensor  # unit vectors `u`, (batch, bins, frames, mics)
    weight: Tensor  # how much each says of a talker, (batch, 1, bins, frames)
    snr: Tensor  # (batch, 1, bins, frames)

    @classmethod
    def of(cls, spectrum: Tensor, noise: Tensor, presence: Tensor) -> Points:
        white = apply_weights(spectrum, whitening(noise)[1])
        snr, mics = energy(white), tf.cast(tf.shape(white)[-1], tf.float32)
        weight = tf.square(presence) * snr / (snr + _RELIABLE_SNR * mics)
        return cls(scale(white, tf.math.rsqrt(snr + TINY)), weight[:, None], snr[:, None])

    def fit(self, vectors: Tensor) -> Tensor:
        """`|hᴴu|²`: the share of each point's power that a talker's beam takes."""
        beams = apply_weights(self.direction, tf.transpose(vectors, [0, 2, 3, 1]))
        return tf.transpose(power(beams), [0, 3, 1, 2])

    def vectors(self, masks: Tensor) -> Tensor:
        """The principal vector of the points under each talker's mask."""
        return principal_vector(weighted_covariance(self.direction[:, None], self.weight * masks))

    def distinct_vectors(self, masks: Tensor) -> Tensor:
        """The same, against the mean of all: what a talker has more of than the others have.

        So a talker is found in the bins where another is louder even in their own frames.
        """
        weights = self.weight * masks
        weights /= tf.reduce_sum(weights, -1, keepdims=True) + TINY
        own = weighted_covariance(self.direction[:, None], weights)
        usual = tf.reduce_mean(own, 1, keepdims=True)
        root, whiten = whitening(usual + _RARE * tf.eye(tf.shape(own)[-1], dtype=own.dtype))
        vectors = principal_vector(tf.matmul(whiten, own @ whiten, adjoint_a=True), _ITERATIONS)
        vectors = tf.linalg.matvec(root, vectors)
        return vectors * to_complex(tf.math.rsqrt(energy(vectors) + TINY))[..., None]

    def by_frame(self, values: Tensor) -> Tensor:
        """Weighted sums over the bins, `(batch, talkers, frames)`."""
        return tf.reduce_sum(self.weight * values, 2)


def margin(values: Tensor) -> Tensor:
    """By how much each talker, on axis 1, is ahead of the best other. Negative if behind."""
    best = tf.reduce_max(values, 1, keepdims=True)
    first = tf.cast(values >= best, tf.float32)
    second = tf.reduce_max(values * (1 - first), 1, keepdims=True)
    untied = tf.cast(tf.reduce_sum(first, 1, keepdims=True) < 2, tf.float32)
    return values - best + first * untied * (best - second)


def claims(scores: Tensor) -> Tensor:
    """How clearly each frame is a talker's own, from mean fits: `(batch, talkers, 1, frames)`."""
    return (tf.nn.relu(margin(scores)) + _LEAST_CLAIM * scores)[:, :, None]


def posterior(fit: Tensor, scores: Tensor) -> Tensor:
    """The chance that a point is each talker's, given its fit and that of its frame."""
    odds = tf.exp(_CONCENTRATION * fit + _FRAME_CONCENTRATION * scores[:, :, None])
    return odds / tf.reduce_sum(odds, 1, keepdims=True)
