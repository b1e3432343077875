"""Rows of scores on the terminal, as CSV and as JSON."""

import csv
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from tfspatial.core.atomic import atomic_path
from tfspatial.core.errors import InputError

Row = Mapping[str, str | int | float | None]


class Scores(NamedTuple):
    """The rows of a table, one that sums them up, and what could not be scored."""

    rows: list[Row]
    summary: Row
    failures: list[str]


def check_table_name(path: Path) -> None:
    """Refuse a name that `write_table` has no format for."""
    if path.suffix.lower() not in (".csv", ".json"):
        raise InputError(f"cannot write {path}: end its name in .csv or .json")


def write_table(rows: Sequence[Row], path: Path, heads: Sequence[str] = ()) -> None:
    """Write JSON or CSV by the suffix. A missing score is `null`, or an empty cell."""
    check_table_name(path)
    with (
        atomic_path(path) as partial,
        partial.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file,
    ):
        if path.suffix.lower() == ".json":
            json.dump(rows, file, indent=2, allow_nan=False)
            return
        writer = csv.writer(file)
        writer.writerow(heads or rows[0])
        writer.writerows(map(_as_text, row.values()) for row in rows)


def _as_text(cell: object) -> object:
    """Keep a spreadsheet from reading a file name as a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(tuple("=+-@")) else cell


def means(rows: Sequence[Row]) -> Row:
    """Each score's mean over the rows that have it, with their count if some do not."""
    summary: dict[str, str] = {}
    for column in rows[0]:
        if values := [value for row in rows if isinstance(value := row[column], float)]:
            count = "" if len(values) == len(rows) else f" ({len(values)}/{len(rows)})"
            summary[column] = _format(fmean(values)) + count
    return {"estimate": "mean", **summary}


def format_table(rows: Sequence[Row], columns: Sequence[str]) -> str:
    """Plain aligned text."""
    shown = [[row.get(column, "") for column in columns] for row in rows]
    cells = [list(columns), *([_format(value) for value in row] for row in shown)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join(
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:], strict=True)])
        for row in cells
    )


def _format(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.3f}"
    return "-" if value is None else "".join(c if c.isprintable() else "?" for c in str(value))
