"""Talkers who take turns, pause, interrupt and move."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tfspatial.core.errors import InputError
from tfspatial.core.turns import Turn
from tfspatial.simulation.render import Source, render
from tfspatial.simulation.rooms import Room
from tfspatial.simulation.scenes import Scene, add_noise
from tfspatial.simulation.sounds import looped

_SEAT_DISTANCE_M = 0.8  # people do not sit closer
_SEAT_TRIES = 200  # for each talker
_WALL_M = 0.5
_LEVEL = 0.05  # each voice's RMS
_SHORTEST_LAST_TURN_S, _LEAST_ADVANCE_S = 1.0, 0.1
_LEVELS_A_SECOND, _SPOKEN_POWER = 50, 0.01  # a turn is trimmed to within 20 dB of its voice


@dataclass(frozen=True)
class Meeting(Scene):
    """A `Scene` with its `turns`, whose speakers are `"0"`, `"1"` and so on.

    `dry_tracks` has each speaker's share of `dry`.
    """

    turns: list[Turn]
    dry_tracks: dict[str, np.ndarray]


def simulate_meeting(
    voices: Sequence[np.ndarray],
    sample_rate: int,
    seconds: float,
    *,
    seed: int | np.random.Generator = 0,
    room: Room | None = None,
    microphones: int | np.ndarray = 4,
    responses: Sequence[np.ndarray] | None = None,
    turn_s: tuple[float, float] = (3.0, 12.0),
    pause_s: tuple[float, float] = (0.0, 2.0),
    shift_m: float = 0.0,
    point_noise: bool = False,
    **noise: Any,
) -> Meeting:
    """Seat one talker for each voice at random, and let them take turns.

    Args:
        voices: Each talker's mono speech, which is used up in order and then looped.
        sample_rate: In hertz.
        seconds: The meeting's length.
        seed: Decides the seats, turns and noise.
        room: Default: `Room()`.
        microphones: How many lie about the room, or their positions, `(mics, 3)`.
        responses: Measured `(taps, mics)` responses for each talker, instead of a room.
        turn_s: Range of a turn's length, before its leading and trailing silence is trimmed.
        pause_s: Range of the time between turns. A negative pause is an overlap.
        shift_m: How far each talker moves, in a random level direction, between their turns.
            They stay within this distance of their seat.
        point_noise: Play the noise from one point in the room.
        **noise: For `add_noise`, such as `noises` and `snr_db`.
    """
    rng, room = np.random.default_rng(seed), room or Room()
    if responses is not None and (shift_m or point_noise or len(responses) != len(voices)):
        raise InputError(
            "measured responses need one set a voice, and allow no shift or point noise"
        )
    if turn_s[0] + pause_s[0] <= 0 or not len(voices):
        raise InputError("a meeting needs a voice, and turns that are longer than their overlaps")
    positions = microphones
    if not isinstance(positions, np.ndarray):
        positions = room.random_positions(positions, seed=rng)
    seats = _seats(room, len(voices), rng, _WALL_M + shift_m / 2)
    if responses is None:
        responses = [room.impulse_responses(seat, positions, sample_rate) for seat in seats]
    dry = np.zeros(round(seconds * sample_rate), np.float32)
    tracks = {str(k): np.zeros(len(dry), np.float32) for k in range(len(voices))}
    used, places, sources, turns = np.zeros(len(voices), int), seats.copy(), [], []
    waiting: list[int] = []
    time_s, talker = max(rng.uniform(*pause_s), 0.0), -1
    while time_s + min(turn_s[0], _SHORTEST_LAST_TURN_S) <= seconds:
        while not waiting or (waiting[-1] == talker and len(voices) > 1):
            waiting = list(rng.permutation(len(voices)))  # all speak before anyone speaks again
        talker, start = waiting.pop(), round(time_s * sample_rate)
        length = min(round(rng.uniform(*turn_s) * sample_rate), len(dry) - start)
        voice = looped(voices[talker], used[talker], length) * _LEVEL / voices[talker].std()
        path = responses[talker]
        if shift_m and used[talker]:
            places[talker] = _shifted(places[talker], seats[talker], shift_m, rng, room)
            path = room.impulse_responses(places[talker], positions, sample_rate)
        used[talker] += length
        dry[start : start + length] += voice
        tracks[str(talker)][start : start + length] += voice
        sources.append(Source(voice, path, start))
        if spoken := _spoken(voice, sample_rate):
            turns.append(Turn(time_s + spoken[0], time_s + spoken[1], str(talker)))
        time_s += max(length / sample_rate + rng.uniform(*pause_s), _LEAST_ADVANCE_S)
    speech = render(sources, len(dry), responses[0].shape[1]).audio
    if point_noise:
        source = room.random_positions(1, seed=rng)[0]
        noise["noise_responses"] = room.impulse_responses(source, positions, sample_rate)
    scene = add_noise(dry, speech, sample_rate, seed=rng, **noise)
    return Meeting(**vars(scene), turns=turns, dry_tracks=tracks)


def _seats(room: Room, count: int, rng: np.random.Generator, margin_m: float) -> np.ndarray:
    seats: list[np.ndarray] = []
    for seat in room.random_positions(_SEAT_TRIES * count, seed=rng, margin_m=margin_m):
        if all(np.linalg.norm(seat - other) >= _SEAT_DISTANCE_M for other in seats):
            seats.append(seat)
        if len(seats) == count:
            return np.array(seats)
    raise InputError(f"{count} talkers do not fit in {room.size_m} m: choose a larger room")


def _shifted(
    place: np.ndarray, seat: np.ndarray, shift_m: float, rng: np.random.Generator, room: Room
) -> np.ndarray:
    while True:
        angle = rng.uniform(0, 2 * np.pi)
        moved = place + shift_m * np.array([np.cos(angle), np.sin(angle), 0])
        inside = np.all((moved > 0) & (moved < room.size_m))
        if inside and np.linalg.norm(moved - seat) <= shift_m * 1.001:
            return moved


def _spoken(voice: np.ndarray, sample_rate: int) -> tuple[float, float] | None:
    """The first and last moment within 20 dB of the voice's mean level."""
    hop = sample_rate // _LEVELS_A_SECOND
    level = np.mean(np.pad(voice, (0, -len(voice) % hop)).reshape(-1, hop) ** 2, axis=1)
    loud = np.flatnonzero(level > _SPOKEN_POWER * _LEVEL**2) * hop / sample_rate
    return (
        (float(loud[0]), min(float(loud[-1]) + hop / sample_rate, len(voice) / sample_rate))
        if len(loud)
        else None
    )
