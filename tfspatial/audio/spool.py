"""A stream's channels in scratch files, for outputs that are written one after another."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from tfspatial.core.blocks import CHUNK


class Spool:
    """Reads all of `chunks` into `folder`, as parts of `widths` channels each.

    Attributes:
        samples: The stream's length.
        peak: Its greatest magnitude.
    """

    def __init__(self, chunks: Iterable[np.ndarray], widths: Sequence[int], folder: Path) -> None:
        self._widths, self._folder, self.samples, self.peak = widths, folder, 0, 0.0
        for chunk in chunks:
            self.samples += len(chunk)
            self.peak = float(np.max(np.abs(chunk), initial=self.peak))
            for k, own in enumerate(np.split(chunk, np.cumsum(widths)[:-1], axis=1)):
                with (folder / str(k)).open("ab") as file:
                    file.write(own.astype(np.float32).tobytes())

    def part(self, index: int, start: int = 0, end: int | None = None) -> Iterator[np.ndarray]:
        """One part's `(samples, channels)`, from sample `start` to `end`."""
        width, end = self._widths[index], self.samples if end is None else min(end, self.samples)
        for at in range(start, end, CHUNK):
            count, offset = min(CHUNK, end - at) * width, 4 * at * width
            block = np.fromfile(self._folder / str(index), np.float32, count, offset=offset)
            yield block.reshape(-1, width)
