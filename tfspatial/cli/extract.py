"""`tfspatial extract`."""

import functools
from pathlib import Path
from typing import Annotated, Any

import typer

from tfspatial.cli import shared
from tfspatial.core.errors import InputError


def _cue(text: str, name: str) -> Any:
    return typer.Option(name, help=text, rich_help_panel="For a --model that was trained on it")


def extract(
    inputs: shared.Inputs,
    output: shared.Output,
    azimuth: Annotated[
        str | None,
        typer.Option(
            metavar="DEG|FILE",
            help="Counter-clockwise from +x; a table of them by time; or a manifest's column.",
        ),
    ] = None,
    follow: Annotated[
        bool, typer.Option("--follow", help="Stay with the talker who starts at --azimuth.")
    ] = False,
    array: shared.Array = None,
    distance: Annotated[float | None, typer.Option(help="Metres from the array's centre.")] = None,
    model: Annotated[Path | None, typer.Option(help="A .keras file from tfspatial train.")] = None,
    channels: shared.Channels = None,
    raw: shared.Raw = None,
    rate: shared.Rate = None,
    depth: shared.Depth = None,
    bit_rate: shared.BitRate = None,
    format: shared.Format = None,
    report: shared.Report = None,
    force: shared.Force = False,
    scheduler: shared.Scheduler = None,
    drr: Annotated[float | None, _cue("Direct-to-reverberant ratio, in dB.", "--drr")] = None,
    c50: Annotated[float | None, _cue("Clarity, in dB.", "--c50")] = None,
    t60: Annotated[float | None, _cue("Reverberation time, in seconds.", "--t60")] = None,
) -> None:
    """Keep the talker at a given direction and distance."""
    from tfspatial.core.model_file import check_model_file
    from tfspatial.corpus.items import is_corpus
    from tfspatial.extraction.pipeline import extract_files
    from tfspatial.extraction.region import Region

    if azimuth is None and not any(map(is_corpus, inputs)):
        raise InputError("the direction is missing: give --azimuth, which tfspatial locate finds")
    cues = {"distance_m": distance, "drr_db": drr, "c50_db": c50, "t60_s": t60}
    region: Any = None if azimuth is None else Region(azimuth, **cues)  # each row then has one
    job = functools.partial(
        extract_files,
        region=region,
        follow=follow,
        array=shared.job_array(array),
        # As a path, so that a corpus is done again when the file changes.
        model=model and check_model_file(model).absolute(),
        channels=shared.parse_channels(channels),
        **shared.reading(raw),
        **shared.writing(rate, depth, bit_rate),
    )
    shared.run_job(
        job,
        inputs,
        output,
        force=force,
        scheduler=scheduler,
        report=report,
        format=format,
        cues=cues,
    )
