"""NIST's formats: RTTM for who spoke when, and UEM for what is scored."""

import math
import os
import re
from collections.abc import Iterable
from pathlib import Path

from tfspatial.core.atomic import atomic_path
from tfspatial.core.errors import InputError
from tfspatial.core.text import read_text
from tfspatial.core.turns import Turn

_MAX_S = 1e12  # a float holds the milliseconds up to here
_OTHER_RECORDS = re.compile(
    "SEGMENT|NOSCORE|NO_RT_METADATA|LEXEME|NON-LEX|NON-SPEECH|FILLER|EDIT|IP|SU|CB|A/P|SPKR-INFO"
)


def as_field(text: str) -> str:
    """`text` without the white space that would split it in two."""
    return "_".join(text.split()) or "_"


def write_rttm(path: str | os.PathLike[str], turns: Iterable[Turn], file_id: str) -> None:
    """Write one recording's turns."""
    lines = []
    for turn in turns:
        start, end = round(turn.start, 3), round(turn.end, 3)
        when, who = f"{start:.3f} {end - start:.3f}", as_field(turn.speaker)
        lines.append(f"SPEAKER {as_field(file_id)} 1 {when} <NA> <NA> {who} <NA> <NA>\n")
    with atomic_path(Path(path)) as partial:
        partial.write_text("".join(lines), "utf-8", "replace", newline="\n")


def read_rttm(path: str | os.PathLike[str]) -> dict[str, list[Turn]]:
    """Each file id's speaker turns, in order. Comments and other records are passed over."""
    lines = read_text(Path(path)).splitlines()
    recordings: dict[str, list[Turn]] = {}
    for number, line in enumerate(lines, 1):
        kind, *fields = line.split() or ["#"]
        if kind.startswith((";", "#")) or _OTHER_RECORDS.fullmatch(kind.upper()):
            continue
        start, duration = _times(fields[2:4])
        sound = len(fields) >= 7 and start >= 0 and duration >= 0
        # A name with a space in it would shift the fields, and two talkers could become one.
        if kind.upper() != "SPEAKER" or not sound or not _ends_well(fields[7:]):
            raise InputError(
                f"line {number} of {path} is no RTTM record: write SPEAKER FILE 1 START DURATION "
                "<NA> <NA> NAME <NA> <NA>, with no spaces inside a name"
            )
        if duration:
            recordings.setdefault(fields[0], []).append(Turn(start, start + duration, fields[6]))
    return {file_id: sorted(turns) for file_id, turns in recordings.items()}


def read_uem(path: str | os.PathLike[str]) -> dict[str, list[tuple[float, float]]]:
    """Each file id's stretches to score, as their starts and ends. Comments are passed over."""
    recordings: dict[str, list[tuple[float, float]]] = {}
    for number, line in enumerate(read_text(Path(path)).splitlines(), 1):
        if not (fields := re.split(r"(?:^|\s)[;#]", line)[0].split()):
            continue
        start, end = _times(fields[2:])
        if not 0 <= start <= end:
            raise InputError(
                f"line {number} of {path} is no UEM record: write FILE 1 START END, in seconds, "
                "with no spaces inside the name"
            )
        recordings.setdefault(fields[0], []).append((start, end))
    return recordings


def _times(fields: list[str]) -> tuple[float, float]:
    """Two fields as seconds, or else NaN."""
    try:
        first, second = (float(field.replace(",", ".")) for field in fields)
    except ValueError:
        return math.nan, math.nan
    return (first, second) if first + second < _MAX_S else (math.nan, math.nan)


def _ends_well(fields: list[str]) -> bool:
    """Whether only a confidence and a look-ahead time follow the speaker, or a comment."""
    tail = re.split("[;#]", " ".join(fields))[0].split()
    return len(tail) <= 2 and all(re.fullmatch(r"<?n/?a>?|[-\d.,e]+", x.lower()) for x in tail)


def turns_of(recordings: dict[str, list[Turn]], file_id: str, source: object) -> list[Turn]:
    """The turns of `file_id`, or those of the only recording, whatever it is called."""
    if len(recordings) <= 1:
        return next(iter(recordings.values()), [])
    if as_field(file_id) not in recordings:
        raise InputError(f"{source} holds several recordings, and none is {file_id}: rename one")
    return recordings[as_field(file_id)]
