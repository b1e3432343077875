"""The classic beamformers, from the covariances of speech and noise."""

from typing import Any

import keras
import tensorflow as tf

from tfspatial.layers.algebra import (
    apply_weights,
    diagonal,
    diagonal_loading,
    energy,
    to_complex,
    whitening,
)
from tfspatial.layers.base import SignalLayer, Tensor, like, register

_SQUARINGS = 8  # as good as 256 power iterations
_FAINT = 1e-10  # of the noise: less speech than this gives no beam


def _trace(matrix: Tensor) -> Tensor:
    return tf.reduce_sum(diagonal(matrix), -1, keepdims=True)


def _at_unit_noise(speech: Tensor, noise: Tensor, loading: float) -> tuple[Tensor, Tensor]:
    """Load the noise, and scale both so that no level overflows a gradient."""
    noise = diagonal_loading(noise, loading)
    unit = to_complex(1 / tf.stop_gradient(_trace(noise)))[..., None]
    return speech * unit, noise * unit


def _principal(speech: Tensor, noise: Tensor, reference: int) -> tuple[Tensor, Tensor]:
    """The principal generalised eigenvector `v`, and `Φ_n v`, which is real at the reference.

    Repeated squaring has a gradient where eigenvalues are equal, which `eigh` has not.
    """
    root, whiten = whitening(noise)
    projector = tf.matmul(whiten, speech @ whiten, adjoint_a=True)
    projector += _FAINT * tf.eye(tf.shape(noise)[-1], dtype=noise.dtype)
    for _ in range(_SQUARINGS):
        projector *= to_complex(1 / _trace(projector))[..., None]
        projector = projector @ projector
    white = tf.linalg.matvec(projector, tf.math.conj(root[..., reference, :]))
    white *= to_complex(tf.math.rsqrt(energy(white) + _FAINT**2))[..., None]
    return tf.linalg.matvec(whiten, white), tf.linalg.matvec(root, white)


class _Beamformer(SignalLayer):
    """Gives weights from its last `given` inputs, and applies them if a spectrum comes first."""

    given = 2

    def weights_of(self, *statistics: Tensor) -> Tensor:
        raise NotImplementedError

    def call(self, inputs: Tensor | list[Tensor]) -> Tensor:
        inputs = keras.tree.flatten(inputs)
        weights = self.weights_of(*inputs[-self.given :])
        if len(inputs) == self.given:
            return weights
        return apply_weights(inputs[0], weights[..., None])[..., 0]

    def compute_output_spec(self, inputs: Tensor | list[Tensor]) -> Tensor:
        return like(keras.tree.flatten(inputs)[0], 0, 1, 2)


class _FromCovariances(_Beamformer):
    def __init__(self, reference: int = 0, loading: float = 1e-4, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.reference = reference
        self.loading = loading


@register
class SoudenMVDR(_FromCovariances):
    """The MVDR beamformer that needs no steering vector (Souden, Benesty and Affes, 2010).

        w = Φ_n⁻¹ Φ_s u / tr(Φ_n⁻¹ Φ_s)

    Call it on `[spectrum, speech, noise]`, the last two from `SpatialCovariance`. Returns `wᴴy`,
    `(batch, bins, frames)`. Without the spectrum it returns `w`, `(batch, bins, mics)`.

    Args:
        reference: The microphone that `u` picks, at which the speech is heard.
        loading: Diagonal loading: the share by which the diagonal of `Φ_n` is raised.

    Example:
        >>> covariance = keras.Input((513, 4, 4), dtype="complex64")
        >>> SoudenMVDR()([covariance, covariance]).shape
        (None, 513, 4)
    """

    def weights_of(self, *statistics: Tensor) -> Tensor:
        speech, noise = _at_unit_noise(statistics[0], statistics[1], self.loading)
        ratio = tf.linalg.solve(noise, speech)
        return ratio[..., self.reference] * to_complex(1 / (_trace(ratio) + _FAINT))


@register
class GEV(_FromCovariances):
    """The beamformer of the highest SNR, with blind analytic normalisation (Warsitz and
    Haeb-Umbach, 2007).

        w = v · √(vᴴ Φ_n Φ_n v / P) / (vᴴ Φ_n v),  where Φ_s v = λ_max Φ_n v

    `P` counts the microphones. The speech gets the phase that it has at the reference. Inputs,
    outputs and arguments are those of `SoudenMVDR`.

    Example:
        >>> covariance = keras.Input((513, 4, 4), dtype="complex64")
        >>> GEV()([covariance, covariance]).shape
        (None, 513, 4)
    """

    def weights_of(self, *statistics: Tensor) -> Tensor:
        speech, noise = _at_unit_noise(statistics[0], statistics[1], self.loading)
        vector, transfer = _principal(speech, noise, self.reference)
        mics = tf.cast(tf.shape(vector)[-1], tf.float32)
        return vector * to_complex(tf.sqrt(energy(transfer) / mics + _FAINT**2))[..., None]


@register
class MultichannelWiener(_FromCovariances):
    """The speech-distortion-weighted multichannel Wiener filter (Doclo and colleagues, 2007).

        w = (Φ_s + μ Φ_n)⁻¹ Φ_s u

    Inputs, outputs and the first two arguments are those of `SoudenMVDR`.

    Args:
        mu: 1 gives the least squared error. More removes more noise, and distorts more.

    Example:
        >>> covariance = keras.Input((513, 4, 4), dtype="complex64")
        >>> MultichannelWiener(mu=3)([covariance, covariance]).shape
        (None, 513, 4)
    """

    def __init__(
        self, reference: int = 0, loading: float = 1e-4, mu: float = 1.0, **kwargs: Any
    ) -> None:
        super().__init__(reference, loading, **kwargs)
        self.mu = mu

    def weights_of(self, *statistics: Tensor) -> Tensor:
        speech, noise = statistics
        speech, both = _at_unit_noise(speech, speech + self.mu * noise, self.loading)
        return tf.linalg.solve(both, speech[..., self.reference, None])[..., 0]


@register
class DelayAndSum(_Beamformer):
    """Bring the microphones into step, and average them (Van Veen and Buckley, 1988).

        w = h / (hᴴ h)

    Call it on `[spectrum, steering]`, with `h` from `SteeringVector` or `RTF`. Returns `wᴴy`,
    `(batch, bins, frames)`. On the steering vector alone it returns `w`.

    Example:
        >>> DelayAndSum()(keras.Input((513, 4), dtype="complex64")).shape
        (None, 513, 4)
    """

    given = 1

    def weights_of(self, *statistics: Tensor) -> Tensor:
        (steering,) = statistics
        return steering * to_complex(1 / (energy(steering) + _FAINT))[..., None]


@register
class RTF(SignalLayer):
    """The relative transfer function, by covariance whitening (Markovich-Golan and Gannot, 2015).

        h = Φ_n v / (Φ_n v)_ref,  where Φ_s v = λ_max Φ_n v

    Call it on `[speech, noise]`, from `SpatialCovariance`. The first may hold the noise too.
    Returns `(batch, bins, mics)`, for `MVDR` or `DelayAndSum`. The arguments are `SoudenMVDR`'s.

    Example:
        >>> covariance = keras.Input((513, 4, 4), dtype="complex64")
        >>> RTF()([covariance, covariance]).shape
        (None, 513, 4)
    """

    def __init__(self, reference: int = 0, loading: float = 1e-4, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.reference = reference
        self.loading = loading

    def call(self, inputs: list[Tensor]) -> Tensor:
        _, transfer = _principal(
            *_at_unit_noise(inputs[0], inputs[1], self.loading), self.reference
        )
        return transfer * to_complex(
            1 / (tf.math.real(transfer[..., self.reference, None]) + _FAINT)
        )

    def compute_output_spec(self, inputs: list[Tensor]) -> Tensor:
        return like(inputs[0], 0, 1, 2)
