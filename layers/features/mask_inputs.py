"""The usual inputs of a mask network, for any rate and number of microphones."""

from collections.abc import Sequence
from typing import Any

import keras
import tensorflow as tf

from tfspatial.layers.algebra import correlation_at, power, to_complex
from tfspatial.layers.base import SignalLayer, Tensor, like, register

type Pairs = Sequence[Sequence[int]] | None


def _floored(values: Tensor, floor_db: float) -> Tensor:
    """Raise `(batch, ...)` powers by a share of each item's mean, and digital silence to 1."""
    mean = tf.reduce_mean(values, list(range(1, len(values.shape))), keepdims=True)
    return values + tf.where(mean > 0, 10 ** (floor_db / 10) * mean, 1.0)


class _PairLayer(SignalLayer):
    """A feature of `y_p y_q*` at unit size, for pairs of microphones."""

    def __init__(self, pairs: Pairs = None, floor_db: float = -100.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.pairs = None if pairs is None else tuple((p, q) for p, q in pairs)
        self.floor_db = floor_db

    def phase_transform(self, spectrum: Tensor) -> Tensor:
        unit = spectrum * to_complex(tf.math.rsqrt(_floored(power(spectrum), self.floor_db)))
        if self.pairs is None:
            return unit[..., 1:] * tf.math.conj(unit[..., :1])
        first, second = (tf.gather(unit, mics, axis=3) for mics in zip(*self.pairs, strict=True))
        return first * tf.math.conj(second)

    def count(self, spectrum: Tensor) -> int | None:
        mics = spectrum.shape[-1]
        return len(self.pairs) if self.pairs is not None else mics and mics - 1


@register
class LogPower(SignalLayer):
    """The log power spectrum, less its mean, so that it does not depend on the level.

        L = log(|y|² + ε) − mean of the same over an item

    Call it on a spectrum, with or without an axis of microphones. Returns that shape, in float32.

    Args:
        floor_db: `ε`, relative to the item's mean power.

    Example:
        >>> LogPower()(STFT(16000)(keras.Input((None, 4)))).shape
        (None, 513, None, 4)
    """

    def __init__(self, floor_db: float = -80.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.floor_db = floor_db

    def call(self, spectrum: Tensor) -> Tensor:
        level = tf.math.log(_floored(power(spectrum), self.floor_db))
        return level - tf.reduce_mean(level, list(range(1, len(level.shape))), keepdims=True)

    def compute_output_spec(self, spectrum: Tensor) -> Tensor:
        return like(spectrum, dtype="float32")


@register
class PhaseDifferences(_PairLayer):
    """Inter-microphone phase differences, as cosIPD and sinIPD (Wang, Le Roux and Hershey, 2018).

        IPD_pq = ∠y_p − ∠y_q

    Call it on `(batch, bins, frames, mics)`. Returns `(batch, bins, frames, 2 × pairs)`: all the
    cosines, then all the sines. Both are 0 in digital silence.

    Args:
        pairs: Each `(p, q)`. By default every other microphone against microphone 0.
        floor_db: Points this far below the item's mean power fade out.

    Example:
        >>> PhaseDifferences()(STFT(16000)(keras.Input((None, 4)))).shape
        (None, 513, None, 6)
    """

    def call(self, spectrum: Tensor) -> Tensor:
        cross = self.phase_transform(spectrum)
        return tf.concat([tf.math.real(cross), tf.math.imag(cross)], -1)

    def compute_output_spec(self, spectrum: Tensor) -> Tensor:
        count = self.count(spectrum)
        return keras.KerasTensor((*spectrum.shape[:3], count and 2 * count))


@register
class GCCPHAT(_PairLayer):
    """The generalised cross-correlation with the phase transform (Knapp and Carter, 1976).

        r_pq(τ) = inverse Fourier transform of y_p y_q* / |y_p y_q*|

    Call it on `(batch, bins, frames, mics)`. Returns `(batch, 2 × max_lag + 1, frames, pairs)`, for
    `τ` from `−max_lag` up. The peak is at the number of samples by which `p` is later than `q`.

    Args:
        max_lag: In samples, under half a frame.
        pairs: As for `PhaseDifferences`.
        floor_db: The same.

    Example:
        >>> GCCPHAT(max_lag=8)(STFT(16000)(keras.Input((None, 4)))).shape
        (None, 17, None, 3)
    """

    def __init__(
        self, max_lag: int = 16, pairs: Pairs = None, floor_db: float = -100.0, **kwargs: Any
    ) -> None:
        super().__init__(pairs, floor_db, **kwargs)
        self.max_lag = max_lag

    def build(self, input_shape: Any) -> None:
        if input_shape[1] is not None and not 0 <= self.max_lag < input_shape[1] - 1:
            raise ValueError(
                f"Expected a max_lag from 0 to {input_shape[1] - 2}. Received: {self.max_lag}"
            )

    def call(self, spectrum: Tensor) -> Tensor:
        cross = tf.transpose(self.phase_transform(spectrum), [0, 2, 3, 1])
        lags, frame = tf.range(-self.max_lag, self.max_lag + 1), 2 * tf.shape(spectrum)[1] - 2
        return tf.transpose(correlation_at(cross, lags, frame), [0, 3, 1, 2])

    def compute_output_spec(self, spectrum: Tensor) -> Tensor:
        batch, _, frames, _ = spectrum.shape
        return keras.KerasTensor((batch, 2 * self.max_lag + 1, frames, self.count(spectrum)))
