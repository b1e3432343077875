"""The kinds of manifest, told apart by their suffixes."""

from collections import Counter
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

from tfspatial.audio.lhotse import write_recordings
from tfspatial.core.errors import InputError
from tfspatial.core.reporting import Reporter
from tfspatial.corpus import kaldi, lhotse, table
from tfspatial.corpus.rows import Row


class Kind(NamedTuple):
    """How to read a manifest, and how to list files by id in one like it, if that is done."""

    suffixes: tuple[str, ...]
    read: Callable[[Path, Reporter], list[Row]]
    write: Callable[[Path, Mapping[str, Path]], None] | None = None


_KINDS = (
    Kind((".csv", ".tsv", ".txt", ".lst", ".list"), table.read),
    Kind((".scp",), kaldi.read, kaldi.write),
    Kind((".jsonl", ".jsonl.gz", ".json", ".json.gz"), lhotse.read, write_recordings),
)


def kind_of(path: Path) -> Kind | None:
    """The kind of manifest that `path` is named as."""
    return next((kind for kind in _KINDS if path.name.lower().endswith(kind.suffixes)), None)


def read_manifest(path: Path, reporter: Reporter | None = None) -> list[Row]:
    """Read the rows. `reporter` hears of what is not used."""
    kind = kind_of(path) or _KINDS[0]
    rows = kind.read(path, reporter or Reporter())
    for name, count in Counter(row.id for row in dict.fromkeys(rows)).items():
        if kind.write and name and count > 1:
            raise InputError(f"{path} gives the id {name!r} to {count} recordings: rename them")
    return rows
