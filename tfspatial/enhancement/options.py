"""The options of `enhance`, checked before TensorFlow is loaded."""

from dataclasses import dataclass
from typing import Literal

from tfspatial.core.errors import InputError, check_choice

Method = Literal["weighted", "dml"]
Level = Literal["natural", "even", "off"]
Postfilter = bool | Literal["light"]
Part = Literal["postfilter", "presence"]  # the networks of the default chain
Start = Literal["percentile", "flat"]

LOUDNESS_RANGE_LUFS = -60, -10  # above it speech must be crushed, and below it is not measured


@dataclass(frozen=True)
class DMLOptions:
    """How DML-GEVD is fitted. The paper gives only the optimizer and the epochs.

    Attributes:
        epochs: Full-batch Adam steps. By default 20, or 40 for a bounded likelihood. The paper
            takes 2,000.
        learning_rate: In `log σ²`. By default, the published likelihood may travel 0.25 in all,
            because it leads to one microphone in the end; a bounded one starts at 0.5, and
            falls to zero along a cosine.
        start: `"percentile"` reads each bin's noise from its 20th percentile of power.
            `"flat"` starts all microphones alike, from their mean.
        floor_db: How far a PSD may fall below the percentile estimate. `inf` for no limit.
            By default 6 dB, or 30 dB for a bounded likelihood.
        bounded: Use the bounded likelihood of `DMLLogLikelihood`.
        robust: Use its robust likelihood, which is bounded too.
    """

    epochs: int | None = None
    learning_rate: float | None = None
    start: Start = "percentile"
    floor_db: float | None = None
    bounded: bool = False
    robust: bool = False

    def __post_init__(self) -> None:
        check_choice("start", self.start, Start)
        if self.epochs is not None and self.epochs < 0:
            raise InputError(f"epochs is {self.epochs}: choose 0 or more")
        if self.learning_rate is not None and not 0 < self.learning_rate <= 1:
            raise InputError(f"learning_rate is {self.learning_rate}: choose above 0 and up to 1")
        if self.floor_db is not None and not self.floor_db >= 0:
            raise InputError(
                f"floor_db is {self.floor_db}: give 0 or more decibels below the start"
            )


@dataclass(frozen=True)
class EnhanceOptions:
    """What `enhance` does. See there for the fields."""

    method: Method = "weighted"
    dereverb: bool = True
    postfilter: Postfilter = True
    dml: DMLOptions = DMLOptions()
    level: Level = "natural"
    loudness_lufs: float | None = None
    strength_db: float | None = None

    def __post_init__(self) -> None:
        check_choice("method", self.method, Method)
        check_choice("level", self.level, Level)
        if isinstance(self.postfilter, str) and self.postfilter != "light":
            raise InputError(f'postfilter is "{self.postfilter}": choose True, False or "light"')
        quietest, loudest = LOUDNESS_RANGE_LUFS
        if self.loudness_lufs is not None and not quietest <= self.loudness_lufs <= loudest:
            raise InputError(
                f"a loudness of {self.loudness_lufs} LUFS: choose from {quietest} to {loudest}, "
                "such as -16 for a podcast or -23 for broadcast"
            )
        if self.strength_db is not None and not self.strength_db >= 0:
            raise InputError(f"a strength of {self.strength_db} dB: give 0 or more, such as 12")
        if self.method == "dml" and (self.level == "even" or self.strength_db is not None):
            raise InputError("the method dml is a beamformer alone: drop the level and strength")
        if self.method != "dml" and self.dml != DMLOptions():
            raise InputError("the fitting options are for the method dml: choose it, or drop them")
