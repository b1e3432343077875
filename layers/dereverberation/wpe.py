"""Dereverberation by weighted prediction error (Nakatani et al., 2010)."""

from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from tfspatial.layers.algebra import (
    apply_weights,
    diagonal,
    diagonal_loading,
    energy,
    every,
    scale,
    to_complex,
    weighted_covariance,
)
from tfspatial.layers.base import TINY, SignalLayer, Tensor, like, register
from tfspatial.layers.spectral.units import bins_in

_BAND = 100  # bins that are worked on at a time
_FEWEST_TAPS = 5  # that `max_weights` leaves
_OWN_FRAMES = 3  # for each weight: a talker with fewer borrows the rest from the others
_CHANCE_BINS = bins_in(480)  # over which the explained power is averaged
_LOOP_SHAPES = tf.TensorShape([]), tf.TensorShape([None] * 4)  # a counter and a tensor


def delayed(spectrum: Tensor, frames: Tensor, lags: Tensor) -> Tensor:
    """Stack `y_{t−lag}` for each `t` of `frames`: `(batch, bins, frames, lags × mics)`."""
    return _stacked(_after_silence(spectrum), frames, lags)


def _after_silence(spectrum: Tensor) -> Tensor:
    return tf.pad(spectrum, [[0, 0], [0, 0], [1, 0], [0, 0]])


def _stacked(padded: Tensor, frames: Tensor, lags: Tensor) -> Tensor:
    batch, bins, _, mics = tf.unstack(tf.shape(padded))
    stacked = tf.gather(padded, tf.maximum(frames[:, None] - lags + 1, 0), axis=2)
    return tf.reshape(stacked, [batch, bins, tf.size(frames), tf.size(lags) * mics])


def wpe_filters(statistics: Tensor, mics: Tensor, loading: float) -> Tensor:
    """Solve for the prediction filters `G`, of shape `(batch, bins, lags × mics, mics)`.

    Args:
        statistics: `weighted_covariance` of the present frame stacked on its past, weighted by the
            inverse power. Those of several blocks may be added first.
        mics: The number of microphones.
        loading: Diagonal loading: the share by which the diagonal is raised.
    """
    past, cross = statistics[..., mics:, mics:], statistics[..., mics:, :mics]
    return tf.linalg.solve(diagonal_loading(past, loading), cross)


def _members(groups: Tensor, group: Tensor) -> tuple[Tensor, Tensor]:
    """A group's `(batch, 1, frames)` mask, and the frames in it for any item: at least one."""
    member = tf.equal(groups, group)
    wanted = tf.reduce_any(member, 0) | tf.equal(tf.range(tf.shape(groups)[1]), 0)
    return tf.cast(member, tf.float32)[:, None], tf.cast(tf.where(wanted)[:, 0], tf.int32)


def _count(flags: Tensor) -> Tensor:
    """How many frames of `(batch, bins, frames)` count, in the fullest bin."""
    return tf.reduce_max(tf.reduce_sum(flags, -1))


@register
class WPE(SignalLayer):
    """Weighted prediction error: subtract the late reverberation (Nakatani et al., 2010).

        x_t = y_t − Gᴴ ỹ_t,   G = (Σ_t ỹ_t ỹ_tᴴ / λ_t)⁻¹ Σ_t ỹ_t y_tᴴ / λ_t

    `ỹ` stacks the earlier frames, and `λ` is the power of `x`, estimated in turns with `G`. Call it
    on a spectrum, `(batch, bins, frames, mics)`, whose shape it returns. With the defaults it
    computes what `nara_wpe` does. Or call it on `[spectrum, power]` or `[spectrum, power, groups]`:
    `power` is a first guess at `λ` in every `stride`-th frame, `(batch, bins, frames / stride)`;
    `groups`, `(batch, frames)` integers from 0, gives each talker's frames a filter of their own.

    Args:
        taps: How many earlier frames predict, or their distances beyond `delay`.
        delay: Frames between the present and the nearest of them.
        iterations: Rounds of estimating the filters, then the dry power.
        refined_bins: Above this bin, make do with one round.
        high_taps: And with this share of the taps, since the treble dies away sooner.
        max_bins: Leave the bins above this one as they are.
        stride: Estimate from every `stride`-th frame. Heavily overlapped frames say the same.
        loading: Diagonal loading: the share by which the diagonal of the past's covariance rises.
        power_floor: Least power of a frame, as a share of its bin's mean.
        frames_per_weight: Drop the farthest taps until each weight has this many frames.
            With too few, the filter learns the speech by heart and removes it.
        max_weights: Drop the farthest taps, down to five, until taps × channels fits in this.
        max_channels: With more microphones, predict from this many principal components.
        chance: Leave a microphone's band alone unless the filters remove this many times the
            power that they would by chance, as in a dry room. 0 always applies them in full.
    """

    def __init__(
        self,
        taps: int | Sequence[int] = 10,
        delay: int = 3,
        iterations: int = 3,
        *,
        refined_bins: int | None = None,
        high_taps: float = 1.0,
        max_bins: int | None = None,
        stride: int = 1,
        loading: float = 1e-6,
        power_floor: float = 1e-8,
        frames_per_weight: float = 0.0,
        max_weights: int | None = None,
        max_channels: int | None = None,
        chance: float = 0.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.lags = tuple(delay + k for k in (range(taps) if isinstance(taps, int) else taps))
        if min(self.lags, default=0) < 1 or iterations < 1:
            raise ValueError(
                "Expected at least one tap, frame of delay and iteration. "
                f"Received: taps={taps}, delay={delay}, iterations={iterations}"
            )
        self.iterations = iterations
        self.refined_bins = refined_bins
        self.high_taps = high_taps
        self.max_bins = max_bins
        self.stride = stride
        self.loading = loading
        self.power_floor = power_floor
        self.frames_per_weight = frames_per_weight
        self.max_weights = max_weights
        self.max_channels = max_channels
        self.chance = chance

    def call(self, inputs: Tensor | list[Tensor]) -> Tensor:
        if isinstance(inputs, list | tuple):
            spectrum, guess, *given = inputs
        else:
            spectrum, guess, given = inputs, energy(every(inputs, self.stride)), []
        groups = given[0] if given else tf.zeros_like(spectrum[:, 0, :, 0], tf.int32)
        # Bins are independent, and a band at a time stays in the processor's cache.
        bins = tf.minimum(tf.shape(spectrum)[1], self.max_bins or 1 << 30)
        count = tf.maximum(bins // _BAND, 1)

        def next_band(index: Tensor, bands: tf.TensorArray) -> tuple[Tensor, tf.TensorArray]:
            band = slice(index * bins // count, (index + 1) * bins // count)
            low = band.start < (self.refined_bins or 1 << 30)
            dry = self._dereverberate(spectrum[:, band], guess[:, band], groups, low)
            return index + 1, bands.write(index, tf.transpose(dry, [1, 0, 2, 3]))

        bands = tf.TensorArray(spectrum.dtype, count, infer_shape=False, element_shape=[None] * 4)
        _, bands = tf.while_loop(
            lambda k, _: k < count, next_band, (0, bands), parallel_iterations=2
        )
        dry = tf.concat([tf.transpose(bands.concat(), [1, 0, 2, 3]), spectrum[:, bins:]], 1)
        return tf.ensure_shape(dry, spectrum.shape)

    def _dereverberate(
        self, spectrum: Tensor, guess: Tensor, groups: Tensor, low: Tensor
    ) -> Tensor:
        mics, count = tf.shape(spectrum)[-1], tf.reduce_max(groups) + 1
        nonsilent = tf.sign(energy(every(spectrum[:, -1:], self.stride)))  # silence is no evidence
        source = _after_silence(self._predictors(spectrum))
        channels = tf.shape(source)[-1]
        taps = self._affordable_taps(_count(nonsilent), channels)
        fewer = tf.cast(tf.math.ceil(self.high_taps * tf.cast(taps, tf.float32)), tf.int32)
        lags = tf.constant(self.lags)[: tf.where(low, taps, fewer)]
        rounds = tf.where(low, self.iterations, 1)
        floor = self.power_floor * tf.reduce_mean(guess, -1, keepdims=True) + TINY

        def observe(group: Tensor) -> tuple[Tensor, Tensor, Tensor]:
            """A group's frames stacked on their past, which of them count, and their power."""
            member, index = _members(groups[:, :: self.stride], group)
            frames = index * self.stride
            stacked = tf.cond(
                channels < mics,
                lambda: tf.concat(
                    [tf.gather(spectrum, frames, axis=2), _stacked(source, frames, lags)], -1
                ),
                lambda: _stacked(source, frames, tf.pad(lags, [[1, 0]])),  # saves a copy
            )
            return stacked, *(tf.gather(x, index, axis=2) for x in (nonsilent * member, guess))

        def statistics(stacked: Tensor, counts: Tensor, dry_power: Tensor) -> Tensor:
            return weighted_covariance(stacked, counts / tf.maximum(dry_power, floor))

        first = tf.map_fn(
            lambda group: statistics(*observe(group)),
            tf.range(count),
            fn_output_signature=tf.TensorSpec([None] * 4, tf.complex64),
        )
        everyone = tf.reduce_sum(first, 0)

        def filters_of(group: Tensor) -> Tensor:
            own, total = (
                _count(nonsilent * _members(groups[:, :: self.stride], group)[0]),
                _count(nonsilent),
            )
            frames = tf.maximum(
                own, tf.minimum(tf.cast(_OWN_FRAMES * tf.size(lags) * channels, tf.float32), total)
            )
            share = (frames - own) / tf.maximum(total - own, 1.0)
            borrowed = to_complex(share) * (everyone - first[group])

            def refine(done: Tensor, sums: Tensor) -> tuple[Tensor, Tensor]:
                stacked, counts, _ = observe(group)
                filters = wpe_filters(sums, mics, self.loading)
                keep = tf.eye(mics, batch_shape=tf.shape(filters)[:2], dtype=filters.dtype)
                dry = apply_weights(stacked, tf.concat([keep, -filters], -2))
                return done + 1, statistics(stacked, counts, energy(dry)) + borrowed

            start = 1, first[group] + borrowed
            _, sums = tf.while_loop(lambda k, _: k < rounds, refine, start, _LOOP_SHAPES)
            filters = wpe_filters(sums, mics, self.loading)
            return filters * self._strength(sums, filters, frames) if self.chance else filters

        def subtract(group: Tensor, dry: Tensor) -> tuple[Tensor, Tensor]:
            member, index = _members(groups, group)
            late = apply_weights(_stacked(source, index, lags), filters_of(group))
            back = tf.searchsorted(index, tf.minimum(tf.range(tf.shape(groups)[1]), index[-1]))
            own = tf.cond(
                count > 1, lambda: scale(tf.gather(late, back, axis=2), member), lambda: late
            )
            return group + 1, dry - own

        return tf.while_loop(lambda k, _: k < count, subtract, (0, spectrum), _LOOP_SHAPES, 1)[1]

    def _predictors(self, spectrum: Tensor) -> Tensor:
        most = self.max_channels
        if most is None:
            return spectrum

        def components() -> Tensor:
            _, vectors = tf.linalg.eigh(
                weighted_covariance(every(spectrum, self.stride), tf.ones([1]))
            )
            return apply_weights(spectrum, vectors[..., -most:])

        return tf.cond(tf.shape(spectrum)[-1] > most, components, lambda: spectrum)

    def _affordable_taps(self, frames: Tensor, mics: Tensor) -> Tensor:
        taps = len(self.lags)
        if self.max_weights:
            taps = tf.minimum(taps, tf.maximum(self.max_weights // mics, _FEWEST_TAPS))
        if self.frames_per_weight:
            taps = tf.minimum(taps, tf.cast(frames / self.frames_per_weight, tf.int32) // mics)
        return taps

    def _strength(self, statistics: Tensor, filters: Tensor, frames: Tensor) -> Tensor:
        """Near 1 where the filters explain far more than their number of weights would."""
        weights, mics = tf.unstack(tf.shape(filters)[-2:])
        explained = tf.reduce_sum(tf.math.conj(statistics[..., mics:, :mics]) * filters, -2)
        share = tf.math.real(explained) / (diagonal(statistics)[..., :mics] + TINY)
        share = tf.nn.avg_pool1d(share, _CHANCE_BINS, 1, "SAME")
        by_chance = self.chance * tf.cast(weights, tf.float32) / (frames + 1)
        strength = 1 - tf.square(by_chance / tf.maximum(share, by_chance + TINY))
        return to_complex(strength[:, :, None])

    def compute_output_spec(self, inputs: Tensor | list[Tensor]) -> Tensor:
        return like(inputs[0] if isinstance(inputs, list | tuple) else inputs)
