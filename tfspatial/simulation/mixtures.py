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
from tfspatial.simulation import arrays, sounds
from tfspatial.simulation.acoustics import drier, early_part
from tfspatial.simulation.bank import RoomBank
from tfspatial.simulation.casting import Cast, paper_cast, varied_cast
from tfspatial.simulation.layouts import SAMPLE_RATE, Layout

Batch = tuple[dict[str, np.ndarray], np.ndarray]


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
        # Between drawing speakers alike and drawing seconds alike.
        weights = np.sqrt([len(voice) for voice in self.voices])
        self._shares = weights / weights.sum()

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
        protocol, (_, mics, taps) = self.bank.protocol, layout.responses.shape
        varied, drier_db = protocol.varied, 0.0
        if varied and rng.random() < 0.18:
            drier_db = float(rng.choice([rng.uniform(-7, 0), rng.uniform(0, 50)]))
            layout = replace(layout, responses=drier(layout.responses, drier_db, SAMPLE_RATE))
        if cast is None and varied:
            cast = varied_cast(layout, rng, dry=drier_db > 0)
        cast = cast or paper_cast(layout, rng, protocol.controlled)
        length = 1024 * fft.next_fast_len(-(-(self.samples + taps) // 1024), real=True)
        hertz = fft.rfftfreq(length, 1 / SAMPLE_RATE).astype(np.float32)

        def heard(spectra: np.ndarray) -> np.ndarray:
            """The end of the circular convolution, where it is the linear one."""
            return fft.irfft(spectra, length)[..., -self.samples :]

        def at_level(spectra: np.ndarray, level_db: float) -> np.float32:
            return np.float32(10 ** (level_db / 20) / (heard(spectra[0]).std() + 1e-12))

        total = np.zeros((mics, len(hertz)), np.complex64)
        target = np.zeros(len(hertz), np.complex64)
        count = len(cast.talkers)
        voices = rng.choice(len(self.voices), count, count > len(self.voices), self._shares)
        for k, (talker, voice) in enumerate(zip(cast.talkers, voices, strict=True)):
            said = sounds.speech(self.voices[voice], length, rng, varied=varied)
            if k or (varied and rng.random() < 0.15):
                said = said * sounds.gate(
                    length, self.samples, rng.uniform(0.5 if k else 0.2, 1), rng
                )
            spectrum = fft.rfft(said) * (sounds.colour(hertz, 2, rng) if varied else 1)
            image = spectrum * fft.rfft(layout.responses[talker], length)
            spread_db = 10 if varied and rng.random() < 0.2 else 5
            gain = at_level(image, rng.uniform(-spread_db, spread_db) - 2 * (count - 2) if k else 0)
            total += gain * image
            if talker in cast.wanted:
                early = early_part(layout.responses[talker, 0], SAMPLE_RATE)
                target += gain * spectrum * fft.rfft(early, length)

        noise = self._noise(layout, length, rng)
        noise = noise * (sounds.colour(hertz, 3, rng) if varied else 1)
        snr_db = rng.uniform(0, 40) if varied and rng.random() < 0.4 else rng.uniform(10, 20)
        if drier_db > 0:  # a studio is quiet too
            snr_db += rng.uniform(0, drier_db)
        total += noise * at_level(noise, -snr_db)
        array = layout.array_m
        if varied and rng.random() < 0.55:
            hiss = sounds.white_spectra(mics, len(hertz), rng)
            total += hiss * at_level(hiss, -rng.uniform(25, 55))
            capsules = arrays.mismatch(mics, hertz, rng)
            total, target = total * capsules, target * capsules[0]
            array = arrays.as_stated(array, rng)
        audio = heard(total).T
        scale = np.float32(0.5) / np.abs(audio).max()
        return Mixture(audio * scale, heard(target) * scale, array.astype(np.float32), cast.cues)

    def _noise(self, layout: Layout, length: int, rng: np.random.Generator) -> np.ndarray:
        """From one point, from all around, or different at each microphone."""
        field, recordings = rng.choice(["point", "diffuse", "own"]), self.noises
        if self.bank.protocol.varied and rng.random() < 0.2:
            recordings = []
        if field == "point":
            source = sounds.noise_spectra(recordings, 1, length, rng)
            return source * fft.rfft(layout.responses[-1], length)
        spectra = sounds.noise_spectra(recordings, len(layout.array_m), length, rng)
        return sounds.diffuse(spectra, layout.array_m) if field == "diffuse" else spectra


def stacked(clips: Sequence[Mixture], inputs: Mapping[str, Any]) -> Batch:
    """Clips as one batch for the model whose `input` is `inputs`."""
    batch = {}
    for name, spec in inputs.items():
        if name not in (vars(clips[0]) | clips[0].cues):
            raise InputError(f"these scenes do not give {name}: use a bank of the paper's scenes")
        values = np.array([(vars(clip) | clip.cues)[name] for clip in clips], np.float32)
        batch[name] = values[:, None] if values.ndim < len(spec.shape) else values
    return batch, np.stack([clip.target for clip in clips])
