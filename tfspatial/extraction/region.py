"""Where the wanted talker is."""

import math
import os
from collections.abc import Container, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from tfspatial.core.errors import InputError
from tfspatial.core.reporting import Reporter
from tfspatial.core.trajectory import Trajectory
from tfspatial.extraction.trajectory_file import read_trajectory

type Azimuth = float | Trajectory | str | os.PathLike[str] | np.ndarray


@dataclass(frozen=True)
class Region:
    """The cues, as `extract` takes them. A distance of 0 is unknown, as is `None`.

    An azimuth that is given as a file or as rows is held as a `Trajectory`.
    """

    azimuth_deg: Azimuth
    distance_m: float | None = None
    drr_db: float | None = None
    c50_db: float | None = None
    t60_s: float | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "azimuth_deg", _number_or_trajectory(self.azimuth_deg))
        for name, value in vars(self).items():
            if value is None or name == "azimuth_deg":
                continue
            if not math.isfinite(number := _number(value)):
                raise InputError(f"{name} is {value}: give one finite number")
            if number < 0 and name in ("distance_m", "t60_s"):
                raise InputError(f"{name} is {value}: give a number above 0")
            unknown = name == "distance_m" and not number
            object.__setattr__(self, name, None if unknown else number)

    @property
    def trajectory(self) -> Trajectory | None:
        """The azimuth, if it changes over time."""
        return self.azimuth_deg if isinstance(self.azimuth_deg, Trajectory) else None

    @property
    def start_deg(self) -> float:
        """The azimuth at the start."""
        return float(self.trajectory.at(0)) if self.trajectory else _number(self.azimuth_deg)

    def cues_for(
        self,
        ranges: Mapping[str, tuple[float, float]],
        optional: Container[str],
        reporter: Reporter,
    ) -> dict[str, float]:
        """The inputs of a model that was trained on these ranges. `reporter` hears of changes."""
        given = {name: value for name, value in vars(self).items() if value is not None}
        del given["azimuth_deg"]
        cues = {"azimuth_deg": self.start_deg}
        for name, (low, high) in ranges.items():
            if name not in given and name not in optional:
                raise InputError(
                    f"this model was trained on {name}: give it, as --{name.split('_')[0]}"
                )
            cues[name] = min(max(given[name], low), high) if name in given else 0.0
            if (value := given.pop(name, 0.0)) != cues[name]:
                reporter.note(
                    f"the model was trained on {name} from {low:g} to {high:g}: "
                    f"using {cues[name]:g} for {value:g}"
                )
        for name in given:
            reporter.note(f"the model was not trained on {name}: it is not used")
        return cues


def _number(value: Any) -> float:
    try:
        return float(value)
    except TypeError, ValueError:
        return math.nan


def _number_or_trajectory(azimuth: Any) -> float | Trajectory:
    if isinstance(azimuth, Trajectory):
        return azimuth
    if math.isfinite(number := _number(azimuth)):
        return number % 360
    if isinstance(azimuth, str | os.PathLike):
        if os.path.isfile(azimuth):
            return read_trajectory(azimuth)
    elif (rows := np.asarray(azimuth, object)).shape[1:] == (2,):
        return Trajectory(*rows.T)
    raise InputError(
        f"azimuth_deg is {' '.join(str(azimuth).split())}: give one finite number, "
        "or a file that exists, with rows of a time and an azimuth"
    )
