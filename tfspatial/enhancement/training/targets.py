"""Speech that is fit to be a target: recorded dry and quiet, and with its last hiss taken out."""

from pathlib import Path

import numpy as np
from scipy import ndimage, signal

from tfspatial.audio.reader import read_audio
from tfspatial.enhancement.training.rooms import RATE

_HOP = 256
_LEAST_RANGE_DB, _QUIET_SHARE = 33.0, 0.1  # between the loud and the quiet moments
_LEAST_FALL_DB, _FALL_HOPS, _FASTEST = 19.0, 4, 0.97  # within 64 ms: a room would fill that in
_OVERSUBTRACTION, _LEAST_GAIN, _SMOOTHED = 2.0, 0.2, (5, 3)
_LEAST_VOICE_S = 10  # so that a clip does not repeat itself


def read_targets(paths: list[Path]) -> np.ndarray:
    """One speaker's clean utterances, joined. Empty if there is none."""
    utterances = (read_audio(path, RATE)[0][:, 0] for path in paths)
    clean = map(without_floor, filter(is_clean, utterances))
    return np.concatenate([np.zeros(0, "float32"), *clean])


def long_enough(voices: list[np.ndarray]) -> list[np.ndarray]:
    """Join the short voices, as if those speakers took turns."""
    found, joined = [], np.zeros(0, "float32")
    for voice in voices:
        if len(voice) >= _LEAST_VOICE_S * RATE:
            found.append(voice)
        elif len(joined := np.concatenate([joined, voice])) >= _LEAST_VOICE_S * RATE:
            found.append(joined)
            joined = joined[:0]
    return found


def is_clean(speech: np.ndarray) -> bool:
    """Whether an utterance at 16 kHz has little noise and little reverberation."""
    if len(speech) <= 2 * _FALL_HOPS * _HOP:
        return False
    quiet, loud = np.quantile(_levels_db(speech), [_QUIET_SHARE, 1 - _QUIET_SHARE])
    treble = _levels_db(np.diff(speech))
    fall = np.quantile(treble[:-_FALL_HOPS] - treble[_FALL_HOPS:], _FASTEST)
    return bool(loud - quiet >= _LEAST_RANGE_DB and fall >= _LEAST_FALL_DB)


def without_floor(speech: np.ndarray) -> np.ndarray:
    """Turn an utterance's steady noise down by up to 14 dB, and bring it to unit power."""
    spectrum = signal.stft(speech, nperseg=2 * _HOP)[2]
    power = np.abs(spectrum) ** 2
    total = power.sum(0)
    floor = power[:, total <= np.quantile(total, _QUIET_SHARE)].mean(1, keepdims=True)
    gain = 1 - _OVERSUBTRACTION * floor / (ndimage.uniform_filter(power, _SMOOTHED) + 1e-20)
    cleaned = signal.istft(spectrum * np.clip(gain, _LEAST_GAIN, 1))[1][: len(speech)]
    return cleaned / cleaned.std()


def _levels_db(speech: np.ndarray) -> np.ndarray:
    return 10 * np.log10(speech[: len(speech) // _HOP * _HOP].reshape(-1, _HOP).var(1) + 1e-12)
