"""`tfspatial train`."""

import dataclasses
import inspect
import os
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from tfspatial.cli import shared
from tfspatial.cli.terminal import TerminalReporter
from tfspatial.core.errors import InputError
from tfspatial.enhancement.options import Part
from tfspatial.extraction.options import (
    Design,
    Direction,
    Distance,
    Merge,
    Reverberation,
    Size,
    Variant,
)
from tfspatial.training.schedule import SCHEDULES, Optimizer, Precision, Schedule

Network = Literal["extractor", "enhancer", "separator", "speaker", "linking", "calibration"]

_SCHEDULE = {field.name for field in dataclasses.fields(Schedule)}
_VARIANT = ("direction", "distance", "reverberation", "merge")
_ALWAYS = {"network", "output", "seed", "speech"}
_FITTED = _ALWAYS | _SCHEDULE | {"valid_speech", "noise"}
_OPTIONS: dict[Network, set[str]] = {
    "extractor": _FITTED
    | {"preset", "start", "precision", "array", "bank", "rooms", "engine"}
    | {*_VARIANT, "band_kernel", "time_kernel"},
    "enhancer": _FITTED
    | {"part", "events", "start", "anew", "light", "precision", "responses", "rooms", "scenes"},
    "separator": _FITTED | {"precision", "rooms", "scenes"},
    "speaker": _FITTED - {"clip_s", "valid_speech"} | {"rooms"},
    "linking": _FITTED - {"clip_s"} | {"scenes"},
    "calibration": _ALWAYS | {"scenes"},
}


def _panel(name: str) -> Any:
    return lambda text: typer.Option(help=text, rich_help_panel=name)


_data, _enhancer, _extractor = map(_panel, ["Data", "For the enhancer", "For the extractor"])
_ablation = _panel("Variants of the published extractor")
_schedule = _panel("Schedule, by default the network's or the preset's")


def train(
    output: Annotated[
        Path, typer.Option("--output", "-o", help="The run's folder. Repeat the command to resume.")
    ],
    network: Annotated[
        Network, typer.Argument(help="What to train. The last three are the diarizers'.")
    ] = "extractor",
    start: Annotated[
        str | None,
        typer.Option(help="Fine-tune this .keras file; or extractor, the shipped one."),
    ] = None,
    precision: Annotated[
        Precision, typer.Option(help="Of the network while it trains.")
    ] = "float32",
    seed: shared.Seed = 0,
    speech: Annotated[
        Path | None, _data("A subfolder for each speaker. Default: the shipped speech.")
    ] = None,
    valid_speech: Annotated[Path | None, _data("Likewise. Default: one speaker in twenty.")] = None,
    noise: Annotated[Path | None, _data("A folder of noise. Default: synthetic noise.")] = None,
    events: Annotated[Path | None, _data("For the enhancer: a folder of short sounds.")] = None,
    rooms: Annotated[int | None, _data("How many to simulate, without a bank.")] = None,
    scenes: Annotated[int | None, _data("How many to simulate, except for the extractor.")] = None,
    part: Annotated[Part, _enhancer("Which of its networks.")] = "postfilter",
    anew: Annotated[bool, _enhancer("Start that from random weights.")] = False,
    light: Annotated[bool, _enhancer("With the light post-filter.")] = False,
    responses: Annotated[
        Path | None, _enhancer("Measured impulse responses: a subfolder a room, a file a source.")
    ] = None,
    preset: Annotated[Design, _extractor("The model to build.")] = "tiny",
    array: shared.Array = None,
    bank: Annotated[Path | None, _extractor("Rooms from tfspatial simulate.")] = None,
    engine: shared.Engine = None,
    direction: Annotated[Direction, _ablation("dsenet is the baseline.")] = "tdeg",
    distance: Annotated[Distance, _ablation("How it is encoded.")] = "kernel",
    reverberation: Annotated[Reverberation, _ablation("The cue that joins it.")] = "drr",
    merge: Annotated[Merge, _ablation("How TDEG joins the encoder.")] = "add",
    band_kernel: Annotated[int, _ablation("Taps across bands.")] = Size.band_kernel,
    time_kernel: Annotated[int, _ablation("Taps within a band.")] = Size.time_kernel,
    epochs: Annotated[int | None, _schedule("Each ends with validation.")] = None,
    steps: Annotated[int | None, _schedule("Batches in an epoch.")] = None,
    batch_size: Annotated[int | None, _schedule("Clips in a batch, over all devices.")] = None,
    accumulate: Annotated[int | None, _schedule("Batches in one update.")] = None,
    optimizer: Annotated[Optimizer | None, _schedule("With its own decay of the rate.")] = None,
    learning_rate: Annotated[float | None, _schedule("The highest.")] = None,
    validation_steps: Annotated[int | None, _schedule("Batches to validate on.")] = None,
    clip_s: Annotated[float | None, _schedule("The length of a clip.")] = None,
) -> None:
    """Train or fine-tune a network with model.fit, into a folder."""
    values = locals()
    from tfspatial.training.run import Run, predates

    for name, parameter in inspect.signature(train).parameters.items():
        if name not in _OPTIONS[network] and values[name] != parameter.default:
            raise InputError(f"--{name.replace('_', '-')} is not for train {network}: drop it")
    if network != "extractor":  # only it trains on either backend
        os.environ["KERAS_BACKEND"] = "tensorflow"
    values["light"] |= predates("light", output)
    recipe = _recipe(network, values)
    with TerminalReporter() as reporter, Run(recipe, output, precision, reporter) as run:
        recipe.train(run)


def _recipe(network: Network, values: dict[str, Any]) -> Any:
    """Options that are `None` take the recipe's or the schedule's default."""
    kind: Any
    if network == "extractor":
        from tfspatial.extraction.training.recipe import ExtractorRecipe

        kind, usual = ExtractorRecipe, "fine-tune" if values["start"] else values["preset"]
        values = values | {
            "variant": Variant(*(values[name] for name in _VARIANT)),
            "kernels": (values["band_kernel"], values["time_kernel"]),
        }
    elif network == "enhancer":
        from tfspatial.enhancement.training.recipe import EnhancerRecipe

        kind, usual = EnhancerRecipe, values["part"]
        usual = "light" if usual == "postfilter" and values["light"] else usual
    elif network == "separator":
        from tfspatial.separation.training import SeparatorRecipe

        kind, usual = SeparatorRecipe, network
    elif network == "speaker":
        from tfspatial.diarization.training.speaker import SpeakerRecipe

        kind, usual = SpeakerRecipe, network
    else:
        from tfspatial.diarization.training.places import CalibrationRecipe, LinkingRecipe

        kind, usual = LinkingRecipe if network == "linking" else CalibrationRecipe, "linking"
    given = {name: value for name, value in values.items() if value is not None}
    changes = {name: given[name] for name in _SCHEDULE & given.keys()}
    given["schedule"] = dataclasses.replace(SCHEDULES[usual], **changes)
    return kind(**{f.name: given[f.name] for f in dataclasses.fields(kind) if f.name in given})
