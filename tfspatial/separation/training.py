"""What `tfspatial train separator` does."""

import functools
from dataclasses import dataclass

import keras
import numpy as np
from scipy.ndimage import maximum_filter1d

from tfspatial import layers
from tfspatial.enhancement import weighted
from tfspatial.enhancement.training import examples, rooms
from tfspatial.enhancement.training.fit import mask_task
from tfspatial.enhancement.training.rooms import RATE
from tfspatial.enhancement.training.scenes import SceneSource, as_worn, on_a_device
from tfspatial.layers import trained
from tfspatial.layers.beamforming.mvdr import apply_by_segment
from tfspatial.layers.spectral.units import FILTER_HOP_S, SEGMENT, steps_in
from tfspatial.separation.model import MAYBE, beamform, separator
from tfspatial.simulation.ranges import Odds, Span, chance, gain, pick
from tfspatial.simulation.render import Source, at_snr, power, render
from tfspatial.training.recipe import Recipe, held_out
from tfspatial.training.run import Run
from tfspatial.training.schedule import Schedule

_KEPT_AROUND = 41  # frames of an example around its speaker's turns


@dataclass(frozen=True)
class ConversationRanges:
    """The scenes that `TrackFilter` learns from. A bare number is a share of them.

    Attributes:
        overlap: The share of a turn that the next covers. Under 0 it is a pause.
        late_s: How far the guide's edges lie outside a turn.
        unsure: The share in which any speaker may be found anywhere, as after a diarizer.
    """

    seconds: Span = (10, 15)
    talkers: Odds[int] = ((1, 0.05), (2, 0.3), (3, 0.5), (4, 0.15))
    mics: Odds[int] = ((2, 0.27), (3, 0.23), (4, 0.27), (6, 0.13), (8, 0.1))
    worn: float = 0.22
    moving: float = 0.3
    turn_s: Odds[Span] = (((2.5, 6), 0.8), ((0.4, 2), 0.2))
    overlap: Odds[Span] = (((0.2, 0.6), 0.75), ((-0.3, 0.1), 0.25))
    level_db: Span = (-5, 5)
    snr_db: Span = (8, 35)
    hiss_only: float = 0.3
    late_s: Span = (0.05, 0.35)
    unsure: float = 0.3

    def draw(self, source: SceneSource, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
        """The recording; the `(samples, talkers)` guide; and each talker's early sound."""
        samples, talkers = int(RATE * rng.uniform(*self.seconds)), pick(self.talkers, rng)
        room = source.room(rng)
        room = room[..., rng.permutation(room.shape[2])[: pick(self.mics, rng)]]
        mics, others = room.shape[2], rng.permutation(room[rooms.PATH :])
        paths = [room[: rooms.PATH if chance(self.moving, rng) else 1], *others[:, None]][:talkers]
        if chance(self.worn, rng):
            paths = [as_worn(x[0], k % mics, rng)[None] for k, x in enumerate(paths)]
        spoken, guide = np.zeros((2, talkers, samples), "float32")
        start, talker = 0, 0
        while start < samples - RATE // 2:
            length, late = (
                int(RATE * rng.uniform(*x)) for x in (pick(self.turn_s, rng), self.late_s)
            )
            spoken[talker, start : start + length] = 1
            guide[talker, max(start - late, 0) : start + length + late] = 1
            start += int(length * (1 - rng.uniform(*pick(self.overlap, rng))))
            talker = (talker + 1 + chance(0.2, rng)) % talkers
        levels = gain(self.level_db, rng, talkers) / [np.linalg.norm(x[0]) ** 0.5 for x in paths]
        sources = [
            Source(source.voice(samples, rng) * on * level, path, target=rooms.early(path))
            for on, level, path in zip(spoken, levels, paths, strict=True)
        ]
        talk = render(sources, samples, mics)
        hiss = chance(self.hiss_only, rng)
        noise = (
            rng.normal(size=(samples, mics)) if hiss else source.noise(samples, others[::-1], rng)
        )
        audio = talk.audio + at_snr(noise, power(talk.audio), rng.uniform(*self.snr_db))
        signals = on_a_device(np.concatenate([audio, *talk.targets], axis=1), rng)
        guide = np.maximum(guide, MAYBE * chance(self.unsure, rng))[:, : len(signals)]
        audio, *targets = np.array(np.split(signals, 1 + talkers, axis=1), "float32")
        return audio, guide.T, np.array(targets)


def _from_postfilter() -> layers.TrackFilter:
    """With the enhancer's weights, and zeros for the features that it lacks."""
    new, old = layers.TrackFilter(), trained.load(layers.PostFilter())
    new.build()
    width, weights = old.network.width, []
    for own, theirs in zip(new.get_weights(), old.get_weights(), strict=True):
        if own.shape != theirs.shape:  # its last inputs are the features of four bands
            hidden, own = width * (own.shape[0] == 1), np.zeros_like(own)
            own[:, :, :hidden] = theirs[:, :, :hidden]
            wide, narrow = (x[:, 0, hidden:].reshape(len(x), 4, -1, width) for x in (own, theirs))
            wide[:, :, : narrow.shape[2]] = narrow
            own[:, 0, hidden:], theirs = wide.reshape(len(own), -1, width), own
        weights.append(theirs)
    new.set_weights(weights)
    return new


@dataclass(frozen=True, kw_only=True)
class SeparatorRecipe(Recipe):
    """See `tfspatial train --help` for the fields."""

    network = "separator"
    rooms: int = 150
    scenes: int = 700
    schedule: Schedule

    def train(self, run: Run) -> None:
        noises, voices = self.noises(), self.split_voices(run.reporter)
        run.start_devices()
        keras.utils.set_random_seed(self.seed)
        track_filter = _from_postfilter()
        inputs = [keras.Input((None, None)), keras.Input((None, None)), keras.Input((None,))]
        given, _, gains = beamform(inputs[0], inputs[1], inputs[2], RATE)
        stages, analysis = keras.Model(inputs, [given, gains]), weighted.analysis(RATE)

        def room(index: int) -> np.ndarray:
            ranges = rooms.PlacementRanges(engines=(("rays", 1.0),))
            return ranges.draw(np.random.default_rng([self.seed, 0, index]))

        simulated, kept = run.cached("rooms", self.rooms, room), held_out(self.rooms)
        sources = (
            SceneSource(voices[0], noises, simulated[kept:] or simulated),
            SceneSource(voices[1], noises, simulated[:kept]),
        )

        def example(split: int, index: int) -> np.ndarray:
            """Each speaker's turns, one after another: `(frames, bands, features + answers)`."""
            rng = np.random.default_rng([self.seed, 1 + split, index])
            audio, guide, targets = ConversationRanges().draw(sources[split], rng)
            given, gains = stages([audio[None], guide[None], 0 * audio[:1]])
            del given["guide"]
            features, _, output = track_filter.features(**given)
            clean = apply_by_segment(analysis(targets / gains), given["weights"], SEGMENT)
            answers = [
                examples.answers(beam[None], target[None])[0]
                for beam, target in zip(output, clean * given["response"], strict=True)
            ]
            table = np.concatenate([features, answers], -1).transpose(0, 2, 1, 3)
            moments = np.linspace(0, len(guide) - 1, table.shape[1]).astype(int)
            turns = maximum_filter1d(guide[moments].T == 1, _KEPT_AROUND)
            elsewhere = (guide.min() > 0) & (np.arange(len(turns)) == 0)[:, None]
            return table[turns | elsewhere].astype("float16")

        files = (
            run.cached("training", self.scenes, functools.partial(example, 0)),
            run.cached("validation", held_out(self.scenes), functools.partial(example, 1)),
        )
        frames, whole = steps_in(self.schedule.clip_s, FILTER_HOP_S), separator(RATE, track_filter)
        task = mask_task(track_filter.network, whole, files, frames, self.seed, run.precision)
        run.fit(task, self.schedule)
