"""The formats that can be written, and their encoders."""

import io
import os
from collections.abc import Buffer, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import soundfile

from tfspatial.audio.options import WriteOptions
from tfspatial.core.errors import InputError

_SUBTYPES = {"16": "PCM_16", "24": "PCM_24", "float": "FLOAT"}
_MPEG_RATES = (8000, 11025, 12000, 16000, 22050, 24000, 32000, 44100, 48000)
_MPEG_1_KBPS = (32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320)
_MPEG_2_KBPS = (8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160)
_LAME_GAINS = {192: 0.97, 224: 0.98, 256: 1.0, 320: 1.0}  # by kbit/s, and 0.95 below these
_LAME_TAG_BYTES = 192
_AAC_MOST_BITS = 6  # for each sample
_VORBIS_QUALITY = 0.7
_SURROUND = 6  # Vorbis takes so many channels for 5.1, and keeps only the bass of the last


@dataclass(frozen=True)
class _Format:
    container: str  # libsndfile's name, or FFmpeg's for those with a `codec`
    depths: tuple[str, ...] = ()  # none if it is lossy
    codec: str = ""
    kbps: int = 0  # the default, for each channel
    rates: tuple[int, ...] = ()  # none if any will do
    channels: int = 1024


FORMATS = {
    ".wav": _Format("WAV", ("16", "24", "float")),
    ".flac": _Format("FLAC", ("16", "24"), channels=8),
    ".aif": _Format("AIFF", ("16", "24", "float")),
    ".aiff": _Format("AIFF", ("16", "24", "float")),
    ".ogg": _Format("OGG", channels=255),
    ".mp3": _Format("MP3", (), "", 128, _MPEG_RATES, 2),
    ".m4a": _Format("ipod", (), "aac", 128, (*_MPEG_RATES, 64000, 88200, 96000), 2),
    ".opus": _Format("opus", (), "libopus", 96, (8000, 12000, 16000, 24000, 48000), 2),
}


@dataclass(frozen=True)
class Encoding:
    """All that decides how a file is written. Make one with `Encoding.choose`."""

    format: _Format
    sample_rate: int
    channels: int
    depth: str | None
    kbps: int

    @classmethod
    def choose(cls, path: Path, sample_rate: int, channels: int, asked: WriteOptions) -> Encoding:
        """Fill in the defaults, or refuse what the format cannot hold."""
        if not (form := FORMATS.get(suffix := path.suffix.lower())):
            raise InputError(f"cannot write {path}: end its name in one of {', '.join(FORMATS)}")
        if channels > form.channels or (form.container, channels) == ("OGG", _SURROUND):
            raise InputError(f"{suffix} cannot hold {channels} channels: write a .wav")
        if asked.depth and asked.depth not in form.depths:
            raise InputError(f"{suffix} has no depth {asked.depth}: drop --depth, or write a .wav")
        if asked.bit_rate_kbps is not None and not form.kbps:
            raise InputError(
                f"{suffix} has no set bit rate: drop --bit-rate, or write .mp3, .m4a or .opus"
            )
        rates = form.rates or [asked.sample_rate or sample_rate]
        rate = asked.sample_rate or min((r for r in rates if r >= sample_rate), default=rates[-1])
        if rate not in rates:
            raise InputError(f"{suffix} cannot hold {rate} Hz: choose {_listed(rates)}")
        allowed, kbps = _bit_rates(form, rate, channels), asked.bit_rate_kbps
        if kbps is not None and kbps not in allowed:
            raise InputError(
                f"{suffix} at {rate} Hz cannot have {kbps} kbit/s: "
                f"choose {_listed(allowed)}, or another --sample-rate"
            )
        kbps = kbps or min(form.kbps * channels, max(allowed))
        return cls(form, int(rate), channels, asked.depth, kbps)

    def encode(self, chunks: Iterable[np.ndarray], path: Path, *, large: bool = False) -> None:
        """Write float32 `(samples, channels)`. A `large` WAV is past the reach of 32-bit sizes."""
        if self.format.codec:
            self._with_ffmpeg(chunks, path)
            return
        container = self.format.container
        subtype = _SUBTYPES[self.depth or "24"] if self.format.depths else None
        settings, gain = self._lame_settings() if container == "MP3" else ({}, 1.0)
        if container == "OGG":
            settings = {"compression_level": 1 - _VORBIS_QUALITY}
        with (
            _WatchedFile(path, "w+") as file,
            soundfile.SoundFile(
                *(file, "w", self.sample_rate, self.channels, subtype),
                format="RF64" if large and container == "WAV" else container,
                **settings,
            ) as sound,
        ):
            for chunk in chunks:
                sound.write(chunk / gain)
                file.check()
        file.check()

    def _lame_settings(self) -> tuple[dict[str, Any], float]:
        """For libsndfile, whose levels lie evenly over the bit rates; and the gain that results."""
        lowest, *_, highest = _bit_rates(self.format, self.sample_rate, self.channels)
        level = max(highest - self.kbps - 0.5, 0) / (highest - lowest)
        # Without the tag that gives the encoder's delay, all would be heard up to 0.14 s late.
        frame_bytes = (144 if self.sample_rate >= 32000 else 72) * 1000 * self.kbps
        mode = "CONSTANT" if frame_bytes >= _LAME_TAG_BYTES * self.sample_rate else "AVERAGE"
        return {"compression_level": level, "bitrate_mode": mode}, _LAME_GAINS.get(self.kbps, 0.95)

    def _with_ffmpeg(self, chunks: Iterable[np.ndarray], path: Path) -> None:
        import av

        layout, done = ("mono", "stereo")[self.channels - 1], 0
        # The index goes first, so that a download plays at once, and counts in samples.
        mp4 = {"movflags": "faststart", "movie_timescale": str(self.sample_rate)}
        options = mp4 if self.format.container == "ipod" else {}
        with av.open(os.fspath(path), "w", self.format.container, options) as container:
            stream = container.add_stream(self.format.codec, self.sample_rate, layout=layout)
            assert isinstance(stream, av.AudioStream)
            stream.codec_context.bit_rate = 1000 * self.kbps
            for chunk in chunks:
                frame = av.AudioFrame.from_ndarray(chunk.reshape(1, -1), "flt", layout)
                frame.sample_rate, frame.pts, done = self.sample_rate, done, done + len(chunk)
                container.mux(stream.encode(frame))
            container.mux(stream.encode(None))


def _bit_rates(form: _Format, rate: int, channels: int) -> range | tuple[int, ...]:
    if form.container == "MP3":
        return _MPEG_1_KBPS if rate >= 32000 else _MPEG_2_KBPS[: None if rate >= 16000 else 8]
    most = _AAC_MOST_BITS * rate // 1000 if form.codec == "aac" else 256
    return range(8 * channels, most * channels + 1)


def _listed(values: Iterable[int]) -> str:
    if isinstance(values, range):
        return f"{values[0]} to {values[-1]}"
    return "one of " + ", ".join(map(str, values))


class _WatchedFile(io.FileIO):
    """Keeps a failed write for `check`. libsndfile loses its cause, and in an Ogg ignores it."""

    _failure: OSError | None = None

    def write(self, data: Buffer, /) -> int:
        left = memoryview(data).cast("B")
        try:
            while left:  # a write that fills the disk is only short: the next one fails
                left = left[super().write(left) :]
        except OSError as error:
            self._failure = error
        return memoryview(data).nbytes

    def check(self) -> None:
        if self._failure:
            raise self._failure
