import shutil
from dataclasses import replace
from pathlib import Path

import keras
import numpy as np
import pytest
import soundfile

import tfspatial
from tests.helpers import RATE, difference_db, level_db
from tfspatial import layers
from tfspatial.enhancement.networks import network
from tfspatial.enhancement.training import examples, filter_task, rooms, targets
from tfspatial.enhancement.training.filter_examples import taken_apart
from tfspatial.enhancement.training.noises import varied_noise
from tfspatial.enhancement.training.ranges import FILTER_SCENES
from tfspatial.enhancement.training.recipe import EnhancerRecipe
from tfspatial.enhancement.training.scenes import SceneSource
from tfspatial.simulation import reverberate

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


def test_a_close_microphone_without_noise_is_its_own_target(tmp_path, voices, rng):
    np.save(tmp_path / "room.npy", rooms.PlacementRanges().draw_directed(rng))
    ranges = replace(FILTER_SCENES, mics=((1, 1),), worn_alone=1, clipped=0, no_speech=0)
    for snr_db, same in ((40, True), (20, False)):
        scenes = replace(ranges, snr_db=(((snr_db, snr_db), 1),))
        source = SceneSource(voices, [], [tmp_path / "room.npy"], scenes=scenes)
        mixture, target, _ = source.draw(rng, dereverb=True)
        assert (difference_db(target, mixture) < -80) == same


def test_varied_noises_are_finite_at_unit_power(tmp_path, voices, rng):
    np.save(tmp_path / "room.npy", np.ones((1, 1, 1)))
    source = SceneSource(voices, [], [tmp_path / "room.npy"])
    powers = [varied_noise(20000, source, [voices[0][:4000]], rng).var() for _ in range(80)]
    assert powers == pytest.approx([1] * 80, abs=1e-3)


def test_noisy_or_reverberant_speech_is_no_target(utterances, rng):
    dry = utterances[0]
    tail = rng.standard_normal(8000) * np.geomspace(1, 1e-3, 8000)
    assert targets.is_clean(dry)
    assert not targets.is_clean(dry + rng.normal(0, 0.1 * dry.std(), len(dry)))
    assert not targets.is_clean(reverberate(dry, tail))
    hissing = np.pad(dry, (0, 32000)) + rng.normal(0, 0.01 * dry.std(), len(dry) + 32000)
    cleaned = targets.without_floor(hissing) * hissing.std()
    assert level_db(cleaned[-16000:]) < level_db(hissing[-16000:]) - 10
    assert difference_db(cleaned[: len(dry)], dry) < -30


def test_fine_tuning_lowers_the_deep_filters_loss(tmp_path, cli, measured):
    words = "train", "enhancer", "-o", "run", "--responses", measured
    assert "before training: in validation 0." in cli(*words, *BRIEF.split()).stderr
    tuned = tmp_path / "run" / "last.keras"
    example = np.load(tmp_path / "run/examples/training-000000.npy").astype("float32")
    inputs, waves = taken_apart(example[None])
    before, after = (
        float(filter_task.loss(waves, network(layers.DeepFilter, model)(list(inputs)))[0])
        for model in (None, tuned)
    )
    assert after < 0.99 * before
    presences = (network(layers.SpeechPresence, model).get_weights() for model in (None, tuned))
    np.testing.assert_equal(*presences)


def test_a_run_from_before_the_deep_filter_goes_on_with_the_light_one(tmp_path, cli, monkeypatch):
    (tmp_path / "run").mkdir()
    shutil.copy(Path(__file__).parent / "stored/run-enhancer-2.json", tmp_path / "run/run.json")
    recipes = []
    monkeypatch.setattr(EnhancerRecipe, "train", lambda recipe, _: recipes.append(recipe))
    for folder in ("run", "new"):
        cli("train", "enhancer", "-o", folder)
    assert [recipe.light for recipe in recipes] == [True, False]


@pytest.mark.parametrize(
    ("part", "changed", "kept"),
    [
        ("postfilter", layers.PostFilter, layers.SpeechPresence),
        ("presence", layers.SpeechPresence, layers.PostFilter),
    ],
)
def test_fine_tuning_changes_one_mask_network(tmp_path, cli, measured, part, changed, kept):
    words = "train", "enhancer", "-o", "run", "--light", "--part", part, "--responses", measured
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


@pytest.mark.parametrize(
    ("postfilter", "kind"), [(True, layers.DeepFilter), ("light", layers.PostFilter)]
)
def test_function_command_and_export_use_a_users_model(
    tmp_path, cli, scene, monkeypatch, postfilter, kind
):
    model = tfspatial.build_weighted(dereverb=False, postfilter=postfilter)
    audio, bias = scene.mixture[:16000], network(kind, model).network.biases["write"]
    bias.assign(bias - 3)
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
