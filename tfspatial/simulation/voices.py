"""Speech to simulate with: a corpus on disk, or the synthetic speech in the package."""

import csv
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tfspatial.audio.reader import audio_files, read_audio
from tfspatial.core.atomic import scratch_folder
from tfspatial.core.errors import InputError

FOLDER = Path(__file__).parent / "speech"


@dataclass(frozen=True)
class Utterance:
    """About ten seconds of one text-to-speech voice: `audio` is `(samples,)`."""

    voice: str
    text: str
    audio: np.ndarray


def speaker_files(folder: Path) -> list[list[Path]]:
    """The audio files of each speaker, from a folder with a subfolder for each."""
    speakers = [audio_files(path) for path in sorted(Path(folder).glob("*/"))]
    if not any(speakers):
        raise InputError(f"{folder} has no subfolders of speech: give it one for each speaker")
    return list(filter(None, speakers))


def read_voices(folder: Path, sample_rate: int = 16000) -> list[np.ndarray]:
    """All the speech of each speaker, from a folder with a subfolder for each.

    It is decoded into a temporary file and mapped, so a corpus need not fit in memory.
    """
    return mapped(
        (read_audio(path, sample_rate)[0][:, 0] for path in paths)
        for paths in speaker_files(folder)
    )


def mapped(groups: Iterable[Iterable[np.ndarray]]) -> list[np.ndarray]:
    """Join the sounds of each group, in a temporary file that is mapped into memory."""
    with scratch_folder() as folder, (folder / "voices").open("w+b") as file:
        ends = []
        for sounds in groups:
            file.writelines(sound.astype("float32").tobytes() for sound in sounds)
            ends.append(file.tell() // 4)
        file.flush()
        whole = np.asarray(np.memmap(file, np.float32, "c")) if file.tell() else np.zeros(0)
        return np.split(whole, ends[:-1])


def speaker_shares(voices: Sequence[np.ndarray]) -> np.ndarray:
    """How often to draw each: between drawing speakers alike and drawing seconds alike."""
    weights = np.sqrt([len(voice) for voice in voices])
    return weights / weights.sum()


def read_noises(folder: Path, sample_rate: int = 16000) -> list[np.ndarray]:
    """The first channel of each file in a folder."""
    if not (paths := audio_files(Path(folder))):
        raise InputError(f"{folder} holds no audio files: give a folder of noise")
    return [read_audio(path, sample_rate)[0][:, 0] for path in paths]


def synthetic_voices(sample_rate: int = 16000) -> list[np.ndarray]:
    """All the speech of each of `synthetic_speech`'s voices."""
    said = synthetic_speech(sample_rate)
    names = dict.fromkeys(utterance.voice for utterance in said)
    return [np.concatenate([u.audio for u in said if u.voice == name]) for name in names]


def synthetic_speech(sample_rate: int = 16000) -> list[Utterance]:
    """Twelve utterances, in which three voices take turns. No person spoke them."""
    with (FOLDER / "texts.tsv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    return [
        Utterance(row["voice"], row["text"], read_audio(FOLDER / row["file"], sample_rate)[0][:, 0])
        for row in rows
    ]
