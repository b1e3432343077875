"""Starts that the user knows already, as numbers or as a table."""

import os
import unicodedata
from collections.abc import Mapping, Sequence
from itertools import takewhile
from operator import eq
from pathlib import Path, PurePosixPath

import numpy as np

from tfspatial.audio.sync.drift import MAX_DRIFT
from tfspatial.audio.sync.offsets_file import read_offsets
from tfspatial.audio.sync.timeline import Piece, Placement
from tfspatial.core.errors import InputError

Offsets = (
    Sequence[float]
    | Mapping[str, float | Placement]
    | Mapping[Path, float | Placement]
    | str
    | os.PathLike[str]
    | None
)

_LATEST_S = 86400.0  # after the first start
_MOST_PPM = 10 * MAX_DRIFT * 1e6


def offset_files(offsets: Offsets) -> list[Path]:
    """The table that `offsets` names, if it does, which no output may replace."""
    return [Path(offsets)] if isinstance(offsets, str | os.PathLike) else []


def known_placements(offsets: Offsets, inputs: list[Path], used: list[Path]) -> list[Placement]:
    """Where those of the `inputs` that are `used` lie, with the earliest at 0."""
    given: list[float | Placement]
    if isinstance(offsets, str | os.PathLike):
        table = read_offsets(Path(offsets))
        given = [table[name] for name in _names(used, list(table), Path(offsets).parent, offsets)]
    elif isinstance(offsets, Mapping):
        named = {str(name): start for name, start in offsets.items()}
        given = [named[name] for name in _names(used, list(named), Path(), "offsets")]
    elif offsets is None or len(offsets) != len(inputs):
        raise InputError(f"--offsets needs {len(inputs)} starts, one for each file in turn")
    else:
        given = [start for path, start in zip(inputs, offsets, strict=True) if path in used]
    placements = [
        x if isinstance(x, Placement) else Placement((Piece(0.0, float(x)),)) for x in given
    ]
    zero = min(placement.pieces[0].at_s for placement in placements)
    for path, placement in zip(used, placements, strict=True):
        if not all(
            abs(piece.at_s - zero) + piece.start_s <= _LATEST_S for piece in placement.pieces
        ):
            raise InputError(f"{path} would not start within a day of the first file: give seconds")
        if not abs(placement.drift_ppm) <= _MOST_PPM:
            raise InputError(f"the drift of {path} is beyond {_MOST_PPM:.0f} ppm: correct it")
    return [
        Placement(tuple(Piece(p.start_s, p.at_s - zero) for p in x.pieces), x.drift_ppm)
        for x in placements
    ]


def _names(paths: list[Path], names: list[str], home: Path, source: object) -> list[str]:
    """What each file is called among `names`: its path from `home`, or the most of its end."""

    def similarity(path: Path, name: str) -> float:
        if os.path.abspath(home / name) == os.path.abspath(path):
            return np.inf
        given, own = _folded(name), _folded(str(path.absolute()))
        if len(given.parts) > 1 and os.path.isfile(home / name):  # a namesake in another folder
            return np.inf if os.path.samefile(home / name, path) else 0
        common = sum(takewhile(bool, map(eq, given.parts[::-1], own.parts[::-1], strict=False)))
        return common or 0.5 * (given.name == own.stem)

    found: list[str] = []
    for path in paths:
        scores = [similarity(path, name) for name in names]
        if not (best := max(scores, default=0)):
            raise InputError(f"{source} gives no start for {path}: add one")
        if scores.count(best) > 1 or (name := names[scores.index(best)]) in found:
            raise InputError(f"{source} does not tell {path} from its namesake: give whole paths")
        found.append(name)
    return found


def _folded(name: str) -> PurePosixPath:
    return PurePosixPath(unicodedata.normalize("NFKC", name).casefold().replace("\\", "/"))
