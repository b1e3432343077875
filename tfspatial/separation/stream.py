"""Guided separation of a stream, block by block."""

import functools
import threading
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from tfspatial.core.blocks import SampleQueue
from tfspatial.core.reporting import Notes, Reporter
from tfspatial.core.turns import Turn, speakers_of
from tfspatial.diarization.activity import merged
from tfspatial.separation.activity import activity_of, heard_turns

_BLOCK_S, _CONTEXT_S = 24.0, 2.0  # a block's filters also learn from this much on either side
_FADE_S = 0.1  # from one block to the next
_BLOCK_SAMPLES = 3_600_000  # of all channels: bounds the memory at high rates
_MOST_CHANNELS = 8  # the mixture's cost grows with their square
_building = threading.Lock()  # a cluster worker's threads share one model


@functools.lru_cache(maxsize=4)
def _step(sample_rate: int) -> Any:
    from tfspatial.separation.step import GuidedStep

    return GuidedStep(sample_rate, _MOST_CHANNELS)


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
        self.speakers = speakers_of(self.turns)

    def tracks(
        self, queue: SampleQueue, names: list[str], seconds: float | None, reporter: Reporter
    ) -> Iterator[np.ndarray]:
        """Yield `(samples, speakers)`, of the input's length in all. `names` are the channels'."""
        from tfspatial.streaming.loop import Verdicts

        rate, spans = self.sample_rate, np.array([turn[:2] for turn in self.turns])
        block, context, fade = (round(x * rate) for x in (_BLOCK_S, _CONTEXT_S, _FADE_S))
        block = min(block, max(_BLOCK_SAMPLES // min(len(names), _MOST_CHANNELS), 2 * context))
        reference = np.zeros((len(self.speakers), len(names)), np.float32)
        past, tail = queue.peek(0), np.zeros((0, len(self.speakers)), np.float32)
        verdicts, found = Verdicts(names), []
        while len(ahead := queue.peek(block + block // 3)):  # an ending is not left by itself
            reporter.progress("separating", queue.taken / rate, seconds)
            kept = block if len(ahead) == block + block // 3 else len(ahead)
            window, start = np.concatenate([past, ahead[: kept + context]]), queue.taken - len(past)
            inside = (spans[:, 0] * rate < start + len(window)) & (spans[:, 1] * rate > start)
            turns = [self.turns[k] for k in np.flatnonzero(inside).tolist()]
            tracks = np.zeros((min(kept + fade, len(ahead)), len(self.speakers)), np.float32)
            if turns:
                speakers = speakers_of(turns)
                columns = list(map(self.speakers.index, speakers))
                own, turns, reference[columns], verdict = self._block(
                    window, start, turns, speakers, reference[columns]
                )
                tracks[:, columns] = own[len(past) :][: len(tracks)]
                verdicts.add(np.eye(verdicts.counts.shape[1], dtype=int)[verdict] * kept)
                first_s, last_s = queue.taken / rate, (queue.taken + kept) / rate
                found += [Turn(max(a, first_s), min(b, last_s), who) for a, b, who in turns]
            ramp = np.linspace(0, 1, len(tail), dtype=np.float32)[:, None]
            tracks[: len(tail)] = tail + ramp * (tracks[: len(tail)] - tail)
            past, tail = queue.take(kept)[-context:].copy(), tracks[kept:]
            yield tracks[:kept]
        verdicts.report(queue.taken, rate, reporter)
        if self.refine:
            self.turns = sorted(
                Turn(round(start, 3), round(end, 3), speaker)
                for speaker in self.speakers
                for start, end in merged(
                    [x[:2] for x in found if x.speaker == speaker and x.end > x.start]
                )
            )

    def _block(
        self,
        audio: np.ndarray,
        start: int,
        turns: list[Turn],
        speakers: list[str],
        reference: np.ndarray,
    ) -> tuple[np.ndarray, list[Turn], np.ndarray, np.ndarray]:
        """A window's tracks and turns, each speaker's microphone, and each channel's verdict."""
        from tfspatial.enhancement.pipeline import enhance
        from tfspatial.separation.model import MAYBE

        rate = self.sample_rate
        with _building:
            step = _step(rate)
        usable, channels, verdict = step.screened(audio)
        activity = activity_of(turns, speakers, start, len(audio), rate)
        if len(channels) == 1:  # nothing tells the speakers apart
            speech = enhance(usable[0], rate, level="off", reporter=Notes())
            return speech[:, None] * activity, turns, reference, verdict
        guide = np.maximum(activity, MAYBE) if self.refine else activity
        tracks, choice = step(usable, guide, reference[:, channels])
        if self.refine:
            turns = heard_turns(tracks, turns, speakers, start, rate)
            activity = activity_of(turns, speakers, start, len(audio), rate)
        reference = choice @ np.eye(audio.shape[1], dtype=np.float32)[channels]
        return tracks * activity, turns, reference, verdict
