"""Scenes to train the mask networks on: wider than any benchmark in rooms, arrays and noise."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soxr
from scipy import fft, linalg, signal

from tfspatial.enhancement.training import rooms
from tfspatial.enhancement.training.rooms import RATE
from tfspatial.simulation import sounds
from tfspatial.simulation.scenes import reverberate
from tfspatial.simulation.voices import read_noises, read_voices

_GATE = 0, 1, 1, 0
_MIC_COUNTS = {1: 0.12, 2: 0.18, 3: 0.12, 4: 0.32, 6: 0.08, 8: 0.1, 12: 0.04, 16: 0.04}


@dataclass
class Example:
    """A `mixture`, the `target` speech in it and its `noise`, each `(samples, mics)`."""

    mixture: np.ndarray
    target: np.ndarray
    noise: np.ndarray


class SceneSource:
    """Draw seeded examples from a folder of speech by speaker and a folder of noise."""

    def __init__(self, speech: Path, noise: Path, responses: list[np.ndarray]) -> None:
        self.rooms = responses
        self.noises = read_noises(noise, RATE)
        self.speakers = read_voices(speech, RATE)
        weights = np.sqrt([len(speaker) for speaker in self.speakers])
        self.weights = weights / weights.sum()

    def draw(self, seed: int, *, dereverb: bool, worn: bool) -> Example:
        """With `dereverb`, the target keeps only the first 16 ms of arrivals in full.

        With `worn`, each talker has a microphone of their own, as on a lapel or in a booth.
        """
        rng = np.random.default_rng(seed)
        samples = int(RATE * (8 if rng.random() < 0.8 else rng.uniform(0.5, 4.5)))
        mics = int(rng.choice(list(_MIC_COUNTS), p=list(_MIC_COUNTS.values())))
        room = self.rooms[rng.integers(len(self.rooms))][..., rng.permutation(rooms.MICS)[:mics]]
        path, others = room[: rooms.PATH], rng.permutation(room[rooms.PATH :])
        paths = [path if rng.random() < 0.45 and not worn else path[:1], others[:1], others[1:2]]
        if worn:
            paths = [_worn(rng, x[0], k % mics)[None] for k, x in enumerate(paths)]

        talkers = list(zip(self._voices(rng, samples, worn=worn), paths, strict=False))
        heard = target = np.sum([rooms.played(voice, x) for voice, x in talkers], 0)
        if dereverb:
            target = np.sum([rooms.played(voice, rooms.early(x)) for voice, x in talkers], 0)
        noise = self._noise_field(rng, samples, others[::-1])
        snr_db = rng.uniform(-2, 20) if rng.random() < 0.75 else rng.uniform(20, 45)
        noise *= (np.std(heard) + 1e-4) / np.std(noise) * 10 ** (-snr_db / 20)
        if rng.random() < 0.03:
            heard, target = 0 * heard, 0 * target
        signals = np.concatenate([heard + noise, target, noise], axis=1)
        if rng.random() < 0.2:  # small or directional capsules lack bass
            edge_hz = np.exp(rng.uniform(np.log(100), np.log(2000)))
            signals = signal.lfilter(*signal.butter(1, edge_hz, "high", fs=RATE), signals, axis=0)
        if rng.random() < 0.08:  # a narrow-band recording
            signals = soxr.resample(signals, RATE, rate := rng.choice([8000, 11025]))
            signals = soxr.resample(signals, rate, RATE)[:samples]
        return Example(*np.split(signals.astype("float32"), 3, axis=1))

    def _voices(self, rng: np.random.Generator, samples: int, *, worn: bool) -> list[np.ndarray]:
        voices = [self._voice(rng, samples)]
        if rng.random() < (0.85 if worn else 0.3):  # others take over, or join in
            turn = int(samples * rng.uniform(0.2, 0.7))
            together = rng.random() < 0.5
            for _ in range(1 + (together and rng.random() < 0.3)):
                gain_db = rng.uniform(-8, 5) if together else rng.uniform(-20, 6)
                voices.append(self._voice(rng, samples) * 10 ** (gain_db / 20))
                voices[-1][:turn] = 0
            voices[0][turn + int(samples * rng.uniform(-0.06, 0.8 if together else 0.1)) :] = 0
        elif samples < 5 * RATE and rng.random() < 0.6:  # a few words amid silence
            start, end = samples * rng.uniform([0.05, 0.6], [0.4, 0.95])
            voices[0] *= np.interp(np.arange(samples), [start, start + 400, end - 800, end], _GATE)
        elif rng.random() < 0.25:  # a long pause
            start = rng.integers(samples)
            voices[0][start : start + rng.integers(samples * 2 // 3)] = 0
        return voices

    def _voice(self, rng: np.random.Generator, samples: int) -> np.ndarray:
        speaker = self.speakers[rng.choice(len(self.speakers), p=self.weights)]
        voice = _stretch(rng, speaker, samples, 0.15)
        if samples > 3 * RATE and rng.random() < 0.16:
            length = int(rng.uniform(0.5 * RATE, 0.5 * samples))
            start = rng.integers(samples - length)
            voice[start : start + length] = _held_vowel(rng, voice, length)
        return _colour(rng, voice, 3)

    def _noise(self, rng: np.random.Generator, samples: int) -> np.ndarray:
        kind, time = rng.random(), np.arange(samples) / RATE
        if kind < 0.5:
            sound = _stretch(rng, self.noises[rng.integers(len(self.noises))], samples, 0.5)
        elif kind < 0.68:  # babble
            talkers = rng.choice(len(self.speakers), rng.integers(5, 16), p=self.weights)
            sound = np.sum([_stretch(rng, self.speakers[k], samples, 0) for k in talkers], 0)
            sound = reverberate(sound, self.rooms[rng.integers(len(self.rooms))][0, :, :1])[:, 0]
        elif kind < 0.76:  # hum, whistles and chirps
            pitch = np.exp(rng.uniform(np.log(50), np.log(5000)))
            phase = 2 * np.pi * np.cumsum(pitch * _wander(rng, samples, 0.004)) / RATE
            partials = np.arange(1, min(12, 7500 // pitch + 1))
            sound = np.sum([rng.random() ** 2 * np.sin(k * phase) for k in partials], 0)
            if pitch > 1200:
                sound *= np.maximum(np.sin(2 * np.pi * rng.uniform(1, 30) * time), 0) ** 2
            sound += rng.uniform(0.02, 0.5) * rng.standard_normal(samples)
        elif kind < 0.84:  # drops, bubbles and knocks
            sound = 0.02 * rng.standard_normal(samples)
            for start in rng.integers(samples, size=int(np.exp(rng.uniform(2, 7)))):
                t = time[: min(1600, samples - start)]
                ring = np.sin(2 * np.pi * np.exp(rng.uniform(5.5, 8.7)) * t * (1 + 2 * t))
                sound[start : start + len(t)] += (
                    rng.random() ** 3 * ring * np.exp(-t * rng.uniform(40, 600))
                )
        else:
            sound = rng.standard_normal(samples)
        if rng.random() < 0.25:
            sound = sound * _wander(rng, samples, 0.5)
        return _colour(rng, sound, 7)

    def _noise_field(
        self, rng: np.random.Generator, samples: int, points: np.ndarray
    ) -> np.ndarray:
        """Hiss, plus one of: a noise for each microphone, one or more sources, a diffuse field."""
        _, taps, mics = points.shape
        spread = 10 ** (rng.uniform(-5, 5, (2, mics, 1)) / 20)
        hiss, kind = (rng.standard_normal((mics, samples)) * spread[0]).T, rng.random()
        if kind < 0.15:
            return hiss
        if kind < 0.45 and mics <= 8:
            field = (np.stack([self._noise(rng, samples) for _ in range(mics)]) * spread[1]).T
        elif kind < 0.88:
            sources = points[: rng.choice([1, len(points)])]
            field = np.sum([reverberate(self._noise(rng, samples + taps), x) for x in sources], 0)
            field = field[taps:]
        else:  # the same sound from all around, out of step
            tail = np.exp(-np.arange(taps) / (0.1 * taps))[:, None]
            sound = self._noise(rng, samples + taps)
            field = reverberate(sound, rng.standard_normal((taps, mics)) * tail)[taps:]
            field = np.stack([np.roll(x, rng.integers(RATE)) for x in field.T], axis=1)
        field /= np.std(field)
        if rng.random() < 0.2:  # a key, a chair or a cup
            knocks = reverberate(_knocks(rng, samples, int(rng.integers(1, 6))), points[0])
            field += knocks / (np.abs(knocks).max() + 1e-9) * rng.uniform(4, 30)
        return field + hiss * 10 ** (rng.uniform(-50, -12) / 20)


def _knocks(rng: np.random.Generator, samples: int, count: int) -> np.ndarray:
    """Short bursts of coloured noise."""
    envelope = np.zeros(samples)
    envelope[rng.integers(samples, size=count)] = rng.random(count)
    envelope = signal.lfilter([1], [1, -np.exp(-rng.uniform(60, 900) / RATE)], envelope)
    return _colour(rng, envelope * rng.standard_normal(samples), 7)


def _held_vowel(rng: np.random.Generator, voice: np.ndarray, samples: int) -> np.ndarray:
    """Pulses with vibrato and breath, through the vocal tract of a loud moment of `voice`."""
    frames = voice[: len(voice) // 512 * 512].reshape(-1, 512)
    frame = frames[rng.choice(np.argsort(frames.var(axis=1))[-25:])] * np.hanning(512)
    lags = signal.correlate(frame, frame)[511:530] * np.exp(-((np.arange(19) / 50) ** 2))
    lags[0] = lags[0] * (1 + 1e-5) + 1e-12
    tract = np.r_[1, -linalg.solve_toeplitz(lags[:-1], lags[1:])]
    depth = np.exp(rng.uniform(np.log(0.0007), np.log(0.04)))
    vibrato = depth * np.sin(2 * np.pi * rng.uniform(4, 7) * np.arange(samples) / RATE)
    pitch = np.exp(rng.uniform(np.log(80), np.log(400))) * (1 + vibrato)
    cycles = np.cumsum(pitch * _wander(rng, samples, depth * rng.random())) / RATE
    pulses = np.diff(np.floor(cycles), prepend=0)
    breath = 0.03 * rng.random() ** 2 * rng.standard_normal(samples)
    vowel = signal.lfilter([1], tract, pulses - pulses.mean() + breath)
    vowel *= _wander(rng, samples, 0.3 * rng.random()) * signal.windows.tukey(samples, 0.04)
    return vowel / vowel.std() * 10 ** (rng.uniform(-6, 5) / 20)


def _worn(rng: np.random.Generator, responses: np.ndarray, own: int) -> np.ndarray:
    """Bring one microphone close to the talker, and perhaps shield the others."""
    worn = responses * 10 ** (-rng.uniform(0, 50) * (rng.random() < 0.5) / 20)
    worn[:, own] = responses[:, own] * rng.random()
    worn[8, own] += np.linalg.norm(responses[:, own]) * 10 ** (rng.uniform(3, 22) / 20)
    return worn / np.linalg.norm(worn[:, own])


def _stretch(rng: np.random.Generator, sound: np.ndarray, samples: int, speed: float) -> np.ndarray:
    """A random piece at unit power, played faster or slower by up to `e ** speed`."""
    ratio = np.exp(rng.uniform(-speed, speed))
    piece = sounds.stretch(sound, int(samples * ratio) + 8, rng)
    piece = soxr.resample(piece, RATE * ratio, RATE) if speed else piece
    return piece[:samples] / (np.std(piece) + 1e-9)


def _colour(rng: np.random.Generator, sound: np.ndarray, spread_db: float) -> np.ndarray:
    """Apply a smooth random equaliser, and scale to unit power."""
    length = fft.next_fast_len(len(sound), real=True)
    spectrum = fft.rfft(sound.astype("float32"), length)
    response = sounds.colour(fft.rfftfreq(length, 1 / RATE), spread_db, rng)
    coloured = fft.irfft(spectrum * response, length)[: len(sound)]
    return coloured / (np.std(coloured) + 1e-9)


def _wander(rng: np.random.Generator, samples: int, spread: float) -> np.ndarray:
    """A factor that drifts about 1."""
    knots = rng.normal(0, spread, rng.integers(2, 30))
    return np.exp(np.interp(np.linspace(0, len(knots) - 1, samples), np.arange(len(knots)), knots))
