"""Scenes to train the mask networks on: wider than any benchmark in rooms, arrays and noise."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soxr
from scipy import fft, signal

from tfspatial.simulation import sounds
from tfspatial.simulation.rooms import Room
from tfspatial.simulation.scenes import reverberate
from tfspatial.simulation.voices import read_noises, read_voices

RATE = 16000
_SOURCES, _MICS = 3, 8


def random_responses(seed: int) -> np.ndarray:
    """One room's `(sources, taps, mics)` responses, to scattered microphones or a small array."""
    rng = np.random.default_rng(seed)
    size = (rng.uniform(3.5, 10), rng.uniform(3.5, 9), rng.uniform(2.5, 4))
    room = Room(size, rng.uniform(0.03, 0.15) if rng.random() < 0.2 else rng.uniform(0.15, 0.7))
    if seed % 8 == 7:  # a hall
        room = Room((size[0] + 3, size[1] + 3, size[2] + 0.5), rng.uniform(0.6, 1.1))
    mics = room.random_positions(_MICS, seed=rng)
    if rng.random() < 0.4:
        mics = mics[0] + rng.uniform(-1, 1, (_MICS, 3)) * rng.uniform(0.02, 0.15)
    sources = room.random_positions(_SOURCES, seed=rng)
    responses = [room.impulse_responses(source, mics, RATE) for source in sources]
    stacked = np.stack([np.pad(r[:RATE], ((0, RATE - len(r[:RATE])), (0, 0))) for r in responses])
    # Real walls and air take the treble first.
    bass = signal.lfilter(*signal.butter(1, rng.uniform(500, 4000), fs=RATE), stacked, axis=1)
    decay = np.exp(-rng.uniform(0, 12) * np.arange(RATE) / RATE)[:, None]
    return (bass + (stacked - bass) * decay)[:, : int(RATE * (room.t60_s + 0.1))].astype("float32")


@dataclass
class Example:
    """A `mixture`, the `target` speech in it and its `noise`, each `(samples, mics)`."""

    mixture: np.ndarray
    target: np.ndarray
    noise: np.ndarray


class SceneSource:
    """Draw seeded examples from a folder of speech by speaker and a folder of noise."""

    def __init__(self, speech: Path, noise: Path, rooms: list[np.ndarray]) -> None:
        self.rooms = rooms
        self.noises = read_noises(noise, RATE)
        self.speakers = read_voices(speech, RATE)
        weights = np.sqrt([len(speaker) for speaker in self.speakers])
        self.weights = weights / weights.sum()

    def draw(self, seed: int, *, dereverb: bool, worn: bool) -> Example:
        """With `dereverb`, the target keeps only the first 16 ms of arrivals in full.

        With `worn`, each talker has a microphone of their own, as on a lapel or in a booth.
        """
        rng = np.random.default_rng(seed)
        samples = int(RATE * (8 if rng.random() < 0.93 else rng.uniform(0.5, 3)))
        mics = int(rng.choice([1, 2, 3, 4, 6, 8], p=[0.1, 0.2, 0.15, 0.4, 0.1, 0.05]))
        room = self.rooms[rng.integers(len(self.rooms))]
        room = room[rng.permutation(_SOURCES)][..., rng.permutation(_MICS)[:mics]]

        if worn:
            room = np.stack([_worn(rng, room[0], 0), _worn(rng, room[1], mics - 1), room[2]])

        voices = [self._voice(rng, samples)]
        if rng.random() < (0.85 if worn else 0.25):  # a second talker takes over, or joins in
            turn = int(samples * rng.uniform(0.25, 0.75))
            voices.append(self._voice(rng, samples) * 10 ** (rng.uniform(-20, 6) / 20))
            voices[0][turn + int(RATE * rng.uniform(-0.5, 2) * samples / (8 * RATE)) :] = 0
            voices[1][:turn] = 0
        elif rng.random() < 0.25:  # a long pause
            start = rng.integers(samples)
            voices[0][start : start + rng.integers(samples * 2 // 3)] = 0
        heard = np.sum([reverberate(v, h) for v, h in zip(voices, room, strict=False)], 0)
        target = heard
        if dereverb:
            target = np.sum(
                [reverberate(v, _early(h)) for v, h in zip(voices, room, strict=False)], 0
            )
        noise = self._noise_field(rng, samples, room[-1])
        snr_db = rng.uniform(-2, 20) if rng.random() < 0.75 else rng.uniform(20, 45)
        noise *= (np.std(heard) + 1e-4) / np.std(noise) * 10 ** (-snr_db / 20)
        if rng.random() < 0.03:
            heard, target = 0 * heard, 0 * target
        signals = np.concatenate([heard + noise, target, noise], axis=1)
        if rng.random() < 0.08:  # a narrow-band recording
            signals = soxr.resample(signals, RATE, rate := rng.choice([8000, 11025]))
            signals = soxr.resample(signals, rate, RATE)[:samples]
        return Example(*np.split(signals.astype("float32"), 3, axis=1))

    def _voice(self, rng: np.random.Generator, samples: int) -> np.ndarray:
        speaker = self.speakers[rng.choice(len(self.speakers), p=self.weights)]
        return _colour(rng, _stretch(rng, speaker, samples, 0.15), 3)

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

    def _noise_field(self, rng: np.random.Generator, samples: int, point: np.ndarray) -> np.ndarray:
        """Hiss, plus one of: a noise for each microphone, a point source, a diffuse field."""
        taps, mics = point.shape
        spread = 10 ** (rng.uniform(-5, 5, (2, mics, 1)) / 20)
        hiss, kind = (rng.standard_normal((mics, samples)) * spread[0]).T, rng.random()
        if kind < 0.15:
            return hiss
        if kind < 0.55:
            field = (np.stack([self._noise(rng, samples) for _ in range(mics)]) * spread[1]).T
        else:
            if kind > 0.8:
                tail = np.exp(-np.arange(taps) / (0.1 * taps))[:, None]
                point = rng.standard_normal(point.shape) * tail
            sound = self._noise(rng, samples + taps)
            field = reverberate(sound, point)[taps:]
            if kind > 0.8:  # the same sound from all around, out of step
                field = np.stack([np.roll(x, rng.integers(RATE)) for x in field.T], axis=1)
        return field / np.std(field) + hiss * 10 ** (rng.uniform(-50, -12) / 20)


def _worn(rng: np.random.Generator, responses: np.ndarray, own: int) -> np.ndarray:
    """Bring one microphone close to the talker, and perhaps shield the others."""
    worn = responses * 10 ** (-rng.uniform(0, 50) * (rng.random() < 0.5) / 20)
    worn[:, own] = responses[:, own] * rng.random()
    worn[8, own] += np.linalg.norm(responses[:, own]) * 10 ** (rng.uniform(3, 22) / 20)
    return worn / np.linalg.norm(worn[:, own])


def _early(responses: np.ndarray) -> np.ndarray:
    magnitude = np.abs(responses)
    direct = np.argmax(magnitude > 0.3 * magnitude.max(0), axis=0)
    late_s = np.maximum((np.arange(len(responses))[:, None] - direct) / RATE - 0.016, 0)
    return (responses * 1e-3 ** (late_s / 0.12)).astype("float32")[: RATE // 4]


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
