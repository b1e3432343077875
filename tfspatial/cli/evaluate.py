"""`tfspatial evaluate`."""

import contextlib
from pathlib import Path
from typing import Annotated, Any

import typer

from tfspatial.cli import shared
from tfspatial.cli.terminal import TerminalReporter
from tfspatial.core.atomic import claimed_file
from tfspatial.core.errors import InputError

_NO_PESQ = 'no PESQ: in the tfspatial checkout, run pip install ".[pesq]"'


def _for_rttm(text: str) -> Any:
    return typer.Option(help=text, rich_help_panel="For RTTM files")


def evaluate(
    estimates: Annotated[list[Path], typer.Argument(help="Files or folders to score.")],
    reference: Annotated[
        list[Path],
        typer.Option(
            "--reference", "-r", help="One file, one for each, or a folder of like names."
        ),
    ],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Also write a .csv or .json file.")
    ] = None,
    inputs: Annotated[
        list[Path] | None,
        typer.Option(
            "--input", "-i", help="The unprocessed audio, named likewise: adds the gains."
        ),
    ] = None,
    metrics: Annotated[
        str | None,
        typer.Option(help="Some of si_sdr,sdr,pesq,stoi,dnsmos. Default: all but dnsmos."),
    ] = None,
    channels: shared.Channels = None,
    reference_channel: Annotated[
        int | None, typer.Option(help="Of a multichannel reference.")
    ] = None,
    input_channel: Annotated[int, typer.Option(help="Of a multichannel input.")] = 0,
    collar: Annotated[
        float, _for_rttm("Seconds not scored at a boundary, both sides together: NIST's is 0.5.")
    ] = 0.25,
    skip_overlap: Annotated[bool, _for_rttm("Do not score overlapped speech.")] = False,
    uem: Annotated[Path | None, _for_rttm("Score only what this file, or folder, lists.")] = None,
    force: shared.Force = False,
) -> None:
    """Score audio or RTTM files against their references. Audio is aligned first."""
    from tfspatial.evaluation import files, pairing, rttms, tables
    from tfspatial.evaluation.metrics import metric_names

    turns, inputs = pairing.holds_turns(estimates[0]), inputs or []
    if inputs if turns else uem:
        raise InputError("--uem is for RTTM files, and --input for audio: drop it")
    suffixes = rttms.SUFFIXES if turns else files.SUFFIXES
    listed = pairing.list_estimates(estimates, suffixes)
    with contextlib.ExitStack() as stack:
        if output:
            tables.check_table_name(output)
            sources = [*estimates, *reference, *inputs, *filter(None, [uem])]
            stack.enter_context(claimed_file(output, sources, force=force))
        with TerminalReporter() as reporter:
            if turns:
                rows, summary, failures = rttms.score_rttms(
                    listed,
                    reference,
                    collar_s=collar,
                    skip_overlap=skip_overlap,
                    uem=rttms.read_uems(uem) if uem else None,
                    reporter=reporter,
                )
                remark = f"the collar is {collar:g} s in all: {collar / 2:g} s on each side"
            else:
                asked = (
                    metrics.lower().replace("-", "_").replace(",", " ").split() if metrics else None
                )
                names, picked = metric_names(asked), shared.parse_channels(channels)
                options = files.ScoreOptions(names, picked, reference_channel, input_channel)
                rows, summary, failures = files.score_files(
                    listed, reference, inputs, options, reporter
                )
                remark = "" if asked or "pesq" in names else _NO_PESQ
            if failures and not any(isinstance(x, float) for row in rows for x in row.values()):
                raise InputError(failures[0])
            for line in [*filter(None, [remark]), *(f"failed: {line}" for line in failures)]:
                reporter.note(line)
        shown = [*rows, summary] if len(rows) > 1 else rows
        print(tables.format_table(shown, [column for column in rows[0] if column != "reference"]))
        if output:
            tables.write_table(rows, output)
    if failures:
        raise typer.Exit(1)
