"""The guided step: its layers against formulas, and its tracks against the dry voices."""

import numpy as np
import pytest
import soxr
import tensorflow as tf
from pystoi import stoi

import tfspatial
from benchmarks.separation import matched, table_talk
from tests.helpers import RATE, difference_db, level_db
from tfspatial import Turn, layers
from tfspatial.evaluation.metrics import align
from tfspatial.separation import stream
from tfspatial.separation.activity import activity_of, heard_turns


@pytest.fixture(scope="module")
def table(voices):
    return table_talk(voices, "4 scattered on the table", 0, 19)


@pytest.fixture(scope="module")
def guided(table):
    return matched(table, tfspatial.separate(table.audio, RATE, table.turns))


def intelligibility(table, tracks):
    parts = [(slice(round(a * RATE), round(b * RATE)), int(k)) for a, b, k in table.turns]
    return np.array([stoi(table.dry[x], align(tracks[x], table.dry[x])[0], RATE) for x in parts])


def test_the_mixture_equals_its_formula(rng):
    y = rng.standard_normal((5, 40, 3, 2)).view(complex)[..., 0] * rng.uniform(0.1, 9, (5, 40, 1))
    guide = np.ones((3, 40))
    guide[0, 25:], guide[1, :12] = 0, 0.3
    z = y / np.linalg.norm(y, axis=2, keepdims=True)
    masks, distance = np.tile((guide > 0.5) / np.sum(guide > 0.5, axis=0), (5, 1, 1)), 1
    for _ in range(3):
        shapes = np.einsum("fkt,ftm,ftn->fkmn", masks / distance, z, z.conj())
        shapes = 3 * shapes / np.einsum("fkmm->fk", shapes)[..., None, None] + 1e-3 * np.eye(3)
        distance = np.einsum("ftm,fkmn,ftn->fkt", z.conj(), np.linalg.inv(shapes), z).real
        odds = guide * (masks.mean(0) + 1e-3) / np.linalg.det(shapes).real[..., None] / distance**3
        masks = odds / odds.sum(axis=1, keepdims=True)
    found = layers.GuidedMixture(3)([y[None].astype("complex64"), guide[None].astype("float32")])
    np.testing.assert_allclose(found[0], masks, atol=1e-4)


def test_each_beam_passes_its_speaker_and_shuts_out_the_other(rng):
    def noise(*shape):
        return rng.standard_normal((*shape, 2)).astype("float32").view("complex64")[..., 0]

    paths, voices = noise(2, 6, 4), 30 * noise(2, 6, 160) * (rng.random((2, 6, 160)) < 0.5)
    spectrum = np.einsum("kfm,kft->ftm", paths, voices) + noise(6, 160, 4)
    masks = (np.abs(voices) ** 2 / (np.sum(np.abs(voices) ** 2, 0) + 4)).swapaxes(0, 1)
    given = spectrum, np.tile(2 * np.eye(4, dtype="complex64"), (6, 1, 1)), masks, masks.sum(1)
    steering, _, weights, _ = layers.GuidedBeams()([x[None] for x in given])
    gains = np.einsum("kfsm,jfm,kf->kjfs", np.conj(weights), paths, steering[:, :, 0, 0])
    error = np.einsum("kkfs->kfs", gains) - paths[..., :1]
    assert level_db(np.abs(error)) < level_db(np.abs(paths)) - 15
    assert level_db(np.abs(gains[[0, 1], [1, 0]])) < -20


def test_each_track_holds_its_speaker_alone(table, guided):
    best = np.max([intelligibility(table, table.audio[:, [m] * 3]) for m in range(4)], axis=0)
    assert np.all(intelligibility(table, guided) > np.maximum(best + 0.08, 0.8))
    silent = activity_of(table.turns, ["0", "1", "2"], 0, len(guided), RATE) == 0
    assert silent.any() and not guided[silent].any()


def test_without_turns_the_count_is_found_and_little_is_lost(table, guided):
    found = tfspatial.separate(table.audio, RATE)
    before, after = (
        tfspatial.diarization_error(turns, table.turns)["der"]
        for turns in (tfspatial.diarize(table.audio, RATE), found.turns)
    )
    lost = intelligibility(table, guided) - intelligibility(table, matched(table, found))
    assert len(found.tracks) == 3 and after < before and lost.mean() < 0.04


def test_blocks_faults_and_level_change_little(table, guided, monkeypatch):
    monkeypatch.setattr(stream, "_BLOCK_S", 4.0)
    audio, notes = 1e-3 * np.c_[0 * table.audio[:, 0], table.audio], tfspatial.Notes()
    tracks = matched(table, tfspatial.separate(audio, RATE, table.turns, reporter=notes))
    assert notes.lines == ["channel 0 is silent: left out"]
    assert intelligibility(table, tracks).mean() > intelligibility(table, guided).mean() - 0.04
    assert level_db(1e3 * tracks) == pytest.approx(level_db(guided), abs=1.5)


def test_another_rate_and_the_export(table, tmp_path, cli):
    audio = soxr.resample(table.audio[: 6 * RATE], RATE, 22050)
    tracks = tfspatial.separate(audio, 22050, [(0, 6, "a"), (3, 6, "b")]).tracks
    cli("export", "separator", "-o", "model", "--sample-rate", 22050)
    activity = activity_of([Turn(0, 6, "a"), Turn(3, 6, "b")], "ab", 0, len(audio), 22050)
    served = tf.saved_model.load(tmp_path / "model").signatures["serving_default"]
    out = served(audio=audio[None], activity=activity[None], reference=np.zeros((2, 4), "float32"))
    assert difference_db(out["tracks"][0] * activity, np.stack([*tracks.values()], axis=1)) < -60


@pytest.mark.parametrize("samples", [2, 700, 20000])
def test_silence_and_short_clips_give_finite_tracks(table, samples):
    for audio in (table.audio[RATE:][:samples, :2], np.zeros((samples, 2))):
        tracks = tfspatial.separate(
            audio, RATE, [(0, 9, "a"), (0, 9, "b")], reporter=tfspatial.Notes()
        )
        assert np.isfinite([*tracks.tracks.values()]).all() and len(tracks.tracks["a"]) == samples


def test_turns_follow_what_the_tracks_hold(rng):
    tracks = 1e-3 * rng.standard_normal((10 * RATE, 2))
    tracks[: 6 * RATE, 0] *= 1e3
    tracks[4 * RATE :, 1] *= 1e2
    found = heard_turns(tracks, [Turn(0, 8, "a"), Turn(8, 10, "b")], ["a", "b"], 0, RATE)
    assert [turn.speaker for turn in found] == ["a", "b"]
    assert 6 <= found[0].end < 6.9 and found[1].start == pytest.approx(4, abs=0.1)


def test_the_post_filter_learns(tmp_path, cli):
    words = "--scenes 1 --rooms 1 --epochs 1 --steps 10 --batch-size 2 --validation-steps 1"
    said = cli("train", "separator", "-o", "run", *words.split()).stderr
    before, after = (float(x.split()[0].rstrip(",")) for x in said.split("in validation ")[1:])
    assert after < before and (tmp_path / "run" / "best.keras").exists()
