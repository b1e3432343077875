"""The guided step for one block of usable channels, joined with the functional API."""

import keras
from keras import ops

from tfspatial import layers
from tfspatial.audio.arrays import check_format
from tfspatial.enhancement import weighted
from tfspatial.layers import trained
from tfspatial.layers.base import Tensor
from tfspatial.layers.spectral.units import SEGMENT, STRIDE

_WPE = weighted.WPE_OPTIONS | {"max_weights": 32}
_ITERATIONS = 4
MAYBE = 0.3  # the activity of a speaker who may be found to speak


def beamform(
    audio: Tensor, activity: Tensor, previous: Tensor, sample_rate: int
) -> tuple[dict[str, Tensor], Tensor, Tensor]:
    """The inputs of `TrackFilter`; each speaker's microphone; and the channels' gains."""
    normalised, gains = layers.NormaliseChannels(sample_rate)(audio)
    reverberant = weighted.analysis(sample_rate)(normalised)
    few = layers.BestChannels()(layers.FrameStride(STRIDE)(reverberant))
    presence, noise_mask, dry_power = trained.load(layers.SpeechPresence())(
        weighted.presence_inputs(few)
    )
    spectrum = layers.WPE(**_WPE)([reverberant, dry_power])
    strided = layers.FrameStride(STRIDE)(spectrum)
    noise = layers.WeightedNoise(**weighted.NOISE_OPTIONS[True])([strided, noise_mask])

    guide = layers.Guide(sample_rate)([activity, strided])
    masks = layers.GuidedMixture(_ITERATIONS)([strided, guide])[:, :, :-1]
    steering, snr, weights, noise_gain = layers.GuidedBeams(SEGMENT // STRIDE)(
        [strided, noise, masks, presence]
    )
    choice = layers.ReferenceChoice()([steering, snr, noise, previous])
    response = layers.ReferenceResponse(smooth=True, by_snr=True)(
        steering, snr, noise=noise, choice=choice, gains=gains
    )
    given = {"spectrum": spectrum, "reverberant": reverberant, "noise": noise, "masks": masks}
    given |= {"presence": presence, "weights": weights, "noise_gain": noise_gain}
    return given | {"response": response, "guide": guide}, choice, gains


def build_separator(sample_rate: int = 16000) -> keras.Model:
    """Build the guided step of `separate`, for up to about 30 s, with its trained weights.

    The model takes a dict, free in length, speakers and microphones, of which it needs two:

    - `audio`: `(batch, samples, mics)`.
    - `activity`: `(batch, samples, speakers)`: 1 where a speaker speaks, and 0 where they do not.
      Between 0.1 and 0.5, they may be found to. Under 0.1 their track fades out.
    - `reference`: `(batch × speakers, mics)`: each speaker's microphone in the last block, one-hot,
      or zeros.

    It returns `tracks`, shaped like `activity`, and the new `reference`.
    """
    check_format(1, sample_rate, "the model")
    return separator(sample_rate, trained.load(layers.TrackFilter()))


def separator(sample_rate: int, track_filter: layers.TrackFilter) -> keras.Model:
    """`build_separator` with any weights."""
    shapes = {"audio": (None, None), "activity": (None, None), "reference": (None,)}
    inputs = {name: keras.Input(shape, name=name) for name, shape in shapes.items()}
    given, choice, _ = beamform(
        inputs["audio"], inputs["activity"], inputs["reference"], sample_rate
    )
    tracks = layers.Tracks(sample_rate)([track_filter(**given), inputs["activity"]])
    outputs = {"tracks": tracks, "reference": ops.sum(choice, axis=1)}
    return keras.Model(inputs, outputs, name="separator")
