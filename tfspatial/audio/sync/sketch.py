"""What is compared of a device: its channels up to 2 kHz, and the changes in their spectra."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from scipy import fft

RATE = 4000
HOP = 128  # samples between the frames of `features`
BANDS = 32
STEP = 32  # frames, about a second, that are judged together
_FRAME = 256
_PIECE = 4096  # frames handled at once
_RISE = 1.0  # of the log power in 130 ms and 190 Hz over its local mean, that steady noise lacks
_ALIKE = 0.4  # the correlation of two channels' features from which one stands for both


class DeviceSketch:
    """A device's channels at `RATE`, kept in the scratch file `path`.

    Attributes:
        length: In samples.
        best: The liveliest channel. A mix could cancel, and the first could be dead or mere hiss.
    """

    def __init__(self, chunks: Iterable[np.ndarray], path: Path) -> None:
        self._path, self.length, self._channels = path, 0, 1
        with path.open("wb") as file:
            for chunk in chunks:
                file.write(np.ascontiguousarray(chunk).data)
                self.length, self._channels = self.length + len(chunk), chunk.shape[1]
        best, *self._unseen = np.argsort(-self._liveliness(), kind="stable").tolist()
        self.best = Sketch(self, best)
        self._distinct = [self.best]

    def distinct(self) -> Iterator[Sketch]:
        """The best channel, then each that hears something else. They are made on demand."""
        yield from list(self._distinct)
        while self._unseen:
            channel = Sketch(self, self._unseen.pop(0))
            if channel.has_sound and all(_similarity(channel, k) < _ALIKE for k in self._distinct):
                self._distinct.append(channel)
                yield channel

    @property
    def has_sound(self) -> bool:
        """Whether any channel has."""
        return any(channel.has_sound for channel in self.distinct())

    def read(self, start: int, length: int) -> np.ndarray:
        """`(length, channels)` from `start`, with zeros outside the recording."""
        samples = np.zeros((length, self._channels), np.float32)
        first, last = max(start, 0), min(start + length, self.length)
        if first < last:
            with self._path.open("rb") as file:
                file.seek(4 * first * self._channels)
                file.readinto(samples[first - start : last - start].data)
        return samples

    def _liveliness(self) -> np.ndarray:
        """For each channel, how much the bands' log powers vary."""
        total = np.zeros(self._channels)
        excerpt = min(max(self.length, _FRAME), 8 * RATE)
        for start in range(0, self.length, max(excerpt, self.length // 12)):
            for index, channel in enumerate(self.read(start, excerpt).T):
                power = _band_power(channel[: max(self.length - start, _FRAME)])
                if len(nonsilent := power[power.min(axis=1) > 0]):
                    total[index] += len(nonsilent) * np.log(nonsilent).std(axis=0).mean()
        return total


class Sketch:
    """One channel of a device.

    Attributes:
        length: In samples.
        features: `(frames, BANDS)` log powers less their local mean, which gain control,
            microphone and room hardly change. Their local power is 1, or 0 in silence.
        active: For each step, whether it holds more than silence or steady noise.
    """

    def __init__(self, device: DeviceSketch, channel: int) -> None:
        self._device, self._channel, self.length = device, channel, device.length
        frames = self.length // HOP
        self.features = np.zeros((frames, BANDS), np.float16)
        self.active = np.zeros(-(-frames // STEP), bool)
        for start in range(0, frames, _PIECE):
            change = self._change(start, count := min(_PIECE, frames - start))
            self.features[start : start + _PIECE] = _features(change)[STEP:-STEP]
            cells = change[STEP:][: -(-count // STEP) * STEP].reshape(
                -1, STEP // 4, 4, BANDS // 4, 4
            )
            self.active[start // STEP :][: len(cells)] = cells.mean((2, 4)).max((1, 2)) > _RISE

    @property
    def has_sound(self) -> bool:
        """Whether it may hold speech. The ends may hold the click of a button."""
        return bool((self.active[1:-2] if self.length > 8 * RATE else self.active).any())

    def read(self, start: int, length: int) -> np.ndarray:
        """`length` samples from `start`, with zeros outside the recording."""
        return self._device.read(start, length)[:, self._channel]

    def _change(self, start: int, frames: int) -> np.ndarray:
        """The bands' log powers less their local mean, with a step to spare on either side."""
        power = _band_power(self.read((start - STEP) * HOP, (frames + 2 * STEP + 1) * HOP))
        nonsilent = (power.max(axis=1, keepdims=True) > 1e-12 * power.mean()).astype(np.float32)
        level = np.log(power + 1e-12 * power.mean() + 1e-35) * nonsilent
        return (level - _moving_sum(level, 13) / (_moving_sum(nonsilent, 13) + 1e-6)) * nonsilent


def _features(change: np.ndarray) -> np.ndarray:
    # An onset lifts all bands at once. The pattern across them says more about which it is.
    change = change - 0.7 * change.mean(axis=1, keepdims=True)
    scale = _moving_sum(np.mean(change**2, axis=1, keepdims=True), 31) / 31
    return change / np.sqrt(np.maximum(scale, 0) + 0.02)


def _similarity(one: Sketch, other: Sketch) -> float:
    """The correlation of two channels of a device, wherever `one` is active."""
    frames = np.repeat(one.active, STEP)[: len(one.features)]
    return float(np.mean(one.features[frames] * other.features[frames], dtype=np.float32))


def _band_power(samples: np.ndarray) -> np.ndarray:
    frames = np.lib.stride_tricks.sliding_window_view(samples, _FRAME)[::HOP]
    spectrum = fft.rfft(frames * np.hanning(_FRAME).astype(np.float32))[:, 8 : 8 + 3 * BANDS]
    power = spectrum.real**2 + spectrum.imag**2
    return power[:, ::3] + power[:, 1::3] + power[:, 2::3]


def _moving_sum(values: np.ndarray, size: int) -> np.ndarray:
    padded = np.pad(values, ((size // 2 + 1, size // 2), (0, 0)))
    total = np.cumsum(padded, axis=0, dtype=np.float64)
    return (total[size:] - total[:-size]).astype(np.float32)


def cross_phase(
    first: Sketch, second: Sketch, starts: np.ndarray, offsets: np.ndarray, frame: int
) -> np.ndarray:
    """Unit cross-spectra of frames at `starts` in `second`, and `offsets` later in `first`.

    The offsets may be fractions. If the sound lies `d` later still, the phase is `−ω d`.
    Returns `(frames, frame // 2 + 1)`, tapered to nothing at both ends of the band.
    """
    whole = np.round(offsets).astype(int)
    window = np.sin(np.pi * (np.arange(frame) + 0.5) / frame).astype(np.float32)

    def spectra(sketch: Sketch, at: np.ndarray) -> np.ndarray:
        samples = sketch.read(at.min(), np.ptp(at) + frame)
        frames = np.lib.stride_tricks.sliding_window_view(samples, frame)[at - at.min()]
        return fft.rfft((frames - frames.mean(axis=1, keepdims=True)) * window)

    cross = spectra(first, starts + whole) * spectra(second, starts).conj()
    omega = np.linspace(0, np.pi, frame // 2 + 1, dtype=np.float32)
    angle = omega * (offsets - whole).astype(np.float32)[:, None]
    cross *= band_taper(frame) / (np.abs(cross) + 1e-35)
    return cross * (np.cos(angle) + 1j * np.sin(angle))


def band_taper(frame: int) -> np.ndarray:
    """Weights that leave out rumble and the resampler's edge, and keep correlation peaks narrow."""
    hertz = fft.rfftfreq(frame, 1 / RATE)
    ramp = np.interp(hertz, [50, 250, 1500, 1900], [0, 1, 1, 0])
    return (np.sin(ramp * np.pi / 2) ** 2).astype(np.float32)
