"""Each talker's turns as audio."""

import contextlib
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from tfspatial.audio.options import WriteOptions
from tfspatial.audio.recording import Recording
from tfspatial.audio.writer import check_writable, write_audio
from tfspatial.core.atomic import check_output_file, claimed_file
from tfspatial.core.names import file_stems
from tfspatial.core.reporting import Reporter
from tfspatial.core.turns import Turn, speakers_of
from tfspatial.diarization.activity import merged
from tfspatial.diarization.grid import RATE

_FADE_S = 0.02  # outside each turn, so that no cut clicks and no speech is lost


def _existing(folder: Path, stem: str, names: Sequence[str]) -> list[Path]:
    speakers = "|".join([r"talker\d+", *map(re.escape, file_stems(names).values())])
    name = re.compile(rf"{re.escape(stem)}-({speakers})\.wav")
    return [path for path in folder.glob("*.wav") if name.fullmatch(path.name)]


@contextlib.contextmanager
def claimed_tracks(
    folder: Path,
    stem: str,
    names: Sequence[str],
    inputs: Sequence[Path],
    writing: WriteOptions | None,
    *,
    force: bool,
) -> Iterator[None]:
    """Refuse before any work if a track could not be written. The first is claimed for all."""
    check_writable(first := folder / f"{stem}-talker1.wav", RATE, 1, writing)
    with claimed_file(first, inputs, force=force):
        for path in _existing(folder, stem, names):
            check_output_file(path, inputs, force=force)
        yield


def write_tracks(
    recording: Recording,
    turns: Sequence[Turn],
    folder: Path,
    stem: str,
    names: Sequence[str],
    writing: WriteOptions | None,
    reporter: Reporter,
) -> None:
    """Write `STEM-SPEAKER.wav`: the whole recording, silent outside that talker's turns."""
    stems = file_stems(dict.fromkeys([*names, *speakers_of(turns)]))  # as they were claimed
    paths = {who: folder / f"{stem}-{stems[who]}.wav" for who in speakers_of(turns)}
    for done, (speaker, path) in enumerate(paths.items()):
        reporter.progress("writing tracks", done, len(paths))
        own = merged([turn[:2] for turn in turns if turn.speaker == speaker], 2 * _FADE_S)
        sound, width = _gated(recording, np.array(own)), len(recording.channel_names)
        write_audio(path, sound, recording.sample_rate, width, writing=writing)
    for path in set(_existing(folder, stem, names)) - set(paths.values()):
        reporter.note(f"{path} is from an earlier run, which had other talkers")


def _gated(recording: Recording, spans: np.ndarray) -> Iterator[np.ndarray]:
    corners = (spans[:, [0, 0, 1, 1]] + [-_FADE_S, 0, 0, _FADE_S]).ravel() * recording.sample_rate
    gains, position = np.tile([0, 1, 1, 0], len(spans)), 0
    for chunk in recording.chunks():
        yield chunk * np.interp(position + np.arange(len(chunk)), corners, gains)[:, None]
        position += len(chunk)
