"""Sounds that a corpus lacks: held vowels, hum and chirps, drops, and knocks."""

import numpy as np
from scipy import fft, linalg, signal

from tfspatial.enhancement.training.rooms import RATE
from tfspatial.simulation import sounds
from tfspatial.simulation.ranges import gain, log_uniform

_WANDER_KNOTS = 2, 30

_TONE_HZ, _TONE_WANDER, _TONE_FLOOR = (50, 5000), 0.004, (0.02, 0.5)
_PARTIALS, _TOP_PARTIAL_HZ = 11, 7500
_CHIRPS_ABOVE_HZ, _CHIRPS_A_SECOND = 1200, (1, 30)

_DROPS, _DROP_HZ, _DROP_DECAY, _DROP_S, _DROPS_FLOOR = (7, 1100), (245, 6000), (40, 600), 0.1, 0.02
_DROP_RISE = 2  # of a bubble's pitch, a second
_KNOCK_DECAY = 60, 900  # nepers a second, as is the drops'

_TRACT_FRAME, _TRACT_ORDER, _LOUD_FRAMES, _LAG_WINDOW = 512, 18, 25, 50
_VOWEL_HZ, _VIBRATO_HZ, _VIBRATO_DEPTH = (80, 400), (4, 7), (0.0007, 0.04)
_BREATH, _SHIMMER, _VOWEL_FADE, _VOWEL_DB = 0.03, 0.3, 0.04, (-6, 5)


def unit_power(sound: np.ndarray) -> np.ndarray:
    return sound / (np.std(sound) + 1e-9)


def equalised(sound: np.ndarray, spread_db: float, rng: np.random.Generator) -> np.ndarray:
    """Through a smooth random equaliser, at unit power."""
    length = fft.next_fast_len(len(sound), real=True)
    response = sounds.equaliser(fft.rfftfreq(length, 1 / RATE), spread_db, rng)
    spectrum = fft.rfft(sound.astype("float32"), length) * response
    return unit_power(fft.irfft(spectrum, length)[: len(sound)])


def wander(samples: int, spread: float, rng: np.random.Generator) -> np.ndarray:
    """A factor that drifts about 1."""
    knots = rng.normal(0, spread, rng.integers(*_WANDER_KNOTS))
    return np.exp(np.interp(np.linspace(0, len(knots) - 1, samples), np.arange(len(knots)), knots))


def tones(samples: int, rng: np.random.Generator) -> np.ndarray:
    """Hum, whistles or chirps."""
    pitch, time = log_uniform(_TONE_HZ, rng), np.arange(samples) / RATE
    phase = 2 * np.pi * np.cumsum(pitch * wander(samples, _TONE_WANDER, rng)) / RATE
    partials = 1 + np.arange(min(_PARTIALS, _TOP_PARTIAL_HZ // pitch))
    sound = np.sum([rng.random() ** 2 * np.sin(k * phase) for k in partials], 0)
    if pitch > _CHIRPS_ABOVE_HZ:
        sound *= np.maximum(np.sin(2 * np.pi * rng.uniform(*_CHIRPS_A_SECOND) * time), 0) ** 2
    return sound + rng.uniform(*_TONE_FLOOR) * rng.standard_normal(samples)


def drops(samples: int, rng: np.random.Generator) -> np.ndarray:
    """Short rings, as of drops and bubbles."""
    sound = _DROPS_FLOOR * rng.standard_normal(samples)
    for start in rng.integers(samples, size=int(log_uniform(_DROPS, rng))).tolist():
        time = np.arange(min(round(_DROP_S * RATE), samples - start)) / RATE
        ring = np.sin(2 * np.pi * log_uniform(_DROP_HZ, rng) * time * (1 + _DROP_RISE * time))
        envelope = rng.random() ** 3 * np.exp(-time * rng.uniform(*_DROP_DECAY))
        sound[start : start + len(time)] += ring * envelope
    return sound


def knocks(samples: int, count: int, rng: np.random.Generator) -> np.ndarray:
    """Short bursts of noise."""
    envelope = np.zeros(samples)
    envelope[rng.integers(samples, size=count)] = rng.random(count)
    envelope = signal.lfilter([1], [1, -np.exp(-rng.uniform(*_KNOCK_DECAY) / RATE)], envelope)
    return envelope * rng.standard_normal(samples)


def held_vowel(voice: np.ndarray, samples: int, rng: np.random.Generator) -> np.ndarray:
    """Pulses with vibrato and breath, through the vocal tract of a loud moment of `voice`."""
    frames = voice[: len(voice) // _TRACT_FRAME * _TRACT_FRAME].reshape(-1, _TRACT_FRAME)
    loudest = np.argsort(frames.var(axis=1))[-_LOUD_FRAMES:]
    frame = frames[rng.choice(loudest)] * np.hanning(_TRACT_FRAME)
    lags = signal.correlate(frame, frame)[_TRACT_FRAME - 1 : _TRACT_FRAME + _TRACT_ORDER]
    lags *= np.exp(-((np.arange(len(lags)) / _LAG_WINDOW) ** 2))
    lags[0] = lags[0] * (1 + 1e-5) + 1e-12  # diagonal loading
    tract = np.r_[1, -linalg.solve_toeplitz(lags[:-1], lags[1:])]
    depth = log_uniform(_VIBRATO_DEPTH, rng)
    vibrato = depth * np.sin(2 * np.pi * rng.uniform(*_VIBRATO_HZ) * np.arange(samples) / RATE)
    pitch = log_uniform(_VOWEL_HZ, rng) * (1 + vibrato) * wander(samples, depth * rng.random(), rng)
    pulses = np.diff(np.floor(np.cumsum(pitch) / RATE), prepend=0)
    breath = _BREATH * rng.random() ** 2 * rng.standard_normal(samples)
    vowel = signal.lfilter([1], tract, pulses - pulses.mean() + breath)
    vowel *= wander(samples, _SHIMMER * rng.random(), rng)
    return unit_power(vowel * signal.windows.tukey(samples, _VOWEL_FADE)) * gain(_VOWEL_DB, rng)
