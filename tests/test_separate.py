"""`separate` as users meet it. Most tests put a plain gate in place of the signal processing."""

import contextvars
import functools
import gzip
import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile

import tfspatial
from tests.helpers import RATE, difference_db, level_db, span
from tfspatial import Turn
from tfspatial.core.atomic import claimed_folder
from tfspatial.core.names import file_stems, named
from tfspatial.diarization import pipeline as diarization
from tfspatial.separation import stream

TURNS = [Turn(0.25, 1.25, "ann"), Turn(1.0, 1.75, "bob")]
TURN_FILES = {"turns.rttm", "turns.txt", "turns.vtt"}
STORED = Path(__file__).parent / "stored" / "tracks-1"


class Gate:
    """Gives speaker `k` the channel `k` during their turns."""

    def __init__(self, turns, sample_rate, *, refine):
        self.turns, self.rate = turns, sample_rate
        self.speakers = list(dict.fromkeys(turn.speaker for turn in turns))

    def tracks(self, queue, names, seconds, reporter):
        audio = np.concatenate(list(queue.rest()))
        out = np.zeros((len(audio), len(self.speakers)), np.float32)
        for start, end, speaker in self.turns:
            k, own = (
                self.speakers.index(speaker),
                slice(*(round(x * self.rate) for x in (start, end))),
            )
            out[own, k] = audio[own, k % len(names)]
        yield from np.array_split(out, 3)


@pytest.fixture
def audio(tmp_path, monkeypatch):
    """Two tones, also as `in.wav` with `in.rttm`, for a `Gate` and a fixed diarizer."""
    monkeypatch.setattr(stream, "Separation", Gate)
    found = [Turn(*turn[:2], f"talker{k}") for k, turn in enumerate(TURNS, 1)]
    monkeypatch.setattr(diarization, "_diarized", lambda *_: found)
    tones = [0.4, 0.1] * np.sin(2 * np.pi * np.arange(2 * RATE)[:, None] / RATE * [200, 300])
    soundfile.write(tmp_path / "in.wav", tones, RATE, "FLOAT")
    tfspatial.write_rttm(tmp_path / "in.rttm", TURNS, "in")
    return tones


def listed(folder):
    return {str(p.relative_to(folder)) for p in folder.rglob("*") if not p.name.startswith(".tfs")}


def read(path):
    return soundfile.read(path)[0]


def test_devices_become_tracks_with_the_real_models(tmp_path, cli, voices):
    meeting = tfspatial.simulation.simulate_meeting(
        voices[:2], RATE, 12, microphones=3, snr_db=20, turn_s=(5, 6), pause_s=(0.5, 0.6)
    )
    soundfile.write(tmp_path / "a.wav", meeting.mixture[:, :2], RATE)
    soundfile.write(tmp_path / "b.flac", meeting.mixture[RATE // 2 :, 2], RATE)
    cli("separate", "a.wav", "b.flac", "-o", "out", "--speakers", 2, "--names", "Ann,Bob")
    ann, bob, both = (read(tmp_path / "out" / f"{name}.wav") for name in ("Ann", "Bob", "sum"))
    assert abs(len(ann) - 12 * RATE) < 0.02 * RATE and difference_db(ann + bob, both) < -60
    first, second = (span(turn.start + 0.5, turn.end - 0.5) for turn in meeting.turns[:2])
    assert level_db(ann[first]) > level_db(bob[first] + 1e-9) + 20
    assert level_db(bob[second]) > level_db(ann[second] + 1e-9) + 20
    turns = tfspatial.read_rttm(tmp_path / "out" / "turns.rttm")["out"]
    assert tfspatial.diarization_error(turns, meeting.turns)["der"] < 20


def test_an_array_takes_plain_turns_in_any_order_and_cuts_them_at_the_end(audio):
    notes, turns = tfspatial.Notes(), [(3, 4, "late"), [1, 9, 7], TURNS[0], TURNS[0], (1, 1, "x")]
    result = tfspatial.separate(audio, RATE, turns, 3, reporter=notes)
    assert result.turns == [TURNS[0], Turn(1, 2, "7")] and "2 of the turns pass" in notes.lines[0]
    assert list(result.tracks) == ["ann", "7", "late"] and not result.tracks["late"].any()
    np.testing.assert_allclose(result.tracks["7"][RATE:], audio[RATE:, 1], atol=1e-7)
    assert {(x.shape, x.dtype.name) for x in result.tracks.values()} == {((2 * RATE,), "float32")}


def test_a_speaker_whom_separation_does_not_hear_gets_no_track(tmp_path, audio, monkeypatch):
    class Refining(Gate):
        def tracks(self, *arguments):
            self.turns = self.turns[1:]
            return super().tracks(*arguments)

    monkeypatch.setattr(stream, "Separation", Refining)
    assert list(tfspatial.separate(audio, RATE).tracks) == ["talker2"]
    tracks = tfspatial.separate_files(tmp_path / "in.wav", tmp_path / "out").tracks
    assert listed(tmp_path / "out") == {"talker2.wav", "sum.wav", *TURN_FILES}
    assert difference_db(read(tracks["talker2"]), read(tmp_path / "out" / "sum.wav")) < -100


def test_one_channel_says_what_it_cannot_do(audio):
    notes = tfspatial.Notes()
    result = tfspatial.separate(audio[:, 0], RATE, names={"talker2": "Bob"}, reporter=notes)
    assert list(result.tracks) == ["talker1", "Bob"] and "cannot be parted" in notes.lines[0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"turns": [(1, 0, "a")]}, "is no turn"),
        ({"turns": [(0, np.nan, "a")]}, "is no turn"),
        ({"turns": [(0, 1)]}, "is no turn"),
        ({"turns": "in.rttm"}, "read_rttm"),
        ({"turns": [(250, 1250, "a")]}, "in seconds"),
        ({"turns": [(0, 1, "a b"), (1, 2, "a_b")]}, "two speakers"),
        ({"turns": [(0, 1, k) for k in range(101)]}, "up to 100"),
        ({"turns": TURNS, "num_speakers": 3}, "of 2 speakers, not 3"),
        ({"num_speakers": 0}, "1 or more"),
        ({"names": "Ann"}, "give a list"),
        ({"names": ["Ann", "Ann"]}, "two speakers"),
    ],
)
def test_bad_arguments_are_refused(audio, options, message):
    with pytest.raises(tfspatial.InputError, match=message):
        tfspatial.separate(audio, RATE, **options)


@pytest.mark.parametrize(("turns", "remark"), [(None, "no speech"), ([], "no turns")])
def test_nobody_gives_no_tracks_and_a_silent_sum(tmp_path, turns, remark):
    soundfile.write(tmp_path / "in.wav", np.zeros((RATE, 2)), RATE)
    notes, out = tfspatial.Notes(), tmp_path / "out"
    options = {"turns": turns, "segments": True, "report": tmp_path / "r.html", "reporter": notes}
    result = tfspatial.separate_files(tmp_path / "in.wav", out, **options)
    assert (result.tracks, result.turns) == ({}, []) and remark in notes.lines[-1]
    assert read(out / "sum.wav").tolist() == [0] * RATE and not (out / "turns.rttm").read_text()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("-o in.rttm --force", "name a folder"),
        ("-o out.wav", "name a folder"),
        ("-o out --names a=b,c", "cannot read --names"),
        ("-o out --format flac --depth float", "no depth"),
        ("-o out --turns in.rttm --speakers 3", "drop the count"),
        ("-o out --turns none.rttm", "does not exist"),
        ("-o . --turns in.rttm --names in --force", "also an input"),
        ("-o . --names in", "also an input"),
        ("-o out --report out/page.txt", ".html"),
    ],
)
def test_a_refusal_leaves_nothing(tmp_path, cli, audio, words, message):
    assert message in cli("separate", "in.wav", *words.split(), status=1).stderr
    assert {path.name for path in tmp_path.iterdir()} == {"in.wav", "in.rttm"}


def test_a_refusal_does_not_load_tensorflow(tmp_path, audio):
    code = (
        "import sys, tfspatial\ntry: tfspatial.separate_files(*sys.argv[1:], turns=[(8, 9, 'a')])\n"
        "except tfspatial.InputError: print('tensorflow' in sys.modules)"
    )
    line = [sys.executable, "-c", code, tmp_path / "in.wav", tmp_path / "out"]
    assert subprocess.check_output(line, text=True) == "False\n"


def test_loud_tracks_share_one_gain_and_still_add_up(tmp_path, cli, audio):
    soundfile.write(tmp_path / "in.wav", 5 * audio, RATE, "FLOAT")
    words = "in.wav", "--turns", "in.rttm", "-o", "out", "--format", "flac", "--sample-rate", 8000
    assert "turned all tracks down" in cli("separate", *words).stderr
    ann, bob, both = (read(tmp_path / "out" / f"{name}.flac") for name in ("ann", "bob", "sum"))
    assert level_db(ann[4000:8000]) - level_db(bob[9000:13000]) == pytest.approx(12.04, abs=0.02)
    assert len(both) == 16000 and difference_db(ann + bob, both) < -100 and abs(both).max() < 1


def test_a_second_run_replaces_and_removes_only_its_own_files(tmp_path, cli, audio):
    (out := tmp_path / "out").mkdir()
    (out / "music.wav").write_text("the user's")
    cli("separate", "in.wav", "-o", "out", "--segments")
    (out / "talker2.wav").write_text("edited")
    again = "separate", "in.wav", "-o", "out", "--turns", "in.rttm"
    assert "--force" in cli(*again, status=1).stderr
    said = cli(*again, "--force").stderr
    assert "removed 5 files" in said and "kept out/talker2.wav" in said
    assert listed(out) == {"ann.wav", "bob.wav", "sum.wav", "music.wav", "talker2.wav", *TURN_FILES}


def test_a_run_that_fails_or_is_second_changes_nothing(tmp_path, cli, audio, monkeypatch):
    cli("separate", "in.wav", "-o", "out")
    before = {path: path.read_bytes() for path in (tmp_path / "out").iterdir()}
    words = "separate", "in.wav", "-o", "out", "--names", "x,y", "--segments", "--force"
    with claimed_folder(tmp_path / "out"):
        assert "another run" in contextvars.Context().run(cli, *words, status=1).stderr

    def full_disk(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", full_disk)
    assert "could not write out/recordings.jsonl.gz" in cli(*words, status=1).stderr
    assert {path: path.read_bytes() for path in (tmp_path / "out").iterdir()} == before


def test_a_stored_folder_is_known_as_an_earlier_runs(tmp_path, cli, audio):
    shutil.copytree(STORED, tmp_path / "out")
    cli("separate", "in.wav", "-o", "out", "--force")
    assert listed(tmp_path / "out") == {"talker1.wav", "talker2.wav", "sum.wav", *TURN_FILES}


def test_names_become_plain_and_distinct_file_names():
    expected = {
        "Ann Lee": "Ann_Lee",
        "ann lee": "ann_lee-2",
        "../../up": "up",
        "a/b\\c:d": "a_b_c_d",
        "..": "speaker",
        "": "speaker-2",
        "-rf.": "rf",
        "Nul.x": "_Nul.x",
        "SUM": "SUM-2",
        "José": "José",
        "Jose\u0301": "José-2",
        "x\0\u202e\udcff": "x",
        "語" * 99: "語" * 26,
    }
    assert file_stems(expected, ["sum"]) == expected


@pytest.mark.parametrize(
    ("names", "speakers", "remark"),
    [
        (["", "B"], ["ann", "B"], ""),
        (["bob"], ["bob", "bob-2"], "names for the first 1"),
        (["A", "B", "C"], ["A", "B"], "nobody is named C"),
        ({"ann": "X", "bob": "X"}, ["X", "X"], ""),
        ({"cy": "X"}, ["ann", "bob"], "the labels were ann, bob"),
    ],
)
def test_names_go_by_first_turn_or_by_label(names, speakers, remark):
    notes = tfspatial.Notes()
    assert [turn.speaker for turn in named(TURNS, names, notes)] == speakers
    assert remark in "".join(notes.lines) and bool(remark) == bool(notes.lines)


@pytest.mark.filterwarnings("error::UserWarning")
def test_a_name_stays_text_in_every_file(tmp_path, cli, audio):
    cli("separate", "in.wav", "-o", "o", "--names", "<b>A & $x^$ -->,李 明", "--report", "o/r.html")
    page, out = (tmp_path / "o" / "r.html").read_text(), tmp_path / "o"
    assert "<b>" not in page and "&lt;b&gt;A &amp;" in page and page.count("<audio") == 4
    assert (out / "turns.txt").read_text().splitlines()[1] == "1.000000\t1.750000\t李 明"
    name = "&lt;b&gt;A &amp; $x^$ --&gt;"
    assert (out / "turns.vtt").read_text() == (
        f"WEBVTT\n\n00:00:00.250 --> 00:00:01.250\n<v {name}>{name}</v>\n"
        "\n00:00:01.000 --> 00:00:01.750\n<v 李 明>李 明</v>\n"
    )
    assert tfspatial.read_rttm(out / "turns.rttm")["in"][1].speaker == "李_明"


def test_segments_are_the_tracks_turns_and_have_manifests(tmp_path, cli, audio):
    cli("separate", "in.wav", "--turns", "in.rttm", "-o", "out", "--segments")
    recordings, supervisions = (
        list(map(json.loads, gzip.decompress((tmp_path / "out" / name).read_bytes()).splitlines()))
        for name in ("recordings.jsonl.gz", "supervisions.jsonl.gz")
    )
    for turn, recording, supervision in zip(TURNS, recordings, supervisions, strict=True):
        own = read(tmp_path / "out" / f"{turn.speaker}.wav")[span(turn.start, turn.end)]
        np.testing.assert_array_equal(read(recording["sources"][0]["source"]), own)
        assert recording["num_samples"] == len(own) == supervision["duration"] * RATE
        assert (supervision["recording_id"], supervision["speaker"]) == (recording["id"], turn[2])
        assert supervision["custom"] == {"session_id": "in", "session_start": turn.start}


@pytest.fixture
def corpus(tmp_path, audio):
    (tmp_path / "all").mkdir()
    for name in ("a.1", "b", "c"):
        shutil.copy(tmp_path / "in.wav", tmp_path / "all" / f"{name}.wav")
    text = (tmp_path / "in.rttm").read_text()
    (tmp_path / "all.rttm").write_text(text.replace(" in ", " a.1 ") + text.replace(" in ", " b "))


def test_a_corpus_resumes_and_keeps_what_was_edited(tmp_path, cli, corpus):
    def run(*more):
        words = "separate", "all", "--turns", "all.rttm", "-o", "out", *more
        return cli(*words, status=1).stderr

    said, a, b = run(), tmp_path / "out" / "a.1.tracks", tmp_path / "out" / "b.tracks"
    assert "2 written, 0 skipped" in said and "has no turns of c" in said
    assert list(tfspatial.read_rttm(a / "turns.rttm")) == ["a.1"]
    (a / "notes.txt").write_text("the user's")
    (b / "ann.wav").touch()
    assert "0 written, 2 skipped" in run()
    (b / "ann.wav").write_text("edited")
    said = run("--names", "x,y")
    assert "1 written, 0 skipped" in said and "b.tracks was changed since" in said
    assert listed(a) == {"x.wav", "y.wav", "sum.wav", "notes.txt", *TURN_FILES}
    assert (b / "ann.wav").read_text() == "edited"


def test_a_corpus_goes_on_after_a_kill_and_passes_over_its_outputs(tmp_path, cli, corpus):
    cli("separate", "all", "-o", "all/out")
    out = tmp_path / "all" / "out"
    for name in "bc":
        (receipt := out / ".tfspatial" / f"{name}.tracks.json").rename(
            receipt.with_suffix(".begun")
        )
    shutil.rmtree(out / "c.tracks")
    (out / "c.tracks" / ".tfspatial-claim" / "new").mkdir(parents=True)
    assert "2 written, 1 skipped" in cli("separate", "all", "-o", "all/out").stderr
    assert listed(out / "b.tracks.~1~") == listed(out / "b.tracks") == listed(out / "c.tracks")
    shutil.rmtree(out / "b.tracks.~1~")
    assert "3 written" in cli("separate", "all", "-o", "elsewhere").stderr


def test_a_cluster_separates_a_corpus(tmp_path, corpus):
    from distributed import LocalCluster

    job, out = functools.partial(tfspatial.separate_files, names=["x", "y"]), tmp_path / "out"
    options = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": None}
    with LocalCluster(n_workers=1, threads_per_worker=2, processes=False, **options) as cluster:
        address = cluster.scheduler_address
        tfspatial.process_corpus(job, [tmp_path / "all"], out, suffix=".tracks", scheduler=address)
    assert len(list(out.glob("*.tracks/y.wav"))) == 3


def test_diarize_names_its_speakers_in_every_format(tmp_path, cli, corpus):
    words = "diarize", "in.wav", "--names", "A/1,B", "-o"
    cli(*words, "x.txt", "--tracks", "tracks")
    assert tfspatial.read_rttm(tmp_path / "x.txt")["in"][0] == Turn(0.25, 1.25, "A/1")
    assert listed(tmp_path / "tracks") == {"x-A_1.wav", "x-B.wav"}
    assert "x-" in cli(*words, "x.rttm", "--tracks", "tracks", status=1).stderr
    cli(*words, "x.vtt")
    assert "00:00:01.000 --> 00:00:01.750\n<v B>" in (tmp_path / "x.vtt").read_text()
    assert "in .txt" in cli(*words, "y.rttm", "--format", "audacity", status=1).stderr
    cli("diarize", "all", "-o", "labels", "--format", "audacity")
    assert (tmp_path / "labels" / "b.txt").read_text().startswith("0.250000\t1.250000\ttalker1\n")
