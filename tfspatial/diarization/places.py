"""Sort one section's blocks into places by their fingerprints."""

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage

from tfspatial.core.viterbi import best_path

_OVERLAPPED = 0.22  # a place is heard under another at this share of its usual score
_SAME = 0.4  # two places this alike, as a share of their similarity to themselves, are one
_FEWEST = 8  # blocks that make a place
_SWITCH, _SWITCH_IN_PAUSE = 4.0, 1.0  # what a change of place costs, in standard deviations
_GUARD = 4  # blocks this close share samples, and are alike wherever they came from
_WINDOW, _HOP = 10, 3  # blocks, in the windows that seed the places


class CosineSimilarity:
    """The cosine similarity of a section's speech blocks.

    Args:
        prints: `(blocks, dimensions)`, of the blocks that hold speech.
        times: Their indices in the section.
    """

    def __init__(self, prints: np.ndarray, times: np.ndarray) -> None:
        self.times = times
        self.prints = prints / (np.linalg.norm(prints, axis=1, keepdims=True) + 1e-20)
        self.apart = (np.abs(times[:, None] - times) > _GUARD).astype(np.float32)
        self.pairs = self.prints @ self.prints.T * self.apart
        self.spread = np.sqrt(np.sum(self.pairs**2) / (self.apart.sum() + 1)) + 1e-9

    def scores(self, labels: np.ndarray) -> np.ndarray:
        """`(blocks, places)`: each block's match with each place, in standard deviations."""
        members = one_hot(labels)
        sizes = np.linalg.norm(members.T @ self.prints, axis=1) + 1e-9
        return self.pairs @ members / (self.spread * sizes)

    def between(self, labels: np.ndarray) -> np.ndarray:
        """`(places, places)`: the mean similarity of their blocks."""
        members = one_hot(labels)
        return members.T @ self.pairs @ members / (members.T @ self.apart @ members + 1)


def find_places(similarity: CosineSimilarity, at_least: int = 1) -> np.ndarray:
    """Label the blocks: start with too many places, then merge those that are one."""
    labels = _seeds(similarity)
    costs = np.where(np.diff(similarity.times) > 2, _SWITCH_IN_PAUSE, _SWITCH)
    while labels.max() + 1 > at_least:
        moved = renumbered(best_path(similarity.scores(labels), costs[:, None] / 2))
        labels = moved if moved.max() + 1 >= at_least else labels
        means, sizes = similarity.between(labels), np.bincount(labels)
        own = np.sqrt(np.maximum(np.diag(means), 0.1 * similarity.spread))
        ratio = means / np.outer(own, own)
        np.fill_diagonal(ratio, -np.inf)
        target, free, spare = (
            np.arange(len(sizes)),
            np.ones(len(sizes), bool),
            len(sizes) - at_least,
        )
        partner = ratio.argmax(axis=1)
        for place in np.argsort(-ratio.max(axis=1)):
            other = partner[place]
            mutual = partner[other] == place and ratio[place, other] >= _SAME
            if spare > 0 and free[place] and free[other] and (mutual or sizes[place] < _FEWEST):
                target[place], free[[place, other]], spare = other, False, spare - 1
        if free.all():
            break
        labels = renumbered(target[labels])
    return labels


def second_places(similarity: CosineSimilarity, labels: np.ndarray) -> np.ndarray:
    """For each block, another place that is heard in it as well, or −1.

    Overlap grows out of a turn: it is looked for where one place's speech meets another's.
    """
    scores, second = similarity.scores(labels), np.full(len(labels), -1)
    usual = np.array([scores[labels == k, k].mean() for k in range(scores.shape[1])])
    elsewhere = np.array(
        [np.median(scores[labels != k, k]) if labels.any() else 0 for k in range(len(usual))]
    )
    evidence = (scores - elsewhere) / np.maximum(usual - elsewhere, 1.0) - _OVERLAPPED
    joined = np.diff(similarity.times) <= 2
    for border in np.flatnonzero((np.diff(labels) != 0) & joined):
        for place, ahead in (
            (labels[border], np.arange(border + 1, len(labels))),
            (labels[border + 1], np.arange(border, -1, -1)),
        ):
            ahead = ahead[:40]
            times = similarity.times[ahead]
            steps = abs(np.diff(times, prepend=times[0]))
            goes_on = (labels[ahead] != place) & (steps <= 4)
            unbroken = np.cumprod(goes_on)
            total = np.cumsum(evidence[ahead[unbroken > 0], place])
            # The long frames smear any change of talker over two blocks.
            if len(total) and total.max() > 0.5 and total.argmax() >= 3:
                second[ahead[: total.argmax() + 1]] = place
    return second


def _seeds(similarity: CosineSimilarity) -> np.ndarray:
    blocks = len(similarity.prints)
    if blocks < 2 * _WINDOW:
        return np.zeros(blocks, int)
    starts = np.arange(0, blocks - _WINDOW + 1, _HOP)
    sums = np.stack([similarity.prints[start : start + _WINDOW].sum(axis=0) for start in starts])
    sums /= np.linalg.norm(sums, axis=1, keepdims=True) + 1e-20
    # One for every 3 s of speech, and twice the most talkers if there is speech enough.
    count = max(blocks // 24, min(blocks // _WINDOW, 24))
    seeds = fcluster(linkage(sums, "ward"), count, "maxclust")
    return renumbered(
        seeds[np.clip((np.arange(blocks) - _WINDOW // 2 + 1) // _HOP, 0, len(seeds) - 1)]
    )


def one_hot(labels: np.ndarray) -> np.ndarray:
    """`(blocks, labels)`."""
    return np.eye(labels.max() + 1, dtype=np.float32)[labels]


def renumbered(labels: np.ndarray) -> np.ndarray:
    """The same groups, numbered from 0 without gaps."""
    return np.unique(labels, return_inverse=True)[1]
