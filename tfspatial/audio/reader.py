"""Audio files as streams of `(samples, channels)` chunks."""

import os
from collections.abc import Callable, Container, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import soxr

from tfspatial.audio import sndfile
from tfspatial.audio.arrays import check_finite, check_format
from tfspatial.audio.chain import links_of
from tfspatial.audio.faults import Faults
from tfspatial.audio.link import Link
from tfspatial.audio.options import RawFormat, ReadOptions, parse_raw
from tfspatial.core.blocks import skipped
from tfspatial.core.errors import InputError
from tfspatial.core.folders import walk
from tfspatial.core.reporting import Reporter, clock

if TYPE_CHECKING:  # PyAV loads only for the files that need it
    from tfspatial.audio.containers import Contents

_SOUND = """aac ac3 aif aifc aiff amr ape au awb bwf caf dss eac3 flac gsm m4a m4b mka mp2 mp3 nist
    oga ogg opus pcm raw rf64 snd sph spx tta voc w64 wav wave weba wma wv wv1 wv2"""
_VIDEO = "3g2 3gp asf avi flv m2ts m4v mkv mov mp4 mpeg mpg mts mxf ogv ts vob webm wmv"
SUFFIXES = frozenset(f".{name}" for name in f"{_SOUND} {_VIDEO}".split())
RAW_SUFFIXES = (".raw", ".pcm")
_CERTAIN = 100  # FFmpeg's score for a header. Bare samples can look like MP3 to it.


@dataclass(frozen=True)
class AudioFile:
    """A file whose header has been read. Make one with `AudioFile.open`.

    Attributes:
        path: Where it is.
        sample_rate: In hertz: the highest of its streams and tracks.
        channels: How many it has.
        declared: The length in samples that the header gives, or 0 if it gives none.
        links: The streams that were joined to make it.
        contents: What FFmpeg decodes of them. Nothing, if libsndfile reads the file.
        raw: Its format, if it has no header.
    """

    path: Path
    sample_rate: int
    channels: int
    declared: int
    links: tuple[Link, ...]
    contents: tuple[Contents, ...] = ()
    raw: RawFormat | None = None

    @classmethod
    def open(cls, path: str | os.PathLike[str], raw: str | None = None) -> AudioFile:
        """Read the header, or raise `InputError`. `raw` describes the file if it has none."""
        path = Path(path)
        if not path.is_file():
            cause = "is not a regular file" if path.exists() else "does not exist"
            raise InputError(f"{path} {cause}: check the path")
        if not path.stat().st_size:
            raise InputError(f"{path} is empty: copy or record it again")
        if not os.access(path, os.R_OK):
            raise InputError(f"{path} may not be read: change its permissions")
        file = cls._by_header(path, path.suffix.lower() in RAW_SUFFIXES, raw is not None)
        if file is None and raw is not None:
            form, link = parse_raw(raw), Link(0, path.stat().st_size)
            if header := sndfile.header(path, link, form):
                file = cls(path, *header, (link,), raw=form)
        if file is None:
            raise InputError(
                f"{path} holds no audio that can be read: give a sound or video file, or describe "
                "samples that have no header with --raw, like --raw s16le,16000,4"
            )
        check_format(1, file.sample_rate, str(path))
        return file

    @classmethod
    def _by_header(cls, path: Path, named_raw: bool, described: bool) -> AudioFile | None:
        link, *more = links = links_of(path)
        header = None if more or link.state == "unfinished" else sndfile.header(path, link)
        if header and header.frames:
            return cls(path, *header[:2], round(header.frames / (link.share or 1)), links)
        from tfspatial.audio.containers import contents_of

        found = tuple(filter(None, (contents_of(path, link) for link in links)))
        if found and (named_raw or (described and path.suffix.lower() not in SUFFIXES)):
            found = found if found[0].certainty >= _CERTAIN else ()
        if found:
            rate = max(track.sample_rate for one in found for track in one.tracks)
            seconds = [one.seconds for one in found]
            declared = round(sum(seconds) * rate) if all(seconds) else 0
            return cls(path, rate, max(one.channels for one in found), declared, links, found)
        if header:
            raise InputError(f"{path} holds no samples: copy or record it again")
        if link.state == "cut off":
            raise InputError(f"{path} is cut off before its sound or its index: copy it again")
        return None

    def chunks(
        self, reporter: Reporter | None = None, channels: list[int] | None = None, start: int = 0
    ) -> Iterator[np.ndarray]:
        """Decode all from sample `start` as float32, telling `reporter` of any fault."""
        done = start
        for chunk in self._decoded(start, reporter.note if reporter else lambda _: None):
            if channels is not None and len(channels) < self.channels:
                chunk[:, np.setdiff1d(range(self.channels), channels)] = 0  # may hold anything
            check_finite(chunk, self.sample_rate, str(self.path), first_sample=done)
            done += len(chunk)
            yield chunk if channels in (None, list(range(self.channels))) else chunk[:, channels]
        if not done:
            raise InputError(f"{self.path} holds no samples: copy or record it again")

    def _decoded(self, start: int, note: Callable[[str], None]) -> Iterator[np.ndarray]:
        rate, (link, *more) = self.sample_rate, self.links
        if not self.contents:
            chunks = sndfile.decoded(self.path, link, self.raw, start)
            return Faults().reported(chunks, self.path, link, start, rate, note)
        if unread := len(self.links) - len(self.contents):
            note(f"{self.path} joins {len(self.links)} streams, of which {unread} cannot be read")
        for line in self.contents[0].left_out:
            note(f"{self.path}: {line}: left out")
        return skipped(self._joined(0, note), start) if more else self._joined(start, note)

    def _joined(self, position: int, note: Callable[[str], None]) -> Iterator[np.ndarray]:
        from tfspatial.audio.decoding import decoded

        rate, start = self.sample_rate, position
        for one in self.contents:
            faults = Faults(one.origin_s - (position - start) / rate, one.seconds * one.exact)
            chunks = decoded(self.path, one, rate, start, faults)
            for chunk in faults.reported(chunks, self.path, one.link, start, rate, note):
                position += len(chunk)
                if spare := self.channels - one.channels:  # mono is heard from all sides
                    more = (
                        chunk.repeat(spare, 1) if one.channels == 1 else 0 * chunk[:, [0] * spare]
                    )
                    chunk = np.hstack([chunk, more])
                yield chunk


def resampled(
    chunks: Iterator[np.ndarray], channels: int, rate: float, new_rate: float, quality: str = "HQ"
) -> Iterator[np.ndarray]:
    """Change the rate of a stream, keeping its timing. The rates need not be whole."""
    if rate == new_rate:
        yield from chunks
        return
    stream = soxr.ResampleStream(rate, new_rate, channels, quality=quality)
    for chunk in chunks:
        yield stream.resample_chunk(np.ascontiguousarray(chunk))
    yield stream.resample_chunk(np.zeros((0, channels), np.float32), last=True)


def read_audio(
    path: str | os.PathLike[str], sample_rate: int | None = None, reading: ReadOptions | None = None
) -> tuple[np.ndarray, int]:
    """Read a whole file as float32 `(samples, channels)`, with its rate or at `sample_rate`.

    `reading` picks a part, or describes samples that have no header.
    """
    reading, reporter = reading or ReadOptions(), Reporter()
    file = AudioFile.open(path, reading.raw)
    rate, chunks_from = sample_rate or file.sample_rate, partial(file.chunks, reporter, None)
    chunks = part_of(chunks_from, file.sample_rate, reading, str(path), reporter)
    return np.concatenate(list(resampled(chunks, file.channels, file.sample_rate, rate))), rate


def audio_files(folder: Path, suffixes: Container[str] = SUFFIXES) -> list[Path]:
    """The sound and video files, or those with `suffixes`, at any depth, less hidden ones."""
    found = walk(folder) if folder.is_dir() else []
    return sorted(path for path in found if path.suffix.lower() in suffixes)


def is_sound(path: Path) -> bool:
    """Whether the file's content is sound that can be read, whatever its name."""
    try:
        AudioFile.open(path)
    except InputError:
        return False
    return True


def part_of(
    chunks_from: Callable[[int], Iterator[np.ndarray]],
    sample_rate: int,
    reading: ReadOptions,
    name: str,
    reporter: Reporter | None,
) -> Iterator[np.ndarray]:
    """The part that `reading` names, of a stream that can be started at any sample."""
    position = start = round(reading.start_s * sample_rate)
    end = None if reading.end_s is None else max(round(reading.end_s * sample_rate), start + 1)
    for chunk in chunks_from(start):
        if end and position + len(chunk) >= end:
            yield chunk[: end - position]
            return
        yield chunk
        position += len(chunk)
    if position == start:
        raise InputError(f"{name} ends before {reading.start_s:g} s: give an earlier start")
    if reporter and end and end - position > 0.1 * sample_rate:
        ends, wanted = (clock(at / sample_rate) for at in (position, end))
        reporter.note(f"{name} ends at {ends}, before the part's end at {wanted}")
