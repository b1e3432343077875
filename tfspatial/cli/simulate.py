"""`tfspatial simulate`."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from tfspatial.cli import shared
from tfspatial.cli.terminal import TerminalReporter
from tfspatial.core.errors import InputError, check_clip_length


def _mixing(text: str) -> Any:
    return typer.Option(help=text, rich_help_panel="Ready mixtures")


def simulate(
    output: Annotated[
        Path, typer.Option("--output", "-o", help="The folder to fill, or go on with.")
    ],
    rooms: Annotated[int, typer.Option(help="How many.")] = 500,
    array: shared.Array = None,
    scenes: Annotated[
        Literal["paper", "any-array"],
        typer.Option(help="Without --array: circle6, or random arrays."),
    ] = "paper",
    engine: shared.Engine = None,
    angle: Annotated[
        str | None, typer.Option(help="Degrees between two talkers: 0, or 5-10.")
    ] = None,
    gap: Annotated[
        str | None, typer.Option(help="Metres between their distances: 0.5-2.5.")
    ] = None,
    moving: Annotated[
        float, typer.Option(metavar="SHARE", help="Of the rooms, 0 to 1, in which a talker walks.")
    ] = 0.0,
    seed: Annotated[
        int | None,
        typer.Option(help="Decides everything random. Default: 0, and for mixtures 1000000."),
    ] = None,
    mixtures: Annotated[int, _mixing("Also write this many clips, with targets and cues.")] = 0,
    speech: Annotated[Path | None, _mixing("A subfolder for each speaker.")] = None,
    noise: Annotated[Path | None, _mixing("A folder of noise.")] = None,
    seconds: Annotated[float, _mixing("Of a clip.")] = 4.0,
) -> None:
    """Simulate a bank of rooms to train or test an extractor on."""
    from tfspatial import simulation
    from tfspatial.core.arrays import load_array
    from tfspatial.simulation.ready import default_seed, write_mixtures

    if mixtures < 1 and (speech or noise or mixtures):
        raise InputError(
            "a bank of rooms holds no sound: give --mixtures a number, or drop --speech and --noise"
        )
    check_clip_length(seconds)
    varied = scenes == "any-array"
    positions = None if varied and not array else load_array(array or "circle6").positions_m
    protocol = simulation.Protocol(positions, varied, _span(angle), _span(gap), engine, moving)
    voices = simulation.read_voices(speech) if speech else None
    noises = simulation.read_noises(noise) if noise else []
    with TerminalReporter() as reporter:
        seed = default_seed(output, mixtures > 0, reporter) if seed is None else seed
        count = min(rooms, mixtures or rooms)
        bank = simulation.RoomBank.simulate(output, count, protocol, seed=seed, reporter=reporter)
        if mixtures:
            voices = voices or simulation.synthetic_voices()
            source = simulation.Mixtures(
                bank.part(slice(count)), voices, noises, seconds=seconds, seed=seed
            )
            write_mixtures(source, mixtures, output, reporter)
        reporter.note(
            f"{output} holds {len(bank)} rooms" + (f" and {mixtures} mixtures" if mixtures else "")
        )


def _span(text: str | None) -> tuple[float, float] | None:
    if text is None:
        return None
    if not (found := re.fullmatch(r"(\d*\.?\d+)(?:-(\d*\.?\d+))?", text)):
        raise InputError(f"cannot read the range {text!r}: write it like 0 or 0.5-2.5")
    return float(found[1]), float(found[2] or found[1])
