"""The recordings of a corpus, each with an output of its own."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from tfspatial.audio.reader import RAW_SUFFIXES
from tfspatial.audio.reader import SUFFIXES as AUDIO_SUFFIXES
from tfspatial.core.errors import InputError
from tfspatial.core.reporting import Reporter
from tfspatial.core.rttm import as_field
from tfspatial.corpus import folder, manifest
from tfspatial.corpus.receipts import RECEIPTS
from tfspatial.corpus.rows import Row


@dataclass(frozen=True)
class Item:
    """One recording.

    Attributes:
        row: What its source says of it.
        name: Its output's path within the output folder.
        source: The folder or manifest that it came from.
        prefix: The subfolder for that source's outputs.
    """

    row: Row
    name: Path
    source: Path
    prefix: Path

    @property
    def inputs(self) -> tuple[Path, ...]:
        """Its files."""
        return self.row.inputs

    @property
    def default_id(self) -> str:
        """The id that a job gives its files and output, when told none."""
        return as_field(self.inputs[0].stem if len(self.inputs) == 1 else self.name.stem)

    @property
    def file_id(self) -> str:
        """What an RTTM or a manifest calls it."""
        if self.row.id:
            return as_field(_without(self.row.id, ".rttm"))
        return as_field(self.name.stem) if self.row.part else self.default_id


def is_corpus(path: Path) -> bool:
    """Whether `path` is a folder or a manifest, and not a recording."""
    return path.is_dir() or (manifest.kind_of(path) is not None and path.is_file())


def list_items(
    sources: Sequence[Path], output: Path, suffix: str, reporter: Reporter
) -> list[Item]:
    """The recordings of folders and manifests, named as they are there but for `suffix`."""
    if output.exists() and not output.is_dir():
        raise InputError(f"{output} is a file: a corpus needs a folder as its output")
    if not output.exists() and output.suffix.lower() in {suffix, *AUDIO_SUFFIXES}:
        raise InputError(
            f"{output} looks like a file, but a corpus gives one for each recording: name a "
            "folder, or list the files themselves if they are devices at one event"
        )
    found: list[Item] = []
    for source in sources:
        if not is_corpus(source):
            cause = "is no folder or manifest" if source.exists() else "does not exist"
            raise InputError(f"{source} {cause}: give only folders and manifests, or only files")
        if source.is_dir():
            rows = folder.read(source, output, reporter)
        else:
            rows = manifest.read_manifest(source, reporter)
        if not rows:
            raise InputError(f"{source} holds no recordings: check the path")
        prefix = Path(_title(source.resolve()) if len(sources) > 1 else "")
        for row in rows:
            row = replace(row, inputs=tuple(path.absolute() for path in row.inputs))
            found.append(Item(row, prefix / _name(row, source), source.absolute(), prefix))
    found = _kept_apart(list({(item.row, item.name): item for item in found}.values()), suffix)
    inputs = {path.resolve() for item in found for path in item.inputs}
    for item in found:
        if (output / item.name).resolve() in inputs:
            raise InputError(f"{output / item.name} is also an input: choose another folder")
    return found


def _title(source: Path) -> str:
    """Kaldi's lists are all called `wav.scp`, and differ in their folders."""
    return (
        source.parent.name if source.name == "wav.scp" else Path(_without(source.name, ".gz")).stem
    )


def _name(row: Row, source: Path) -> Path:
    name = Path(row.name)
    if not row.name:
        home, name = Path(os.path.abspath(source.parent)), Path(os.path.abspath(row.inputs[0]))
        name = name.relative_to(home) if name.is_relative_to(home) else name
    # Whatever a manifest says, an output stays inside the output folder, and off the receipts.
    parts = [p for p in name.parts if p not in ("..", name.anchor) and not p.startswith(RECEIPTS)]
    name = Path(*parts or [row.inputs[0].stem if row.inputs else "_"])
    if row.part and not row.name:
        times = ("end" if t is None else f"{t:.3f}".rstrip("0").rstrip(".") for t in row.part)
        return name.parent / f"{name.stem}_{'-'.join(times)}{name.suffix}"
    return name


def _without(name: str, *suffixes: str) -> str:
    stem, suffix = os.path.splitext(name)
    return stem if suffix.lower() in suffixes else name


def _kept_apart(items: list[Item], suffix: str) -> list[Item]:
    """`a.flac` gives `a.wav`, unless another input would too: then `a.flac.wav`, or a number."""
    known = *AUDIO_SUFFIXES, *RAW_SUFFIXES
    stems = [
        _without(str(item.name), *known, *(path.suffix.lower() for path in item.inputs))
        for item in items
    ]
    uses = Counter(stem.casefold() for stem in stems)
    taken: Counter[str] = Counter()
    named = []
    for item, stem in zip(items, stems, strict=True):
        if uses[stem.casefold()] > 1 and item.name.suffix != suffix:
            stem = str(item.name)
        unique = stem
        while unique.casefold() in taken:  # some disks ignore case
            taken[stem.casefold()] += 1
            unique = f"{stem}-{taken[stem.casefold()]}"
        taken[unique.casefold()] += 1
        named.append(replace(item, name=Path(unique + suffix)))
    return named
