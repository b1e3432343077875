"""The diarization error rate, through pyannote.metrics."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from tfspatial.core.errors import InputError
from tfspatial.core.turns import Turn

_PARTS = {"missed": "missed detection", "false_alarm": "false alarm", "confusion": "confusion"}
_TOUCH_S = 1e-6  # the rounding of a start plus a duration


def diarization_error(
    estimate: Sequence[Turn],
    reference: Sequence[Turn],
    *,
    collar_s: float = 0.25,
    skip_overlap: bool = False,
    uem: Iterable[tuple[float, float]] | None = None,
) -> dict[str, float | None]:
    """`der` and its parts `missed`, `false_alarm` and `confusion`, in percent of `speech_s`.

    Args:
        estimate: The turns that were found.
        reference: The true ones. In both, a speaker who overlaps themself counts once.
        collar_s: The whole width that is not scored around each true boundary, as pyannote
            counts it: half lies on each side.
        skip_overlap: Do not score overlapped speech.
        uem: The starts and ends of the stretches to score. Default: everything.
    """
    return pooled([errors_s(estimate, reference, collar_s, skip_overlap, uem)])


def errors_s(
    estimate: Sequence[Turn],
    reference: Sequence[Turn],
    collar_s: float,
    skip_overlap: bool,
    uem: Iterable[tuple[float, float]] | None,
) -> dict[str, float]:
    """The parts of `diarization_error`, and `speech_s`, in seconds."""
    from pyannote.core import Annotation, Segment, Timeline
    from pyannote.metrics.diarization import DiarizationErrorRate

    check_collar(collar_s)

    def annotation(turns: Sequence[Turn]) -> Any:
        return Annotation.from_records(
            (Segment(turn.start, turn.end), k, turn.speaker) for k, turn in enumerate(_once(turns))
        )

    if uem is None:
        uem = [(0, max((turn.end for turn in (*estimate, *reference)), default=0))]
    scored = Timeline([Segment(*span) for span in uem]).support()
    metric = DiarizationErrorRate(collar=collar_s, skip_overlap=skip_overlap)
    found = metric(annotation(reference), annotation(estimate), uem=scored, detailed=True)
    return {name: found[key] for name, key in {**_PARTS, "speech_s": "total"}.items()}


def check_collar(collar_s: float) -> None:
    """Refuse a collar that is no length of time."""
    if not 0 <= collar_s < math.inf:
        raise InputError(f"the collar is {collar_s} s: choose 0 or more")


def pooled(recordings: Sequence[Mapping[str, float]]) -> dict[str, float | None]:
    """The `errors_s` of any number of recordings, in percent of all their speech."""
    seconds = {name: sum(one[name] for one in recordings) for name in _PARTS}
    speech_s = float(sum(one["speech_s"] for one in recordings))
    errors = {"der": sum(seconds.values()), **seconds}
    shares = {name: float(100 * x / speech_s) if speech_s else None for name, x in errors.items()}
    return shares | {"speech_s": speech_s}


def _once(turns: Iterable[Turn]) -> Iterator[Turn]:
    """Join a speaker's turns that overlap. Those that only touch keep their boundary's collar."""
    last: dict[str, Turn] = {}
    for turn in sorted(turns):
        before = last.get(turn.speaker)
        if before and turn.start < before.end - _TOUCH_S:
            turn = before._replace(end=max(before.end, turn.end))
        elif before:
            yield before
        last[turn.speaker] = turn
    yield from last.values()
