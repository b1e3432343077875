import keras
import numpy as np
import pytest
import soundfile

import tfspatial
from tests.helpers import RATE, difference_db, level_db
from tfspatial import layers
from tfspatial.enhancement.networks import network
from tfspatial.enhancement.training import examples, rooms
from tfspatial.enhancement.training.scenes import SceneSource

BRIEF = "--rooms 1 --scenes 1 --epochs 1 --steps 3 --batch-size 1 --validation-steps 1 --clip-s 8"
BRIEF += " --learning-rate 1e-4"


@pytest.fixture
def measured(tmp_path):
    """Two positions at 48 kHz, after 100 ms of silence. The second microphone is 1 ms later."""
    (folder := tmp_path / "measured").mkdir()
    for k in (0, 1):
        response = np.zeros((9600, 2))
        response[4800 + k, 0] = response[4848 + k, 1] = 0.5
        soundfile.write(folder / f"{k}.wav", response, 48000)
    return folder


def test_measured_responses_lose_their_lead_and_keep_their_delays(measured, rng):
    (positions,) = rooms.read_measured(measured)
    assert rooms.from_measured(positions, rng).argmax(axis=1).tolist() == [[64, 80]] * 9
    soundfile.write(measured / "2.wav", np.zeros(99), RATE)
    with pytest.raises(tfspatial.InputError, match=r"2\.wav is silent"):
        rooms.read_measured(measured)


def test_a_scene_is_its_target_and_its_noise(tmp_path, measured, voices, rng):
    positions = rooms.read_measured(measured)
    np.save(tmp_path / "room.npy", rooms.from_measured(positions[0], rng))
    source = SceneSource(voices, [], [tmp_path / "room.npy"], positions)
    for _ in range(12):
        mixture, target, noise = source.draw(rng, dereverb=False)
        assert difference_db(target + noise, mixture) < -80 and level_db(noise) > -200


@pytest.mark.parametrize(
    ("part", "changed", "kept"),
    [
        ("postfilter", layers.PostFilter, layers.SpeechPresence),
        ("presence", layers.SpeechPresence, layers.PostFilter),
    ],
)
def test_fine_tuning_changes_one_network(tmp_path, cli, measured, part, changed, kept):
    words = "train", "enhancer", "-o", "run", "--part", part, "--responses", measured
    assert "before training: in validation 0." in cli(*words, *BRIEF.split()).stderr

    tuned = tmp_path / "run" / "last.keras"
    example = np.load(tmp_path / "run/examples/training-000000.npy").astype("float32")
    example = example.transpose(1, 0, 2)[None]

    def loss(model):
        mask = network(changed, model).network
        features, answers = np.split(example, [-1 - mask.masks], -1)
        return float(examples.loss(answers, mask(features))[0])

    assert loss(tuned) < 0.99 * loss(None)
    np.testing.assert_equal(network(kept, tuned).get_weights(), network(kept).get_weights())


def test_function_command_and_export_use_a_users_model(tmp_path, cli, scene, monkeypatch):
    model, audio = tfspatial.build_weighted(dereverb=False), scene.mixture[:16000]
    network(layers.PostFilter, model).network.biases["write"].assign([-3.0] * 4)
    model.save(path := tmp_path / "mine.keras")
    expected = model([audio[None], np.zeros((1, 4), "float32"), np.zeros((1, 3), "float32")])[0][0]
    speech = tfspatial.enhance(audio, RATE, dereverb=False, model=path)
    assert difference_db(speech, expected) < -60

    soundfile.write(tmp_path / "in.wav", audio, RATE, "FLOAT")
    cli("enhance", "in.wav", "-o", "out.wav", "--no-dereverb", "--model", path)
    assert difference_db(soundfile.read(tmp_path / "out.wav")[0], expected) < -60

    written = []  # tracing is slow, and `test_export` holds a chain equal to its export
    monkeypatch.setattr("tfspatial.export.write_saved_model", lambda *x: written.append(x[2]))
    cli("export", "enhancer", "-o", "exported", "--no-dereverb", "--model", path)
    np.testing.assert_equal(written[0].get_weights(), model.get_weights())


def test_a_model_that_is_no_enhancer_is_refused(scene):
    with pytest.raises(tfspatial.InputError, match="has no SpeechPresence"):
        tfspatial.enhance(scene.mixture, RATE, model=keras.Sequential([keras.layers.Dense(1)]))
    with pytest.raises(tfspatial.InputError, match="no networks"):
        tfspatial.enhance(scene.mixture, RATE, method="dml", model="a.keras")
    with pytest.raises(tfspatial.InputError, match="there is no model"):
        tfspatial.enhance(scene.mixture, RATE, model="a.keras")
