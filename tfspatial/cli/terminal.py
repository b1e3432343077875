"""What the command shows while it works."""

import contextlib
import faulthandler
import logging
import os
import sys
import time

from tfspatial.core.reporting import Reporter

_LOG_EVERY_S = 10  # how often a log, which cannot show a bar, gets a line of progress


def hide_chatter() -> None:
    """Silence what native libraries print. Python's own `sys.stderr` still reaches the user.

    TensorFlow writes its first lines before it reads its logging settings.
    """
    if os.environ.get("TFSPATIAL_VERBOSE"):
        return
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    logging.getLogger("tensorflow").addFilter(lambda record: record.levelno >= logging.ERROR)
    sys.stderr = open(os.dup(2), "w", 1, sys.stderr.encoding, "backslashreplace")  # noqa: SIM115
    faulthandler.enable(sys.stderr)  # a native crash must still say something
    with open(os.devnull, "wb") as nowhere:
        os.dup2(nowhere.fileno(), 2)


class TerminalReporter(Reporter, contextlib.AbstractContextManager["TerminalReporter"]):
    """Remarks as plain lines, and a progress bar, on standard error."""

    def __init__(self) -> None:
        from rich.console import Console
        from rich.progress import Progress

        self._console = Console(stderr=True)
        self._bar = Progress(console=self._console, transient=True, disable=not sys.stderr.isatty())
        self._task = self._bar.add_task("starting", total=None)
        self._stage, self._logged = "", time.monotonic()

    def __enter__(self) -> TerminalReporter:
        self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if not self._bar.disable:
            self._bar.stop()

    def note(self, line: str) -> None:
        self._console.out(line, highlight=False)

    def progress(self, stage: str, done: float, total: float | None) -> None:
        if stage != self._stage:
            self._bar.remove_task(self._task)
            self._task, self._stage = self._bar.add_task(stage, total=total), stage
            self._logged = time.monotonic()
        self._bar.update(self._task, completed=done)
        if self._bar.disable and time.monotonic() - self._logged > _LOG_EVERY_S:
            self._logged = time.monotonic()
            self.note(f"{stage}: {min(done / total, 1):.0%}" if total else f"{stage}: {done:.0f} s")
