"""The deterministic maximum-likelihood objective."""

import math
from typing import Any

import tensorflow as tf

from tfspatial.layers.algebra import power
from tfspatial.layers.base import SignalLayer, Tensor, like, register


@register
class DMLLogLikelihood(SignalLayer):
    """The deterministic log-likelihood of `P` microphones (Ahmad and Enzner, 2026).

        L = −Σ_t [P log π + log det Φ + e_tᴴ Φ⁻¹ e_t],   e_t = y_t − h_t ŝ_t

    Call it on `[spectrum, steering, speech, psd]`, the input and the outputs of `OnlineGEVD`,
    `MVDR` and `NoisePSD`. The layer adds the negative log-likelihood,
    per bin and frame, to the model's loss, so `model.fit` needs no labels. It hands `speech`,
    `(batch, bins, frames)`, on unchanged, which keeps it on the way to the model's output.

    Args:
        bounded: Also subtract `T log(mean_t ξ_t)`, where `ξ_t = |ŝ_t|² h_tᴴ Φ⁻¹ h_t`. The
            published likelihood grows without end as one `σ²` goes to zero. With this term it is
            the likelihood of factor analysis.
        robust: Give the error and the speech heavy tails, in place of either likelihood:
            `L = −Σ_t [P log π + log det Φ + P log(1 + e_tᴴ Φ⁻¹ e_t) + 2 log(1 + ξ_t)]`. This is
            bounded too, and loud frames count for little, so that less of the speech that `h`
            misses is taken for noise. It is not in the paper.
    """

    def __init__(self, bounded: bool = False, robust: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.bounded = bounded
        self.robust = robust

    def log_likelihood(self, inputs: list[Tensor]) -> Tensor:
        """The mean over the frames, for each bin: `(batch, bins)`."""
        spectrum, steering, speech, psd = inputs

        def whitened_power(vectors: Tensor) -> Tensor:
            return tf.linalg.matvec(power(vectors), 1 / psd)

        cost = tf.reduce_sum(tf.math.log(math.pi * psd), -1)
        misfit = whitened_power(spectrum - steering * speech[..., None])
        snr = power(speech) * whitened_power(steering)
        if self.robust:
            mics = tf.cast(tf.shape(psd)[-1], psd.dtype)
            cost += tf.reduce_mean(mics * tf.math.log1p(misfit) + 2 * tf.math.log1p(snr), -1)
        else:
            cost += tf.reduce_mean(misfit, -1)
            if self.bounded:
                cost += tf.math.log(tf.reduce_mean(snr, -1) + 1e-12)
        return -cost

    def call(self, inputs: list[Tensor]) -> Tensor:
        self.add_loss(-tf.reduce_mean(self.log_likelihood(inputs)))
        return inputs[2]

    def compute_output_spec(self, inputs: list[Tensor]) -> Tensor:
        return like(inputs[2])
