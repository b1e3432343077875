"""Enhancement from array to array and from files to a file. TensorFlow loads only when needed."""

import functools
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from tfspatial.audio.arrays import as_audio
from tfspatial.audio.options import ReadOptions, WriteOptions
from tfspatial.audio.recording import Inputs, Recording
from tfspatial.audio.sync.lining import line_up
from tfspatial.audio.sync.offsets import Offsets, offset_files
from tfspatial.audio.writer import check_writable, write_audio
from tfspatial.core.arrays import ArrayInput, load_array
from tfspatial.core.atomic import claimed_file
from tfspatial.core.blocks import SampleQueue
from tfspatial.core.errors import InputError
from tfspatial.core.model_file import Model, cached_model, check_model_file
from tfspatial.core.reporting import Notes, Reporter
from tfspatial.enhancement.options import DMLOptions, EnhanceOptions, Level, Method, Postfilter
from tfspatial.reports.page import ReportTarget, open_report

if TYPE_CHECKING:
    from tfspatial.streaming.step import BlockStep

_MOST_SAMPLES_A_SECOND = 64 * 48000
_CHECKED_SAMPLES = 8_000_000  # of all channels: read and checked before TensorFlow loads
_UNTRACED_S = 100  # up to here, tracing takes longer than it saves
_building = threading.Lock()  # a cluster worker's threads share one model


def enhance(
    audio: ArrayLike,
    sample_rate: int,
    *,
    method: Method = "weighted",
    dereverb: bool = True,
    postfilter: Postfilter = True,
    level: Level = "natural",
    loudness_lufs: float | None = None,
    strength_db: float | None = None,
    model: Model = None,
    array: ArrayInput | None = None,
    reporter: Reporter | None = None,
    **fitting: Any,
) -> np.ndarray:
    """Make one clean track from synchronous microphones that lie anywhere.

    Args:
        audio: `(samples, mics)` or `(samples,)`. Integers of up to 32 bits are taken as PCM.
        sample_rate: In hertz.
        method: `"weighted"`, or `"dml"` for the published beamformer, which has neither of
            the next two stages.
        dereverb: Remove reverberation before the beamformer.
        postfilter: Turn down the noise that is left after it. `"light"` takes a small network,
            which is faster and leaves more.
        level: `"natural"` leaves the main talker as they are, and raises a quieter one by up to
            4 dB. `"even"` brings all to the main talker's level. `"off"` moves nobody.
        loudness_lufs: Set the integrated loudness, with true peaks under -1 dBTP.
        strength_db: Turn noise down by no more than this.
        model: From `tfspatial train enhancer`, or its `.keras` file. Its networks replace the
            shipped ones.
        array: A preset's name, for a device that records more than its microphones.
        reporter: Hears of channels that were left out. By default they are logged.
        **fitting: For `"dml"`: the fields of `DMLOptions`, such as `epochs`.

    Returns:
        float32 `(samples,)`, with the timing and speech level of the best microphone.

    Raises:
        InputError: If the audio or an option cannot be used.
    """
    options = EnhanceOptions(
        method, dereverb, postfilter, DMLOptions(**fitting), level, loudness_lufs, strength_db
    )
    _check_model(model, options)
    signal, names = pick_microphones(audio, sample_rate, array)
    queue, rate = SampleQueue([signal], len(names)), int(sample_rate)
    seconds = len(signal) / rate
    speech = _enhanced(queue, rate, names, seconds, options, model, reporter or Reporter())
    return np.concatenate(list(speech))


def enhance_files(
    inputs: Inputs,
    output: str | os.PathLike[str],
    options: EnhanceOptions | None = None,
    *,
    model: Model = None,
    channels: Sequence[int] | None = None,
    array: ArrayInput | None = None,
    sync: bool = True,
    offsets: Offsets = None,
    reading: ReadOptions | None = None,
    writing: WriteOptions | None = None,
    report: ReportTarget = None,
    force: bool = False,
    once: bool = False,
    reporter: Reporter | None = None,
) -> None:
    """Enhance one recording of any length, from one file or one file a device, at flat memory.

    Args:
        inputs: Several files are lined up first.
        output: The file to write. Its suffix chooses the format.
        options: As `enhance` takes them.
        model: As `enhance` takes it.
        channels: Which to use, counting from 0 through all the files in turn.
        array: As `enhance` takes it. `channels` overrules it.
        sync: Whether to line the files up by their sound. If not, they start together.
        offsets: Their known starts: seconds for each in turn or by path, or a table of them.
        reading: The part to use, and the format of files with no header.
        writing: The output's rate, depth and bit rate.
        report: An HTML page to write, on what was done.
        force: Replace outputs that exist.
        once: No other recording follows in this process. A short one then runs without tracing
            a graph, which would take longer. The results differ only in rounding.
        reporter: Hears of what was found, and of the progress.
    """
    reporter, output = Notes(reporter or Reporter()), Path(output)
    options = options or EnhanceOptions()
    recording = open_recording(inputs, channels, array, reading)
    _check_model(model, options)
    sources = [*recording.paths, *offset_files(offsets)]
    with (
        claimed_file(output, sources, force=force),
        open_report(report, sources, force=force) as page,
    ):
        check_writable(output, recording.sample_rate, 1, writing)
        recording = line_up(recording, reporter, sync=sync, offsets=offsets)
        rate, names = recording.sample_rate, recording.channel_names
        queue = checked_queue(recording, reporter)
        speech = _enhanced(queue, rate, names, recording.part_s, options, model, reporter, once)
        write_audio(output, speech, rate, writing=writing, reporter=reporter)
        if page:
            from tfspatial.reports import sections

            page.add(sections.enhancement(recording, output, reporter.lines))


def pick_microphones(
    audio: ArrayLike, sample_rate: int, array: ArrayInput | None
) -> tuple[np.ndarray, list[str]]:
    """Check an array of audio, and refuse too many channels. Gives the microphones, and names."""
    signal = as_audio(audio, sample_rate)
    channels = range(signal.shape[1]) if array is None else _raw_channels(array, signal.shape[1])
    _check_size(len(channels), sample_rate)
    return signal if array is None else signal[:, channels], [f"channel {k}" for k in channels]


def checked_queue(recording: Recording, reporter: Reporter | None) -> SampleQueue:
    """The recording's samples, of which the first have been read, and so checked."""
    queue = SampleQueue(recording.chunks(reporter), width := len(recording.channel_names))
    queue.peek(_CHECKED_SAMPLES // width)
    return queue


def open_recording(
    inputs: Inputs,
    channels: Sequence[int] | None,
    array: ArrayInput | None,
    reading: ReadOptions | None,
) -> Recording:
    """Read the headers, pick the microphones, and refuse too many."""
    recording = Recording.open(inputs, channels, reading)
    if array is not None and channels is None:
        recording = Recording.open(inputs, _raw_channels(array, recording.total_channels), reading)
    _check_size(len(recording.channels), recording.sample_rate)
    return recording


def _raw_channels(array: ArrayInput, total: int) -> list[int]:
    return load_array(array).select(total)[0]


def _check_model(model: Model, options: EnhanceOptions) -> None:
    if model is not None and options.method == "dml":
        raise InputError("the method dml has no networks: drop the model")
    if isinstance(model, str | os.PathLike):
        check_model_file(model)


def _check_size(channels: int, sample_rate: int) -> None:
    if channels * sample_rate > _MOST_SAMPLES_A_SECOND:
        raise InputError(
            f"{channels} channels are too many at {sample_rate} Hz: "
            f"pick up to {_MOST_SAMPLES_A_SECOND // sample_rate} of them, or resample"
        )


@functools.lru_cache(maxsize=8)
def _step(
    sample_rate: int, options: EnhanceOptions, model: Model, trace: bool
) -> tuple["BlockStep", Callable[..., Any]]:
    from tfspatial.enhancement.blocks import CARRIED_RANKS, block_step

    if options.method == "dml":
        from tfspatial.enhancement.dml import DMLChain

        step = block_step(DMLChain(sample_rate, options.dml), sample_rate, options)
        return step, step
    from tfspatial.enhancement.weighted import build_weighted

    chain = build_weighted(
        sample_rate,
        dereverb=options.dereverb,
        postfilter=options.postfilter,
        level=options.level,
        strength_db=options.strength_db,
        model=model,
    )
    step = block_step(chain, sample_rate, options)
    return step, step.compiled(*CARRIED_RANKS) if trace else step


def _enhanced(
    queue: SampleQueue,
    sample_rate: int,
    names: list[str],
    seconds: float | None,
    options: EnhanceOptions,
    model: Model,
    reporter: Reporter,
    once: bool = False,
) -> Iterator[np.ndarray]:
    from tfspatial.enhancement.blocks import nothing_carried
    from tfspatial.streaming.loop import stream

    if len(names) == 1:
        reporter.note("one channel: there is nothing to beamform")
    trace = not (once and seconds and seconds <= _UNTRACED_S)
    with _building:
        chain = replace(options, loudness_lufs=None)
        step, run = _step(sample_rate, chain, cached_model(model), trace)
    carried = nothing_carried(len(names))
    speech = stream(queue, step, run, carried, names, "enhancing", seconds, reporter)
    if options.level == "even" or options.loudness_lufs is not None:
        from tfspatial.enhancement.second_pass import second_pass

        return second_pass(speech, sample_rate, options)
    return speech
