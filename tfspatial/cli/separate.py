"""`tfspatial separate`."""

import functools
from pathlib import Path
from typing import Annotated

import typer

from tfspatial.cli import shared
from tfspatial.cli.sync import Offsets, Sync, timing


def separate(
    inputs: shared.Inputs,
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder to write into.")],
    turns: Annotated[
        Path | None, typer.Option(metavar="FILE.rttm", help="Who speaks when. Default: found.")
    ] = None,
    speakers: shared.Speakers = None,
    names: shared.Names = None,
    segments: Annotated[
        bool, typer.Option("--segments", help="Also a file for each turn, and Lhotse manifests.")
    ] = False,
    array: shared.Preset = None,
    channels: shared.Channels = None,
    sync: Sync = True,
    offsets: Offsets = None,
    raw: shared.Raw = None,
    rate: shared.Rate = None,
    depth: shared.Depth = None,
    bit_rate: shared.BitRate = None,
    format: shared.TrackFormat = "wav",
    report: shared.Report = None,
    force: shared.Force = False,
    scheduler: shared.Scheduler = None,
) -> None:
    """Make a clean track for each person, from microphones or devices that lie anywhere."""
    from tfspatial.diarization.options import DiarizeOptions
    from tfspatial.separation.pipeline import separate_files

    DiarizeOptions(speakers)  # a bad count is refused once, not for each recording of a corpus
    job = functools.partial(
        separate_files,
        turns=turns and turns.absolute(),
        num_speakers=speakers,
        names=shared.parse_names(names),
        segments=segments,
        format=format,
        channels=shared.parse_channels(channels),
        array=shared.job_array(array),
        **timing(sync, offsets),
        **shared.reading(raw),
        **shared.writing(rate, depth, bit_rate),
    )
    shared.run_job(
        job, inputs, output, force=force, scheduler=scheduler, report=report, suffix=".tracks"
    )
