"""The extractor for any array: physics steers, and a network and a Wiener filter take turns."""

import keras
from keras import ops

from tfspatial import layers
from tfspatial.layers.base import Tensor

DISTANCE_RANGE_M = (0.3, 4.0)


def build_any_array(stages: int = 3, width: int = 64) -> keras.Model:
    """Join the any-array model, untrained, for 16 kHz. `load_extractor` gives the trained one.

    It takes a dict of `audio`, `(batch, samples, mics)`; `array`, `(batch, mics, 3)`; and
    `azimuth_deg` and `distance_m`, `(batch,)`, with 0 for an unknown distance. It returns
    `(batch, samples)`.

    Args:
        stages: Networks. Each after the first sees the Wiener filter fitted to the last estimate.
        width: Channels of each network.
    """
    shapes = {"audio": (None, None), "array": (None, 3), "azimuth_deg": (), "distance_m": ()}
    inputs = {name: keras.Input(shape, name=name) for name, shape in shapes.items()}
    audio, array, azimuth, distance = inputs.values()
    distance = layers.TrainedRange(*DISTANCE_RANGE_M, True, name="distance_m_range")(distance)
    kernels = layers.GaussianDistance(16, DISTANCE_RANGE_M, 0.3, name="distance_kernels")
    embedding = layers.DREG(32, name="dreg")([kernels(ops.expand_dims(distance, 1))])

    spectrum = layers.STFT(name="stft")(audio)
    planes, scale = layers.MatchChannels(name="match")(spectrum)
    steer = layers.SteeredFeatures(name="steer")
    features, observed, *beams = steer(
        planes, scale, array=array, azimuth_deg=azimuth, distance_m=distance
    )
    features = layers.NarrowBandFiLM(name="film_0")([features, embedding])
    state, masks = layers.RegionMask(width, name="network_0")([features])
    estimate = layers.MaskedSum((0.25, 0.25, 0.25), name="estimate_0")([masks, observed, *beams])

    stacked = layers.StackFrames(name="past_frames")(planes)
    for k in range(1, stages):
        fit = layers.WienerFit(name=f"wiener_{k}")([stacked, observed, estimate])
        features = layers.FitFeatures(name=f"compare_{k}")([observed, fit, estimate])
        state = layers.NarrowBandFiLM(name=f"film_{k}")([state, embedding])
        state, masks = layers.RegionMask(width, name=f"network_{k}")([features, state])
        estimate = layers.MaskedSum(name=f"estimate_{k}")([masks, observed, fit, estimate])

    speech = layers.RestoreSpectrum(name="restore")([estimate, scale, spectrum])
    return keras.Model(
        inputs, layers.InverseSTFT(name="inverse_stft")([speech, audio]), name="any_array"
    )


def every_stage(model: keras.Model) -> list[Tensor]:
    """The waveform after each stage of an any-array model, for a loss that anchors them all."""
    get = model.get_layer
    context = [get("match").output[1], get("stft").output]
    estimates = [layer.output for layer in model.layers if isinstance(layer, layers.MaskedSum)]
    restore = layers.RestoreSpectrum(name="restore_stages")
    inverse = layers.InverseSTFT(name="inverse_stages")
    return [
        inverse([restore([estimate, *context]), model.input["audio"]]) for estimate in estimates
    ]


def at_rate(model: keras.Model, sample_rate: int) -> keras.Model:
    """An any-array model for another rate. It shares `model`'s weights."""
    if model.get_layer("stft").sample_rate == sample_rate:
        return model
    stft = layers.STFT(sample_rate, name="stft")
    changed = {
        "stft": stft,
        "steer": layers.SteeredFeatures(sample_rate / stft.frame, name="steer"),
        "inverse_stft": layers.InverseSTFT(sample_rate, name="inverse_stft"),
    }
    return keras.models.clone_model(
        model, clone_function=lambda layer: changed.get(layer.name, layer)
    )
