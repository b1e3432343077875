"""Extraction from array to array and from files to a file. TensorFlow loads only when needed."""

import os
from collections.abc import Iterator, Sequence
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
from tfspatial.core.model_file import Model, check_model_file
from tfspatial.core.reporting import Notes, Reporter
from tfspatial.extraction.cache import extractor_for, model_info
from tfspatial.extraction.channel_order import checked_chunks
from tfspatial.extraction.emptiness import EmptinessWatch, nearest_line
from tfspatial.extraction.locating import directions_in
from tfspatial.extraction.region import Region
from tfspatial.extraction.source import ArrayRecording
from tfspatial.reports.page import ReportTarget, open_report


def extract(
    audio: ArrayLike,
    sample_rate: int,
    *,
    array: ArrayInput | None = None,
    azimuth_deg: float,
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
        azimuth_deg: Counter-clockwise from +x, seen from the array's centroid.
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
    return np.concatenate(list(_extracted(recording, region, model, reporter or Reporter())))


def extract_files(
    inputs: Inputs,
    output: str | os.PathLike[str],
    region: Region,
    *,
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
        speech = _extracted(recording, region, model, reporter)
        write_audio(output, speech, rate, writing=writing, reporter=reporter)
        if page:
            from tfspatial.reports import sections

            observed = recording.chunks(Notes()), rate, recording.names, recording.positions_m
            place = region.azimuth_deg, region.distance_m
            page.add(sections.extraction(*observed, place, output, reporter.lines))


def _array(array: ArrayInput | None, model: Model) -> MicrophoneArray:
    if isinstance(model, str | os.PathLike):
        check_model_file(model)
    if array is not None:
        return load_array(array)
    if model is None or (own := model_info(model).array_m) is None:
        raise InputError("the microphones' positions are missing: give --array a preset or a file")
    return load_array(own)


def _extracted(
    recording: ArrayRecording, region: Region, model: Model, reporter: Reporter
) -> Iterator[np.ndarray]:
    rate, positions = recording.sample_rate, recording.positions_m
    given = SampleQueue(checked_chunks(recording, reporter), mics := len(positions))
    given.peek(30 * rate)  # most bad samples are then refused before TensorFlow loads

    from tfspatial.streaming.loop import stream

    extractor = extractor_for(model, rate)
    step, info = extractor.step, extractor.info
    info.check_array(positions)
    cues = region.cues_for(info.ranges, info.optional, reporter)
    _remark_on_array(positions, region.azimuth_deg, info.array_m is None, reporter)

    queue = SampleQueue(resampled(given.rest(), mics, rate, step.sample_rate), mics)
    watch = EmptinessWatch()

    def run(window: Any, state: Any, last: bool) -> Any:
        speech, *rest = extractor.compiled(window, state, last)
        watch.add(window[: len(speech)].numpy(), speech.numpy())
        return speech, *rest

    carried = extractor.carried(positions, cues)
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
