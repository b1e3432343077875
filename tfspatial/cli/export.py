"""`tfspatial export`."""

from pathlib import Path
from typing import Annotated

import typer

import tfspatial
from tfspatial.cli import shared
from tfspatial.core.atomic import claimed_saved_model
from tfspatial.core.errors import InputError
from tfspatial.enhancement.options import EnhanceOptions


def export(
    context: typer.Context,
    model: Annotated[str, typer.Argument(help="enhancer, extractor, separator or a MODEL.keras.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder to write.")],
    sample_rate: Annotated[
        int | None, typer.Option(help="In hertz.", show_default="16000, or a MODEL's own")
    ] = None,
    dereverb: shared.Dereverb = True,
    postfilter: shared.Postfilter = True,
    light: shared.Light = False,
    level: shared.Level = "natural",
    loudness: shared.Loudness = None,
    strength: shared.Strength = None,
    enhancer: shared.Enhancer = None,
    force: shared.Force = False,
) -> None:
    """Write a SavedModel that runs with TensorFlow alone."""
    context.with_resource(claimed_saved_model(output, force=force))  # before TensorFlow loads
    rate = 16000 if sample_rate is None else sample_rate
    after = shared.postfilter(postfilter, light)
    options = EnhanceOptions(
        "weighted", dereverb, after, level=level, loudness_lufs=loudness, strength_db=strength
    )
    if model == "enhancer":
        tfspatial.export_enhancer(
            output,
            rate,
            dereverb=dereverb,
            postfilter=after,
            level=level,
            loudness_lufs=loudness,
            strength_db=strength,
            model=enhancer,
            force=force,
        )
    elif enhancer or options != EnhanceOptions():
        raise InputError(f"{model} has its own stages: drop those options")
    elif model == "extractor":
        tfspatial.export_extractor(output, rate, force=force)
    elif model == "separator":
        tfspatial.export_model(tfspatial.build_separator(rate), output, force=force)
    elif not (model.lower().endswith(".keras") and Path(model).is_file()):
        raise InputError(
            f"there is no model {model}: give enhancer, extractor, separator or a .keras file"
        )
    else:
        tfspatial.export_model(model, output, sample_rate=sample_rate, force=force)
