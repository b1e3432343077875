"""Who speaks in a clip, who of them is wanted, and the cues that say so."""

from dataclasses import dataclass, replace

import numpy as np

from tfspatial.core import geometry
from tfspatial.simulation.acoustics import measure_reverberation
from tfspatial.simulation.layouts import SAMPLE_RATE, VARIED_DISTANCE_M, Layout

REGION_DEG, REGION_M = 10.0, 0.1
# The paper's uniform errors.
CUE_ERRORS = {"azimuth_deg": 3.0, "distance_m": 0.1, "t60_s": 0.19, "drr_db": 2.7, "c50_db": 2.2}
_EMPTY_DEG = 25.0  # from a region that must be silent to the nearest talker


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
    return replace(cast, cues=noisy | {"t60_s": max(noisy["t60_s"], 0.01)})


def varied_cast(layout: Layout, rng: np.random.Generator, dry: bool) -> Cast:
    """One to four talkers. The distance may be rough or unknown (0), and the region empty.

    In a `dry` room, nobody shares the target's direction. Two who do sound like one there, and a
    model that is asked to part them learns to turn a lone talker down.
    """
    azimuths, distances = layout.azimuth_deg, layout.distance_m
    order = rng.permutation(len(azimuths)).tolist()
    if rng.random() < 0.3:
        order.sort(key=lambda k: k > 1)  # the pair that shares a direction
    target, *others = order[: rng.choice([1, 2, 3, 4], p=[0.11, 0.7, 0.13, 0.06])]
    axis = geometry.line_axis_deg(layout.array_m)
    apart = geometry.separation_deg(azimuths, azimuths[target], axis)
    gap = np.abs(distances - distances[target])
    others = [k for k in others if apart[k] > REGION_DEG or (gap[k] > 3 * REGION_M and not dry)]
    talkers, crowded = [target, *others], any(apart[k] < 2 * REGION_DEG for k in others)

    rough = not crowded and rng.random() < 0.35
    azimuth = azimuths[target] + rng.uniform(-1, 1) * (REGION_DEG if rough else 3)
    distance = distances[target] + rng.uniform(-REGION_M, REGION_M)
    distance *= np.exp(rng.uniform(-0.35, 0.35) * rough)
    wanted, chance = [target], rng.random()
    if chance < 0.06:
        tries = rng.uniform(0, 360, (20, 1))
        clear = geometry.separation_deg(tries, azimuths[talkers], axis).min(axis=1) > _EMPTY_DEG
        if clear.any():
            azimuth, distance, wanted = tries[clear][0, 0], rng.uniform(0.5, 3), []
    elif chance < 0.16 and not crowded:
        # A room can make any talker sound near or far, so distance alone never silences one.
        distance = rng.uniform(*VARIED_DISTANCE_M)
    if rng.random() < (0.05 if crowded else 0.3):
        distance = 0.0
        wanted = wanted and [k for k in talkers if apart[k] < REGION_DEG]
    return Cast(talkers, wanted, {"azimuth_deg": float(azimuth), "distance_m": float(distance)})
