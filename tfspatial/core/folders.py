"""The files in a folder, also those behind links."""

import os
from collections import deque
from collections.abc import Callable, Iterator
from pathlib import Path


def is_hidden(path: Path) -> bool:
    """Whether its name starts with a dot."""
    return path.name.startswith(".")


def walk(folder: Path, skip: Callable[[Path], bool] = is_hidden) -> Iterator[Path]:
    """All that is no folder, at any depth, less the files and folders to `skip`.

    A folder is entered once, under its own name rather than a link's, and never through a link
    that leads above `folder`. One that may not be listed is given as if it were a file.
    """
    seen, waiting = set(folder.resolve().parents), deque([folder])
    while waiting:
        here = waiting.popleft()
        if (real := here.resolve()) in seen:
            continue
        seen.add(real)
        try:
            paths = sorted(here.iterdir())
        except PermissionError:
            yield here
            continue
        for path in paths:
            if skip(path):
                continue
            if not os.path.isdir(path):
                yield path
            elif path.is_symlink():
                waiting.append(path)
            else:
                waiting.appendleft(path)
