"""Tables, Kaldi's lists and Lhotse's manifests, as they are read."""

import contextlib
import gzip
import json
from pathlib import Path

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from tests.properties import jumbled, quickly
from tfspatial import InputError, Notes
from tfspatial.corpus.items import list_items
from tfspatial.corpus.manifest import read_manifest


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("manifests")
    for name in ("a.wav", "b.wav", "my take.wav", "c.odd"):
        soundfile.write(folder / name, np.zeros(80), 8000, format="WAV")
    return folder


def read(home, text, name="m.csv"):
    (home / name).write_bytes(text.encode() if isinstance(text, str) else text)
    return read_manifest(home / name, notes := Notes()), "\n".join(notes.lines)


def recording(name, *sources, **fields):
    listed = [{"type": "file", "channels": k, "source": path} for path, k in sources]
    return {"id": name, "sources": listed, "sampling_rate": 8000, **fields}


@pytest.mark.parametrize(
    "text",
    [
        'name,laptop,phone\nmon,a b.wav,"x,y.mp3"\ntue,é/c.WAV,\n',
        "\ufeffName;Laptop;Phone\r\nmon;a b.wav;x,y.mp3\r\n;;\r\ntue;é\\c.WAV;\r\n",
        "Meetings in May\n\n# id\tfile\tfile\troom\nmon\ta b.wav\tx,y.mp3\t4\n"
        "# tue\told.wav\ntue\té/c.WAV\t\t5",
        ',output, first, second\n0, mon, a b.wav, "x,y.mp3"\n1, tue, é/c.WAV\n',
    ],
)
def test_manifests_as_people_save_them(tmp_path, text):
    for name in ("a b.wav", "x,y.mp3", "é/c.WAV"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "m.csv").write_bytes(text.encode())
    rows = [
        (r.name, [p.relative_to(tmp_path) for p in r.inputs])
        for r in read_manifest(tmp_path / "m.csv")
    ]
    assert rows == [("mon", [Path("a b.wav"), Path("x,y.mp3")]), ("tue", [Path("é/c.WAV")])]


def test_a_plain_list_keeps_commas_and_spaces_in_names(tmp_path):
    (tmp_path / "Smith, J 1.wav").touch()
    (tmp_path / "m.txt").write_text("Smith, J 1.wav\n")
    assert [row.inputs for row in read_manifest(tmp_path / "m.txt")] == [
        (tmp_path / "Smith, J 1.wav",)
    ]


def test_a_column_of_references_is_not_taken_for_a_device(tmp_path):
    (tmp_path / "m.csv").write_text("noisy,clean\na.wav,b.wav\n")
    with pytest.raises(InputError, match="'clean'"):
        read_manifest(tmp_path / "m.csv")


@pytest.mark.parametrize(
    "heads, cells",
    [
        ("start_s,end_s", "61.5,63"),
        ("End (s),Start Time", "63,61.5"),
        ("begin,stop", "1:01.5,00:01:03"),
        ("onset,offset", "61.5 s,63 s"),
        ("offset,duration", "61.5,1.5"),
        ("start_ms,durationMs", "61500,1500"),
        ("start_sample,end_sample", "492000,504000"),
        ("duration,start,stop", "1.5,492000,504000"),
        ("start,end", '"61,5",6.3e1'),
        ("start_ms,end_ms", '"61,500.0",63 000'),
    ],
)
def test_a_part_in_its_usual_spellings(home, heads, cells):
    (row,), remarks = read(home, f"wav,{heads}\na.wav,{cells}\n")
    assert row.part == pytest.approx((61.5, 63)) and not remarks


@pytest.mark.parametrize(
    "heads, cells",
    [
        ("azimuth_deg;distance_m", "-90;1,500"),
        ("Azimuth (°);Distance [cm]", "−90;150"),
        ("az_rad;dist", "-1.5707963;1500 mm"),
        ("DOA;range", "-90°;1.5m"),
    ],
)
def test_a_region_in_its_usual_spellings(home, heads, cells):
    (row,), _ = read(home, f"wav;{heads}\na.wav;{cells}\n")
    assert dict(row.cues) == pytest.approx({"azimuth_deg": -90, "distance_m": 1.5})


def test_what_is_ignored_is_named(home):
    text = "id,wav,duration,start,room\nx,a.wav,3,2024-05-01,4,extra\ny,,3,2024-05-02,5\n"
    (row,), remarks = read(home, text)
    assert row.part is None
    assert "'duration', 'start', 'room', column 6" in remarks and "'y, , 3" in remarks


@pytest.mark.parametrize("cells", ["soon,3", '"1,500",2000', "0,5,3,5", "1 cm,2", "1e999,"])
def test_a_number_that_could_be_misread_fails_only_its_row(home, cells):
    rows, _ = read(home, f"wav,start_s,end_s\na.wav,{cells}\nb.wav,1,\nb.wav,,\n")
    assert rows[0].error and [(r.part, r.error) for r in rows[1:]] == [
        ((1, None), None),
        (None,) * 2,
    ]


def test_sound_with_an_unknown_suffix_is_listed(home):
    rows, _ = read(home, "c.odd\na.wav\n", "m.txt")
    assert [row.inputs for row in rows] == [(home / "c.odd",), (home / "a.wav",)]


def test_a_kaldi_list(home, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("b.wav").touch()
    text = "u1 a.wav\r\n\nu2\tmy take.wav \nu3 b.wav\nu4 a.wav c.odd\nu5 touch ran |\nu6 x.ark:17\n"
    rows, _ = read(home, text, "wav.scp")
    assert {row.id: row.inputs for row in rows if not row.error} == {
        "u1": (home / "a.wav",),
        "u2": (home / "my take.wav",),
        "u3": (Path("b.wav"),),
        "u4": (home / "a.wav", home / "c.odd"),
    }
    assert "never run" in rows[4].error and not Path("ran").exists()
    with pytest.raises(InputError, match="'u1' to 2"):
        read(home, "u1 a.wav\nu1 c.odd\n", "wav.scp")


@pytest.mark.parametrize("name", ["r.jsonl", "r.jsonl.gz", "r.json"])
def test_a_lhotse_manifest(home, name):
    command = {"type": "command", "channels": [0], "source": "cat a.wav"}
    records = [
        recording("both", ("b.wav", [1]), ("a.wav", [0]), channel_ids=[0, 1]),
        recording("some", ("a.wav", [4, 5, 6]), channel_ids=[6, 4], custom={}),
        recording("fast", ("a.wav", [0]), transforms=[{"name": "Speed"}]),
        {"id": "piped", "sources": [command]},
    ]
    text = "\n".join(map(json.dumps, records)) if "jsonl" in name else json.dumps(records, indent=1)
    data = gzip.compress(text.encode()) if name.endswith("gz") else text
    (both, some, fast, piped), remarks = read(home, data, name)
    assert (both.id, both.inputs, both.channels) == ("both", (home / "a.wav", home / "b.wav"), None)
    assert some.channels == (2, 0) and "'custom'" in remarks
    assert "Speed" in fast.error and "never run" in piped.error


def test_other_json_is_refused(home):
    with pytest.raises(InputError, match="cuts or supervisions"):
        read(home, '{"id": "x", "recording_id": "a", "start": 0}', "r.jsonl")


def stays_inside_or_is_refused(path, data):
    path.write_bytes(data)
    with contextlib.suppress(InputError):
        items = list_items([path], path.parent / "out", ".wav", Notes())
        assert len({item.name for item in items}) == len(items)
        for item in items:
            assert not item.name.is_absolute() and ".." not in item.name.parts
            assert len(item.file_id.split()) == 1


PATHS = "a.wav", "b.wav", "my take.wav", "c.odd", "../x.wav", "/", "~", "~x/y.wav", ".", "..", "\\"
HEADS = [
    "id",
    "name",
    "output",
    "wav",
    "start",
    "end_s",
    "duration",
    "offset",
    "onset",
    "start_sample",
    "az",
    "dist_cm",
]


@quickly
@given(heads=st.lists(st.sampled_from(HEADS)), body=jumbled(*PATHS, *HEADS, "1:02.5", "3 ms"))
def test_any_table_is_read_or_refused(home, heads, body):
    stays_inside_or_is_refused(home / "m.csv", ",".join(heads).encode() + b"\n" + body)


@quickly
@given(data=jumbled(*PATHS, "u1", "|", "-", "x.ark:3"))
def test_any_kaldi_list_is_read_or_refused(home, data):
    stays_inside_or_is_refused(home / "wav.scp", data)


ODD = st.recursive(
    st.none() | st.integers() | st.floats() | st.text(st.characters(), max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.just("name"), inner),
    max_leaves=3,
)
CHANNELS, WORDS = st.lists(st.integers(0, 2), min_size=1, max_size=2), st.sampled_from(PATHS)
SOURCE = st.fixed_dictionaries(
    {"type": st.just("file") | ODD, "channels": CHANNELS | ODD, "source": WORDS | ODD}
)
RECORD = st.fixed_dictionaries(
    {"id": WORDS | ODD, "sources": st.lists(SOURCE, max_size=2) | ODD},
    optional={"channel_ids": CHANNELS | ODD, "transforms": ODD},
)


@quickly
@given(
    data=st.lists(RECORD, max_size=2).map(lambda x: "\n".join(map(json.dumps, x)).encode())
    | jumbled("{", "}", "[" * 2000, "]", '"id":', '"sources":'),
    cut=st.none() | st.integers(0, 99),
    packed=st.booleans(),
)
def test_any_lhotse_manifest_is_read_or_refused(home, data, cut, packed):
    name, data = ("r.jsonl.gz", gzip.compress(data)) if packed else ("r.jsonl", data)
    stays_inside_or_is_refused(home / name, data[:cut])
