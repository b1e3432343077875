"""Kaldi's `wav.scp`: an id and a file on each line."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from tfspatial.core.atomic import atomic_path
from tfspatial.core.reporting import Reporter
from tfspatial.core.text import read_text
from tfspatial.corpus.rows import Row, toolkit_path

_NO_FILE = re.compile(r"^\||\|$|^-$|:\d+(\[.*\])?$")  # a command, standard input, or an archive


def read(path: Path, reporter: Reporter) -> list[Row]:
    """Read the entries. One that is a command gets an error, and nothing is ever run."""
    lines = (line.strip() for line in read_text(path).splitlines())
    rows = [_row(line, path) for line in lines if line and not line.startswith("#")]
    if (segments := path.with_name("segments")).exists():
        reporter.note(f"{segments} is not read: each recording is processed whole")
    return rows


def _row(line: str, manifest: Path) -> Row:
    name, *rest = line.split(maxsplit=1)
    if not rest or os.path.isfile(toolkit_path(line, manifest)):  # HTK's lists have no ids
        return Row((toolkit_path(line, manifest),))
    if _NO_FILE.search(entry := rest[0]):
        error = (
            f"{manifest} gives {entry!r}, which is a command or an archive, and commands are "
            "never run: name the sound file itself"
        )
        return Row((), name, name, error=error)
    whole = toolkit_path(re.sub(r"""^(["'])([^"']*)\1$""", r"\2", entry), manifest)
    each = tuple(toolkit_path(word, manifest) for word in entry.split())  # a file for each channel
    several = not os.path.exists(whole) and any(map(os.path.isfile, each))
    return Row(each if several else (whole,), name, name)


def write(path: Path, files: Mapping[str, Path]) -> None:
    """List `files` in the order of their ids' bytes, as Kaldi demands."""
    lines = sorted(os.fsencode(f"{name} {file}\n") for name, file in files.items())
    with atomic_path(path) as partial:
        partial.write_bytes(b"".join(lines))
