"""An array and the talkers around it, in one room, with their impulse responses."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from tfspatial.core import geometry
from tfspatial.core.errors import InputError, check_choice
from tfspatial.simulation import rays
from tfspatial.simulation.acoustics import stacked
from tfspatial.simulation.arrays import random_array, turned
from tfspatial.simulation.ranges import RoomRanges, Span, chance
from tfspatial.simulation.rooms import STRIDE_M, Engine, Room

SAMPLE_RATE = 16000
_MICS = (6, 4, 5, 6, 2, 4, 7, 5, 6, 3, 8, 4, 6, 5, 4, 2)  # of random arrays, in turn
_TALKER_WALL_M, _ARRAY_WALL_M, _NOISE_ARRAY_M = 0.3, 0.6, 1.0  # the least distances
_FARTHEST = 0.55  # of the room's longer side
_ELEVATION_SINE = -0.7, 0.75
_TAIL_S = 0.05  # of a response, after the T60
_CONTROLLED_TALKERS = 2
_WALK_POSITIONS = 11


@dataclass(frozen=True)
class LayoutRanges:
    """Rooms, and the places in them. The defaults are the paper's. A bare number is a share.

    Attributes:
        off_level: The share of rooms whose talkers are at `mouth_m`, and not the array's height.
        in_line_deg: Talkers 0 and 1 are up to one of these angles apart, and at least
            `in_line_gap_m` in distance.
        uneven: With the engine `"rays"`, each wall's loss is multiplied by `wall_loss`, and by
            `treble_loss` above 2 kHz; and mouths point within about `facing_deg` of the array.
        cardioid: The most that they do so below and above 2 kHz, where 0.5 is a cardioid.
    """

    room: RoomRanges
    array_height_m: Span = (1.2, 1.9)
    on_table: float = 0
    table_m: Span = (0.6, 1.1)
    talkers: int = 3
    distance_m: Span = (0.5, 3.0)
    off_level: float = 0
    mouth_m: Span = (1.2, 1.9)
    in_line_deg: tuple[float, ...] = ()
    in_line_gap_m: float = 0
    uneven: bool = False
    wall_loss: Span = (0.5, 1.5)
    treble_loss: Span = (1, 1.8)
    facing_deg: float = 40
    cardioid: tuple[float, float] = (0.2, 0.45)


PAPER = LayoutRanges(RoomRanges((8, 12), (8, 12), (3, 4), (0.2, 0.8), "sabine"))
# The any-array model's rooms are half the paper's large ones, and half ordinary.
LARGE = replace(PAPER, talkers=5, off_level=0.4, in_line_deg=(0, 0, 12), in_line_gap_m=0.4)
ORDINARY = replace(
    LARGE,
    room=RoomRanges((3, 10), (3, 8), (2.3, 3.5), (0, 0.8), "sabine", t60_over_limit=(1.15, 8)),
    on_table=0.5,
    distance_m=(0.3, 4.0),
    off_level=1,
    mouth_m=(1.0, 1.8),
    uneven=True,
)
_ORDINARY_SHARE = 0.5


@dataclass(frozen=True)
class Protocol:
    """How rooms are drawn and mixed. The defaults are the scenes of Lu et al. (2026).

    Attributes:
        array_m: `(mics, 3)`. `None` draws an array for each room.
        varied: Augmentation, as for the any-array model: small rooms, talkers above and below
            the array, unmatched microphones, up to three other talkers, and empty regions.
        angle_deg: A controlled split: two talkers, with an angle between them in this range.
        gap_m: A controlled split: two talkers, whose distances differ by this range.
        engine: As `Room` takes it. Default: pyroomacoustics, or for varied scenes `"rays"`.
        moving: The share of rooms in which talker 0 walks through their region in each clip.
    """

    array_m: ArrayLike | None = None
    varied: bool = False
    angle_deg: tuple[float, float] | None = None
    gap_m: tuple[float, float] | None = None
    engine: Engine | None = None
    moving: float = 0.0

    def __post_init__(self) -> None:
        if not 0 <= self.moving <= 1:
            raise InputError(f"moving is {self.moving}: give a share of the rooms, from 0 to 1")
        usual = "rays" if self.varied else "pyroomacoustics"
        object.__setattr__(self, "engine", engine := self.engine or usual)
        check_choice("engine", engine, Engine)
        if self.array_m is not None:  # as tuples, which compare and go into JSON
            points = geometry.as_positions(self.array_m).round(6).tolist()
            object.__setattr__(self, "array_m", tuple(map(tuple, points)))
        for name, most in (("angle_deg", 180), ("gap_m", 2.5)):
            if (span := getattr(self, name)) is not None:
                if not (0 <= span[0] <= span[1] and span[0] < most) or self.varied:
                    raise InputError(
                        f"{name} is {span}: give a range within 0 to {most}, on the paper's scenes"
                    )
                object.__setattr__(self, name, (float(span[0]), float(min(span[1], most))))

    @property
    def controlled(self) -> bool:
        return self.angle_deg is not None or self.gap_m is not None


@dataclass(frozen=True)
class Layout:
    """One room. Positions are in the array's frame, from its centroid.

    Attributes:
        array_m: `(mics, 3)`.
        azimuth_deg: `(talkers,)`.
        distance_m: `(talkers,)`.
        responses: `(talkers + 1, mics, taps)`. The last source is a place for noise.
        walk: If talker 0 moves, their responses along the way, `(positions, mics, taps)`. Their
            place is its middle.
    """

    array_m: np.ndarray
    azimuth_deg: np.ndarray
    distance_m: np.ndarray
    responses: np.ndarray
    walk: np.ndarray | None = None


def simulate_layout(protocol: Protocol, index: int, seed: int = 0) -> Layout:
    """Draw room number `index`, and compute its responses at 16 kHz."""
    rng = np.random.default_rng([seed, index])
    given = protocol.array_m
    array = random_array(_MICS[index % len(_MICS)], rng) if given is None else np.array(given)
    ranges = (ORDINARY if chance(_ORDINARY_SHARE, rng) else LARGE) if protocol.varied else PAPER
    assert protocol.engine
    room = ranges.room.draw(rng, protocol.engine)
    size = np.array(room.size_m)
    while True:
        on_table = chance(ranges.on_table, rng)
        height = rng.uniform(*(ranges.table_m if on_table else ranges.array_height_m))
        centre = np.r_[rng.uniform(_ARRAY_WALL_M, size[:2] - _ARRAY_WALL_M), height]
        yaw = rng.uniform(0, 360)
        azimuth, distance, elevation = _draw_talkers(rng, protocol, ranges, size, height)
        talkers = centre + distance[:, None] * geometry.direction(azimuth + yaw, elevation)
        noise = room.random_positions(1, seed=rng)
        inside = np.all((talkers > _TALKER_WALL_M) & (talkers < size - _TALKER_WALL_M))
        if inside and np.linalg.norm(noise - centre) > _NOISE_ARRAY_M:
            break
    sources, microphones = np.r_[talkers, noise], centre + turned(array, yaw)
    # From a generator of its own, so that a room is the same whether or not anyone moves.
    path = _walk(talkers[0], centre, protocol.moving, np.random.default_rng([seed, index, 1]))
    if ranges.uneven and protocol.engine == "rays":
        found, along = _uneven_responses(room, ranges, sources, path, microphones, rng)
    else:
        found = [room.impulse_responses(x, microphones, SAMPLE_RATE, seed=rng) for x in sources]
        along = list(room.responses_along(path, microphones, SAMPLE_RATE, seed=rng)) if path else []
    taps = min(max(map(len, found)), round((room.t60_s + _TAIL_S) * SAMPLE_RATE))
    walk = stacked(along, taps).mT.copy() if along else None
    return Layout(array, azimuth % 360, distance, stacked(found, taps).mT.copy(), walk)


def _walk(
    place: np.ndarray, centre: np.ndarray, share: float, rng: np.random.Generator
) -> list[np.ndarray]:
    """For a `share` of the rooms, the points of a level, straight walk within a region."""
    if not chance(share, rng):
        return []
    within_m = np.linalg.norm((place - centre)[:2]) * np.sin(np.radians(geometry.REGION_DEG))
    reach_m = min(within_m, STRIDE_M * (_WALK_POSITIONS - 1) / 2)
    half = reach_m * geometry.direction(rng.uniform(0, 360))
    return list(np.linspace(place - half, place + half, _WALK_POSITIONS))


def _draw_talkers(
    rng: np.random.Generator,
    protocol: Protocol,
    ranges: LayoutRanges,
    size: np.ndarray,
    height: float,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Azimuth, distance and elevation."""
    count = _CONTROLLED_TALKERS if protocol.controlled else ranges.talkers
    near, far = ranges.distance_m
    far = min(far, _FARTHEST * size[:2].max())
    least, most = protocol.gap_m or (ranges.in_line_gap_m, far)
    azimuth, distance = rng.uniform(0, 360, count), rng.uniform(near, far, count)
    while not least <= abs(distance[1] - distance[0]) <= most:
        distance[0] = rng.uniform(near, far)
        if near <= (other := distance[0] + rng.choice([-1, 1]) * rng.uniform(least, most)) <= far:
            distance[1] = other
            break
    if ranges.in_line_deg or protocol.angle_deg:
        apart = rng.uniform(*protocol.angle_deg or (0, rng.choice(ranges.in_line_deg)))
        azimuth[1] = azimuth[0] + rng.choice([-1, 1]) * apart
    above = np.zeros(count)
    if chance(ranges.off_level, rng):
        above = rng.uniform(*ranges.mouth_m, count) - height
    return azimuth, distance, np.degrees(np.arcsin(np.clip(above / distance, *_ELEVATION_SINE)))


def _uneven_responses(
    room: Room,
    ranges: LayoutRanges,
    sources: np.ndarray,
    path: list[np.ndarray],
    microphones: np.ndarray,
    rng: np.random.Generator,
) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """Walls that differ and take more of the treble, and mouths that point somewhere.

    Returns the responses of the sources, and those of the first along its `path`.
    """
    loss = -np.log(1 - room.absorption) * rng.uniform(*ranges.wall_loss, (3, 2))
    walls = np.exp(-loss * np.array([1, rng.uniform(*ranges.treble_loss)])[:, None, None] / 2)

    def heard(
        source: np.ndarray, facing: np.ndarray, seed: int | np.random.Generator
    ) -> np.ndarray:
        where = room.size_m, walls, source, microphones
        return rays.responses(*where, SAMPLE_RATE, room.t60_s, seed=seed, facing=facing)

    found, facings = [], []
    for source in sources:
        toward = microphones.mean(axis=0) - source
        toward = turned(toward[None] / np.linalg.norm(toward), rng.normal(0, ranges.facing_deg))
        facings.append(np.array(ranges.cardioid)[:, None] * rng.uniform(0, 1) * toward)
        found.append(heard(source, facings[-1], rng))
    same = int(rng.integers(2**32))  # one sample of the late images all along the way
    return found, [heard(point, facings[0], same) for point in path]
