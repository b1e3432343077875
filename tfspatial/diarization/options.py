"""The options of `diarize`, checked before TensorFlow is loaded."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from tfspatial.core.errors import InputError, check_choice
from tfspatial.core.reporting import clock

Method = Literal["fusion", "voice", "fingerprint", "wpe"]
Score = Literal["lda", "sum", "magnitude", "delay"]
Delay = Literal["phases", "peak"]

MAX_WINDOWS = 16_000  # every pair is scored: over two hours at the published shift


@dataclass(frozen=True)
class WPEOptions:
    """The published method's settings, and its ablations.

    Attributes:
        window_s: Audio behind each filter.
        shift_s: From one window to the next.
        score: Fuse the two likelihood ratios by `"lda"`, take their plain `"sum"`, or use one.
        delay: Put the von Mises distribution on the bands' `"phases"`, or on the `"peak"` of
            their inverse transform, as the paper's words suggest.
        threshold: Without a known count, stop merging at this score.
        piece_s: Diarize independent pieces of this length. No label spans two of them.
    """

    window_s: float = 4.0
    shift_s: float = 0.5
    score: Score = "lda"
    delay: Delay = "phases"
    threshold: float = 0.0
    piece_s: float | None = None

    def __post_init__(self) -> None:
        check_choice("score", self.score, Score)
        check_choice("delay", self.delay, Delay)
        if not 0.1 <= self.shift_s <= self.window_s <= 30:
            raise InputError(
                f"a window of {self.window_s} s cannot shift by {self.shift_s} s: "
                "choose a window of up to 30 s, and a shift from 0.1 s up to the window"
            )
        if self.piece_s is not None and not self.window_s <= self.piece_s < 1e6:
            raise InputError(f"piece_s is {self.piece_s}: choose at least the window's length")

    def check_length(self, seconds: float) -> None:
        """Refuse more sound than can be compared at once."""
        limit_s = MAX_WINDOWS * self.shift_s
        if min(seconds, self.piece_s or seconds) > limit_s:
            raise InputError(
                f"the method wpe has a limit of {MAX_WINDOWS} windows, {clock(limit_s)} at this "
                "shift: use the default method, a longer --shift-s, or a shorter --piece-s"
            )


@dataclass(frozen=True)
class DiarizeOptions:
    """What `diarize` does. See there for the fields."""

    num_speakers: int | None = None
    method: Method = "fusion"
    overlap: bool = True
    wpe: WPEOptions = WPEOptions()

    def __post_init__(self) -> None:
        check_choice("method", self.method, Method)
        if self.num_speakers is not None and (self.num_speakers < 1 or self.num_speakers % 1):
            raise InputError(f"there cannot be {self.num_speakers} speakers: choose 1 or more")
        if self.method != "wpe" and self.wpe != WPEOptions():
            raise InputError("those options are for the method wpe: choose it, or drop them")

    def check_length(
        self, seconds: float | None, spans: Sequence[tuple[float, float]] | None = None
    ) -> None:
        """Refuse a recording that is too long for the method, counting only `spans` if given."""
        if self.method == "wpe" and seconds:
            labelled = [(0.0, seconds)] if spans is None else spans
            self.wpe.check_length(sum(max(min(end, seconds) - start, 0) for start, end in labelled))
