"""What decides a run's weights: its options, and the content of the files that they name."""

import dataclasses
import hashlib
import json
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from tfspatial.audio.reader import audio_files
from tfspatial.core.errors import InputError
from tfspatial.core.reporting import Reporter
from tfspatial.simulation import voices
from tfspatial.simulation.layouts import SAMPLE_RATE

_HELD_OUT = 20  # one room, scene or speaker in this many is for validation
_LEAST_SPEAKERS = 6  # to hold some out
_END_SHARE = 5  # with fewer, the last fifth of each is held out


def held_out(count: int, least: int = 1) -> int:
    """How many of `count` are for validation."""
    return max(count // _HELD_OUT, least)


def digest(*groups: Iterable[Path]) -> str:
    """Of the files' bytes and their grouping, whatever their names."""
    total = hashlib.sha256()
    for paths in groups:
        for path in filter(Path.is_file, paths):
            with path.open("rb") as file:
                total.update(hashlib.file_digest(file, "sha256").digest())
        total.update(b"/")
    return total.hexdigest()


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """What every network's recipe has. See `tfspatial train --help` for the fields."""

    network: ClassVar[str] = "network"
    speech: Path | None = None
    valid_speech: Path | None = None
    noise: Path | None = None
    seed: int

    def __post_init__(self) -> None:
        for name, least in (("seed", 0), ("rooms", 1), ("scenes", 1)):
            if (value := getattr(self, name, least)) < least:
                raise InputError(f"{name} is {value}: choose {least} or more")

    def options(self) -> dict[str, Any]:
        """As flat JSON, with each path's last name, and without the number of epochs."""
        flat: dict[str, Any] = {"network": self.network}
        for name, value in dataclasses.asdict(self).items():
            flat |= value if isinstance(value, dict) else {name: value}
        flat.pop("epochs", None)
        return json.loads(json.dumps(flat, default=lambda path: Path(path).resolve().name))

    def content(self) -> dict[str, str]:
        """The digest of what each option names on the disk."""
        found = {"noise": digest(audio_files(self.noise))} if self.noise else {}
        for name, folder in (("speech", self.speech), ("valid_speech", self.valid_speech)):
            if folder:
                found[name] = digest(*voices.speaker_files(folder))
        return found

    def noises(self) -> list[np.ndarray]:
        return voices.read_noises(self.noise) if self.noise else []

    def voices(self, least_s: float = 0.0) -> list[np.ndarray]:
        """The speech of each speaker who has that much."""
        found = voices.read_voices(self.speech) if self.speech else voices.synthetic_voices()
        found = [voice for voice in found if len(voice) >= least_s * SAMPLE_RATE]
        if least_s and len(found) < 2:
            raise InputError(
                f"{self.speech} needs two speakers with {least_s:g} s each: add speech"
            )
        return found

    def split_voices(
        self, reporter: Reporter, least_s: float = 0.0, found: list[np.ndarray] | None = None
    ) -> tuple[list[np.ndarray], list[np.ndarray]]:
        """The voices to learn from, and those to validate on: of `found`, or of all."""
        found = found or self.voices(least_s)
        if self.valid_speech:
            return found, voices.read_voices(self.valid_speech)
        if len(found) < _LEAST_SPEAKERS:
            reporter.note(
                f"{len(found)} speakers are too few to hold some out: validating on their ends"
            )
            cuts = [(voice, len(voice) - len(voice) // _END_SHARE) for voice in found]
            return [voice[:cut] for voice, cut in cuts], [voice[cut:] for voice, cut in cuts]
        kept = held_out(len(found), 2)
        return found[kept:], found[:kept]
