"""Place every device's pieces on one timeline, from the links between pairs."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np

from tfspatial.audio.sync.link import Links
from tfspatial.audio.sync.sketch import RATE

_SAME_CUT = 1.5 * RATE  # two links that put a device's cut this close mean the same one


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

    def at(self, own_s: float) -> float:
        """Where a moment of the device's own file lies on the timeline."""
        piece = next((p for p in reversed(self.pieces) if p.start_s < own_s), self.pieces[0])
        return piece.at_s + (own_s - piece.start_s) / (1 + self.drift_ppm * 1e-6)


def place(group: Sequence[int], links: Links) -> dict[int, Placement]:
    """Place a group of devices that `links` connect, on the clock of the first."""
    links = {pair: found for pair, found in links.items() if pair[0] in group}
    clocks = [(found.shared, *pair, np.log1p(found.runs[0].drift)) for pair, found in links.items()]
    logs = _spread(group[0], clocks)
    # One of a device's samples lasts this many of the timeline's.
    stretch = {k: float(np.exp(logs[k])) for k in group}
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


def _piece_starts(device: int, links: Links) -> list[float]:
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
