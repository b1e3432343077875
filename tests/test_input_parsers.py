"""Whatever the geometry, the header or the option, it is read or refused with `InputError`."""

import contextlib
import io
import json

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from tests.media import noise, record
from tests.properties import jumbled, quickly
from tfspatial import InputError, load_array
from tfspatial.audio.chain import find_links
from tfspatial.audio.options import parse_raw
from tfspatial.cli.shared import parse_channels

GEOMETRY = [*"xyz[](){}:=*/%|", "[[", "]]", "np.array(", ".T", "0.03", "-.02", "mm", "in", "(cm)"]
JSON = st.recursive(
    st.sampled_from([0, 1, 0.03, -0.02, "mm", None, 1e308]),
    lambda x: st.lists(x, max_size=4) | st.dictionaries(st.sampled_from([*"xyza", "unit"]), x),
)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("parsers") / "mics.txt"


@pytest.fixture(scope="module")
def recordings(path):
    """The bytes of a short file in each format whose structure is read."""
    found = []
    for container in ("WAV", "RF64", "W64", "AIFF", "CAF", "AU", "NIST", "OGG", "FLAC", "MP3"):
        soundfile.write(file := io.BytesIO(), noise(0.01), 48000, format=container)
        found.append(file.getvalue())
    for suffix in (".mka", ".m4a", ".ts"):
        found.append(record(path.with_suffix(suffix), noise(0.01)).read_bytes())
    return found


@quickly
@given(jumbled(*GEOMETRY) | JSON.map(lambda value: json.dumps(value).encode()))
def test_any_geometry_is_read_or_refused(path, content):
    path.write_bytes(content)
    with contextlib.suppress(InputError):
        positions = load_array(path).positions_m
        assert positions.shape[1] == 3 and np.abs(positions).max() <= 1


@quickly
@given(
    st.lists(st.tuples(*[st.integers(-200, 200)] * 3), max_size=6),
    st.sampled_from([repr, str, lambda x: str(x.tolist()), lambda x: str(list(map(tuple, x)))]),
)
def test_any_pasted_positions_come_back(path, millimetres, paste):
    positions = np.array([(30, 0, 0), (-30, 1, 0), *millimetres]) / 1000
    path.write_text(paste(positions))
    np.testing.assert_allclose(
        load_array(path).positions_m, positions - positions.mean(0), atol=1e-9
    )


@quickly
@given(st.data())
def test_any_header_gives_links_in_order_inside_the_file(recordings, data):
    content = bytearray().join(
        data.draw(st.lists(st.sampled_from(recordings), min_size=1, max_size=3))
    )
    sizes = st.sampled_from(
        [bytes(4), bytes(8), b"\xff" * 4, b"\xff" * 8, b"data", b"TAG", b"ID3\4\0"]
    )
    places = st.integers(0, 128) | st.integers(0, len(content))
    for at, new in data.draw(st.lists(st.tuples(places, sizes | st.binary(max_size=4)))):
        content[at : at + len(new)] = new
    del content[data.draw(st.integers(1, 2 * len(content))) :]
    links = list(find_links(io.BytesIO(content), len(content)))
    edges = [edge for link in links for edge in (link.start, link.stop)]
    assert links and edges == sorted(edges) and edges[-1] <= len(content)
    assert all(0 <= link.share <= 1 for link in links)


@quickly
@given(jumbled("-", "0-9999", "3-1", "12"), st.lists(st.integers(0, 99), min_size=1, unique=True))
def test_any_channels_are_read_or_refused(content, channels):
    assert parse_channels(",".join(map(str, channels))) == channels
    with contextlib.suppress(InputError):
        assert 0 < len(parse_channels(content.decode(errors="surrogateescape"))) <= 10000


@quickly
@given(jumbled("s16le", "S24_3LE", "S24_LE", "FLOAT_LE", "u8", "mulaw", "16000", "4", "s16le,8000"))
def test_any_raw_format_is_usable_or_refused(content):
    with contextlib.suppress(InputError):
        raw = parse_raw(content.decode(errors="surrogateescape"))
        assert parse_raw(",".join(map(str, raw))) == raw and raw.channels > 0
