import contextlib
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

from tests.properties import jumbled, quickly
from tfspatial import InputError, Turn, diarization_error, read_rttm, write_rttm
from tfspatial.cli.app import app
from tfspatial.core.rttm import read_uem

TURNS = [Turn(0.5, 2.0, "Zoë"), Turn(1.75, 4.0, "b")]


def test_round_trip_without_white_space_in_names(tmp_path):
    write_rttm(tmp_path / "a.rttm", [Turn(1, 2, "Ann\tLee")], "my  meeting")
    assert read_rttm(tmp_path / "a.rttm") == {"my_meeting": [Turn(1, 2, "Ann_Lee")]}


def test_comments_blank_lines_and_other_records_are_passed_over(tmp_path):
    (tmp_path / "a.rttm").write_bytes(
        "\ufeff;; made in May\r\n\r\nSPKR-INFO m 1 <NA> <NA> <NA> unknown b <NA>\r\n"
        "SPEAKER\tm\t1\t1,75\t2,25\t<NA>\t<NA>\tb\t0.9\r\n# later\r\n"
        "  SPEAKER m 1 0.5 1.5 <NA> <NA> Zoë <NA> <NA> ;; first".encode()
    )
    assert read_rttm(tmp_path / "a.rttm") == {"m": TURNS}


@pytest.mark.parametrize(
    "line",
    [
        "0.5 2.0 speech",
        "SPEAKER m 1 0.5",
        "SPEAKER m 1 0.5 -1 <NA> <NA> a <NA> <NA>",
        "SPEAKER m 1 nan 1 <NA> <NA> a <NA> <NA>",
        "SPEAKER m 1 0.5 1 <NA> <NA> Ann Lee <NA> <NA>",
        "SPEAKER my 2 1 0.5 1 <NA> <NA> a <NA> <NA>",
    ],
)
def test_a_line_that_could_be_misread_is_refused(tmp_path, line):
    (tmp_path / "a.rttm").write_text(f";;\n{line}\n")
    with pytest.raises(InputError, match="line 2"):
        read_rttm(tmp_path / "a.rttm")


def test_error_rates_worked_out_on_paper():
    true = [Turn(0, 6, "a"), Turn(6, 10, "b")]
    found = [Turn(1, 8, "x"), Turn(8, 10.5, "y")]
    expected = {"der": 35, "missed": 10, "false_alarm": 5, "confusion": 20, "speech_s": 10}
    assert diarization_error(found, true, collar_s=0) == pytest.approx(expected)
    assert diarization_error([], true)["missed"] == 100
    assert diarization_error(found, [])["der"] is None


def test_a_speaker_who_overlaps_themself_counts_once():
    once, twice = [Turn(0, 10, "a")], [Turn(0, 7, "a"), Turn(2, 3, "a"), Turn(5, 10, "a")]
    for found, true in ((once, twice), (twice, once)):
        scores = diarization_error(found, true, collar_s=1, skip_overlap=True)
        assert (scores["der"], scores["speech_s"]) == (0, 9)  # half a collar lies at each end


def test_a_uem_as_people_write_it(tmp_path):
    (path := tmp_path / "a.uem").write_text(";; scored\r\nm#1 1 0 1,5\n\n m#1\tA\t2.5\t3 # later")
    assert read_uem(path) == {"m#1": [(0, 1.5), (2.5, 3)]}
    for line in ("m 1 3 2", "m 0 1", "my talk 1 0 1", "m 1 0 inf", "m 1 -1 1"):
        path.write_text(f"\n{line}")
        with pytest.raises(InputError, match="line 2"):
            read_uem(path)


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    return tmp_path_factory.mktemp("parsers") / "text"


TIMES = st.floats().map(repr) | st.sampled_from(["0", "1,5", "1e308", "<NA>"])


@quickly
@given(
    data=jumbled("SPEAKER", "m", "<NA>", "SPKR-INFO", ";;", "SPEAKER m 1 0 1 <NA> <NA> a")
    | st.builds("SPEAKER m 1 {} {} <NA> <NA> a".format, TIMES, TIMES).map(str.encode)
)
def test_any_rttm_is_read_or_refused(scratch, data):
    scratch.write_bytes(data)
    with contextlib.suppress(InputError):
        for turns in read_rttm(scratch).values():
            assert all(0 <= turn.start <= turn.end < np.inf for turn in turns)


@quickly
@given(
    data=jumbled("m", ";;", "m 1", "m 1 0 2")
    | st.builds("m 1 {} {}".format, TIMES, TIMES).map(str.encode)
)
def test_any_uem_is_read_or_refused(scratch, data):
    scratch.write_bytes(data)
    with contextlib.suppress(InputError):
        for spans in read_uem(scratch).values():
            assert all(0 <= start <= end < np.inf for start, end in spans)


@pytest.fixture
def score(tmp_path, monkeypatch):
    """Write `{file: {id: end of its one turn}}`, and give the last row's DER and the remarks."""
    monkeypatch.chdir(tmp_path)

    def run(files, words, status=0):
        for name, ends in files.items():
            (path := tmp_path / f"{name}.rttm").parent.mkdir(exist_ok=True)
            path.write_text("".join(f"SPEAKER {k} 1 0 {t} - - a\n" for k, t in ends.items()))
        result = CliRunner().invoke(app, ["evaluate", *words.split(), "--collar", "0"])
        assert result.exit_code == status, result.output
        return float(result.stdout.split()[-5]), result.stderr

    return run


LAYOUTS = {
    "found/a": {"a": 90},
    "found/b": {"b": 2},
    "found": {"a": 90, "b": 2},
    "true/a": {"a": 90},
    "true/b": {"b": 6},
    "true/c": {"c": 4},
    "true": {"a": 90, "b": 6, "c": 4},
}


@pytest.mark.parametrize("found", ["found", "found.rttm", "found/a.rttm found/b.rttm"])
@pytest.mark.parametrize("true", ["true", "true.rttm"])
def test_errors_are_pooled_and_a_recording_without_an_estimate_is_missed(score, found, true):
    der, remarks = score(LAYOUTS, f"{found} -r {true}")
    assert der == 8 and "c in true" in remarks


@pytest.mark.parametrize("true", ["true", "true.rttm"])
def test_one_file_named_after_its_recording_is_scored_alone(score, true):
    der, remarks = score(LAYOUTS, f"found/a.rttm -r {true}")
    assert der == 0 and "only a, of the 3" in remarks
    assert score({"system": {"a": 90}}, f"system.rttm -r {true}")[0] == 10


def test_rival_systems_each_miss_their_own(score):
    assert score(LAYOUTS, "found.rttm true.rttm -r true.rttm")[0] == 4


def test_false_alarms_in_a_silent_recording_count(score):
    assert (
        score({"t/a": {"a": 10}, "t/b": {}, "f/a": {"x": 10}, "f/b": {"b": 1}}, "f -r t")[0] == 10
    )


def test_a_bad_estimate_is_named_and_missed(score, tmp_path):
    files = {**LAYOUTS, "found/b": {"b": "long"}, "found/d": {"d": 1}}
    der, remarks = score(files, "found -r true -o s.json", status=1)
    assert der == 10 and "line 1 of found/b.rttm" in remarks and "recording d" in remarks
    assert [row["missed"] for row in json.loads((tmp_path / "s.json").read_text())] == [0, 100, 100]


def test_only_what_the_uem_lists_is_scored(score, tmp_path):
    (tmp_path / "s.uem").write_text("a 1 0 5\na 1 3 7\nb 1 0 3\n")
    der, remarks = score(LAYOUTS, "found -r true --uem s.uem")
    assert der == 10 and "not scored: c" in remarks
