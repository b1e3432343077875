"""Tables of times and directions."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from tfspatial.core.errors import InputError
from tfspatial.core.quantities import Quantities, is_number
from tfspatial.core.text import read_text, split_rows
from tfspatial.core.trajectory import Trajectory

_COLUMNS = "time_s", "azimuth_deg"
HEADS = "talker", *_COLUMNS
_COMMENT = re.compile(r"#(?!n/a|[\w/]+[!?]$)", re.IGNORECASE)  # and no spreadsheet's error
_WHO = re.compile(r"(talker|speaker|person|face|track)[ _-]?(id)?")


def as_rows(trajectories: Sequence[Trajectory]) -> list[dict[str, str | float]]:
    """A table of several talkers. The rows of any one of them can be read back."""
    return [
        dict(zip(HEADS, (f"talker{k}", round(time, 1), round(azimuth, 1) % 360), strict=True))
        for k, one in enumerate(trajectories, 1)
        for time, azimuth in zip(one.times_s.tolist(), one.azimuth_deg.tolist(), strict=True)
    ]


def read_trajectory(path: str | os.PathLike[str]) -> Trajectory:
    """Read a table with the columns `time_s` and `azimuth_deg`, or of just those two numbers.

    A row without an azimuth, as when a camera loses sight of the talker, is passed over.
    """
    text = read_text(Path(path))
    try:
        return _parsed(text)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _parsed(text: str) -> Trajectory:
    def is_point(row: list[str]) -> bool:
        return sum(map(is_number, row)) >= len(_COLUMNS) and not _COMMENT.match(row[0])

    # A comma may be a decimal mark, so the others go first.
    tables = {mark: split_rows(text, mark) for mark in "\t;|, "}
    mark = max(tables, key=lambda mark: sum(map(is_point, tables[mark])) * (mark != " " or 0.5))
    rows = [[cell.lower() for cell in row if cell or mark != " "] for row in tables[mark]]
    first = next((n for n, row in enumerate(rows) if is_point(row)), len(rows))
    above = [[cell.lstrip("# ") for cell in row if cell != "#"] for row in reversed(rows[:first])]
    rows = [row for row in rows[first:] if not _COMMENT.match(row[0])]
    filled = sorted({k for row in rows for k, cell in enumerate(row) if cell})
    headings = [dict(enumerate(row)) for row in above]
    if len(filled) == len(_COLUMNS) and not any(len(list(filter(None, x))) == 2 for x in above):
        headings.append(dict(zip(filled, _COLUMNS, strict=True)))
    for heads in headings:
        columns = Quantities(heads, rows, decimal_comma=mark != ",", wanted=_COLUMNS)
        if len(columns.used) == len(_COLUMNS):
            break
    else:
        raise InputError("found no times and directions: give the columns time_s and azimuth_deg")
    rows = [row for row in rows if row != list(heads.values())]
    if filled[-1] > max(heads):
        raise InputError("a row has more cells than there are headings: write decimals as 1.5")
    for at, head in heads.items():
        if _WHO.fullmatch(head) and len({row[at] for row in rows if row[at:] and row[at]}) > 1:
            raise InputError(f"the column {head!r} names several: keep the rows of one")
    found = [[columns.value(row, name) for name in _COLUMNS] for row in rows]
    points = [(time, azimuth) for time, azimuth in found if azimuth is not None]
    if any(time is None for time, _ in points):
        raise InputError("a row has a direction but no time: give it one, in seconds")
    return Trajectory([time or 0 for time, _ in points], [azimuth for _, azimuth in points])
