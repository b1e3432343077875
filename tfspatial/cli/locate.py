"""`tfspatial locate`."""

from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Any

import typer

from tfspatial.cli import shared
from tfspatial.cli.terminal import TerminalReporter
from tfspatial.core.errors import InputError

_PICTURES = (".png", ".svg", ".pdf")
_NOBODY = "no direction holds speech"
_MIRRORED = "a line of microphones cannot tell front from back: either azimuth will do"


def _written(text: str, *names: str) -> Any:
    return typer.Option(*names, help=text, rich_help_panel="With --over-time")


def locate(
    inputs: Annotated[list[Path], typer.Argument(help="The files of one recording.")],
    array: Annotated[str, shared.ARRAY],
    over_time: Annotated[
        bool, typer.Option("--over-time", help="Give each talker's direction at each moment.")
    ] = False,
    channels: shared.Channels = None,
    raw: shared.Raw = None,
    output: Annotated[
        Path | None, _written("Write the table to this .csv or .json.", "--output", "-o")
    ] = None,
    plot: Annotated[Path | None, _written("Draw it in this .png, .svg or .pdf.", "--plot")] = None,
    force: shared.Force = False,
) -> None:
    """List the directions that hold speech, for extract's --azimuth."""
    from tfspatial.extraction.locating import locate_files

    options = {"array": array, "channels": shared.parse_channels(channels), **shared.reading(raw)}
    if over_time:
        _over_time(inputs, options, output, plot, force)
        return
    if output or plot:
        raise InputError("--output and --plot are for directions over time: add --over-time")
    with TerminalReporter() as reporter:
        found = locate_files(inputs, reporter=reporter, **options)
        if not found:
            reporter.note(_NOBODY)
        elif found[0].mirror_deg is not None:
            reporter.note(_MIRRORED)
    for direction in found:
        print(f"azimuth {direction}: {direction.speech_s:.1f} s of speech")


def _over_time(
    inputs: list[Path], options: dict[str, Any], output: Path | None, plot: Path | None, force: bool
) -> None:
    from tfspatial.core import geometry
    from tfspatial.core.arrays import load_array
    from tfspatial.core.atomic import atomic_path, claimed_file
    from tfspatial.evaluation import tables
    from tfspatial.extraction.tracking import track_files
    from tfspatial.extraction.trajectory_file import HEADS, as_rows

    if output:
        tables.check_table_name(output)
    if plot and plot.suffix.lower() not in _PICTURES:
        raise InputError(f"cannot write {plot}: end its name in {' or '.join(_PICTURES)}")
    with ExitStack() as claims, TerminalReporter() as reporter:
        for path in filter(None, (output, plot)):
            claims.enter_context(claimed_file(path, [*inputs, Path(options["array"])], force=force))
        ways = track_files(inputs, reporter=reporter, **options)
        if not ways:
            reporter.note(_NOBODY)
        elif geometry.line_axis_deg(load_array(options["array"]).positions_m) is not None:
            reporter.note(_MIRRORED)
        rows = as_rows(ways)
        if output:
            tables.write_table(rows, output, HEADS)
        if plot:
            from tfspatial.evaluation.plots import trajectories

            with atomic_path(plot) as partial:
                trajectories(ways).savefig(partial, format=plot.suffix[1:].lower(), dpi=170)
    if rows and not output:
        cells = [{head: str(cell) for head, cell in row.items()} for row in rows]
        print(tables.format_table(cells, HEADS))
