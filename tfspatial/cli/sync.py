"""`tfspatial sync`, and the options that it shares with the other commands that line files up."""

import functools
from pathlib import Path
from typing import Annotated, Any

import typer

from tfspatial.cli import shared
from tfspatial.core.errors import InputError

Sync = Annotated[
    bool, typer.Option(help="Line files up by their sound. Without it, they start together.")
]
Offsets = Annotated[
    str | None,
    typer.Option(
        metavar="S,S,...|FILE", help="The files' known starts in seconds, or a table of them."
    ),
]


def timing(sync: bool, offsets: str | None) -> dict[str, Any]:
    """The keywords for a job, where they differ from its defaults."""
    from tfspatial.audio.sync.offsets_file import parse_seconds, read_offsets

    if offsets is None:
        return {} if sync else {"sync": False}
    if None not in (starts := [parse_seconds(part) for part in offsets.split(",")]):
        return {"offsets": starts}
    if not Path(offsets).is_file():
        raise InputError(f"cannot read --offsets {offsets!r}: write it like 0,1.5, or name a table")
    read_offsets(Path(offsets))  # a bad table is refused once, not for each recording of a corpus
    return {"offsets": Path(offsets).absolute()}


def sync(
    inputs: shared.Inputs,
    output: shared.Output,
    split: Annotated[
        bool, typer.Option("--split", help="Write a file for each device, into the folder -o.")
    ] = False,
    table: Annotated[
        Path | None, typer.Option(metavar="FILE.csv", help="Also write the offsets.")
    ] = None,
    sync: Sync = True,
    offsets: Offsets = None,
    channels: shared.Channels = None,
    raw: shared.Raw = None,
    rate: shared.Rate = None,
    depth: shared.Depth = None,
    bit_rate: shared.BitRate = None,
    format: shared.Format = None,
    force: shared.Force = False,
    scheduler: shared.Scheduler = None,
) -> None:
    """Line up separately started devices, and write them as one multichannel file."""
    from tfspatial.audio.sync.files import sync_files
    from tfspatial.corpus.items import is_corpus

    job = functools.partial(
        sync_files,
        channels=shared.parse_channels(channels),
        **timing(sync, offsets),
        **shared.reading(raw),
        **shared.writing(rate, depth, bit_rate),
    )
    if split and format not in (None, "wav"):
        raise InputError("--split writes WAV files: drop --format")
    if split or table:
        if any(map(is_corpus, inputs)):
            raise InputError("--split and --table are for one recording: name its files")
        job = functools.partial(job, split=split, table=table)
    shared.run_job(
        job, inputs, output, force=force, scheduler=scheduler, format=None if split else format
    )
