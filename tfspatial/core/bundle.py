"""An output of many files, in a folder that may also hold the user's own.

The files are built aside and moved in together. A hidden list of their digests tells the next run
which files are its to remove.
"""

import contextlib
import hashlib
import json
import shutil
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from tfspatial.core.atomic import check_output_file, claimed_folder
from tfspatial.core.errors import InputError, WriteError, failed_writes
from tfspatial.core.reporting import Reporter

_LIST = ".tfspatial-files.json"


def digest(path: Path) -> str:
    """The SHA-256 of a file's content."""
    with path.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()


def members(folder: Path) -> dict[Path, str]:
    """What is left of the bundle in `folder`, with the digest that each file had when written."""
    try:
        listed = json.loads((folder / _LIST).read_bytes()).items()
    except OSError, ValueError, AttributeError:
        return {}
    paths = {folder / name: content for name, content in listed if ".." not in Path(name).parts}
    return {p: content for p, content in paths.items() if p.is_relative_to(folder) and p.is_file()}


@contextlib.contextmanager
def bundle(
    folder: Path, expected: Iterable[str], inputs: Sequence[Path], reporter: Reporter, force: bool
) -> Iterator[Path]:
    """Claim `folder`, and yield an empty one whose files are moved into it if all goes well.

    The names that are `expected` are checked at once, and all before any is moved. The parent of
    the folder that is yielded is free for scratch files.
    """
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file: name a folder to write into")
    for path in [*(folder / name for name in expected), *members(folder)]:
        check_output_file(path, inputs, force=force)
    with claimed_folder(folder) as scratch, failed_writes(folder, scratch):
        (staged := scratch / "new").mkdir()
        try:
            yield staged
        except WriteError as error:
            raise WriteError(error.errno, str(error).replace(str(staged), str(folder))) from error
        _move_in(staged, folder, inputs, reporter, force)


def _move_in(
    staged: Path, folder: Path, inputs: Sequence[Path], reporter: Reporter, force: bool
) -> None:
    files = sorted(path for path in staged.rglob("*") if path.is_file())
    new, old = (
        {path.relative_to(staged).as_posix(): digest(path) for path in files},
        members(folder),
    )
    for path in [*(folder / name for name in new), *old]:
        check_output_file(path, inputs, force=force)
    (staged / _LIST).write_text(json.dumps(new, indent=0))
    stale = {path for path in old if path.relative_to(folder).as_posix() not in new}
    edited = {path for path in stale if digest(path) != old[path]}
    for path in old.keys() - edited:  # first, so that two runs' files never lie together
        path.unlink()
    for inner in {path.parent for path in stale} - {folder}:
        with contextlib.suppress(OSError):
            inner.rmdir()
    for name in [_LIST, *new]:
        (folder / name).parent.mkdir(exist_ok=True)
        shutil.move(staged / name, folder / name)
    if removed := len(stale - edited):
        reporter.note(f"removed {removed} file{'s' * (removed > 1)} that only an earlier run made")
    for path in sorted(edited):
        reporter.note(f"kept {path}, which is from an earlier run and was changed since")
