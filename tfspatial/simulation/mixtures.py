"""Clips for extraction, mixed as they are asked for, in plain NumPy."""

import itertools
import os
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import fft

from tfspatial.core.errors import InputError, check_clip_length
from tfspatial.simulation import sounds
from tfspatial.simulation.acoustics import drier, early_part, early_parts
from tfspatial.simulation.arrays import HardwareRanges
from tfspatial.simulation.bank import RoomBank
from tfspatial.simulation.casting import Cast, CastRanges, paper_cast
from tfspatial.simulation.layouts import SAMPLE_RATE, Layout
from tfspatial.simulation.ranges import Span, chance
from tfspatial.simulation.render import PEAK, Source, render
from tfspatial.simulation.voices import speaker_shares

Batch = tuple[dict[str, np.ndarray], np.ndarray]

_PERIOD_STEP = 1024  # samples: few lengths of transform keep their plans cached


@dataclass(frozen=True)
class ClipRanges:
    """How a clip is mixed. The defaults are the paper's. A bare number is a share of the clips.

    Attributes:
        reflections: The share whose reflections are stronger or weaker, as often one as the other.
        log_speed: Of the voices that are `speed_perturbed`.
        gated: The share in which the first talker speaks for only `gated_part` of the clip. The
            others always speak for `others_part`.
        others_db: Their level over the first's, or in `wide_others` of the cases `wide_others_db`.
        crowd_db: Each of them is this much quieter for every talker after the second.
        speech_equaliser_db: The deviation of a random equaliser's gains.
        hardware: The share with sensor noise and `HardwareRanges`' faults.
    """

    reflections: float = 0
    stronger_db: Span = (-7, 0)
    weaker_db: Span = (0, 50)
    speed_perturbed: float = 0
    log_speed: Span = (-0.15, 0.15)
    gated: float = 0
    gated_part: Span = (0.2, 1)
    others_part: Span = (0.5, 1)
    others_db: Span = (-5, 5)
    wide_others: float = 0
    wide_others_db: Span = (-10, 10)
    crowd_db: float = 2
    speech_equaliser_db: float = 0
    noise_equaliser_db: float = 0
    synthetic_noise: float = 0
    snr_db: Span = (10, 20)
    wide_snr: float = 0
    wide_snr_db: Span = (0, 40)
    hardware: float = 0
    sensor_snr_db: Span = (25, 55)


AUGMENTED = ClipRanges(
    reflections=0.18,
    speed_perturbed=0.7,
    gated=0.15,
    wide_others=0.2,
    speech_equaliser_db=2,
    noise_equaliser_db=3,
    synthetic_noise=0.2,
    wide_snr=0.4,
    hardware=0.55,
)


@dataclass(frozen=True)
class Mixture:
    """One clip at 16 kHz.

    Attributes:
        audio: `(samples, mics)`.
        target: `(samples,)`: the wanted talker's first 50 ms of arrivals at microphone 0.
        array: `(mics, 3)`, as the user would state it.
        cues: With their errors: `azimuth_deg`, `distance_m`, and on the paper's scenes `t60_s`,
            `drr_db` and `c50_db`.
    """

    audio: np.ndarray
    target: np.ndarray
    array: np.ndarray
    cues: dict[str, float]


class Mixtures:
    """An endless, seeded source of clips. Any clip can be made without those before it.

    Args:
        bank: The rooms, whose protocol also says how to mix.
        voices: All the speech of each speaker, at 16 kHz, as `read_voices` gives it.
        noises: Mono recordings at 16 kHz. Default: coloured noise.
        seconds: Of a clip.
        seed: Decides every clip.
    """

    def __init__(
        self,
        bank: RoomBank,
        voices: Sequence[np.ndarray],
        noises: Sequence[np.ndarray] = (),
        *,
        seconds: float = 4.0,
        seed: int = 0,
    ) -> None:
        self.bank, self.seed = bank, seed
        self.voices, self.noises = (
            [np.asarray(x, np.float32) for x in sound if np.any(x)] for sound in (voices, noises)
        )
        if len(self.voices) < 2:
            raise InputError(f"{len(self.voices)} speakers cannot be mixed: give 2 or more")
        if not len(bank):
            raise InputError(f"{bank.folder} has no rooms yet: run tfspatial simulate again")
        if seed < 0:
            raise InputError(f"the seed is {seed}: choose 0 or more")
        check_clip_length(seconds)
        self.samples = round(seconds * SAMPLE_RATE)
        self._shares = speaker_shares(self.voices)
        self._ranges = AUGMENTED if bank.protocol.varied else ClipRanges()

    def __getitem__(self, index: int) -> Mixture:
        """Clip number `index`. The clips go through the rooms in turn."""
        return self.mix(
            self.bank[index % len(self.bank)], np.random.default_rng([self.seed, index])
        )

    def batch(
        self, inputs: Mapping[str, Any], size: int, step: int, shard: tuple[int, int] = (0, 1)
    ) -> Batch:
        """Batch number `step`, as `(inputs, target)`.

        Args:
            inputs: `model.input`, which names the cues to give.
            size: Clips in a batch. They have equally many microphones.
            step: Any number from 0.
            shard: `(k, n)` makes only the `k`th of `n` equal parts.
        """
        rng = np.random.default_rng([self.seed, step, 0])
        alike = np.flatnonzero(self.bank.mics == rng.choice(self.bank.mics))
        clips = [
            self.mix(self.bank[room], np.random.default_rng([self.seed, step, 1 + k]))
            for k, room in enumerate(rng.choice(alike, size).tolist())
            if k * shard[1] // size == shard[0]
        ]
        return stacked(clips, inputs)

    def batches(
        self,
        inputs: Mapping[str, Any],
        size: int,
        steps: Iterable[int] | None = None,
        shard: tuple[int, int] = (0, 1),
    ) -> Iterator[Batch]:
        """Yield the `batch` of each of `steps`, by default without end, for `model.fit`.

        Half of the cores mix ahead.
        """
        workers = max((os.cpu_count() or 1) // 2, 1)
        with ThreadPoolExecutor(workers) as pool:
            ahead: deque[Future[Batch]] = deque()
            for step in itertools.count() if steps is None else steps:
                ahead.append(pool.submit(self.batch, inputs, size, step, shard))
                if len(ahead) > workers:
                    yield ahead.popleft().result()
            yield from (future.result() for future in ahead)

    def mix(self, layout: Layout, rng: np.random.Generator, cast: Cast | None = None) -> Mixture:
        """Play speech and noise in any layout. By default the protocol chooses the cast."""
        protocol, ranges, (_, mics, taps) = self.bank.protocol, self._ranges, layout.responses.shape
        drier_db = 0.0
        if chance(ranges.reflections, rng):
            either = [rng.uniform(*span) for span in (ranges.stronger_db, ranges.weaker_db)]
            drier_db = float(rng.choice(either))
            walk = None if layout.walk is None else drier(layout.walk, drier_db, SAMPLE_RATE)
            responses = drier(layout.responses, drier_db, SAMPLE_RATE)
            layout = replace(layout, responses=responses, walk=walk)
        if cast is None and protocol.varied:
            cast = CastRanges().draw(layout, rng, dry=drier_db > 0)
        cast = cast or paper_cast(layout, rng, protocol.controlled)
        steps = -(-(self.samples + taps) // _PERIOD_STEP)
        period = _PERIOD_STEP * fft.next_fast_len(steps, real=True)
        hertz = fft.rfftfreq(period, 1 / SAMPLE_RATE).astype(np.float32)

        sources = [
            *self._talkers(layout, cast, hertz, rng),
            self._noise(layout, hertz, drier_db, rng),
        ]
        array, capsules = layout.array_m, None
        if chance(ranges.hardware, rng):
            hiss = sounds.white_spectra(mics, len(hertz), rng).T
            sources.append(Source(hiss, level_db=-rng.uniform(*ranges.sensor_snr_db)))
            capsules = HardwareRanges().capsules(mics, hertz, rng).T
            array = HardwareRanges().as_stated(array, rng)
        talk = render(sources, self.samples, mics, period=period, capsules=capsules)
        target = sum(map(np.ravel, talk.targets), np.zeros(self.samples, np.float32))
        scale = np.float32(PEAK) / np.abs(talk.audio).max()
        return Mixture(talk.audio * scale, target * scale, array.astype(np.float32), cast.cues)

    def _talkers(
        self, layout: Layout, cast: Cast, hertz: np.ndarray, rng: np.random.Generator
    ) -> Iterator[Source]:
        ranges, period, count = self._ranges, 2 * (len(hertz) - 1), len(cast.talkers)
        voices = rng.choice(len(self.voices), count, count > len(self.voices), self._shares)
        for k, (talker, voice) in enumerate(zip(cast.talkers, voices, strict=True)):
            perturbed = chance(ranges.speed_perturbed, rng)
            speed = np.exp(rng.uniform(*ranges.log_speed)) if perturbed else 1.0
            said = sounds.crop_at_speed(self.voices[voice], period, speed, rng, avoid_pauses=True)
            if k or chance(ranges.gated, rng):
                part = rng.uniform(*(ranges.others_part if k else ranges.gated_part))
                said = said * sounds.gate(period, self.samples, part, rng)
            spectrum = _equalised(fft.rfft(said), hertz, ranges.speech_equaliser_db, rng)
            span_db = ranges.wide_others_db if chance(ranges.wide_others, rng) else ranges.others_db
            level_db = rng.uniform(*span_db) - ranges.crowd_db * (count - 2) if k else 0
            if talker == 0 and layout.walk is not None:
                responses = layout.walk[:: rng.choice([-1, 1])].mT
                early = early_parts(responses, SAMPLE_RATE)
            else:
                responses = layout.responses[talker].T
                early = early_part(responses[:, 0], SAMPLE_RATE)
            target = early if talker in cast.wanted else None
            yield Source(spectrum, responses, level_db=level_db, target=target)

    def _noise(
        self, layout: Layout, hertz: np.ndarray, drier_db: float, rng: np.random.Generator
    ) -> Source:
        """From one point, from all around, or different at each microphone."""
        ranges, field = self._ranges, rng.choice(["point", "diffuse", "own"])
        recordings = [] if chance(ranges.synthetic_noise, rng) else self.noises
        count = 1 if field == "point" else len(layout.array_m)
        spectra = sounds.noise_spectra(recordings, count, 2 * (len(hertz) - 1), rng)
        spectra = sounds.diffuse(spectra, layout.array_m) if field == "diffuse" else spectra
        spectra = _equalised(spectra, hertz, ranges.noise_equaliser_db, rng)
        snr_db = rng.uniform(
            *(ranges.wide_snr_db if chance(ranges.wide_snr, rng) else ranges.snr_db)
        )
        if drier_db > 0:  # a studio is quiet too
            snr_db += rng.uniform(0, drier_db)
        if field == "point":
            return Source(spectra[0], layout.responses[-1].T, level_db=-snr_db)
        return Source(spectra.T, level_db=-snr_db)


def _equalised(
    spectra: np.ndarray, hertz: np.ndarray, spread_db: float, rng: np.random.Generator
) -> np.ndarray:
    return spectra * sounds.equaliser(hertz, spread_db, rng) if spread_db else spectra


def stacked(clips: Sequence[Mixture], inputs: Mapping[str, Any]) -> Batch:
    """Clips as one batch for the model whose `input` is `inputs`."""
    batch = {}
    for name, spec in inputs.items():
        if name not in (vars(clips[0]) | clips[0].cues):
            raise InputError(f"these scenes do not give {name}: use a bank of the paper's scenes")
        values = np.array([(vars(clip) | clip.cues)[name] for clip in clips], np.float32)
        batch[name] = values[:, None] if values.ndim < len(spec.shape) else values
    return batch, np.stack([clip.target for clip in clips])
