"""From each frame's talkers to turns."""

from collections.abc import Sequence

import numpy as np

from tfspatial.core.turns import Turn
from tfspatial.diarization.activity import Span
from tfspatial.diarization.grid import FRAME_S, runs

_PAUSE_S = 1.5  # a talker who goes on after a shorter pause has kept the turn
_SLIVER_S = 0.25


def to_turns(
    labels: np.ndarray, speech: np.ndarray, given: Sequence[Span] | None, seconds: float
) -> list[Turn]:
    """Cut the detected `speech` by `(frames, 1 or 2)` labels, or the `given` spans in its place.

    The spans must be in order and apart.
    """
    labels, speech = labels.copy(), speech.copy()
    main = labels[:, 0]
    changes = np.flatnonzero(np.diff(main)) + 1
    for start, end in runs(speech):
        # Labels change on a coarser grid than speech does: a change near a pause lies in it.
        near, inside = (
            round(_SLIVER_S / FRAME_S),
            changes[slice(*changes.searchsorted([start + 1, end]))],
        )
        if len(inside) and inside[0] - start < min(near, end - inside[0]):
            main[start : inside[0]] = main[inside[0]]
        if len(inside) and end - inside[-1] <= min(near, inside[-1] - start):
            main[inside[-1] : end] = main[inside[-1] - 1]
    if given is None:
        for start, end in runs(~speech):
            kept = start > 0 and end < len(main) and main[start - 1] == main[end]
            if kept and (end - start) * FRAME_S < _PAUSE_S:
                speech[start:end], labels[start:end], main[start:end] = True, -1, main[end]
    spans = runs(speech) * FRAME_S if given is None else np.array(given, float)
    spans = spans.reshape(-1, 2).clip(max=seconds)

    found = []
    for talker in np.unique(labels[labels >= 0]):
        for start, end in runs((labels == talker).any(axis=1)) * FRAME_S:
            touching = slice(
                spans[:, 1].searchsorted(start, "right"), spans[:, 0].searchsorted(end)
            )
            pieces = np.clip(spans[touching], start, end).round(3).tolist()
            found += [(a, b, talker) for a, b in pieces if a < b]
    names: dict[int, str] = {}
    return [
        Turn(start, end, names.setdefault(talker, f"talker{len(names) + 1}"))
        for start, end, talker in sorted(found)
    ]
