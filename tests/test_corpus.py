import functools
import gzip
import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile
from typer.testing import CliRunner

import tfspatial
from tfspatial.cli.app import app

COPY = functools.partial(tfspatial.sync_files)
STORED = Path(__file__).parent / "stored" / "corpus-0.1"


def sound(path, value=0.25):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, np.full((100, 2), value), 16000)


def states(outcomes):
    return {
        o.item.name.as_posix(): "failed" if o.error else "skipped" if o.skipped else "written"
        for o in outcomes
    }


def test_equal_names_stay_apart_and_a_bad_item_stops_nothing(tmp_path):
    names = ["a/take.wav", "b/take.wav", "b/take.flac", "b/take.flac.wav", "only.FLAC"]
    for k, name in enumerate(names):
        sound(tmp_path / "in" / name, k / 8)
    (tmp_path / "in" / "a" / "broken.wav").write_text("not audio")
    (tmp_path / "in" / "notes.md").write_text("not a recording")
    outcomes = tfspatial.process_corpus(COPY, [tmp_path / "in"], tmp_path / "out")
    assert [o.item.name.name for o in outcomes if o.error] == ["broken.wav"]
    written = [soundfile.read(path)[0][0, 0] for path in (tmp_path / "out").rglob("*.wav")]
    assert sorted(written) == [k / 8 for k in range(5)]
    assert (tmp_path / "out" / "only.wav").exists()


def test_only_what_changed_is_done_again(tmp_path):
    for name in "abcd":
        sound(tmp_path / "in" / f"{name}.wav")

    def run(job=COPY, **options):
        return list(
            states(
                tfspatial.process_corpus(job, [tmp_path / "in"], tmp_path / "out", **options)
            ).values()
        )

    assert run() == ["written"] * 4
    assert run() == ["skipped"] * 4
    sound(tmp_path / "in" / "a.wav", 0.5)
    (tmp_path / "out" / "b.wav").unlink()
    (edited := tmp_path / "out" / "c.wav").write_text("the user's own work")
    assert run() == ["written", "written", "failed", "skipped"]
    assert run(functools.partial(COPY, channels=[0])) == ["written", "written", "failed", "written"]
    assert edited.read_text() == "the user's own work"
    assert run(force=True) == ["written"] * 4


def test_outputs_are_never_read(tmp_path):
    sound(tmp_path / "a.wav")
    for folder in ("out", "out", "other"):
        assert list(states(tfspatial.process_corpus(COPY, [tmp_path], tmp_path / folder))) == [
            "a.wav"
        ]
    with pytest.raises(tfspatial.InputError, match="also the input"):
        tfspatial.process_corpus(COPY, [tmp_path], tmp_path, force=True)


def test_a_manifest_cannot_write_outside_the_output_or_over_an_input(tmp_path):
    sound(tmp_path / "a.wav")
    (manifest := tmp_path / "m.csv").write_text(
        f"name,file\n../up,a.wav\n{tmp_path}/abs,a.wav\nlost,b.wav\n"
    )
    outcomes = tfspatial.process_corpus(COPY, [manifest], tmp_path / "out")
    assert list(states(outcomes).values()) == ["written", "written", "failed"]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.wav", "m.csv", "out"]
    manifest.write_text("a.wav\n")
    with pytest.raises(tfspatial.InputError, match="also an input"):
        tfspatial.process_corpus(COPY, [manifest], tmp_path, force=True)


def run(source, output, job=COPY, **options):
    """Each output's state, and all that was said."""
    notes = tfspatial.Notes()
    outcomes = tfspatial.process_corpus(job, [source], output, reporter=notes, **options)
    return states(outcomes), "\n".join([*notes.lines, *(o.error for o in outcomes if o.error)])


def value(path):
    return soundfile.read(path)[0].flat[0]


def tell(inputs, output, *, file_id=None, segments=None, force=False, reporter=None):
    output.write_text(json.dumps([file_id, [path.name for path in inputs]]))


def tell_region(inputs, output, region, *, force=False, reporter=None):
    output.write_text(json.dumps([region.azimuth_deg, region.distance_m]))


def told(folder):
    return {path.stem: json.loads(path.read_text()) for path in folder.glob("*.txt")}


def test_another_recordings_output_is_never_replaced(tmp_path):
    for day, level in (("monday", 0.25), ("tuesday", 0.5)):
        sound(tmp_path / day / "take.wav", level)
        os.utime(tmp_path / day / "take.wav", (0, 0))  # as from one archive
    run(tmp_path / "monday", tmp_path / "out")
    shutil.rmtree(tmp_path / "monday")
    found, said = run(tmp_path / "tuesday", tmp_path / "out")
    assert found == {"take.wav": "failed"} and "monday" in said
    assert value(tmp_path / "out" / "take.wav") == 0.25


def test_a_copy_of_the_inputs_and_outputs_resumes(tmp_path):
    sound(tmp_path / "a" / "in" / "take.wav")
    run(tmp_path / "a" / "in", tmp_path / "a" / "out")
    shutil.copytree(tmp_path / "a", tmp_path / "b", copy_function=shutil.copy)
    shutil.rmtree(tmp_path / "a")
    folders = tmp_path / "b" / "in", tmp_path / "b" / "out"
    assert run(*folders)[0] == {"take.wav": "skipped"}
    assert run(*folders, functools.partial(COPY, channels=[0]))[0] == {"take.wav": "written"}


@pytest.mark.parametrize(
    "words",
    [
        "enhance --no-dereverb",
        "extract --array pair.csv --azimuth 40",
        "diarize --method fingerprint",
        "sync",
    ],
)
def test_the_receipts_of_version_0_1_resume(tmp_path, monkeypatch, words):
    """The stored folders were moved, with their inputs, and the outputs' times are lost."""
    monkeypatch.chdir(shutil.copytree(STORED, tmp_path / "corpus"))
    for name in ("in/take.wav", "pair.csv"):
        os.utime(name, (1.7e9, 1.7e9))
    command, *options = words.split()
    result = CliRunner().invoke(app, [command, "in", "-o", command, *options])
    assert "0 written, 1 skipped as done, 0 failed" in result.output


@pytest.mark.parametrize("left", ["no receipt", "half a receipt", "odd receipt", "a mark"])
def test_what_a_killed_run_left_is_cleared(tmp_path, left):
    sound(tmp_path / "in" / "a.wav")
    folders = tmp_path / "in", (out := tmp_path / "out")

    def killed(inputs, output, **options):
        COPY(inputs, output, **options)
        raise KeyboardInterrupt

    if left == "a mark":
        with pytest.raises(KeyboardInterrupt):
            run(*folders, functools.partial(killed))
    else:
        run(*folders)
        (receipt := out / ".tfspatial" / "a.wav.json").unlink()
        if left != "no receipt":
            receipt.write_text('{"request": {"jo' if left == "half a receipt" else "[]")
    sound(out / ".tfspatial-partial-x1" / "new.wav")
    assert [run(*folders)[0]["a.wav"] for _ in range(2)] == ["written", "skipped"]
    assert {path.name for path in out.rglob("*")} == {"a.wav", ".tfspatial", "a.wav.json"}


def test_a_run_in_which_all_fails_leaves_nothing(tmp_path):
    (tmp_path / "m.txt").write_text("lost/a.wav")
    assert run(tmp_path / "m.txt", tmp_path / "out")[0] == {"lost/a.wav": "failed"}
    assert not (tmp_path / "out").exists()


def test_a_file_of_unknown_origin_is_never_lost(tmp_path):
    for name in "ab":
        sound(tmp_path / "in" / f"{name}.wav")
    run(tmp_path / "in", out := tmp_path / "out")
    for name in "ab":
        sound(out / f"{name}.wav", 0.5)
    (out / ".tfspatial" / "a.wav.json").write_text("")
    (out / ".tfspatial" / "b.wav.json").unlink()
    found, said = run(tmp_path / "in", out)
    assert found == {"a.wav": "written", "b.wav": "failed"} and "a.wav.~1~" in said
    assert [value(out / name) for name in ("a.wav", "a.wav.~1~", "b.wav")] == [0.25, 0.5, 0.5]


def test_nothing_in_a_folder_is_passed_over_in_silence(tmp_path):
    home = tmp_path / "in"
    for path in (home / "real/a.wav", home / ".secret.wav", tmp_path / "far/b.wav"):
        sound(path)
    sound(tmp_path / "beside.wav")
    for name in ("c.dat", "d"):
        shutil.copy(home / "real/a.wav", home / name)
    (home / "notes.md").write_text("not a recording")
    links = {"alias": "real", "more": "../far", "real/loop": "..", "up": "..", "lost": "nowhere"}
    for name, target in links.items():
        (home / name).symlink_to(target)
    found, said = run(home, tmp_path / "out")
    assert found.pop("lost.wav") == "failed"
    assert found == dict.fromkeys(["c.wav", "d.wav", "more/b.wav", "real/a.wav"], "written")
    assert "notes.md" in said and ".secret.wav" in said


def test_a_file_for_each_channel_gives_one_output_for_each_take(tmp_path):
    takes = {
        "S02_U01": ["S02_U01.CH1.wav", "S02_U01.CH2.wav", "S02_U01.CH10.wav"],
        "S03_U01": ["S03_U01.CH1.wav", "S03_U01.CH2.wav"],
        "ES1.Array1": ["ES1.Array1-01.wav", "ES1.Array1-02.wav"],
        "ES1.Headset": ["ES1.Headset-0.wav", "ES1.Headset-1.wav"],
        "ES2": ["ES2.Array1-01.wav", "ES2.Array1-02.wav"],
        "room": ["room_ch1.wav", "room_ch2.wav"],
        "book_ch1": ["book_ch1.wav"],
        "book_ch2": ["book_ch2.wav"],
    }
    for names in takes.values():
        for name in names:
            sound(tmp_path / "in" / name)
    soundfile.write(tmp_path / "in" / "book_ch2.wav", np.zeros(900), 16000)
    run(tmp_path / "in", tmp_path / "out", functools.partial(tell), suffix=".txt")
    found = told(tmp_path / "out")
    assert {name: inputs for name, (_, inputs) in found.items()} == takes
    assert found["ES1.Array1"][0] == "ES1"


def test_segments_go_only_to_the_recording_that_they_name(tmp_path):
    for name in ("first", "second", "a/twin", "b/twin"):
        sound(tmp_path / "in" / f"{name}.wav")
    for name, expected in (("first", ["first.txt"]), ("twin", [])):
        tfspatial.write_rttm(tmp_path / "s.rttm", [tfspatial.Turn(0, 1, "a")], name)
        job = functools.partial(tell, segments=tmp_path / "s.rttm")
        found, _ = run(tmp_path / "in", tmp_path / name, job, suffix=".txt")
        assert [name for name, state in found.items() if state == "written"] == expected
    with pytest.raises(tfspatial.InputError, match="of one recording"):
        run(tmp_path / "in", tmp_path / "out", functools.partial(tell, segments=[(0, 1)]))


def test_a_rows_id_is_the_rttms_file_id(tmp_path):
    sound(tmp_path / "a.wav")
    (tmp_path / "m.csv").write_text("output,id,wav\nout1,my talk,a.wav\n")
    run(tmp_path / "m.csv", tmp_path / "out", functools.partial(tell), suffix=".txt")
    assert told(tmp_path / "out") == {"out1": ["my_talk", ["a.wav"]]}


def test_rows_pick_parts(tmp_path):
    soundfile.write(tmp_path / "a.wav", ramp := np.arange(16000) / 16384, 8000, "FLOAT")
    (manifest := tmp_path / "m.csv").write_text("id,wav,start,end\nx,a.wav,0.5,1\n,a.wav,1.5,\n")
    run(manifest, out := tmp_path / "out")
    np.testing.assert_array_equal(soundfile.read(out / "x.wav")[0], ramp[4000:8000])
    np.testing.assert_array_equal(soundfile.read(out / "a_1.5-end.wav")[0], ramp[12000:])
    for times, state in (("0.4,1", "written"), ("1,2", "failed"), ("3,2", "failed")):
        manifest.write_text(f"id,wav,start,end\nx,a.wav,{times}\n")
        assert run(manifest, out)[0] == {"x.wav": state}


def test_rows_pick_regions_and_options_fill_the_blanks(tmp_path):
    sound(tmp_path / "in" / "a.wav")
    (manifest := tmp_path / "m.csv").write_text("id,wav,az,dist\nx,in/a.wav,-90,\ny,in/a.wav,,2\n")
    job = functools.partial(tell_region, region=None)
    found, _ = run(manifest, out := tmp_path / "out", job, suffix=".txt", cues={"distance_m": 1})
    assert found["y.txt"] == "failed" and told(out) == {"x": [270, 1]}
    run(manifest, out, functools.partial(job, region=tfspatial.Region(10)), suffix=".txt")
    assert told(out) == {"x": [270, None], "y": [10, 2]}
    assert "ignored azimuth_deg and distance_m" in run(manifest, tmp_path / "copies")[1]
    with pytest.raises(tfspatial.InputError, match="--azimuth"):
        run(tmp_path / "in", out, job)


def test_a_kaldi_list_gives_a_kaldi_list(tmp_path):
    sound(tmp_path / "a.wav")
    (listed := tmp_path / "wav.scp").write_text(text := "u2 a.wav\nu1 a.wav\nu3 cat a.wav |\n")
    run(listed, tmp_path / "first")
    out = (tmp_path / "first").rename(tmp_path / "out")
    assert list(run(listed, out)[0].values()) == ["skipped", "skipped", "failed"]
    assert (out / "wav.scp").read_text() == f"u1 {out}/u1.wav\nu2 {out}/u2.wav\n"
    assert run(listed, tmp_path, force=True)[0]["wav.scp"] == "failed"
    assert listed.read_text() == text


def test_a_lhotse_manifest_gives_a_lhotse_manifest(tmp_path):
    soundfile.write(tmp_path / "a.wav", np.full((100, 2), [0.25, 0.5]), 16000)
    source = {"type": "file", "channels": [0, 1], "source": "a.wav"}
    record = {"id": "x", "sources": [source], "channel_ids": [1]}
    (tmp_path / "r.jsonl.gz").write_bytes(gzip.compress(json.dumps(record).encode()))
    run(tmp_path / "r.jsonl.gz", out := tmp_path / "out")
    assert value(out / "x.wav") == 0.5
    assert json.loads(gzip.decompress((out / "r.jsonl.gz").read_bytes())) == {
        "id": "x",
        "sources": [{"type": "file", "channels": [0], "source": str(out / "x.wav")}],
        "sampling_rate": 16000,
        "num_samples": 100,
        "duration": 100 / 16000,
        "channel_ids": [0],
    }


def test_a_dask_cluster_gives_the_same_files(tmp_path, scene, cli):
    from distributed import LocalCluster

    (tmp_path / "in").mkdir()
    for k in range(3):
        soundfile.write(tmp_path / "in" / f"{k}.wav", scene.mixture[16000 * k :][:32000], 16000)
    (tmp_path / "in" / "bad.wav").write_text("not audio")
    options = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": None}
    with LocalCluster(n_workers=1, threads_per_worker=2, **options) as cluster:
        words = "enhance", "in", "-o", "there", "--scheduler", cluster.scheduler_address
        *_, summary, failure = cli(*words, status=1).stderr.splitlines()
    assert summary == "3 written, 0 skipped as done, 1 failed"
    assert failure.startswith("failed: bad.wav: ")
    tfspatial.process_corpus(
        functools.partial(tfspatial.enhance_files), [tmp_path / "in"], tmp_path / "here"
    )
    for k in range(3):
        there, here = (
            soundfile.read(tmp_path / place / f"{k}.wav")[0] for place in ("there", "here")
        )
        np.testing.assert_allclose(there, here, atol=1e-5)
