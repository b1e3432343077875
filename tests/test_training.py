import contextvars
import json
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import keras
import numpy as np
import pytest
import soundfile

import tfspatial
from tfspatial.core.atomic import claimed_folder
from tfspatial.simulation import Mixtures, Protocol, RoomBank
from tfspatial.training.recipe import Recipe
from tfspatial.training.run import Run

SHORT = "--epochs 2 --steps 4 --batch-size 2 --accumulate 2 --validation-steps 1 --clip-s 0.5"
ADAMW = "--optimizer adamw --learning-rate 1e-3"
ONE_THREAD = {"TF_NUM_INTRAOP_THREADS": "1", "TF_NUM_INTEROP_THREADS": "2"}


def start(bank, folder, prelude="", **environment):
    line = [sys.executable, "-c", f"{prelude}\nimport tfspatial.__main__", "train"]
    line += ["-o", folder, "--bank", bank.folder, *SHORT.split(), *ADAMW.split()]
    return subprocess.Popen(
        line, env=os.environ | ONE_THREAD | environment, stderr=subprocess.PIPE, text=True
    )


def finish(*processes):
    try:
        for process in processes:
            errors = process.communicate(timeout=240)[1]
            assert process.returncode == 0, errors
    finally:
        for process in processes:
            process.kill()


def weights(folder):
    return np.concatenate(
        [w.ravel() for w in tfspatial.load_extractor(folder / "last.keras").get_weights()]
    )


def losses(folder):
    return [row["val_loss"] for row in json.loads((folder / "history.json").read_text())]


@pytest.fixture(scope="module")
def runs(bank, tmp_path_factory):
    """A plain run, and beside it one that is killed in the middle of an update."""
    plain, killed = tmp_path_factory.mktemp("plain"), tmp_path_factory.mktemp("killed")
    die = """import os
from tfspatial.training import checkpoints
checkpoints._SAVE_EVERY_S, save = 0, checkpoints.Checkpoints._save
checkpoints.Checkpoints._save = lambda self: os._exit(0) if self.step == 6 else save(self)"""
    finish(start(bank, plain), start(bank, killed, die))
    return plain, killed


def test_a_run_leaves_its_models_and_logs(runs):
    plain = runs[0]
    assert {"best.keras", "last.keras", "step-8.weights.h5"} <= {
        path.name for path in plain.iterdir()
    }
    assert list((plain / "logs" / "validation").glob("events.*"))
    assert len(set(losses(plain))) == 2


def test_tiny_learns(bank, voices):
    keras.utils.set_random_seed(0)
    model = tfspatial.build_extractor("circle6", "tiny")
    model.compile(keras.optimizers.Adam(2e-3), tfspatial.snr_loss)
    batch = Mixtures(bank, voices, seconds=0.5).batch(model.input, 2, 0)
    history = model.fit(*batch, epochs=25, verbose=0).history["loss"]
    assert history[-1] < history[0] - 4


def test_a_killed_run_resumes_to_the_same_weights(bank, runs):
    plain, killed = runs
    assert (killed / "step-5.weights.h5").exists()
    finish(start(bank, killed))
    np.testing.assert_allclose(weights(killed), weights(plain), atol=1e-6)


def test_stored_runs_go_on_as_they_did(tmp_path, cli):
    """Each was stored after one epoch, and went on to these scores. Never write them again."""
    shutil.copytree(Path(__file__).parent / "stored", tmp_path, dirs_exist_ok=True)
    words = "--start extractor-0.1.keras --bank bank-1 --steps 2 --batch-size 1 --clip-s 0.5"
    words += " --validation-steps 1 --learning-rate 0.01 --epochs 3"
    (tmp_path / "run-1" / "best.keras").write_text("the best so far")
    cli("train", "-o", "run-1", *words.split())
    history = json.loads((tmp_path / "run-1" / "history.json").read_text())
    scores = [row["val_si_sdr"] for row in history]
    assert scores == pytest.approx([-22.65, -18.89, -19.32], abs=0.1)
    assert (tmp_path / "run-1" / "best-before.keras").read_text() == "the best so far"

    # Format 2 differs only in `run.json`, so its sample is that file.
    shutil.copy(tmp_path / "run-2.json", tmp_path / "run-1" / "run.json")
    (tmp_path / "bank-1").rename(tmp_path / "moved")
    assert "after epoch 3" in cli("train", "-o", "run-1", *words.split(), "--bank", "moved").stderr


@pytest.mark.parametrize("option", ["speech", "valid-speech", "noise"])
def test_a_run_knows_its_sound_by_content(tmp_path, rng, option):
    def open_run(folder):
        recipe = Recipe(seed=0, **{option.replace("-", "_"): tmp_path / folder})
        with Run(recipe, tmp_path / "run", "float32", tfspatial.Notes()) as run:
            run.begin()

    for home in ("mine", "theirs"):
        (tmp_path / home / "data" / "a").mkdir(parents=True)
        soundfile.write(tmp_path / home / "data/a/0.wav", rng.uniform(-1, 1, 800), 16000)
    open_run("mine/data")
    with pytest.raises(tfspatial.InputError, match="data, had other content"):
        open_run("theirs/data")
    open_run((tmp_path / "mine/data").rename(tmp_path / "moved"))


@pytest.mark.parametrize(("text", "cause"), [("{", "damaged"), ('{"version": 99}', "later")])
def test_a_record_that_cannot_be_read_is_refused(tmp_path, cli, text, cause):
    (tmp_path / "run.json").write_text(text)
    assert cause in cli("train", "-o", ".", status=1).stderr


def test_another_networks_option_is_refused(cli):
    said = cli("train", "linking", "-o", "run", "--preset", "paper", status=1).stderr
    assert "--preset is not for train linking" in said


def test_train_extractor_keeps_out_of_a_folder_that_is_in_use(tmp_path, bank, voices):
    clips = Mixtures(bank, voices, seconds=0.25)
    model = tfspatial.build_extractor("circle6", tfspatial.Size(1, 8, 8, 2, 1, 1))
    with claimed_folder(tmp_path), pytest.raises(tfspatial.InputError, match="another run"):
        contextvars.Context().run(tfspatial.train_extractor, model, clips, clips, tmp_path)


def test_the_linking_network_learns(tmp_path, cli):
    words = "--scenes 2 --epochs 2 --steps 40 --batch-size 32 --validation-steps 1 --seed 1"
    cli("train", "linking", "-o", "run", *words.split())
    pairs = np.concatenate([np.load(x) for x in (tmp_path / "run/examples").glob("training-*")])
    odds = np.ravel(keras.saving.load_model(tmp_path / "run/last.keras")(pairs[:, :-1]))
    assert set(pairs[:, -1]) == {0, 1} and np.mean((odds > 0) == pairs[:, -1]) > 0.9


def test_a_calibration_is_fitted_into_the_folder(tmp_path, cli):
    cli("train", "calibration", "-o", "run", "--scenes", 1)
    calibration = tfspatial.Calibration.load(tmp_path / "run" / "calibration.json")
    assert calibration != tfspatial.Calibration.load()


def test_scenes_without_one_of_the_models_cues_are_refused(tmp_path, voices):
    protocol = Protocol(tfspatial.load_array("circle4").positions_m, varied=True)
    clips = Mixtures(RoomBank.simulate(tmp_path / "rooms", 1, protocol), voices, seconds=0.5)
    model = tfspatial.build_extractor("circle4", tfspatial.Size(1, 8, 8, 2, 1, 1))
    with pytest.raises(tfspatial.InputError, match="do not give drr_db"):
        tfspatial.train_extractor(model, clips, clips, tmp_path / "run")


def test_two_workers_get_the_weights_of_one(bank, runs, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as a, socket.create_server(("127.0.0.1", 0)) as b:
        cluster = {"worker": [f"127.0.0.1:{s.getsockname()[1]}" for s in (a, b)]}
    configs = (
        json.dumps({"cluster": cluster, "task": {"type": "worker", "index": k}}) for k in (0, 1)
    )
    finish(*(start(bank, tmp_path, TF_CONFIG=config) for config in configs))
    np.testing.assert_allclose(weights(tmp_path), weights(runs[0]), atol=1e-4)
    assert losses(tmp_path) == pytest.approx(losses(runs[0]), abs=1e-3)


def test_two_devices_in_one_process_get_the_weights_of_one(bank, runs, tmp_path):
    two = """import tensorflow as tf
from tfspatial.training import devices
cpu, half = tf.config.list_physical_devices("CPU")[0], tf.config.LogicalDeviceConfiguration()
tf.config.set_logical_device_configuration(cpu, [half, half])
devices.default_strategy = lambda: tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])"""
    finish(start(bank, tmp_path, two))
    np.testing.assert_allclose(weights(tmp_path), weights(runs[0]), atol=1e-4)


def test_jax_trains_without_tensorflow_and_tensorflow_agrees(bank, voices, tmp_path):
    finish(
        start(bank, tmp_path, "import sys; sys.modules['tensorflow'] = None", KERAS_BACKEND="jax")
    )
    model = tfspatial.load_extractor(tmp_path / "last.keras")
    held_out = Mixtures(bank.part(slice(1)), [v[-(len(v) // 5) :] for v in voices], seconds=0.5)
    inputs, target = held_out.batch(model.input, 2, 0)
    assert np.mean(tfspatial.snr_loss(target, model(inputs))) == pytest.approx(
        losses(tmp_path)[1], abs=1e-3
    )
    assert len(set(losses(tmp_path))) == 2


def test_a_run_is_not_continued_with_other_options(cli, bank, runs):
    words = "train", "-o", runs[0], "--bank", bank.folder, *SHORT.split(), *ADAMW.split()
    assert "whose seed is 0" in cli(*words, "--seed", 1, status=1).stderr


def test_one_command_fine_tunes_the_shipped_model_in_mixed_precision(tmp_path, cli):
    words = "--start extractor --array circle4 --rooms 3 --engine rays --precision bfloat16"
    cli("train", "-o", "run", *words.split(), *SHORT.split())
    tuned, shipped = (
        tfspatial.load_extractor(tmp_path / "run/last.keras"),
        tfspatial.load_extractor(),
    )
    change = max(
        np.abs(a - b).max() for a, b in zip(tuned.get_weights(), shipped.get_weights(), strict=True)
    )
    assert 0 < change < 0.01
    assert tuned.get_layer("network_0").compute_dtype == "float32"
