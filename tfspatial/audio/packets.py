"""A track's packets as frames with their times, past any damage."""

import contextlib
import re
from collections import deque
from collections.abc import Iterator
from typing import Any

import av

from tfspatial.audio.faults import Faults
from tfspatial.audio.link import read_at
from tfspatial.audio.timestamps import Stamped, format_of, is_timed

# These have no timestamps. FFmpeg counts their packets, and so misses the time of damaged bytes,
# and a change of rate.
_BARE = ("mp3", "aac", "ac3", "eac3")
_TAG = re.compile(rb"ID3[\2-\4]\0|TAG|APETAGEX")  # skipped bytes that held no sound
_WINDOW, _LONGEST_DAMAGE = 1 << 14, 1 << 24
_MOST_FAILURES = 1000  # of the demuxer, before the rest is given up
_CHECKED_EVERY = 32  # packets, for damage that the decoder does not notice
_RECENT = 16  # packets that show whether all have one size


def stamped_frames(container: Any, stream: Any, faults: Faults) -> Iterator[Stamped]:
    """Decode all that can be, telling `faults` of the rest."""
    tick, decode, name = float(stream.time_base), stream.codec_context.decode, format_of(container)
    sizes: list[int] = []
    bare = _ByteClock(container.file.file, sizes) if name in _BARE else None
    timed, failed_at, now = is_timed(name), None, None
    for packet in _packets(container, stream, faults):
        try:
            frames = decode(packet)
        except av.FFmpegError:
            if packet.size and failed_at is None:
                failed_at = (packet.pts or 0) * tick if now is None else now
            continue
        if size := packet.size:
            if bare:
                sizes.append(size)
                if now is None or failed_at is not None or len(sizes) >= _CHECKED_EVERY:
                    missing = bare.missing_before(packet)
                    if missing and now is not None:
                        failed_at, now = now, now + missing * (packet.duration or 0) * tick
            if failed_at is not None:
                faults.damaged_s.append(failed_at)
            failed_at = (packet.pts or 0) * tick if timed and packet.is_corrupt else None
        for frame in frames:
            if bare:
                time = (frame.pts or 0) * tick if now is None else now
                now = time + frame.samples / frame.sample_rate
                yield time, frame
            else:
                yield None if (pts := frame.pts) is None else pts * tick, frame
    faults.cut_off |= failed_at is not None or (bare is not None and bare.ends_short)


def _packets(container: Any, stream: Any, faults: Faults) -> Iterator[Any]:
    """A demuxer that fails can often go on. The last packet is empty, and drains the decoder."""
    for _ in range(_MOST_FAILURES):
        with contextlib.suppress(av.FFmpegError):
            yield from container.demux(stream)
            return
    faults.cut_off = True


class _ByteClock:
    """Tells the time in a bare stream by its bytes: exactly at a constant bit rate.

    The caller adds the size of each good packet to `sizes`.
    """

    def __init__(self, file: Any, sizes: list[int]) -> None:
        self._file, self._sizes = file, sizes
        self._recent: deque[int] = deque(maxlen=_RECENT)
        self._end = self._bytes = self._count = 0

    def missing_before(self, packet: Any) -> int:
        """How many packets the bytes that were skipped since the last call would have held."""
        body, size = bytes(packet), sum(self._sizes)
        due = self._end + size - len(body) if self._count else packet.pos or 0
        at = self._find(body, due)
        lost = at > due and self._count and not _TAG.search(self._read(self._end, size + 8))
        self._end = at + len(body)
        self._bytes, self._count = self._bytes + size, self._count + len(self._sizes)
        self._recent.extend(self._sizes)
        self._sizes.clear()
        return round((at - due) * self._count / self._bytes) if lost else 0

    @property
    def ends_short(self) -> bool:
        """Whether the last packet is a part of one, among packets of a constant size."""
        *others, last = [0, *self._recent, *self._sizes][-_RECENT:]
        return len(others) == _RECENT - 1 and max(others) - 2 <= min(others) > last + 2

    def _find(self, body: bytes, due: int) -> int:
        """Where a packet lies. FFmpeg's own account of that leaves out the bytes it skipped."""
        if self._read(due, len(body)) != body:
            for first in range(due, due + _LONGEST_DAMAGE, _WINDOW):
                if (at := self._read(first, _WINDOW + len(body)).find(body)) >= 0:
                    return first + at
        return due

    def _read(self, at: int, size: int) -> bytes:
        resume = self._file.tell()  # FFmpeg is reading it too
        data = read_at(self._file, at, size)
        self._file.seek(resume)
        return data
