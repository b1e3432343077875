from pathlib import Path

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

import tfspatial
from tests.helpers import RATE
from tests.properties import jumbled, quickly
from tfspatial import InputError
from tfspatial.audio.sync.offsets import known_placements
from tfspatial.audio.sync.offsets_file import read_offsets, write_offsets
from tfspatial.audio.sync.timeline import Piece, Placement
from tfspatial.cli.app import app

FILES = [Path("a.wav"), Path("b 2.wav")]


def starts(offsets, files=FILES):
    return [placement.pieces[0].at_s for placement in known_placements(offsets, files, files)]


@pytest.mark.parametrize(
    "text",
    [
        "a.wav,0\nb 2.wav,61.5",
        "\ufefffile;offset_s\r\nb 2.wav;61,5\r\n\r\na.wav;0\r\n",
        "Take 3, day 1\n\nStart (ms)\tNote\tFile\n-500\tours\tA.WAV\n61000\t\tb 2.wav\n",
        '# by the clap\na 1:00:00\n"b 2" 1:01:01.5\n',
        "file,offset\nC:\\takes\\a.wav,−1.5 s\nb 2.wav,60000 ms\nother.wav,3\n",
    ],
)
def test_a_table_as_people_write_it(tmp_path, text):
    (table := tmp_path / "starts.csv").write_text(text)
    assert starts(table) == [0, 61.5]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "holds no offsets"),
        ("a.wav,0", "no start for b 2.wav"),
        ("a.wav,0\nb 2.wav,", "line 2"),
        ("a.wav,0\nb 2.wav,1,5", "too many cells"),
        ("file,offset_samples\na.wav,0\nb 2.wav,4800", "samples"),
        ("a.wav,0\nb 2.wav,1\nb 2.wav,2", "contradict"),
        ("x/a.wav,0\ny/a.wav,1\nb 2.wav,2", "namesake"),
        ("a.wav\t0\nb 2.wav\t1,500", "two ways"),
        ("a.wav,0\nb 2.wav,1e9", "within a day"),
        ("file,offset,drift\na.wav,0,0\nb 2.wav,1,-1e6", "drift"),
    ],
)
def test_a_table_that_cannot_be_trusted(tmp_path, text, cause):
    (table := tmp_path / "starts.csv").write_text(text)
    with pytest.raises(InputError, match=cause):
        starts(table)


def test_starts_in_turn_or_by_name():
    assert starts([2, -1]) == starts({"b 2.wav": 0, "a": 3}) == [3, 0]
    assert starts({"x/a.wav": 1, "y/a.wav": 0}, [Path("/y/a.wav"), Path("/x/a.wav")]) == [0, 1]
    for wrong in ([1], [0, np.nan], [np.inf, np.inf]):
        with pytest.raises(InputError):
            starts(wrong)


def test_a_row_for_another_folders_file_is_not_used(tmp_path):
    for day in ("monday", "tuesday"):
        (tmp_path / day).mkdir()
        (tmp_path / day / "café.wav").touch()
    (table := tmp_path / "starts.csv").write_text("monday/café.wav,1")
    with pytest.raises(InputError, match="no start"):
        starts(table, [tmp_path / "tuesday/café.wav"])
    assert starts({"cafe\u0301.wav": 1}, [tmp_path / "tuesday/café.wav"]) == [0]


@quickly
@given(jumbled("file", "offset_s", "from_s", "drift_ppm", "a.wav", "b 2.wav", "1:02", "5 ms", ".."))
def test_any_table_is_read_or_refused(tmp_path, content):
    (table := tmp_path / "starts.csv").write_bytes(content)
    try:
        found = starts(table, FILES[:1])
    except InputError:
        return
    assert found == [0]


@quickly
@given(
    st.text("ab=-+@#,;| '\"é1", min_size=1, max_size=6),
    st.lists(st.integers(1, 10**6), unique=True, max_size=3).map(sorted),
    st.integers(-1500, 1500),
)
def test_a_written_table_is_read_back_and_holds_no_formula(tmp_path, name, cuts_ms, drift_ppm):
    placement = Placement(tuple(Piece(ms / 1000, ms / 500) for ms in [0, *cuts_ms]), drift_ppm)
    write_offsets(table := tmp_path / "starts.csv", {(path := tmp_path / f"{name}.wav"): placement})
    assert known_placements(table, [path], [path]) == [placement]
    assert not next(iter(read_offsets(table))).startswith(tuple("=+-@"))


@pytest.fixture
def noises(tmp_path, rng, monkeypatch):
    """Two files that share no sound, in the working folder."""
    monkeypatch.chdir(tmp_path)
    sounds = [rng.uniform(-1, 1, shape).astype("float32") for shape in ((RATE, 1), (4000, 2))]
    for name, sound in zip(FILES, sounds, strict=True):
        soundfile.write(name, sound, RATE, "FLOAT")
    return sounds


@pytest.mark.parametrize(
    ("words", "delays"),
    [
        (["--no-sync"], (0, 0)),
        (["--offsets", "0,1.5"], (0, 24000)),
        (["--offsets=0,-1"], (RATE, 0)),
    ],
)
def test_the_command_takes_known_starts(noises, words, delays):
    result = CliRunner().invoke(app, ["sync", *map(str, FILES), "-o", "out.wav", *words])
    assert result.exit_code == 0, result.output
    written = np.split(soundfile.read("out.wav", dtype="float32")[0], [1], axis=1)
    for part, sound, delay in zip(written, noises, delays, strict=True):
        np.testing.assert_array_equal(part[delay:][: len(sound)], sound)
        assert np.count_nonzero(part) == sound.size


def test_no_output_replaces_an_input(noises):
    Path("starts.csv").write_text("a,0\nb 2,1")
    for output, options in ((".", {"split": True}), ("out.wav", {"table": "starts.csv"})):
        with pytest.raises(InputError, match="also an input"):
            tfspatial.sync_files(FILES, output, offsets="starts.csv", force=True, **options)
    assert sorted(path.name for path in Path().iterdir()) == ["a.wav", "b 2.wav", "starts.csv"]
