"""The noise covariance, read where the beamformer hears little."""

import math
from typing import Any

import tensorflow as tf

from tfspatial.layers.algebra import (
    apply_weights,
    diagonal,
    diagonal_loading,
    energy,
    neighbourhood,
    power,
    to_complex,
    weighted_covariance,
    whitening,
)
from tfspatial.layers.base import TINY, SignalLayer, Tensor, like, register
from tfspatial.layers.beamforming.gevd import principal_vector

_BINS, _FRAMES = 5, 3  # of a point's neighbourhood: 80 Hz by 100 ms in the default chain
_FIRST_LOADING = 1e-4
_FIRST_SHARE = 0.75  # of what the other microphones cannot predict: the first guess at the noise
_LEAST_MASK = 0.01
_IN_BEAM = 0.3  # the beam's share of a point's level, if there is a noise mask
_BIN_FLOOR, _CHANNEL_FLOOR = 1e-5, 1e-7  # of the bin's strongest channel, and of the mean power
_COHERENCE_BINS = 3


def beam_and_total(spectrum: Tensor, covariance: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
    """Each point's power in the principal GEVD beam, and in all directions, over the noise."""
    _, whiten = whitening(noise)
    white = apply_weights(spectrum, whiten)
    beam = principal_vector(tf.matmul(whiten, covariance @ whiten, adjoint_a=True))
    return power(apply_weights(white, beam[..., None])[..., 0]), energy(white)


@register
class WeightedNoise(SignalLayer):
    """Estimate the full noise covariance `Φ` from speech and noise together.

        Φ = Σ_t w_t y_t y_tᴴ / Σ_t w_t,   w = 1 / max(m, knee)^exponent

    Speech is sparse, so most points hold noise alone. `m` is the power over the last round's noise
    in the point's neighbours: 3 frames by 5 bins, less the point itself, whose own noise must not
    set its weight. That power is read in the GEVD beam, and in all directions, where a second
    talker shows.

    Call it on a spectrum, `(batch, bins, frames, mics)`, or on `[spectrum, noise_mask]`. The mask,
    `(batch, bins, frames)`, scales the weights by its fourth power. Returns `(batch, bins, mics,
    mics)`.

    Args:
        iterations: Rounds of weighting.
        knee: Below this `m`, all points count alike.
        exponent: How fast the weight falls above it.
        loading: Diagonal loading, as a share of the diagonal, against errors in the steering.
        shrinkage: Clear the off-diagonals unless their coherence is this many times what
            chance gives. Microphones' own noises are independent, and false coherence costs.
    """

    def __init__(
        self,
        iterations: int = 4,
        *,
        knee: float = 1.0,
        exponent: int = 2,
        loading: float = 0.02,
        shrinkage: float = 0.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if iterations < 1:
            raise ValueError(f"Expected at least one iteration. Received: {iterations}")
        self.iterations = iterations
        self.knee = knee
        self.exponent = exponent
        self.loading = loading
        self.shrinkage = shrinkage

    def call(self, inputs: Tensor | list[Tensor]) -> Tensor:
        spectrum, noise_mask = inputs if isinstance(inputs, list | tuple) else (inputs, None)
        mics = tf.cast(tf.shape(spectrum)[-1], tf.float32)
        nonsilent = tf.cast(energy(spectrum) > 0, tf.float32)  # digital silence is not noise
        neighbours = tf.maximum(neighbourhood(nonsilent[:, :1], 1, _FRAMES) * _BINS - 1, 1.0)
        covariance = _mean_covariance(spectrum, nonsilent, _FIRST_LOADING)
        if noise_mask is None:
            prior = nonsilent
            noise = tf.linalg.diag(to_complex(_FIRST_SHARE / diagonal(tf.linalg.inv(covariance))))
        else:
            prior = nonsilent * tf.square(tf.square(noise_mask + _LEAST_MASK))
            noise = _mean_covariance(spectrum, prior, self.loading)
        for _ in range(self.iterations):
            beam, total = beam_and_total(spectrum, covariance, noise)
            # Without the network's help, either sign of speech must be enough.
            level = (
                tf.maximum(beam, total / mics)
                if noise_mask is None
                else _IN_BEAM * beam + (1 - _IN_BEAM) * total / mics
            )
            around = (neighbourhood(level, _BINS, _FRAMES) - level) / neighbours
            weights = prior / math.prod([tf.maximum(around, self.knee)] * self.exponent)
            noise = _mean_covariance(spectrum, weights, self.loading)
        return _shrunk(noise, weights, self.shrinkage) if self.shrinkage else noise

    def compute_output_spec(self, inputs: Tensor | list[Tensor]) -> Tensor:
        return like(inputs[0] if isinstance(inputs, list | tuple) else inputs, 0, 1, 3, 3)


def _mean_covariance(spectrum: Tensor, weights: Tensor, loading: float) -> Tensor:
    covariance = weighted_covariance(spectrum, weights / (tf.reduce_sum(weights, -1, True) + TINY))
    # A channel's empty band holds only leakage, which whitening would blow up.
    values = diagonal(covariance)
    floor = _BIN_FLOOR * tf.reduce_max(values, -1, True)
    floor += _CHANNEL_FLOOR * tf.reduce_mean(values, (1, 2), True)
    return diagonal_loading(tf.linalg.set_diag(covariance, to_complex(values + floor)), loading)


def _shrunk(noise: Tensor, weights: Tensor, times: float) -> Tensor:
    """Scale the off-diagonals by the share of their coherence that chance does not explain."""
    mics = tf.cast(tf.shape(noise)[-1], tf.float32)
    values = diagonal(noise)
    unit = to_complex(tf.math.rsqrt(values))
    coherence = tf.reduce_sum(power(noise * unit[..., None] * unit[..., None, :]), (2, 3)) - mics
    shares = weights / (tf.reduce_sum(weights, -1, True) + TINY)
    by_chance = times * mics * (mics - 1) * tf.reduce_sum(tf.square(shares), -1)
    coherence, by_chance = (
        neighbourhood(x[..., None], _COHERENCE_BINS, 1) for x in (coherence, by_chance)
    )
    kept = 1 - tf.square(by_chance / tf.maximum(coherence, by_chance + TINY))
    return tf.linalg.set_diag(noise * to_complex(kept[..., None]), to_complex(values))
