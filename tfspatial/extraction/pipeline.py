"""Extraction from array to array and from files to a file. TensorFlow loads only when needed."""

import os
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tfspatial.audio.options import ReadOptions, WriteOptions
from tfspatial.audio.reader import resampled
from tfspatial.audio.recording import Inputs, as_paths
from tfspatial.audio.writer import check_writable, write_audio
from tfspatial.core import geometry
from tfspatial.core.arrays import ArrayInput, MicrophoneArray, load_array
from tfspatial.core.atomic import claimed_file
from tfspatial.core.blocks import SampleQueue
from tfspatial.core.errors import InputError
from tfspatial.core.geometry import REGION_DEG
from tfspatial.core.model_file import Model, check_model_file
from tfspatial.core.reporting import Notes, Reporter, clock
from tfspatial.core.trajectory import Trajectory
from tfspatial.extraction.cache import extractor_for, model_info
from tfspatial.extraction.channel_order import checked_queue
from tfspatial.extraction.departures import DepartureWatch
from tfspatial.extraction.emptiness import EmptinessWatch, nearest_line
from tfspatial.extraction.locating import directions_in
from tfspatial.extraction.moving import speech_along
from tfspatial.extraction.region import Azimuth, Region
from tfspatial.extraction.source import ArrayRecording
from tfspatial.extraction.tracking import followed
from tfspatial.reports.page import ReportTarget, open_report

_OTHER_UNIT = 500  # times the recording's length: such a trajectory is not in seconds


def extract(
    audio: ArrayLike,
    sample_rate: int,
    *,
    array: ArrayInput | None = None,
    azimuth_deg: Azimuth,
    follow: bool = False,
    distance_m: float | None = None,
    drr_db: float | None = None,
    c50_db: float | None = None,
    t60_s: float | None = None,
    model: Model = None,
    reporter: Reporter | None = None,
) -> np.ndarray:
    """Keep the talker at a given direction and distance.

    Args:
        audio: `(samples, mics)`, synchronous.
        sample_rate: In hertz.
        array: A preset's name, a geometry file, or `(mics, 3)` positions in metres. A model for
            one array knows its own.
        azimuth_deg: Counter-clockwise from +x, seen from the array's centroid. For a talker who
            moves, a `Trajectory`, or rows of a time in seconds and an azimuth, or a file of them.
        follow: Start from `azimuth_deg`, and stay with that talker as they move.
        distance_m: From the centroid. The shipped model can do without it.
        drr_db: The talker's direct-to-reverberant ratio, for a model that was trained on it.
        c50_db: Their clarity, likewise.
        t60_s: The room's reverberation time, likewise.
        model: An extractor, or its `.keras` file. Default: the shipped any-array model.
        reporter: Hears of faulty channels and of an empty region. By default they are logged.

    Returns:
        float32 `(samples,)`, with the talker's timing and level at microphone 0.

    Raises:
        InputError: If the audio, the array or a cue cannot be used.
    """
    region = Region(azimuth_deg, distance_m, drr_db, c50_db, t60_s)
    recording = ArrayRecording.of_audio(audio, sample_rate, _array(array, model))
    reporter = reporter or Reporter()
    way = _way(recording, region, follow, reporter)
    return np.concatenate(list(_extracted(recording, region, way, follow, model, reporter)))


def extract_files(
    inputs: Inputs,
    output: str | os.PathLike[str],
    region: Region,
    *,
    follow: bool = False,
    array: ArrayInput | None = None,
    model: Model = None,
    channels: Sequence[int] | None = None,
    reading: ReadOptions | None = None,
    writing: WriteOptions | None = None,
    report: ReportTarget = None,
    force: bool = False,
    reporter: Reporter | None = None,
) -> None:
    """Extract from one recording of any length, in one file or one a microphone, at flat memory.

    The arguments are those of `extract` and of `enhance_files`.
    """
    reporter, output = Notes(reporter or Reporter()), Path(output)
    others = [Path(x) for x in (array, model) if isinstance(x, str | os.PathLike)]
    sources = [*as_paths(inputs), *others]
    with (
        claimed_file(output, sources, force=force),
        open_report(report, sources, force=force) as page,
    ):
        recording = ArrayRecording.of_files(inputs, _array(array, model), channels, reading)
        rate = recording.sample_rate
        check_writable(output, rate, 1, writing)
        way = _way(recording, region, follow, reporter)
        speech = _extracted(recording, region, way, follow, model, reporter)
        write_audio(output, speech, rate, writing=writing, reporter=reporter)
        if page:
            from tfspatial.reports import sections

            observed = recording.chunks(Notes()), rate, recording.names, recording.positions_m
            place = region.start_deg, region.distance_m
            page.add(sections.extraction(*observed, place, output, reporter.lines, way))


def _array(array: ArrayInput | None, model: Model) -> MicrophoneArray:
    if isinstance(model, str | os.PathLike):
        check_model_file(model)
    if array is not None:
        return load_array(array)
    if model is None or (own := model_info(model).array_m) is None:
        raise InputError("the microphones' positions are missing: give --array a preset or a file")
    return load_array(own)


class _Progress(Reporter):
    """For a first pass, whose remarks the second will make."""

    def __init__(self, reporter: Reporter) -> None:
        self._reporter = reporter

    def note(self, line: str) -> None:
        pass

    def progress(self, stage: str, done: float, total: float | None) -> None:
        self._reporter.progress(stage, done, total)


def _way(
    recording: ArrayRecording, region: Region, follow: bool, reporter: Reporter
) -> Trajectory | None:
    """The trajectory to extract along, unless the region stays put."""
    if way := region.trajectory:
        if follow:
            raise InputError("--follow finds the trajectory itself: drop it, or give one azimuth")
        (first_s, last_s), seconds = way.times_s[[0, -1]], recording.seconds or np.inf
        if first_s > seconds or last_s < 0 or last_s > _OTHER_UNIT * max(seconds, 1):
            raise InputError(
                f"the trajectory runs from {first_s:g} to {last_s:g} s, and the recording lasts "
                f"{seconds:.1f} s: count seconds from its start, or head the column time_ms"
            )
        return way
    if follow and (way := followed(recording, region.start_deg, _Progress(reporter))):
        axis = geometry.line_axis_deg(recording.positions_m)
        if geometry.separation_deg(way.azimuth_deg, region.start_deg, axis).max() > REGION_DEG:
            first, last = (round(x) % 360 for x in way.azimuth_deg[[0, -1]])
            until = clock(way.times_s[-1])
            reporter.note(f"followed the talker from {first}° to {last}°, last heard at {until}")
            return way
    return None


def _extracted(
    recording: ArrayRecording,
    region: Region,
    way: Trajectory | None,
    follow: bool,
    model: Model,
    reporter: Reporter,
) -> Iterator[np.ndarray]:
    rate, positions = recording.sample_rate, recording.positions_m
    given, mics = checked_queue(recording, reporter), len(positions)

    from tfspatial.streaming.loop import stream

    extractor = extractor_for(model, rate)
    step, info = extractor.step, extractor.info
    info.check_array(positions)
    cues = region.cues_for(info.ranges, info.optional, reporter)
    _remark_on_array(positions, region.start_deg, info.array_m is None, reporter)

    queue = SampleQueue(resampled(given.rest(), mics, rate, step.sample_rate), mics)
    watch = EmptinessWatch()
    departures = None if way or follow else DepartureWatch(step.sample_rate)
    if way:
        step, carried = extractor.timed(partial(speech_along, way, extractor, positions, cues))
    else:
        carried = extractor.carried(positions, cues)

    def run(window: Any, state: Any, last: bool) -> Any:
        speech, *rest = (step if way else extractor.compiled)(window, state, last)
        block = window[: len(speech)].numpy(), speech.numpy()
        watch.add(*block)
        if departures:
            departures.add(*block)
        return speech, *rest

    blocks = stream(
        queue, step, run, carried, recording.names, "extracting", recording.seconds, reporter
    )
    done = 0
    for block in resampled((b[:, None] for b in blocks), 1, step.sample_rate, rate):
        kept = block[: given.taken - done, 0]  # resampling twice can add a sample, or lose one
        done += len(kept)
        yield kept
    yield np.zeros(given.taken - done, np.float32)
    if info.array_m is None and watch.is_empty:
        reporter.note(nearest_line(directions_in(watch.loudest, positions, extractor), region))
    if departures and (line := departures.line(recording, region.start_deg)):
        reporter.note(line)


def _remark_on_array(
    positions: np.ndarray, azimuth_deg: float, any_array: bool, reporter: Reporter
) -> None:
    if (axis := geometry.line_axis_deg(positions)) is not None:
        mirror = (2 * axis - azimuth_deg) % 360
        if geometry.separation_deg(mirror, azimuth_deg, None) > 1:
            reporter.note(f"to a line array, {azimuth_deg:g}° and {mirror:.0f}° are one direction")
    if any_array and (len(positions) > 8 or not 0.025 <= geometry.aperture_m(positions) <= 0.26):
        reporter.note(
            "the model knows 2 to 8 microphones, 3 to 25 cm across: this array may do worse"
        )
