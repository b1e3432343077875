"""GEVD that follows the talkers."""

from typing import Any

import keras
import tensorflow as tf

from tfspatial.layers.algebra import (
    apply_weights,
    diagonal,
    energy,
    interleave,
    pair,
    segments,
    to_complex,
    weighted_covariance,
    whitening,
)
from tfspatial.layers.base import TINY, SignalLayer, Tensor, register
from tfspatial.layers.beamforming.gevd import principal_vector
from tfspatial.layers.chains.weighted.speech_level import by_segment, speech_frames

_ONE_PLACE = 0.85  # of the speech, that each segment of speech must be like
_PAUSE = 0.2  # a segment with less speech than this
_LEAST_MASK = 1e-3
_COMPRESSION = 0.1  # loud points count for less than their power, so that a few do not decide alone
_NOISE_REMOVED = 0.8  # from the diagonal, which widens the gap that the iteration works on


def segment_covariances(
    spectrum: Tensor, noise: Tensor, presence: Tensor, segment: int
) -> tuple[Tensor, Tensor]:
    """Each segment's whitened speech covariance, and its mean speech power over the noise."""
    white = apply_weights(spectrum, whitening(noise)[1])
    total = energy(white)
    weights = (tf.square(presence) + _LEAST_MASK) * tf.math.rsqrt(tf.sqrt(1 + _COMPRESSION * total))
    speech = tf.reduce_mean(segments(tf.square(presence) * total, segment), -1)
    return weighted_covariance(segments(white, segment), segments(weights, segment)), speech


@register
class TrackingGEVD(SignalLayer):
    """One steering vector a segment, from all the segments whose sound came from the same place.

        h_i = Φ v_i,   where (Σ_j a_ij R_j) v_i = λ_max Φ v_i

    `R_j` is a segment's speech covariance, `a` the affinity and `Φ` the noise covariance.
    With one talker this is the plain GEVD of the whole input. With several, each gets a filter
    from their own turns alone.

    Call it on `[spectrum, noise, presence, affinity]`: the inputs and the output of
    `PlaceAffinity`. Returns:

    - `steering`, `(batch, bins, segments, mics)`, scaled so that `hᴴ Φ⁻¹ h = 1`;
    - `snr`, `(batch, bins, segments)`: the talker's mean power over the noise.

    Args:
        segment: Frames in a segment.
        shortcut: If all the speech came from one place, solve once, for the pauses too.
    """

    def __init__(self, segment: int = 8, shortcut: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.segment = segment
        self.shortcut = shortcut

    def call(self, inputs: list[Tensor]) -> tuple[Tensor, Tensor]:
        spectrum, noise, presence, affinity = inputs

        def tracked() -> tuple[Tensor, Tensor]:
            return self._pooled(spectrum, noise, presence, affinity, self.segment)

        def fixed() -> tuple[Tensor, Tensor]:
            whole = self._pooled(
                spectrum, noise, presence, affinity[:, :1, :1], tf.shape(spectrum)[2]
            )
            steering, snr = (
                tf.gather(x, tf.zeros_like(affinity[0, 0], tf.int32), axis=2) for x in whole
            )
            return steering, snr

        return (
            tf.cond(self._one_place(presence, affinity), fixed, tracked)
            if self.shortcut
            else tracked()
        )

    def _one_place(self, presence: Tensor, affinity: Tensor) -> Tensor:
        speech = by_segment(speech_frames(presence), self.segment)
        reach = tf.linalg.matvec(affinity, speech) / (tf.reduce_sum(speech, 1, True) + TINY)
        return tf.reduce_all((reach > _ONE_PLACE) | (speech < _PAUSE))

    def _pooled(
        self, spectrum: Tensor, noise: Tensor, presence: Tensor, affinity: Tensor, segment: Tensor
    ) -> tuple[Tensor, Tensor]:
        local, speech = segment_covariances(spectrum, noise, presence, segment)
        batch, bins, count, mics, _ = tf.unstack(tf.shape(local))
        share = affinity / tf.reduce_sum(affinity, -1, keepdims=True)
        pooled = share[:, None] @ interleave(tf.reshape(local, [batch, bins, count, mics * mics]))
        pooled = tf.reshape(pair(pooled), [batch, bins, count, mics, mics])
        values = diagonal(pooled)
        values -= _NOISE_REMOVED * tf.reduce_min(values, -1, keepdims=True)
        beam = principal_vector(tf.linalg.set_diag(pooled, to_complex(values)))
        steering = tf.matmul(beam, tf.linalg.cholesky(noise), transpose_b=True)
        return steering, tf.matmul(speech, share, transpose_b=True)

    def compute_output_spec(self, inputs: list[Tensor]) -> tuple[Tensor, Tensor]:
        batch, bins, _, mics = inputs[0].shape
        steering = keras.KerasTensor((batch, bins, None, mics), "complex64")
        return steering, keras.KerasTensor((batch, bins, None))
