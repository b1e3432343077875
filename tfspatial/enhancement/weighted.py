"""The default chain for one block of usable channels, joined with the functional API."""

from dataclasses import dataclass

import keras

from tfspatial import layers
from tfspatial.enhancement.options import EnhanceOptions, Level
from tfspatial.layers import trained
from tfspatial.layers.base import Tensor

SEGMENT = 16  # frames, 0.256 s, that share one beamformer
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
    wet: Tensor
    spectrum: Tensor
    presence: Tensor
    noise: Tensor
    affinity: Tensor
    talkers: Talkers
    level: Tensor
    weights: Tensor  # of the sum of the talkers' beams, as is the response
    response: Tensor

    def postfilter_inputs(self) -> list[Tensor]:
        """What `PostFilter` is called on. The third is the sum of the talkers' beams."""
        beam, wet_beam = (
            layers.ApplyWeights(SEGMENT)([x, self.weights]) for x in (self.spectrum, self.wet)
        )
        output = layers.SegmentGain(SEGMENT)([beam, self.response])
        others = self.spectrum, self.noise, self.presence, self.talkers.weights
        return [beam, wet_beam, output, *others]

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
    return layers.STFT(sample_rate, overlap=4)


def synthesis(sample_rate: int) -> layers.InverseSTFT:
    """The inverse of `analysis`."""
    return layers.InverseSTFT(sample_rate, overlap=4)


def presence_inputs(halved: Tensor) -> list[Tensor]:
    """What `SpeechPresence` is called on, from every second frame of a spectrum."""
    return [halved, layers.WeightedNoise(iterations=1, name="first_noise")(halved)]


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
    spectrum = wet = analysis(sample_rate)(normalised)
    halved = raw = layers.FrameStride(2)(wet)
    few = presence_inputs(layers.BestChannels()(raw))
    presence, absence, dry_power = presence_layer(few)
    affinity = layers.PlaceAffinity(SEGMENT // 2)([*few, presence])
    if dereverb:
        wpe = layers.WPE(
            taps=(0, 1, 2, 3, 5, 7, 9, 12, 15),  # sparser as the reverberation fades
            delay=2,
            iterations=2,
            refined_bins=192,  # 3 kHz, below which reverberation lasts longest
            high_taps=0.5,
            max_bins=640,  # 10 kHz, above which the air takes it
            stride=2,
            loading=1e-4,
            power_floor=3e-4,
            frames_per_weight=6,
            max_weights=24,
            max_channels=6,
            chance=1.0,
        )
        spectrum = wpe([wet, dry_power, layers.PlaceGroups(SEGMENT)([affinity, wet])])
        halved = layers.FrameStride(2)(spectrum)
        estimator = layers.WeightedNoise(1, knee=0.8, loading=0.005, shrinkage=1.5)
    else:  # reverberation fills the pauses, so the weights must dig deeper for the noise
        estimator = layers.WeightedNoise(2, knee=0.2, exponent=3, loading=0.005, shrinkage=3.0)
    noise = estimator([halved, absence])
    speech = presence if dereverb else 1 - absence  # reverberation that stays counts as speech
    steering, snr = layers.TrackingGEVD(SEGMENT // 2, shortcut=True)(
        [halved, noise, speech, affinity]
    )

    scores, activity = layers.TalkerActivity(SEGMENT // 2, surplus_contrast=0.2)(
        [halved, noise, presence]
    )
    steering, snr = layers.TalkerSteering(SEGMENT // 2)(
        [halved, noise, speech, scores, activity, steering, snr]
    )
    weights = layers.LCMV()([steering, noise, activity])
    choice = layers.ReferenceChoice()([steering, snr, noise, previous])
    response = layers.ReferenceResponse(smooth=dereverb, by_snr=True)(
        [steering, snr, noise, choice, gains]
    )
    original = layers.ReferencePower(SEGMENT // 2)([raw, absence, choice, gains, steering, snr])
    talker_gains, level_state = layers.TalkerGain(SEGMENT // 2, **_LEVELLING[level])(
        [
            original,
            presence,
            affinity,
            activity,
            0 * previous if level_state is None else level_state,
        ]
    )
    talkers = Talkers(activity, choice, weights, response, original, talker_gains)
    summed = layers.BeamSum()([weights, response, talker_gains, noise])
    return Beamformed(
        gains, wet, spectrum, presence, noise, affinity, talkers, level_state, *summed
    )


def build_weighted(
    sample_rate: int = 16000,
    *,
    dereverb: bool = True,
    postfilter: bool = True,
    level: Level = "natural",
    strength_db: float | None = None,
) -> keras.Model:
    """Build the default chain for one block of up to about 20 s, with its trained weights.

    The model takes `[audio, reference, level]`: `(batch, samples, mics)`, free in length and
    microphones; the last block's reference microphone, one-hot; and its level state. At the start
    those two are zeros, `(batch, mics)` and `(batch, 3)`. It returns `[speech, reference, level]`.
    The options are those of `enhance`.
    """
    EnhanceOptions(level=level, strength_db=strength_db)  # refuses what it cannot use
    inputs = audio, reference, level_state = [
        keras.Input((None, None), name="audio"),
        keras.Input((None,), name="reference"),
        keras.Input((None,), name="level"),
    ]
    presence = trained.load(layers.SpeechPresence())
    stages = beamform(
        audio,
        reference,
        sample_rate,
        presence,
        dereverb=dereverb,
        level=level,
        level_state=level_state,
    )
    talkers, filtered = stages.talkers, stages.postfilter_inputs()
    output = trained.load(layers.PostFilter())(filtered) if postfilter else filtered[2]
    if dereverb or postfilter:
        output = layers.RestoreLevel(SEGMENT)(
            [output, talkers.original, talkers.gains, stages.presence, stages.affinity]
        )
    if strength_db is not None:
        output = layers.ReferenceMix(SEGMENT, strength_db)(
            [output, stages.wet, talkers.choice, talkers.activity, stages.gains, talkers.gains]
        )
    speech = synthesis(sample_rate)([output, audio])
    last = layers.LastChoice()([talkers.choice, talkers.activity, reference])
    return keras.Model(inputs, [speech, last, stages.level], name="weighted")
