"""Audio of any length, a window at a time."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

CHUNK = 1 << 16  # samples that are read or written at once


class SampleQueue:
    """Look ahead into a stream of `(samples, channels)` chunks, holding only what is asked for.

    Attributes:
        taken: How many samples have left it.
    """

    def __init__(self, chunks: Iterable[np.ndarray], channels: int) -> None:
        self._chunks = iter(chunks)
        self._held = np.empty((0, channels), np.float32)
        self.taken = 0

    def peek(self, samples: int) -> np.ndarray:
        """The next `samples`, or all that are left, without moving on."""
        parts, held = [self._held], len(self._held)
        while held < samples and (chunk := next(self._chunks, None)) is not None:
            parts.append(chunk)
            held += len(chunk)
        if len(parts) > 1:
            self._held = np.concatenate(parts) if len(parts[0]) or len(parts) > 2 else parts[1]
        return self._held[:samples]

    def rest(self) -> Iterator[np.ndarray]:
        """All that is left, chunk by chunk."""
        while len(self.peek(1)):
            yield self.take(len(self._held))

    def take(self, samples: int) -> np.ndarray:
        """The next `samples`, or all that are left."""
        taken = self.peek(samples)
        self._held = self._held[samples:]
        self.taken += len(taken)
        return taken


def skipped(chunks: Iterable[np.ndarray], samples: int) -> Iterator[np.ndarray]:
    """A stream without its first `samples`."""
    for chunk in chunks:
        if len(chunk) > samples:
            yield chunk[samples:]
        samples = max(samples - len(chunk), 0)


def silence(samples: int, channels: int) -> Iterator[np.ndarray]:
    """A stream of zeros."""
    for done in range(0, samples, CHUNK):
        yield np.zeros((min(samples - done, CHUNK), channels), np.float32)


def side_by_side(
    streams: Sequence[Iterable[np.ndarray]], channels: Sequence[int]
) -> Iterator[np.ndarray]:
    """The channels of several streams as one, until the longest has ended."""
    if len(streams) == 1:
        yield from streams[0]
        return
    queues = list(map(SampleQueue, streams, channels, strict=True))
    while length := max(map(len, parts := [queue.take(CHUNK) for queue in queues])):
        padded = [
            p if len(p) == length else np.pad(p, ((0, length - len(p)), (0, 0))) for p in parts
        ]
        yield np.concatenate(padded, axis=1)
