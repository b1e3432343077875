"""Audio files as streams of `(samples, channels)` chunks."""

import os
from collections.abc import Container, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import soundfile
import soxr

from tfspatial.audio.arrays import check_finite, check_format
from tfspatial.audio.wav_header import data_bytes
from tfspatial.core.errors import InputError
from tfspatial.core.reporting import Reporter, clock

CHUNK = 1 << 16
_SOUND = "aac aif aifc aiff amr au bwf caf flac m4a m4b mka mp3 oga ogg opus rf64 w64 wav wave wma"
_VIDEO = "3gp avi m4v mkv mov mp4 webm"
SUFFIXES = frozenset(f".{name}" for name in f"{_SOUND} {_VIDEO}".split())
# libsndfile guesses the length of an MP3 and gives up on a FLAC that is cut off or was piped.
_FFMPEG_FORMATS = ("MP3", "FLAC")


@dataclass(frozen=True)
class AudioFile:
    """A file whose header has been read. Make one with `AudioFile.open`.

    Attributes:
        path: Where it is.
        sample_rate: In hertz.
        channels: How many it has.
        declared: The length in samples that the header gives, or 0 if it gives none.
        ffmpeg: Whether PyAV decodes it, and not soundfile.
    """

    path: Path
    sample_rate: int
    channels: int
    declared: int
    ffmpeg: bool

    @classmethod
    def open(cls, path: str | os.PathLike[str]) -> AudioFile:
        """Read the header, or raise `InputError`."""
        path = Path(path)
        if not path.is_file():
            cause = "is not a regular file" if path.exists() else "does not exist"
            raise InputError(f"{path} {cause}: check the path")
        if not path.stat().st_size:
            raise InputError(f"{path} is empty: copy or record it again")
        try:
            info = soundfile.info(os.fsencode(path))
        except soundfile.LibsndfileError, TypeError:  # TypeError: a name ending in .raw
            info = None
        if info is None or info.format in _FFMPEG_FORMATS:
            file = cls._open_with_ffmpeg(path)
        else:
            declared, present = data_bytes(path)
            if present > declared:  # the recorder died before it could update the header
                file = cls(path, info.samplerate, info.channels, 0, True)
            else:
                frames = info.frames if info.frames < 1 << 40 else 0
                frames = frames * declared // present if present else frames
                file = cls(path, info.samplerate, info.channels, frames, False)
        check_format(1, file.sample_rate, str(path))
        return file

    @classmethod
    def _open_with_ffmpeg(cls, path: Path) -> AudioFile:
        import av

        try:
            with _container(path) as container:
                stream = container.streams.audio[0]
                frame = next(_decode(container))  # only a frame is sure of its rate and channels
                seconds = (stream.duration or 0) * stream.time_base
                # A bare MP3 or AAC stream has no length, only a guess from its bit rate.
                exact = container.format.name not in ("mp3", "aac", "amr")
                declared = round(seconds * frame.sample_rate) if exact else 0
                return cls(path, frame.sample_rate, frame.layout.nb_channels, declared, True)
        except PermissionError:
            raise InputError(f"{path} may not be read: change its permissions") from None
        except av.FFmpegError, IndexError, StopIteration:
            raise InputError(
                f"{path} holds no audio that can be read: give a sound or video file"
            ) from None

    def chunks(
        self, reporter: Reporter | None = None, channels: list[int] | None = None
    ) -> Iterator[np.ndarray]:
        """Decode all that is there as float32, telling `reporter` of any shortfall."""
        done = 0
        for chunk in self._decode_with_ffmpeg() if self.ffmpeg else self._decode_with_soundfile():
            if channels is not None and len(channels) < self.channels:
                chunk[:, np.setdiff1d(range(self.channels), channels)] = 0  # may hold anything
            check_finite(chunk, self.sample_rate, str(self.path), first_sample=done)
            done += len(chunk)
            yield chunk if channels in (None, list(range(self.channels))) else chunk[:, channels]
        if not done:
            raise InputError(f"{self.path} holds no samples: copy or record it again")
        if reporter and self.declared - done > 0.1 * self.sample_rate:
            read, declared = (clock(n / self.sample_rate) for n in (done, self.declared))
            reporter.note(f"{self.path} is cut off: read {read} of the {declared} it declares")
        elif reporter and self.ffmpeg and (sizes := data_bytes(self.path))[0] < sizes[1]:
            read = clock(done / self.sample_rate)
            reporter.note(f"{self.path} was not closed properly: read the {read} that it holds")

    def _decode_with_soundfile(self) -> Iterator[np.ndarray]:
        with soundfile.SoundFile(os.fsencode(self.path)) as file:
            try:
                while len(chunk := file.read(CHUNK, "float32", always_2d=True)):
                    yield chunk
            except soundfile.LibsndfileError as error:
                raise InputError(f"{self.path} is damaged ({error}): copy it again") from None

    def _decode_with_ffmpeg(self) -> Iterator[np.ndarray]:
        import av

        with _container(self.path) as container:
            # An MP4's last frame is padded past the length that the file declares.
            left = self.declared if "mp4" in container.format.name else 0
            packer = av.AudioResampler("flt", frame_size=CHUNK)
            try:
                for frame in _decode(container):
                    for packed in packer.resample(frame):
                        left -= packed.samples
                        yield packed.to_ndarray().reshape(-1, self.channels)
            except ValueError:
                raise InputError(
                    f"{self.path} changes its rate or channels midway: convert it to WAV"
                ) from None
            for packed in packer.resample(None):
                chunk = packed.to_ndarray().reshape(-1, self.channels)
                yield chunk[:left] if left > 0 and len(chunk) - left < 2048 else chunk


def _container(path: Path) -> Any:
    import av

    # A playlist must not lead anywhere, and a WAV's stale length must not end it early.
    options = {"protocol_whitelist": "file", "ignore_length": "1"}
    return av.open(f"file:{path.absolute()}", options=options)


def _decode(container: Any) -> Iterator[Any]:
    """The first sound track's frames, less those that are damaged."""
    import av

    try:
        for packet in container.demux(container.streams.audio[0]):
            try:
                yield from packet.decode()
            except av.FFmpegError:
                continue
    except av.InvalidDataError, av.EOFError:
        return  # cut off: the caller sees the shortfall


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
    path: str | os.PathLike[str], sample_rate: int | None = None
) -> tuple[np.ndarray, int]:
    """Read a whole file as float32 `(samples, channels)`, with its rate or at `sample_rate`."""
    file = AudioFile.open(path)
    rate = sample_rate or file.sample_rate
    chunks = resampled(file.chunks(Reporter()), file.channels, file.sample_rate, rate)
    return np.concatenate(list(chunks)), rate


def audio_files(folder: Path, suffixes: Container[str] = SUFFIXES) -> list[Path]:
    """The sound and video files, or those with `suffixes`, at any depth, less hidden ones."""
    return sorted(
        path
        for path in folder.rglob("*")
        if path.suffix.lower() in suffixes
        and not path.is_dir()
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
    )
