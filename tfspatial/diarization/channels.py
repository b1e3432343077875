"""What the channels' levels tell: which hear different people, and who is on which."""

import numpy as np

_TOP = 0.95  # the quantile of a channel's speech power that stands for its level
_LEAST_SPEECH = 0.05  # a channel with less of the best one's clear frames hears nobody
_CLEAR_SHARE, _CLEAR_SNR = 0.5, 1.0
_LOUD, _AHEAD = 0.1, 30.0  # a frame is a channel's alone at this of its level, and so far ahead
_OWN_FRAMES = 15  # half a second of those


def speech_levels(voices: np.ndarray) -> np.ndarray:
    """From `voice_frames`: each channel's speech power over its own level, `(frames, mics)`."""
    clear = (voices[..., 0] > _CLEAR_SHARE) & (voices[..., 1] > _CLEAR_SNR)
    power, counts = voices[..., 4:].sum(axis=2), clear.sum(axis=0)
    levels = np.zeros_like(power)
    for mic in np.flatnonzero(counts > _LEAST_SPEECH * counts.max()):
        levels[:, mic] = power[:, mic] / np.quantile(power[clear[:, mic], mic], _TOP)
    return levels


def downmix(audio: np.ndarray, voices: np.ndarray) -> np.ndarray:
    """The channel that hears most, plus any that has speech of its own, as in a call.

    Channels that hear the same are not added, since that would comb the spectrum.
    """
    levels = speech_levels(voices)
    best, *others = np.argsort(-np.log1p(voices[..., 1]).sum(axis=0))
    chosen = [best]
    for mic in others:
        alone = levels[:, mic] > np.maximum(_LOUD, _AHEAD * levels[:, chosen].max(axis=1))
        chosen += [mic] * bool(alone.sum() >= _OWN_FRAMES)
    signals = audio[:, chosen].T
    signals = np.where(signals == 0, 0, signals - np.median(signals[:, ::97], 1, keepdims=True))
    peaks = np.quantile(voices[:, chosen, 4:].sum(axis=2), 0.99, axis=0)
    gains = (peaks[0] / np.maximum(peaks, 1e-3 * peaks[0] + 1e-30)) ** 0.5 if peaks[0] else 1
    mono = np.sum(signals.T * np.float32(gains), axis=1)
    return mono / (np.abs(mono).max() + 1e-30)
