"""What a folder or a manifest says of one recording."""

import os
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Row:
    """One recording.

    Attributes:
        inputs: Its files.
        name: What to call its output, if not after its first file.
        id: The manifest's id for it, if any.
        part: The start and end to use, in seconds. The end may be open.
        cues: Fields of a `Region`, and their values.
        channels: Those that belong to it, if not all, counted through all its files.
        synchronous: Whether its files are known to start together, on one clock.
        error: Why it cannot be used. The other rows still can.
    """

    inputs: tuple[Path, ...]
    name: str = ""
    id: str = ""
    part: tuple[float, float | None] | None = None
    cues: tuple[tuple[str, float | str], ...] = ()
    channels: tuple[int, ...] | None = None
    synchronous: bool = False
    error: str | None = None


def toolkit_path(text: str, manifest: Path) -> Path:
    """Kaldi and Lhotse start from the working folder. Failing that, the manifest's serves."""
    given = os.path.expanduser(text)
    beside = os.path.join(manifest.parent, given)
    return Path(beside if not os.path.exists(given) and os.path.exists(beside) else given)
