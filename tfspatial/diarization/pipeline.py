"""Diarization from array to turns and from files to an RTTM. TensorFlow loads only when needed."""

import contextlib
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from tfspatial.audio.arrays import as_audio
from tfspatial.audio.options import ReadOptions, WriteOptions
from tfspatial.audio.reader import resampled
from tfspatial.audio.recording import Inputs, Recording
from tfspatial.audio.sync.lining import line_up
from tfspatial.audio.sync.offsets import Offsets, offset_files
from tfspatial.core.atomic import claimed_file
from tfspatial.core.blocks import SampleQueue
from tfspatial.core.errors import InputError
from tfspatial.core.names import Names, given_names, named
from tfspatial.core.reporting import Notes, Reporter
from tfspatial.core.rttm import read_rttm, turns_of
from tfspatial.core.turn_files import TurnFormat, format_of, write_turns
from tfspatial.core.turns import Turn
from tfspatial.diarization import activity, segmentation, tracks
from tfspatial.diarization.calibration import Calibration
from tfspatial.diarization.grid import FRAME_S, RATE
from tfspatial.diarization.labels import to_turns
from tfspatial.diarization.options import DiarizeOptions, Method, WPEOptions
from tfspatial.reports.page import ReportTarget, open_report

if TYPE_CHECKING:
    from tfspatial.diarization.embedder import Embedder
    from tfspatial.diarization.sections import Section

Segments = Iterable[Sequence[Any]]
MAX_CHANNELS = 8  # more add time, and no accuracy


def diarize(
    audio: ArrayLike,
    sample_rate: int,
    *,
    num_speakers: int | None = None,
    method: Method = "fusion",
    segments: Segments | None = None,
    names: Names = None,
    overlap: bool = True,
    embedder: "Embedder | None" = None,
    calibration: Calibration | None = None,
    reporter: Reporter | None = None,
    **published: Any,
) -> list[Turn]:
    """Find who spoke when, by their voices and by where the sound came from.

    Args:
        audio: `(samples,)`, or `(samples, mics)` from synchronous microphones.
        sample_rate: In hertz.
        num_speakers: If known. By default it is found.
        method: `"fusion"`; `"voice"` or `"fingerprint"` to follow voices or places alone; or
            `"wpe"` for the published method.
        segments: `(start, end)` in seconds, or turns: the sound to label, which need not be
            speech. By default speech is detected.
        names: For the speakers: a list in the order in which they first speak, or a dict by label.
        overlap: Give overlapped speech both labels. `"wpe"` never does.
        embedder: Your own speaker model, as one more cue; not for `"wpe"`. It is called
            as `embedder(mono_clip, 16000)`, and returns a vector.
        calibration: For `"wpe"`. Default: the one fitted on simulated rooms.
        reporter: Hears of a cue that is missing. By default that is logged.
        **published: For `"wpe"`: the fields of `WPEOptions`, such as `window_s`.

    Returns:
        Turns in order of their start, with speakers `talker1`, `talker2` and so on, or `names`.

    Raises:
        InputError: If the audio or an option cannot be used.
    """
    options = DiarizeOptions(num_speakers, method, overlap, WPEOptions(**published))
    signal, reporter = as_audio(audio, sample_rate), reporter or Reporter()
    given_names(names)
    chunks = (signal[start : start + (1 << 20)] for start in range(0, len(signal), 1 << 20))
    source = chunks, signal.shape[1], int(sample_rate), len(signal) / sample_rate
    turns = _diarized(*source, options, segments, embedder, calibration, reporter)
    return named(turns, names, reporter)


def diarize_files(
    inputs: Inputs,
    output: str | os.PathLike[str],
    options: DiarizeOptions | None = None,
    *,
    segments: Segments | str | os.PathLike[str] | None = None,
    names: Names = None,
    format: TurnFormat | None = None,
    tracks_folder: str | os.PathLike[str] | None = None,
    embedder: "Embedder | None" = None,
    calibration: Calibration | None = None,
    channels: Sequence[int] | None = None,
    sync: bool = True,
    offsets: Offsets = None,
    reading: ReadOptions | None = None,
    writing: WriteOptions | None = None,
    file_id: str | None = None,
    report: ReportTarget = None,
    force: bool = False,
    reporter: Reporter | None = None,
) -> list[Turn]:
    """Diarize one recording of any length, from one file or one file a device, into an RTTM.

    `segments` may also name an RTTM file. `format` is that of `write_turns`. `tracks_folder` gets
    each talker's turns as audio, written as `writing` says. `file_id` names the recording in both
    RTTMs; by default it is the file's name. The other arguments are those of `diarize` and of
    `enhance_files`.
    """
    reporter, output = Notes(reporter or Reporter()), Path(output)
    options, recording = options or DiarizeOptions(), Recording.open(inputs, channels, reading)
    file_id = file_id or (recording.paths[0].stem if len(recording.paths) == 1 else output.stem)
    sources = [*recording.paths, *offset_files(offsets)]
    if isinstance(segments, str | os.PathLike):
        sources.append(Path(segments))
        segments = turns_of(read_rttm(segments), file_id, segments)
    segments = None if segments is None else list(segments)
    options.check_length(
        recording.part_s, None if segments is None else activity.as_spans(segments)
    )
    if writing and tracks_folder is None:
        raise InputError("an RTTM has no rate or depth: drop those options, or add --tracks")
    with contextlib.ExitStack() as claims:
        claims.enter_context(claimed_file(output, sources, force=force))
        format, known = format_of(output, format), given_names(names)
        if tracks_folder is not None:
            tracks_at = Path(tracks_folder), output.stem, known
            claims.enter_context(tracks.claimed_tracks(*tracks_at, sources, writing, force=force))
        page = claims.enter_context(open_report(report, sources, force=force))
        recording = line_up(recording, reporter, sync=sync, offsets=offsets)
        turns = diarize_recording(recording, options, reporter, segments, embedder, calibration)
        turns = named(turns, names, reporter)
        if tracks_folder is not None:
            tracks.write_tracks(recording, turns, *tracks_at, writing, reporter)
        write_turns(output, turns, format, file_id=file_id)
        if page:
            from tfspatial.reports import sections

            page.add(sections.diarization(recording, turns, output, reporter.lines))
    return turns


def diarize_recording(
    recording: Recording,
    options: DiarizeOptions,
    reporter: Reporter,
    segments: Segments | None = None,
    embedder: "Embedder | None" = None,
    calibration: Calibration | None = None,
) -> list[Turn]:
    """The turns of a recording whose files are lined up."""
    source = recording.chunks(reporter), len(recording.channel_names), recording.sample_rate
    return _diarized(*source, recording.part_s, options, segments, embedder, calibration, reporter)


def _diarized(
    chunks: Iterator[np.ndarray],
    channels: int,
    sample_rate: int,
    seconds: float | None,
    options: DiarizeOptions,
    segments: Segments | None,
    embedder: "Embedder | None",
    calibration: Calibration | None,
    reporter: Reporter,
) -> list[Turn]:
    if (calibration, embedder)[options.method == "wpe"] is not None:
        raise InputError("a calibration is for the method wpe, and an embedder for the others")
    spans = None if segments is None else activity.as_spans(segments)
    options.check_length(seconds, spans)
    if channels > MAX_CHANNELS:
        used = np.linspace(0, channels - 1, MAX_CHANNELS).round().astype(int)
        reporter.note(f"using channels {', '.join(map(str, used))} of the {channels}")
        chunks, channels = (chunk[:, used] for chunk in chunks), MAX_CHANNELS
    queue = SampleQueue(resampled(chunks, channels, sample_rate, RATE), channels)
    if not len(queue.peek(30 * RATE)):  # most bad samples are refused before TensorFlow loads
        return []
    from tfspatial.diarization import fingerprint, fusion, sections, wpe

    by_voice = options.method in ("fusion", "voice")
    model = segmentation.load_model() if by_voice else None
    if by_voice and not model:
        reporter.note(
            f"could not fetch {segmentation.REPOSITORY} from huggingface.co: found the speech with "
            "the built-in detector, which misses more of it, and may take music for it"
        )
    speech, samples = [], 0

    def watched() -> Iterator["Section"]:
        nonlocal samples
        for section in sections.sections(queue, spans, model):
            reporter.progress("diarizing", section.first * FRAME_S, seconds)
            speech.append(section.speech)
            samples += len(section.audio)
            yield section

    count = options.num_speakers and int(options.num_speakers)
    if options.method == "wpe":
        labels = wpe.label_frames(watched(), count, options.wpe, calibration or Calibration.load())[
            :, None
        ]
    elif by_voice:
        labels = fusion.label_frames(watched(), count, embedder, spatial=options.method == "fusion")
    else:
        labels, traced = fingerprint.label_frames(watched(), count, embedder)
        if not traced:
            reporter.note(
                "found no trace of position, as in headsets or dry speech: gave all one label"
            )
    turns = to_turns(
        labels[:, : 1 + options.overlap], np.concatenate(speech), spans, samples / RATE
    )
    if not turns:
        reporter.note("found no speech")
    return turns
