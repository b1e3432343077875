"""Which file on disk is the reference, or the input, of which estimate."""

from collections import defaultdict
from collections.abc import Container, Sequence
from pathlib import Path
from typing import NamedTuple

from tfspatial.audio.reader import audio_files
from tfspatial.core.errors import InputError


class Estimate(NamedTuple):
    """A file to score, and the file or folder by which the user named it."""

    path: Path
    source: Path

    @property
    def name(self) -> Path:
        """Its path within that folder, without the suffix."""
        inside = self.path.relative_to(self.source) if self.source.is_dir() else self.path.name
        return Path(inside).with_suffix("")


def holds_turns(estimate: Path) -> bool:
    """Whether `estimate` is an RTTM file, or a folder with some."""
    return bool(audio_files(estimate, [".rttm"])) or estimate.suffix.lower() == ".rttm"


def files_in(source: Path, suffixes: Container[str]) -> list[Path]:
    """A folder's files with `suffixes`, or else `source` itself."""
    if not (found := audio_files(source, suffixes) if source.is_dir() else [source]):
        raise InputError(f"{source} holds nothing to score: check the path")
    return found


def list_estimates(sources: Sequence[Path], suffixes: Container[str]) -> list[Estimate]:
    """The files that `sources` name or hold."""
    return [Estimate(path, source) for source in sources for path in files_in(source, suffixes)]


def partners(
    estimates: Sequence[Estimate], given: Sequence[Path], suffixes: Container[str], role: str
) -> list[list[Path]]:
    """For each estimate, the files of `given` that could be its `role`, such as its reference.

    One file serves all, as many go in order, and a folder goes by name.
    """
    if len(given) == 1 and given[0].is_dir():
        by_name = defaultdict(list)
        for other in list_estimates(given, suffixes):
            by_name[other.name].append(other.path)
        return [by_name[estimate.name] for estimate in estimates]
    if len(given) not in (1, len(estimates)):
        raise InputError(
            f"{len(estimates)} estimates have {len(given)} {role}s: give one, or one for each"
        )
    return [[given[k % len(given)]] for k in range(len(estimates))]


def only_partner(estimate: Estimate, found: Sequence[Path], role: str) -> Path:
    """The one among an estimate's `partners`."""
    if len(found) != 1:
        raise InputError(f"{len(found)} {role}s are named like {estimate.path}: it needs one")
    return found[0]


def is_whole_corpus(estimates: Sequence[Estimate]) -> bool:
    """Whether the estimates answer for every reference. One file that is named alone does not."""
    return len(estimates) > 1 or estimates[0].source.is_dir()
