"""What was wrong with a stream, and the lines that say so."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from tfspatial.audio.link import Link
from tfspatial.core.reporting import clock

_SLACK_S = 0.1  # by which a whole file may fall short of its declared length


@dataclass
class Faults:
    """Gathered while a link is decoded. Times are its own timestamps, in seconds.

    Attributes:
        origin_s: The timestamp at which the file begins.
        declared_s: The link's length by its header, or 0.
        gaps: The start and length of each.
        damaged_s: Where packets could not be decoded.
        cut_off: Whether the last could not.
        mixed_down: Whether it went on with more channels than it began with.
    """

    origin_s: float = 0.0
    declared_s: float = 0.0
    gaps: list[tuple[float, float]] = field(default_factory=list)
    damaged_s: list[float] = field(default_factory=list)
    cut_off: bool = False
    mixed_down: bool = False

    def reported(
        self,
        chunks: Iterator[np.ndarray],
        path: Path,
        link: Link,
        start: int,
        sample_rate: int,
        note: Callable[[str], None],
    ) -> Iterator[np.ndarray]:
        """Pass on a link's chunks from sample `start`, and then `note` what was wrong."""
        done = start
        try:
            for chunk in chunks:
                done += len(chunk)
                yield chunk
        finally:  # also where only a part is read
            for line in self._inside():
                note(f"{path} {line}")
        if done > start and (ending := self._ending(link, done / sample_rate)):
            note(f"{path} {ending}")

    def _inside(self) -> Iterator[str]:
        # The tracks of one file share their gaps.
        lost = f": {sum(length for _, length in set(self.gaps)):.2f} s are left silent" * bool(
            self.gaps
        )
        if self.damaged_s:
            yield f"is damaged {self._places(self.damaged_s)}{lost}"
        elif self.gaps:
            yield f"has a gap {self._places([at for at, _ in self.gaps])}{lost}"
        if self.mixed_down:
            yield "goes on with more channels than it begins with: those are mixed down"

    def _places(self, times_s: list[float]) -> str:
        first, more = clock(max(min(times_s) - self.origin_s, 0)), len(set(times_s)) - 1
        return f"at {first}" + (f" and {more} more place{'s' * (more > 1)}" if more else "")

    def _ending(self, link: Link, read_s: float) -> str | None:
        declared_s = read_s / link.share if 0 < link.share < 1 else self.declared_s
        if link.state != "unfinished" and declared_s - read_s > _SLACK_S:
            return f"is cut off: read {clock(read_s)} of the {clock(declared_s)} it declares"
        if link.state == "unfinished":
            return f"was not closed properly: read the {clock(read_s)} that it holds"
        if link.share == 1 and (link.state == "cut off" or self.cut_off):
            return f"is cut off: read the {clock(read_s)} that it holds"
        return None
