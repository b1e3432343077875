"""The one renderer: sources, each through its responses and at its level, summed at microphones."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy import fft
from scipy.signal import oaconvolve

PEAK = 0.5  # of a finished recording
_TINY = 1e-12


@dataclass(frozen=True)
class Source:
    """A talker or a noise.

    Attributes:
        signal: `(samples,)`. Without responses, it is as the microphones get it: `(samples, mics)`.
        responses: `(taps, mics)`, or `(positions, taps, mics)` for a source that moves.
        start: The sample at which it begins. Before 0, the room is already sounding.
        level_db: Its power at microphone 0. Default: what the responses make it.
        target: The part of the responses that is wanted of it, in any of their shapes or `(taps,)`.
    """

    signal: np.ndarray
    responses: np.ndarray | None = None
    start: int = 0
    level_db: float | None = None
    target: np.ndarray | None = None


@dataclass(frozen=True)
class Talk:
    """A recording, `(samples, mics)`, and the `targets`: what is wanted of each of its talkers."""

    audio: np.ndarray
    targets: list[np.ndarray]


def reverberate(signal: np.ndarray, responses: np.ndarray) -> np.ndarray:
    """Play `(samples,)` through `(taps, mics)` responses, keeping its length.

    Through `(positions, taps, mics)`, it fades from each position to the next.
    """
    if responses.ndim < 3:
        column = signal if responses.ndim == 1 else signal[:, None]
        return oaconvolve(column, responses, axes=0)[: len(signal)]
    heard = np.zeros((len(signal), responses.shape[2]), np.result_type(responses, np.float32))
    position = np.linspace(0, len(responses) - 1, len(signal))
    for k, response in enumerate(responses):
        start, end = np.searchsorted(position, [k - 1, k + 1])
        if end > start:
            part = (signal[start:end] * (1 - np.abs(position[start:end] - k))).astype(np.float32)
            ringing = oaconvolve(part[:, None], response, axes=0)[: len(signal) - start]
            heard[start : start + len(ringing)] += ringing
    return heard


def render(
    sources: Iterable[Source],
    samples: int,
    mics: int,
    *,
    period: int | None = None,
    capsules: np.ndarray | None = None,
) -> Talk:
    """Record `samples` of the sources, in single precision.

    Args:
        sources: Those with a `target` give one each.
        samples: The recording's length.
        mics: How many microphones.
        period: The signals are the spectra of loops of this length, whose ends are recorded.
            The sum then takes one inverse transform for each microphone, however many sources.
        capsules: With a `period`: each microphone's frequency response, `(bins, mics)`. Targets
            are at microphone 0.
    """

    def image(source: Source, responses: np.ndarray | None) -> np.ndarray:
        if responses is None:
            return source.signal
        if period and responses.ndim == 3:
            return fft.rfft(reverberate(fft.irfft(source.signal, period), responses), axis=0)
        if period:
            return (source.signal * fft.rfft(responses.T, period)).T
        taps = responses.shape[responses.ndim == 3]
        tail = np.clip(samples - source.start - len(source.signal), 0, taps)
        ringing = reverberate(np.pad(source.signal, (0, tail)), responses)
        return ringing[max(-source.start, 0) : samples - source.start]

    def waveform(x: np.ndarray) -> np.ndarray:
        return fft.irfft(x.T, period).T[-samples:] if period else x

    rows, dtype = (period // 2 + 1, np.complex64) if period else (samples, np.float32)
    total, targets = np.zeros((rows, mics), dtype, "F" if period else "C"), []
    for source in sources:
        observed, start, gain = image(source, source.responses), max(source.start, 0), 1.0
        if source.level_db is not None:
            gain = float(10 ** (source.level_db / 20) / (waveform(observed[:, 0]).std() + _TINY))
            observed = gain * observed
        total[start : start + len(observed)] += observed
        if source.target is not None:
            wanted = image(source, source.target)
            targets.append(np.zeros((rows, *wanted.shape[1:]), dtype))
            targets[-1][start : start + len(wanted)] = gain * wanted
    if capsules is not None:
        total = total * capsules
        targets = [(target.T * capsules[:, 0]).T for target in targets]
    return Talk(waveform(total), list(map(waveform, targets)))


def power(signal: np.ndarray) -> np.ndarray:
    """The mean square of each channel of `(samples, mics)`."""
    return np.asarray(np.mean(np.square(signal, dtype=np.float64), axis=0))


def at_snr(noise: np.ndarray, speech_power: np.ndarray | float, snr_db: float) -> np.ndarray:
    """`noise`, scaled to lie `snr_db` below `speech_power` over all microphones together."""
    return noise * float(np.sqrt(np.mean(speech_power) / power(noise).mean() / 10 ** (snr_db / 10)))
