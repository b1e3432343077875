import csv
import json
import tracemalloc

import fast_bss_eval.numpy as bss
import numpy as np
import pytest
import soundfile
import soxr
from pesq import pesq
from pystoi import stoi
from typer.testing import CliRunner

import tfspatial
from tests.helpers import RATE
from tfspatial.cli.app import app
from tfspatial.evaluation import alignment, metrics


@pytest.fixture
def noisy(scene, rng):
    return scene.dry + rng.normal(0, scene.dry.std() * 10 ** (-15 / 20), len(scene.dry))


def test_scores_are_those_of_the_aligned_pair(scene, noisy):
    scores = tfspatial.evaluate(0.01 * np.pad(noisy, (3000, 500)), scene.dry, RATE)
    assert scores["delay_s"] == 3000 / RATE
    assert scores["si_sdr"] == pytest.approx(15, abs=0.1)
    assert scores["sdr"] == pytest.approx(15, abs=0.1)
    assert scores["pesq"] == pytest.approx(pesq(RATE, scene.dry, noisy, "wb"), abs=0.005)
    assert scores["stoi"] == pytest.approx(stoi(scene.dry, noisy, RATE), abs=1e-4)


def test_sdr_forgives_a_short_filter_and_si_sdr_does_not(scene):
    filtered = np.convolve(scene.dry, [1, *[0] * 40, 0.5])
    scores = tfspatial.evaluate(filtered, scene.dry, RATE, metrics=["si_sdr", "sdr"])
    assert scores["si_sdr"] < 10 and scores["sdr"] > 30


def test_a_perfect_estimate_has_finite_scores(scene):
    scores = tfspatial.evaluate(scene.dry, scene.dry, RATE)
    assert 80 < scores["si_sdr"] <= 121 and 60 < scores["sdr"] <= 121


def test_what_cannot_be_scored_is_missing(scene, noisy):
    assert set(tfspatial.evaluate(0 * noisy, scene.dry, RATE).values()) == {None, 0.0}
    short = tfspatial.evaluate(noisy[8000:10000], scene.dry[8000:10000], RATE)
    assert short["pesq"] is None and short["stoi"] is None


def test_long_audio_is_scored_in_pieces(scene, noisy):
    once = tfspatial.evaluate(noisy, scene.dry, RATE, metrics=["pesq"])["pesq"]
    long = tfspatial.evaluate(np.tile(noisy, 20), np.tile(scene.dry, 20), RATE, metrics=["pesq"])
    assert long["pesq"] == pytest.approx(once, abs=0.05)


def test_dnsmos_prefers_the_clean_speech(scene):
    clean, heard = (
        tfspatial.evaluate(x, scene.dry, RATE, metrics=["dnsmos"])["dnsmos"]
        for x in (scene.dry, scene.mixture[:, 0])
    )
    assert clean > heard + 0.5


def test_array_snr_of_a_mean_over_independent_noises(rng):
    speech, noise = np.tile(rng.standard_normal((50000, 1)), 4), rng.standard_normal((50000, 4))
    assert tfspatial.array_snr(lambda x: x.mean(axis=1), speech, noise) == pytest.approx(
        6.02, abs=0.1
    )


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """The command in this process, in `tmp_path`."""
    monkeypatch.chdir(tmp_path)

    def run(*words, status=0):
        result = CliRunner().invoke(app, words, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return run


@pytest.fixture
def short_blocks(monkeypatch):
    monkeypatch.setattr(alignment, "_BLOCK", 8000)
    monkeypatch.setattr(metrics, "_PIECE_S", 4)


def test_scores_by_block_equal_those_of_the_whole(scene, rng, short_blocks):
    said = np.concatenate([scene.dry, rng.normal(0, 1e-4 * scene.dry.std(), 8 * RATE)])
    heard = np.convolve(said, [1, 0, 0.4])[:-2] + rng.normal(0.1, said.std() / 2, len(said))
    scores = tfspatial.evaluate(heard, said, RATE, metrics=["si_sdr", "sdr", "stoi"])
    for name, oracle in (("si_sdr", bss.si_sdr_loss), ("sdr", bss.sdr_loss)):
        expected = -oracle(heard[None], said[None], zero_mean=True, pairwise=True).item()
        assert scores[name] == pytest.approx(expected, abs=1e-4)
    assert scores["stoi"] == pytest.approx(stoi(said, heard, RATE), abs=0.01)


@pytest.mark.parametrize("delay", [0, -7999, 8001, 50000, -50000])
def test_a_delay_of_many_blocks_is_found(scene, noisy, short_blocks, delay):
    shifted = np.pad(noisy, (max(delay, 0), 0))[max(-delay, 0) :]
    assert metrics.align(-shifted, scene.dry)[1] == delay


def test_memory_does_not_grow_with_the_length(tmp_path, cli, scene, noisy, short_blocks):
    peaks = []
    for repeats in (1, 1, 5):
        for name, audio in (("a.wav", noisy), ("b.wav", scene.dry)):
            soundfile.write(tmp_path / name, np.tile(audio, repeats), RATE)
        tracemalloc.start()
        cli("evaluate", "a.wav", "-r", "b.wav", "--metrics", "si_sdr,sdr")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.5 * peaks[1]


def test_a_corpus_is_scored_past_bad_pairs_with_counts_and_gains(tmp_path, cli, rng):
    for folder in ("out", "in", "ref"):
        (tmp_path / folder).mkdir()
    for name in ("good", "fine", "silent", "broken", "lost"):
        said, noise = rng.normal(0, 0.1, (2, RATE))
        soundfile.write(tmp_path / "ref" / f"{name}.wav", said, RATE)
        soundfile.write(tmp_path / "in" / f"{name}.flac", np.stack([said + noise, said], 1), RATE)
        soundfile.write(
            tmp_path / "out" / f"{name}.wav", (said + noise / 10) * (name != "silent"), RATE
        )
    (tmp_path / "out" / "broken.wav").write_text("not audio")
    (tmp_path / "out" / "lost.wav").rename(tmp_path / "out" / "stray.wav")
    result = cli("evaluate", "out", "-r", "ref", "-i", "in", "--metrics", "si_sdr", status=1)
    label, mean, count, gain, *_ = result.stdout.splitlines()[-1].split()
    assert (label, count) == ("mean", "(2/6)")
    assert (float(mean), float(gain)) == pytest.approx((20, 20), abs=0.2)
    assert all(f"{name}.wav" in result.stderr for name in ("broken", "lost", "stray"))


def test_the_command_pairs_folders_and_keeps_names_as_text(tmp_path, cli, scene, noisy):
    for folder, audio, rate, suffix in (
        ("=est", noisy, 48000, "wav"),
        ("ref", scene.dry, RATE, "flac"),
    ):
        (tmp_path / folder).mkdir()
        for name in ("[red]a", "b"):
            soundfile.write(
                tmp_path / folder / f"{name}.{suffix}", soxr.resample(audio, RATE, rate), rate
            )
    table = cli("evaluate", "=est", "-r", "ref", "-o", "scores.csv").stdout.splitlines()
    assert table[1].startswith("=est/[red]a.wav") and table[-1].startswith("mean")
    rows = list(csv.DictReader((tmp_path / "scores.csv").read_text().splitlines()))
    assert rows[0]["estimate"] == "'=est/[red]a.wav"
    assert float(rows[1]["si_sdr"]) == pytest.approx(15, abs=0.5)
    cli("evaluate", "=est/b.wav", "-r", "ref/b.flac", "-o", "scores.json", "--metrics", "stoi")
    (row,) = json.loads((tmp_path / "scores.json").read_text())
    assert row["stoi"] == pytest.approx(float(rows[1]["stoi"]))
