"""A table of microphone positions, as people type it or spreadsheets save it."""

import csv
import re
import unicodedata
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from tfspatial.core.errors import InputError
from tfspatial.core.geometry_code import as_table
from tfspatial.core.text import read_text

_MOST_CHARACTERS, _MOST_ROWS = 100_000, 1024
_SYMBOLS = {"mm": 1e-3, "cm": 1e-2, "m": 1.0, "in": 0.0254, "ft": 0.3048}
_NAMES = {"mm": "millimet(?:er|re)s?", "cm": "centimet(?:er|re)s?", "m": "met(?:er|re)s?"}
_NAMES |= {"in": "inch(?:es)?|\"|′′|''", "ft": "feet|foot"}
_UNITS = "|".join([*_NAMES.values(), *_SYMBOLS])
_NUMBER = re.compile(rf"([-+]?(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:e[-+]?\d+)?) ?({_UNITS})?", re.I | re.A)
_BRACKETED = re.compile(r"\((0[.,]\d+|\d+(?:\.\d+)?)\)")  # a spreadsheet's negative number
_SPREADSHEET_ERROR = re.compile(r"#(N/A|[A-Z/0]+[!?])")  # which is no comment
_OTHER_SYSTEM = re.compile(
    r"\b(az|azimuth|angle|theta|phi|radius|deg|degrees|[uμd]m|mils?|thou|yd|yards?|px|pixels)\b"
)


def read_geometry(path: Path) -> np.ndarray:
    """Return the positions in metres, one row for each channel, or raise `InputError`."""
    text = unicodedata.normalize("NFKC", read_text(path)).replace("−", "-").replace("–", "-")
    if len(text) > _MOST_CHARACTERS:
        raise InputError(f"{path} is too long for a geometry: give x, y and z of each microphone")
    text = as_table(text, path)
    lines = _SPREADSHEET_ERROR.sub("error", _BRACKETED.sub(r"-\1", text)).splitlines()
    # Semicolons and tabs come first, since commas may then be decimal marks.
    rows = max(([_split(line, mark) for line in lines] for mark in ";\t| ,"), key=_evidence)
    data = _data_lines(lines, rows)
    if not data:
        raise InputError(f"{path} holds no positions: give x, y and z in a row for each microphone")
    if len(data) > _MOST_ROWS:
        raise InputError(f"{path} has {len(data)} positions: give up to {_MOST_ROWS}")
    heads, table = _header(lines[: data[0]]), [rows[k] for k in data]
    size = max(map(len, table))
    columns = [[row[k] if k < len(row) else "" for row in table] for k in range(size)]
    axes, order = _columns(path, columns, heads)

    stated = _stated_unit(line for k, line in enumerate(lines) if not data[0] <= k <= data[-1])
    # A column of units gives each row its own.
    own = next((c for c in columns if all(re.fullmatch(_UNITS, cell.lower()) for cell in c)), None)

    points = np.zeros((len(table), len(axes)))
    for axis, (column, metres) in enumerate(axes):
        for row, cell in enumerate(column):
            if not (found := _NUMBER.fullmatch(cell)):
                raise InputError(
                    f"line {data[row] + 1} of {path} has {repr(cell) if cell else 'nothing'} for "
                    f"{'xyz'[axis]}: give every microphone the same coordinates, as numbers"
                )
            unit = _unit(found[2] or "") or metres or (own and _unit(own[row])) or stated
            points[row, axis] = float(found[1].replace(",", ".")) * unit
    return points[order]


def _unit(text: str) -> float | None:
    """In metres, the last unit that a heading names: "x in mm" is not in inches."""
    text = re.sub(r'^"(.*)"$', r"\1", text)  # a mark for inches stands alone
    for word in reversed(re.findall(r"[^\W\d_]+|\"|′′|''", text.lower())):
        for symbol, metres in _SYMBOLS.items():
            if word == symbol or re.fullmatch(_NAMES[symbol], word):
                return metres
    return None


def _stated_unit(lines: Iterable[str]) -> float:
    """The one unit that a title or comment states. In "a 65 mm ring" it is only part of a size."""
    text = re.sub(r"(\d[ -]?|from )[a-z]+|\"|''", " ", "\n".join(lines).lower())
    text = re.sub(r"(?<![:=(\[_])(?<![:=] )\bin\b(?! *$)", " ", text, flags=re.MULTILINE)
    units = {unit for word in _words(text).split() if (unit := _unit(word))}
    return units.pop() if len(units) == 1 else 1.0


def _split(line: str, mark: str) -> list[str]:
    line = re.sub(r"(?<=\S)\s+(#|//).*|[\[\]()]", "", line).strip(" ")
    if mark == " ":
        return re.sub(rf"(?<=\d)\s+(?=({_UNITS})\b)", "", line).split()
    cells = next(csv.reader([line], delimiter=mark, skipinitialspace=True), [])
    return [re.sub(r"(?<=\d)''$", "in", cell.strip()).strip("'") for cell in cells]


def _count(row: list[str]) -> int:
    return sum(bool(_NUMBER.fullmatch(cell)) for cell in row)


def _evidence(rows: list[list[str]]) -> tuple[int, int]:
    """The right delimiter gives the most rows of numbers, and leaves no number stuck to another."""
    found = [row for row in rows if _count(row) >= 2]
    stuck = sum(
        bool(re.search(r"\d", cell)) and not _NUMBER.fullmatch(cell)
        for row in found
        for cell in row
    )
    return len(found), -stuck


def _data_lines(lines: list[str], rows: list[list[str]]) -> list[int]:
    """The lines of microphones. One with a cell missing is among them, to be refused."""
    kept = [k for k, line in enumerate(lines) if not line.lstrip().startswith(("#", "%", "//"))]
    headers = {k for k, row in enumerate(rows) if {"x", "y"} <= set(map(_axis, row))}
    whole = [k for k in kept if _count(rows[k]) >= 2]
    if not whole:
        return []
    width = max(_count(rows[k]) for k in whole)
    top = min((k + 1 for k in headers if k < whole[-1]), default=None)
    if top is None:  # a title may hold numbers too, but among words
        top = next(k for k in whole if _count(rows[k]) >= min(width, len(rows[k]) - 1))

    def is_damaged(k: int) -> bool:
        filled = sum(bool(cell.strip("-: ")) for cell in rows[k])
        inside = _count(rows[k]) or (k < whole[-1] and filled >= width)
        return bool(inside) and len(rows[k]) >= width and k not in headers

    return [k for k in kept if k >= top and (_count(rows[k]) >= 2 or is_damaged(k))]


def _words(text: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[XYZ]\b)", " ", text).lower()))


def _axis(head: str) -> str | None:
    named = set(_words(head).split()) & set("xyz")
    return named.pop() if len(named) == 1 else None


def _header(lines: list[str]) -> list[str]:
    """The nearest line above the positions that names x and y, or else the nearest at all."""
    above = [line.lstrip("#% ") for line in reversed(lines) if _words(line)]
    for line in above:
        glued = re.sub(r"(?<!\s)\s*[(\[](\w+)[)\]]", r"_\1", line)  # a unit stays with its name
        for mark in ";\t|, ":
            if {"x", "y"} <= set(map(_axis, heads := _split(glued, mark))):
                return heads
    return above[:1]


def _columns(
    path: Path, columns: list[list[str]], heads: list[str]
) -> tuple[list[tuple[list[str], float | None]], np.ndarray]:
    """The columns of x, y and perhaps z, each with its unit in metres; and the rows' order."""
    named = {axis: k for k, head in enumerate(heads) if (axis := _axis(head))}
    numeric = [k for k, column in enumerate(columns) if _count(column)]
    counts = [k for k in numeric if _is_index(columns[k])]
    if {"x", "y"} <= set(named):
        # R and `#` headers leave out the name of the first column.
        shift = max(max(k for k, c in enumerate(columns) if any(c)) + 1 - len(heads), 0)
        shift *= not (0 in numeric and 0 not in counts)
        found = [(named[axis] + shift, heads[named[axis]]) for axis in "xyz" if axis in named]
        if max(k for k, _ in found) >= len(columns):
            raise InputError(f"{path} names more columns than its rows have: fill in each")
    else:
        if _OTHER_SYSTEM.search(_words(" ".join(heads))):
            raise InputError(f"{path} is not a table of x, y and z: convert it, in metres")
        if len(numeric) == 4 and numeric[0] in counts:
            del numeric[0]
        if len(numeric) > 3 or (len(numeric) == 3 and numeric[0] in counts):
            raise InputError(
                f"the columns of {path} could be read in two ways: name them in a first row, "
                "such as mic,x,y,z, and with decimal commas use semicolons"
            )
        found = [(k, "") for k in numeric]
    if _OTHER_SYSTEM.search(_words(" ".join(head for _, head in found))):
        raise InputError(f"{path} is not in metres, centimetres, millimetres or inches: convert it")
    index = [k for k in counts if k not in dict(found)]
    order = (
        np.argsort([int(cell) for cell in columns[index[-1]]])
        if index
        else np.arange(len(columns[0]))
    )
    return [(columns[k], _unit(head)) for k, head in found], order


def _is_index(column: list[str]) -> bool:
    """Whole numbers that count the rows, in any order. Microphones are not metres apart."""
    if not all(cell.isdecimal() and len(cell) < 10 for cell in column):
        return False
    numbers = sorted(map(int, column))
    return numbers == list(range(numbers[0], numbers[0] + len(numbers)))
