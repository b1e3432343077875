"""Where the wanted talker is."""

import math
from collections.abc import Container, Mapping
from dataclasses import dataclass

from tfspatial.core.errors import InputError
from tfspatial.core.reporting import Reporter


@dataclass(frozen=True)
class Region:
    """The cues, as `extract` takes them. A distance of 0 is unknown, as is `None`."""

    azimuth_deg: float
    distance_m: float | None = None
    drr_db: float | None = None
    c50_db: float | None = None
    t60_s: float | None = None

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if value is None and name != "azimuth_deg":
                continue
            try:
                number = float(value)
            except TypeError, ValueError:
                number = math.nan
            if not math.isfinite(number):
                raise InputError(f"{name} is {value}: give one finite number")
            if number < 0 and name in ("distance_m", "t60_s"):
                raise InputError(f"{name} is {value}: give a number above 0")
            unknown = name == "distance_m" and not number
            object.__setattr__(self, name, None if unknown else number)
        object.__setattr__(self, "azimuth_deg", self.azimuth_deg % 360)

    def cues_for(
        self,
        ranges: Mapping[str, tuple[float, float]],
        optional: Container[str],
        reporter: Reporter,
    ) -> dict[str, float]:
        """The inputs of a model that was trained on these ranges. `reporter` hears of changes."""
        given = {name: value for name, value in vars(self).items() if value is not None}
        cues = {"azimuth_deg": given.pop("azimuth_deg")}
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
