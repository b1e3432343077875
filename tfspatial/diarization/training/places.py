"""What `tfspatial train linking` and `tfspatial train calibration` do."""

import functools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import keras
import numpy as np

from tfspatial.core.blocks import SampleQueue
from tfspatial.core.errors import InputError
from tfspatial.diarization import linking
from tfspatial.diarization.calibrate import calibrate, simulated_meetings
from tfspatial.diarization.grid import FRAME_S, RATE, activity_of
from tfspatial.diarization.sections import Place, section_places, sections
from tfspatial.simulation import Meeting, simulate_meeting
from tfspatial.simulation.ranges import Odds, RoomRanges, Span, pick
from tfspatial.training.fit import Task
from tfspatial.training.recipe import Recipe, held_out
from tfspatial.training.run import Run
from tfspatial.training.schedule import Schedule

_LEAST_SPEECH_S = 35  # of a speaker: less would repeat within a meeting
_PAIRS_OFFSET = 3  # keeps a meeting with a pair or two from counting too much
_ROOMS = RoomRanges(length_m=(4.5, 9), width_m=(4.5, 8), height_m=(2.6, 3.5), t60_s=(0.2, 0.6))


@dataclass(frozen=True)
class MeetingRanges:
    """The meetings that the linking network learns from. A talker is a seat.

    Attributes:
        one_voice: The share with one voice in all of up to `one_voice_seats` still seats.
        changing_voices: The share in which each seat gets a new voice every `voice_s`.
        dry: The share, of those with several microphones, that has a `dry_t60_s`.
        compact: The share whose microphones lie within `compact_m` of a point.
    """

    room: RoomRanges = _ROOMS
    dry: float = 0.15
    dry_t60_s: Span = (0.04, 0.2)
    seconds: Span = (25, 75)
    talkers: tuple[int, int] = (2, 6)
    turn_s: Odds[Span] = (((3, 12), 0.75), ((1, 5), 0.25))
    shift_m: Odds[float] = ((0, 0.15), (0.05, 0.05), (0.1, 0.2), (0.2, 0.2), (0.3, 0.4))
    one_voice: float = 0.15
    one_voice_seats: int = 3
    changing_voices: float = 0.07
    changing_shift_m: Odds[float] = ((0, 0.5), (0.05, 0.5))
    voice_s: int = 8
    voices_a_seat: int = 4
    mics: Odds[int] = ((1, 0.55), (2, 0.15), (3, 0.3))
    compact: float = 0.2
    compact_m: float = 0.08
    point_noise: float = 0.15
    recorded_noise: float = 0.6
    snr_db: Span = (8, 35)

    def draw(
        self, voices: Sequence[np.ndarray], noises: Sequence[np.ndarray], rng: np.random.Generator
    ) -> Meeting:
        seated, shift_m = self._talkers(voices, rng)
        mics = pick(self.mics, rng)
        dry = mics > 1 and rng.random() < self.dry
        room = (replace(self.room, t60_s=self.dry_t60_s) if dry else self.room).draw(rng)
        positions = room.random_positions(mics, seed=rng)
        if rng.random() < self.compact:
            positions = positions[0] + rng.uniform(-self.compact_m, self.compact_m, positions.shape)
        recorded = rng.random() < self.recorded_noise
        return simulate_meeting(
            seated,
            RATE,
            rng.uniform(*self.seconds),
            seed=rng,
            room=room,
            microphones=positions,
            turn_s=pick(self.turn_s, rng),
            shift_m=shift_m,
            point_noise=rng.random() < self.point_noise,
            noises=[noises[k] for k in rng.permutation(len(noises)).tolist()] if recorded else (),
            snr_db=rng.uniform(*self.snr_db),
        )

    def _talkers(
        self, voices: Sequence[np.ndarray], rng: np.random.Generator
    ) -> tuple[list[np.ndarray], float]:
        """Each seat's speech, and how far they shift."""

        def begun_anywhere(indices: Iterable[int]) -> list[np.ndarray]:
            return [np.roll(voices[k], rng.integers(len(voices[k]))) for k in indices]

        count, kind = int(rng.integers(*self.talkers, endpoint=True)), rng.random()
        if kind < self.one_voice:
            speaker = int(rng.integers(len(voices)))
            return begun_anywhere([speaker] * min(count, self.one_voice_seats)), 0.0
        if kind < self.one_voice + self.changing_voices:
            seats = rng.integers(len(voices), size=(count, self.voices_a_seat))
            pieces = ([x[: self.voice_s * RATE] for x in begun_anywhere(seat)] for seat in seats)
            return list(map(np.concatenate, pieces)), pick(self.changing_shift_m, rng)
        return begun_anywhere(rng.permutation(len(voices))[:count]), pick(self.shift_m, rng)


def labelled_pairs(meeting: Meeting, parts: int) -> np.ndarray:
    """For each pair of places, its features and then whether they are one seat.

    Cut into `parts`, a meeting is like several sections, which find one place more than once.
    """
    places: list[Place] = []
    seats = []
    start = 0
    for audio in np.array_split(meeting.mixture, parts):
        (section,) = sections(SampleQueue([audio], audio.shape[1]), None)
        found, by_frame = section_places(section)
        truth = activity_of(meeting.turns, start + len(by_frame), FRAME_S)[start:]
        seats += [truth[by_frame[:, 0] == k].sum(axis=0).argmax() for k in range(len(found))]
        places, start = places + found, start + len(by_frame)
    if not places:
        return np.empty((0, linking.FEATURES + 1), np.float32)
    table = np.dstack([linking.pair_features(places), np.equal.outer(seats, seats)])
    return table[np.triu_indices(len(places), 1)]


def _batches(
    meetings: Sequence[Path], seed: int, size: int, steps: Iterable[int], shard: tuple[int, int]
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    tables = [np.load(path) for path in meetings]
    if not len(pairs := np.concatenate(tables)):
        raise InputError("the meetings gave no pair of places: give more speech and --scenes")
    # A meeting with many places must not outweigh those with few.
    weights = np.concatenate([np.full(len(x), (len(x) + _PAIRS_OFFSET) ** -0.5) for x in tables])
    for step in steps:
        chosen = np.random.default_rng([seed, step]).choice(pairs, size, p=weights / weights.sum())
        own = np.array_split(chosen, shard[1])[shard[0]]
        yield own[:, :-1], own[:, -1:]


@dataclass(frozen=True, kw_only=True)
class LinkingRecipe(Recipe):
    """See `tfspatial train --help` for the fields."""

    network = "linking"
    scenes: int = 560
    schedule: Schedule

    def train(self, run: Run) -> None:
        noises, voices = self.noises(), self.split_voices(run.reporter, _LEAST_SPEECH_S)
        run.start_devices()

        def pairs(split: int, index: int) -> np.ndarray:
            rng = np.random.default_rng([self.seed, split, index])
            return labelled_pairs(MeetingRanges().draw(voices[split], noises, rng), 1 + index % 2)

        training = run.cached("training", self.scenes, functools.partial(pairs, 0))
        validation = run.cached("validation", held_out(self.scenes), functools.partial(pairs, 1))
        keras.utils.set_random_seed(self.seed)
        task = Task(
            linking.build_linking,
            lambda model: keras.Model(model.input, model.output, name=model.name),  # no optimizer
            functools.partial(_batches, training, self.seed),
            functools.partial(_batches, validation, self.seed),
            functools.partial(keras.losses.binary_crossentropy, from_logits=True),
            weight_decay=0.0,  # its layers have their own penalty
        )
        run.fit(task, self.schedule)


@dataclass(frozen=True, kw_only=True)
class CalibrationRecipe(Recipe):
    """See `tfspatial train --help` for the fields."""

    network = "calibration"
    scenes: int = 40

    def train(self, run: Run) -> None:
        meetings = simulated_meetings(self.voices(_LEAST_SPEECH_S), self.scenes, seed=self.seed)
        run.start_devices()
        run.begin()
        path = run.folder / "calibration.json"
        run.by_chief(lambda: calibrate(meetings).save(path), path.exists)
        run.reporter.note(f"done; the calibration is {path}")
