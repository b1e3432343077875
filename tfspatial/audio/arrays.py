"""The one check of audio that arrives as an array."""

import numpy as np
from numpy.typing import ArrayLike

from tfspatial.audio.options import MAX_RATE, MIN_RATE
from tfspatial.core.errors import InputError

MAX_CHANNELS = 64


def check_format(channels: int, sample_rate: float, name: str = "the audio") -> None:
    """Refuse a rate or a number of channels past the limits."""
    if not MIN_RATE <= sample_rate <= MAX_RATE or sample_rate % 1:
        raise InputError(
            f"{name} has a sample rate of {sample_rate} Hz: "
            f"resample it to a whole number from {MIN_RATE} to {MAX_RATE}"
        )
    if channels > MAX_CHANNELS:
        raise InputError(f"{name} has {channels} channels: pick up to {MAX_CHANNELS} of them")


def check_finite(
    audio: np.ndarray, sample_rate: int, name: str = "the audio", *, first_sample: int = 0
) -> None:
    """Refuse NaN and infinite samples, saying where the first one is."""
    if not np.isfinite(audio).all():
        sample, channel = np.argwhere(~np.isfinite(audio))[0]
        raise InputError(
            f"{name} has a sample that is {audio[sample, channel]} in channel {channel} at "
            f"{(first_sample + sample) / sample_rate:.3f} s: repair it, or leave that channel out"
        )


def as_audio(audio: ArrayLike, sample_rate: int) -> np.ndarray:
    """Return `audio` as float32 `(samples, mics)`, or raise `InputError`.

    Integers of 8, 16 or 32 bits are PCM, and are scaled to ±1.
    """
    try:
        array = np.asarray(audio)
    except ValueError:
        raise InputError("the channels differ in length: give one (samples, mics) array") from None
    if array.dtype.kind not in "iuf" or array.ndim not in (1, 2) or not array.size:
        raise InputError(
            "expected real audio of shape (samples, mics) or (samples,), "
            f"got {array.dtype} of shape {array.shape}"
        )
    array = array.reshape(len(array), -1)
    if array.shape[1] > len(array) and len(array) <= MAX_CHANNELS:
        raise InputError(
            f"audio of shape {array.shape} looks transposed: pass audio.T, as (samples, mics)"
        )
    check_format(array.shape[1], sample_rate)
    if array.dtype.kind != "f" and array.itemsize <= 4:
        full_scale = 2.0 ** (8 * array.itemsize - 1)
        array = array / full_scale - (array.dtype.kind == "u")
    array = np.ascontiguousarray(array, np.float32)
    check_finite(array, sample_rate)
    return array
