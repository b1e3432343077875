"""Separation from an array to tracks and from files to a folder. TensorFlow loads when needed."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tfspatial.audio.encoders import FORMATS
from tfspatial.audio.options import ReadOptions, WriteOptions
from tfspatial.audio.recording import Inputs
from tfspatial.audio.sync.lining import line_up
from tfspatial.audio.sync.offsets import Offsets, offset_files
from tfspatial.audio.writer import check_writable
from tfspatial.core.arrays import ArrayInput
from tfspatial.core.blocks import CHUNK, SampleQueue
from tfspatial.core.bundle import bundle
from tfspatial.core.errors import InputError
from tfspatial.core.names import Names, check_distinct, given_names, named
from tfspatial.core.reporting import Notes, Reporter, clock
from tfspatial.core.rttm import read_rttm, turns_of
from tfspatial.core.turns import Turn, as_turns, speakers_of
from tfspatial.diarization.options import DiarizeOptions
from tfspatial.diarization.pipeline import diarize, diarize_recording
from tfspatial.enhancement.pipeline import checked_queue, open_recording, pick_microphones
from tfspatial.reports.page import ReportTarget, open_report
from tfspatial.separation.outputs import Layout, TrackWriter

Turns = Iterable[Sequence[Any]]
MAX_SPEAKERS = 100
_OVERRUN_S = 0.1  # turns that were rounded pass the end by less, and need no remark


@dataclass(frozen=True)
class Separated[Track]:
    """A track for each speaker, and who spoke when.

    Attributes:
        tracks: By speaker, in the order of their first turns. From `separate`, each is float32
            `(samples,)` with the input's length and timing. From `separate_files`, it is a path.
        turns: In order of their start.
    """

    tracks: dict[str, Track]
    turns: list[Turn]


def separate(
    audio: ArrayLike,
    sample_rate: int,
    turns: Turns | None = None,
    num_speakers: int | None = None,
    *,
    names: Names = None,
    array: ArrayInput | None = None,
    reporter: Reporter | None = None,
) -> Separated[np.ndarray]:
    """Make a clean track for each person, from synchronous microphones that lie anywhere.

    Args:
        audio: `(samples, mics)`. One channel gives the enhanced turns, and cannot part overlap.
        sample_rate: In hertz.
        turns: Who speaks when, as `Turn` or `(start, end, speaker)` in seconds. By default they
            are found by `diarize`, and improved by what separation finds.
        num_speakers: If known. Given `turns` must agree with it.
        names: For the speakers: a list in the order in which they first speak, or a dict by label.
        array: A preset's name, for a device that records more than its microphones.
        reporter: Hears of what was found or left out. By default that is logged.

    Returns:
        The tracks and the turns. Both are empty if nobody speaks.

    Raises:
        InputError: If the audio, the turns or an option cannot be used.
    """
    reporter, given = reporter or Reporter(), _checked(turns, num_speakers, names)
    signal, channels = pick_microphones(audio, sample_rate, array)
    rate, seconds = int(sample_rate), len(signal) / sample_rate
    found = given
    if found is None:
        found = diarize(signal, rate, num_speakers=num_speakers, reporter=reporter)
    job = _Job(named(found, names, reporter), rate, seconds, reporter, refine=given is None)
    tracks, done = np.zeros((len(job.speakers), len(signal)), np.float32), 0
    for chunk in job.tracks(SampleQueue([signal], len(channels)), channels):
        tracks[:, done : done + len(chunk)] = chunk.T
        done += len(chunk)
    return Separated(job.kept(dict(zip(job.speakers, tracks, strict=True))), job.turns)


def separate_files(
    inputs: Inputs,
    output: str | os.PathLike[str],
    *,
    turns: Turns | str | os.PathLike[str] | None = None,
    num_speakers: int | None = None,
    names: Names = None,
    segments: bool = False,
    format: str = "wav",
    channels: Sequence[int] | None = None,
    array: ArrayInput | None = None,
    sync: bool = True,
    offsets: Offsets = None,
    reading: ReadOptions | None = None,
    writing: WriteOptions | None = None,
    file_id: str | None = None,
    report: ReportTarget = None,
    force: bool = False,
    reporter: Reporter | None = None,
) -> Separated[Path]:
    """Separate one recording of any length, from one file or one file a device, at flat memory.

    The folder `output` gets a track for each speaker, their sum, and the turns. `turns` may also
    name an RTTM file. `segments` adds a file for each turn, and Lhotse manifests of those. `format`
    is the tracks' suffix. `file_id` names the recording in RTTMs and manifests; by default it is
    the file's name, or with several the folder's. The other arguments are those of `separate` and
    of `enhance_files`.
    """
    reporter, folder = Notes(reporter or Reporter()), Path(output)
    recording = open_recording(inputs, channels, array, reading)
    file_id = (
        file_id or (recording.paths[0] if len(recording.paths) == 1 else folder.resolve()).stem
    )
    sources = [*recording.paths, *offset_files(offsets)]
    if isinstance(turns, str | os.PathLike):
        sources.append(Path(turns))
        turns = turns_of(read_rttm(turns), file_id, turns)
    given = _checked(turns, num_speakers, names)
    found = None if given is None else named(given, names, reporter)
    layout = Layout(folder, f".{format}".lower(), writing or WriteOptions(), segments, file_id)
    if layout.suffix not in FORMATS:
        raise InputError(f"unknown format {format!r}: choose one such as wav, flac or mp3")
    if not folder.exists() and folder.suffix.lower() in FORMATS:
        raise InputError(f"{folder} looks like a file, but there is a track each: name a folder")
    check_writable(layout.sum, recording.sample_rate, 1, writing)
    known = given_names(names) if found is None else speakers_of(found)
    expected = layout.expected(known, unnamed=found is None)
    with open_report(report, sources, force=force) as page:
        with bundle(folder, expected, sources, reporter, force) as staged:
            recording = line_up(recording, reporter, sync=sync, offsets=offsets)
            if found is None:
                found = diarize_recording(recording, DiarizeOptions(num_speakers), reporter)
                found = named(found, names, reporter)
            rate = recording.sample_rate
            job = _Job(found, rate, recording.part_s, reporter, refine=given is None)
            queue = checked_queue(recording, None if given is None else reporter)  # faults once
            chunks = job.tracks(queue, recording.channel_names)
            writer = TrackWriter(layout, staged, chunks, job.speakers, rate, reporter)
            writer.write(tracks := job.kept(layout.tracks(job.speakers)), job.turns)
        if page:
            from tfspatial.reports import sections

            page.add(sections.separation(recording, job.turns, tracks, layout.sum, reporter.lines))
    return Separated(tracks, job.turns)


def _checked(turns: Turns | None, num_speakers: int | None, names: Names) -> list[Turn] | None:
    """The user's turns, if there are any, once all three arguments are known to be sound."""
    DiarizeOptions(num_speakers)
    given_names(names)
    if isinstance(turns, str | os.PathLike):
        raise InputError(f"the turns are a path, {turns}: read them with read_rttm")
    given = None if turns is None else as_turns(turns)
    check_distinct(speakers := speakers_of(given or ()))
    if speakers and num_speakers not in (None, len(speakers)):
        raise InputError(
            f"the turns are of {len(speakers)} speakers, not {num_speakers}: drop the count"
        )
    if (count := num_speakers or len(speakers)) > MAX_SPEAKERS:
        raise InputError(f"{count} speakers are too many: give up to {MAX_SPEAKERS}")
    return given


class _Job:
    """A `Separation` that also takes no turns, and turns that pass the end.

    Attributes:
        turns: Once `tracks` has ended, the final ones, all within the recording.
    """

    def __init__(
        self, turns: list[Turn], rate: int, seconds: float | None, reporter: Reporter, refine: bool
    ) -> None:
        if turns and seconds and turns[0].start >= seconds:
            raise InputError(
                f"the first turn starts at {clock(turns[0].start)}, and the recording ends at "
                f"{clock(seconds)}: give its own turns, in seconds"
            )
        if not turns and not refine:
            reporter.note("no turns were given, so there are no tracks")
        self.turns, self.speakers = turns, speakers_of(turns)
        self._rate, self._seconds, self._reporter, self._refine = rate, seconds, reporter, refine

    def kept[Track](self, tracks: dict[str, Track]) -> dict[str, Track]:
        """Without a diarizer's speakers of whom separation left no turn."""
        speakers = speakers_of(self.turns) if self._refine else self.speakers
        return {speaker: tracks[speaker] for speaker in speakers}

    def tracks(self, queue: SampleQueue, channels: list[str]) -> Iterator[np.ndarray]:
        """Yield `(samples, speakers)`."""
        if not self.turns:
            while samples := len(queue.take(CHUNK)):
                yield np.zeros((samples, 0), np.float32)
            return
        from tfspatial.separation.stream import Separation

        if len(channels) == 1:
            self._reporter.note(
                "one channel: people who talk at once cannot be parted, so each track has its "
                "speaker's enhanced turns, with whoever talks over them"
            )
        separation, samples = Separation(self.turns, self._rate, refine=self._refine), 0
        for chunk in separation.tracks(queue, channels, self._seconds, self._reporter):
            samples += len(chunk)
            yield chunk
        end_s = samples / self._rate  # a header's length may have been wrong
        if late := sum(turn.end > end_s + _OVERRUN_S for turn in self.turns):
            self._reporter.note(f"{late} of the turns pass the end, {clock(end_s)}: cut them there")
        self.turns = as_turns((min(a, end_s), min(b, end_s), who) for a, b, who in separation.turns)
