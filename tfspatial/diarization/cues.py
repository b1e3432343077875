"""A section's blocks, sorted into talkers by voice, position, channel and local speaker."""

import functools
from collections.abc import Sequence

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.special import softmax

from tfspatial.core.viterbi import best_path
from tfspatial.diarization import features
from tfspatial.diarization.channels import downmix, speech_levels
from tfspatial.diarization.places import find_places, one_hot, renumbered, second_places
from tfspatial.diarization.sections import Section, SpeechBlocks, trace
from tfspatial.diarization.talkers import Talker, merge_round

_TRACE = 0.055, 0.085  # from none to a full one
_STILL = 0.4, 0.8  # likewise, the share of the speech at places that are returned to
_SEED_WINDOW, _SEED_HOP, _SEED_BLOCKS = 10, 3, 24  # a seed for every 3 s of speech
_GUARD = 6  # blocks this close are alike in their words too, whoever spoke
# What each cue adds to a block's score for a talker.
_BY_VOICE, _BY_PLACE, _BY_CHANNEL = 6.0, 1.0, 6.0
_SHARED_VOICE = 0.5  # of the section's mean embedding is taken out for that
_BY_LOCAL_SPEAKER = 1.0  # the weight of the mean score of the blocks that share its local speaker
_SWITCH, _SWITCH_IN_PAUSE, _SWITCH_AT_CHANGE = 6.0, 2.0, 0.4  # costs; the last is a share
_ANY_PLACE, _USUAL_PLACE = 0.5, 1.5  # weights of a talker's log share at a place; more if still
# Log odds of one person, from what only a shared section shows.
_LOCAL_ODDS, _LOCAL_BLOCKS = 0.6, 12.0
_SEATED_ODDS, _SEAT_ODDS = 5.0, 6.0
_SAME_CHANNEL_ODDS, _CHANNEL_ODDS, _CHANNELS_APART = 8.0, 20.0, (0.7, 1.1)
_OWN_CHANNEL = 0.85  # of the level is on one channel, if that is the talker's own
# Chances of overlap: enough alone, without a trace of position and with one; and if places show it.
_OVERLAP, _OVERLAP_BY_PLACE = (0.5, 0.62), 0.06
_WHOSE = 0.25  # from a local speaker's summed scores to the log chance that they are a talker
_BY_NEARNESS, _NEAR_BLOCKS = 3e-4, 30
_FEWEST_SEEDS = 12  # if there is a window for each
_PAUSE_BLOCKS = 2  # a pause is longer
_FULL_CHANGE = 0.5  # this much of a change of local speaker counts in full


class SectionCues:
    """What each block of speech says of its talker; by voice alone, unless `spatial`."""

    def __init__(self, section: Section, spatial: bool = True) -> None:
        self.blocks = blocks = SpeechBlocks(section)
        self.places = find_places(blocks.similarity)
        self.traced = float(np.interp(trace(blocks.described(self.places)), _TRACE, (0, spatial)))
        self._by_place = blocks.similarity.scores(self.places)
        self._returned = _returns(self.places)
        revisited = self._returned.any(axis=1)[self.places].mean()
        self.still = float(np.interp(revisited, _STILL, (0, 1)))
        found = section.segmentation
        count = len(blocks.times)
        self.overlap = blocks.pooled(found.overlap) if found else np.zeros(count, np.float32)
        self.local = blocks.pooled(found.local) if found else np.zeros((count, 0, 3), np.float32)
        self.alone = (1 - self.overlap) * blocks.pooled(section.spoken.astype(np.float32))
        frames = features.speaker_frames(downmix(section.audio, section.voices))
        voices = blocks.pooled(frames * section.spoken[:, None]) * (1 - self.overlap[:, None])
        self.voices = voices / (np.sqrt(np.sum(voices**2) / count) + 1e-20)
        levels = blocks.pooled(speech_levels(section.voices)) * spatial
        self.balance = levels / (levels.sum(axis=1, keepdims=True) + 1e-3)

    def sorted(self, least: int, most: int | None, above: float) -> np.ndarray:
        """Label the blocks: start with too many talkers, and merge while the odds are `above`."""
        labels, costs = self._seeds(least), self._switch_costs()[:, None] / 2
        while True:
            moved = renumbered(best_path(self._scores(labels), costs))
            labels = moved if moved.max() + 1 >= least else labels
            merged = merge_round(self.talkers(labels), self.met(labels), least, most, above)
            if merged is None:
                return labels
            labels = merged[labels]

    def talkers(self, labels: np.ndarray) -> list[Talker]:
        """The blocks of each label, summed."""
        members = one_hot(labels).T
        parts = self.blocks.described(labels), members @ self.voices, members @ self.alone
        return [
            Talker(place, self.traced, self.still, *sums)
            for place, *sums in zip(*parts, strict=True)
        ]

    def met(self, labels: np.ndarray) -> np.ndarray:
        """Log odds that two labels are one person, from local speakers, seats and channels."""
        members = one_hot(labels)
        heard = np.einsum("bwk,bt->wtk", self.local, members * self.alone[:, None], optimize=True)
        amounts = heard.sum(axis=2)
        shares = heard / (amounts[..., None] + 1e-9)
        sure = np.minimum(np.minimum(amounts[:, None], amounts[..., None]) / _LOCAL_BLOCKS, 1)
        votes = np.sum(sure * (2 * shares @ shares.transpose(0, 2, 1) - 1), axis=0)
        odds = _LOCAL_ODDS * np.tanh(votes)

        # Two places that are each returned to, in turn, are two seats, and a seat is one person's.
        at = _means(one_hot(self.places), members)
        seated = (np.minimum(self._returned, self._returned.T) > 0).astype(np.float32)
        odds -= _SEATED_ODDS * self.traced * (1 - at @ at.T) * (at @ seated @ at.T)
        odds += _SEAT_ODDS * self.traced * self.still * (at * seated.any(axis=1)) @ at.T

        # A channel that only begins or ends is a device that came or went.
        balance = _means(self.balance, members)
        apart = np.linalg.norm(balance[:, None] - balance, axis=2)
        in_turn = _returns(renumbered(self.balance.argmax(axis=1)[_clear(self.balance)])).any()
        alone = np.outer(*[balance.max(axis=1) > _OWN_CHANNEL] * 2)
        by_channel = np.interp(apart, _CHANNELS_APART, (0, 1))
        return odds + in_turn * (_SAME_CHANNEL_ODDS * alone - _CHANNEL_ODDS * by_channel)

    def second(self, labels: np.ndarray) -> np.ndarray:
        """For each block, another talker who is heard in it as well, or −1."""
        by_place = second_places(self.blocks.similarity, labels) if self.traced > 0.5 else -1
        if not self.local.size or not labels.any():
            return np.broadcast_to(by_place, labels.shape)
        local = self.local.reshape(len(labels), -1)
        whose = softmax(local.T @ self._own_scores(labels) * _WHOSE, axis=1)
        # Failing that, whoever speaks nearest in time.
        distance = np.abs(self.blocks.times[:, None] - self.blocks.times)
        near = _BY_NEARNESS * np.exp(-distance / _NEAR_BLOCKS) @ one_hot(labels)
        others = np.where(one_hot(labels), -1, local @ whose + near).argmax(axis=1)
        shown = (by_place >= 0) & (self.overlap > _OVERLAP_BY_PLACE)
        likely = self.overlap > np.interp(self.traced, (0, 1), _OVERLAP)
        return np.where(shown, by_place, np.where(likely, others, -1))

    def _seeds(self, least: int) -> np.ndarray:
        """Ward's clusters of short windows, cut up further by place and by channel."""
        count = len(self.voices)
        starts = np.arange(0, max(count - _SEED_WINDOW, 0) + 1, _SEED_HOP)
        if len(starts) < 2:
            return np.zeros(count, int)
        smoothed = self.voices + self._locally_averaged(self.voices)
        sums = np.stack([smoothed[start : start + _SEED_WINDOW].sum(axis=0) for start in starts])
        sums /= np.linalg.norm(sums, axis=1, keepdims=True) + 1e-20
        wanted = max(count // _SEED_BLOCKS, min(count // _SEED_WINDOW, _FEWEST_SEEDS), least)
        seeds = fcluster(linkage(sums, "ward"), wanted, "maxclust")
        own = np.clip((np.arange(count) - _SEED_WINDOW // 2 + 1) // _SEED_HOP, 0, len(seeds) - 1)
        channel = np.where(_clear(self.balance), self.balance.argmax(axis=1), -1)
        kinds = np.stack([seeds[own], self.places * (self.traced > 0), channel], axis=1)
        return np.unique(kinds, axis=0, return_inverse=True)[1]

    def _scores(self, labels: np.ndarray) -> np.ndarray:
        """Seats are surer than local speakers, whom a room's echoes blur."""
        scores, unseated = self._own_scores(labels), 1 - self.traced * self.still
        return scores + _BY_LOCAL_SPEAKER * unseated * self._locally_averaged(scores)

    @functools.cached_property
    def _voice_pairs(self) -> tuple[np.ndarray, np.ndarray]:
        """The blocks' voices, less some of what they share, and the products of those far apart."""
        mean, times = self.voices.sum(axis=0) / (self.alone.sum() + 1e-9), self.blocks.times
        voices = self.voices - _SHARED_VOICE * self.alone[:, None] * mean
        return voices, voices @ voices.T * (np.abs(times[:, None] - times) > _GUARD)

    def _own_scores(self, labels: np.ndarray) -> np.ndarray:
        """`(blocks, talkers)`. A block is not matched against itself or its neighbours."""
        members, (voices, pairs) = one_hot(labels), self._voice_pairs
        scores = _BY_VOICE * pairs @ members / (np.linalg.norm(members.T @ voices, axis=1) + 1e-9)
        if self.traced:
            at = _means(one_hot(self.places), members)
            usual = (_USUAL_PLACE * self.still + _ANY_PLACE) * np.log(at + 1e-9)
            by_place = np.max(self._by_place[:, None] + usual, axis=2)
            scores += _BY_PLACE * self.traced * (1 + self.still) * by_place
        balance = _means(self.balance, members)
        return scores + _BY_CHANNEL * (self.balance @ balance.T - np.sum(balance**2, axis=1) / 2)

    def _locally_averaged(self, values: np.ndarray) -> np.ndarray:
        """For each block, the mean of `values` over those that share its local speaker."""
        local = self.local.reshape(len(values), -1)
        return local @ (local.T @ values / (local.T @ self.alone + 1)[:, None])

    def _switch_costs(self) -> np.ndarray:
        costs = np.where(np.diff(self.blocks.times) > _PAUSE_BLOCKS, _SWITCH_IN_PAUSE, _SWITCH)
        local = self.local.reshape(len(self.local), -1)
        shares = local / (local.sum(axis=1, keepdims=True) + 1e-9)
        change = np.abs(np.diff(shares, axis=0)).sum(axis=1) / 2
        return costs * np.interp(change, (0, _FULL_CHANGE), (1, _SWITCH_AT_CHANGE))


def _means(values: np.ndarray, members: np.ndarray) -> np.ndarray:
    """Of the blocks' `values`, for each label."""
    return members.T @ values / members.sum(axis=0)[:, None]


def _clear(balance: np.ndarray) -> np.ndarray:
    """The blocks that one channel has nearly to itself."""
    return balance.max(axis=1) > _OWN_CHANNEL


def _returns(labels: Sequence[int] | np.ndarray) -> np.ndarray:
    """`[a, b]`: how often label `a` comes back after `b` has been heard."""
    labels = np.asarray(labels, int)
    count = labels.max(initial=0) + 1
    returns, last = np.zeros((count, count), int), np.full(count, -1)
    for step, label in enumerate(labels[np.diff(labels, prepend=-1) != 0]):
        returns[label] += (last > last[label]) & (last[label] >= 0)
        last[label] = step
    return returns
