"""Draw the scenes that `ranges` describes."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soxr
from scipy import ndimage, signal

from tfspatial.enhancement.training import rooms, synthetic
from tfspatial.enhancement.training.ranges import NoiseRanges, SceneRanges, SpeechRanges
from tfspatial.enhancement.training.rooms import RATE
from tfspatial.simulation.ranges import Span, any_of, chance, gain, log_uniform, pick
from tfspatial.simulation.render import Source, at_snr, power, render, reverberate
from tfspatial.simulation.sounds import crop_at_speed
from tfspatial.simulation.voices import speaker_shares

WITHOUT_WPE = 1 / 12  # of a post-filter's scenes
_SCENE, _SPEECH, _NOISE = SceneRanges(), SpeechRanges(), NoiseRanges()
_CONTROL_FLOOR = 0.01  # of the mean power: a gain control raises nothing fainter any further
_LEAST_POWER = 1e-8  # that noise is set against, where no speech was drawn


@dataclass(frozen=True)
class SceneSource:
    """What scenes are made of, at 16 kHz.

    Attributes:
        voices: All the speech of each speaker.
        noises: Mono recordings, if any.
        simulated: The `.npy` file of each room.
        measured: As `rooms.read_measured` gives them.
    """

    voices: Sequence[np.ndarray]
    noises: Sequence[np.ndarray]
    simulated: Sequence[Path]
    measured: Sequence[np.ndarray] = ()
    scenes: SceneRanges = _SCENE
    sounds: NoiseRanges = _NOISE

    def draw(self, rng: np.random.Generator, *, dereverb: bool) -> np.ndarray:
        """`(3, samples, mics)`: a mixture, the target speech in it, and its noise.

        With `dereverb`, the target keeps only the first 16 ms of arrivals in full.
        """
        samples = int(RATE * rng.uniform(*pick(self.scenes.seconds, rng)))
        room = self.room(rng)
        room = room[..., rng.permutation(room.shape[2])[: pick(self.scenes.mics, rng)]]
        mics = room.shape[2]
        alone = self.scenes.worn_alone if mics == 1 else None
        worn = chance(alone or self.scenes.worn, rng)
        close = worn and bool(alone)
        path, others = room[: rooms.PATH], rng.permutation(room[rooms.PATH :])
        moving = not worn and chance(self.scenes.moving, rng)
        paths = [path if moving else path[:1], others[:1], others[1:2]]
        if worn:
            paths = [as_worn(x[0], k % mics, rng)[None] for k, x in enumerate(paths)]
        if close and chance(self.scenes.dry, rng):
            paths = [np.ones((1, 1, 1), "float32")] * len(paths)

        talkers = zip(self._talkers(samples, rng, worn=worn and not close), paths, strict=False)
        sources = [Source(voice, x, target=rooms.early(x)) for voice, x in talkers]
        talk = render(sources, samples, mics)
        speech, target = talk.audio, np.sum(talk.targets, axis=0) if dereverb else talk.audio
        snr_db = rng.uniform(*pick(self.scenes.snr_db, rng))
        noise = self.noise(samples, others[::-1], rng)
        noise = at_snr(noise, power(speech) + _LEAST_POWER, snr_db)
        if close and snr_db > self.scenes.clean_db:
            target = speech + noise
        if chance(self.scenes.no_speech, rng):
            speech, target = 0 * speech, 0 * target
        signals = on_a_device(np.concatenate([speech + noise, target, noise], axis=1), rng)
        return self._through_dynamics(np.array(np.split(signals, 3, axis=1), "float32"), rng)

    def _through_dynamics(self, signals: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Perhaps with a gain control, which the target keeps; or clipped, which it does not."""
        if chance(self.scenes.controlled, rng):
            level = np.mean(signals[0] ** 2, 1)
            for _ in range(2):
                level = ndimage.uniform_filter1d(level, round(self.scenes.control_s * RATE))
            level = level / level.mean() + _CONTROL_FLOOR
            signals *= level[:, None] ** rng.uniform(*self.scenes.control_power)
        if chance(self.scenes.clipped, rng):
            limit = np.abs(signals[0]).max(0) * rng.uniform(*self.scenes.clipped_part)
            signals[0] = signals[0].clip(-limit, limit)
        return signals

    def room(self, rng: np.random.Generator) -> np.ndarray:
        """A simulated or a measured one."""
        if len(self.measured) and chance(self.scenes.measured, rng):
            return rooms.from_measured(any_of(self.measured, rng), rng)
        return np.load(any_of(self.simulated, rng), "r")

    def _talkers(self, samples: int, rng: np.random.Generator, *, worn: bool) -> list[np.ndarray]:
        """One to three dry voices, alone, in turn or together. `worn` makes several likelier."""

        def part(span: Span) -> int:
            return int(samples * rng.uniform(*span))

        first, others = self.voice(samples, rng), []
        if chance(_SPEECH.others_if_worn if worn else _SPEECH.others, rng):
            turn, together = part(_SPEECH.turn_part), chance(_SPEECH.together, rng)
            for _ in range(1 + (together and chance(_SPEECH.third, rng))):
                level = gain(_SPEECH.together_db if together else _SPEECH.handover_db, rng)
                others.append(self.voice(samples, rng) * level * (np.arange(samples) >= turn))
            first[turn + part(_SPEECH.together_part if together else _SPEECH.handover_part) :] = 0
        elif samples < _SPEECH.few_words_s * RATE and chance(_SPEECH.few_words, rng):
            start, end = part(_SPEECH.onset_part), part(_SPEECH.end_part)
            edges = start, start + _SPEECH.fade_in_s * RATE, end - _SPEECH.fade_out_s * RATE, end
            first *= np.interp(np.arange(samples), edges, (0, 1, 1, 0))
        elif chance(_SPEECH.pause, rng):
            start = part((0, 1))
            first[start : start + part(_SPEECH.pause_part)] = 0
        return [first, *others]

    def _speech(self, samples: int, log_speed: Span, rng: np.random.Generator) -> np.ndarray:
        speaker = rng.choice(len(self.voices), p=speaker_shares(self.voices))
        return piece(self.voices[speaker], samples, log_speed, rng)

    def voice(self, samples: int, rng: np.random.Generator) -> np.ndarray:
        """One talker's dry speech."""
        voice = self._speech(samples, _SPEECH.log_speed, rng)
        if samples > _SPEECH.vowel_from_s * RATE and chance(_SPEECH.vowel, rng):
            span = _SPEECH.shortest_vowel_s * RATE, _SPEECH.longest_vowel_part * samples
            start = rng.integers(samples - (length := int(rng.uniform(*span))))
            voice[start : start + length] = synthetic.held_vowel(voice, length, rng)
        return synthetic.equalised(voice, _SPEECH.equaliser_db, rng)

    def sound(self, samples: int, rng: np.random.Generator) -> np.ndarray:
        """One noise, at unit power."""
        match pick(self.sounds.kinds, rng):
            case "recorded" if len(self.noises):
                sound = piece(any_of(self.noises, rng), samples, self.sounds.log_speed, rng)
            case "babble":
                count = rng.integers(*self.sounds.babblers, endpoint=True)
                sound = np.sum([self._speech(samples, (0, 0), rng) for _ in range(count)], 0)
                sound = reverberate(sound, self.room(rng)[0, :, 0])
            case "tones":
                sound = synthetic.tones(samples, rng)
            case "drops":
                sound = synthetic.drops(samples, rng)
            case _:
                sound = rng.standard_normal(samples)
        if chance(self.sounds.swelling, rng):
            sound = sound * synthetic.wander(samples, self.sounds.log_swell_sd, rng)
        return synthetic.equalised(sound, self.sounds.equaliser_db, rng)

    def noise(self, samples: int, points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """`(samples, mics)`, of which some may come from the `points`' responses."""
        _, taps, mics = points.shape

        def played(responses: np.ndarray) -> np.ndarray:
            sources = (Source(self.sound(samples + taps, rng), x, -taps) for x in responses)
            return render(sources, samples, mics).audio

        hiss = rng.standard_normal((samples, mics)) * gain(self.sounds.microphone_db, rng, mics)
        match pick(self.sounds.fields, rng):
            case "hiss":
                return hiss
            case "own" if mics <= self.sounds.most_own:
                field = np.stack([self.sound(samples, rng) for _ in range(mics)], axis=1)
                field = field * gain(self.sounds.microphone_db, rng, mics)
            case "around":
                tail = np.exp(-np.arange(taps) / (self.sounds.around_part * taps))[:, None]
                field = played(rng.standard_normal((1, taps, mics)) * tail)
                field = np.stack([np.roll(x, rng.integers(RATE)) for x in field.T], axis=1)
            case _:
                field = played(points[: rng.choice([1, len(points)])])
        field = synthetic.unit_power(field)
        if chance(self.sounds.knocked, rng):  # a key, a chair or a cup
            sound = synthetic.knocks(
                samples, int(rng.integers(*self.sounds.knocks, endpoint=True)), rng
            )
            knocks = reverberate(
                synthetic.equalised(sound, self.sounds.equaliser_db, rng), points[0]
            )
            field += knocks / (np.abs(knocks).max() + 1e-9) * rng.uniform(*self.sounds.knock_peak)
        return field + hiss * gain(self.sounds.hiss_db, rng)


def piece(sound: np.ndarray, samples: int, log_speed: Span, rng: np.random.Generator) -> np.ndarray:
    """A random part at a random speed, at unit power."""
    speed = np.exp(rng.uniform(*log_speed))
    return synthetic.unit_power(crop_at_speed(sound, samples, speed, rng, quality="HQ"))


def as_worn(responses: np.ndarray, own: int, rng: np.random.Generator) -> np.ndarray:
    """Bring one microphone close to the talker, and perhaps shield the others."""
    worn = responses * (gain(_SCENE.shielded_db, rng) if chance(_SCENE.shielded, rng) else 1)
    worn[:, own] = responses[:, own] * rng.random()
    direct = np.linalg.norm(responses[:, own]) * gain(_SCENE.worn_direct_db, rng)
    worn[round(_SCENE.worn_delay_s * RATE), own] += direct
    return (worn / np.linalg.norm(worn[:, own])).astype("float32")


def on_a_device(signals: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Perhaps without bass, or at a lower rate."""
    if chance(_SCENE.bassless, rng):
        high_pass = signal.butter(1, log_uniform(_SCENE.bass_edge_hz, rng), "high", fs=RATE)
        signals = signal.lfilter(*high_pass, signals, axis=0)
    if chance(_SCENE.narrow_band, rng):
        rate = rng.choice(_SCENE.narrow_rates)
        signals = soxr.resample(soxr.resample(signals, RATE, rate), rate, RATE)[: len(signals)]
    return signals
