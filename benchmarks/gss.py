"""Guided source separation in NumPy, after Boeddeker and colleagues (2018), as a peer."""

from collections.abc import Sequence

import numpy as np
from nara_wpe.utils import istft, stft
from nara_wpe.wpe import wpe_v8

from benchmarks.data import RATE
from tfspatial import Turn

_FRAME, _HOP = 1024, 256


def _masks(spectrum: np.ndarray, guide: np.ndarray, iterations: int) -> np.ndarray:
    """A guided cACGMM on `(bins, mics, frames)`. Returns `(bins, classes, frames)`."""
    bins, mics, _ = spectrum.shape
    z = (spectrum / (np.linalg.norm(spectrum, axis=1, keepdims=True) + 1e-12))[:, None]
    masks, distance = np.broadcast_to(guide / guide.sum(axis=0), (bins, *guide.shape)), 1.0
    for _ in range(iterations):
        shapes = (z * (masks / distance)[:, :, None]) @ z.conj().swapaxes(2, 3)
        shapes /= np.trace(shapes, axis1=2, axis2=3).real[..., None, None] + 1e-12
        shapes += 1e-8 * np.eye(mics)
        distance = np.maximum(np.sum(z.conj() * (np.linalg.inv(shapes) @ z), axis=2).real, 1e-10)
        logits = -mics * np.log(distance) - np.linalg.slogdet(shapes)[1][..., None]
        logits += np.log(masks.sum(axis=2, keepdims=True) / guide.sum(axis=1)[:, None] + 1e-10)
        masks = guide * (np.exp(logits - logits.max(axis=1, keepdims=True)) + 1e-30)
        masks /= masks.sum(axis=1, keepdims=True)
    return masks


def _souden(spectrum: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """The MVDR's output at the microphone with the best expected SNR."""
    speech, noise = (
        (spectrum * m[:, None]) @ spectrum.conj().swapaxes(1, 2) for m in (mask, 1 - mask)
    )
    noise += 1e-6 * np.trace(noise, axis1=1, axis2=2)[:, None, None] * np.eye(noise.shape[1])
    weights = np.linalg.solve(noise, speech)
    weights /= np.trace(weights, axis1=1, axis2=2)[:, None, None] + 1e-12
    kept, left = (
        np.einsum("fmr,fmn,fnr->r", weights.conj(), x, weights).real for x in (speech, noise)
    )
    return np.einsum("fm,fmt->ft", weights[..., np.argmax(kept / left)].conj(), spectrum)


def gss(audio: np.ndarray, turns: Sequence[Turn], iterations: int = 10) -> dict[str, np.ndarray]:
    """WPE with 10 taps and one mixture for the whole recording, then an MVDR for each turn."""
    spectrum = stft(audio.T / audio.std(axis=0)[:, None], _FRAME, _HOP).transpose(2, 0, 1)
    spectrum = wpe_v8(np.ascontiguousarray(spectrum), taps=10, delay=2, iterations=3)
    speakers = sorted({turn.speaker for turn in turns})
    spans = [
        slice(int(a * RATE / _HOP), int(b * RATE / _HOP) + _FRAME // _HOP) for a, b, _ in turns
    ]
    guide = np.zeros((len(speakers) + 1, spectrum.shape[2]))
    guide[-1] = 1
    for turn, span in zip(turns, spans, strict=True):
        guide[speakers.index(turn.speaker), span] = 1
    masks = _masks(spectrum, guide, iterations)
    tracks = np.zeros((len(speakers), *spectrum[:, 0].shape), complex)
    for turn, span in zip(turns, spans, strict=True):
        k = speakers.index(turn.speaker)
        tracks[k, :, span] = _souden(spectrum[..., span], masks[:, k, span])
    waves = istft(tracks.swapaxes(1, 2), _FRAME, _HOP)[:, : len(audio)]
    return dict(zip(speakers, waves, strict=True))
