"""A recording together with its microphones' positions."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from tfspatial.audio.arrays import as_audio
from tfspatial.audio.options import ReadOptions
from tfspatial.audio.recording import Inputs, Recording
from tfspatial.core.arrays import MicrophoneArray
from tfspatial.core.blocks import CHUNK, SampleQueue
from tfspatial.core.reporting import Notes, Reporter


@dataclass(frozen=True)
class ArrayRecording:
    """Synchronous channels. Files are never lined up, since their delays are the cue.

    Attributes:
        positions_m: Of each channel, from the centroid of the whole array.
        chunks: Starts a stream of `(samples, mics)`.
        channels: Their numbers in the input.
    """

    positions_m: np.ndarray
    sample_rate: int
    chunks: Callable[[Reporter], Iterator[np.ndarray]]
    names: list[str]
    seconds: float | None
    channels: list[int]

    @classmethod
    def of_audio(cls, audio: ArrayLike, sample_rate: int, array: MicrophoneArray) -> ArrayRecording:
        signal = as_audio(audio, sample_rate)
        channels, positions = array.select(signal.shape[1])
        raw = signal if len(channels) == signal.shape[1] else signal[:, channels]
        names = [f"channel {k}" for k in channels]
        seconds = len(raw) / sample_rate
        return cls(positions, int(sample_rate), lambda _: iter([raw]), names, seconds, channels)

    @classmethod
    def of_files(
        cls,
        inputs: Inputs,
        array: MicrophoneArray,
        picked: Sequence[int] | None,
        reading: ReadOptions | None = None,
    ) -> ArrayRecording:
        opened = Recording.open(inputs, picked, reading)
        channels, positions = array.select(opened.total_channels, picked)
        same = channels == opened.channels
        recording = opened if same else Recording.open(inputs, channels, reading)
        order = [recording.channels.index(k) for k in channels]  # a recording goes file by file

        def chunks(reporter: Reporter) -> Iterator[np.ndarray]:
            return (
                chunk if order == sorted(order) else chunk[:, order]
                for chunk in recording.chunks(reporter)
            )

        names = [recording.channel_names[k] for k in order]
        return cls(positions, recording.sample_rate, chunks, names, recording.part_s, channels)

    def excerpts(self, starts_s: Sequence[float], seconds: float) -> Iterator[np.ndarray]:
        """Read it again, for the `seconds` from each of some rising times."""
        queue = SampleQueue(self.chunks(Notes()), len(self.names))
        for start in (round(start_s * self.sample_rate) for start_s in starts_s):
            while len(queue.take(min(start - queue.taken, CHUNK))):
                pass
            yield queue.peek(round(seconds * self.sample_rate))
