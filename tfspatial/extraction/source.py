"""A recording together with its microphones' positions."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from tfspatial.audio.arrays import as_audio
from tfspatial.audio.recording import Inputs, Recording
from tfspatial.core.arrays import MicrophoneArray
from tfspatial.core.reporting import Reporter


@dataclass(frozen=True)
class ArrayRecording:
    """Synchronous channels. Files are never lined up, since their delays are the cue.

    Attributes:
        positions_m: Of each channel, from the centroid of the whole array.
        chunks: Starts a stream of `(samples, mics)`.
    """

    positions_m: np.ndarray
    sample_rate: int
    chunks: Callable[[Reporter], Iterator[np.ndarray]]
    names: list[str]
    seconds: float | None

    @classmethod
    def of_audio(cls, audio: ArrayLike, sample_rate: int, array: MicrophoneArray) -> ArrayRecording:
        signal = as_audio(audio, sample_rate)
        channels, positions = array.select(signal.shape[1])
        raw = signal if len(channels) == signal.shape[1] else signal[:, channels]
        names = [f"channel {k}" for k in channels]
        return cls(
            positions, int(sample_rate), lambda _: iter([raw]), names, len(raw) / sample_rate
        )

    @classmethod
    def of_files(
        cls, inputs: Inputs, array: MicrophoneArray, picked: Sequence[int] | None
    ) -> ArrayRecording:
        opened = Recording.open(inputs, picked)
        channels, positions = array.select(opened.total_channels, picked)
        recording = opened if channels == opened.channels else Recording.open(inputs, channels)
        order = [recording.channels.index(k) for k in channels]  # a recording goes file by file

        def chunks(reporter: Reporter) -> Iterator[np.ndarray]:
            return (
                chunk if order == sorted(order) else chunk[:, order]
                for chunk in recording.chunks(reporter)
            )

        names = [recording.channel_names[k] for k in order]
        return cls(positions, recording.sample_rate, chunks, names, recording.seconds)
