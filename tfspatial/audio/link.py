"""A stretch of a file's bytes that a decoder can take as a file of its own."""

import io
import os
from collections.abc import Buffer
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, Literal

State = Literal["whole", "cut off", "unfinished"]


@dataclass(frozen=True)
class Link:
    """One stream of a file. Ogg's word for a part of a chain; most files have one.

    Attributes:
        start: Its first byte.
        stop: The byte after its last.
        state: A stream is unfinished if its writer never came back to close it.
        share: How much of the declared samples is there, where the header tells.
        mend: A place in the header, from `start`, and the bytes that should stand there.
    """

    start: int
    stop: int
    state: State = "whole"
    share: float = 1.0
    mend: tuple[int, bytes] = (0, b"")


class LinkFile(io.RawIOBase):
    """A link, open for reading. It has no path from which a decoder could find other files."""

    def __init__(self, path: Path, link: Link) -> None:
        self.name = f"sound{path.suffix}"  # a few formats are known only by their suffix
        self._link, self._at = link, 0
        self._file = path.open("rb", buffering=0)

    def close(self) -> None:
        if hasattr(self, "_file"):
            self._file.close()
        super().close()

    def fileno(self) -> int:
        return self._file.fileno()

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET, /) -> int:
        self._at = max(offset + (0, self._at, self._link.stop - self._link.start)[whence], 0)
        return self._at

    def readinto(self, buffer: Buffer, /) -> int:
        if (left := self._link.stop - self._link.start - self._at) <= 0:
            return 0
        view = memoryview(buffer).cast("B")
        self._file.seek(self._link.start + self._at)
        count = self._file.readinto(view[:left])
        place, mended = self._link.mend
        for at in range(max(place, self._at), min(place + len(mended), self._at + count)):
            view[at - self._at] = mended[at - place]
        self._at += count
        return count


def read_at(file: BinaryIO, at: int, size: int) -> bytes:
    """Up to `size` bytes from `at`, which may be any number that a header holds."""
    if not 0 <= at < file.seek(0, os.SEEK_END):
        return b""
    file.seek(at)
    return file.read(size)
