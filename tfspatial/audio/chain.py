"""The streams that were joined into one file, and whether each is whole.

FFmpeg stops at some joins, loses samples at others, and passes over most cut-off ends in silence.
"""

import functools
import re
from collections.abc import Callable, Iterator
from itertools import pairwise
from pathlib import Path
from typing import BinaryIO

from tfspatial.audio.headers import sampled_link
from tfspatial.audio.link import Link, State, read_at
from tfspatial.audio.tags import after_id3, before_tags
from tfspatial.core.errors import InputError

MOST_LINKS = 10_000
_BLOCK, _HEAD = 1 << 20, 64
_SHORTEST_LINK = 512  # the first pages of an Ogg's tracks lie closer than this
_LONGEST_OGG_PAGE = 65307
_EBML, _SEGMENT, _CLUSTER = b"\x1a\x45\xdf\xa3", b"\x18\x53\x80\x67", b"\x1f\x43\xb6\x75"
_ASF, _ASF_PROPERTIES = bytes.fromhex("3026b2758e66cf11"), bytes.fromhex("a1dcab8c47a9cf11")
_TS_PACKET = 188


def links_of(path: Path) -> tuple[Link, ...]:
    """One or more, in order. A long file is searched once, however many parts of it are read."""
    status = path.stat()
    return _links(path.absolute(), status.st_size, status.st_ino, status.st_ctime_ns)


@functools.lru_cache(maxsize=64)
def _links(path: Path, end: int, *_version: int) -> tuple[Link, ...]:
    links: list[Link] = []
    with path.open("rb") as file:
        for link in find_links(file, end):
            links.append(link)
            if len(links) > MOST_LINKS:
                raise InputError(f"{path} joins over {MOST_LINKS} streams: split it, or convert it")
    return tuple(links)


def find_links(file: BinaryIO, end: int) -> Iterator[Link]:
    """The links of a file of `end` bytes."""
    at = after_id3(file, 0)
    if found := sampled_link(file, at, end):
        while found:
            yield found[0]
            found = sampled_link(file, found[1], end)
        return
    head = read_at(file, at, 4096)
    if head.startswith(b"OggS"):
        yield from _split(file, end, b"OggS\0\2", rb"\0{8}", _ogg_state)
    elif head.startswith(b"fLaC"):
        yield from _split(file, end, b"fLaC", rb"[\0\x80]\0\0\x22", first=at)
    elif re.match(rb"\0*\xff[\xe2\xe3\xf2\xf3\xfa\xfb]", head):  # MP3; PRIV only marks a segment
        yield from _split(file, end, b"ID3", rb"[\2-\4]\0.[\0-\x7f]{4}(?!PRIV)[A-Z]{2}", first=at)
    elif head.startswith(_EBML) and _segment_end(file, 0) != end:
        yield from _split(file, end, _EBML, rb".{,40}\x42\x82.(webm|matroska)", _matroska_state)
    elif head.startswith(b"FLV\1"):
        yield from _split(file, end, b"FLV\1", rb"[\1\4\5]\0\0\0\x09")
    elif head.startswith(_ASF):
        yield from _split(file, end, _ASF, rb"\xa6\xd9\0\xaa", _asf_state)
    elif head[4:8] == b"ftyp":
        yield from _mp4_links(file, end)
    else:
        yield Link(0, before_tags(file, 0, end), "cut off" if _lacks_bytes(head, end) else "whole")


def _split(
    file: BinaryIO,
    end: int,
    magic: bytes,
    then: bytes,
    state_of: Callable[[BinaryIO, int, int], State] = lambda *_: "whole",
    first: int = 0,
) -> Iterator[Link]:
    """Cut a file wherever, past `first`, `magic` is followed by the pattern `then`."""
    follows = re.compile(then, re.DOTALL)

    def edges() -> Iterator[int]:
        yield 0
        free = first + _SHORTEST_LINK
        for offset in range(0, end, _BLOCK):
            block, at = read_at(file, offset, _BLOCK + _HEAD), -1
            while 0 <= (at := block.find(magic, at + 1)) < _BLOCK:
                if offset + at >= free and follows.match(block, at + len(magic)):
                    yield offset + at
                    free = after_id3(file, offset + at) + _SHORTEST_LINK
        yield end

    for start, edge in pairwise(edges()):
        stop = before_tags(file, start, edge)
        if not start or after_id3(file, start) < stop:  # else it is a tag at the end
            yield Link(start, stop, state_of(file, start, stop))


def _ogg_state(file: BinaryIO, start: int, stop: int) -> State:
    first = max(start, stop - _LONGEST_OGG_PAGE)
    tail = read_at(file, first, stop - first)
    page = tail[max(tail.rfind(b"OggS\0"), 0) :]
    if len(page) < 27 or len(page) < 27 + page[26] + sum(page[27 : 27 + page[26]]):
        return "cut off"
    return "whole" if page[5] & 4 else "unfinished"  # the flag of a last page


def _element(data: bytes, at: int) -> tuple[int, int | None]:
    """Where the body of the EBML element at `at` begins, and its size if that is known."""
    value = 0
    for _ in ("name", "size"):
        width = min(9 - int.from_bytes(data[at : at + 1] or b"\xff").bit_length(), 8)
        value, at = int.from_bytes(data[at : at + width]) % 128**width, at + width
    return at, None if value == 128**width - 1 else value


def _segment_end(file: BinaryIO, start: int) -> int | None:
    head = read_at(file, start, 1024)
    body, size = _element(head, max(head.find(_SEGMENT), 0))
    return start + body + size if size else None


def _matroska_state(file: BinaryIO, start: int, stop: int) -> State:
    if declared := _segment_end(file, start):
        return "cut off" if declared > stop else "whole"
    # A live recording has no size, and is whole if its last block is.
    first = max(start, stop - 8 * _BLOCK)
    tail = read_at(file, first, stop - first)
    at = tail.rfind(_CLUSTER)
    while 0 <= at < len(tail) and tail[at]:
        body, size = _element(tail, at)
        at = body + (size or 0)
    return "cut off" if at > len(tail) else "whole"


def _asf_state(file: BinaryIO, start: int, stop: int) -> State:
    properties = read_at(file, start, 4096).partition(_ASF_PROPERTIES)[2]
    return "cut off" if stop - start < int.from_bytes(properties[32:40], "little") else "whole"


def _mp4_links(file: BinaryIO, end: int) -> Iterator[Link]:
    start, at, name = 0, 0, b""
    while len(head := read_at(file, at, 16)) >= 8:
        size, name = int.from_bytes(head[:4]), head[4:8]
        if (size := int.from_bytes(head[8:]) if size == 1 else size) < 8:
            break
        if name == b"ftyp" and at:
            yield Link(start, at)
            start = at
        at += size
    cut = at > end and name in (b"mdat", b"moof", b"moov")  # phones add trailers of their own
    yield Link(start, end, "cut off" if cut else "whole")


def _lacks_bytes(head: bytes, end: int) -> bool:
    """Whether an AVI is shorter than it declares, or a transport stream ends in a packet."""
    if head.startswith(b"RIFF") and head[8:12] == b"AVI ":
        return end < int.from_bytes(head[4:8], "little") < 0xFFFFFFFF
    for lead in (0, 4):  # camcorders put a time before each packet
        if head[lead :: _TS_PACKET + lead][:8] == b"G" * 8:
            return end % (_TS_PACKET + lead) > 0
    return False
