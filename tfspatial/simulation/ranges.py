"""The parts of a recipe for something random: spans, odds, and the ranges of a room."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tfspatial.simulation.rooms import Engine, Formula, Room, sabine_limit_s

type Span = tuple[float, float]  # drawn from uniformly
type Odds[Value] = tuple[tuple[Value, float], ...]  # each value with its probability


def pick[Value](odds: Odds[Value], rng: np.random.Generator) -> Value:
    """One of the values."""
    return odds[rng.choice(len(odds), p=[share for _, share in odds])][0]


def chance(share: float, rng: np.random.Generator) -> bool:
    """True that often. What is certain draws nothing, so it leaves a seed's other draws alone."""
    return share >= 1 or (share > 0 and rng.random() < share)


def gain(span_db: Span, rng: np.random.Generator, size: int | None = None) -> np.ndarray:
    """Amplitudes that are uniform in decibels."""
    return np.asarray(10 ** (rng.uniform(*span_db, size) / 20))


def around_zero(most: float) -> Span:
    return -most, most


def any_of[Value](values: Sequence[Value], rng: np.random.Generator) -> Value:
    return values[int(rng.integers(len(values)))]


def log_uniform(span: Span, rng: np.random.Generator) -> float:
    """A number whose logarithm is uniform."""
    return float(np.exp(rng.uniform(*np.log(span))))


@dataclass(frozen=True)
class RoomRanges:
    """Random shoeboxes.

    Attributes:
        t60_over_limit: Narrows `t60_s` to these multiples of the room's `sabine_limit_s`.
    """

    length_m: Span
    width_m: Span
    height_m: Span
    t60_s: Span
    formula: Formula = "eyring"
    t60_over_limit: Span = (0, np.inf)

    def draw(self, rng: np.random.Generator, engine: Engine = "pyroomacoustics") -> Room:
        x, y, z = (rng.uniform(*span) for span in (self.length_m, self.width_m, self.height_m))
        allowed_s = np.multiply(self.t60_over_limit, sabine_limit_s((x, y, z)))
        return Room((x, y, z), rng.uniform(*np.clip(self.t60_s, *allowed_s)), self.formula, engine)
