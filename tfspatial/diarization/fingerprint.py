"""The default method: places within each section, then talkers across them."""

from collections.abc import Callable, Iterable

import numpy as np
from numpy.typing import ArrayLike

from tfspatial.diarization.clustering import cluster
from tfspatial.diarization.grid import FRAME, RATE
from tfspatial.diarization.linking import link_odds
from tfspatial.diarization.sections import SECTION, TRACE, Place, Section, section_places

Embedder = Callable[[np.ndarray, int], ArrayLike]

_LINK = -1.4  # log odds above which two groups are one talker; a wrong split costs the more
_BRIEF = 12  # blocks: too little speech to be told as a talker of its own
_EMBEDDED_S = 8  # of each half of a place


def label_frames(
    sections: Iterable[Section], count: int | None, embedder: Embedder | None
) -> tuple[np.ndarray, bool]:
    """`(frames, 2)`: each frame's talker, and another or −1. And whether position left a trace."""
    places: list[Place] = []
    embeddings, labels = [], []
    for section in sections:
        whole = section.first == 0 and len(section.audio) != SECTION
        found, by_frame = section_places(section, (count or 1) if whole else 1)
        if embedder:
            embeddings += [
                _embed(embedder, section, by_frame[:, 0] == k) for k in range(len(found))
            ]
        labels.append(np.where(by_frame < 0, -1, by_frame + len(places)))
        places += found
    by_frame, sizes = np.concatenate(labels), np.array([place.blocks for place in places])
    if not places:
        return by_frame, True
    if np.average([place.similarity for place in places], weights=sizes) < TRACE:
        return np.minimum(by_frame, [0, -1]), False
    odds = link_odds(places, _stacked(embeddings) if embedder else None)
    talkers = _talkers(odds, sizes, count)
    return np.append(talkers, -1)[by_frame], True


def _talkers(odds: np.ndarray, sizes: np.ndarray, count: int | None) -> np.ndarray:
    """Cluster the larger places, and give each brief one to the talker it suits best."""
    main = sizes >= min(_BRIEF, np.sort(sizes)[-min(count or 1, len(sizes))])
    weights = np.sqrt(sizes[main])
    found = cluster(odds[np.ix_(main, main)], weights, count, _LINK)
    members = np.eye(found.max() + 1)[found] * weights[:, None]
    talkers = np.argmax(odds[:, main] @ members / members.sum(axis=0), axis=1)
    talkers[main] = found
    return talkers


def _embed(embedder: Embedder, section: Section, own: np.ndarray) -> list[np.ndarray]:
    """The embeddings of both halves of a place's speech, at the microphone that hears it best."""
    frames = np.flatnonzero(own & section.speech)
    if len(frames) * FRAME < RATE:
        return []
    channel = section.audio[:, section.voices[frames, :, 1].mean(axis=0).argmax()]
    clips = (
        channel.take(
            half[: _EMBEDDED_S * RATE // FRAME, None] * FRAME + np.arange(FRAME), mode="clip"
        )
        for half in np.array_split(frames, 2)
    )
    return [np.ravel(embedder(clip.ravel(), RATE)).astype(np.float32) for clip in clips]


def _stacked(embeddings: list[list[np.ndarray]]) -> np.ndarray:
    size = max((len(halves[0]) for halves in embeddings if halves), default=1)
    return np.nan_to_num([halves or np.zeros((2, size)) for halves in embeddings])
