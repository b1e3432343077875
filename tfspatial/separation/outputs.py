"""The files of a separated recording: tracks, their sum, turns and segments."""

import re
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from tfspatial.audio import lhotse
from tfspatial.audio.options import WriteOptions
from tfspatial.audio.reader import resampled
from tfspatial.audio.spool import Spool
from tfspatial.audio.writer import chosen_encoding, unclipped_gain, write_audio
from tfspatial.core import turn_files
from tfspatial.core.names import file_stems
from tfspatial.core.reporting import Reporter
from tfspatial.core.rttm import as_field
from tfspatial.core.turns import Turn

_SUM, _TURNS, _SEGMENTS = "sum", "turns", "segments"
_RECORDINGS, _SUPERVISIONS = "recordings.jsonl.gz", "supervisions.jsonl.gz"


@dataclass(frozen=True)
class Layout:
    """What goes into `folder`. `suffix` is that of the tracks."""

    folder: Path
    suffix: str
    writing: WriteOptions
    segments: bool
    file_id: str

    @property
    def sum(self) -> Path:
        """The sum of the tracks."""
        return self.folder / (_SUM + self.suffix)

    def tracks(self, speakers: Iterable[str]) -> dict[str, Path]:
        """Each speaker's file."""
        stems = file_stems(speakers, [_SUM])
        return {speaker: self.folder / (stem + self.suffix) for speaker, stem in stems.items()}

    def expected(self, speakers: Iterable[str], *, unnamed: bool) -> list[str]:
        """The names that are known before any work. If some may stay `unnamed`, also theirs."""
        tracks = [self.sum, *self.tracks(speakers).values()]
        found = self.folder.glob(f"talker*{self.suffix}") if unnamed else ()
        tracks += [path for path in found if re.fullmatch(r"talker\d+", path.stem)]
        names = [path.name for path in tracks] + [_TURNS + x for x in turn_files.SUFFIXES.values()]
        return names + [_RECORDINGS, _SUPERVISIONS] * self.segments


class TrackWriter:
    """Takes in a stream of `(samples, speakers)`, and writes a `Layout` into `staged`.

    One gain serves all files, so that they keep their levels and still add up.
    """

    def __init__(
        self,
        layout: Layout,
        staged: Path,
        chunks: Iterable[np.ndarray],
        speakers: Sequence[str],
        sample_rate: int,
        reporter: Reporter,
    ) -> None:
        self._layout, self._staged, self._reporter = layout, staged, reporter
        self._paths = layout.tracks(speakers)
        encoding = chosen_encoding(layout.sum, sample_rate, 1, layout.writing, reporter)
        self._rate, width = encoding.sample_rate, len(speakers) + 1
        summed = (np.column_stack([x, x.sum(axis=1)]) for x in chunks)
        converted = resampled(summed, width, sample_rate, self._rate)
        self._spool = Spool(converted, [1] * width, staged.parent)
        self._gain = unclipped_gain(self._spool.peak, encoding, "all tracks", reporter)

    def write(self, speakers: Container[str], turns: Sequence[Turn]) -> None:
        """Write the tracks of `speakers`, and all other files."""
        layout = self._layout
        paths = {k: path for k, (who, path) in enumerate(self._paths.items()) if who in speakers}
        for k, path in (paths | {len(self._paths): layout.sum}).items():
            self._reporter.progress("writing tracks", k, len(self._paths) + 1)
            write_audio(self._staged / path.name, self._part(k), self._rate, writing=layout.writing)
        for format, suffix in turn_files.SUFFIXES.items():
            path = self._staged / (_TURNS + suffix)
            turn_files.write_turns(path, turns, format, file_id=layout.file_id)
        if layout.segments:
            self._write_segments(turns)

    def _part(self, index: int, *span: int) -> Iterator[np.ndarray]:
        return (self._gain * chunk for chunk in self._spool.part(index, *span))

    def _write_segments(self, turns: Sequence[Turn]) -> None:
        layout, speakers, recordings, supervisions = self._layout, list(self._paths), {}, []
        suffix = ".flac" if layout.suffix == ".flac" else ".wav"  # a recogniser gets no lossy audio
        writing = replace(layout.writing, bit_rate_kbps=None)
        for done, (start, end, speaker) in enumerate(turns):
            self._reporter.progress("writing segments", done, len(turns))
            stem = f"{self._paths[speaker].stem}-{round(1000 * start):08}-{round(1000 * end):08}"
            key, name = as_field(f"{layout.file_id}-{stem}"), Path(_SEGMENTS, stem + suffix)
            first, last = round(start * self._rate), round(end * self._rate)
            if first == last or key in recordings:
                continue
            sound = self._part(speakers.index(speaker), first, last)
            write_audio(self._staged / name, sound, self._rate, writing=writing)
            source = layout.folder.resolve() / name
            recordings[key] = lhotse.recording(key, self._staged / name, source)
            supervisions.append(
                {
                    "id": key,
                    "recording_id": key,
                    "start": 0.0,
                    "duration": recordings[key]["duration"],
                    "channel": 0,
                    "speaker": speaker,
                    "custom": {"session_id": layout.file_id, "session_start": first / self._rate},
                }
            )
        lhotse.write_records(self._staged / _RECORDINGS, list(recordings.values()))
        lhotse.write_records(self._staged / _SUPERVISIONS, supervisions)
