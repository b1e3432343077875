"""Make an output once, and keep a receipt that says what it was made from."""

import contextlib
import filecmp
import hashlib
import itertools
import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from tfspatial.audio.reader import SUFFIXES, AudioFile
from tfspatial.core.atomic import atomic_path, claimed, is_empty_folder
from tfspatial.core.errors import InputError
from tfspatial.core.reporting import Reporter
from tfspatial.corpus.request import File, Request

RECEIPTS = ".tfspatial"  # in an output folder


class _Receipt(NamedTuple):
    request: Request
    output: File


def _paths(folder: Path, name: Path) -> tuple[Path, Path]:
    """The receipt of an output, and the mark that lies beside it while the output is made."""
    return folder / RECEIPTS / f"{name}.json", folder / RECEIPTS / f"{name}.begun"


def has_receipt(folder: Path, name: Path) -> bool:
    """Whether a run made, or began to make, `name` in `folder`, or a folder that holds it."""
    return any(path.exists() for x in (name, *name.parents[:-1]) for path in _paths(folder, x))


def make_once(
    make: Callable[[Path, bool], object],
    request: Request,
    function: Callable[..., Any],
    folder: Path,
    name: Path,
    *,
    force: bool,
    reporter: Reporter,
) -> bool:
    """Call `make(path, force)` for the output `name`, and say whether that was needed.

    `request` is what is asked of `function`. Only an output of the same recording, which nobody
    has changed since, is replaced without `force`.
    """
    output, (receipt, mark) = folder / name, _paths(folder, name)
    with claimed(output) as scratch:
        earlier, now = _load(receipt, output, function), File.at(output)
        intact = earlier is not None and earlier.output.is_now(now)
        killed = mark.exists() or (receipt.exists() and not earlier)
        guarded, needed = output.exists() and not is_empty_folder(output) and not force, True
        if guarded and earlier and (intact or not killed):
            if needed := not _is_done(earlier, request, now, intact):
                _check_replaceable(earlier, request, output, intact)
            elif not intact:
                return False
        elif guarded and not (folder / RECEIPTS).exists():
            raise _exists(output)

        request = request.hashed(earlier and earlier.request)  # before the job reads the files
        if guarded and not intact and output.is_dir():  # it may hold its own path: no comparing
            if not killed:
                raise _exists(output)
            reporter.note(f"kept the folder that was there as {_set_aside(output).name}")
            guarded = False
        if guarded and not intact:
            # A killed run may have finished it and left no receipt: making it again tells.
            make(again := scratch / output.name, False)
            if not _same_content(again, output):
                if not killed:
                    raise _exists(output)
                reporter.note(f"kept the file that was there as {_set_aside(output).name}")
                again.replace(output)
        elif needed:
            with _marked(mark, output):
                make(output, force or intact)
        _save(receipt, request, File.at(output), earlier)
        mark.unlink(missing_ok=True)
    return needed


@contextlib.contextmanager
def _marked(mark: Path, output: Path) -> Iterator[None]:
    """Leave `mark` for the next run to find, unless the block fails before it writes `output`."""
    before = File.at(output)
    with claimed(mark):  # makes its folder, and removes that again if it stays empty
        mark.touch()
        try:
            yield
        except BaseException:
            if File.at(output) == before:
                mark.unlink()
            raise


def _is_done(earlier: _Receipt, request: Request, output: File, intact: bool) -> bool:
    # Version 0.1 kept no digest, so only the size is left to know a copied output by.
    copied = not earlier.output.digest and earlier.output.size == output.size
    return (intact or copied) and earlier.request.is_repeated_by(request)


def _check_replaceable(earlier: _Receipt, request: Request, output: Path, intact: bool) -> None:
    if not intact:
        raise InputError(f"{output} was changed since it was made: remove it, or pass --force")
    if not earlier.request.has_recording_of(request):
        source = ("another part of " if earlier.request.part else "") + earlier.request.inputs[
            0
        ].path
        raise InputError(
            f"{output} was made from {source}: choose another folder, or remove that output"
        )


def _exists(output: Path) -> InputError:
    return InputError(f"{output} exists: choose another output, or pass --force")


def _load(receipt: Path, output: Path, function: Callable[..., Any]) -> _Receipt | None:
    """Nothing, if it is missing or damaged."""
    try:
        stored = json.loads(receipt.read_bytes())
        made = File(str(output.resolve()), *stored["output"])
        return _Receipt(Request.from_json(stored["request"], function), made)
    except FileNotFoundError, ValueError, LookupError, TypeError, AttributeError:
        return None


def _save(receipt: Path, request: Request, output: File, earlier: _Receipt | None) -> None:
    output = output.hashed([earlier.output] if earlier else [])
    text = json.dumps({"request": request, "output": output[1:]}).encode()
    if not earlier or text != receipt.read_bytes():
        with atomic_path(receipt) as partial:
            partial.write_bytes(text)


def _same_content(first: Path, second: Path) -> bool:
    """Sound files are compared by their samples, since a header may hold the time of writing."""
    if first.suffix not in SUFFIXES:
        return filecmp.cmp(first, second, shallow=False)
    digests = hashlib.sha256(), hashlib.sha256()
    try:
        for digest, path in zip(digests, (first, second), strict=True):
            for chunk in AudioFile.open(path).chunks():
                digest.update(chunk.tobytes())
    except InputError:
        return False
    return digests[0].digest() == digests[1].digest()


def _set_aside(output: Path) -> Path:
    names = (output.with_name(f"{output.name}.~{k}~") for k in itertools.count(1))
    return output.rename(next(name for name in names if not name.exists()))
