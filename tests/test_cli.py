import re
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
import soundfile
from typer.testing import CliRunner

from tests.helpers import RATE, difference_db, enhance
from tfspatial.cli.app import app


def test_enhance_picks_channels_and_prints_only_remarks(tmp_path, cli, scene, monkeypatch):
    monkeypatch.setenv("KERAS_BACKEND", "jax")  # as for training, which must not matter here
    audio = np.column_stack([scene.dry, scene.mixture, 0 * scene.dry])
    soundfile.write(tmp_path / "запись [b] 1.wav", audio, RATE, "FLOAT")
    result = cli(
        "enhance", "запись [b] 1.wav", "-o", "чистый.wav", "--channels", "1-4,5", apart=True
    )
    monkeypatch.undo()
    assert result.stderr == "channel 5 of запись [b] 1.wav is silent: left out\n"
    assert (
        difference_db(soundfile.read(tmp_path / "чистый.wav")[0], enhance(scene.mixture)[0]) < -80
    )


def test_the_demo_runs_all_four_jobs_without_chatter(tmp_path, cli):
    result = cli("demo", "-o", "out", apart=True)
    enhanced, extracted, diarized, separated = (
        list(map(float, re.findall(r"-?\d+\.\d+", line)))
        for line in result.stdout.splitlines()[1:5]
    )
    assert enhanced[1] > enhanced[0] + 0.05 and extracted[1] > extracted[0] + 9 and diarized[0] < 10
    assert separated[1] > separated[0] + 0.05 and result.stderr == ""
    assert (tmp_path / "out" / "report.html").read_text().count("<section>") == 4


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("enhance missing.wav -o out.wav", "does not exist"),
        ("enhance a.wav -o a.wav --force", "also an input"),
        ("enhance a.wav -o link.wav --force", "also an input"),
        ("enhance a.wav -o nan.wav", "--force"),
        ("enhance a.wav -o out.xyz", ".wav"),
        ("enhance a.wav -o . --force", "is a folder"),
        ("enhance a.wav -o a.wav/out.wav", "cannot write"),
        ("enhance a.wav -o out.wav --channels 2", "from 0 to 1"),
        ("enhance a.wav -o out.wav --channels left", "like 0,2"),
        ("enhance a.wav -o out.wav --epochs 5", "method dml"),
        ("enhance nan.wav -o out.wav", "nan in channel 0 at 0.000 s"),
        ("enhance a.wav -o out.mp3 --bit-rate 100", "one of 8, 16"),
        ("extract a.wav -o out.wav --array pair.csv", "--azimuth"),
        ("enhance . -o out.wav", "name a folder"),
        ("sync a.wav -o out.wav --scheduler tcp://127.0.0.1:1", "for a corpus"),
        ("enhance a.wav -o out.wav --report out.txt", ".html"),
        ("diarize . -o out --report out.html", "one recording"),
        ("extract a.wav -o out.wav --azimuth 0", "--array"),
        ("extract a.wav -o out.wav --azimuth 0 --array circle4", "4 microphones"),
        ("extract a.wav -o out.wav --azimuth 0 --array ring", "circle6"),
        ("extract a.wav -o out.wav --azimuth nan --array pair.csv", "finite"),
        ("extract a.wav -o out.wav --azimuth 0 --distance -1 --array pair.csv", "above 0"),
        ("extract a.wav -o out.wav --azimuth 0 --model a.keras", "no model"),
        ("extract a.wav -o pair.csv --azimuth 0 --array pair.csv --force", "also an input"),
        ("extract nan.wav -o out.wav --azimuth 0 --array pair.csv", "nan in channel 0"),
        ("locate nan.wav --array pair.csv", "nan in channel 0"),
        ("simulate -o . --rooms 1", "no bank"),
        ("simulate -o rooms --gap 3-4", "within 0 to 2.5"),
        ("simulate -o rooms --engine gpurir", "needs gpuRIR"),
        ("train -o . --epochs 1", "no training run"),
        ("train -o run --bank nowhere", "no bank"),
        ("train -o run --epochs 0", "above 0"),
        ("export nothing -o model", "enhancer"),
        ("evaluate a.wav -r a.wav", "--reference-channel"),
    ],
)
def test_bad_input_gets_one_line_before_tensorflow_loads(tmp_path, words, message):
    soundfile.write(tmp_path / "a.wav", np.zeros((999, 2)), RATE)
    soundfile.write(tmp_path / "nan.wav", np.full((999, 2), np.nan), RATE, "FLOAT")
    (tmp_path / "pair.csv").write_text("0.02,0\n-0.02,0")
    (tmp_path / "link.wav").symlink_to("a.wav")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    script = "import sys; sys.modules['tensorflow'] = None; import tfspatial.__main__"
    line = [sys.executable, "-c", script, *words.split()]
    result = subprocess.run(line, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 1
    (error,) = result.stderr.splitlines()
    assert error.startswith("error: ") and message in error
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_help_imports_nothing_heavy():
    script = (
        "import sys, tfspatial.cli.app; print({'numpy', 'scipy', 'tensorflow'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_leaves_nothing(tmp_path, meeting, number):
    soundfile.write(tmp_path / "long.wav", meeting.mixture, RATE)
    line = [sys.executable, "-m", "tfspatial", "enhance", "long.wav", "-o", "out.wav"]
    with subprocess.Popen(
        line,
        cwd=tmp_path,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a shell may ignore it
    ) as process:
        while process.poll() is None and not any(p.stat().st_size for p in tmp_path.glob(".*/*")):
            time.sleep(0.02)
        process.send_signal(number)
        assert b"Traceback" not in process.stderr.read()
    assert process.returncode == 128 + number
    assert [path.name for path in tmp_path.iterdir()] == ["long.wav"]


@pytest.mark.parametrize(
    ("words", "written"),
    [
        ("enhance mics.raw -o a.flac --report a.html", "a.flac"),
        ("enhance . -o clean --format flac", "clean/mics.flac"),
        ("extract mics.raw -o a.flac --array circle6 --azimuth 40", "a.flac"),
        ("diarize mics.raw -o a.rttm --tracks .", "a-talker1.wav"),
    ],
)
def test_the_options_for_files_reach_each_job(tmp_path, monkeypatch, talk, words, written):
    monkeypatch.chdir(tmp_path)
    talk.audio[: 2 * RATE].astype("<f4").tofile("mics.raw")
    options = "--raw f32le,16000,6 --sample-rate 22050 --depth 16"
    result = CliRunner().invoke(app, f"{words} {options}", catch_exceptions=False)
    assert result.exit_code == 0, result.output
    info = soundfile.info(written)
    assert (info.samplerate, info.frames, info.subtype) == (22050, 44100, "PCM_16")
