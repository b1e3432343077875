"""Which microphone the output should sound like."""

from typing import Any

import keras
import tensorflow as tf

from tfspatial.layers.algebra import by_talker, diagonal, for_talkers, per_frame, power, to_complex
from tfspatial.layers.base import TINY, NamedInputs, SignalLayer, Tensor, like, register
from tfspatial.layers.chains.weighted.speech_level import DB_PER_LOG
from tfspatial.layers.spectral.units import SPEECH_BAND, bins_in

_HALF_AUDIBLE = 4  # the array's SNR at which a bin counts by half
_SNR_FLOOR = 0.1
_FEW_BINS = bins_in(156)  # audible ones: a segment with fewer says little
_COMB_BINS = bins_in(640)  # what varies faster along the frequency is the comb
_HALF_TRUSTED = 0.3  # the SNR at which a microphone's comb counts by half
_MOST_LIFT = 100.0  # of power, in a notch of the comb


def _microphone_snr(steering: Tensor, snr: Tensor, noise: Tensor) -> Tensor:
    return power(steering) * snr[..., None] / for_talkers(diagonal(noise), snr)[:, :, None]


@register
class ReferenceChoice(SignalLayer):
    """Choose, for each segment, the microphone with the best estimated SNR.

        choice = argmax of Σ_segments SNR in dB − switch cost × changes

    A change of microphone shifts the timing by the sound's travel time, so changes are made
    to pay, and the best path is found by Viterbi's algorithm.

    Call it on `[steering, snr, noise, previous]`: the outputs of `TrackingGEVD`, the noise
    covariance, and the last block's one-hot choice, `(batch, mics)`, or zeros. Returns the
    one-hot choices, `(batch, segments, mics)`. Given `TalkerSteering`'s outputs instead, it
    chooses for each talker.

    Args:
        switch_cost: What a change must gain, in decibels times segments.
        margin_db: By how much another microphone must beat the last block's to count as better.
    """

    def __init__(self, switch_cost: float = 6.0, margin_db: float = 0.4, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.switch_cost = switch_cost
        self.margin_db = margin_db

    def call(self, inputs: list[Tensor]) -> Tensor:
        steering, snr, noise, previous = inputs
        previous = for_talkers(previous, snr)
        ratio = _microphone_snr(steering, snr, noise)[:, SPEECH_BAND]
        # Each bin counts by how well the array hears the talker there.
        audible = (snr / (snr + _HALF_AUDIBLE))[:, SPEECH_BAND, :, None]
        score_db = DB_PER_LOG * tf.reduce_sum(audible * tf.math.log(ratio + _SNR_FLOOR), 1)
        score_db /= tf.reduce_sum(audible, 1) + _FEW_BINS
        score_db = tf.transpose(score_db + self.margin_db * previous[:, None], [1, 0, 2])

        # Not `core.viterbi`, which is NumPy: this one runs inside an export.
        def forward(total: Tensor, score: Tensor) -> Tensor:
            return score + tf.maximum(total, tf.reduce_max(total, -1, True) - self.switch_cost)

        def backward(later: Tensor, total: Tensor) -> Tensor:
            best = tf.argmax(total + self.switch_cost * later, -1)
            return tf.one_hot(best, tf.shape(total)[-1])

        start = self.switch_cost * previous + tf.zeros_like(score_db[0])
        totals = tf.scan(forward, score_db, start)
        return tf.transpose(tf.scan(backward, totals, 0 * start, reverse=True), [1, 0, 2])

    def compute_output_spec(self, inputs: list[Tensor]) -> Tensor:
        return like(inputs[0], 0, 2, 3, dtype="float32")


@register
class ReferenceResponse(NamedInputs):
    """The factor `h_ref` that turns the beam into the speech at the chosen microphone.

        ŝ_ref = h_ref · wᴴy

    Call it with `steering`, `snr` and `noise`, as `ReferenceChoice`; its `choice`; and `gains`,
    `(batch, mics)`, which undo any scaling of the channels. Returns `(batch, bins, segments)`.

    Args:
        smooth: Early reflections comb each microphone's response in a different way. Replace
            the reference's comb by the mean of all, keeping its phase and its broad shape.
        by_snr: In that mean, weigh by the SNR. A near microphone has little comb.
    """

    def __init__(self, smooth: bool = False, by_snr: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.smooth = smooth
        self.by_snr = by_snr

    def call(
        self, steering: Tensor, snr: Tensor, noise: Tensor, choice: Tensor, gains: Tensor
    ) -> Tensor:
        gains, floor = for_talkers(gains, snr), for_talkers(diagonal(noise), snr)
        response = tf.reduce_sum(steering * to_complex(choice * gains[:, None])[:, None], -1)
        if not self.smooth:
            return response
        speech_power = power(steering) * (snr[..., None] + _SNR_FLOOR)
        around = tf.nn.avg_pool2d(speech_power, (_COMB_BINS, 1), 1, "SAME") + TINY
        comb = speech_power / around
        trust = around / (around + _HALF_TRUSTED * floor[:, :, None])
        if self.by_snr:
            trust *= around / floor[:, :, None]
        mean = tf.reduce_sum(trust * comb, -1) / (tf.reduce_sum(trust, -1) + TINY)
        own = tf.reduce_sum(comb * choice[:, None], -1)
        lift = tf.minimum((mean + TINY) / (own + TINY), _MOST_LIFT)
        return response * to_complex(tf.sqrt(lift))

    def compute_output_spec(self, steering: Tensor, *_: Tensor, **__: Tensor) -> Tensor:
        return like(steering, 0, 1, 2)


@register
class ReferencePower(NamedInputs):
    """The power of the speech, with its reverberation, at the chosen microphone.

        P_t = Σ_f (1 − noise mask) |y_ref|²

    Call it with `spectrum`; `noise_mask`, from `SpeechPresence`; and `choice` and `gains`, as
    `ReferenceResponse`. Returns `(batch, frames)`. With several talkers, add `TalkerSteering`'s
    `steering` and `snr`: each talker then gets their own share of their microphone's power.

    Args:
        segment: Frames in a segment.
    """

    def __init__(self, segment: int = 8, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.segment = segment

    def call(
        self,
        spectrum: Tensor,
        noise_mask: Tensor,
        choice: Tensor,
        gains: Tensor,
        steering: Tensor = None,
        snr: Tensor = None,
    ) -> Tensor:
        each = tf.reduce_sum(power(spectrum) * tf.nn.relu(1 - noise_mask)[..., None], 1)
        each = for_talkers(each * tf.square(gains)[:, None], choice)
        if steering is not None:
            speech_power = tf.reduce_sum(power(steering) * snr[..., None], 1)
            choice *= speech_power / (
                for_talkers(tf.reduce_sum(by_talker(speech_power, gains), 1), snr) + TINY
            )
        chosen = tf.gather(choice, tf.range(tf.shape(each)[1]) // self.segment, axis=1)
        return tf.reduce_sum(each * chosen, -1)

    def compute_output_spec(self, spectrum: Tensor, *_: Tensor, **__: Tensor) -> Tensor:
        return keras.KerasTensor((None, spectrum.shape[2]))


@register
class ReferenceMix(NamedInputs):
    """Leave some of the chosen microphones in the output, to bound how far noise is turned down.

        ŝ′ = ŝ + 10^(−strength / 20) · (y_ref − ŝ)

    Call it with `output`, the speech, `(batch, bins, frames)`; `spectrum`, before any filter;
    `choice` and `activity`, from `ReferenceChoice` and `TalkerActivity`; and `gains` and
    `talker_gains`, from `NormaliseChannels` and `TalkerGain`. Returns the shape of `output`.

    Args:
        segment: Frames in a segment.
        strength_db: How far the microphones are turned down. At 0 they replace the output.
    """

    def __init__(self, segment: int = 16, strength_db: float = 12.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.segment = segment
        self.strength_db = strength_db

    def call(
        self,
        output: Tensor,
        spectrum: Tensor,
        choice: Tensor,
        activity: Tensor,
        gains: Tensor,
        talker_gains: Tensor,
    ) -> Tensor:
        used = tf.reduce_max(by_talker(choice * (activity * talker_gains)[..., None], gains), 1)
        used = per_frame(tf.transpose(used, [0, 2, 1]), self.segment, tf.shape(output)[-1])
        used = to_complex(tf.transpose(used, [0, 2, 1]) * gains[:, None])
        microphones = tf.reduce_sum(spectrum * used[:, None], -1)
        return output + 10 ** (-self.strength_db / 20) * (microphones - output)

    def compute_output_spec(self, output: Tensor, *_: Tensor, **__: Tensor) -> Tensor:
        return like(output)


@register
class LastChoice(SignalLayer):
    """The microphone at a block's end, `(batch, mics)`, from `[choice, activity, previous]`."""

    def call(self, inputs: list[Tensor]) -> Tensor:
        choice, activity, previous = inputs
        speaking = tf.argmax(by_talker(activity[:, -1], previous), 1)
        return tf.gather(by_talker(choice[:, -1], previous), speaking, batch_dims=1)

    def compute_output_spec(self, inputs: list[Tensor]) -> Tensor:
        return like(inputs[2])
