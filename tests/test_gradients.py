"""Every layer's gradient against finite differences, on the inputs that it meets in a model."""

import functools

import keras
import numpy as np
import pytest
import tensorflow as tf

import tfspatial
from tests.helpers import RATE
from tfspatial import layers, simulation
from tfspatial.enhancement import weighted

ARRAY = tfspatial.load_array("circle6").positions_m[::2].astype("float32")
CHOICES = {"ChannelScreen", "PlaceGroups", "ReferenceChoice"}  # they give integers or a one-hot
HOLDERS = {"FullBandMaps", "NoisePSD"}  # they give their weights, whatever the input
HELD_CONSTANT = {("WienerFit", 1)}  # inputs that only weigh the frames


@functools.cache
def two_talkers():
    """`(1, samples, 3)`: they overlap, so that the branches for several talkers run."""
    first, second = (x.audio[RATE:][:16000] for x in simulation.synthetic_speech()[:2])
    room = simulation.Room((8.0, 9.0, 3.0), 0.15, engine="rays")
    voices, places = [first, np.pad(second, (8000, 0))], [(40, 1), (200, 1)]
    audio = simulation.simulate_talk(voices, places, ARRAY, room=room).audio
    return (audio[None] / audio.std()).astype("float32")


@functools.cache
def default_chain():
    return tfspatial.build_weighted(level="even", strength_db=30)


def other_layers():
    """A model of those that no builder uses."""
    audio, array, azimuth = inputs = [keras.Input(shape) for shape in [(None, 3), (3, 3), ()]]
    y = layers.STFT()(layers.DelayFeed()(layers.FillGaps()(audio)))
    mask = keras.ops.sigmoid(layers.LogPower(-30)(y))
    both = [layers.SpatialCovariance()([y, m]) for m in (mask**4, 1 - mask)]
    noise, presence = layers.WeightedNoise(1)(y), mask[..., 0]
    kinds = layers.SoudenMVDR, layers.GEV, layers.MultichannelWiener
    beams = [kind()([y, *both]) for kind in kinds]
    long = layers.STFT(frame_s=0.512)(audio)
    fine = weighted.analysis(RATE)(audio)
    strided = layers.FrameStride()(fine)
    speech = keras.ops.sigmoid(layers.LogPower()(strided[..., 0]))
    affinity = layers.PlaceAffinity()([strided, noise, speech])
    levelled = [fine[..., 0], fine[..., 1], speech, affinity, 9 * speech[:, 9], 0 * array[:, 0]]
    outputs = [
        layers.ApplyMask()([y, mask]),
        layers.RTF()(both),
        layers.DelayAndSum()([y, layers.SteeringVector()([array, azimuth])]),
        layers.PhaseDifferences()(y),
        layers.GCCPHAT()(y),
        layers.Fingerprint()(layers.SpectralRipple()(long)),
        layers.PairDelays()(long),
        layers.SpeakerEmbedding(8, 16)(audio[..., 0]),
        layers.VoiceSketch()([y, noise, presence]),
        layers.WindowFilters(20, 2, 2, 1, 2)(y[:, 20:24, :, :1]),
        layers.DirectionScores()([layers.MatchChannels()(y)[0], array]),
        layers.TalkerLevel()(levelled)[0],
    ]
    return keras.Model(inputs, keras.tree.flatten([beams, outputs]))


@functools.cache
def models():
    """Between them they hold every layer. Each comes with its inputs."""
    keras.utils.set_random_seed(0)
    audio, zeros = two_talkers(), np.zeros((1, 3), "float32")
    short, one = audio[:, :4000], np.ones(1, "float32")
    cues = {"audio": short, "azimuth_deg": 41 * one, "distance_m": 1.4 * one}
    turns, none = np.full((1, audio.shape[1], 2), 0.3, "float32"), np.zeros((2, 3), "float32")
    turns[0, :16000, 0] = turns[0, 8000:, 1] = 0.9
    dropout = audio.copy()
    dropout[:, 9000:10000, 1] = 0
    return [
        (other_layers(), [dropout, ARRAY[None], 41 * one]),
        (tfspatial.build_dml(3), short),
        (tfspatial.build_extractor(ARRAY, "tiny", direction="dsenet"), cues | {"drr_db": one}),
        (tfspatial.build_extractor(ARRAY, "tiny"), cues | {"drr_db": one}),
        (tfspatial.load_extractor(), cues | {"array": ARRAY[None]}),
        (tfspatial.build_separator(), {"audio": audio, "activity": turns, "reference": none}),
        (tfspatial.build_weighted(postfilter="light"), [audio, zeros, zeros]),
        (default_chain(), [audio, zeros, zeros]),
    ]


@functools.cache
def calls():
    """For each kind of layer, the last one that a model calls, and its arguments there."""
    found = {}

    def recording(layer, call):
        @functools.wraps(call)
        def record(*given, **named):
            found[type(layer).__name__] = call, (given, named)
            return call(*given, **named)

        return record

    for model, inputs in models():
        with pytest.MonkeyPatch.context() as patch:
            for layer in model._flatten_layers(include_self=False):
                patch.setattr(layer, "call", recording(layer, layer.call))
            model(inputs)
    assert len(found["LCMV"][1][0][0][0]) == 2  # talkers
    return found


def differentiable(x):
    return tf.is_tensor(x) and x.dtype in ("float32", "complex64")


def is_covariance(x):
    return x.shape.rank == 4 and x.dtype.is_complex and x.shape[2] == x.shape[3]


def inner(first, second):
    return sum(
        np.sum(np.conj(a) * b, dtype=complex).real for a, b in zip(first, second, strict=True)
    )


@pytest.mark.parametrize("name", sorted(set(layers.__all__) - CHOICES - HOLDERS))
def test_a_layers_gradient_equals_finite_differences(name, rng):
    call, arguments = calls()[name]

    def outputs(values):
        given, named = keras.tree.pack_sequence_as(arguments, values)
        return list(filter(differentiable, keras.tree.flatten(call(*given, **named))))

    def draw(x):
        """Random, about a mean that does not cancel in a sum."""
        real, imag = rng.normal(1, 1, (2, *x.shape)).astype("float32")
        return real + 1j * imag if x.dtype.is_complex else real

    # A chain's own values lie on ties, such as a lone talker's activity of 1: move off them.
    values = [
        x * (1 - 0.01 * abs(draw(x)) * (not is_covariance(x))) if differentiable(x) else x
        for x in (tf.identity(x) if tf.is_tensor(x) else x for x in keras.tree.flatten(arguments))
    ]
    with tf.GradientTape() as tape:
        tape.watch(watched := list(filter(differentiable, values)))
        results = outputs(values)
    probes = [draw(x) * tf.sign(x) for x in results]
    gradients = tape.gradient(results, watched, probes, unconnected_gradients="zero")
    rounding = 1e-6 * sum(np.linalg.norm(p * x) for p, x in zip(probes, results, strict=True))

    def measured(x, step):
        ahead, behind = (outputs([v + s if v is x else v for v in values]) for s in (step, -step))
        return inner(probes, [(a - b).numpy() / 2 for a, b in zip(ahead, behind, strict=True)])

    clear = False
    for k, (x, gradient) in enumerate(zip(watched, gradients, strict=True)):
        gradient = tf.convert_to_tensor(gradient).numpy()
        assert np.isfinite(gradient).all()
        if (name, k) in HELD_CONSTANT:
            continue
        # Along the gradient, to stand out from rounding, and across, to show what it lacks.
        direction = np.abs(x) * (np.sign(gradient) + 0.3 * draw(x))
        if is_covariance(x):
            direction = (direction + direction.conj().mT) / 2  # a covariance stays Hermitian
        slope = inner([gradient], [direction])
        # Kinks want a small step, and ill-conditioned sums a large one.
        changes = (measured(x, size * direction) / size for size in (1e-4, 1e-3, 1e-5, 1e-2))
        if 1e-3 * abs(slope) > rounding:
            assert any(change == pytest.approx(slope, rel=0.03) for change in changes), k
            clear = True
        else:
            assert abs(measured(x, 1e-3 * direction)) < 10 * rounding, k
    assert clear


@pytest.mark.parametrize("fault", ["none", "silence", "gap", "dead channel", "one channel"])
def test_a_loss_reaches_the_default_chains_input_and_every_weight(fault, rng):
    model, audio = default_chain(), two_talkers().copy()
    if fault == "one channel":
        audio = audio[..., :1]
    elif fault != "none":
        audio[{"silence": ..., "gap": np.s_[:, 6000:14000], "dead channel": (..., 1)}[fault]] = 0
    with tf.GradientTape() as tape:
        tape.watch(audio := tf.constant(audio))
        speech, *_ = model([audio, 0 * audio[:, 0], tf.zeros((1, 3))])
        loss = tf.reduce_mean(tf.square(speech - rng.standard_normal(speech.shape)))
    assert len(model.trainable_weights) == len(model.weights) > 0
    for gradient in tape.gradient(loss, [audio, *model.weights]):
        assert np.isfinite(gradient).all()
        assert np.any(gradient) or fault == "silence"


@pytest.mark.parametrize("share", [0.5, 1])
@pytest.mark.parametrize("index", range(5))
def test_the_other_models_gradients_are_finite_in_silence(index, share):
    def silenced(x):
        if x.ndim == 3 and x.shape[1] > 3:  # the audio
            x = x * (np.arange(x.shape[1]) >= share * x.shape[1])[:, None]
        return tf.constant(x)

    model, inputs = models()[index]
    with tf.GradientTape() as tape:
        tape.watch(inputs := keras.tree.map_structure(silenced, inputs))
        outputs = model(inputs)
    sources = [*keras.tree.flatten(inputs), *model.trainable_weights]
    for gradient in tape.gradient(outputs, sources, unconnected_gradients="zero"):
        assert np.isfinite(gradient).all()
