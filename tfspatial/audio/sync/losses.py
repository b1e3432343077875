"""Where a device lost samples.

The peak of a cross-correlation moves by milliseconds whenever another talker speaks, so it cannot
tell lost samples from a change of talker. The pattern of reflections around the peak can: a new
talker brings a new pattern, while lost samples shift a known one.
"""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from tfspatial.audio.sync.coarse import Stretch
from tfspatial.audio.sync.fine import STILL, TRAVEL, Match, Run, chunks, direct_lag, has_reflections
from tfspatial.audio.sync.sketch import Sketch

_LEAP = 2 * TRAVEL  # between two stretches' offsets, which no change of talker explains
_LIKELY, _CERTAIN = 4.0, 10.0  # standard deviations above chance: to go on, and to know a talker
_STAY = 0.7  # of the best match at any lag, that the unmoved pattern must reach
# Two talkers share the reflections from beside the microphones, and so match a little. A talker's
# own pattern matches at least this well, against how well the chunks of a turn match each other.
_SAME_TALKER = 0.5
_TALKERS = 8  # that are remembered
_FADING = 0.9  # of what is remembered, at each turn


@dataclass
class _Turn:
    """A run with one pattern. `run` is on the offset at which the talker's pattern lies.

    `clarity` is how well its chunks match each other, and 0 for a single one.
    """

    run: Run
    stretch_offset: float
    clarity: float = 0.0
    talker: int = -1


def find_runs(first: Sketch, second: Sketch, stretches: list[Stretch], drift: float) -> list[Run]:
    """Split and join the stretches into runs in which neither device lost a sample."""
    parts = (chunk for stretch in stretches for chunk in chunks(first, second, stretch, drift))
    turns = _recognised(_turns(parts))
    runs: list[Run] = []
    for turn, offset in zip(turns, _offsets(turns), strict=True):
        run = turn.run.moved(offset - turn.run.offset)
        if runs and abs(offset - runs[-1].offset) <= STILL:
            runs[-1].extend(run)
        else:
            runs.append(run)
    lag = direct_lag(np.sum([run.correlation for run in runs], axis=0))
    return [run.moved(lag) for run in runs]


def _turns(parts: Iterator[Run]) -> Iterator[_Turn]:
    """Join the chunks for as long as their pattern stays where it is."""
    turn = _Turn(chunk := next(parts), chunk.offset)
    settled = chunk.pattern  # without the last chunk, in which the next talker may have begun
    for chunk in parts:
        if abs(leap := chunk.offset - turn.run.offset) < _LEAP:
            match = Match.of(settled, chunk.moved(-leap).pattern)
            if match.unmoved > max(
                _LIKELY, _STAY * match.significance, _SAME_TALKER * turn.clarity
            ):
                settled, turn.clarity = turn.run.pattern, max(turn.clarity, match.unmoved)
                turn.run.extend(chunk)
                continue
        yield turn
        turn, settled = _Turn(chunk, chunk.offset), chunk.pattern
    yield turn


def _recognised(turns: Iterator[_Turn]) -> list[_Turn]:
    """Find each turn's pattern among those of the talkers so far, or else start a talker."""
    patterns: dict[int, np.ndarray] = {}
    recent_samples: dict[int, float] = {}  # for how many samples, lately
    kept: list[_Turn] = []
    was_nobody = False
    for turn in turns:
        run, talker = turn.run, len(kept)
        if patterns and has_reflections(run):
            matches = {k: Match.of(known, run.pattern) for k, known in patterns.items()}
            best = max(matches, key=lambda k: matches[k].significance)
            if matches[best].significance > max(_CERTAIN, _SAME_TALKER * turn.clarity):
                talker, run = best, run.moved(matches[best].lag)
        is_nobody = talker not in patterns and not turn.clarity
        if is_nobody and was_nobody and abs(run.offset - kept[-1].stretch_offset) < _LEAP:
            kept[-1].run.extend(run)
            continue
        was_nobody = is_nobody
        kept.append(replace(turn, run=run, talker=talker))
        patterns[talker] = _FADING * patterns.get(talker, 0) + run.pattern
        recent_samples = {k: _FADING * samples for k, samples in recent_samples.items()}
        recent_samples[talker] = recent_samples.get(talker, 0) + run.end - run.start
        if len(recent_samples) > _TALKERS:
            del (
                patterns[faintest := min(recent_samples, key=recent_samples.__getitem__)],
                recent_samples[faintest],
            )
    return kept


def _offsets(turns: list[_Turn]) -> list[float]:
    """Each turn's offset, with each talker's travel time such that few changes lose samples."""
    by_talker: dict[int, list[int]] = {}
    for k, turn in enumerate(turns):
        by_talker.setdefault(turn.talker, []).append(k)
    offsets: dict[int, float] = {}

    def place(own: list[int], among: Sequence[int]) -> None:
        """Each neighbour votes for the lag at which nothing is lost between the two."""
        votes = [
            offsets[other] - turns[k].run.offset
            for k in own
            for other in among[max(bisect_left(among, k) - 1, 0) : bisect_left(among, k) + 2]
            if other in offsets
            and turns[other].talker != turns[k].talker
            and abs(turns[other].stretch_offset - turns[k].stretch_offset) < _LEAP
        ]
        direct = direct_lag(np.sum([turns[k].run.correlation for k in own], axis=0))
        lag = _elected(np.array(votes), direct)
        offsets.update({k: turns[k].run.offset + lag for k in own})

    # Only a talker who comes back can show a loss. The others follow, outwards from the first.
    returning = [own for own in by_talker.values() if len(own) > 1]
    telling = sorted(k for own in returning for k in own)
    for own in 2 * returning:
        place(own, telling)
    first = min(telling, default=0)
    for k in sorted(set(range(len(turns))) - set(telling), key=lambda k: abs(k - first)):
        place([k], range(len(turns)))
    return [offsets[k] for k in range(len(turns))]


def _elected(votes: np.ndarray, direct: float) -> float:
    """The lag that leaves the fewest and smallest steps; of equals, the nearest to `direct`."""
    if not len(votes):
        return direct

    def cost(lag: float) -> float:
        steps = np.abs(votes - lag)
        return float(np.sum(steps > STILL / 2) + (steps.sum() + 0.01 * abs(lag - direct)) / TRAVEL)

    best = min(votes, key=cost)
    return float(np.median(votes[np.abs(votes - best) <= STILL / 2]))
