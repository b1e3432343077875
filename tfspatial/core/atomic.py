"""Outputs that appear whole or not at all, and that one run at a time may write.

An output is built in a hidden folder beside it. The run holds a lock on a file in that folder,
which the system releases however the run ends: a folder that can be locked is a killed run's.
"""

import contextlib
import hashlib
import os
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextvars import ContextVar
from pathlib import Path
from typing import BinaryIO

from tfspatial.core.errors import InputError, failed_writes

if sys.platform == "win32":
    import msvcrt
else:
    import fcntl

PARTIAL_PREFIX = ".tfspatial-partial-"
_FOLDER_CLAIM, _LOCK = ".tfspatial-claim", "lock"
_held: ContextVar[frozenset[Path]] = ContextVar("held", default=frozenset())


def _check_output(output: Path, inputs: Iterable[Path] = (), *, force: bool = False) -> None:
    if output.exists():
        if any(source.exists() and output.samefile(source) for source in inputs):
            raise InputError(f"{output} is also an input: choose another output")
        if not force:
            raise InputError(f"{output} exists: choose another output, or pass --force")
    folder = next(folder for folder in output.absolute().parents if folder.exists())
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise InputError(f"cannot write into {folder}: choose another output")


def check_output_file(output: Path, inputs: Iterable[Path] = (), *, force: bool = False) -> None:
    """Refuse an output file that would replace a folder, an input, or without `force` a file."""
    if output.is_dir():
        raise InputError(f"{output} is a folder: name a file to write")
    _check_output(output, inputs, force=force)


def _check_saved_model(output: Path, inputs: Iterable[Path] = (), *, force: bool = False) -> None:
    """Refuse a folder that holds anything but a SavedModel, which `force` would destroy."""
    parts = {"saved_model.pb", "fingerprint.pb", "variables", "assets"}
    if is_empty_folder(output):
        force = True
    elif output.exists() and not (
        (output / "saved_model.pb").is_file() and {p.name for p in output.iterdir()} <= parts
    ):
        raise InputError(f"{output} exists and is not just a SavedModel: choose a new folder")
    _check_output(output, inputs, force=force)


def is_empty_folder(path: Path, but: str = "") -> bool:
    """Whether it is a folder with nothing in it but the name `but`, or what a killed write left."""
    return path.is_dir() and all(
        p.name in (but, _FOLDER_CLAIM) or p.name.startswith(PARTIAL_PREFIX) for p in path.iterdir()
    )


@contextlib.contextmanager
def claimed_file(
    output: Path, inputs: Iterable[Path] = (), *, force: bool = False
) -> Iterator[None]:
    """`check_output_file`, then keep other runs from `output` until the block ends."""
    check_output_file(output, inputs, force=force)
    with claimed(output):
        check_output_file(output, force=force)  # another run may just have finished it
        yield


@contextlib.contextmanager
def claimed_saved_model(
    output: Path, inputs: Iterable[Path] = (), *, force: bool = False
) -> Iterator[None]:
    """Likewise for the folder of a SavedModel."""
    _check_saved_model(output, inputs, force=force)
    with claimed(output):
        _check_saved_model(output, force=force)
        yield


def claimed(output: Path) -> contextlib.AbstractContextManager[Path]:
    """Keep other runs from `output`, or raise `InputError` if one has it. Claims may be nested.

    Gives a hidden folder on the same disk, which is removed whatever happens.
    """
    target = output.resolve()
    digest = hashlib.sha256(os.fsencode(target.name)).hexdigest()[:16]
    return _holding(target.parent / (PARTIAL_PREFIX + digest), output)


def claimed_folder(folder: Path) -> contextlib.AbstractContextManager[Path]:
    """Likewise for a folder that is filled bit by bit, whose parent need not be writable."""
    return _holding(folder.resolve() / _FOLDER_CLAIM, folder)


@contextlib.contextmanager
def _holding(folder: Path, name: Path) -> Iterator[Path]:
    if folder in (held := _held.get()):
        yield folder
        return
    new_parents = [parent for parent in folder.parents if not parent.exists()]
    with contextlib.ExitStack() as undo:
        undo.callback(_remove_if_empty, new_parents)
        with failed_writes(name):
            lock = _lock(folder)
        if lock is None:
            raise InputError(
                f"another run is writing {name}: wait for it, or choose another output"
            )
        undo.callback(_release, folder, lock)
        _empty(folder)
        undo.callback(_held.reset, _held.set(held | {folder}))
        yield folder


def clear_partials(folder: Path) -> None:
    """Remove what killed runs left in `folder`, at any depth. Runs that are alive keep theirs."""
    for partial in list(folder.rglob(f"{PARTIAL_PREFIX}*/")):
        with contextlib.suppress(PermissionError):  # another user's
            if partial.exists() and (lock := _lock(partial)):
                _release(partial, lock)


def _lock(folder: Path) -> BinaryIO | None:
    """Make the folder and lock it, unless another run has."""
    while True:
        folder.mkdir(parents=True, exist_ok=True)
        with contextlib.ExitStack() as undo, contextlib.suppress(FileNotFoundError):
            undo.callback(_remove_if_empty, [folder])
            lock = undo.enter_context((folder / _LOCK).open("ab"))
            try:
                if sys.platform == "win32":
                    msvcrt.locking(lock.fileno(), msvcrt.LK_NBLCK, 1)
                else:
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError, PermissionError:
                return None
            except OSError:  # some network disks have no locks, and must still be written to
                pass
            # The run before may have removed the file after it was opened here.
            if os.path.samestat(os.fstat(lock.fileno()), (folder / _LOCK).stat()):
                undo.pop_all()
                return lock


def _release(folder: Path, lock: BinaryIO) -> None:
    with lock:
        _empty(folder)
        if sys.platform == "win32":  # which removes no file that is open
            lock.close()
        with contextlib.suppress(OSError):
            (folder / _LOCK).unlink()  # last, since the next run may then begin
    _remove_if_empty([folder])


def _empty(folder: Path) -> None:
    for path in folder.glob("*/"):
        shutil.rmtree(path, ignore_errors=True)
    for path in folder.glob("*"):
        if path.name != _LOCK and not path.is_dir():
            path.unlink()


def _remove_if_empty(folders: Iterable[Path]) -> None:
    for folder in folders:
        with contextlib.suppress(OSError):
            folder.rmdir()


@contextlib.contextmanager
def atomic_path(output: Path) -> Iterator[Path]:
    """Claim `output`, yield a path at which to build a file or folder, and move it there after.

    The path's folder is free for scratch files. A write that fails in it names `output`.
    """
    with claimed(output) as folder, failed_writes(output, folder):
        target = output.resolve()
        partial = folder / f"new{''.join(target.suffixes[-2:])}"
        try:
            yield partial
            if partial.is_dir() and target.exists():
                shutil.move(target, folder / "old")
            partial.replace(target)
        finally:
            _empty(folder)


@contextlib.contextmanager
def scratch_folder() -> Iterator[Path]:
    """A temporary folder. A write that fails in the block names it, and how to move it."""
    home = Path(tempfile.gettempdir())
    with (
        failed_writes(f"a temporary file in {home}", home, "make room, or set TMPDIR"),
        tempfile.TemporaryDirectory(prefix="tfspatial-") as folder,
    ):
        yield Path(folder)
