"""Two minutes of a recording at a time, reduced to the places heard in them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import fft

from tfspatial.core.blocks import SampleQueue
from tfspatial.diarization import activity, features
from tfspatial.diarization.channels import downmix
from tfspatial.diarization.grid import BLOCK, FRAME, nearest
from tfspatial.diarization.places import CosineSimilarity, find_places, one_hot, second_places
from tfspatial.diarization.segmentation import Model, Segmentation

SECTION = 930 * BLOCK  # about 119 s
TRACE = 0.06  # blocks from one place are more alike than this; dry speech gives about 0.03
_PER_BLOCK = BLOCK // FRAME
_PITCH_EDGES = np.linspace(np.log(60), np.log(410), 25)


@dataclass
class Section:
    """Audio at 16 kHz from frame `first` on, with its `voice_frames` and which hold speech."""

    first: int
    audio: np.ndarray
    voices: np.ndarray
    speech: np.ndarray
    spoken: np.ndarray  # segments that a user gives may hold pauses, or no speech at all
    segmentation: Segmentation | None = None


def sections(
    queue: SampleQueue, segments: Sequence[activity.Span] | None, model: Model | None = None
) -> Iterator[Section]:
    """Cut a stream up. The last section takes what is left, rather than leave a short one."""
    first = 0
    while available := len(queue.peek(SECTION * 3 // 2)):
        audio = queue.take(SECTION if available == SECTION * 3 // 2 else available)
        voices = features.voice_frames(audio)
        found = Segmentation.of(downmix(audio, voices), model) if model else None
        spoken = activity.agreed(found.speech, voices) if found else activity.detect(voices)
        speech = spoken if segments is None else activity.covered(segments, first, len(voices))
        yield Section(first, audio, voices, speech, speech & spoken, found)
        first += len(voices)


@dataclass
class Place:
    """What is known of the sound that came from one place in one section.

    Attributes:
        blocks: How many it has.
        visits: How many separate turns.
        similarity: The mean cosine similarity of its blocks: how strong the trace of position is.
        fingerprint: Their sum, `(mics, 640)`.
        delays: The summed cross-correlations, `(mics, lags)`.
        levels: The speech's log power at each microphone, or NaN where it is not heard.
        timbre: The cepstrum of the speech's mean spectrum.
        pitch: Its histogram, summing to 1.
    """

    blocks: int
    visits: int
    similarity: float
    fingerprint: np.ndarray
    delays: np.ndarray
    levels: np.ndarray
    timbre: np.ndarray
    pitch: np.ndarray

    def __add__(self, other: Place) -> Place:
        """The two as one."""
        share = other.blocks / (self.blocks + other.blocks)

        def mean(own: Any, theirs: Any) -> Any:
            return own + share * (theirs - own)

        # Levels are known only against each other, so the other's are first brought to ours.
        apart = other.levels - self.levels
        theirs = other.levels - np.nansum(apart) / max(np.sum(~np.isnan(apart)), 1)
        levels = mean(self.levels, theirs)
        return Place(
            self.blocks + other.blocks,
            self.visits + other.visits,
            mean(self.similarity, other.similarity),
            self.fingerprint + other.fingerprint,
            self.delays + other.delays,
            np.where(np.isnan(levels), np.fmax(self.levels, theirs), levels),
            mean(self.timbre, other.timbre),
            mean(self.pitch, other.pitch),
        )


class SpeechBlocks:
    """The blocks of a section that hold speech, which there must be, and their trace of position.

    Attributes:
        times: Their indices in the section.
        similarity: Of their fingerprints and delays.
    """

    def __init__(self, section: Section) -> None:
        self.section = section
        self._starts = np.arange(0, len(section.speech), _PER_BLOCK)
        counts = np.add.reduceat(section.speech.astype(int), self._starts)
        self.times = np.flatnonzero(counts >= min(counts.max(), 2))
        prints, delays = (x[self.times] for x in features.block_features(section.audio))
        useful = _useful_channels(prints)
        self._prints = prints * useful[:, None]
        self._delays = delays * (useful & np.roll(useful, -1))[:, None]
        self.similarity = CosineSimilarity(_evidence(self._prints, self._delays), self.times)
        self._sketches = self.pooled(_sketches(section.voices) * section.speech[:, None, None])

    def pooled(self, frames: np.ndarray) -> np.ndarray:
        """Each block's mean of values that are given for the section's frames."""
        return np.add.reduceat(frames, self._starts)[self.times] / _PER_BLOCK

    def by_frame(self, blocks: np.ndarray) -> np.ndarray:
        """For each of the section's frames, the value of the nearest block."""
        spread = blocks[nearest(self.times, len(self._starts))]
        return np.repeat(spread, _PER_BLOCK, axis=0)[: len(self.section.speech)]

    def described(self, labels: np.ndarray) -> list[Place]:
        """The blocks of each label, as a place."""
        members = one_hot(labels).T
        visits = np.bincount(labels[np.diff(labels, prepend=-1) != 0])
        sums = (np.tensordot(members, x, 1) for x in (self._prints, self._delays, self._sketches))
        own = np.diag(self.similarity.between(labels))
        return [
            Place(int(size), int(visited), float(alike), prints, delays, *_voice(sketch))
            for size, visited, alike, prints, delays, sketch in zip(
                members.sum(axis=1), visits, own, *sums, strict=True
            )
        ]


def trace(places: Sequence[Place]) -> float:
    """How alike the blocks of one place are."""
    return float(np.average([p.similarity for p in places], weights=[p.blocks for p in places]))


def section_places(section: Section, at_least: int = 1) -> tuple[list[Place], np.ndarray]:
    """The section's places, and `(frames, 2)`: each frame's place, and another or −1."""
    if not section.speech.any():
        return [], np.full((len(section.speech), 2), -1)
    blocks = SpeechBlocks(section)
    labels = find_places(blocks.similarity, at_least)
    pairs = np.stack([labels, second_places(blocks.similarity, labels)], axis=1)
    return blocks.described(labels), blocks.by_frame(pairs)


def _useful_channels(prints: np.ndarray) -> np.ndarray:
    """All but those whose blocks, 0.6 s apart, are far less alike than the best channel's."""
    products = np.einsum("bmk,bmk->bm", prints[5:], prints[:-5])
    similarity = products.sum(axis=0) / (np.count_nonzero(products, axis=0) + 10)
    return (similarity > 0.25 * similarity.max()) | (similarity.max() < TRACE)


def _evidence(prints: np.ndarray, delays: np.ndarray) -> np.ndarray:
    """Each block as one vector. The delays tell places apart even in a room without echoes."""
    delays = delays / (np.linalg.norm(delays, axis=2, keepdims=True) + 1e-20)
    # Less what all blocks share: a small array's peak near zero, or a noise's.
    live = delays.any(axis=2, keepdims=True)
    delays -= live * delays.sum(axis=0) / np.maximum(live.sum(axis=0, dtype=np.float32), 1)
    parts = (prints, 0.5 * delays) if prints.shape[1] > 1 else (prints,)
    return np.concatenate(parts, axis=2).reshape(len(prints), -1)


def _sketches(frames: np.ndarray) -> np.ndarray:
    """`voice_frames` in a form that adds up: the speech's share, its pitch and its spectrum."""
    share, pitch, periodic, mel = (
        frames[..., :1],
        frames[..., 2:3],
        frames[..., 3:4],
        frames[..., 4:],
    )
    bins = (_PITCH_EDGES[:-1] <= pitch) & (pitch < _PITCH_EDGES[1:])
    # Fourth roots, so that neither the few loudest frames nor the many faint ones decide.
    return np.concatenate([share, bins * share * np.maximum(periodic - 0.1, 0) ** 2, mel**0.25], -1)


def _voice(sketch: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The levels, timbre and pitch of a place's summed `_sketches`."""
    share, pitches, mel = np.split(sketch, [1, len(_PITCH_EDGES)], axis=1)
    spectra, hears = 4 * np.log(mel + 1e-20), share[:, 0] >= 0.3 * share.max()
    levels = np.where(hears, spectra[:, 2:18].mean(axis=1), np.nan)
    histogram = pitches.sum(axis=0) + 1e-9
    return levels, fft.dct(spectra[hears].mean(axis=0), norm="ortho"), histogram / histogram.sum()
