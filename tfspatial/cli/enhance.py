"""`tfspatial enhance`."""

import functools
from typing import Annotated, Any

import typer

from tfspatial.cli import shared
from tfspatial.cli.sync import Offsets, Sync, timing
from tfspatial.core.model_file import check_model_file
from tfspatial.enhancement.options import DMLOptions, EnhanceOptions, Method, Start


def _fitting(text: str, *names: str) -> Any:
    return typer.Option(*names, help=text, rich_help_panel="Fitting, for --method dml")


def enhance(
    inputs: shared.Inputs,
    output: shared.Output,
    method: Annotated[Method, typer.Option(help="dml is the published method.")] = "weighted",
    dereverb: shared.Dereverb = True,
    postfilter: shared.Postfilter = True,
    light: shared.Light = False,
    level: shared.Level = "natural",
    loudness: shared.Loudness = None,
    strength: shared.Strength = None,
    model: shared.Enhancer = None,
    array: shared.Preset = None,
    channels: shared.Channels = None,
    sync: Sync = True,
    offsets: Offsets = None,
    raw: shared.Raw = None,
    rate: shared.Rate = None,
    depth: shared.Depth = None,
    bit_rate: shared.BitRate = None,
    format: shared.Format = None,
    report: shared.Report = None,
    force: shared.Force = False,
    scheduler: shared.Scheduler = None,
    epochs: Annotated[int | None, _fitting("Full-batch Adam steps. The paper takes 2000.")] = None,
    learning_rate: Annotated[float | None, _fitting("Adam's step in log power.")] = None,
    start: Annotated[Start, _fitting("The noise PSDs to begin with.")] = DMLOptions.start,
    floor_db: Annotated[float | None, _fitting("How far a PSD may fall.")] = None,
    bounded: Annotated[bool, _fitting("Use the bounded likelihood.", "--bounded")] = False,
    robust: Annotated[bool, _fitting("Use the robust likelihood.", "--robust")] = False,
) -> None:
    """Make one clean track from microphones or devices that lie anywhere."""
    from tfspatial.corpus.items import is_corpus
    from tfspatial.enhancement.pipeline import enhance_files

    fitting = DMLOptions(epochs, learning_rate, start, floor_db, bounded, robust)
    after = shared.postfilter(postfilter, light)
    options = EnhanceOptions(method, dereverb, after, fitting, level, loudness, strength)
    picked, device = shared.parse_channels(channels), shared.job_array(array)
    job = functools.partial(
        enhance_files,
        options=options,
        model=model and check_model_file(model).absolute(),  # a corpus's receipts know a path
        channels=picked,
        array=device,
        **timing(sync, offsets),
        **shared.reading(raw),
        **shared.writing(rate, depth, bit_rate),
    )
    if not any(map(is_corpus, inputs)):
        job = functools.partial(job, once=True)
    shared.run_job(
        job, inputs, output, force=force, scheduler=scheduler, report=report, format=format
    )
