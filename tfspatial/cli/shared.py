"""What the file-to-file commands have in common."""

import functools
import re
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from tfspatial.audio import options as audio
from tfspatial.cli.terminal import TerminalReporter
from tfspatial.core.errors import InputError
from tfspatial.core.names import given_names
from tfspatial.enhancement import options


def _written(name: str, text: str) -> Any:
    return typer.Option(name, help=text, rich_help_panel="The audio that is written")


Inputs = Annotated[
    list[Path],
    typer.Argument(help="The files of one recording; or folders or manifests of many."),
]
Output = Annotated[
    Path, typer.Option("--output", "-o", help="The file to write; for many, the folder.")
]
Channels = Annotated[
    str | None,
    typer.Option(help="Use only these, counted from 0 through all the files: 0,2 or 1-4."),
]
Raw = Annotated[
    str | None,
    typer.Option(metavar="ENCODING,RATE,CHANNELS", help="For files with no header: s16le,16000,4."),
]
Rate = Annotated[int | None, _written("--sample-rate", "In hertz. Default: the input's.")]
Depth = Annotated[audio.Depth | None, _written("--depth", "Of WAV, FLAC or AIFF. Default: 24.")]
BitRate = Annotated[int | None, _written("--bit-rate", "In kbit/s, of MP3, M4A or Opus.")]
_Suffix = Literal["wav", "flac", "aiff", "ogg", "opus", "mp3", "m4a"]
Format = Annotated[_Suffix | None, _written("--format", "Of a corpus's outputs. Default: wav.")]
TrackFormat = Annotated[_Suffix, _written("--format", "Of the tracks.")]
Speakers = Annotated[int | None, typer.Option(help="How many, if known.")]
Names = Annotated[
    str | None,
    typer.Option(help="Ann,Bob in the order in which they first speak, or talker2=Bob."),
]
Preset = Annotated[
    str | None, typer.Option(metavar="PRESET", help="Take only this USB array's raw channels.")
]
Report = Annotated[
    Path | None, typer.Option(metavar="FILE.html", help="Also write a page with players and plots.")
]
Force = Annotated[bool, typer.Option("--force", help="Replace an output that exists.")]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Run a corpus on this Dask cluster.")
]
ARRAY = typer.Option(metavar="NAME|FILE", help="A preset, or a table of x, y, z in metres.")
Array = Annotated[str | None, ARRAY]
Engine = Annotated[
    Literal["pyroomacoustics", "gpurir", "rays"] | None,
    typer.Option(help="For rooms. Default: pyroomacoustics; for any-array scenes the faster rays."),
]
Seed = Annotated[int, typer.Option(help="Decides everything random.")]
Dereverb = Annotated[bool, typer.Option(help="Remove reverberation before the beamformer.")]
Postfilter = Annotated[bool, typer.Option(help="Turn down the noise left after the beamformer.")]
Light = Annotated[bool, typer.Option("--light", help="A faster post-filter, which leaves more.")]
Enhancer = Annotated[
    Path | None, typer.Option("--model", help="A .keras file from tfspatial train enhancer.")
]
Level = Annotated[
    options.Level,
    typer.Option(help="natural raises a quiet talker a little; even brings all to the main one."),
]
Loudness = Annotated[
    float | None, typer.Option(metavar="LUFS", help="Set the loudness: -16 for a podcast.")
]
Strength = Annotated[
    float | None, typer.Option(metavar="DB", help="Turn noise down by no more than this.")
]


def job_array(array: str | None) -> str | Path | None:
    """Check `--array` once for a whole corpus, which is done again when a file of it changes."""
    from tfspatial.core.arrays import PRESETS, load_array

    if array:
        load_array(array)
    return Path(array).absolute() if array and array.lower() not in PRESETS else array


def reading(raw: str | None) -> dict[str, Any]:
    """A job's keywords for `--raw`. None by default, since a corpus's receipts record them."""
    return {} if raw is None else {"reading": audio.ReadOptions(raw)}


def writing(
    rate: int | None, depth: audio.Depth | None, bit_rate: int | None = None
) -> dict[str, Any]:
    """Likewise for `--sample-rate`, `--depth` and `--bit-rate`."""
    chosen = audio.WriteOptions(rate, depth, bit_rate)
    return {} if chosen == audio.WriteOptions() else {"writing": chosen}


def postfilter(wanted: bool, light: bool) -> bool | Literal["light"]:
    """The option that `--postfilter` and `--light` stand for."""
    if light and not wanted:
        raise InputError("--light chooses a post-filter: drop it, or --no-postfilter")
    return "light" if light else wanted


def parse_channels(text: str | None) -> list[int] | None:
    """`"0,2-4"` as `[0, 2, 3, 4]`."""
    if text is None:
        return None
    channels: dict[int, None] = {}
    for part in text.replace(",", " ").split() or [""]:
        found = re.fullmatch(r"([0-9]{1,4})(?:-([0-9]{1,4}))?", part)
        if not found or not (span := range(int(found[1]), int(found[2] or found[1]) + 1)):
            raise InputError(f"cannot read --channels {text!r}: write it like 0,2 or 1-4")
        channels |= dict.fromkeys(span)
    return list(channels)


def parse_names(text: str | None) -> list[str] | dict[str, str] | None:
    """`"Ann, Bob"` as a list, and `"talker2=Bob"` as a dict."""
    if text is None:
        return None
    parts = [[side.strip() for side in part.split("=", 1)] for part in text.split(",")]
    names: list[str] | dict[str, str] = [part[0] for part in parts]
    if "=" in text:
        names = {part[0]: part[1] for part in parts if len(part) == 2}
        if len(names) < len(parts):
            raise InputError(
                f"cannot read --names {text!r}: write Ann,Bob or talker1=Ann,talker2=Bob"
            )
    given_names(names)
    return names


def run_job(
    job: functools.partial[Any],
    inputs: list[Path],
    output: Path,
    *,
    force: bool,
    scheduler: str | None,
    format: str | None = None,
    suffix: str = ".wav",
    report: Path | None = None,
    cues: dict[str, float | None] | None = None,
) -> None:
    """Run a file-to-file job on one recording, or on each recording of a corpus."""
    from tfspatial.corpus.items import is_corpus
    from tfspatial.corpus.runner import process_corpus

    with TerminalReporter() as reporter:
        if not any(map(is_corpus, inputs)):
            if scheduler:
                raise InputError("--scheduler is for a corpus: give a folder or a manifest")
            if format and output.suffix.lower() != f".{format}":
                raise InputError(f"--format is for a corpus: end the output's name in .{format}")
            job(
                inputs,
                output,
                force=force,
                reporter=reporter,
                **({"report": report} if report else {}),
            )
            return
        if report:
            raise InputError(
                "--report is for one recording: drop it, or name that recording's files"
            )
        suffix = f".{format}" if format else suffix
        outcomes = process_corpus(
            job,
            inputs,
            output,
            suffix=suffix,
            cues=cues,
            force=force,
            scheduler=scheduler,
            reporter=reporter,
        )
        failed = [outcome for outcome in outcomes if outcome.error]
        skipped = sum(outcome.skipped for outcome in outcomes)
        written = len(outcomes) - skipped - len(failed)
        reporter.note(f"{written} written, {skipped} skipped as done, {len(failed)} failed")
        for outcome in failed:
            reporter.note(f"failed: {outcome.item.name}: {outcome.error}")
    if failed:
        raise typer.Exit(1)
