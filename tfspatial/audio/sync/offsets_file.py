"""The table of offsets: a row for each file, or for each unbroken piece of one."""

import csv
import os
import re
import unicodedata
from collections.abc import Mapping
from pathlib import Path

from tfspatial.audio.sync.timeline import Piece, Placement
from tfspatial.core.atomic import atomic_path
from tfspatial.core.errors import InputError
from tfspatial.core.text import read_text

_HEADS = {  # by the first word of a column's name
    "file": ("file", "filename", "path", "device", "track", "name"),
    "offset": ("offset", "start", "delay"),
    "from": ("from",),
    "drift": ("drift",),
}
_SECONDS = {"": 1.0, "s": 1.0, "sec": 1.0, "secs": 1.0, "seconds": 1.0, "ms": 1e-3, "ppm": 1.0}
_NUMBER = re.compile(
    r"([-+]?)((?:\d{1,4}:){0,2})"  # the sign, and any hours and minutes
    r"((?:\d{1,20}(?:[.,]\d{0,30})?|[.,]\d{1,30})(?:e[-+]?\d\d?)?) ?([a-z]*)"
)
_THOUSANDS = re.compile(r"\D?[1-9]\d{0,2},\d{3}\b")  # or a decimal comma


def write_offsets(path: Path, placements: Mapping[Path, Placement]) -> None:
    """Write a CSV that names the files from its own folder."""
    with (
        atomic_path(path) as partial,
        partial.open("w", encoding="utf-8", errors="replace", newline="") as file,
    ):
        writer = csv.writer(file)
        writer.writerow(["file", "offset_s", "from_s", "drift_ppm"])
        for source, placement in placements.items():
            name = os.path.relpath(source, path.parent)
            name = name if name[0].isalnum() or name[0] == "." else f"./{name}"  # and no formula
            for piece in placement.pieces:
                numbers = piece.at_s, piece.start_s, placement.drift_ppm
                writer.writerow([name, *(f"{number:z.6f}" for number in numbers)])


def read_offsets(path: Path) -> dict[str, Placement]:
    """Each file's placement, by the name that the table gives it."""
    lines = read_text(path).splitlines()
    # Semicolons and tabs come first, since commas may then be decimal marks.
    readings = {mark: [_split(line, mark) for line in lines] for mark in ";\t|, "}
    rows = readings[mark := max(readings, key=lambda mark: _evidence(readings[mark]))]
    top = next((k for k, row in enumerate(rows) if {"file", "offset"} <= set(_columns(row))), -1)
    heads = rows[top] if top >= 0 else ["file", "offset"]
    columns, files = _columns(heads), dict[str, list[tuple[float, ...]]]()
    for name, (_, unit) in columns.items():
        if name != "file" and unit not in _SECONDS:
            raise InputError(f"{path} gives the {name} in {unit!r}: convert it to seconds")
    for line, row in enumerate(rows[top + 1 :], top + 2):
        if not any(row) or row == heads or row[0].startswith("#"):
            continue
        where = f"line {line} of {path}"
        if any(row[len(heads) :]):
            raise InputError(f"{where} has too many cells: name the columns, as file,offset_s")
        cells = {name: (row + [""] * len(heads))[k] for name, (k, _) in columns.items()}
        if not cells["file"]:
            raise InputError(f"{where} names no file: name one in each row")
        numbers = []
        for name in ("from", "offset", "drift"):
            cell = cells.get(name) or ("" if name == "offset" else "0")
            if (number := parse_seconds(cell, columns.get(name, (0, ""))[1])) is None:
                raise InputError(f"{where} has {cell!r} as its {name}: give a number, as 1.5")
            if mark != ";" and _THOUSANDS.match(cell):
                raise InputError(f"{cell!r} in {where} could be read in two ways: use a point")
            numbers.append(number)
        files.setdefault(cells["file"], []).append(tuple(numbers))
    if not files:
        raise InputError(f"{path} holds no offsets: give a file and its start in each row")
    return {
        name: _placement(sorted(set(found)), f"{name} in {path}") for name, found in files.items()
    }


def parse_seconds(text: str, unit: str = "") -> float | None:
    """Seconds from `1.5`, `1,5`, `1500 ms` or `0:01.5`, or `None`. `unit` is for a bare number."""
    text = unicodedata.normalize("NFKC", text).replace("−", "-").strip().lower()
    if not (found := _NUMBER.fullmatch(text)) or (unit := found[4] or unit) not in _SECONDS:
        return None
    seconds = 0.0
    for part in [*found[2].split(":")[:-1], found[3].replace(",", ".")]:
        seconds = 60 * seconds + float(part)
    return seconds * _SECONDS[unit] * (-1 if found[1] == "-" else 1)


def _split(line: str, mark: str) -> list[str]:
    try:
        cells = next(csv.reader([line.strip(" ")], delimiter=mark, skipinitialspace=True), [])
    except csv.Error:
        return []
    return [cell.strip() for cell in cells]


def _evidence(rows: list[list[str]]) -> int:
    return sum(any(parse_seconds(cell) is not None for cell in row) for row in rows if row[1:])


def _columns(heads: list[str]) -> dict[str, tuple[int, str]]:
    """Where each column is, and the unit in its name. Of two names, the earlier in `_HEADS`."""
    words = [re.findall(r"[a-z]+", head.lower()) or [""] for head in heads]
    return {
        name: (k, "".join(word for word in own[1:] if word not in ("time", "in")))
        for name, spellings in _HEADS.items()
        for spelling in reversed(spellings)
        for k, own in enumerate(words)
        if own[0] == spelling
    }


def _placement(rows: list[tuple[float, ...]], what: str) -> Placement:
    starts, offsets, drifts = zip(*rows, strict=True)
    if (
        starts[0]
        or len(set(starts)) < len(rows)
        or list(offsets) != sorted(offsets)
        or len(set(drifts)) > 1
    ):
        raise InputError(
            f"the rows of {what} contradict each other: give one row, or one for each piece, "
            "with a from_s that rises from 0 and the same drift"
        )
    return Placement(tuple(map(Piece, starts, offsets, strict=True)), drifts[0])
