"""Who spoke when."""

import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from tfspatial.core.errors import InputError


class Turn(NamedTuple):
    """One talker's speech from `start` to `end`, in seconds."""

    start: float
    end: float
    speaker: str


def as_turns(given: Iterable[Sequence[Any]]) -> list[Turn]:
    """A user's `(start, end, speaker)`, in order, without repeats and those of no length."""
    turns = set()
    for item in given:
        try:
            start, end, speaker = item
            turn = Turn(float(start), float(end), str(speaker))
        except TypeError, ValueError:
            turn = Turn(math.nan, math.nan, "")
        if not 0 <= turn.start <= turn.end < math.inf:
            raise InputError(
                f"{item!r} is no turn: give a list of (start, end, speaker), in seconds from 0"
            )
        turns.add(turn)
    return sorted(turn for turn in turns if turn.start < turn.end)


def speakers_of(turns: Iterable[Turn]) -> list[str]:
    """In the order of their first turns."""
    return list(dict.fromkeys(turn.speaker for turn in turns))
