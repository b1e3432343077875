"""Which channels of a block are fit to use."""

import enum
from typing import Any

import tensorflow as tf

from tfspatial.layers.algebra import power, to_complex
from tfspatial.layers.base import TINY, SignalLayer, Tensor, like, register
from tfspatial.layers.channels.gaps import gated, long_gaps
from tfspatial.layers.channels.normalise import HOP_S, centred, floor_of, hops, sounding
from tfspatial.layers.spectral.stft import STFT
from tfspatial.layers.spectral.units import SPEECH_BAND, bins_in, steps_in

_STRONG_BINS = bins_in(2500)  # from the speech band's lower edge: where speech shows best
_TWIN_COHERENCE = 0.999
_OVER_CHANCE = 1.7  # the cross-power of channels that hear the same sound, over that of others

# Hiss: the spread of a channel's log power, beyond that of steady noise.
_MOST_SPREAD, _SPEECH_SPREAD = 1.0, 0.15  # the most that counts, and the least that shows speech
_STEADY_SHARE = 0.25  # of the liveliest channel's

# Dropouts. Powers are relative to the channel's mean.
_FAINT_POWER, _CLEAR_POWER = 1e-4, 0.01
_MISSED_HOPS, _MISSED_SHARE = steps_in(0.16, HOP_S), 0.1  # of the loud hops: both may be missed
_FAINT_SHARE = 0.02  # a channel with more faint hops has no noise floor
_TRAVEL_HOPS = steps_in(0.05, HOP_S)  # at each end, which may be empty since sound takes time
_EDGE_HOPS = steps_in(0.64, HOP_S)  # at each end, which a neighbouring block has too

# A channel that drops out, but hears some of the speech best.
_SPEECH_SNR = 4.0  # a hop's power over its channel's floor
_BETTER = 4.0  # times the SNR of every whole channel
_BEST_SHARE, _BEST_HOPS = 0.3, steps_in(0.32, HOP_S)  # of the hops with speech, and at least

_EXTREME = 0.98  # of a channel's peak
_CLIPPED_SHARE, _CLIPPED_S = 1e-3, 0.003  # of the samples that are there, and at least
_EULER = 0.577


class Verdict(enum.IntEnum):
    """What `ChannelScreen` finds of a channel."""

    USABLE = 0
    SILENT = 1
    HISS = 2
    DROPOUT = 3
    DUPLICATE = 4
    CLIPPED = 5
    SURPLUS = 6  # one of more than a job can hold, and not among the best


@register
class ChannelScreen(SignalLayer):
    """Give each channel of `(batch, samples, mics)` a `Verdict`, as `(batch, mics)` integers.

    A faulty channel is only set aside while a better one hears the same sound. So one that drops
    out stays if none is whole, and a clipped one stays if most are clipped.

    Args:
        sample_rate: In hertz.
        keep_gaps: For a job with `FillGaps`. Keep a channel whose gaps are brief, or a gate's,
            and one that hears some of the speech best.
    """

    def __init__(self, sample_rate: int = 16000, keep_gaps: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.keep_gaps = keep_gaps
        self.sample_rate = sample_rate
        self.hop = round(HOP_S * sample_rate)
        self.stft = STFT(sample_rate)

    def build(self, input_shape: Any) -> None:
        self.stft.build(input_shape)

    def call(self, audio: Tensor) -> Tensor:
        batch, _, mics = tf.unstack(tf.shape(audio))
        split = hops(audio, self.hop)
        live = sounding(split)
        split = centred(split, live)
        channels = tf.reshape(split, [batch, mics, -1])
        channels /= tf.reduce_max(tf.abs(channels), -1, keepdims=True) + TINY
        spectrum = self.stft(tf.transpose(channels, [0, 2, 1]))[:, SPEECH_BAND]

        verdict = tf.where(tf.reduce_max(live, -1) > 0, Verdict.USABLE, Verdict.SILENT)

        def usable() -> Tensor:
            return tf.equal(verdict, Verdict.USABLE)

        def count(flags: Tensor) -> Tensor:
            return tf.reduce_sum(tf.cast(flags & usable(), tf.int32), -1, keepdims=True)

        def reject(flags: Tensor, reason: Verdict) -> Tensor:
            return tf.where(flags & usable(), reason, verdict)

        strength = power(spectrum)
        cross = tf.matmul(spectrum, spectrum, adjoint_a=True)
        norm = tf.math.rsqrt(tf.reduce_sum(strength, 2) + TINY)
        coherence = cross * to_complex(norm[..., None] * norm[..., None, :])
        twins = tf.abs(tf.reduce_mean(tf.math.real(coherence), 1)) > _TWIN_COHERENCE
        strong = strength[:, :_STRONG_BINS]
        by_chance = tf.matmul(strong, strong, transpose_a=True)
        related = (
            tf.reduce_mean(power(cross[:, :_STRONG_BINS]) / (by_chance + TINY), 1) > _OVER_CHANCE
        )
        alone = ~tf.reduce_any(related & ~twins, -1)
        verdict = reject(alone & self._steady(strong), Verdict.HISS)

        def paired_with(pairs: Tensor, others: Tensor) -> Tensor:
            return tf.reduce_any(pairs & (others & usable())[:, None], -1)

        broken = self._broken(split, live)
        # What sounds only at the very ends is in the neighbouring block, and too short to relate.
        inner = live[..., _EDGE_HOPS:-_EDGE_HOPS]
        passing = tf.equal(tf.reduce_sum(inner, -1), 0) & (count(~broken) > 0)
        verdict = reject(broken & (passing | paired_with(related, ~broken)), Verdict.DROPOUT)
        earlier = tf.range(mics)[:, None] > tf.range(mics)
        verdict = reject(paired_with(twins & earlier, usable()), Verdict.DUPLICATE)
        clipped = self._clipped(channels)
        spared = paired_with(related, ~clipped) & (count(~clipped) >= count(clipped))
        return reject(clipped & spared, Verdict.CLIPPED)

    def _broken(self, split: Tensor, live: Tensor) -> Tensor:
        """Channels that are silent, or all but, while the others have clear sound."""
        level = tf.reduce_mean(tf.square(split), -1)
        level /= tf.reduce_mean(level, -1, keepdims=True) + TINY
        loud = tf.reduce_sum(tf.cast(level > 1, tf.float32), 1, keepdims=True)
        loud = tf.cast(2 * loud >= tf.reduce_sum(live, 1, keepdims=True), tf.float32)
        faint = tf.cast(level < _FAINT_POWER, tf.float32)

        def misses_much(flags: Tensor) -> Tensor:
            allowed = _MISSED_HOPS + _MISSED_SHARE * tf.reduce_sum(loud, -1)
            return tf.reduce_sum(loud * flags, -1) > allowed

        # A noise-free channel fades to digital silence in every pause. Any other has a floor.
        has_floor = tf.reduce_sum(faint * live, -1) < _FAINT_SHARE * tf.reduce_sum(live, -1)
        gaps = tf.equal(live, 0) & tf.reduce_any(level > _CLEAR_POWER, 1, keepdims=True)
        gaps = gaps[..., _TRAVEL_HOPS:-_TRAVEL_HOPS]
        broken = misses_much(faint) | (has_floor & tf.reduce_any(gaps, -1))
        if not self.keep_gaps:
            return broken
        nonsilent = live * (1 - faint)
        brief = tf.equal(tf.reduce_sum(long_gaps(nonsilent), -1), 0)
        fillable = ~misses_much(faint * live) & (brief | self._best(level, nonsilent, broken))
        return broken & ~(fillable | gated(level * nonsilent, nonsilent))

    def _best(self, level: Tensor, nonsilent: Tensor, broken: Tensor) -> Tensor:
        """Channels that for a while have speech far higher above their floor than any whole one."""
        snr = nonsilent * level / (floor_of(level, nonsilent) + TINY)
        rival = tf.reduce_max(tf.where(broken[..., None], 0.0, snr), 1, keepdims=True)
        speaking = tf.cast(tf.maximum(snr, rival) > _SPEECH_SNR, tf.float32) * nonsilent
        ahead = tf.reduce_sum(speaking * tf.cast(snr > _BETTER * rival, tf.float32), -1)
        return ahead > tf.maximum(_BEST_SHARE * tf.reduce_sum(speaking, -1), _BEST_HOPS)

    def _steady(self, strength: Tensor) -> Tensor:
        """Channels that lack the rise and fall which speech gives another."""
        # For steady noise, the log of the mean power exceeds the mean log by Euler's constant.
        nonsilent = tf.cast(strength > 0, tf.float32)
        share = nonsilent / (tf.reduce_sum(nonsilent, 2, keepdims=True) + TINY)
        spread = tf.math.log(tf.reduce_sum(share * strength, 2) + TINY)
        spread -= tf.reduce_sum(share * tf.math.log(strength + TINY), 2)
        spread = tf.minimum(tf.reduce_mean(spread, 1) - _EULER, _MOST_SPREAD)
        most = tf.reduce_max(spread, -1, keepdims=True)
        return (spread < _STEADY_SHARE * most) & (most > _SPEECH_SPREAD)

    def _clipped(self, channels: Tensor) -> Tensor:
        """Channels with many samples at their extremes."""
        top, bottom = tf.reduce_max(channels, -1, True), tf.reduce_min(channels, -1, True)
        extreme = (channels > _EXTREME * top) | (channels < _EXTREME * bottom)
        samples = tf.cast(tf.shape(channels)[-1], tf.float32)
        least = tf.maximum(_CLIPPED_SHARE * samples, _CLIPPED_S * self.sample_rate)
        return tf.reduce_sum(tf.cast(extreme, tf.float32), -1) > least

    def compute_output_spec(self, audio: Tensor) -> Tensor:
        return like(audio, 0, 2, dtype="int32")
