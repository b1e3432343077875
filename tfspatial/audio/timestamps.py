"""Which of a track's timestamps to believe.

A gap moves all that follows it, and a player shows that. Browsers also stamp each packet a little
late, and a joined stream starts its clock again: followed as they stand, as FFmpeg's `aresample`
would, the first puts clicks into the sound and the second drops a whole stream.
"""

from collections import deque
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

import numpy as np

from tfspatial.audio.faults import Faults

Stamped = tuple[float | None, Any]  # a time in seconds, if there is one, and PyAV's frame

# By FFmpeg's name of the format, the smallest gap that its timestamps can show. Matroska rounds
# to a millisecond, and a usual packet has ten or more. Other formats' timestamps are guesses.
_FINE = "aac ac3 ape avi eac3 flac flv live_flv matroska mov mp3 mpegts mxf nut ogg tak tta wv"
_SMALLEST_GAP_S = dict.fromkeys(_FINE.split(), 0.004) | dict.fromkeys(["asf", "mpeg", "rm"], 0.25)
_LONGEST_MPEG_GAP_S = 600  # MPEG streams that are joined each bring a clock of their own
_MOST_DRIFT_S = 0.04  # of the timestamps' clock from the samples': a frame of video
_LONGEST_OVERLAP_S = 0.5  # a clock that goes back further has started again
_PRIMING_S = 0.05  # in which a codec's first frames may be stamped wrongly
_AHEAD = 64  # frames that must agree on a gap
_ALONE_S = 0.1  # the jitter to assume of the last two frames


def format_of(container: Any) -> str:
    """The first of FFmpeg's names for it."""
    return str(container.format.name).split(",")[0]


def is_timed(format_name: str) -> bool:
    """Whether a format's packets are a writer's own, each with its time."""
    return format_name in _SMALLEST_GAP_S


def in_runs(
    frames: Iterator[Stamped], format_name: str, faults: Faults
) -> Iterator[tuple[float, Any]]:
    """Each frame, with the time at which the unbroken run that it belongs to begins.

    No frame is dropped. Those that overlap follow each other, and the next gap is that much less.
    """
    smallest = _SMALLEST_GAP_S.get(format_name, np.inf)
    longest = _LONGEST_MPEG_GAP_S if format_name.startswith("mpeg") else np.inf
    most_drift = max(_MOST_DRIFT_S, smallest)
    ahead = deque(islice(frames, 1))
    run = position = first = (ahead[0][0] if ahead else None) or 0.0
    shift = usual = 0.0  # what is added to the timestamps, and how late they then still are
    while stamped := ahead.popleft() if ahead else next(frames, None):
        time, frame = stamped
        if time is not None:
            if abs((late := time + shift - position) - usual) < smallest:
                usual += (late - usual) / _AHEAD
                step = usual if usual > most_drift else None
            else:
                ahead.extend(islice(frames, _AHEAD - len(ahead)))
                step = _lasting(chain([stamped], ahead), position - shift, usual, smallest)
            if step is not None:
                starting = step < _PRIMING_S and time < first + 2 * _PRIMING_S
                if starting or not -_LONGEST_OVERLAP_S < step < longest:
                    shift, usual = shift - step, 0.0
                elif step < smallest:
                    usual = step
                else:
                    faults.gaps.append((position, step))
                    run = position = position + step
                    usual = 0.0
        yield run, frame
        position += frame.samples / frame.sample_rate


def _lasting(
    frames: Iterator[Stamped], position: float, usual: float, smallest: float
) -> float | None:
    """How late the first of these frames is, if those after it bear that out."""
    changes: list[float] = []
    for time, frame in frames:
        if time is not None:
            if abs(change := time - position - usual) < smallest:
                return None
            if len(changes) > 2 and change < min(changes[-1], 0) - _LONGEST_OVERLAP_S:
                break  # the clock starts again
            changes.append(change)
        position += frame.samples / frame.sample_rate
    least = min(changes, key=abs)
    jitter = np.median(np.abs(np.diff(changes))) if len(changes) > 2 else _ALONE_S
    agreed = min(changes) > 0 or max(changes) < 0
    return usual + least if agreed and abs(least) >= smallest + jitter else None
