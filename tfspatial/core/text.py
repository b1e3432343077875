"""The one way in which users' text files are read."""

import csv
import io
import re
from pathlib import Path

from tfspatial.core.errors import InputError

_CONTROL = re.compile(
    r"\x1b\[[\d;]*m|[\x00-\x08\x0e-\x1f\u200b\ufeff]"
)  # left by terminals and exports


def read_text(path: Path) -> str:
    """UTF-8, without byte-order marks and other invisible characters."""
    try:
        return _CONTROL.sub("", path.read_text("utf-8-sig"))
    except FileNotFoundError:
        raise InputError(f"{path} does not exist: check the path") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text: save it as UTF-8") from None


def split_rows(text: str, delimiter: str) -> list[list[str]]:
    """The cells of each row that is not blank; or none, if the text is no such table."""
    try:
        rows = list(csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True))
    except csv.Error:
        return []
    return [[cell.strip() for cell in row] for row in rows if "".join(row).strip()]
