"""Agglomerative clustering on log odds."""

import functools
import operator
from collections.abc import Sequence

import numpy as np


def summed[Item](items: Sequence[Item], labels: np.ndarray) -> list[Item]:
    """The sum of each label's items."""
    groups = (np.flatnonzero(labels == label) for label in range(labels.max() + 1))
    return [functools.reduce(operator.add, (items[k] for k in group.tolist())) for group in groups]


def cluster(
    odds: np.ndarray, weights: np.ndarray, count: int | None, threshold: float = 0.0
) -> np.ndarray:
    """Merge by weighted average linkage, down to `count` or until the odds fall to `threshold`."""
    odds, weights = odds.astype(np.float32), weights.astype(np.float32)
    np.fill_diagonal(odds, -np.inf)
    labels, partner = np.arange(len(odds)), odds.argmax(axis=1)
    for _ in range(len(odds) - (count or 1)):
        best = odds[np.arange(len(odds)), partner]
        kept, gone = sorted((best.argmax(), partner[best.argmax()]))
        if count is None and best.max() <= threshold:
            break
        pair = [kept, gone]
        odds[kept] = odds[:, kept] = np.average(odds[pair], axis=0, weights=weights[pair])
        odds[gone] = odds[:, gone] = -np.inf
        weights[kept] += weights[gone]
        labels[labels == gone] = kept
        # An average is never above both its parts, so only these can have a new best partner.
        stale = np.flatnonzero(np.isin(partner, pair) & np.isfinite(best))
        stale = np.union1d(stale, kept)
        partner[stale] = odds[stale].argmax(axis=1)
    return np.unique(labels, return_inverse=True)[1]
