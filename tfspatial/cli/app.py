"""The `tfspatial` command."""

import atexit
import ctypes
import gc
import os
import platform
import signal
import sys
from typing import Annotated

import typer

import tfspatial
from tfspatial.cli import (
    demo,
    diarize,
    enhance,
    evaluate,
    export,
    extract,
    locate,
    separate,
    simulate,
    sync,
    terminal,
    train,
)
from tfspatial.core.errors import InputError, describe

_M_ARENA_MAX = -8

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for command in (
    enhance.enhance,
    extract.extract,
    diarize.diarize,
    separate.separate,
    sync.sync,
    locate.locate,
    simulate.simulate,
    train.train,
    evaluate.evaluate,
    export.export,
    demo.demo,
):
    app.command()(command)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"tfspatial {tfspatial.__version__}")
        raise typer.Exit


@app.callback()
def _root(
    context: typer.Context,
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Speech processing that uses where sound comes from."""
    if context.invoked_subcommand != "train":
        os.environ["KERAS_BACKEND"] = "tensorflow"  # whatever the user's other work is set to


def main() -> None:
    """Run the command. Bad input ends it with one line and a status of 1."""
    for name in ("SIGTERM", "SIGHUP"):  # unwind as for Ctrl-C, so that nothing is left behind
        if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) == signal.SIG_DFL:
            signal.signal(getattr(signal, name), lambda number, _: sys.exit(128 + number))
    if platform.libc_ver()[0] == "glibc":  # a heap for each of TensorFlow's threads costs 100 MB
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)
    # Searching TensorFlow's million objects for cycles costs over a second at start, and at exit.
    gc.set_threshold(100_000, 50, 100)
    atexit.register(gc.freeze)
    terminal.hide_chatter()
    run(sys.argv[1:])


def run(words: list[str]) -> None:
    """The command, without the settings that last as long as the process. It ends in `sys.exit`."""
    try:
        app(words, prog_name="tfspatial")
    except (InputError, OSError) as error:
        sys.exit(f"error: {describe(error)}")
