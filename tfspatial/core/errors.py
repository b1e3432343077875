"""The one exception type for bad input, and the one line for a failed write."""

import contextlib
import errno
import importlib
import os
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import get_args

_DISK_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO, errno.EROFS)


class InputError(ValueError):
    """Input that cannot be used. The message is one line: the cause, then the mend."""


class WriteError(OSError):
    """A write that failed. The message is one line: the path, the cause, then the mend."""

    def __str__(self) -> str:
        return self.strerror or super().__str__()


@contextlib.contextmanager
def failed_writes(
    name: object, folder: Path | None = None, mend: str = "make room, or choose another output"
) -> Iterator[None]:
    """Raise a failed write as a `WriteError` about `name`, unless it arose outside `folder`."""
    try:
        yield
    except WriteError, InputError:
        raise
    except Exception as error:
        # TensorFlow and HDF5 have errors of their own, which only quote the system's.
        quoted = (code for code in _DISK_ERRORS if os.strerror(code) in str(error))
        code = error.errno if isinstance(error, OSError) and error.errno else next(quoted, None)
        file = getattr(error, "filename", None)
        elsewhere = isinstance(file, str) and folder and not Path(file).is_relative_to(folder)
        if code is None or elsewhere:
            raise
        raise WriteError(code, f"could not write {name} ({os.strerror(code)}): {mend}") from error


def check_choice(name: str, value: str, choices: object) -> None:
    """Refuse a value that is not in the `Literal` type `choices`."""
    if value not in get_args(choices):
        raise InputError(f"unknown {name} {value!r}: choose {' or '.join(get_args(choices))}")


def check_clip_length(seconds: float) -> None:
    """Refuse a length that the mixer cannot make."""
    if not 0.25 <= seconds <= 600:
        raise InputError(f"clips of {seconds} s: choose 0.25 to 600")


def describe(error: BaseException) -> str:
    """Any error as one line."""
    known = isinstance(error, InputError | OSError)
    return " ".join((str(error) if known else f"{type(error).__name__}: {error}").splitlines())


def require_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or raise an `InputError` with the line that installs it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise InputError(
            f"this needs {error.name or module}: in the tfspatial checkout, "
            f'run pip install ".[{extra}]"'
        ) from None
