"""The one exception type for bad input."""

import importlib
from types import ModuleType
from typing import get_args


class InputError(ValueError):
    """Input that cannot be used. The message is one line: the cause, then the mend."""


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
