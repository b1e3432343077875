"""Whether a header tells the truth about the size of its samples.

Decoders believe it, or read on to the end of the file, and say nothing in either case. This is
for the formats that hold their samples in one piece: WAV, Wave64, AIFF, CAF, AU and SPHERE.
"""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import BinaryIO, Literal

from tfspatial.audio.link import Link, read_at
from tfspatial.audio.tags import after_id3, before_chunks, before_tags

_MOST_CHUNKS = 1000
_UNKNOWN = 0xFFFFFFFF
_PADDING = 4096  # recorders fill up their last block
_USUAL = (b"LIST", b"id3 ", b"ID3 ", b"iXML", b"axml", b"bext")  # even if they are cut off
_NAME = re.compile(rb"[A-Za-z_][\w ]{3}")


@dataclass(frozen=True)
class _Chunked:
    """A format that is a row of chunks, each a name, a size and a body."""

    magic: bytes
    first: int
    order: Literal["little", "big"]
    name_bytes: int = 4
    size_bytes: int = 4
    align: int = 2
    counted: int = 0  # the bytes of a chunk's own head that its size includes

    def chunks(self, file: BinaryIO, at: int, start: int) -> Iterator[tuple[bytes, int, int]]:
        """The name, body and size of each from `at`, in a stream that begins at `start`."""
        width = self.name_bytes + self.size_bytes
        for _ in range(_MOST_CHUNKS):
            if len(head := read_at(file, at := at + (start - at) % self.align, width)) < width:
                return
            size = max(int.from_bytes(head[self.name_bytes :], self.order) - self.counted, 0)
            yield head[:4], at + width, size
            at += width + size


_WAV = _Chunked(rb"(RIFF|RF64|BW64)....WAVE", 12, "little")
_WAVE64 = _Chunked(rb"riff\x2e\x91\xcf\x11", 40, "little", 16, 8, 8, 24)
_CHUNKED = (
    _WAV,
    _WAVE64,
    _Chunked(rb"RIFX....WAVE", 12, "big"),
    _Chunked(rb"FORM....AIF[FC]", 12, "big"),
    _Chunked(rb"caff\x00\x01", 8, "big", 4, 8, 1),
)
_ANY = re.compile(b"|".join([*(form.magic for form in _CHUNKED), rb"\.snd|NIST_1A\n"]), re.DOTALL)


def sampled_link(file: BinaryIO, start: int, end: int) -> tuple[Link, int] | None:
    """The stream at `start` if it has one of these formats, and where another could follow."""
    if not _ANY.match(head := read_at(file, start, 1024)):
        return None
    for form in _CHUNKED:
        if re.match(form.magic, head, re.DOTALL):
            return _chunked_link(file, form, start, end)
    is_au = head.startswith(b".snd")
    body, size = (int.from_bytes(head[4:8]), int.from_bytes(head[8:12])) if is_au else _sphere(head)
    if _stands_for_unknown(size):  # which these formats allow
        return Link(start, end), end
    if (stop := start + body + size) > end:
        return Link(start, end, "cut off", max(end - start - body, 0) / (size or 1)), end
    if after := _after_metadata(file, _WAV, start, stop, end):
        return Link(start, stop), after
    return Link(start, end, "unfinished", mend=(8, b"\xff" * 4 * is_au)), end


def _sphere(head: bytes) -> tuple[int, int]:
    """The sizes of its header and its samples. Compressed samples have none."""
    body = re.match(rb"NIST_1A\n *(\d{1,9})", head)
    names = b"sample_count", b"channel_count", b"sample_n_bytes"
    factors = [int(n[1]) for name in names if (n := re.search(name + rb" -\w+ (\d{1,18})", head))]
    known = len(factors) == len(names) and b"embedded" not in head
    return (int(body[1]), math.prod(factors)) if body and known else (0, _UNKNOWN)


def _chunked_link(file: BinaryIO, form: _Chunked, start: int, end: int) -> tuple[Link, int]:
    found = {}
    for name, *place in form.chunks(file, start + form.first, start):
        found[name] = place
        if name in (b"data", b"SSND"):
            body, size = place
            break
    else:
        return Link(start, end), end
    if b"ds64" in found:
        size = int.from_bytes(read_at(file, found[b"ds64"][0] + 8, 8), "little")
    if size > end - body and not _stands_for_unknown(size):
        return Link(start, end, "cut off", (end - body) / size), end
    if 0 < size <= end - body and (after := _after_metadata(file, form, start, body + size, end)):
        # libsndfile would play what follows a Wave64's samples.
        return Link(start, body + size if form is _WAVE64 else after), after
    if body == end:
        return Link(start, end), end
    stop = before_chunks(file, body, before_tags(file, body, end))
    true_size = min(stop - body + form.counted, 256**form.size_bytes - 1)
    mend = body - form.size_bytes - start, true_size.to_bytes(form.size_bytes, form.order)
    return Link(start, stop, "unfinished", mend=mend), end


def _after_metadata(file: BinaryIO, form: _Chunked, start: int, at: int, end: int) -> int | None:
    """Where the stream ends, if what follows its samples at `at` is not more of them."""
    for unpadded in (False, True):  # some writers leave out the byte after an odd size
        chunks = form.chunks(file, at, at if unpadded else start)
        last = None
        for name, body, size in chunks:
            head = body - form.name_bytes - form.size_bytes
            if head > start and _ANY.match(read_at(file, head, 12)):
                return head
            if after_id3(file, head) > head:
                return end
            if not _NAME.fullmatch(name) or (body + size > end and name not in _USUAL):
                break
            last = body + size
        if last:
            return end
    return end if before_tags(file, at, end) - at < _PADDING else None


def _stands_for_unknown(size: int) -> bool:
    """What recorders write to a pipe: nearly the largest signed or unsigned number."""
    return 0x7F000000 <= size <= 0x80000000 or 0xFFFF0000 <= size <= 0xFFFFFFFF or size > 1 << 62
