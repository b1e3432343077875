"""Tags that are put before and after sound of any format."""

import re
from typing import BinaryIO

from tfspatial.audio.link import read_at

_TAIL = 1 << 16  # searched for the chunks that close a stream
_TRAILER = re.compile(rb"(?=(LIST|cue |id3 |ID3 |iXML|axml|bext|_PMX)(....))", re.DOTALL)


def after_id3(file: BinaryIO, at: int) -> int:
    """Where the ID3v2 tag at `at` ends, if there is one."""
    if not re.fullmatch(rb"ID3[\2-\4]\0.[\0-\x7f]{4}", head := read_at(file, at, 10), re.DOTALL):
        return at
    size = sum(byte << shift for byte, shift in zip(head[6:], (21, 14, 7, 0), strict=True))
    return at + size + (20 if head[5] & 0x10 else 10)


def before_tags(file: BinaryIO, start: int, stop: int) -> int:
    """`stop`, moved back over ID3v1, Lyrics3 and APE tags."""
    if stop - 128 >= start and read_at(file, stop - 128, 3) == b"TAG":
        stop -= 128
    if lyrics := re.fullmatch(rb"(\d{6})LYRICS200", read_at(file, stop - 15, 15)):
        stop -= int(lyrics[1]) + 15
    if (ape := read_at(file, stop - 32, 32)).startswith(b"APETAGEX"):
        stop -= int.from_bytes(ape[12:16], "little") + (32 if ape[23] & 0x80 else 0)
    return max(stop, start)


def before_chunks(file: BinaryIO, start: int, stop: int) -> int:
    """`stop`, moved back over the RIFF chunks that a recorder added after samples of no size."""
    first = max(start, stop - _TAIL)
    for found in reversed(list(_TRAILER.finditer(read_at(file, first, stop - first)))):
        at = first + found.start()
        if stop - (at + 8 + int.from_bytes(found[2], "little")) in (0, 1):
            stop = at
    return stop
