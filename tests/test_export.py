import gzip
import subprocess
import sys
from pathlib import Path

import keras
import numpy as np
import pytest

import tfspatial
from tests.helpers import RATE, difference_db, enhance

SERVE = """
import sys
sys.modules["tfspatial"] = None
import numpy as np, tensorflow as tf
model = tf.saved_model.load("model")
serve = model.signatures["serving_default"]
outputs = [serve(**np.load(f"in{k}.npz"))["speech"] for k in range(int(sys.argv[1]))]
np.savez("out.npz", *outputs, int(model.sample_rate))
"""


def serve(folder, *batches):
    """Run the SavedModel, on audio or on named inputs, in a process without this package."""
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
    *outputs, rate = serve(tmp_path, *batches)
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
    for case, outputs in zip(cases, serve(tmp_path, *cases), strict=False):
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


@pytest.mark.parametrize("name", ["weighted-0.1", "weighted-0.2"])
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
