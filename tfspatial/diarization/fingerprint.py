"""The method `fingerprint`: places within each section, then talkers across them."""

from collections.abc import Iterable

import numpy as np

from tfspatial.diarization.clustering import cluster, summed
from tfspatial.diarization.embedder import Embedder, embedded_halves, embedding_odds
from tfspatial.diarization.linking import link_odds
from tfspatial.diarization.sections import SECTION, TRACE, Place, Section, section_places, trace

_LINK = -1.4  # log odds above which two groups are one talker; a wrong split costs the more
_MOST_PLACES = 200  # past this, the likest are merged at once, since every pair is scored
_BRIEF = 12  # blocks: too little speech to be told as a talker of its own


def label_frames(
    sections: Iterable[Section], count: int | None, embedder: Embedder | None
) -> tuple[np.ndarray, bool]:
    """`(frames, 2)`: each frame's talker, and another or −1. And whether position left a trace."""
    places: list[Place] = []
    halves: list[np.ndarray | int] = []
    labels, owners = [], np.zeros(0, int)  # of each frame, a place as it was found; of that, now

    def odds() -> np.ndarray:
        return link_odds(places) + embedding_odds(halves)

    def sizes() -> np.ndarray:
        return np.array([place.blocks for place in places])

    for section in sections:
        whole = section.first == 0 and len(section.audio) != SECTION
        found, by_frame = section_places(section, (count or 1) if whole else 1)
        for k in range(len(found)):
            halves.append(
                embedded_halves(embedder, section, by_frame[:, 0] == k) if embedder else 0
            )
        labels.append(np.where(by_frame < 0, -1, by_frame + len(owners)))
        owners = np.r_[owners, len(places) + np.arange(len(found))]
        places += found
        if len(places) > _MOST_PLACES:
            merged = cluster(odds(), np.sqrt(sizes()), _MOST_PLACES // 2)
            places, halves, owners = summed(places, merged), summed(halves, merged), merged[owners]
    by_frame = np.concatenate(labels)
    if not places:
        return by_frame, True
    if trace(places) < TRACE:
        return np.minimum(by_frame, [0, -1]), False
    return np.append(_talkers(odds(), sizes(), count)[owners], -1)[by_frame], True


def _talkers(odds: np.ndarray, sizes: np.ndarray, count: int | None) -> np.ndarray:
    """Cluster the larger places, and give each brief one to the talker it suits best."""
    main = sizes >= min(_BRIEF, np.sort(sizes)[-min(count or 1, len(sizes))])
    weights = np.sqrt(sizes[main])
    found = cluster(odds[np.ix_(main, main)], weights, count, _LINK)
    members = np.eye(found.max() + 1)[found] * weights[:, None]
    talkers = np.argmax(odds[:, main] @ members / members.sum(axis=0), axis=1)
    talkers[main] = found
    return talkers
