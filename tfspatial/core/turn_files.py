"""Turns as a file: an RTTM, Audacity's labels, or WebVTT."""

import html
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

from tfspatial.core.atomic import atomic_path
from tfspatial.core.errors import InputError, check_choice
from tfspatial.core.rttm import write_rttm
from tfspatial.core.turns import Turn

TurnFormat = Literal["rttm", "audacity", "vtt"]
SUFFIXES: dict[TurnFormat, str] = {"rttm": ".rttm", "audacity": ".txt", "vtt": ".vtt"}


def format_of(path: Path, asked: TurnFormat | None) -> TurnFormat:
    """The format to write. Raises `InputError` if the suffix of `path` does not suit it."""
    suffix = path.suffix.lower()
    check_choice("format", format := asked or ("vtt" if suffix == ".vtt" else "rttm"), TurnFormat)
    if suffix != SUFFIXES[format] and (suffix, format) != (".txt", "rttm"):
        raise InputError(f"cannot write {path}: end its name in {SUFFIXES[format]}")
    return format


def write_turns(
    path: str | os.PathLike[str],
    turns: Iterable[Turn],
    format: TurnFormat | None = None,
    *,
    file_id: str | None = None,
) -> None:
    """Write one recording's turns.

    Args:
        path: The file to write.
        turns: Who spoke when.
        format: `"rttm"`, `"audacity"` for a `.txt` of labels, or `"vtt"`. By default a `.vtt`
            is WebVTT, and a `.rttm` or `.txt` is an RTTM.
        file_id: An RTTM's name for the recording. Default: the file's own.
    """
    format = format_of(path := Path(path), format)
    if format == "rttm":
        return write_rttm(path, turns, file_id or path.stem)
    lines = ["WEBVTT\n"] if format == "vtt" else []
    for start, end, speaker in sorted(turns):
        name = " ".join(speaker.split()) or "_"
        if format == "audacity":
            lines.append(f"{start:.6f}\t{end:.6f}\t{name}\n")
        elif _stamp(start) != _stamp(end):
            name = html.escape(name, quote=False)
            lines.append(f"\n{_stamp(start)} --> {_stamp(end)}\n<v {name}>{name}</v>\n")
    with atomic_path(path) as partial:
        partial.write_text("".join(lines), "utf-8", "replace", newline="\n")


def _stamp(seconds: float) -> str:
    minutes, milliseconds = divmod(round(1000 * seconds), 60_000)
    return f"{minutes // 60:02}:{minutes % 60:02}:{milliseconds / 1000:06.3f}"
