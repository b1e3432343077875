"""`tfspatial demo`."""

from pathlib import Path
from typing import Annotated

import typer

from tfspatial.cli import shared
from tfspatial.cli.terminal import TerminalReporter


def demo(
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder to fill.")] = Path(
        "demo"
    ),
    force: shared.Force = False,
) -> None:
    """Run all four jobs on synthetic speech in simulated rooms."""
    from tfspatial.demo import run_demo

    with TerminalReporter() as reporter:
        for line in run_demo(output, force, reporter):
            print(line, flush=True)
