"""Reading with libsndfile: the formats that hold plain samples, and samples with no header."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile

from tfspatial.audio.link import Link, LinkFile
from tfspatial.audio.options import RawFormat
from tfspatial.core.blocks import CHUNK, skipped
from tfspatial.core.errors import InputError

# Of Ogg, FLAC and MP3, libsndfile ignores the timestamps, or gives up at damage or a cut.
# It plays a compressed VOC as if it were PCM.
_FOR_FFMPEG = (b"OggS", b"fLaC", b"ID3", b"\xff", b"Crea")
_NO_MAGIC = {"MP3": "", "MPC2K": ".snd", "HTK": ".htk", "MAT4": ".mat"}  # any samples may seem so
_SUBTYPES = {"u8": "PCM_U8", "s8": "PCM_S8", "f32": "FLOAT", "f64": "DOUBLE", "mulaw": "ULAW"}


class Header(NamedTuple):
    sample_rate: int
    channels: int
    frames: int


def header(path: Path, link: Link, raw: RawFormat | None = None) -> Header | None:
    """What a link holds, if it is for libsndfile to read."""
    with LinkFile(path, link) as file:
        if not raw and (file.read(4) or b"").startswith(_FOR_FFMPEG):
            return None
    with contextlib.suppress(soundfile.LibsndfileError), _opened(path, link, raw) as sound:
        if sound.format not in _NO_MAGIC or _NO_MAGIC[sound.format] == path.suffix.lower() != "":
            return Header(sound.samplerate, sound.channels, sound.frames * (sound.frames < 1 << 40))
    return None


def decoded(path: Path, link: Link, raw: RawFormat | None, start: int) -> Iterator[np.ndarray]:
    """float32 `(samples, channels)` from sample `start` on."""

    def chunks() -> Iterator[np.ndarray]:
        while len(chunk := sound.read(CHUNK, "float32", always_2d=True)):
            yield chunk

    try:
        with _opened(path, link, raw) as sound:
            reached = sound.seek(min(start, sound.frames)) if start and sound.seekable() else 0
            yield from skipped(chunks(), start - reached)
    except soundfile.LibsndfileError as error:
        raise InputError(f"{path} is damaged ({error.error_string}): copy it again") from None


@contextlib.contextmanager
def _opened(path: Path, link: Link, raw: RawFormat | None) -> Iterator[soundfile.SoundFile]:
    """Given a path, libsndfile would also look into the files beside it."""
    described = {}
    if raw:
        kind = raw.encoding.removesuffix("le").removesuffix("be")
        described = {
            "format": "RAW",
            "samplerate": raw.sample_rate,
            "channels": raw.channels,
            "subtype": _SUBTYPES.get(kind, kind.replace("s", "PCM_")).upper(),
            "endian": "BIG" if raw.encoding.endswith("be") else "LITTLE",
        }
    with LinkFile(path, link) as file:
        file.name = ""  # soundfile would take a format from it
        whole = link.stop - link.start == path.stat().st_size  # and then read without Python
        with soundfile.SoundFile(os.dup(file.fileno()) if whole else file, **described) as sound:
            yield sound
