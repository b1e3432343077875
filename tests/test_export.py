import gzip
import subprocess
import sys
from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf

import tfspatial
from tests.helpers import RATE, difference_db, enhance
from tfspatial import layers

SERVE = """
import sys
sys.modules["tfspatial"] = None
import numpy as np, tensorflow as tf
model = tf.saved_model.load("model")
serve = model.signatures["serving_default"]
def answer(inputs):
    try:
        return serve(**inputs)["speech"]
    except tf.errors.InvalidArgumentError as error:
        return error.message
outputs = [answer(np.load(f"in{k}.npz")) for k in range(int(sys.argv[1]))]
np.savez("out.npz", *outputs, int(model.sample_rate))
"""


def serve(folder, *batches):
    """Run the SavedModel, on audio or on named inputs, in a process without this package.

    A batch that it refuses gives the message.
    """
    for k, batch in enumerate(batches):
        named = batch if isinstance(batch, dict) else {"audio": batch}
        np.savez(folder / f"in{k}.npz", **{n: np.asarray(x, "float32") for n, x in named.items()})
    line = [sys.executable, "-c", SERVE, str(len(batches))]
    subprocess.run(line, cwd=folder, check=True, capture_output=True)
    with np.load(folder / "out.npz") as outputs:
        return list(outputs.values())


def test_the_enhancer_equals_the_function(tmp_path, cli, scene, meeting):
    assert cli("export", "enhancer", "-o", "model").stderr == ""
    long = meeting.mixture[: 40 * RATE, :3]
    long[21 * RATE :, 1] = 0
    pair = np.stack([scene.mixture[:20000], scene.mixture[-20000:] * [1, 0, 1, 1]]).astype(
        "float32"
    )
    batches = long[None], pair, scene.mixture[None, :9000, :1]
    *outputs, transposed, empty, rate = serve(tmp_path, *batches, pair.mT, pair[:, :0])
    assert "over 64 channels" in str(transposed)
    assert "give (batch, samples, mics)" in str(empty)
    assert rate == RATE
    for batch, output in zip(batches, outputs, strict=True):
        assert difference_db(output, np.stack([enhance(audio)[0] for audio in batch])) < -50


def test_the_extractor_equals_the_function(tmp_path, cli, talk):
    assert cli("export", "extractor", "-o", "model").stderr == ""
    six, long = tfspatial.load_array("circle6").positions_m, np.tile(talk.audio, (3, 1))
    cases = [
        {"audio": [long], "array": [six + 1], "azimuth_deg": [40], "distance_m": [1.5]},
        {
            "audio": [long[:9999, :3]] * 2,
            "array": [six[:3]] * 2,
            "azimuth_deg": [40, 200],
            "distance_m": [0, 9],
        },
    ]
    impossible = {
        "over 1 m across": {"array": [100 * six]},
        "no width": {"array": [0 * six]},
        "differ in microphones": {"array": [six[:5]]},
        "distance_m is negative": {"distance_m": [-1]},
        "azimuth_deg has NaN": {"azimuth_deg": [np.nan]},
        "azimuth_deg and audio differ in batch": {"azimuth_deg": [40, 200]},
    }
    short = cases[0] | {"audio": [long[:999]]}
    served = serve(tmp_path, *cases, *(short | change for change in impossible.values()))
    for message, answer in zip(impossible, served[len(cases) : -1], strict=True):
        assert message in str(answer)
    for case, outputs in zip(cases, served, strict=False):
        for k, output in enumerate(outputs):
            audio, *cues = (values[k] for values in case.values())
            expected = tfspatial.extract(
                audio, RATE, **dict(zip(list(case)[1:], cues, strict=True))
            )
            assert difference_db(output, expected) < -50


def test_a_stored_published_model_opens_whole_and_exports(tmp_path, cli, talk):
    """The file and its output were stored by version 0.1, and must never be written again."""
    stored = Path(__file__).parent / "stored"
    with np.load(stored / "extractor-0.1.npz") as arrays:
        inputs = dict(arrays)
    expected = inputs.pop("speech")
    assert (
        difference_db(tfspatial.load_extractor(stored / "extractor-0.1.keras")(inputs), expected)
        < -70
    )
    cli("export", stored / "extractor-0.1.keras", "-o", "model")
    audio, cues = (
        np.tile(talk.audio[:, :2], (2, 1)),
        {"azimuth_deg": 40, "distance_m": 1, "drr_db": 3},
    )
    output = serve(tmp_path, {"audio": [audio]} | {name: [cue] for name, cue in cues.items()})[0]
    assert (
        difference_db(
            output[0], tfspatial.extract(audio, RATE, model=stored / "extractor-0.1.keras", **cues)
        )
        < -60
    )


def test_a_fitted_dml_model_saves_and_exports(tmp_path, cli, scene):
    fit = tfspatial.fit_dml(scene.mixture[:16000], RATE, tfspatial.DMLOptions(epochs=3))
    fit.model.save(tmp_path / "fitted.keras")
    audio = scene.mixture[None, :23456]
    expected = fit.model(audio).numpy()
    np.testing.assert_array_equal(
        keras.saving.load_model(tmp_path / "fitted.keras")(audio), expected
    )
    cli("export", "fitted.keras", "-o", "model")
    assert difference_db(serve(tmp_path, audio)[0], expected) < -80


def test_a_model_saved_by_version_0_1_opens_whole():
    """It was built with the PSDs below, and must never be written again."""
    model = keras.saving.load_model(Path(__file__).parent / "stored" / "dml-0.1.keras")
    psd = np.tile([1.0, 4.0], (513, 1))
    np.testing.assert_allclose(model.get_layer("noise_psd").psd, psd, rtol=1e-6)
    audio = np.random.default_rng(0).standard_normal((4000, 2)).astype("float32")
    expected = tfspatial.baselines.gevd(audio, RATE, psd, reference=1)(audio)
    assert difference_db(model(audio[None])[0], expected) < -80


def test_the_weighted_model_saves_with_its_weights(tmp_path, scene):
    model = tfspatial.build_weighted()
    model.save(tmp_path / "chain.keras")
    inputs = [scene.mixture[None, :32000], np.zeros((1, 4), "float32"), np.zeros((1, 3), "float32")]
    restored = keras.saving.load_model(tmp_path / "chain.keras")(inputs)[0]
    assert difference_db(restored, enhance(scene.mixture[:32000])[0]) < -60


@pytest.mark.parametrize("name", [f"weighted-0.{k}" for k in (1, 2, 3, 4)])
def test_a_stored_weighted_model_opens_whole(tmp_path, name):
    """Each file and its output were stored by that version, and must never be written again."""
    stored, path = Path(__file__).parent / "stored", tmp_path / "model.keras"
    path.write_bytes(gzip.decompress((stored / f"{name}.keras.gz").read_bytes()))
    with np.load(stored / f"{name}.npz") as arrays:
        audio, expected = arrays["pcm"][None] / np.float32(32768), arrays["speech"]
    zeros = np.zeros((1, 3), "float32")
    speech = keras.saving.load_model(path)([audio, zeros, zeros])[0][0]
    assert difference_db(speech, expected) < -60


def test_force_never_replaces_a_folder_of_other_files(tmp_path):
    (tmp_path / "thesis.tex").write_text("years of work")
    with pytest.raises(tfspatial.InputError, match="not just a SavedModel"):
        tfspatial.export_enhancer(tmp_path, force=True)


def test_a_broken_model_file_is_refused(tmp_path):
    (tmp_path / "a.keras").write_text("no model")
    with pytest.raises(tfspatial.InputError, match="Keras can load"):
        tfspatial.export_model(tmp_path / "a.keras", tmp_path / "model")


def masker(rate=8000, name="masker"):
    audio = keras.Input((None, 2), name="noisy")
    spectrum = layers.STFT(rate)(audio)
    mask = keras.layers.Dense(1, "sigmoid")(keras.layers.Dropout(0.5)(layers.LogPower()(spectrum)))
    masked = layers.ApplyMask()([spectrum, mask])[..., 0]
    return keras.Model(audio, layers.InverseSTFT(rate)([masked, audio]), name=name)


def steered(pack):
    audio, array = keras.Input((None, 2), name="audio"), keras.Input((2, 3), name="array")
    angle = keras.Input((), dtype="int32", name="angle")
    beam = layers.DelayAndSum()(
        [layers.STFT(8000)(audio), layers.SteeringVector(8000)([array, angle])]
    )
    return keras.Model(pack(audio, array, angle), layers.InverseSTFT(8000)([beam, audio]))


def around(make):
    audio = keras.Input((None, 2))
    return keras.Model(audio, make(audio), name="mine")


def convolution():
    steps = keras.layers.Conv1D(1, 5, padding="same"), keras.layers.Reshape((-1,))
    return keras.Sequential([keras.Input((None, 2)), *steps], name="mine")


@pytest.mark.parametrize(
    ("make", "names", "rate"),
    [
        (lambda: around(masker()), ["audio"], None),
        (lambda: around(lambda x: {"speech": masker()(x), "mean": x[..., 0] / 2}), ["audio"], 8000),
        (lambda: steered(lambda *x: list(x)), ["audio", "array", "angle"], None),
        (
            lambda: steered(lambda *x: dict(zip(["audio", "array", "angle"], x, strict=True))),
            {"audio", "array", "angle"},
            None,
        ),
        (convolution, ["audio"], 8000),
    ],
    ids=["nested", "named outputs", "list", "dict", "no STFT"],
)
def test_a_users_own_model_exports(tmp_path, cli, rng, make, names, rate):
    model = make()
    model.save(tmp_path / "mine.keras")
    cli("export", "mine.keras", "-o", "model", *(["--sample-rate", rate] if rate else []))
    values = {
        "audio": rng.standard_normal((2, 3001, 2), "float32"),
        "array": rng.random((2, 2, 3), "float32"),
        "angle": np.array([30, 200], "int32"),
    }
    inputs = {name: tf.constant(values[name]) for name in names}
    given = inputs if isinstance(names, set) else list(inputs.values())
    expected = model(given if len(given) > 1 else given[0])
    expected = expected if isinstance(expected, dict) else {"speech": expected}
    saved = tf.saved_model.load(tmp_path / "model")
    served = saved.signatures["serving_default"](**inputs)
    assert (set(served), int(saved.sample_rate)) == (set(expected), 8000)
    for name, output in served.items():
        assert difference_db(output, expected[name]) < -80


class Unregistered(keras.layers.Layer):
    def call(self, audio):
        return audio[..., 0]


@pytest.mark.parametrize(
    ("make", "rate", "message"),
    [
        (convolution, None, "mine has no STFT to tell its rate"),
        (masker, 16000, "masker has frames at 8000 Hz, not 16000"),
        (lambda: around(lambda x: masker()(x) + masker(RATE, "other")(x)), None, "8000 and 16000"),
        (lambda: around(layers.STFT()), None, r"mine returns \(None, 513, None, 2\)"),
        (lambda: keras.Sequential([Unregistered()]), 8000, "does not declare its inputs"),
    ],
)
def test_a_model_that_cannot_be_served_is_told_why(tmp_path, make, rate, message):
    with pytest.raises(tfspatial.InputError, match=message):
        tfspatial.export_model(make(), tmp_path / "model", sample_rate=rate)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("layer", "message"),
    [
        (Unregistered, "uses Unregistered, which is not registered"),
        (lambda: keras.layers.Lambda(lambda x: x[..., 0]), "holds Python code"),
    ],
)
def test_a_users_own_code_exports_from_python_only(tmp_path, layer, message):
    model = around(layer())
    model.save(tmp_path / "mine.keras")
    with pytest.raises(tfspatial.InputError, match=message):
        tfspatial.export_model(tmp_path / "mine.keras", tmp_path / "model", sample_rate=RATE)
    tfspatial.export_model(model, tmp_path / "model", sample_rate=RATE)
    served = tf.saved_model.load(tmp_path / "model").signatures["serving_default"]
    assert served(audio=tf.constant([[[1.0, 2.0]]]))["speech"] == 1
