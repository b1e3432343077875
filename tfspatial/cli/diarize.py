"""`tfspatial diarize`."""

import functools
from pathlib import Path
from typing import Annotated, Any

import typer

from tfspatial.cli import shared
from tfspatial.cli.sync import Offsets, Sync, timing
from tfspatial.core.errors import InputError
from tfspatial.core.turn_files import SUFFIXES, TurnFormat
from tfspatial.diarization.options import Delay, DiarizeOptions, Method, Score, WPEOptions


def _published(text: str) -> Any:
    return typer.Option(help=text, rich_help_panel="For --method wpe")


def diarize(
    inputs: shared.Inputs,
    output: shared.Output,
    speakers: shared.Speakers = None,
    names: shared.Names = None,
    format: Annotated[
        TurnFormat | None, typer.Option(help="Of the turns. Default: rttm, or vtt for a .vtt.")
    ] = None,
    method: Annotated[
        Method, typer.Option(help="Voice and place, one of the two, or the paper's wpe.")
    ] = "fusion",
    segments: Annotated[Path | None, typer.Option(help="An RTTM of the sound to label.")] = None,
    overlap: Annotated[bool, typer.Option(help="Give overlapped speech both labels.")] = True,
    tracks: Annotated[Path | None, typer.Option(help="A folder for each talker's audio.")] = None,
    channels: shared.Channels = None,
    sync: Sync = True,
    offsets: Offsets = None,
    raw: shared.Raw = None,
    rate: shared.Rate = None,
    depth: shared.Depth = None,
    report: shared.Report = None,
    force: shared.Force = False,
    scheduler: shared.Scheduler = None,
    window_s: Annotated[float, _published("Audio behind each filter.")] = WPEOptions.window_s,
    shift_s: Annotated[float, _published("From one window to the next.")] = WPEOptions.shift_s,
    score: Annotated[Score, _published("How the two ratios are fused.")] = WPEOptions.score,
    delay: Annotated[Delay, _published("The reading of the delay.")] = WPEOptions.delay,
    threshold: Annotated[float, _published("Stop merging at this score.")] = WPEOptions.threshold,
    piece_s: Annotated[float | None, _published("Diarize independent pieces.")] = None,
    calibration: Annotated[Path | None, _published("A file from calibrate.")] = None,
) -> None:
    """Find who spoke when, by their voice and where they are, and write the turns."""
    from tfspatial.corpus.items import is_corpus
    from tfspatial.diarization.calibration import Calibration
    from tfspatial.diarization.pipeline import diarize_files

    if tracks and any(map(is_corpus, inputs)):
        raise InputError("--tracks is for one recording: drop it, or name that recording's files")
    published = WPEOptions(window_s, shift_s, score, delay, threshold, piece_s)
    job = functools.partial(
        diarize_files,
        options=DiarizeOptions(speakers, method, overlap, published),
        segments=segments and segments.absolute(),
        names=shared.parse_names(names),
        format=format,
        tracks_folder=tracks,
        calibration=Calibration.load(calibration) if calibration else None,
        channels=shared.parse_channels(channels),
        **timing(sync, offsets),
        **shared.reading(raw),
        **shared.writing(rate, depth),
    )
    suffix = SUFFIXES[format or "rttm"]
    shared.run_job(
        job, inputs, output, force=force, scheduler=scheduler, report=report, suffix=suffix
    )
