"""`tfspatial locate`."""

from pathlib import Path
from typing import Annotated

import typer

from tfspatial.cli import shared
from tfspatial.cli.terminal import TerminalReporter


def locate(
    inputs: Annotated[list[Path], typer.Argument(help="The files of one recording.")],
    array: Annotated[str, shared.ARRAY],
    channels: shared.Channels = None,
    raw: shared.Raw = None,
) -> None:
    """List the directions that hold speech, for extract's --azimuth."""
    from tfspatial.extraction.locating import locate_files

    with TerminalReporter() as reporter:
        found = locate_files(
            inputs,
            array=array,
            channels=shared.parse_channels(channels),
            reporter=reporter,
            **shared.reading(raw),
        )
        if not found:
            reporter.note("no direction holds speech")
        elif found[0].mirror_deg is not None:
            reporter.note(
                "a line of microphones cannot tell front from back: either azimuth will do"
            )
    for direction in found:
        print(f"azimuth {direction}: {direction.speech_s:.1f} s of speech")
