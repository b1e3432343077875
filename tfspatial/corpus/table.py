"""A table of recordings: one a row, with one path for each device."""

import functools
import os
import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from tfspatial.audio.reader import RAW_SUFFIXES, SUFFIXES, AudioFile, is_sound
from tfspatial.core.errors import InputError
from tfspatial.core.quantities import Quantities
from tfspatial.core.reporting import Reporter
from tfspatial.core.text import read_text, split_rows
from tfspatial.corpus.rows import Row

Cells = list[str]

# Headings, in order of preference.
_NAME_HEADS = ("output", "name", "id")
_ID_HEADS = ("id", r"(file|rec|reco|recording|utt|utterance|session)[ _-]?id|uri", "name", "output")
_NOT_A_DEVICE = re.compile("ref|clean|target|output")


def read(path: Path, reporter: Reporter) -> list[Row]:
    """Read the rows. Relative paths start from the table's folder."""

    @functools.cache
    def resolve(cell: str) -> str:
        given = os.path.join(path.parent, os.path.expanduser(cell))
        slashed = os.path.join(path.parent, cell.replace("\\", "/"))
        return slashed if "\\" in cell and not os.path.exists(given) else given

    @functools.cache
    def is_audio(cell: str) -> bool:
        suffix = os.path.splitext(cell)[1].lower()
        known = suffix in SUFFIXES or suffix in RAW_SUFFIXES
        return known or (os.path.isfile(resolve(cell)) and is_sound(Path(resolve(cell))))

    heads, rows, delimiter = _layout(path, is_audio, lambda cell: os.path.isfile(resolve(cell)))
    devices = {k for row in rows for k, cell in enumerate(row) if is_audio(cell)}
    name_at, id_at = (_find(spellings, heads, devices) for spellings in (_NAME_HEADS, _ID_HEADS))
    devices -= {name_at, id_at}
    for k in devices:
        if len(devices) > 1 and _NOT_A_DEVICE.search(heads.get(k, "")):
            raise InputError(
                f"{path} has audio in the column {heads[k]!r}, which would be taken for another "
                "device: remove or rename that column"
            )
    others = {k: head for k, head in heads.items() if k not in devices}
    quantities = Quantities(others, rows, decimal_comma=delimiter == ";")
    filled = {k for row in rows for k, cell in enumerate(row) if cell}
    if ignored := sorted(filled - devices - quantities.used - {name_at, id_at}):
        names = (repr(heads[k]) if heads.get(k) else f"column {k + 1}" for k in ignored)
        reporter.note(f"{path}: ignored {', '.join(names)}")

    found = []
    for cells in rows:
        at = dict(enumerate(cells))
        inputs = tuple(Path(resolve(cell)) for k, cell in at.items() if k in devices and cell)
        row = Row(inputs, at.get(name_at, ""), at.get(id_at, ""))
        if not inputs:
            reporter.note(f"{path}: ignored the row {', '.join(cells)!r}, which names no file")
        elif quantities.used and any(cells[len(heads) :]):
            error = "its row has more cells than there are headings: write decimals with a point"
            found.append(replace(row, error=error))
        else:
            found.append(_with_quantities(row, cells, quantities, resolve))
    return found


def _with_quantities(
    row: Row, cells: Cells, quantities: Quantities, resolve: Callable[[str], str]
) -> Row:
    try:
        part = quantities.part(cells, lambda: AudioFile.open(row.inputs[0]).sample_rate)
        return replace(row, part=part, cues=quantities.cues(cells, resolve))
    except InputError as error:
        return replace(row, error=str(error))


def _find(spellings: tuple[str, ...], heads: dict[int, str], devices: set[int]) -> int:
    """The column with the first of `spellings`, unless it is the only one with audio; or −1."""
    found = (k for spelt in spellings for k, head in heads.items() if re.fullmatch(spelt, head))
    return next((k for k in found if devices != {k}), -1)


def _layout(
    path: Path, is_audio: Callable[[str], bool], exists: Callable[[str], bool]
) -> tuple[dict[int, str], list[Cells], str]:
    """The headings by position, the rows below them without comments, and the delimiter."""
    text = read_text(path)

    def evidence(delimiter: str) -> tuple[int, int, int]:
        cells = [cell for row in split_rows(text, delimiter) for cell in row if is_audio(cell)]
        return sum(map(exists, cells)), len(cells), -sum(map(len, cells))

    # Paths may hold any delimiter, or be whole lines: the right reading finds the most files.
    delimiter = max([*(mark for mark in "\t,;|" if mark in text), "\x1f"], key=evidence)
    rows = [
        row
        for row in split_rows(
            text, delimiter
        )  # a comment that names no file may still be the header
        if not (row[0].startswith("#") and any(map(is_audio, row))) or exists(row[0])
    ]
    first = next((n for n, row in enumerate(rows) if any(map(is_audio, row))), None)
    if first is None:
        raise InputError(f"{path} names no audio file: list one recording's files in each row")
    above = [[cell.lower().lstrip("# ") for cell in row] for row in reversed(rows[:first])]
    # A title is narrower than the header, and a row without a file has numbers.
    heads = max(above, key=lambda row: sum(cell[:1].isalpha() for cell in row), default=[])
    rows = [
        row
        for row in rows[first:]
        if [cell.lower() for cell in row] != heads
        and (any(map(is_audio, row)) or not row[0].startswith("#"))
    ]
    return dict(enumerate(heads)), rows, delimiter
