"""Two minutes of a recording at a time, reduced to the places heard in them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import fft

from tfspatial.core.blocks import SampleQueue
from tfspatial.diarization import activity, features
from tfspatial.diarization.grid import BLOCK, FRAME, nearest
from tfspatial.diarization.places import CosineSimilarity, find_places, second_places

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


def sections(queue: SampleQueue, segments: Sequence[activity.Span] | None) -> Iterator[Section]:
    """Cut a stream up. The last section takes what is left, rather than leave a short one."""
    first = 0
    while available := len(queue.peek(SECTION * 3 // 2)):
        audio = queue.take(SECTION if available == SECTION * 3 // 2 else available)
        voices = features.voice_frames(audio)
        if segments is None:
            speech = activity.detect(voices)
        else:
            speech = activity.covered(segments, first, len(voices))
        yield Section(first, audio, voices, speech)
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


def section_places(section: Section, at_least: int = 1) -> tuple[list[Place], np.ndarray]:
    """The section's places, and `(frames, 2)`: each frame's place, and another or −1."""
    frames = len(section.speech)
    counts = np.add.reduceat(section.speech.astype(int), np.arange(0, frames, _PER_BLOCK))
    times = np.flatnonzero(counts >= max(min(counts.max(), 2), 1))
    if not len(times):
        return [], np.full((frames, 2), -1)
    prints, delays = (x[times] for x in features.block_features(section.audio))
    useful = _useful_channels(prints)
    prints, delays = prints * useful[:, None], delays * (useful & np.roll(useful, -1))[:, None]
    similarity = CosineSimilarity(_evidence(prints, delays), times)
    labels = find_places(similarity, at_least)
    pairs = np.stack([labels, second_places(similarity, labels)], axis=1)
    by_frame = np.repeat(pairs[nearest(times, len(counts))], _PER_BLOCK, axis=0)[:frames]
    own = np.diag(similarity.between(labels))
    visits = np.bincount(labels[np.diff(labels, prepend=-1) != 0])
    return [
        Place(
            int(np.sum(labels == k)),
            int(visits[k]),
            float(own[k]),
            prints[labels == k].sum(axis=0),
            delays[labels == k].sum(axis=0),
            *_voice(section.voices[(by_frame[:, 0] == k) & section.speech]),
        )
        for k in range(len(own))
    ], by_frame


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


def _voice(frames: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The levels, timbre and pitch of a place's `voice_frames`."""
    share, pitch, periodic, mel = frames[..., 0], frames[..., 2], frames[..., 3], frames[..., 4:]
    # Fourth roots, so that neither the few loudest frames nor the many faint ones decide.
    spectra = 4 * np.log(np.sum(mel**0.25, axis=0) + 1e-20)
    hears = share.sum(axis=0) >= 0.3 * share.sum(axis=0).max()
    levels = np.where(hears, spectra[:, 2:18].mean(axis=1), np.nan)
    weights = share * np.maximum(periodic - 0.1, 0) ** 2
    histogram = np.histogram(pitch, _PITCH_EDGES, weights=weights)[0] + 1e-9
    return levels, fft.dct(spectra[hears].mean(axis=0), norm="ortho"), histogram / histogram.sum()
