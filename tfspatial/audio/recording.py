"""One or more files as one multichannel stream."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np

from tfspatial.audio.arrays import check_format
from tfspatial.audio.options import ReadOptions
from tfspatial.audio.reader import AudioFile, part_of, resampled
from tfspatial.audio.sync.timeline import Placement
from tfspatial.core.blocks import CHUNK, SampleQueue, side_by_side, silence, skipped
from tfspatial.core.errors import InputError
from tfspatial.core.reporting import Reporter

Inputs = Sequence[str | os.PathLike[str]] | str | os.PathLike[str]


def as_paths(inputs: Inputs) -> list[Path]:
    """One path or many, as a list."""
    return [Path(path) for path in ([inputs] if isinstance(inputs, str | os.PathLike) else inputs)]


@dataclass(frozen=True)
class Device:
    """The chosen channels of one file, and where they lie on the recording's timeline."""

    file: AudioFile
    channels: list[int]
    placement: Placement = field(default_factory=Placement)

    def chunks(
        self, sample_rate: int, reporter: Reporter | None = None, start: int = 0
    ) -> Iterator[np.ndarray]:
        """The device on the timeline's clock from sample `start`, with zeros where it was off."""
        if self.placement == Placement() and sample_rate == self.file.sample_rate:
            return self.file.chunks(reporter, self.channels, start)
        return skipped(self._placed(sample_rate, reporter), start)

    def _placed(self, sample_rate: int, reporter: Reporter | None) -> Iterator[np.ndarray]:
        width, speed = len(self.channels), 1 + self.placement.drift_ppm * 1e-6
        decoded = self.file.chunks(reporter, self.channels)
        own = resampled(decoded, width, self.file.sample_rate * speed, sample_rate)
        queue, position = SampleQueue(own, width), 0
        starts = [round(piece.start_s / speed * sample_rate) for piece in self.placement.pieces]
        for piece, (start, end) in zip(
            self.placement.pieces, pairwise([*starts, 1 << 60]), strict=True
        ):
            at = round(piece.at_s * sample_rate)
            yield from silence(at - position, width)
            position = max(position, at)
            start += len(queue.take(min(position - at, end - start)))
            while len(chunk := queue.take(min(end - start, CHUNK))):
                yield chunk
                start, position = start + len(chunk), position + len(chunk)


@dataclass(frozen=True)
class Recording:
    """Devices that heard the same event. Make one with `Recording.open`."""

    paths: list[Path]  # of all the inputs, whether used or not
    devices: list[Device]
    seconds: float | None = None
    measured: bool = False  # whether the files were read through, and their faults reported
    channels: list[int] = field(default_factory=list)  # as opened, counted through all the files
    total_channels: int = 0
    reading: ReadOptions = field(default_factory=ReadOptions)

    @classmethod
    def open(
        cls,
        paths: Inputs,
        channels: Sequence[int] | None = None,
        reading: ReadOptions | None = None,
    ) -> Recording:
        """Read the headers, taking the files to start together.

        `channels` picks some, counting from 0 through all the files in turn.
        """
        reading = reading or ReadOptions()
        files = [AudioFile.open(path, reading.raw) for path in as_paths(paths)]
        if not files:
            raise InputError("no input was given: name one or more audio files")
        total = sum(file.channels for file in files)
        picked = range(total) if channels is None else list(dict.fromkeys(channels))
        if not picked or not all(0 <= channel < total for channel in picked):
            raise InputError(
                f"the input has {total} channels, not all of {list(picked)}: "
                f"choose from 0 to {total - 1}"
            )
        check_format(len(picked), files[0].sample_rate, "the input")
        devices, used, first = [], [], 0
        for file in files:
            if own := [k - first for k in picked if 0 <= k - first < file.channels]:
                devices.append(Device(file, own))
                used += [first + k for k in own]
            first += file.channels
        seconds = max(d.file.declared / d.file.sample_rate for d in devices)
        paths = [file.path for file in files]
        return cls(paths, devices, seconds or None, False, used, total, reading)

    @property
    def part_s(self) -> float | None:
        """The length of what `chunks` gives, if it is known."""
        ends = [end for end in (self.seconds, self.reading.end_s) if end is not None]
        return max(min(ends) - self.reading.start_s, 0) if ends else None

    @property
    def sample_rate(self) -> int:
        """The highest among the devices."""
        return max(device.file.sample_rate for device in self.devices)

    @property
    def channel_names(self) -> list[str]:
        """What to call each channel when speaking to the user."""
        return [
            str(d.file.path) if d.file.channels == 1 else f"channel {k} of {d.file.path}"
            for d in self.devices
            for k in d.channels
        ]

    def chunks(self, reporter: Reporter | None = None) -> Iterator[np.ndarray]:
        """All channels side by side, until the part or the last device has ended."""
        name = ", ".join(str(device.file.path) for device in self.devices)
        faults = None if self.measured else reporter
        return part_of(partial(self._from, faults), self.sample_rate, self.reading, name, reporter)

    def _from(self, reporter: Reporter | None, start: int) -> Iterator[np.ndarray]:
        streams = [device.chunks(self.sample_rate, reporter, start) for device in self.devices]
        return side_by_side(streams, [len(device.channels) for device in self.devices])
