"""Random stretches of speech and noise for the mixer."""

from collections.abc import Sequence

import numpy as np
import soxr
from scipy import fft

from tfspatial.core.geometry import SPEED_OF_SOUND_M_S
from tfspatial.simulation.layouts import SAMPLE_RATE


def stretch(recording: np.ndarray, samples: int, rng: np.random.Generator) -> np.ndarray:
    """A random part, looped if the recording is too short."""
    if len(recording) < samples:
        return np.resize(np.roll(recording, rng.integers(len(recording))), samples)
    start = rng.integers(len(recording) - samples + 1)
    return recording[start : start + samples]


def speech(
    voice: np.ndarray, samples: int, rng: np.random.Generator, *, varied: bool
) -> np.ndarray:
    """A stretch that is not a pause, if one can be found. `varied` changes its pace and pitch."""
    pace = np.exp(rng.uniform(-0.15, 0.15)) if varied and rng.random() < 0.7 else 1.0
    typical = np.abs(voice[:: 1 + len(voice) // 4000]).mean()
    for _ in range(8):
        part = stretch(voice, int(samples * pace) + 8, rng)
        if np.abs(part[samples // 5 :: 8]).mean() > 0.3 * typical:
            break
    return (part if pace == 1 else soxr.resample(part, pace, 1, "QQ"))[:samples]


def gate(samples: int, heard: int, share: float, rng: np.random.Generator) -> np.ndarray:
    """1 for a `share` of the last `heard` samples, and 0 elsewhere, with ramps of 20 ms."""
    length = int(share * heard)
    start = samples - heard + rng.integers(heard - length + 1)
    time = np.arange(samples, dtype=np.float32)
    return np.clip(np.minimum(time - start, start + length - time) / (0.02 * SAMPLE_RATE), 0, 1)


def colour(hertz: np.ndarray, spread_db: float, rng: np.random.Generator) -> np.ndarray:
    """A random smooth frequency response."""
    knots = [0, 100, 250, 600, 1500, 3500, 8000]
    gains = 10 ** (rng.normal(0, spread_db, len(knots)) / 20)
    return np.interp(hertz, knots, gains).astype(np.float32)


def noise_spectra(
    recordings: Sequence[np.ndarray], count: int, samples: int, rng: np.random.Generator
) -> np.ndarray:
    """`count` stretches of one recording, or of coloured noise if there is none."""
    if len(recordings):
        recording = recordings[int(rng.integers(len(recordings)))]
        # Evenly far apart, since stretches that overlap would sound like one source.
        starts = rng.integers(len(recording)) + np.arange(count) * len(recording) // count
        return fft.rfft(recording.take(starts[:, None] + np.arange(samples), mode="wrap"))
    hertz = fft.rfftfreq(samples, 1 / SAMPLE_RATE)
    shape = colour(hertz, 4, rng) * (hertz + 100) ** -rng.uniform(0, 1)
    return white_spectra(count, len(hertz), rng) * shape.astype(np.float32)


def white_spectra(count: int, bins: int, rng: np.random.Generator) -> np.ndarray:
    """Independent white noises. Their samples are Gaussian, as sums of many bins."""
    return (rng.random((count, 2 * bins), np.float32) - np.float32(0.5)).view(np.complex64)


def diffuse(spectra: np.ndarray, array_m: np.ndarray) -> np.ndarray:
    """Give independent `(mics, bins)` spectra the coherence of sound from all directions."""
    mics, bins = spectra.shape
    bands, width = 128, -(-bins // 128)
    hertz = (np.arange(bands) + 0.5) * width / bins * SAMPLE_RATE / 2
    apart_s = np.linalg.norm(array_m[:, None] - array_m, axis=-1) / SPEED_OF_SOUND_M_S
    values, vectors = np.linalg.eigh(np.sinc(2 * hertz[:, None, None] * apart_s))
    root = (vectors * np.sqrt(np.maximum(values, 0))[:, None]) @ vectors.swapaxes(1, 2)
    padded = np.pad(spectra, ((0, 0), (0, bands * width - bins))).view(np.float32)
    mixed = root.astype(np.float32) @ padded.reshape(mics, bands, -1).swapaxes(0, 1)
    return mixed.swapaxes(0, 1).reshape(mics, -1).view(np.complex64)[:, :bins]
