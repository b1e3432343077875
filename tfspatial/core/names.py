"""Speakers' names, and the file names made of them."""

import itertools
import ntpath
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence

from tfspatial.core.errors import InputError
from tfspatial.core.reporting import Reporter
from tfspatial.core.rttm import as_field
from tfspatial.core.turns import Turn, speakers_of

Names = Sequence[str] | Mapping[str, str] | None
_STEM_BYTES = 80  # of the 255 that most disks allow a name


def given_names(names: Names) -> list[str]:
    """Those that are not blank. Raises `InputError` if two could not be told apart."""
    if isinstance(names, str):
        raise InputError(f"the names are one text, {names!r}: give a list, or a dict by label")
    listed = dict.fromkeys(names.values()) if isinstance(names, Mapping) else names or ()
    if not all(isinstance(name, str) for name in listed):
        raise InputError(f"cannot use the names {names!r}: give each as text")
    check_distinct(given := [name for name in listed if name.strip()])
    return given


def check_distinct(speakers: Iterable[str]) -> None:
    """Refuse two speakers who would be one in an RTTM."""
    seen = set()
    for field in map(as_field, speakers):
        if field in seen:
            raise InputError(f"two speakers are called {field!r}: give each a name of their own")
        seen.add(field)


def named(turns: Sequence[Turn], names: Names, reporter: Reporter) -> list[Turn]:
    """`turns` under `names`: a list in the order in which people first speak, or a dict by label.

    Labels that a dict gives one name become one speaker.
    """
    if not names or not turns:
        return list(turns)
    labels = speakers_of(turns)
    pairs = names.items() if isinstance(names, Mapping) else zip(labels, names, strict=False)
    new = {label: name for label, name in pairs if label in labels and name.strip()}
    if unused := [name for name in given_names(names) if name not in new.values()]:
        reporter.note(f"nobody is named {', '.join(unused)}: the labels were {', '.join(labels)}")
    elif len(names) < len(labels) and not isinstance(names, Mapping):
        reporter.note(f"there are {len(labels)} speakers, and names for the first {len(names)}")
    for label in (label for label in labels if label not in new):
        taken = set(map(as_field, new.values()))
        new[label] = next(name for name in _numbered(label) if as_field(name) not in taken)
    return sorted({turn._replace(speaker=new[turn.speaker]) for turn in turns})


def file_stems(names: Iterable[str], taken: Iterable[str] = ()) -> dict[str, str]:
    """For each name, a stem that is plain on every system, and unlike the others in any case."""
    used, stems = set(map(_folded, taken)), {}
    for name in names:
        text = unicodedata.normalize("NFC", as_field(name))
        text = re.sub(r'[<>:"/\\|?*]', "_", "".join(filter(str.isprintable, text)))
        text = text.lstrip("._-~").encode()[:_STEM_BYTES].decode(errors="ignore").rstrip(".")
        text = f"_{text}" if ntpath.isreserved(text) else text or "speaker"
        stems[name] = next(stem for stem in _numbered(text) if _folded(stem) not in used)
        used.add(_folded(stems[name]))
    return stems


def _numbered(name: str) -> Iterable[str]:
    return itertools.chain([name], (f"{name}-{k}" for k in itertools.count(2)))


def _folded(stem: str) -> str:
    return unicodedata.normalize("NFKD", stem.upper().casefold())
