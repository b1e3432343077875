"""The default method: talkers within each section, linked to those of the sections before."""

from collections.abc import Iterable

import numpy as np
from scipy.linalg import block_diag

from tfspatial.diarization.clustering import summed
from tfspatial.diarization.cues import SectionCues
from tfspatial.diarization.embedder import Embedder, embedded_halves
from tfspatial.diarization.grid import nearest
from tfspatial.diarization.places import one_hot, renumbered
from tfspatial.diarization.sections import SECTION, Section
from tfspatial.diarization.talkers import Talker, merge_round

_SURE = 3.0  # log odds above which groups are merged, where later sections have yet to speak
_TURN_BLOCKS, _PAUSE_BLOCKS = 16, 4  # a turn that is embedded has 2 s, and a pause of 0.5 s ends it
_MOST_TALKERS = 100  # that are kept apart, so that time and memory grow only with the length


class Roster:
    """The talkers so far.

    Attributes:
        owners: For every group that was added, the talker that it now belongs to.
    """

    def __init__(self) -> None:
        self.talkers: list[Talker] = []
        self.owners, self._met = np.zeros(0, int), np.zeros((0, 0))

    def add(self, groups: list[Talker], met: np.ndarray) -> None:
        """Take in a section's groups, as talkers of their own."""
        self.owners = np.r_[self.owners, len(self.talkers) + np.arange(len(groups))]
        self.talkers, self._met = self.talkers + groups, block_diag(self._met, met)

    def merge(self, least: int, most: int, above: float) -> None:
        """Merge while the odds are `above`, to between `least` and `most` talkers."""
        while len(self.talkers) > least:
            if (labels := merge_round(self.talkers, self._met, least, most, above)) is None:
                return
            members = one_hot(labels).T
            self.talkers = summed(self.talkers, labels)
            self.owners, self._met = labels[self.owners], members @ self._met @ members.T


def label_frames(
    sections: Iterable[Section],
    count: int | None,
    embedder: Embedder | None,
    *,
    spatial: bool = True,
) -> np.ndarray:
    """`(frames, 2)`: each frame's talker, and another or −1. By voice alone, unless `spatial`."""
    roster, labels, least = Roster(), [], count or 1
    for section in sections:
        if not section.speech.any():
            labels.append(np.full((len(section.speech), 2), -1))
            continue
        cues = SectionCues(section, spatial)
        whole = section.first == 0 and len(section.audio) != SECTION
        main = cues.sorted(least, count, 0.0) if whole else cues.sorted(1, None, _SURE)
        second = cues.second(main)
        if embedder:  # it must be able to part what the other cues joined
            main, second = _by_turn(main, second, cues.blocks.times)
        by_frame = cues.blocks.by_frame(np.stack([main, second], axis=1))
        groups = cues.talkers(main)
        if embedder:
            for k, group in enumerate(groups):
                group.halves = embedded_halves(embedder, section, by_frame[:, 0] == k)
        labels.append(np.where(by_frame < 0, -1, by_frame + len(roster.owners)))
        roster.add(groups, cues.met(main))
        roster.merge(least, max(least, _MOST_TALKERS), _SURE)
    roster.merge(least, count or _MOST_TALKERS, 0.0)
    return np.append(roster.owners, -1)[np.concatenate(labels)]


def _by_turn(main: np.ndarray, second: np.ndarray, times: np.ndarray) -> tuple[np.ndarray, ...]:
    """Give each turn its own label. Brief and second ones take their talker's nearest long one."""
    turns = np.cumsum(np.r_[False, (np.diff(main) != 0) | (np.diff(times) > _PAUSE_BLOCKS)])
    lengths, labels = np.bincount(turns)[turns], np.full((main.max() + 2, len(main)), -1)
    for talker in range(main.max() + 1):
        own = np.flatnonzero(main == talker)
        long = own[lengths[own] >= min(_TURN_BLOCKS, lengths[own].max())]
        labels[talker] = turns[long[nearest(long, len(main))]]
    blocks = np.arange(len(main))
    both = renumbered(np.r_[-1, labels[main, blocks], labels[second, blocks]]) - 1
    return tuple(np.split(both[1:], 2))
