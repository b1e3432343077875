"""How a recording is read, and how an output is written. The command's help imports this."""

import math
import re
from dataclasses import dataclass
from typing import Literal, NamedTuple

from tfspatial.core.errors import InputError, check_choice

Depth = Literal["16", "24", "float"]

MIN_RATE, MAX_RATE = 4000, 192_000
MAX_FILE_CHANNELS = 1024  # in a file, of which fewer may then be picked
_ENCODING = re.compile(r"[su]8|s(16|24|32)[lb]e|f(32|64)[lb]e|alaw|mulaw")  # FFmpeg's names


class RawFormat(NamedTuple):
    """What a header would have said."""

    encoding: str
    sample_rate: int
    channels: int


def parse_raw(text: str) -> RawFormat:
    """`"s16le,16000,4"` in its parts. ALSA's spelling, `S16_LE`, also serves."""
    found = re.fullmatch(r"(\w+)[, ]+([0-9]{1,6})[, ]+([0-9]{1,4})", text.strip())
    encoding = found[1].lower().replace("float_", "f32").replace("_3", "") if found else ""
    # ALSA's S24_LE is padded to four bytes, unlike its S24_3LE and FFmpeg's s24le.
    if not found or "24_" in encoding or not _ENCODING.fullmatch(encoding.replace("_", "")):
        raise InputError(
            f"cannot read --raw {text!r}: give the encoding, the rate and the channels, like "
            "s16le,16000,4; other encodings are u8, s24le, s32le, f32le, s16be, alaw and mulaw"
        )
    raw = RawFormat(encoding.replace("_", ""), int(found[2]), int(found[3]))
    if not (MIN_RATE <= raw.sample_rate <= MAX_RATE and 1 <= raw.channels <= MAX_FILE_CHANNELS):
        raise InputError(
            f"cannot use --raw {text!r}: give a rate from {MIN_RATE} to {MAX_RATE} Hz, "
            f"then 1 to {MAX_FILE_CHANNELS} channels"
        )
    return raw


@dataclass(frozen=True)
class ReadOptions:
    """How to read a recording.

    Attributes:
        raw: The encoding, rate and channels of files with no header, as `"s16le,16000,4"`.
        start_s: Where the part to use begins. Times in the output count from there.
        end_s: Where it ends. Default: with the recording.
    """

    raw: str | None = None
    start_s: float = 0.0
    end_s: float | None = None

    def __post_init__(self) -> None:
        if self.raw is not None:
            parse_raw(self.raw)
        if not (0 <= self.start_s < math.inf) or not (
            self.end_s is None or self.start_s < self.end_s < math.inf
        ):
            end = "the end" if self.end_s is None else f"{self.end_s:g} s"
            raise InputError(
                f"there is no part from {self.start_s:g} s to {end}: "
                "give a start of 0 or more, and a later end"
            )


@dataclass(frozen=True)
class WriteOptions:
    """How to write audio. The output's suffix chooses the format.

    Attributes:
        sample_rate: In hertz. Default: the recording's, or the nearest that the format has.
        depth: Of a WAV, FLAC or AIFF: `"16"`, `"24"` or `"float"`. Default: 24 bits.
        bit_rate_kbps: Of an MP3, M4A, Opus or Ogg, for all its channels together.
    """

    sample_rate: int | None = None
    depth: Depth | None = None
    bit_rate_kbps: int | None = None

    def __post_init__(self) -> None:
        if self.depth is not None:
            object.__setattr__(self, "depth", str(self.depth))  # 16 is as good as "16"
            check_choice("depth", self.depth, Depth)
        if self.sample_rate is not None and self.sample_rate not in range(MIN_RATE, MAX_RATE + 1):
            raise InputError(
                f"cannot write at {self.sample_rate} Hz: "
                f"choose a whole number from {MIN_RATE} to {MAX_RATE}"
            )
