"""The odds that two groups of speech are one person's, and merging by those odds."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tfspatial.diarization.embedder import embedding_odds
from tfspatial.diarization.linking import link_odds
from tfspatial.diarization.places import renumbered
from tfspatial.diarization.sections import TRACE, Place

_SAME_VOICE = 0.31  # the distance of two voices, beyond chance, at which the odds are even
_VOICE_SLOPE = 5.0  # log odds for each factor of e in that distance
_HEARD_BLOCKS = 4.0  # with fewer, the voice says less still
_COSINES = 0.05, 0.999  # keeps that distance finite, and above 0
_MOST_FOR_VOICE = 7.0  # so that a channel, or a user's model, can part two like voices
_CHANCE_BLOCKS = 17.0  # so few blocks add ln(2) / 2 to that distance
# People share lecterns and shift about, so a place says more where they are seen to keep seats.
_MOST_FOR_PLACE, _MOST_AGAINST_PLACE = (2.5, 7.0), (1.5, 4.0)
_PLACE_SLOPE, _EVEN_PLACE = 1.0, -1.4
_BY_EMBEDDER = 2.0  # a user's model is taken to be better than ours
# A talker with fewer blocks, or less of the speech, is likelier a part of another.
_FEW_BLOCKS, _FEW_SHARE, _FEW_ODDS = 24.0, 0.03, 3.0
_MOST_MET = 12.0  # log odds, from all the sections that two have shared
_LEAD = 2.0  # pairs whose log odds are this far behind the best wait for more evidence
_BRIEF = 8  # blocks: too little speech to be told as a talker of its own


@dataclass
class Talker:
    """What is known of some speech that is taken for one person's.

    Attributes:
        place: Where it came from.
        traced: From 0 to 1, how far its recording holds a trace of position.
        still: From 0 to 1, how much of that recording came from places that were returned to.
        voice: The sum of its blocks' speaker embeddings.
        alone: How many blocks that is, since overlapped ones are left out.
        halves: A user's embeddings of two halves of it, `(2, dimensions)`, or 0.
    """

    place: Place
    traced: float
    still: float
    voice: np.ndarray
    alone: float
    halves: np.ndarray | int = 0

    @property
    def size(self) -> float:
        """How many of its blocks tell who it is, by a voice or by a trace of position."""
        return max(self.alone, self.place.blocks * self.traced * (self.place.similarity > TRACE))

    def __add__(self, other: Talker) -> Talker:
        sizes = self.place.blocks, other.place.blocks
        return Talker(
            self.place + other.place,
            float(np.average([self.traced, other.traced], weights=sizes)),
            float(np.average([self.still, other.still], weights=sizes)),
            self.voice + other.voice,
            self.alone + other.alone,
            self.halves + other.halves,
        )


def same_person(talkers: list[Talker], met: np.ndarray) -> np.ndarray:
    """The log odds for each pair. `met` holds those that only a shared section gives."""
    odds = voice_odds(talkers) + np.clip(met, -_MOST_MET, _MOST_MET)
    if (traced := np.array([talker.traced for talker in talkers])).any():
        by_place = _PLACE_SLOPE * (link_odds([talker.place for talker in talkers]) - _EVEN_PLACE)
        weights = np.minimum.outer(traced, traced)
        still = np.maximum.outer(*[[talker.still for talker in talkers]] * 2)
        against, most = (
            np.interp(still, (0, 1), x) for x in (_MOST_AGAINST_PLACE, _MOST_FOR_PLACE)
        )
        odds += weights * np.clip(by_place, -against, most)
    odds += _BY_EMBEDDER * embedding_odds([talker.halves for talker in talkers])
    sizes = [talker.size for talker in talkers]
    few = np.interp(sizes, (0, max(_FEW_BLOCKS, _FEW_SHARE * sum(sizes))), (_FEW_ODDS, 0))
    odds += np.maximum.outer(few, few)
    np.fill_diagonal(odds, -np.inf)
    return odds


def voice_odds(talkers: list[Talker]) -> np.ndarray:
    """By the distance `−ln cos` of the embeddings, to which brief speech adds by chance."""
    voices = np.array([talker.voice for talker in talkers])
    voices /= np.linalg.norm(voices, axis=1, keepdims=True) + 1e-20
    alone = np.array([talker.alone for talker in talkers])
    chance = np.log1p(_CHANCE_BLOCKS / (alone + 0.1)) / 2
    distance = -np.log(np.clip(voices @ voices.T, *_COSINES))
    heard = np.minimum(np.minimum.outer(alone, alone) / _HEARD_BLOCKS, 1)
    odds = _VOICE_SLOPE * np.log((_SAME_VOICE + chance[:, None] + chance) / distance)
    return heard * np.minimum(odds, _MOST_FOR_VOICE)


def merge_round(
    talkers: list[Talker], met: np.ndarray, least: int, most: int | None, above: float
) -> np.ndarray | None:
    """Each talker's new label, or `None` once no odds are `above` and at most `most` are left."""
    odds, sizes = same_person(talkers, met), [talker.size for talker in talkers]
    labels = merges(odds, sizes, least, above)
    if labels.max() + 1 < len(sizes):
        return labels
    if most is None or len(sizes) <= most:
        return None
    return merges(odds, sizes, len(sizes) - 1, -np.inf)


def merges(odds: np.ndarray, sizes: Sequence[float], least: int, above: float) -> np.ndarray:
    """One round of merging, as each group's new label. At least `least` are left.

    Two merge if each is the other's best partner with odds `above`, or if one is too brief.
    """
    target, free = np.arange(len(odds)), np.ones(len(odds), bool)
    partner, spare = odds.argmax(axis=1), len(odds) - least
    best = odds.max()
    for own in np.argsort(-odds.max(axis=1)):
        other = partner[own]
        mutual = partner[other] == own and odds[own, other] > max(above, best - _LEAD)
        if spare > 0 and free[own] and free[other] and (mutual or sizes[own] < _BRIEF):
            target[own], free[[own, other]], spare = other, False, spare - 1
    return renumbered(target)
