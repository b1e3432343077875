"""The short-time Fourier transform and its inverse."""

from typing import Any

import keras
import numpy as np
from keras import ops
from scipy.fft import next_fast_len

from tfspatial.layers.base import SignalLayer, Tensor, register, rfft


class _Framing(SignalLayer):
    """What the transform and its inverse must agree on."""

    def __init__(
        self,
        sample_rate: int = 16000,
        frame_s: float = 0.064,
        overlap: int = 2,
        window: str | tuple[str, float] | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if overlap < 2:
            raise ValueError(f"Expected an overlap of 2 or more frames. Received: {overlap}")
        self.sample_rate = sample_rate
        self.frame_s = frame_s
        self.overlap = overlap
        self.hop = next_fast_len(round(sample_rate * frame_s / overlap), real=True)
        self.frame = self.hop * overlap
        self.bins = self.frame // 2 + 1
        if window is None:
            self.window = np.sin(np.pi * np.arange(self.frame) / self.frame).astype("float32")
        else:
            from scipy.signal import get_window

            named = window if isinstance(window, str) else tuple(window)  # a file gives a list
            self.window = get_window(named, self.frame).astype("float32")


@register
class STFT(_Framing):
    """The short-time Fourier transform, by default with a square-root Hann window `w`.

        y(f, t) = Σ_n w(n) x(n + tH) exp(−j 2π f n / N),  for frames of N samples, H apart

    Call it on `(batch, samples, mics)`. Returns complex `(batch, bins, frames, mics)`. Both ends
    are padded, so that `InverseSTFT` restores every sample.

    Args:
        sample_rate: In hertz.
        frame_s: Frame duration, rounded up to a length with a fast transform. The default
            is 1024 samples at 16 kHz.
        overlap: How many frames cover each sample: the frame length over the hop.
        window: Another window, as `scipy.signal.get_window` names it.
    """

    def call(self, audio: Tensor) -> Tensor:
        batch, samples, mics = ops.shape(audio)
        lead = self.frame - self.hop
        hops = ops.pad(audio, [[0, 0], [lead, lead + (-samples) % self.hop], [0, 0]])
        hops = ops.transpose(ops.reshape(hops, (batch, -1, self.hop, mics)), (0, 1, 3, 2))
        parts = [hops[:, k : k + 1 - self.overlap or None] for k in range(self.overlap)]
        return ops.transpose(rfft(ops.concatenate(parts, axis=-1) * self.window), (0, 3, 1, 2))

    def compute_output_spec(self, audio: Tensor) -> Tensor:
        return keras.KerasTensor((audio.shape[0], self.bins, None, audio.shape[2]), "complex64")


@register
class InverseSTFT(_Framing):
    """Overlap-add synthesis of one channel. Takes the arguments of `STFT`.

        x(n) = Σ_t w(n − tH) x_t(n − tH) / Σ_t w²(n − tH),  for each frame's inverse transform x_t

    Call it on `[spectrum, audio]`: `(batch, bins, frames)`, and the analysed waveform, whose
    length the `(batch, samples)` output takes.
    """

    def call(self, inputs: list[Tensor]) -> Tensor:
        spectrum, audio = inputs
        spectrum = ops.transpose(spectrum, (0, 2, 1))
        frames = ops.irfft((ops.real(spectrum), ops.imag(spectrum)), fft_length=self.frame)
        cover = np.sum(self.window.reshape(self.overlap, -1) ** 2, axis=0)
        parts = ops.split(
            frames * (self.window / np.tile(cover, self.overlap)), self.overlap, axis=-1
        )
        hops = sum(part[:, self.overlap - 1 - k : -k or None] for k, part in enumerate(parts))
        return ops.reshape(hops, (ops.shape(audio)[0], -1))[:, : ops.shape(audio)[1]]

    def compute_output_spec(self, inputs: list[Tensor]) -> Tensor:
        return keras.KerasTensor(inputs[1].shape[:2], "float32")
