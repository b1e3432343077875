"""Noticing that a region is empty, and saying where to look instead."""

import numpy as np

from tfspatial.core import geometry
from tfspatial.extraction.locating import Direction
from tfspatial.extraction.region import Region

_EMPTY = 0.02  # a region is empty if no block keeps a greater share of its energy
_HELD = 4


def reference_channel(audio: np.ndarray) -> int:
    """The first that is alive, whose level the speech has."""
    powers = np.var(audio[::7], axis=0, dtype=np.float64)
    return int(np.argmax(powers > 1e-3 * powers.max()))


class EmptinessWatch:
    """Follows an extraction, and holds its few loudest blocks to look for other talkers in."""

    def __init__(self) -> None:
        self._held: list[tuple[float, np.ndarray]] = []
        self._found = False

    def add(self, audio: np.ndarray, speech: np.ndarray) -> None:
        if self._found:
            return
        power = float(np.var(audio[::7, reference_channel(audio)], dtype=np.float64))
        self._found = bool(np.mean(np.square(speech, dtype=np.float64)) > _EMPTY * power > 0)
        self._held = sorted([*self._held, (power, audio.copy())], key=lambda x: -x[0])[:_HELD]

    @property
    def is_empty(self) -> bool:
        return not self._found

    @property
    def loudest(self) -> list[np.ndarray]:
        return [audio for power, audio in self._held if power]


def nearest_line(found: list[Direction], region: Region) -> str:
    """What to say of an empty region."""

    def apart(direction: Direction) -> float:
        both = [x for x in (direction.azimuth_deg, direction.mirror_deg) if x is not None]
        return float(geometry.separation_deg(both, region.start_deg, None).min())

    if region.trajectory:
        others = ", ".join(map(str, found))
        return "no speech along that trajectory" + (
            f": there is some at {others}" if found else ", nor from any other direction"
        )
    line = f"no speech at {region.start_deg:g}°" + (
        f" and {region.distance_m:g} m" if region.distance_m else ""
    )
    if not found:
        return f"{line}, nor from any other direction"
    line += f": the nearest direction that has some is {(nearest := min(found, key=apart))}"
    return line + (
        ", so try without the distance" if region.distance_m and apart(nearest) < 10 else ""
    )
