"""Between turns and each sample's activity, and the turns that separated tracks show."""

from collections.abc import Sequence

import numpy as np
from scipy.ndimage import maximum_filter1d, uniform_filter1d

from tfspatial.core.turns import Turn
from tfspatial.diarization.activity import merged
from tfspatial.diarization.grid import runs

HOP_S = 0.016
_BEFORE_S, _AFTER_S = 0.2, 0.25  # a turn's edges are inexact, and its last sound fades
_FADE_S = 0.03
# A speaker is heard where their track is near its usual level, and not far under another.
_SMOOTH_S, _USUAL = 0.15, 0.8  # the second is a quantile of the power in their turns
_UNDER_USUAL_DB, _UNDER_OTHER_DB = 20.0, 18.0
_GAP_S, _SHORTEST_S = 1.0, 0.4
_HELD_S = 0.7  # a diarizer's turn holds this far from where its speaker is heard


def activity_of(
    turns: Sequence[Turn], speakers: Sequence[str], start: int, samples: int, rate: int
) -> np.ndarray:
    """`(samples, speakers)` from sample `start` on: 1 in and around each turn, then fading to 0."""
    activity, fade = np.zeros((len(speakers), samples), np.float32), _FADE_S * rate
    for begin_s, end_s, speaker in turns:
        edges = (np.array([begin_s - _BEFORE_S, end_s + _AFTER_S]) * rate - start)[[0, 0, 1, 1]]
        edges += [-fade, 0, 0, fade]
        span = np.arange(max(int(edges[0]), 0), min(int(edges[-1]), samples))
        if len(span):
            own = activity[speakers.index(speaker)]
            own[span] = np.maximum(own[span], np.interp(span, edges, (0, 1, 1, 0)))
    return activity.T


def heard_turns(
    tracks: np.ndarray, turns: Sequence[Turn], speakers: Sequence[str], start: int, rate: int
) -> list[Turn]:
    """Where each of the `tracks`, which begin at sample `start`, holds its speaker's speech.

    Only speech during one of a diarizer's `turns` counts, whoever that gave it to.
    """
    hop = round(HOP_S * rate)
    power = np.add.reduceat(np.square(tracks), np.arange(0, len(tracks), hop)).T
    power = uniform_filter1d(power, round(_SMOOTH_S / HOP_S))
    time_s = (start + hop * (np.arange(power.shape[1]) + 0.5)) / rate
    given = np.zeros(power.shape, bool)
    for begin_s, end_s, speaker in turns:
        given[speakers.index(speaker)] |= (begin_s <= time_s) & (time_s < end_s)
    usual = [
        np.quantile(x[on], _USUAL) if on.any() else np.inf
        for x, on in zip(power, given, strict=True)
    ]
    level = power / (np.array(usual)[:, None] + 1e-30)
    heard = level > 10 ** (-_UNDER_USUAL_DB / 10)
    heard &= (level > level.max(axis=0) * 10 ** (-_UNDER_OTHER_DB / 10)) & given.any(axis=0)
    # A diarizer's turn stands, unless another has taken it over.
    nearby = maximum_filter1d(heard, round(2 * _HELD_S / HOP_S))
    kept = given & (nearby | ~heard.any(axis=0))
    found = []
    for speaker, new, old in zip(speakers, heard, kept, strict=True):
        new_spans, old_spans = ((start + hop * runs(x)) / rate for x in (new, old))
        spans = [x for x in merged(new_spans.tolist(), _GAP_S) if x[1] - x[0] >= _SHORTEST_S]
        lasting = [(a, b) for a, b in old_spans.tolist() if b - a >= _SHORTEST_S or not new.any()]
        found += [Turn(a, b, speaker) for a, b in merged(spans + lasting, _GAP_S)]
    return found
