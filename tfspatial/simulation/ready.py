"""Mixtures as files: `mixture/` and `target/` with a WAV each, and their cues in `cues.json`."""

import json
import zlib
from pathlib import Path

from tfspatial.audio.writer import write_audio
from tfspatial.core.atomic import atomic_path
from tfspatial.core.errors import InputError
from tfspatial.core.reporting import Reporter
from tfspatial.simulation.bank import RoomBank
from tfspatial.simulation.layouts import SAMPLE_RATE
from tfspatial.simulation.mixtures import Mixtures

VERSION = 1
TRAINING_SEED, TEST_SEED = 0, 1_000_000  # the defaults, which share no room
_CUES = "cues.json"
_SAVE_EVERY = 100


def default_seed(folder: Path, for_mixtures: bool, reporter: Reporter) -> int:
    """The seed for `folder` if none is given. Mixtures that were begun keep theirs."""
    if (folder / _CUES).exists():
        if (seed := RoomBank(folder).seed) == TRAINING_SEED:
            reporter.note(
                f"{folder} has the seed {seed}, and so the rooms of a default training bank: "
                "to test a model, make a new folder"
            )
        return seed
    begun = for_mixtures and (folder / "bank.json").exists()
    if begun and (seed := RoomBank(folder).seed) != TEST_SEED:
        raise InputError(
            f"{folder} is a bank to train on: put a test set in another folder, "
            f"or give --seed {seed} to mix in these rooms"
        )
    return TEST_SEED if for_mixtures else TRAINING_SEED


def write_mixtures(source: Mixtures, count: int, folder: Path, reporter: Reporter) -> None:
    """Write the first `count` clips, keeping those that an earlier call with this source wrote."""
    path = folder / _CUES
    sounds = [
        zlib.crc32(repr([len(x) for x in kind]).encode()) for kind in (source.voices, source.noises)
    ]
    index: dict = {
        "version": VERSION,
        "source": [source.seed, source.samples, *sounds],
        "clips": [],
    }
    if path.exists():
        if (earlier := json.loads(path.read_bytes()))["source"] != index["source"]:
            raise InputError(
                f"{folder} holds mixtures of other sounds or options: choose another folder"
            )
        index = earlier
    for k in range(len(index["clips"]), count):
        reporter.progress("mixtures", k, count)
        clip, name = source[k], f"{k:06}.wav"
        write_audio(
            folder / "mixture" / name, [clip.audio], SAMPLE_RATE, len(clip.array), exact=True
        )
        write_audio(folder / "target" / name, [clip.target], SAMPLE_RATE, exact=True)
        index["clips"].append({"file": name, **clip.cues, "array": clip.array.tolist()})
        if k % _SAVE_EVERY == 0 or k == count - 1:
            with atomic_path(path) as partial:
                partial.write_text(json.dumps(index))
