"""A user's own speaker model, as one more cue."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from tfspatial.diarization.grid import FRAME, RATE
from tfspatial.diarization.sections import Section

Embedder = Callable[[np.ndarray, int], ArrayLike]

_EMBEDDED_S = 8  # of each half
_SUREST = 6.0  # log odds for one voice; against it, twice that


def embedded_halves(embedder: Embedder, section: Section, own: np.ndarray) -> np.ndarray | int:
    """Unit embeddings of both halves of some frames' speech, at the microphone that hears it best.

    0 for under a second of speech.
    """
    frames = np.flatnonzero(own & section.speech)
    if len(frames) * FRAME < RATE:
        return 0
    channel = section.audio[:, section.voices[frames, :, 1].mean(axis=0).argmax()]
    clips = (
        channel.take(
            half[: _EMBEDDED_S * RATE // FRAME, None] * FRAME + np.arange(FRAME), mode="clip"
        )
        for half in np.array_split(frames, 2)
    )
    halves = np.nan_to_num([np.ravel(embedder(clip.ravel(), RATE)) for clip in clips])
    return halves / (np.linalg.norm(halves, axis=1, keepdims=True) + 1e-30)


def embedding_odds(halves: list[np.ndarray | int]) -> np.ndarray:
    """Log odds that two are one voice. Their halves show how alike one voice is in this model."""
    odds, known = np.zeros((len(halves), len(halves))), np.array(list(map(np.any, halves)))
    if known.sum() > 1:
        rows = np.concatenate([x for x in halves if np.any(x)])
        rows /= np.linalg.norm(rows, axis=1, keepdims=True) + 1e-30
        across = (rows @ rows.T).reshape(known.sum(), 2, -1, 2).mean(axis=(1, 3))
        products = rows[::2] * rows[1::2]
        same = float(np.median(products.sum(axis=1)))
        # One voice alone must not be split, so other voices count as at least this far off.
        gap = max(same - np.percentile(across, 20), 2 * (1 - same), 0.05)
        odds[np.ix_(known, known)] = _SUREST * np.clip(1 - 2 * (same - across) / gap, -2, 1)
    return odds
