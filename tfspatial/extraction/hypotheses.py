"""Which talker each bearing belongs to, by multiple hypothesis tracking (Reid, 1979).

Everyone is tracked, also when only one is wanted: what a known talker explains cannot draw
another's track away. Rival assignments are kept for some seconds, so that a crossing or a pause is
settled by what comes after it.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from tfspatial.core import geometry
from tfspatial.extraction import motion
from tfspatial.extraction.bearings import Bearing

_NOBODY = -1  # in place of a talker's name, which is the number of their first bearing
_HYPOTHESES = 64
_TALKERS = 12  # in each; a newcomer replaces the least established, or longest silent
_UNDECIDED = 128  # bearings
_ESTABLISHED = 6  # bearings: a talker with fewer is that much less likely to give the next
_TALKING_S, _RESUMING = 1.0, 0.1  # the silence that halves a talker's odds, and their least
_RATE_HZ = 1.5  # of the bearings that are expected for that long after each
_NEWCOMER = 0.4  # the odds of one, against a talker who has just been heard
# Just after a talker's bearing and near it, strays are this much likelier and newcomers rarer.
_SCATTER_S, _SCATTER_DEG, _MORE_STRAYS, _FEWER_NEWCOMERS = 0.5, 20.0, 90.0, 15.0
_TWIN_DEG, _TWIN_SHARE = 7.0, 0.75  # two tracks this near for this share of their time are one
_ALIKE = np.array([3.0, 4.0])  # degrees, and degrees a second: hypotheses this close are one


@dataclass
class _Hypotheses:
    """Each has a row of every array, the likeliest first.

    Attributes:
        talkers: `(hypotheses, _TALKERS)` indices of the next four, which hypotheses share.
        owners: The name of each undecided bearing's talker.
        azimuths: Those bearings, unwrapped along their talkers' paths.
    """

    scores: np.ndarray
    talkers: np.ndarray
    names: np.ndarray
    counts: np.ndarray
    heard_s: np.ndarray
    beliefs: np.ndarray
    owners: np.ndarray
    azimuths: np.ndarray

    @classmethod
    def at_first(cls) -> _Hypotheses:
        """One, in which every talker is nobody."""
        return cls(
            scores=np.zeros(1),
            talkers=np.zeros((1, _TALKERS), int),
            names=np.array([_NOBODY]),
            counts=np.zeros(1, int),
            heard_s=np.array([-np.inf]),
            beliefs=motion.first_belief(0, 1)[None],
            owners=np.zeros((1, 0), int),
            azimuths=np.zeros((1, 0)),
        )

    def after(self, name: int, bearing: Bearing, axis_deg: float | None) -> _Hypotheses:
        """Give the bearing to each talker of each hypothesis, to a newcomer, and to nobody."""
        count, silent_s = len(self.names), np.maximum(bearing.time_s - self.heard_s, 0)
        prediction = motion.predicted(self.beliefs, silent_s)
        expected = np.sum(prediction[:, 0] * prediction[:, 1], axis=(1, 2))
        measured = _nearest_image(bearing.azimuth_deg, expected, axis_deg)
        moved, likelihood = motion.updated(prediction, measured, bearing.error_deg)
        talking = _TALKING_S / (_TALKING_S + silent_s)
        known = np.minimum(self.counts / _ESTABLISHED, 1)
        # Each talker pays for the time after their bearings, or two could share one voice.
        paid = np.exp(-_RATE_HZ * np.minimum(silent_s, _TALKING_S))
        theirs = likelihood * np.maximum(talking, _RESUMING) * known * paid
        # Strays gather around those who talk: a blend of two talkers, or of one and an echo.
        near = np.exp(-0.5 * ((measured - expected) / _SCATTER_DEG) ** 2 - silent_s / _SCATTER_S)
        around = (known * near)[self.talkers].sum(axis=1)
        anywhere = (1 if axis_deg is None else 2) / 360
        nobodys = bearing.stray * anywhere * (1 + _MORE_STRAYS * around)
        newcomers = _NEWCOMER * anywhere / (1 + _FEWER_NEWCOMERS * around)
        odds = np.c_[theirs[self.talkers], newcomers, nobodys]
        scores = self.scores[:, None] + np.log(
            odds, out=np.full_like(odds, -np.inf), where=odds > 0
        )
        best = np.argsort(-scores, axis=None, kind="stable")[: 3 * _HYPOTHESES]
        parents, choices = np.divmod(best[np.isfinite(scores.flat[best])], _TALKERS + 2)

        # The talkers as they were, as they would be with this bearing, and the newcomer.
        newcomer = motion.first_belief(bearing.azimuth_deg, bearing.error_deg)
        beliefs = np.concatenate([self.beliefs, moved, newcomer[None]])
        names = np.r_[self.names, self.names, name]
        heard_s = np.r_[self.heard_s, np.full(count + 1, bearing.time_s)]
        talkers, rows = self.talkers[parents], np.arange(len(parents))
        spare = (self.counts.clip(max=_ESTABLISHED) + talking)[talkers].argmin(axis=1)
        slots, stray = np.where(choices < _TALKERS, choices, spare), choices > _TALKERS
        before = talkers[rows, slots]
        now = np.where(stray, before, np.where(choices < _TALKERS, before + count, 2 * count))
        talkers[rows, slots] = now
        owners = np.where(stray, _NOBODY, names[now])
        azimuths = np.where(choices < _TALKERS, measured[before], bearing.azimuth_deg)

        cells = np.round(motion.mean(beliefs) / _ALIKE) @ [1, 1e3]
        summaries = np.sort(np.where(names == _NOBODY, np.inf, cells)[talkers], axis=1)
        firsts = {row.tobytes(): k for k, row in reversed(list(enumerate(summaries)))}
        kept = sorted(firsts.values())[:_HYPOTHESES]
        used, talkers = np.unique(talkers[kept], return_inverse=True)
        return _Hypotheses(
            scores[parents[kept], choices[kept]] - scores.max(),
            talkers,
            names[used],
            np.r_[self.counts, self.counts + 1, 1][used],
            heard_s[used],
            beliefs[used],
            np.c_[self.owners[parents[kept]], owners[kept]],
            np.c_[self.azimuths[parents[kept]], azimuths[kept]],
        )

    def decide(self) -> tuple[int, float]:
        """The oldest bearing's talker and azimuth by the likeliest. Drops those that differ."""
        owner, azimuth = int(self.owners[0, 0]), float(self.azimuths[0, 0])
        agree = self.owners[:, 0] == owner
        self.scores, self.talkers = self.scores[agree], self.talkers[agree]
        self.owners, self.azimuths = self.owners[agree, 1:], self.azimuths[agree, 1:]
        return owner, azimuth


def _nearest_image(azimuth_deg: float, near_deg: np.ndarray, axis_deg: float | None) -> np.ndarray:
    """The same direction, in whole turns or a line's mirror, as near as can be to each."""
    images = [azimuth_deg] if axis_deg is None else [azimuth_deg, 2 * axis_deg - azimuth_deg]
    offsets = geometry.wrapped(images - near_deg[:, None])
    return near_deg + offsets[np.arange(len(offsets)), np.abs(offsets).argmin(axis=1)]


def by_talker(bearings: Iterable[Bearing], axis_deg: float | None) -> list[list[Bearing]]:
    """Each talker's bearings, with azimuths that run on past 360°, from the first talker on.

    Args:
        bearings: In order of time.
        axis_deg: That of a line of microphones.
    """
    hypotheses, waiting = _Hypotheses.at_first(), list[Bearing]()
    found: dict[int, list[Bearing]] = defaultdict(list)

    def decide(but: int) -> None:
        while len(waiting) > but:
            (owner, azimuth), bearing = hypotheses.decide(), waiting.pop(0)
            if owner != _NOBODY:
                found[owner].append(bearing._replace(azimuth_deg=azimuth))

    for name, bearing in enumerate(bearings):
        hypotheses = hypotheses.after(name, bearing, axis_deg)
        waiting.append(bearing)
        decide(but=_UNDECIDED)
    decide(but=0)
    return _without_twins([own for own in found.values() if len(own) >= _ESTABLISHED], axis_deg)


def _without_twins(talkers: list[list[Bearing]], axis_deg: float | None) -> list[list[Bearing]]:
    """Join each to an earlier one from whom they never differ while both are heard."""
    kept: list[np.ndarray] = []
    for own in map(np.array, talkers):
        for k, earlier in enumerate(kept):
            times, azimuths, errors, _ = own[own[:, 0] < earlier[-1, 0] + _TALKING_S].T
            there = np.interp(times, *earlier.T[:2])
            near = geometry.separation_deg(azimuths, there, axis_deg) < _TWIN_DEG + errors
            if len(near) and near[0] and near.mean() > _TWIN_SHARE:
                image = _nearest_image(azimuths[0], there[:1], axis_deg)[0]
                mirrored = abs(geometry.wrapped(image - azimuths[0])) > 1e-6
                own[:, 1] = image + (own[:, 1] - azimuths[0]) * (-1 if mirrored else 1)
                both = np.r_[earlier, own]
                kept[k] = both[both[:, 0].argsort()]
                break
        else:
            kept.append(own)
    return [list(map(Bearing._make, own.tolist())) for own in kept]
