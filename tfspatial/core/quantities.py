"""A table's columns of numbers: a time, the part of a recording to use, and the region."""

import math
import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from tfspatial.core.errors import InputError

_SAMPLES = 0.0  # in place of a unit's size, which only the file knows
_TIME = {
    "s|secs?|seconds?|h*mmss": 1.0,
    "ms|msecs?|milliseconds?": 1e-3,
    "min|mins|minutes?": 60.0,
    "samples?": _SAMPLES,
}
_ANGLE = {"°|deg|degs|degrees?": 1.0, "rad|radians?": 180 / math.pi}
_LENGTH = {"m|meters?|metres?": 1.0, "cm": 0.01, "mm": 1e-3, "ft|feet": 0.3048}
_OF_PART, _OF_TALKER = "(?:seg|segment|clip|utt|time|t)?", "(?:target|source|src|speaker|talker)?"
# Each quantity's headings, without case, spaces or punctuation; and the units that may follow.
_QUANTITIES = {
    "time_s": ("(?:frame|video)?(?:t|ts|pts|time|times|timestamp|start)|(?=sec)", _TIME),
    "start_s": (f"{_OF_PART}(?:start|begin|beg|onset|from)(?:time)?|tmin", _TIME),
    "end_s": (f"{_OF_PART}(?:end|stop|to)(?:time)?|tmax", _TIME),
    "duration_s": (f"{_OF_PART}(?:duration|dur|length)", _TIME),
    "offset_s": ("offset(?:time)?", _TIME),
    "azimuth_deg": (f"{_OF_TALKER}(?:azimuth|azim|azi|az|angle|doa|direction)(?:angle)?", _ANGLE),
    "distance_m": (f"{_OF_TALKER}(?:distance|dist|range)", _LENGTH),
}
_OF_RECORDING = tuple(name for name in _QUANTITIES if name != "time_s")
_TABLE = re.compile(r".+\.(csv|tsv|txt)", re.IGNORECASE)  # in place of an azimuth
_VALUE = re.compile(
    r"(?P<clock>(?:\d{1,4}:){0,2})(?P<number>[-+]?(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:e[-+]?\d+)?)"
    r"\s*(?P<unit>[a-z°]*)"
)
_THOUSANDS = re.compile(r"[1-9]\d{0,2}([., '])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d+)?")
_TWO_WAYS = re.compile(r"[1-9]\d{0,2}([.,])\d{3}")  # one and a half, or fifteen hundred
_BLANKS = {"", "-", "na", "n/a", "#n/a", "<na>", "nan", "none", "null"}
_OTHER_UNIT = 100  # a part this many times its stated duration is not in seconds
_AGREE_S = 0.1  # how far a rounded duration may lie from the end less the start


class _Column(NamedTuple):
    at: int
    head: str
    unit: str


class Quantities:
    """The columns under `heads`, by position, that hold the `wanted` quantities.

    `rows` are the cells below, and `decimal_comma` says that a comma never groups thousands.
    """

    def __init__(
        self,
        heads: Mapping[int, str],
        rows: Sequence[Sequence[str]],
        decimal_comma: bool,
        wanted: Sequence[str] = _OF_RECORDING,
    ) -> None:
        self._decimal_comma = decimal_comma
        self._columns: dict[str, _Column] = {}
        for name in wanted:
            spellings, units = _QUANTITIES[name]
            pattern = re.compile(f"(?:{spellings})(?:in)?({'|'.join(units)})?")
            found = [
                _Column(at, head, match[1] or "")
                for at, head in heads.items()
                if (match := pattern.fullmatch(re.sub(r"[\W_]", "", head)))
                # Without a unit, `start` may as well be a date, and `direction` a word.
                and (match[1] or any(_holds(name, _cell(row, at)) for row in rows))
            ]
            if found:
                self._columns[name] = min(found, key=lambda column: not column.unit)
        start = self._columns.get("start_s")
        if offset := self._columns.pop("offset_s", None):
            if start and "onset" in start.head:
                self._columns.setdefault("end_s", offset)
            elif "duration_s" in self._columns:
                self._columns.setdefault("start_s", offset)
        if "start_s" not in self._columns:  # a duration alone only describes the file
            self._columns.pop("duration_s", None)

    @property
    def used(self) -> set[int]:
        """Their positions."""
        return {column.at for column in self._columns.values()}

    def cues(
        self, row: Sequence[str], resolve: Callable[[str], str]
    ) -> tuple[tuple[str, float | str], ...]:
        """The fields of a `Region` that `row` gives. The azimuth may be a file, to `resolve`."""
        column = self._columns.get("azimuth_deg")
        file = row[column.at] if column and _TABLE.fullmatch(_cell(row, column.at)) else None
        values = {
            "azimuth_deg": resolve(file) if file else self.value(row, "azimuth_deg"),
            "distance_m": self.value(row, "distance_m"),
        }
        return tuple((name, value) for name, value in values.items() if value is not None)

    def value(self, row: Sequence[str], name: str) -> float | None:
        """A quantity in the unit of its name, unless the row lacks it or counts in samples."""
        found = self._read(row, name)
        return found[0] * found[1] if found and found[1] != _SAMPLES else None

    def part(
        self, row: Sequence[str], sample_rate: Callable[[], int]
    ) -> tuple[float, float | None] | None:
        """The start and end that `row` gives, in seconds."""
        start, end, duration = (
            value and value[0] * (value[1] or 1 / sample_rate())
            for value in (self._read(row, name) for name in ("start_s", "end_s", "duration_s"))
        )
        start = start or 0.0
        if end is None:
            end = duration and start + duration
        elif duration and end - start > _OTHER_UNIT * duration:
            # SpeechBrain counts `start` and `stop` in samples, beside a duration in seconds.
            start, end = start / sample_rate(), end / sample_rate()
            if abs(end - start - duration) > _AGREE_S:
                raise InputError(
                    "its start and end do not fit its duration: put their unit in the headings, "
                    "as start_s, start_ms or start_sample"
                )
        return (start, end) if start or end is not None else None

    def _read(self, row: Sequence[str], name: str) -> tuple[float, float] | None:
        """The number, and the size of its unit."""
        column = self._columns.get(name)
        if not column or (text := _cell(row, column.at)) in _BLANKS:
            return None
        units = _QUANTITIES[name][1]
        if match := _VALUE.fullmatch(text):
            unit = match["unit"] or column.unit
            sizes = [size for spelt, size in units.items() if not unit or re.fullmatch(spelt, unit)]
            number = float(match["number"].replace(",", "."))
            if match["clock"]:
                whole = reversed(match["clock"].split(":")[:-1])
                number += sum(int(count) * 60**power for power, count in enumerate(whole, 1))
                sizes = [1.0] if units is _TIME else []
            elif self._is_doubtful(match["number"], in_samples=sizes == [_SAMPLES]):
                raise InputError(
                    f"{text!r} under {column.head!r} could be read two ways: write it with no "
                    "mark between thousands, and a point before any decimals"
                )
            if sizes and math.isfinite(number):
                return number, sizes[0]
        raise InputError(f"cannot read {text!r} under {column.head!r}: write a number, like 12.5")

    def _is_doubtful(self, number: str, in_samples: bool) -> bool:
        """Whether its one mark could group thousands. Samples have no decimals."""
        found = _TWO_WAYS.fullmatch(number)
        return bool(found and (in_samples or (found[1] == "," and not self._decimal_comma)))


def is_number(text: str) -> bool:
    """Whether a cell is one, with or without a unit."""
    return bool(_VALUE.fullmatch(_cell([text], 0)))


def _holds(name: str, text: str) -> bool:
    return is_number(text) or (name == "azimuth_deg" and bool(_TABLE.fullmatch(text)))


def _cell(row: Sequence[str], at: int) -> str:
    """In lower case and plain digits, without marks between thousands that leave no doubt."""
    text = unicodedata.normalize("NFKC", row[at] if at < len(row) else "").lower()
    grouped = _THOUSANDS.fullmatch(text := text.replace("\N{MINUS SIGN}", "-"))
    return text.replace(grouped[1], "") if grouped and not _TWO_WAYS.fullmatch(text) else text
