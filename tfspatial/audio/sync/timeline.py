"""Place every device's pieces on one timeline, from the links between pairs."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from tfspatial.audio.sync.link import Link, link
from tfspatial.audio.sync.sketch import RATE, Sketch

_SAME_CUT = 1.5 * RATE  # two links that put a device's cut this close mean the same one
_UNEXPLAINED = 8 * RATE  # a device with this much unheard by the longest is compared with others


@dataclass(frozen=True)
class Piece:
    """What a device recorded from `start_s` of its own file on lies at `at_s` on the timeline."""

    start_s: float
    at_s: float


@dataclass(frozen=True)
class Placement:
    """Where a device lies on the timeline.

    Attributes:
        pieces: One for each unbroken stretch of the recording.
        drift_ppm: How much faster its clock runs than the timeline's, which is that of the
            longest recording.
    """

    pieces: tuple[Piece, ...] = (Piece(0.0, 0.0),)
    drift_ppm: float = 0.0


def place(
    sketches: Sequence[Sketch], on_link: Callable[[int, int], None] = lambda done, total: None
) -> dict[int, Placement]:
    """Place the largest group of devices that share sound. The others are missing from the result.

    The result does not depend on the order of `sketches`.
    """
    # Equal lengths are put in order by their sound.
    order = sorted(
        range(len(sketches)),
        key=lambda k: (-sketches[k].length, sketches[k].features[:999].tobytes()),
    )
    links = _links(sketches, order, on_link)
    clocks = [(found.shared, *pair, np.log1p(found.runs[0].drift)) for pair, found in links.items()]
    groups = [_spread(root, clocks) for root in order]
    group = max(groups, key=lambda g: (len(g) > 1, sum(sketches[k].length for k in g)))
    # One of a device's samples lasts this many of the timeline's.
    stretch = {k: float(np.exp(group[k])) for k in order if k in group}
    links = {pair: found for pair, found in links.items() if pair[0] in group}
    starts = {k: _piece_starts(k, links) for k in stretch}

    def piece(device: int, sample: float) -> tuple[int, int]:
        return device, max(int(np.searchsorted(starts[device], sample, "right")) - 1, 0)

    # A piece's shift is where on the timeline its device's sample 0 would lie. Pieces that
    # nothing else places simply follow on.
    shifts = [(0.0, (k, n), (k, n + 1), 0.0) for k in stretch for n in range(len(starts[k]) - 1)]
    for (first, second), found in links.items():
        for run in found.runs:
            middle = (run.start + run.end) / 2
            difference = run.at(middle) * stretch[first] - middle * stretch[second]
            ends = piece(first, run.at(middle)), piece(second, middle)
            shifts.append((run.end - run.start, *ends, difference))
    shift = _spread((next(iter(stretch)), 0), shifts)

    zero = min(shift[k, 0] for k in stretch)
    return {
        k: Placement(
            tuple(
                Piece(start / RATE, (start * stretch[k] + shift[k, n] - zero) / RATE)
                for n, start in enumerate(starts[k])
            ),
            (1 / stretch[k] - 1) * 1e6,
        )
        for k in sorted(stretch)
    }


def _links(
    sketches: Sequence[Sketch], order: list[int], on_link: Callable[[int, int], None]
) -> dict[tuple[int, int], Link]:
    """Link the pairs, longest first. A device that a longer one heard whole adds nothing more."""
    links = {}
    explained: set[int] = set()
    pairs = list(combinations(order, 2))
    for done, (first, second) in enumerate(pairs):
        on_link(done, len(pairs))
        if not explained & {first, second} and (found := link(sketches[first], sketches[second])):
            links[first, second] = found
            if sketches[second].length - found.shared < min(_UNEXPLAINED, found.shared):
                explained.add(second)
    return links


def _piece_starts(device: int, links: dict[tuple[int, int], Link]) -> list[float]:
    """0 and the device's cuts, taking each from the strongest link that saw it."""
    starts: list[float] = []
    for (first, second), found in sorted(links.items(), key=lambda item: -item[1].shared):
        cuts = {first: found.first_cuts, second: found.second_cuts}.get(device, [])
        starts += [cut for cut in cuts if all(abs(cut - known) > _SAME_CUT for known in starts)]
    return sorted({0.0, *starts})


def _spread[Node: Hashable](
    root: Node, edges: Sequence[tuple[float, Node, Node, float]]
) -> dict[Node, float]:
    """Give a value to each node that `root` reaches, along the maximum spanning tree.

    An edge is `(weight, a, b, value of b − value of a)`. The root's value is 0.
    """
    values = {root: 0.0}
    while frontier := [e for e in edges if (e[1] in values) != (e[2] in values)]:
        _, a, b, difference = max(frontier, key=lambda edge: edge[0])
        if a in values:
            values[b] = values[a] + difference
        else:
            values[a] = values[b] - difference
    return values
