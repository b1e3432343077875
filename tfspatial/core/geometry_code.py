"""Positions pasted from NumPy, Python, MATLAB or JSON, rewritten as a table. Nothing is run."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tfspatial.core.errors import InputError

_NUMBER = r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?"
_COMMENT = re.compile(r"(?:#|%|//).*")
_COMMENT_LINE = re.compile(r"^[ \t]*(?:#|//).*", re.MULTILINE)
_FENCE = re.compile(r"^```\w*$", re.MULTILINE)
_SCALAR = re.compile(r"\b(?:np|numpy)\.(?:float|int)\d*\(([^()]*)\)")  # as NumPy prints one
_CALL = re.compile(r"\b(?:\w{1,9}\.)?(?:as)?(?:array|tensor|matrix|constant)\(")
_OPTION = re.compile(r",\s*(?:dtype|shape|device)\s*=\s*(?:\([^()]*\)|[\w.'\":]+)")
_ROW = re.compile(r"[\[(]([^\[\]()]*)[\])]")
_NESTED = re.compile(r"[\[(]\s*[\[(]\s*[-+.\d]")
_MATLAB = re.compile(r"\s*(\w+\s*=\s*)?\[([^\[\];\n]*[;\n][^\[\]]*)\]([^\[\]\n]*)\s*")
_AFTER = re.compile(rf"[\]),]*(\.T|')?(?:([*/])({_NUMBER}))?\)*(\.T)?;?")

Record = dict[str, Any]


def as_table(text: str, path: Path) -> str:
    """`text` with a line for each microphone, if it is code. Any other text is kept."""
    text = _FENCE.sub("", text)
    code = _OPTION.sub("", _CALL.sub("(", _SCALAR.sub(r"\1", _COMMENT.sub("", text))))
    if re.match(r'\s*(\[\s*)?\{|\s*\[\s*\[\s*"', code):
        return _from_json(_COMMENT_LINE.sub("", text), " ".join(_COMMENT_LINE.findall(text)), path)
    if matlab := _MATLAB.fullmatch(code):
        before, after = matlab[1] or "", matlab[3]
        rows = [row for row in re.split(r"[;\n]", matlab[2]) if row.strip()]
    elif nested := _NESTED.search(code):
        before, pieces = code[: nested.start()], _ROW.split(code[nested.start() :])
        rows, after = pieces[1::2], pieces[-1]
        if (pieces[0].replace("[", "") + "".join(pieces[2:-1:2])).strip(
            " \t\r\n,()"
        ) or _ROW.search(before):
            rows = []
    else:
        return text
    cells = [row.replace(",", " ").split() for row in rows]
    ending = _AFTER.fullmatch("".join(after.split()))
    if (
        not ending
        or re.search(r"[-*/][\s(\[]*$", before)
        or not all(cells)
        or len({len(row) for row in cells}) != 1
        or not all(re.fullmatch(_NUMBER, cell) for row in cells for cell in row)
        or (ending[3] and not float(ending[3]))
    ):
        raise InputError(
            f"{path} is not one list of positions: give [x, y, z] for each microphone, as numbers"
        )
    if ending[1] or ending[4]:
        cells = list(map(list, zip(*cells, strict=True)))
    if len(cells[0]) > 3 >= len(cells):
        raise InputError(f"{path} seems to have a column for each microphone: add .T after it")
    title = " ".join([before, *_COMMENT.findall(text)])  # which may name the unit
    if ending[3]:
        factor = float(ending[3]) if ending[2] == "*" else 1 / float(ending[3])
        title, cells = "", [[repr(float(cell) * factor) for cell in row] for row in cells]
    return _table(title, cells)


def _table(title: str, rows: list[list[Any]]) -> str:
    lines = ("\t".join(" ".join(str(cell).split()) for cell in row) for row in rows)
    return "\n".join([" ".join(["#", *title.split()]), *lines])


def _from_json(text: str, title: str, path: Path) -> str:
    try:
        found = list(_tables(json.loads(text), title))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not JSON ({error}): mend it, or give a table") from None
    if len(found) != 1:
        raise InputError(
            f"{path} holds {len(found) or 'no'} lists of positions: "
            "give one, with [x, y, z] for each microphone"
        )
    title, records = found[0]
    heads = list(dict.fromkeys(head for record in records for head in record))
    return _table(title, [heads, *([record.get(h, "") for h in heads] for record in records)])


def _tables(value: Any, title: str) -> Iterator[tuple[str, list[Record]]]:
    """Each list of points in a document, with the names above it, which may give the unit."""
    if not isinstance(value, dict | list):
        return
    members: dict[Any, Any] = dict(enumerate(value)) if isinstance(value, list) else value
    title += "".join(f" unit={v}" for k, v in members.items() if "unit" in str(k).lower())
    members = {k: v for k, v in members.items() if isinstance(v, dict | list)}
    points = [_point(member) for member in members.values()]
    if {"x", "y"} <= set(members) and len({(type(v), len(v)) for v in members.values()}) == 1:
        columns = (v.values() if isinstance(v, dict) else v for v in members.values())
        yield title, [dict(zip(members, row, strict=True)) for row in zip(*columns, strict=True)]
    elif len(points) > 1 and (all(points) or (isinstance(value, list) and any(points))):
        yield title, [point or {"x": "?", "y": "?"} for point in points]
    else:
        for name, member in members.items():
            yield from _tables(member, f"{title} {name}")


def _point(value: dict[str, Any] | list[Any]) -> Record | None:
    """One microphone's columns, from `[x, y, z]`, `{"x": …}`, or an object that holds either."""
    members = value.values() if isinstance(value, dict) else value
    inner = [member for member in members if isinstance(member, dict | list)]
    if isinstance(value, list):
        return None if inner or len(value) not in (2, 3) else dict(zip("xyz", value, strict=False))
    flat = {name: member for name, member in value.items() if not isinstance(member, dict | list)}
    if {"x", "y"} <= {name.lower()[:1] for name in flat}:
        return flat
    if len(inner) == 1 and (point := _point(inner[0])):
        (name,) = value.keys() - flat.keys()
        return flat | {f"{name} {axis}": number for axis, number in point.items()}
    return None
