"""Which devices were at one event."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import combinations

import numpy as np

from tfspatial.audio.sync.fine import TRAVEL, Run
from tfspatial.audio.sync.link import Link, Links, Overlap, link
from tfspatial.audio.sync.sketch import RATE, DeviceSketch

_UNEXPLAINED = 8 * RATE  # a device with this much unheard by the longest is compared with others
_ONE_LENGTH = 0.05 * RATE  # codecs pad a track by up to this
_LATENCY = 0.5 * RATE  # of a call, in which one track may hold the echo of another
_OWN_SOUND = 0.25  # the share of their sound that tracks with such an echo do not have in common


@dataclass
class Comparison:
    """What the devices, by their numbers, have in common.

    Attributes:
        groups: Each is connected by `links`, and has its longest device first.
        clashes: Links that were not used, since their devices mostly hear different things.
        tracks: The devices that only their length ties to another.
    """

    groups: list[list[int]]
    links: Links = field(default_factory=dict)
    clashes: Links = field(default_factory=dict)
    tracks: set[int] = field(default_factory=set)

    def group_of(self, device: int) -> list[int]:
        return next(group for group in self.groups if device in group)

    def join(self, first: int, second: int, found: Link) -> None:
        self.links[first, second] = found
        kept, other = sorted(map(self.group_of, (first, second)), key=self.groups.index)
        if kept is not other:
            kept += other
            self.groups.remove(other)


def compare(
    devices: Sequence[DeviceSketch], on_link: Callable[[int, int], None] = lambda done, total: None
) -> Comparison:
    """Link the pairs, longest first. The result does not depend on the order of `devices`."""
    # Equal lengths are put in order by their sound.
    order = sorted(
        range(len(devices)),
        key=lambda k: (-devices[k].length, devices[k].best.features[:999].tobytes()),
    )
    pairs, result = list(combinations(order, 2)), Comparison([[k] for k in order])
    equals = [(a, b) for a, b in pairs if devices[a].length - devices[b].length <= _ONE_LENGTH]
    explained: set[int] = set()  # heard whole by a longer one, so they add nothing to their group
    for done, (first, second) in enumerate(pairs):
        on_link(done, len(pairs))
        if explained & {first, second} and second in result.group_of(first):
            continue
        if not (found := link(devices[first], devices[second])):
            continue
        if found.overlap.clashes:
            result.clashes[first, second] = found
        elif (first, second) not in equals or not _is_echo(found):
            result.join(first, second, found)
            if devices[second].length - found.shared < min(_UNEXPLAINED, found.shared):
                explained.add(second)
    _join_tracks(result, equals, devices)
    return result


def _is_echo(found: Link) -> bool:
    """Whether what two tracks share is a call's echo: it goes both ways, or is only a part."""
    offsets, overlap = [run.offset for run in found.runs], found.overlap
    both_ways = min(offsets) < -TRAVEL and max(offsets) > TRAVEL
    own = overlap.different + overlap.alone
    return 0 < max(map(abs, offsets)) < _LATENCY and (
        both_ways or own > _OWN_SOUND * (own + overlap.same)
    )


def _join_tracks(
    result: Comparison, equals: list[tuple[int, int]], devices: Sequence[DeviceSketch]
) -> None:
    """Take files of one length that share no sound to start together, as a multitrack's do."""
    linked = {k for pair in (*result.links, *result.clashes) for k in pair}
    for first, second in equals:
        if second in result.group_of(first):
            continue
        one, other = devices[first].best.active, devices[second].best.active
        overlap = Overlap.of(one[: len(other)], other, np.zeros_like(other))
        # A recorder that splits its files also gives one length, but those do not take turns.
        if not (overlap.clashes and linked & {first, second}):
            whole = Run(0, devices[second].length, 0.0, 0.0, *np.zeros((2, 0)))
            result.join(first, second, Link([whole], [], [], overlap))
            result.tracks |= {first, second}
