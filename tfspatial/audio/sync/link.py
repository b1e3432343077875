"""All that one pair of devices says about their timing."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise, product, starmap

import numpy as np

from tfspatial.audio.sync.coarse import Stretch, agreeing_steps, shared_stretches
from tfspatial.audio.sync.drift import estimate_drift, is_coherent
from tfspatial.audio.sync.fine import TRAVEL, Run, find_cut
from tfspatial.audio.sync.losses import find_runs
from tfspatial.audio.sync.sketch import HOP, RATE, STEP, DeviceSketch, Sketch

_STEP = STEP * HOP  # in samples
_CLASH = 0.75  # steps in which two devices hear different things, for each that they share
_SECOND_LOOK = 12  # steps whose waves are compared at once


@dataclass(frozen=True)
class Overlap:
    """Of the steps in which two recordings overlap: those with one sound, with two, and the rest.

    `alone` counts the steps in which only one of them has any.
    """

    same: int
    different: int
    alone: int

    @classmethod
    def of(cls, first: np.ndarray, second: np.ndarray, same: np.ndarray) -> Overlap:
        """From flags for each step: whether each recording is active, and whether they agree."""
        both, one = first & second & ~same, (first ^ second) & ~same
        return cls(int(same.sum()), int(both.sum()), int(one.sum()))

    @property
    def clashes(self) -> bool:
        """Whether these are two events. The tracks of one take turns, or hear the same."""
        return self.different > max(_CLASH * self.same, self.alone)


@dataclass(frozen=True)
class Link:
    """The runs that two devices share, in order, and where each of them lost samples."""

    runs: list[Run]
    first_cuts: list[float]
    second_cuts: list[float]
    overlap: Overlap

    @property
    def shared(self) -> int:
        """How many samples both heard."""
        return sum(run.end - run.start for run in self.runs)


Links = dict[tuple[int, int], Link]  # by the numbers of the first and the second device


def link(first: DeviceSketch, second: DeviceSketch) -> Link | None:
    """Compare two devices, on the channels that agree best. `None` if they share no sound."""

    def pairs() -> Iterator[tuple[Sketch, Sketch]]:
        yield first.best, second.best
        yield from list(product(first.distinct(), second.distinct()))[1:]

    links = []
    for found in filter(None, starmap(_link_channels, pairs())):
        links.append(found)
        if found.overlap.same > found.overlap.different + found.overlap.alone:
            break
    return max(links, key=lambda x: (not x.overlap.clashes, x.overlap.same), default=None)


def _link_channels(first: Sketch, second: Sketch) -> Link | None:
    if not first.features.any() or not second.features.any():
        return None
    stretches = shared_stretches(first, second)
    if not stretches:
        return None
    drift = estimate_drift(first, second, stretches)
    stretches = _in_order(
        [s for s in _joined(stretches, drift) if is_coherent(first, second, s, drift)]
    )
    if not stretches:
        return None
    runs = find_runs(first, second, stretches, drift)
    # Drift and lost samples broke up the stretches. Whole runs give a sharper estimate.
    whole = [Stretch(r.start, r.end, r.offset + drift * (r.start + r.end) / 2) for r in runs]
    if (sharper := estimate_drift(first, second, whole, drift)) != drift:
        runs = find_runs(first, second, stretches, sharper)
    if len(runs) == 1 and runs[0].drift == 0 and abs(runs[0].offset) <= TRAVEL:
        runs = [replace(runs[0], offset=0.0)]  # one clock, one start: the delay is the room's
    cuts = [find_cut(first, second, *pair) for pair in pairwise(runs)]
    first_cuts, second_cuts = ([at for lost, at in cuts if lost == side] for side in (False, True))
    return Link(runs, first_cuts, second_cuts, _overlap(first, second, runs))


def _overlap(first: Sketch, second: Sketch, runs: list[Run]) -> Overlap:
    """What the two hear wherever the runs would lay them over each other."""
    middles = _STEP * (np.arange(len(second.active)) + 0.5)
    nearest = np.searchsorted([run.start for run in runs[1:]], middles)
    there = np.array([runs[k].at(middle) for k, middle in zip(nearest, middles, strict=True)])
    inside = (there >= 0) & (there < len(first.active) * _STEP)
    active = (
        first.active.take((there // _STEP).astype(int), mode="clip") & inside,
        second.active & inside,
    )
    same = agreeing_steps(first, second, there - middles)
    if Overlap.of(*active, same).clashes:  # in noise the features fail before the waves do
        for step in range(0, len(same), _SECOND_LOOK):
            part = slice(step, step + _SECOND_LOOK)
            offset = float(np.median((there - middles)[part]))
            stretch = Stretch(step * _STEP, min(part.stop * _STEP, second.length), offset)
            if same[part].mean() < 0.25 and is_coherent(first, second, stretch, runs[0].drift):
                same[part] = inside[part]
    return Overlap.of(*active, same)


def _joined(stretches: list[Stretch], drift: float) -> list[Stretch]:
    """Join neighbours whose offsets differ only by the drift and the features' resolution."""

    def start_offset(stretch: Stretch) -> float:
        return stretch.offset - drift * (stretch.start + stretch.end) / 2

    joined = stretches[:1]
    for stretch in stretches[1:]:
        last = joined[-1]
        if abs(start_offset(stretch) - start_offset(last)) <= TRAVEL:
            longer = max(last, stretch, key=lambda s: s.end - s.start)
            offset = start_offset(longer) + drift * (last.start + stretch.end) / 2
            joined[-1] = Stretch(last.start, stretch.end, offset)
        else:
            joined.append(stretch)
    return joined


def _in_order(stretches: list[Stretch]) -> list[Stretch]:
    """Drop stretches that would run backwards in the first device: a sound that was repeated."""

    def follows(earlier: Stretch, later: Stretch) -> bool:
        return later.start + later.offset > earlier.end + earlier.offset - 3 * RATE

    kept: list[Stretch] = []
    for stretch in sorted(stretches, key=lambda s: s.start - s.end):
        if all(follows(*sorted((stretch, k), key=lambda s: s.start)) for k in kept):
            kept.append(stretch)
    return sorted(kept, key=lambda s: s.start)
