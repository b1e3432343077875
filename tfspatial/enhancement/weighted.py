"""The default chain for one block of usable channels, joined with the functional API."""

from dataclasses import dataclass
from typing import Any

import keras

from tfspatial import layers
from tfspatial.core.model_file import Model
from tfspatial.enhancement.networks import network, own_network
from tfspatial.enhancement.options import EnhanceOptions, Level, Postfilter
from tfspatial.layers.base import Tensor
from tfspatial.layers.spectral.units import (
    FILTER_HOP_S,
    OVERLAP,
    SEGMENT,
    STRIDE,
    bins_in,
    steps_in,
)

_STRIDED_SEGMENT = SEGMENT // STRIDE
WPE_OPTIONS: dict[str, Any] = {
    # After the delay, and sparser as the reverberation fades.
    "taps": tuple(
        steps_in(ms / 1000, FILTER_HOP_S) for ms in (0, 16, 32, 48, 80, 112, 144, 192, 240)
    ),
    "delay": steps_in(0.032, FILTER_HOP_S),
    "iterations": 2,
    "refined_bins": bins_in(3000),  # below this, reverberation lasts longest
    "high_taps": 0.5,
    "max_bins": bins_in(10_000),  # above this, the air takes it
    "stride": STRIDE,
    "loading": 1e-4,
    "power_floor": 3e-4,
    "frames_per_weight": 6,
    "max_weights": 24,
    "max_channels": 6,
    "chance": 1.0,
}
NOISE_OPTIONS: dict[bool, dict[str, Any]] = {  # of `WeightedNoise`, with and without `WPE`
    True: {"iterations": 1, "knee": 0.8, "loading": 0.005, "shrinkage": 1.5},
    # Reverberation fills the pauses, so the weights must dig deeper for the noise.
    False: {"iterations": 2, "knee": 0.2, "exponent": 3, "loading": 0.005, "shrinkage": 3.0},
}
_SURPLUS_CONTRAST = 0.2  # of `TalkerActivity`
_LEVELLING: dict[Level, dict[str, float]] = {  # arguments of `TalkerGain`
    "natural": {},
    "even": {
        "raise_db": 40.0,
        "lower_db": 40.0,
        "tolerance_db": 0.5,
        "bystander_db": 40.0,
        "in_overlap": 1.0,
    },
    "off": {"raise_db": 0.0},
}


@dataclass
class Talkers:
    """The tensors that each talker has, with `batch × talkers` as their first axis."""

    activity: Tensor
    choice: Tensor
    weights: Tensor
    response: Tensor
    original: Tensor
    gains: Tensor


@dataclass
class Beamformed:
    """The tensors of the linear stages. Shapes are as in `tfspatial.layers`."""

    gains: Tensor
    reverberant: Tensor
    spectrum: Tensor
    presence: Tensor
    noise: Tensor
    affinity: Tensor
    talkers: Talkers
    level: Tensor
    weights: Tensor  # of the sum of the talkers' beams, as is the response
    response: Tensor

    def beams(self) -> tuple[Tensor, Tensor]:
        """The sum of the talkers' beams: at unit noise power, and as at the reference."""
        beam = layers.ApplyWeights(SEGMENT)([self.spectrum, self.weights])
        return beam, layers.SegmentGain(SEGMENT)([beam, self.response])

    def postfilter_inputs(self) -> list[Tensor]:
        """What `PostFilter` is called on. The third is the sum of the talkers' beams."""
        beam, output = self.beams()
        reverberant_beam = layers.ApplyWeights(SEGMENT)([self.reverberant, self.weights])
        others = self.spectrum, self.noise, self.presence, self.talkers.weights
        return [beam, reverberant_beam, output, *others]

    def filter_inputs(self, beam: Tensor, *, dereverb: bool) -> list[Tensor]:
        """What `DeepFilter` is called on, for the first of `beams`."""
        return layers.FilterInputs(dereverb)(
            beam,
            response=self.response,
            reverberant=self.reverberant,
            spectrum=self.spectrum,
            noise=self.noise,
            weights=self.weights,
            talker_weights=self.talkers.weights,
        )

    def tracks(self) -> Tensor:
        """Each talker's beam at their own microphone: `(batch × talkers, bins, frames)`."""
        beams = layers.ApplyWeights(SEGMENT)([self.spectrum, self.talkers.weights])
        return layers.SegmentGain(SEGMENT)([beams, self.talkers.response])

    def filter(self, audio: Tensor, sample_rate: int) -> Tensor:
        """Pass other audio through this beamformer, without `WPE`. Returns the spectrum."""
        spectrum = analysis(sample_rate)(audio / self.gains[:, None])
        beam = layers.ApplyWeights(SEGMENT)([spectrum, self.weights])
        return layers.SegmentGain(SEGMENT)([beam, self.response])


def analysis(sample_rate: int) -> layers.STFT:
    """Frames of 64 ms, 16 ms apart. Filters run on all; statistics need every second one."""
    return layers.STFT(sample_rate, overlap=OVERLAP)


def synthesis(sample_rate: int) -> layers.InverseSTFT:
    """The inverse of `analysis`."""
    return layers.InverseSTFT(sample_rate, overlap=OVERLAP)


def presence_inputs(strided: Tensor) -> list[Tensor]:
    """What `SpeechPresence` is called on, from every second frame of a spectrum."""
    return [strided, layers.WeightedNoise(iterations=1, name="first_noise")(strided)]


def beamform(
    audio: Tensor,
    previous: Tensor,
    sample_rate: int,
    presence_layer: layers.SpeechPresence,
    *,
    dereverb: bool,
    level: Level = "off",
    level_state: Tensor | None = None,
) -> Beamformed:
    """Join the linear stages on `(batch, samples, mics)` and the last block's state."""
    normalised, gains = layers.NormaliseChannels(sample_rate)(audio)
    spectrum = reverberant = analysis(sample_rate)(normalised)
    strided = observed = layers.FrameStride(STRIDE)(reverberant)
    few = presence_inputs(layers.BestChannels()(observed))
    presence, noise_mask, dry_power = presence_layer(few)
    affinity = layers.PlaceAffinity(_STRIDED_SEGMENT)([*few, presence])
    if dereverb:
        groups = layers.PlaceGroups(SEGMENT)([affinity, reverberant])
        spectrum = layers.WPE(**WPE_OPTIONS)([reverberant, dry_power, groups])
        strided = layers.FrameStride(STRIDE)(spectrum)
    noise = layers.WeightedNoise(**NOISE_OPTIONS[dereverb])([strided, noise_mask])
    speech = presence if dereverb else 1 - noise_mask  # reverberation that stays counts as speech
    steering, snr = layers.TrackingGEVD(_STRIDED_SEGMENT, shortcut=True)(
        [strided, noise, speech, affinity]
    )

    scores, activity = layers.TalkerActivity(_STRIDED_SEGMENT, surplus_contrast=_SURPLUS_CONTRAST)(
        [strided, noise, presence]
    )
    steering, snr = layers.TalkerSteering(_STRIDED_SEGMENT)(
        strided, noise, speech, scores=scores, activity=activity, steering=steering, snr=snr
    )
    weights = layers.LCMV()([steering, noise, activity])
    choice = layers.ReferenceChoice()([steering, snr, noise, previous])
    response = layers.ReferenceResponse(smooth=dereverb, by_snr=True)(
        steering, snr, noise=noise, choice=choice, gains=gains
    )
    original = layers.ReferencePower(_STRIDED_SEGMENT)(
        observed, noise_mask, choice=choice, gains=gains, steering=steering, snr=snr
    )
    talker_gains, level_state = layers.TalkerGain(_STRIDED_SEGMENT, **_LEVELLING[level])(
        original,
        presence=presence,
        affinity=affinity,
        activity=activity,
        state=0 * previous if level_state is None else level_state,
    )
    talkers = Talkers(activity, choice, weights, response, original, talker_gains)
    summed = layers.BeamSum()([weights, response, talker_gains, noise])
    return Beamformed(
        gains, reverberant, spectrum, presence, noise, affinity, talkers, level_state, *summed
    )


def build_weighted(
    sample_rate: int = 16000,
    *,
    dereverb: bool = True,
    postfilter: Postfilter = True,
    level: Level = "natural",
    strength_db: float | None = None,
    model: Model = None,
) -> keras.Model:
    """Build the default chain for one block of up to about 20 s, with its trained weights.

    The model takes `[audio, reference, level]`: `(batch, samples, mics)`, free in length and
    microphones; the last block's reference microphone, one-hot; and its level state. At the start
    those two are zeros, `(batch, mics)` and `(batch, 3)`. It returns `[speech, reference, level]`.
    The options are those of `enhance`.
    """
    EnhanceOptions(postfilter=postfilter, level=level, strength_db=strength_db)  # checks them
    inputs = audio, reference, level_state = [
        keras.Input((None, None), name="audio"),
        keras.Input((None,), name="reference"),
        keras.Input((None,), name="level"),
    ]
    presence = network(layers.SpeechPresence, model)
    stages = beamform(
        audio,
        reference,
        sample_rate,
        presence,
        dereverb=dereverb,
        level=level,
        level_state=level_state,
    )
    talkers = stages.talkers
    if postfilter == "light" or (postfilter and own_network(layers.PostFilter, model)):
        output = network(layers.PostFilter, model)(stages.postfilter_inputs())
    elif postfilter:
        beam, output = stages.beams()
        low = network(layers.DeepFilter, model)(stages.filter_inputs(beam, dereverb=dereverb))
        output = layers.WholeBand()(low, beam=beam, output=output)
    else:
        output = stages.beams()[1]
    if dereverb or postfilter:
        output = layers.RestoreLevel(SEGMENT)(
            output,
            original=talkers.original,
            gains=talkers.gains,
            presence=stages.presence,
            affinity=stages.affinity,
        )
    if strength_db is not None:
        output = layers.ReferenceMix(SEGMENT, strength_db)(
            output,
            spectrum=stages.reverberant,
            choice=talkers.choice,
            activity=talkers.activity,
            gains=stages.gains,
            talker_gains=talkers.gains,
        )
    speech = synthesis(sample_rate)([output, audio])
    last = layers.LastChoice()([talkers.choice, talkers.activity, reference])
    return keras.Model(inputs, [speech, last, stages.level], name="weighted")
