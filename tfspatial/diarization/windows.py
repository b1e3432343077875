"""WPE filters in sliding windows, and how two of them compare (Maciejewski, 2026)."""

from collections.abc import Sequence
from dataclasses import dataclass

import keras
import numpy as np
from scipy import fft

from tfspatial import layers
from tfspatial.diarization.features import compiled
from tfspatial.diarization.grid import RATE
from tfspatial.diarization.options import Delay, WPEOptions

SIZE, HOP = 256, 128


def build_window_filters(shift: int = 62, window: int = 8) -> keras.Model:
    """`(batch, samples, 1)` at 16 kHz to the outputs of `WindowFilters`, with its arguments."""
    audio = keras.Input((None, 1), name="audio")
    normalised, _ = layers.NormaliseChannels(RATE)(audio)
    spectrum = layers.STFT(RATE, frame_s=SIZE / RATE, window="hann")(normalised)
    return keras.Model(audio, layers.WindowFilters(shift, window)(spectrum), name="window_filters")


def in_frames(options: WPEOptions) -> tuple[int, int]:
    """The shift in frames, and the window in shifts."""
    return round(options.shift_s * RATE / HOP), round(options.window_s / options.shift_s)


@dataclass
class Windows:
    """Each window's filters, `(windows, mics, bins, taps)`, power, and centre in seconds."""

    filters: np.ndarray
    power: np.ndarray
    centres_s: np.ndarray

    @classmethod
    def of(cls, audio: np.ndarray, options: WPEOptions, start_s: float = 0.0) -> Windows:
        """Estimate them for `(samples, mics)` at 16 kHz, each channel by itself."""
        shift, window = in_frames(options)
        model = compiled(build_window_filters, shift, window)
        filters, power = zip(*(model(channel[None, :, None]) for channel in audio.T), strict=True)
        centres = (np.arange(power[0].shape[2]) + (1 - window % 2 / 2)) * shift * HOP / RATE
        stacked = (np.moveaxis(np.concatenate(x), 2, 0) for x in (filters, power))
        return cls(next(stacked), next(stacked), start_s + centres)

    @classmethod
    def joined(cls, parts: Sequence[Windows]) -> Windows:
        """One after the other."""
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))

    def __getitem__(self, index: slice | np.ndarray) -> Windows:
        return Windows(self.filters[index], self.power[index], self.centres_s[index])

    def __len__(self) -> int:
        return len(self.centres_s)


def compare(first: Windows, second: Windows, delay: Delay) -> tuple[np.ndarray, np.ndarray]:
    """`a`, and `cc(0)` for the phases or `d̂` for the peak: each `(mics, first, second)`.

    ε(f)  = sqrt(P1 P2), scaled to sum to 1
    a     = Σ_f ε mean_k ln(|G1| / |G2|)
    φ(f)  = arg Σ_k G1 conj(G2)
    cc(d) = Σ_f ε cos(φ + 2π f d / 256),   d̂ = argmax cc
    """
    roots = [np.sqrt(w.power).transpose(1, 0, 2) for w in (first, second)]
    logs = [np.log(np.abs(w.filters) + 1e-12).mean(-1).transpose(1, 0, 2) for w in (first, second)]
    total = roots[0] @ roots[1].mT + 1e-30
    a = ((roots[0] * logs[0]) @ roots[1].mT - roots[0] @ (roots[1] * logs[1]).mT) / total

    timing, others = np.empty_like(a), second.filters.conj().transpose(1, 2, 3, 0).copy()
    rows = max(8192 // len(second), 1)  # so that a slice stays in the cache
    for mic, start in np.ndindex(len(a), -(-len(first) // rows)):
        part = slice(start * rows, (start + 1) * rows)
        cross = first.filters[part, mic].transpose(1, 0, 2) @ others[mic]
        weights = (
            roots[0][mic, part].T[:, :, None] * roots[1][mic].T[:, None] / (np.abs(cross) + 1e-20)
        )
        if delay == "phases":
            timing[mic, part] = np.sum(cross.real * weights, axis=0) / total[mic, part]
        else:
            peak = fft.irfft(cross * weights, SIZE, axis=0).argmax(axis=0)
            timing[mic, part] = (peak + SIZE // 2) % SIZE - SIZE // 2
    return a, timing


def cosines(first: Windows, second: Windows, delay: Delay) -> tuple[np.ndarray, np.ndarray]:
    """`compare`, with the delay as the cosine that its von Mises distribution is on."""
    a, timing = compare(first, second, delay)
    return a, timing if delay == "phases" else np.cos(2 * np.pi * timing / SIZE)
