"""Lhotse's recording manifests: JSON, or JSON lines, with or without gzip."""

import gzip
import json
import zlib
from pathlib import Path
from typing import Any

from tfspatial.core.errors import InputError
from tfspatial.core.reporting import Reporter
from tfspatial.core.text import read_text
from tfspatial.corpus.rows import Row, toolkit_path

_MAX_BYTES = 1 << 29  # unpacked: about two million recordings
_HEADER_FIELDS = {"sampling_rate", "num_samples", "duration"}  # the files themselves say these
_USED_FIELDS = {"id", "sources", "channel_ids", "transforms"}


def read(path: Path, reporter: Reporter) -> list[Row]:
    """Read the recordings. One that is no plain file gets an error, and nothing is ever run."""
    text = _unpacked(path) if path.suffix.lower() == ".gz" else read_text(path)
    records, at, decoder = [], 0, json.JSONDecoder()
    try:
        while (at := _next_value(text, at)) < len(text):
            value, at = decoder.raw_decode(text, at)
            records += value if isinstance(value, list) else [value]
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not JSON ({error}): write it again") from None
    rows = [_row(record, number, path) for number, record in enumerate(records, 1)]
    if ignored := {key for record in records for key in record} - _USED_FIELDS - _HEADER_FIELDS:
        reporter.note(f"{path}: ignored {', '.join(map(repr, sorted(ignored)))}")
    return rows


def _next_value(text: str, at: int) -> int:
    while text[at : at + 1].isspace():
        at += 1
    return at


def _unpacked(path: Path) -> str:
    try:
        with gzip.open(path) as file:
            if len(data := file.read(_MAX_BYTES)) < _MAX_BYTES:
                return data.decode("utf-8-sig")
    except gzip.BadGzipFile, EOFError, zlib.error, UnicodeDecodeError:
        raise InputError(f"{path} is no whole gzip file of UTF-8 text: write it again") from None
    raise InputError(f"{path} unpacks to over {_MAX_BYTES >> 20} MB: split it")


def _row(record: Any, number: int, manifest: Path) -> Row:
    try:
        name = str(record["id"])
        sources = sorted(record["sources"], key=lambda source: int(source["channels"][0]))
        kinds = {str(source["type"]) for source in sources} - {"file"}
        places = [] if kinds else [source["source"] for source in sources]
        held = [int(channel) for source in sources for channel in source["channels"]]
        picked = tuple(held.index(int(k)) for k in record.get("channel_ids") or sorted(held))
        changes = {str(step["name"]) for step in record.get("transforms") or ()} - {"Resample"}
        sound = name and sources and b"\0" not in "".join([name, *places]).encode()
    except LookupError, TypeError, ValueError, OverflowError:
        sound = False
    if not sound:
        raise InputError(
            f"entry {number} of {manifest} is no Lhotse recording: give a manifest of recordings, "
            "each with an id and sources, and not one of cuts or supervisions"
        )
    error = None
    if kinds:
        error = f"its source is a {min(kinds)!r}, which is never run or fetched: name a file"
    elif changes:
        error = f"its transform {min(changes)!r} cannot be applied: save the audio from Lhotse"
    inputs = tuple(toolkit_path(place, manifest) for place in places)
    channels = None if picked == tuple(range(len(held))) else picked
    return Row(inputs, name, name, channels=channels, synchronous=len(inputs) > 1, error=error)
