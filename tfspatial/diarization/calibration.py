"""The fitted numbers of the published method, and its likelihood ratios."""

import json
import math
import os
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
from scipy.special import i0e

from tfspatial.core.atomic import atomic_path
from tfspatial.core.errors import InputError
from tfspatial.diarization.options import Delay, Score

SHIPPED = Path(__file__).parent / "calibration.json"


@dataclass(frozen=True)
class Fusion:
    """For one reading of the delay: its von Mises `kappa`, and the LDA over the two ratios."""

    kappa: float
    magnitude_weight: float = 1.0
    delay_weight: float = 1.0
    bias: float = 0.0


@dataclass(frozen=True)
class Calibration:
    """The distributions of `a` and of the delay, for one place and for two.

    Attributes:
        spread_same: Standard deviation of the log magnitude ratio `a`, for one place.
        spread_different: The same, for two places.
        phases: For `delay="phases"`.
        peak: For `delay="peak"`.
    """

    spread_same: float
    spread_different: float
    phases: Fusion
    peak: Fusion

    @classmethod
    def load(cls, path: str | os.PathLike[str] = SHIPPED) -> Calibration:
        """Read a JSON file. The default is the one fitted on simulated rooms."""
        try:
            fields = json.loads(Path(path).read_bytes())
            spreads = [float(fields[name]) for name in ("spread_same", "spread_different")]
            fusions = [
                {k: float(v) for k, v in fields[name].items()} for name in ("phases", "peak")
            ]
            numbers = [*map(math.log, spreads), *(v for f in fusions for v in f.values())]
            if fields["version"] == 1 and np.isfinite(numbers).all():
                return cls(spreads[0], spreads[1], *(Fusion(**fusion) for fusion in fusions))
        except AttributeError, FileNotFoundError, KeyError, TypeError, ValueError:
            pass
        raise InputError(f"{path} is no calibration file: write one with calibrate(...).save")

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a JSON file."""
        with atomic_path(Path(path)) as partial:
            partial.write_text(json.dumps({"version": 1, **asdict(self)}, indent=2) + "\n")

    def ratios(
        self, a: np.ndarray, cosine: np.ndarray, delay: Delay
    ) -> tuple[np.ndarray, np.ndarray]:
        """`L_mag` and `L_delay`. `cosine` is `cc(0)` for the phases, or `cos(2π d̂ / 256)`."""
        same, different, kappa = self.spread_same, self.spread_different, getattr(self, delay).kappa
        magnitude = math.log(different / same) - a**2 / 2 * (same**-2 - different**-2)
        return magnitude, kappa * (cosine - 1) - math.log(i0e(kappa))

    def score(self, a: np.ndarray, cosine: np.ndarray, delay: Delay, score: Score) -> np.ndarray:
        """The log-likelihood ratio of one place over two."""
        magnitude, timing = self.ratios(a, cosine, delay)
        if score == "lda":
            lda = getattr(self, delay)
            return lda.magnitude_weight * magnitude + lda.delay_weight * timing + lda.bias
        return (score != "delay") * magnitude + (score != "magnitude") * timing
