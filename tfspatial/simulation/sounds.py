"""Random pieces of speech and noise, and their augmentation."""

from collections.abc import Sequence

import numpy as np
import soxr
from scipy import fft

from tfspatial.core.geometry import SPEED_OF_SOUND_M_S
from tfspatial.simulation.layouts import SAMPLE_RATE
from tfspatial.simulation.ranges import any_of

_RESAMPLER_MARGIN = 8  # samples
_SPEECH_TRIES, _LOUD_ENOUGH = 8, 0.3  # of the voice's mean magnitude
_RAMP_S = 0.02
_EQUALISER_KNOTS_HZ = 0, 100, 250, 600, 1500, 3500, 8000
_NOISE_EQUALISER_DB, _NOISE_CORNER_HZ, _NOISE_SLOPE = 4, 100, (0, 1)  # from white to brown
_DIFFUSE_BANDS = 128  # each has one coherence


def looped(recording: np.ndarray, start: int, samples: int) -> np.ndarray:
    """`samples` from `start` on, as if the recording repeated."""
    start %= len(recording)
    if start + samples <= len(recording):
        return recording[start : start + samples]
    return recording.take(np.arange(start, start + samples), mode="wrap")


def crop(
    recording: np.ndarray, samples: int, rng: np.random.Generator, *, loop_anywhere: bool = True
) -> np.ndarray:
    """A random part. A recording that is too short is looped, from anywhere or from its start."""
    if len(recording) < samples and loop_anywhere:
        return looped(recording, -int(rng.integers(len(recording))), samples)
    return looped(recording, int(rng.integers(max(len(recording) - samples, 0) + 1)), samples)


def crop_at_speed(
    recording: np.ndarray,
    samples: int,
    speed: float,
    rng: np.random.Generator,
    *,
    avoid_pauses: bool = False,
    quality: str = "QQ",
) -> np.ndarray:
    """Speed perturbation: a `crop`, played `speed` times as fast, and so as high.

    `quality` is soxr's. With `avoid_pauses`, a few are drawn until one is loud enough.
    """
    typical = np.abs(recording[:: 1 + len(recording) // 4000]).mean()
    for _ in range(_SPEECH_TRIES if avoid_pauses else 1):
        part = crop(recording, int(samples * speed) + _RESAMPLER_MARGIN, rng)
        if np.abs(part[samples // 5 :: 8]).mean() > _LOUD_ENOUGH * typical:
            break
    return (part if speed == 1 else soxr.resample(part, speed, 1, quality))[:samples]


def gate(samples: int, recorded: int, share: float, rng: np.random.Generator) -> np.ndarray:
    """1 for a `share` of the last `recorded` samples, and 0 elsewhere, with ramps of 20 ms."""
    length = int(share * recorded)
    start = samples - recorded + rng.integers(recorded - length + 1)
    time = np.arange(samples, dtype=np.float32)
    return np.clip(np.minimum(time - start, start + length - time) / (_RAMP_S * SAMPLE_RATE), 0, 1)


def equaliser(hertz: np.ndarray, spread_db: float, rng: np.random.Generator) -> np.ndarray:
    """A random smooth frequency response."""
    gains = 10 ** (rng.normal(0, spread_db, len(_EQUALISER_KNOTS_HZ)) / 20)
    return np.interp(hertz, _EQUALISER_KNOTS_HZ, gains).astype(np.float32)


def noise_spectra(
    recordings: Sequence[np.ndarray], count: int, samples: int, rng: np.random.Generator
) -> np.ndarray:
    """`count` crops of one recording, or of coloured noise if there is none."""
    if len(recordings):
        recording = any_of(recordings, rng)
        # Evenly far apart, since crops that overlap would sound like one source.
        starts = rng.integers(len(recording)) + np.arange(count) * len(recording) // count
        return fft.rfft(np.stack([looped(recording, start, samples) for start in starts.tolist()]))
    hertz = fft.rfftfreq(samples, 1 / SAMPLE_RATE)
    shape = equaliser(hertz, _NOISE_EQUALISER_DB, rng) * (hertz + _NOISE_CORNER_HZ) ** -rng.uniform(
        *_NOISE_SLOPE
    )
    return white_spectra(count, len(hertz), rng) * shape.astype(np.float32)


def white_spectra(count: int, bins: int, rng: np.random.Generator) -> np.ndarray:
    """Independent white noises. Their samples are Gaussian, as sums of many bins."""
    return (rng.random((count, 2 * bins), np.float32) - np.float32(0.5)).view(np.complex64)


def diffuse(spectra: np.ndarray, array_m: np.ndarray) -> np.ndarray:
    """Give independent `(mics, bins)` spectra the coherence of sound from all directions."""
    mics, bins = spectra.shape
    bands, width = _DIFFUSE_BANDS, -(-bins // _DIFFUSE_BANDS)
    hertz = (np.arange(bands) + 0.5) * width / bins * SAMPLE_RATE / 2
    apart_s = np.linalg.norm(array_m[:, None] - array_m, axis=-1) / SPEED_OF_SOUND_M_S
    values, vectors = np.linalg.eigh(np.sinc(2 * hertz[:, None, None] * apart_s))
    root = (vectors * np.sqrt(np.maximum(values, 0))[:, None]) @ vectors.swapaxes(1, 2)
    padded = np.pad(spectra, ((0, 0), (0, bands * width - bins))).view(np.float32)
    mixed = root.astype(np.float32) @ padded.reshape(mics, bands, -1).swapaxes(0, 1)
    return mixed.swapaxes(0, 1).reshape(mics, -1).view(np.complex64)[:, :bins]
