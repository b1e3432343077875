"""The standard parts against their formulas in NumPy and SciPy, and against finite differences."""

import doctest

import keras
import numpy as np
import pytest
import tensorflow as tf
from scipy import linalg

import tfspatial
from tests.helpers import RATE, complex_noise, difference_db
from tfspatial import layers
from tfspatial.core.geometry import circle, direction

PARTS = [
    "ApplyMask",
    "ApplyWeights",
    "DelayAndSum",
    "GCCPHAT",
    "GEV",
    "LogPower",
    "MultichannelWiener",
    "PhaseDifferences",
    "RTF",
    "SoudenMVDR",
    "SpatialCovariance",
    "SteeringVector",
]


def outer(y):
    return (y.swapaxes(2, 3) @ y.conj() / y.shape[2]).astype("complex64")


@pytest.fixture(params=[1, 2, 5])
def field(request, rng):
    """A talker in coloured noise: the spectrum, and the covariances of the two."""
    mics = request.param
    speech = 2 * complex_noise(rng, 2, 9, 40, 1) * complex_noise(rng, 2, 9, 1, mics)
    speech += 0.2 * complex_noise(rng, 2, 9, 40, mics)
    noise = complex_noise(rng, 2, 9, 40, mics) @ (
        complex_noise(rng, 2, 9, mics, mics) / 4 + np.eye(mics)
    )
    return (speech + noise).astype("complex64"), outer(speech), outer(noise)


def principal(speech, noise):
    return linalg.eigh(speech, noise)[1][:, -1]


def souden(speech, noise):
    ratio = np.linalg.inv(noise) @ speech
    return ratio[:, -1] / np.trace(ratio)


def gev(speech, noise):
    v = principal(speech, noise)
    v = v * np.exp(-1j * np.angle((noise @ v)[-1]))
    return v * np.sqrt(v.conj() @ noise @ noise @ v / len(v)) / (v.conj() @ noise @ v)


def rtf(speech, noise):
    h = noise @ principal(speech, noise)
    return h / h[-1]


@pytest.mark.parametrize(
    ("make", "formula"),
    [
        (layers.SoudenMVDR, souden),
        (layers.GEV, gev),
        (layers.RTF, rtf),
        (
            lambda *given: layers.MultichannelWiener(*given, mu=2),
            lambda speech, noise: (np.linalg.inv(speech + 2 * noise) @ speech)[:, -1],
        ),
    ],
)
@pytest.mark.parametrize("level", [1, 1e-12])
def test_a_beamformer_equals_its_formula(field, make, formula, level):
    y, speech, noise = field
    expected = np.vectorize(formula, signature="(m,m),(m,m)->(m)")(speech, noise)
    layer = make(y.shape[-1] - 1, 0.0)
    np.testing.assert_allclose(layer([speech * level, noise * level]), expected, 2e-3, 1e-4)
    if formula is not rtf:
        beam = np.einsum("bfm,bftm->bft", expected.conj(), y)
        np.testing.assert_allclose(layer([y, speech, noise]), beam, atol=3e-3)
        weights = expected.astype("complex64")
        np.testing.assert_allclose(layers.ApplyWeights()([y, weights]), beam, atol=1e-4)


def test_masks_and_features_equal_their_formulas(field, rng):
    y, mask = field[0], rng.random(field[0].shape, "float32")
    mean = mask.mean(-1)
    expected = np.einsum("bft,bftp,bftq->bfpq", mean / mean.sum(-1, keepdims=True), y, y.conj())
    for given in (mask, mean):
        np.testing.assert_allclose(layers.SpatialCovariance()([y, given]), expected, atol=1e-4)
    np.testing.assert_allclose(layers.SpatialCovariance()(y), outer(y), atol=1e-4)
    np.testing.assert_allclose(layers.ApplyMask()([y, mean]), y * mean[..., None], 1e-5)
    np.testing.assert_allclose(layers.ApplyMask()([y, y]), y * y, 1e-5)
    level = np.log(np.abs(y) ** 2)
    level -= level.mean((1, 2, 3), keepdims=True)
    np.testing.assert_allclose(layers.LogPower()(y * 1e-4), level, atol=1e-2)
    angle = np.angle(y[..., 1:]) - np.angle(y[..., :1])
    expected = np.concatenate([np.cos(angle), np.sin(angle)], -1)
    np.testing.assert_allclose(layers.PhaseDifferences()(y), expected, atol=1e-4)


@pytest.mark.parametrize("rate", [16000, 44100])
def test_a_plane_wave_is_found_and_passed_whole(rng, rate):
    array, source = circle(5, 0.08) + [0, 0, 0.02] * rng.random((5, 1)), rng.standard_normal(rate)
    late = (array[0] - array) @ direction(70, 20) / 343 * rate
    shifts = np.exp(-2j * np.pi * np.fft.rfftfreq(rate)[:, None] * late)
    audio = np.fft.irfft(np.fft.rfft(source)[:, None] * shifts, axis=0)[None].astype("float32")
    spectrum = layers.STFT(rate)(audio)

    peaks = np.mean(layers.GCCPHAT(30)(spectrum)[0], 1).argmax(0) - 30
    np.testing.assert_allclose(peaks, late[1:], atol=0.55)
    assert np.mean(layers.GCCPHAT(30, [(0, 2)])(spectrum)[0], 1).argmax() - 30 == -peaks[1]
    steering = layers.SteeringVector(rate)([array[None], np.array([70]), np.array([20])])
    white = np.ones(steering.shape, "float32")
    for beam in (
        layers.DelayAndSum()([spectrum, steering]),
        layers.MVDR()([spectrum, steering, white]),
    ):
        assert difference_db(layers.InverseSTFT(rate)([beam, audio])[0], source) < -25


@pytest.mark.parametrize("name", PARTS)
def test_a_parts_example_runs(name):
    names = {"keras": keras} | {name: getattr(layers, name) for name in layers.__all__}
    (example,) = doctest.DocTestFinder(recurse=False).find(names[name], globs=names)
    assert doctest.DocTestRunner().run(example)[:2] == (0, len(example.examples)) != (0, 0)


def covariances(y):
    mask = tf.sigmoid(layers.LogPower(-30)(y))
    return [layers.SpatialCovariance()([y, m]) for m in (mask**4, 1 - mask)]


def tracked(y):
    presence, noise = tf.ones(y.shape[:3]), layers.WeightedNoise(1, knee=0.01)(y)
    steering, _ = layers.TrackingGEVD()([y, noise, presence, tf.ones((2, 5, 5)) + tf.eye(5)])
    return layers.SegmentGain(8)([layers.MVDR(8)([y, steering, noise]), steering[..., 0]])


PATHS = {
    "features": lambda y: layers.PhaseDifferences(floor_db=-10)(y),
    "gcc": lambda y: layers.GCCPHAT(3, floor_db=-10)(y),
    "souden": lambda y: layers.SoudenMVDR()([y, *covariances(y)]),
    "gev": lambda y: layers.GEV()([y, *covariances(y)]),
    "wiener": lambda y: layers.MultichannelWiener()([y, *covariances(y)]),
    "rtf": lambda y: layers.DelayAndSum()([y, layers.RTF()(covariances(y))]),
    "wpe": lambda y: layers.WPE(2, 1, 2, power_floor=0.3)(y),
    "noise": lambda y: layers.WeightedNoise(2, knee=0.01)(y),
    "tracking": tracked,
}


@pytest.mark.parametrize("field", [3], indirect=True)
@pytest.mark.parametrize("name", PATHS)
def test_a_gradient_equals_finite_differences_and_is_finite_in_silence(field, rng, name):
    y, path = field[0], PATHS[name]
    probe = complex_noise(rng, *path(tf.constant(y)).shape)

    def loss(y):
        return tf.reduce_sum(tf.math.real(tf.cast(path(y), tf.complex64) * probe))

    def gradient(y):
        with tf.GradientTape() as tape:
            tape.watch(y := tf.constant(y))
            value = loss(y)
        return tape.gradient(value, y).numpy()

    found = gradient(y)
    step = 1e-3 * (found / np.abs(found).max() + 0.2 * complex_noise(rng, *y.shape))
    change = (loss(tf.constant(y + step)) - loss(tf.constant(y - step))) / 2
    assert np.sum(found.conj() * step).real == pytest.approx(float(change), rel=0.02)
    y[0], y[1, :, 20:] = 0, 0
    assert np.isfinite(gradient(y)).all()


def test_a_mask_network_with_an_mvdr_trains_saves_and_exports(tmp_path, scene):
    keras.utils.set_random_seed(0)
    audio = keras.Input((2 * RATE, 4), name="audio")
    spectrum = layers.STFT(RATE)(audio)
    hidden = keras.layers.Dense(16, "tanh")(layers.LogPower()(spectrum))
    mask = keras.layers.Dense(2, "sigmoid")(hidden)
    speech, noise = (layers.SpatialCovariance()([spectrum, mask[..., k]]) for k in (0, 1))
    beam = layers.SoudenMVDR()([spectrum, speech, noise])
    model = keras.Model(audio, layers.InverseSTFT(RATE)([beam, audio]))
    model.compile(keras.optimizers.Adam(0.03), tfspatial.snr_loss, jit_compile=False)
    clips, targets = (x[None, : 2 * RATE] for x in (scene.mixture, scene.speech[:, 0]))
    losses = model.fit(clips, targets, epochs=30, verbose=0).history["loss"]
    assert losses[-1] < losses[0] - 2

    model.save(tmp_path / "mine.keras")
    tfspatial.export_model(tmp_path / "mine.keras", tmp_path / "mine")
    served = tf.saved_model.load(tmp_path / "mine").signatures["serving_default"]
    longer = scene.mixture[None, :50000].astype("float32")
    assert served(audio=longer)["speech"].shape == (1, 50000)
    assert difference_db(served(audio=clips.astype("float32"))["speech"], model(clips)) < -60
