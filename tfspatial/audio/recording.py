"""One or more files as one multichannel stream."""

import os
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from pathlib import Path

import numpy as np

from tfspatial.audio.arrays import check_format
from tfspatial.audio.reader import CHUNK, AudioFile, resampled
from tfspatial.audio.sync import sketch, timeline
from tfspatial.audio.sync.timeline import Placement
from tfspatial.core.blocks import SampleQueue
from tfspatial.core.errors import InputError
from tfspatial.core.reporting import Reporter, clock

Inputs = Sequence[str | os.PathLike[str]] | str | os.PathLike[str]

_TOO_SHORT_S = 2.0  # for two files to prove that they share sound


def as_paths(inputs: Inputs) -> list[Path]:
    """One path or many, as a list."""
    return [Path(path) for path in ([inputs] if isinstance(inputs, str | os.PathLike) else inputs)]


@dataclass(frozen=True)
class Device:
    """The chosen channels of one file, and where they lie on the recording's timeline."""

    file: AudioFile
    channels: list[int]
    placement: Placement = field(default_factory=Placement)

    def chunks(self, sample_rate: int, reporter: Reporter | None = None) -> Iterator[np.ndarray]:
        """The device on the timeline's clock, with zeros wherever it was not recording."""
        width, speed = len(self.channels), 1 + self.placement.drift_ppm * 1e-6
        decoded = self.file.chunks(reporter, self.channels)
        own = resampled(decoded, width, self.file.sample_rate * speed, sample_rate)
        queue, position = SampleQueue(own, width), 0
        starts = [round(piece.start_s / speed * sample_rate) for piece in self.placement.pieces]
        for piece, (start, end) in zip(
            self.placement.pieces, pairwise([*starts, 1 << 60]), strict=True
        ):
            at = round(piece.at_s * sample_rate)
            while position < at:
                yield np.zeros((count := min(at - position, CHUNK), width), np.float32)
                position += count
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

    @classmethod
    def open(cls, paths: Inputs, channels: Sequence[int] | None = None) -> Recording:
        """Read the headers, taking the files to start together.

        `channels` picks some, counting from 0 through all the files in turn.
        """
        files = [AudioFile.open(path) for path in as_paths(paths)]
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
        return cls([file.path for file in files], devices, seconds or None, False, used, total)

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
        """All channels side by side, until the last device has ended."""
        reporter = None if self.measured else reporter
        queues = [
            SampleQueue(device.chunks(self.sample_rate, reporter), len(device.channels))
            for device in self.devices
        ]
        while length := max(map(len, parts := [queue.take(CHUNK) for queue in queues])):
            parts = [
                p if len(p) == length else np.pad(p, ((0, length - len(p)), (0, 0))) for p in parts
            ]
            yield np.concatenate(parts, axis=1)

    def lined_up(self, reporter: Reporter) -> Recording:
        """The devices that share sound, each placed in time. `reporter` is told what was found."""
        if len(self.devices) == 1:
            return self
        with tempfile.TemporaryDirectory(prefix="tfspatial-") as scratch:
            sketches = [
                self._sketch(k, Path(scratch) / str(k), reporter) for k in range(len(self.devices))
            ]
            placements = timeline.place(sketches, lambda *n: reporter.progress("lining up", *n))
        seconds = [one.length / sketch.RATE for one in sketches]
        # Files too short or too empty to compare are one recorder's if their lengths agree.
        empty = len(placements) == 1 and sum(one.is_lively for one in sketches) < 2
        if np.ptp(seconds) < 1e-3 and (empty or seconds[0] < _TOO_SHORT_S):
            placements = dict.fromkeys(range(len(sketches)), Placement())
        if len(placements) == 1:
            names = ", ".join(str(device.file.path) for device in self.devices)
            raise InputError(f"no two of {names} share any sound: give recordings of one event")
        for k, device in enumerate(self.devices):
            if k not in placements:
                reporter.note(f"{device.file.path} shares no sound with the others: left out")
        devices = [replace(self.devices[k], placement=found) for k, found in placements.items()]
        ends = [
            p.pieces[-1].at_s - p.pieces[-1].start_s + seconds[k] for k, p in placements.items()
        ]
        if any(d.placement != Placement() for d in devices) or max(ends) - min(ends) > 0.1:
            for device, end in zip(devices, ends, strict=True):
                reporter.note(_describe(device, end))
        return Recording(self.paths, devices, max(ends), measured=True)

    def _sketch(self, index: int, path: Path, reporter: Reporter) -> sketch.Sketch:
        file, channels = self.devices[index].file, self.devices[index].channels

        def decoded() -> Iterator[np.ndarray]:
            done = 0
            for chunk in file.chunks(reporter, channels):
                done += len(chunk)
                share = min(done / file.declared, 1) if file.declared else 0
                reporter.progress("reading", index + share, len(self.devices))
                yield chunk

        low = resampled(decoded(), len(channels), file.sample_rate, sketch.RATE, "LQ")
        return sketch.Sketch(low, path)


def _describe(device: Device, end_s: float) -> str:
    pieces, drift_ppm = device.placement.pieces, device.placement.drift_ppm
    line = f"{device.file.path}: from {pieces[0].at_s:.3f} s to {end_s:.3f} s"
    line += f", drift {drift_ppm:+.1f} ppm"
    speed = 1 + drift_ppm * 1e-6
    gaps = [
        (b.at_s - lost, lost)
        for a, b in pairwise(pieces)
        if (lost := b.at_s - a.at_s - (b.start_s - a.start_s) / speed) > 1e-4
    ]
    line += "".join(f", lost {lost:.3f} s at {clock(at)}" for at, lost in gaps[:3])
    return line + (f" and samples at {len(gaps) - 3} more places" if len(gaps) > 3 else "")
