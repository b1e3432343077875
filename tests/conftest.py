import contextlib
import gc
import io
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from benchmarks.data import Data
from tfspatial import EnhanceOptions, load_array, simulation
from tfspatial.cli import app
from tfspatial.enhancement import pipeline
from tfspatial.simulation import Room, simulate_meeting, simulate_scene, synthetic_speech

gc.set_threshold(100_000, 50, 100)  # as the command does: TensorFlow's graphs are many objects


def pytest_collection_modifyitems(items):
    """The longest files go first, so that the workers end together."""
    longest = {"test_training", "test_notebooks", "test_docs", "test_cli", "test_diarize"}
    items.sort(key=lambda item: item.path.stem not in longest)


@pytest.fixture(scope="session", autouse=True)
def few_traces():
    """Tracing the enhancer takes ten seconds, so only its defaults at 16 kHz run as a graph."""
    step = pipeline._step

    def sparing(rate, options, model, trace):
        usual = (rate, options, model) == (16000, EnhanceOptions(), None)
        return step(rate, options, model, usual)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pipeline, "_step", sparing)
        yield


@pytest.fixture(scope="session")
def utterances():
    return [utterance.audio for utterance in synthetic_speech()]


@pytest.fixture(scope="session")
def voices():
    return simulation.synthetic_voices()


@pytest.fixture(scope="session")
def scene(utterances):
    """Eight seconds, four microphones, 400 ms, 12 dB."""
    return simulate_scene(utterances[1][:128000], 16000, seed=1, snr_db=12)


@pytest.fixture(scope="session")
def dry_scene(utterances):
    return simulate_scene(utterances[0][:128000], 16000, seed=2, snr_db=12, room=Room(t60_s=0.04))


@pytest.fixture(scope="session")
def meeting(voices):
    """Three talkers for 70 s, four microphones."""
    return simulate_meeting(voices, 16000, 70, seed=3, snr_db=15, turn_s=(3, 7), pause_s=(0, 0.7))


@pytest.fixture(scope="session")
def talk(utterances):
    """Five seconds at `circle6`: one talker at 40° and 1.5 m, and another at 200° and 1 m."""
    return simulation.simulate_talk([x[:80000] for x in utterances[:2]], [(40, 1.5), (200, 1)])


@pytest.fixture(scope="session")
def bank(tmp_path_factory):
    """Six of the extraction paper's rooms, for `circle6`."""
    protocol = simulation.Protocol(load_array("circle6").positions_m, engine="rays")
    return simulation.RoomBank.simulate(tmp_path_factory.mktemp("bank"), 6, protocol)


@pytest.fixture(scope="session")
def data():
    if "TFSPATIAL_DATA" not in os.environ:
        pytest.skip("set TFSPATIAL_DATA to test on real corpora")
    return Data(Path(os.environ["TFSPATIAL_DATA"]))


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def cli(tmp_path):
    """Run the command in `tmp_path`, and check its exit status.

    It runs in this process, and so shares the graphs that are traced, unless `apart`.
    """

    def run(*words, status=0, apart=False):
        words = list(map(str, words))
        if apart:
            line = [sys.executable, "-m", "tfspatial", *words]
            result = subprocess.run(line, cwd=tmp_path, capture_output=True, text=True, timeout=300)
        else:
            with (
                contextlib.chdir(tmp_path),
                contextlib.redirect_stdout(io.StringIO()) as out,
                contextlib.redirect_stderr(io.StringIO()) as err,
                pytest.raises(SystemExit) as ended,
            ):
                app.run(words)
            code, said = ended.value.code, err.getvalue()
            code, said = (1, f"{said}{code}\n") if isinstance(code, str) else (code or 0, said)
            result = subprocess.CompletedProcess(words, code, out.getvalue(), said)
        assert result.returncode == status, result.stderr
        return result

    return run
