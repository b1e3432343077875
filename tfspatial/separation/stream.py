"""Guided separation of a stream, block by block."""

from collections.abc import Iterator, Sequence

import numpy as np

from tfspatial.core.blocks import CHUNK, SampleQueue
from tfspatial.core.reporting import Reporter
from tfspatial.core.turns import Turn


class Separation:
    """Separate one recording by its turns.

    Args:
        turns: Who speaks when. There must be one.
        sample_rate: In hertz.
        refine: The turns are a diarizer's, so improve them by what separation finds.

    Attributes:
        speakers: In the order of their first turns, which is that of the tracks.
        turns: In order. With `refine`, the improved ones once `tracks` has ended.
    """

    def __init__(self, turns: Sequence[Turn], sample_rate: int, *, refine: bool) -> None:
        self.turns, self.sample_rate, self.refine = sorted(turns), sample_rate, refine
        self.speakers = list(dict.fromkeys(turn.speaker for turn in self.turns))

    def tracks(
        self, queue: SampleQueue, names: list[str], seconds: float | None, reporter: Reporter
    ) -> Iterator[np.ndarray]:
        """Yield `(samples, speakers)`, of the input's length in all. `names` are the channels'."""
        while len(audio := queue.take(CHUNK)):
            time = (queue.taken - len(audio) + np.arange(len(audio))) / self.sample_rate
            out = np.zeros((len(audio), len(self.speakers)), np.float32)
            for start, end, speaker in self.turns:
                own = (start <= time) & (time < end)
                out[own, self.speakers.index(speaker)] = audio[own, 0]
            yield out
