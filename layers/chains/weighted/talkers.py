"""The talkers of a block: when each speaks, and from where.

What is given for each talker has `batch × talkers` as its first axis, so that layers for one
talker serve them all.
"""

from typing import Any

import keras
import tensorflow as tf

from tfspatial.layers.algebra import by_talker, for_talkers, segment_means
from tfspatial.layers.base import TINY, NamedInputs, SignalLayer, Tensor, register
from tfspatial.layers.chains.weighted.watson import Points, claims, margin, posterior
from tfspatial.layers.spectral.units import SEGMENT_S, STATISTICS_HOP_S, bins_in, steps_in

_PLACE_BINS = bins_in(190), bins_in(4190), 3  # every third
_SEED_FRAMES = steps_in(0.1, STATISTICS_HOP_S)  # around the worst explained one start a new talker
_ROUNDS, _BLIND_ROUNDS = 4, 2  # of fitting; the first ones take whole frames, to settle the bins
_NEIGHBOURS = 0.3  # how much the frames on both sides count in a frame's score
_LEAST_CONTRAST = 0.1  # the share of a talker's power that the best other beam would miss
_LEAST_FRAMES = steps_in(0.128, STATISTICS_HOP_S)  # of full speech, in which a talker leads
_SPEECH_WEIGHT = 0.5, 0.7  # of their points: those frames count in full from the second,
_LEAST_TRUST = 0.2  # and this little below the first
_PAUSE = 0.1  # of the weight of full speech: a frame with less says little
_CLEAR_LEAD = 0.35  # in fit: a point with less may be a head on its way between two places
# A talker who is missed is lost, while a needless beam only lets in some reverberation. So:
_ACTIVE = 0.001, 0.003  # this share of a segment's power, if clearly theirs, makes them active,
_OF_USUAL = 0.1  # if it is also this much of their usual power, over that share;
_EAGER, _RECENT = 30.0, steps_in(1.5, SEGMENT_S)  # so many times less will do this near to that,
_BRIDGED = steps_in(1.0, SEGMENT_S)  # and they stay active if they are this near on both sides
# A pause belongs to the talker nearest in time, by this weight a segment, up to this far.
_NEARNESS, _FARTHEST = 0.2, steps_in(5.12, SEGMENT_S)


def _window(reduce: Any, values: Tensor, before: int, after: int) -> Tensor:
    """Reduce over a stretch of the last axis around each place, with zeros beyond the ends."""
    padded = tf.pad(values, [[0, 0], [0, 0], [before, after]])
    return reduce(tf.signal.frame(padded, before + after + 1, 1), -1)


def _full(speech: Tensor) -> Tensor:
    """What a frame of full speech has: the 90th percentile."""
    return tf.math.top_k(speech, tf.shape(speech)[-1] // 10 + 1).values[..., -1:] + TINY


def _trust(points: Points, lead: Tensor) -> Tensor:
    """How surely the loud points in which each talker leads are speech, and not a noise's burst."""
    own = tf.sqrt(points.snr) * tf.square(lead)
    weight, total = (tf.reduce_sum(points.by_frame(x), -1) for x in (own * points.weight, own))
    doubtful, sure = _SPEECH_WEIGHT
    return tf.clip_by_value(
        (weight / (total + TINY) - doubtful) / (sure - doubtful), _LEAST_TRUST, 1.0
    )


@register
class TalkerActivity(SignalLayer):
    """Count the talkers by where their sound comes from, and find who speaks in each segment.

        p(u | talker) ∝ exp(κ |hᴴu|²),  for the whitened spectrum's direction u

    That is a mixture of complex Watson distributions (Ito, Araki and Nakatani, 2013).
    Talkers are added one at a time, each from the moment that the others explain worst, until one
    has no speech of their own. So a talker is found who never speaks alone.

    Call it on `[spectrum, noise, presence]`, as `PlaceAffinity`. Returns, for each talker:

    - `scores`, `(batch × talkers, frames)`: how well they explain each frame;
    - `activity`, `(batch × talkers, segments)`, from 0 to 1. Someone has 1 in every segment.

    Args:
        segment: Frames in a segment.
        talkers: The most to tell apart. Further ones go with the nearest.
        surplus_contrast: How distinct all must be, for more talkers than microphones. A needless
            one then costs a real one their beam.
    """

    def __init__(
        self,
        segment: int = 8,
        talkers: int = 4,
        surplus_contrast: float = _LEAST_CONTRAST,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.segment = segment
        self.talkers = talkers
        self.surplus_contrast = surplus_contrast

    def call(self, inputs: list[Tensor]) -> tuple[Tensor, Tensor]:
        start, stop, step = _PLACE_BINS
        bins = tf.range(start, tf.minimum(stop, tf.shape(inputs[0])[1]), step)
        points = Points.of(*(tf.gather(x, bins, axis=1) for x in inputs))
        speech = points.by_frame(1.0)
        frames, mics = tf.shape(speech)[-1], tf.shape(inputs[0])[-1]
        full = _full(speech)

        def scored(fit: Tensor) -> Tensor:
            scores = points.by_frame(fit) / (speech + _PAUSE * full)
            return (1 - _NEIGHBOURS) * scores + _NEIGHBOURS * _window(tf.reduce_sum, scores, 1, 1)

        def frames_led(scores: Tensor) -> Tensor:
            return tf.cast(margin(scores) > 0, tf.float32)

        def lasting(scores: Tensor, trust: Tensor = 1.0) -> Tensor:
            led = tf.reduce_sum(frames_led(scores) * speech / full, -1)
            return tf.reduce_min(trust * led, 1) >= _LEAST_FRAMES

        def refine(done: Tensor, fit: Tensor, scores: Tensor) -> tuple[Tensor, Tensor, Tensor]:
            vectors = tf.cond(
                done < _BLIND_ROUNDS,
                lambda: points.distinct_vectors(claims(scores)),
                lambda: points.vectors(claims(scores) * posterior(fit, scores)),
            )
            fit = points.fit(vectors)
            return done + 1, fit, scored(fit)

        def add_talker(growing: Tensor, fit: Tensor) -> tuple[Tensor, Tensor]:
            missed = 1 - tf.reduce_max(fit, 1, keepdims=True)
            worst = tf.argmax(_window(tf.reduce_sum, points.by_frame(missed), 1, 1), -1)
            away = tf.cast(tf.range(frames), tf.float32) - tf.cast(worst[..., None], tf.float32)
            seed = tf.nn.relu(missed) * tf.exp(-tf.square(away / _SEED_FRAMES))[:, :, None]
            trial = tf.concat([fit, points.fit(points.vectors(seed))], 1)
            _, trial, scores = tf.while_loop(
                lambda done, _, scores: (done < _ROUNDS) & tf.reduce_any(lasting(scores)),
                refine,
                (0, trial, scored(trial)),
                (tf.TensorShape([]), tf.TensorShape([None] * 4), tf.TensorShape([None] * 3)),
            )
            led = frames_led(scores)
            lead = tf.nn.relu(margin(trial))
            # A blend of two talkers, one in some bins and one in the rest, leads in frames only.
            contrast = tf.minimum(
                tf.reduce_sum(led * margin(points.by_frame(trial)), -1),
                tf.reduce_sum(led * points.by_frame(lead), -1),
            )
            contrast /= tf.reduce_sum(led * speech, -1) + TINY
            least = tf.where(tf.shape(trial)[1] > mics, self.surplus_contrast, _LEAST_CONTRAST)
            growing &= lasting(scores, _trust(points, lead * led[:, :, None]))
            growing &= tf.reduce_min(contrast, 1) > least
            # In a batch, an item with fewer talkers gets ones that fit nothing.
            padded = tf.pad(fit, [[0, 0], [0, 1], [0, 0], [0, 0]])
            return growing, tf.cond(
                tf.reduce_any(growing),
                lambda: tf.where(growing[:, None, None, None], trial, padded),
                lambda: fit,
            )

        _, fit = tf.while_loop(
            lambda growing, fit: tf.reduce_any(growing) & (tf.shape(fit)[1] < self.talkers),
            add_talker,
            (
                tf.fill(tf.shape(speech)[:1], mics > 1),
                points.fit(points.vectors(1.0)),
            ),
            (tf.TensorShape([None]), tf.TensorShape([None] * 4)),
        )
        scores = scored(fit)
        activity = tf.cond(
            tf.shape(fit)[1] > 1,
            lambda: self._activity(points, fit),
            lambda: tf.ones_like(segment_means(speech, self.segment)),
        )
        return tf.reshape(scores, [-1, frames]), tf.reshape(activity, [-1, tf.shape(activity)[-1]])

    def _activity(self, points: Points, fit: Tensor) -> Tensor:
        # One talker's reverberation fits the others too, but it is faint: weigh by power.
        power = points.weight * points.snr
        speech = points.by_frame(power)
        own = points.by_frame(power * 2 * tf.square(tf.nn.relu(margin(fit) - _CLEAR_LEAD)))
        own = segment_means(own, self.segment)
        share = own / (segment_means(speech, self.segment) + _PAUSE**2 * _full(speech))
        usual = tf.reduce_sum(own * share, -1, True) / (tf.reduce_sum(share, -1, True) + TINY)
        share = tf.minimum(share, _OF_USUAL * own / (usual + TINY))
        none, full = _ACTIVE
        active, faintly = (
            tf.clip_by_value((x - none) / (full - none), 0.0, 1.0) for x in (share, _EAGER * share)
        )
        active = tf.minimum(faintly, _window(tf.reduce_max, active, _RECENT, _RECENT))
        before = _window(tf.reduce_max, active, _BRIDGED, 0)
        active = tf.minimum(before, _window(tf.reduce_max, active, 0, _BRIDGED))
        index = tf.cast(tf.range(tf.shape(share)[-1]), tf.float32)
        apart = tf.minimum(tf.abs(index[:, None] - index), _FARTHEST)
        nearby = (active * share) @ _NEARNESS**apart
        return tf.maximum(active, tf.one_hot(tf.argmax(nearby, 1), tf.shape(share)[1], axis=1))

    def compute_output_spec(self, inputs: list[Tensor]) -> tuple[Tensor, Tensor]:
        return keras.KerasTensor((None, None)), keras.KerasTensor((None, None))


@register
class TalkerSteering(NamedInputs):
    """A steering vector for each talker and segment.

        h = L · principal vector of Σ_t m_t u_t u_tᴴ,   Φ = L Lᴴ

    `u` is the whitened spectrum's direction, and `m` the talker's mask.
    A talker who speaks alone keeps the one that `TrackingGEVD` followed them with. Where several
    speak, each gets the principal vector of their own points in the whole block.

    Call it with `spectrum`, `noise` and `presence`, the inputs of `TalkerActivity`; `scores` and
    `activity`, its outputs; and `steering` and `snr`, from `TrackingGEVD`. Returns the last two for
    each talker, with an `snr` of 0 where they are silent.

    Args:
        segment: Frames in a segment.
    """

    def __init__(self, segment: int = 8, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.segment = segment

    def call(
        self,
        spectrum: Tensor,
        noise: Tensor,
        presence: Tensor,
        scores: Tensor,
        activity: Tensor,
        steering: Tensor,
        snr: Tensor,
    ) -> tuple[Tensor, Tensor]:
        def several() -> tuple[Tensor, Tensor]:
            points = Points.of(spectrum, noise, presence)
            own, active = by_talker(scores, spectrum), by_talker(activity, spectrum)
            masks = posterior(points.fit(points.distinct_vectors(claims(own))), own)
            vectors = tf.transpose(points.vectors(claims(own) * masks), [0, 2, 1, 3])
            vectors = tf.matmul(vectors, tf.linalg.cholesky(noise), transpose_b=True)
            shape = tf.unstack(tf.shape(vectors))
            vectors = tf.reshape(tf.transpose(vectors, [0, 2, 1, 3]), [-1, shape[1], 1, shape[3]])
            speech = tf.reduce_sum(tf.square(presence)[:, None] * points.snr * masks, -1)
            speech /= self.segment * tf.reduce_sum(active, -1, keepdims=True) + 1
            alone = for_talkers(tf.reduce_sum(active, 1) <= 1, activity)[:, None]
            speech_power = tf.where(
                alone, for_talkers(snr, activity), tf.reshape(speech, [-1, shape[1], 1])
            )
            return (
                tf.where(alone[..., None], for_talkers(steering, activity), vectors),
                speech_power * activity[:, None],
            )

        lone = tf.equal(tf.shape(activity)[0], tf.shape(spectrum)[0])
        return tf.cond(lone, lambda: (steering, snr), several)

    def compute_output_spec(self, spectrum: Tensor, *_: Tensor, **__: Tensor) -> tuple[Tensor, ...]:
        bins, mics = spectrum.shape[1], spectrum.shape[3]
        steering = keras.KerasTensor((None, bins, None, mics), "complex64")
        return steering, keras.KerasTensor((None, bins, None))
