"""Who speaks in a clip, who of them is wanted, and the cues that say so."""

from dataclasses import dataclass, replace

import numpy as np

from tfspatial.core import geometry
from tfspatial.core.geometry import REGION_DEG
from tfspatial.simulation.acoustics import measure_reverberation
from tfspatial.simulation.layouts import ORDINARY, SAMPLE_RATE, Layout
from tfspatial.simulation.ranges import Odds, Span, chance, pick

REGION_M = 0.1
# The paper's uniform errors.
CUE_ERRORS = {"azimuth_deg": 3.0, "distance_m": 0.1, "t60_s": 0.19, "drr_db": 2.7, "c50_db": 2.2}
_IN_LINE_GAP_M = 3 * REGION_M  # the least, between talkers who share a direction
_EMPTY_TRIES = 20
_LEAST_T60_S = 0.01


@dataclass(frozen=True)
class Cast:
    """The layout's `talkers` who speak, those of them who are `wanted`, and the `cues`."""

    talkers: list[int]
    wanted: list[int]
    cues: dict[str, float]

    @classmethod
    def on(cls, layout: Layout, talkers: list[int], target: int) -> Cast:
        """With `target`'s true cues."""
        place = {
            name: float(getattr(layout, name)[target]) for name in ("azimuth_deg", "distance_m")
        }
        return cls(
            talkers,
            [target],
            place | measure_reverberation(layout.responses[target, 0], SAMPLE_RATE),
        )


def paper_cast(layout: Layout, rng: np.random.Generator, controlled: bool) -> Cast:
    """A target, and one other talker: outside the region, unless the split says where."""
    target, *others = map(int, rng.permutation(len(layout.azimuth_deg)))
    azimuth, distance = layout.azimuth_deg, layout.distance_m
    inside = geometry.separation_deg(azimuth, azimuth[target], None) <= REGION_DEG
    inside &= np.abs(distance - distance[target]) <= REGION_M
    others = [k for k in others if controlled or not inside[k]][:1]
    cast = Cast.on(layout, [target, *others], target)
    noisy = {
        name: cast.cues[name] + rng.uniform(-error, error) for name, error in CUE_ERRORS.items()
    }
    return replace(cast, cues=noisy | {"t60_s": max(noisy["t60_s"], _LEAST_T60_S)})


@dataclass(frozen=True)
class CastRanges:
    """The any-array model's casts. The distance may be rough or unknown (0), and the region empty.

    A bare number is a share of the clips. A clip is crowded if another talker is within two
    regions' angle of the target.

    Attributes:
        in_line: The share that begins with the pair of talkers who share a direction.
        rough: The share, unless crowded, whose cues are off by up to the region's angle and by
            `rough_log_distance`.
        empty: The share whose cue points `empty_deg` away from all talkers.
        wrong_distance: The share, unless crowded, that has any distance at all. A room can make
            a talker sound near or far, so distance alone never silences one.
    """

    talkers: Odds[int] = ((1, 0.11), (2, 0.7), (3, 0.13), (4, 0.06))
    in_line: float = 0.3
    rough: float = 0.35
    rough_log_distance: Span = (-0.35, 0.35)
    empty: float = 0.06
    empty_deg: float = 25.0
    empty_distance_m: Span = (0.5, 3)
    wrong_distance: float = 0.1
    no_distance: float = 0.3
    no_distance_if_crowded: float = 0.05

    def draw(self, layout: Layout, rng: np.random.Generator, dry: bool) -> Cast:
        """In a `dry` room, nobody shares the target's direction.

        Two who do sound like one there, and a model that is asked to part them learns to turn a
        lone talker down.
        """
        azimuths, distances = layout.azimuth_deg, layout.distance_m
        order = rng.permutation(len(azimuths)).tolist()
        if chance(self.in_line, rng):
            order.sort(key=lambda k: k > 1)
        target, *others = order[: pick(self.talkers, rng)]
        axis = geometry.line_axis_deg(layout.array_m)
        apart = geometry.separation_deg(azimuths, azimuths[target], axis)
        behind = np.abs(distances - distances[target]) > _IN_LINE_GAP_M
        others = [k for k in others if apart[k] > REGION_DEG or (behind[k] and not dry)]
        talkers, crowded = [target, *others], any(apart[k] < 2 * REGION_DEG for k in others)

        rough = not crowded and chance(self.rough, rng)
        error_deg = REGION_DEG if rough else CUE_ERRORS["azimuth_deg"]
        azimuth = azimuths[target] + rng.uniform(-1, 1) * error_deg
        distance = distances[target] + rng.uniform(-REGION_M, REGION_M)
        distance *= np.exp(rng.uniform(*self.rough_log_distance) * rough)
        wanted, kind = [target], rng.random()
        if kind < self.empty:
            tries = rng.uniform(0, 360, (_EMPTY_TRIES, 1))
            nearest_deg = geometry.separation_deg(tries, azimuths[talkers], axis).min(axis=1)
            if len(clear := tries[nearest_deg > self.empty_deg]):
                azimuth, distance, wanted = clear[0, 0], rng.uniform(*self.empty_distance_m), []
        elif kind < self.empty + self.wrong_distance and not crowded:
            distance = rng.uniform(*ORDINARY.distance_m)
        if chance(self.no_distance_if_crowded if crowded else self.no_distance, rng):
            distance = 0.0
            wanted = wanted and [k for k in talkers if apart[k] < REGION_DEG]
        return Cast(talkers, wanted, {"azimuth_deg": float(azimuth), "distance_m": float(distance)})
