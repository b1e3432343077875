"""Clips of known speakers, each through another room, microphone and noise."""

from dataclasses import dataclass

import numpy as np
from scipy import fft, signal

from tfspatial.core.errors import InputError
from tfspatial.diarization.grid import RATE
from tfspatial.simulation import sounds
from tfspatial.simulation.rooms import Room

SAMPLES = 48 * 512  # 1.5 s
SPEEDS = 1.0, 0.89, 1.12  # a voice at another speed counts as another speaker's
_LEAD = 4224  # samples before a clip, whose reverberation reaches into it
_HERTZ = fft.rfftfreq(SAMPLES + _LEAD, 1 / RATE).astype("float32")
_BY_LENGTH = 0.6  # a speaker's chance goes as the length of their speech, to this power
_CEPSTRA, _MOST_MOVED = 32, 3.0  # that make an envelope; and its largest change, in nepers
_HOP, _SILENT_DB, _PAUSE_HOPS = 160, 25.0, 8


@dataclass(frozen=True)
class Augmentation:
    """The share of the clips that get each change, and its range."""

    other_pitch: float = 0.5  # people who converse vary it more than people who read
    pitch_spread: float = 0.11  # of its logarithm
    pause: float = 0.25
    pause_share: tuple[float, float] = 0.15, 0.5
    reverberant: float = 0.55
    t60_s: tuple[float, float] = 0.15, 0.7
    colour_db: float = 3.5
    no_bass: float = 0.25
    bass_edge_hz: tuple[float, float] = 80, 400
    no_treble: float = 0.12
    treble_edge_hz: tuple[float, float] = 3400, 7000
    noisy: float = 0.65
    snr_db: tuple[float, float] = 5, 32
    other_talker: float = 0.1
    other_talker_db: tuple[float, float] = 9, 20
    gated: float = 0.12  # faint points are cut, as by a codec or an enhancer
    gate_db: tuple[float, float] = 15, 40


def without_pauses(speech: np.ndarray) -> np.ndarray:
    """Shorten each silence to 160 ms."""
    hops = speech[: len(speech) // _HOP * _HOP].reshape(-1, _HOP)
    power = hops.var(axis=1)
    loud = power > np.quantile(power, 0.9) * 10 ** (-_SILENT_DB / 10)
    return hops[np.convolve(loud, np.ones(2 * _PAUSE_HOPS + 1), "same") > 0].ravel()


def with_formants_moved(speech: np.ndarray, factor: float) -> np.ndarray:
    """Scale the frequencies of the spectral envelope, and leave the pitch."""
    frames = signal.stft(speech, nperseg=512)[2]
    position = np.linspace(0, np.pi, len(frames), dtype="float32")
    own, moved = (
        np.cos(np.minimum(position / f, np.pi)[:, None] * np.arange(1, _CEPSTRA, dtype="float32"))
        for f in (1, np.float32(factor))
    )
    cepstra = own.T @ np.log(np.abs(frames) + 1e-7) * (2 / len(frames))
    gains = np.exp(np.clip((moved - own) @ cepstra, -_MOST_MOVED, _MOST_MOVED))
    return signal.istft(frames * gains)[1][: len(speech)]


class VoiceClips:
    """Draw from each speaker's speech, and from noise recordings."""

    def __init__(self, voices: list[np.ndarray], noises: list[np.ndarray], rooms: int) -> None:
        shortened = (without_pauses(voice) for voice in voices if len(voice) >= SAMPLES)
        self.voices = [voice for voice in shortened if len(voice) >= SAMPLES]
        if len(self.voices) < 2:
            raise InputError("a speaker model needs two speakers with 1.5 s each: add speech")
        self.noises, self.augmentation = noises, Augmentation()
        weights = np.power([len(voice) for voice in self.voices], _BY_LENGTH)
        self.weights = weights / weights.sum()
        self.rooms = [self._room(np.random.default_rng(seed)) for seed in range(rooms)]

    @property
    def classes(self) -> int:
        return len(self.voices) * len(SPEEDS)

    def batch(self, size: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """`(size, SAMPLES)`, and each clip's class. Classes come in pairs."""
        speakers = rng.choice(len(self.voices), size, p=self.weights)[np.arange(size) // 2]
        speeds = rng.integers(len(SPEEDS), size=size)[np.arange(size) // 2]
        clips = [
            self._clip(self.voices[k], SPEEDS[speed], rng)
            for k, speed in zip(speakers, speeds, strict=True)
        ]
        return np.array(clips, "float32"), (speakers * len(SPEEDS) + speeds).astype("float32")

    def _room(self, rng: np.random.Generator) -> np.ndarray:
        """The spectrum of a response, from near the mouth to across the room."""
        size = rng.uniform([3.5, 3.5, 2.5], [9, 8, 3.5])
        room = Room(tuple(size), rng.uniform(*self.augmentation.t60_s), engine="rays")
        source, far = room.random_positions(2, seed=rng)
        microphone = source + (far - source) * rng.uniform(0.1, 1)
        response = room.impulse_responses(source, microphone, RATE, seed=rng)[:, 0]
        return fft.rfft(response, SAMPLES + _LEAD)

    def _clip(self, voice: np.ndarray, speed: float, rng: np.random.Generator) -> np.ndarray:
        how, length = self.augmentation, SAMPLES + _LEAD

        def scaled(sound: np.ndarray, below_db: float) -> np.ndarray:
            return sound * np.float32(10 ** (-below_db / 20) / (sound.std() + 1e-9))

        speed *= rng.uniform(0.985, 1.015)
        pitch = np.exp(rng.normal(0, how.pitch_spread) * (rng.random() < how.other_pitch))
        dry = sounds.crop_at_speed(voice, length, speed * pitch, rng, quality="LQ")
        dry = scaled(dry if pitch == 1 else with_formants_moved(dry, 1 / pitch), 0)
        if rng.random() < how.pause:
            dry *= 1 - sounds.gate(length, SAMPLES, rng.uniform(*how.pause_share), rng)
        if rng.random() < how.other_talker:
            other = sounds.crop(self.voices[rng.integers(len(self.voices))], length, rng)
            dry += scaled(other, rng.uniform(*how.other_talker_db))
        spectrum = fft.rfft(dry)
        if rng.random() < how.reverberant:
            spectrum *= self.rooms[rng.integers(len(self.rooms))]
        spectrum = scaled(spectrum, 0)
        if rng.random() < how.noisy:
            recordings = self.noises if rng.random() < 0.6 else ()
            noise = sounds.noise_spectra(recordings, 1, length, rng)[0]
            spectrum += scaled(noise, rng.uniform(*how.snr_db))
        spectrum *= sounds.equaliser(_HERTZ, how.colour_db * rng.uniform(0.3, 1.3), rng)
        if rng.random() < how.no_bass:
            spectrum *= _HERTZ**2 / (_HERTZ**2 + np.float32(rng.uniform(*how.bass_edge_hz)) ** 2)
        if rng.random() < how.no_treble:
            spectrum *= np.clip((rng.uniform(*how.treble_edge_hz) - _HERTZ) / 300, 0, 1) ** 2
        clip = fft.irfft(spectrum, length)[_LEAD:]
        if rng.random() < how.gated:
            frames = signal.stft(clip, nperseg=512)[2]
            power = np.abs(frames) ** 2
            least = power.mean() * 10 ** (-rng.uniform(*how.gate_db) / 10)
            clip = signal.istft(frames * power / (power + least + 1e-30))[1][:SAMPLES]
        return scaled(clip, 0)
