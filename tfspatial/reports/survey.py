"""One pass over a recording of any length: its levels, and a few clips."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from tfspatial.core.blocks import SampleQueue

STEP_S = 0.1
SILENT_DB = -200.0


@dataclass(frozen=True)
class Survey:
    """`levels_db` is `(steps, channels)`, and each clip `(samples, channels)`."""

    levels_db: np.ndarray
    clips: list[np.ndarray]
    seconds: float

    @classmethod
    def of(
        cls,
        chunks: Iterable[np.ndarray],
        channels: int,
        sample_rate: int,
        spans_s: Sequence[tuple[float, float]] = (),
    ) -> Survey:
        queue, step = SampleQueue(chunks, channels), round(STEP_S * sample_rate)
        powers, parts = [], [[np.empty((0, channels), np.float32)] for _ in spans_s]
        while len(chunk := queue.take(100 * step)):
            whole = chunk[: len(chunk) // step * step] if len(chunk) >= step else chunk
            steps = np.ascontiguousarray(whole.T).reshape(channels, max(len(chunk) // step, 1), -1)
            powers.append(steps.var(axis=2).T)
            before = queue.taken - len(chunk)
            for part, span in zip(parts, spans_s, strict=True):
                start, end = (max(round(at * sample_rate) - before, 0) for at in span)
                part.append(chunk[start:end].copy())
        levels_db = 10 * np.log10(np.concatenate(powers) + 10 ** (SILENT_DB / 10))
        return cls(levels_db, [np.concatenate(part) for part in parts], queue.taken / sample_rate)

    @property
    def noise_and_speech_db(self) -> np.ndarray:
        """`(channels, 2)`: the 10th and 90th percentile of the level while there is any sound."""
        nonsilent = (column[column > SILENT_DB + 1] for column in self.levels_db.T)
        return np.array(
            [np.percentile(x, [10, 90]) if len(x) else [SILENT_DB] * 2 for x in nonsilent]
        )

    @property
    def clearest(self) -> int:
        """The channel whose speech stands highest above its noise, among the more complete."""
        present = np.mean(self.levels_db > SILENT_DB + 1, axis=0)
        return int(
            np.argmax(np.diff(self.noise_and_speech_db)[:, 0] * (present >= 0.9 * present.max()))
        )

    def liveliest(self, seconds: float) -> tuple[float, float]:
        """The span of this length in which the first channel is loud for longest."""
        loud = np.cumsum(self.levels_db[:, 0] > self.levels_db[:, 0].max() - 25)
        steps = round(seconds / STEP_S)
        start_s = STEP_S * int(np.argmax(loud[steps:] - loud[:-steps])) if len(loud) > steps else 0
        return start_s, min(start_s + seconds, self.seconds)
