"""A link's sound tracks as one stream, with every sound at the time that a player shows."""

import contextlib
from collections.abc import Iterable, Iterator
from itertools import chain, groupby
from operator import itemgetter
from pathlib import Path
from typing import Any

import av
import numpy as np

from tfspatial.audio.containers import Contents, Track, only, opened
from tfspatial.audio.faults import Faults
from tfspatial.audio.packets import stamped_frames
from tfspatial.audio.timestamps import Stamped, format_of, in_runs
from tfspatial.core.blocks import CHUNK, side_by_side, silence, skipped
from tfspatial.core.errors import InputError
from tfspatial.core.reporting import clock

LONGEST_GAP_S = 6 * 3600
_SEEKABLE = ("flac", "ogg", "mp3", "mov", "matroska")
_PREROLL_S = 1.0  # for a decoder to settle after a seek


def decoded(
    path: Path, contents: Contents, sample_rate: int, start: int, faults: Faults
) -> Iterator[np.ndarray]:
    """float32 `(samples, channels)` from sample `start` on."""
    tracks = [_track(path, contents, t, sample_rate, start, faults) for t in contents.tracks]
    try:
        yield from side_by_side(tracks, [track.channels for track in contents.tracks])
    except av.FFmpegError as error:
        raise InputError(f"{path} cannot be decoded ({error.strerror}): convert it") from None


def _track(
    path: Path, contents: Contents, track: Track, rate: int, position: int, faults: Faults
) -> Iterator[np.ndarray]:
    with _frames_from(path, contents, track, position / rate, faults) as (frames, format_name):
        for at_s, run in groupby(in_runs(frames, format_name, faults), itemgetter(0)):
            gap = round((at_s - contents.origin_s) * rate) - position
            if gap > LONGEST_GAP_S * rate:
                raise InputError(
                    f"{path} has a gap of {clock(gap / rate)} at {clock(position / rate)}, "
                    f"and up to {clock(LONGEST_GAP_S)} are filled: split it there"
                )
            sound = _converted(map(itemgetter(1), run), track.channels, rate, faults)
            for chunk in chain(silence(gap, track.channels), skipped(sound, max(-gap, 0))):
                position += len(chunk)
                yield chunk[:, track.order] if track.order else chunk


@contextlib.contextmanager
def _frames_from(
    path: Path, contents: Contents, track: Track, start_s: float, faults: Faults
) -> Iterator[tuple[Iterator[Stamped], str]]:
    """A track's frames from `start_s` or earlier, and the name of their container's format."""
    for seek in (start_s > 2 * _PREROLL_S, False):
        with opened(path, contents.link) as container:
            stream, name = only(container, track.index), format_of(container)
            frames = stamped_frames(container, stream, faults)
            if seek and name in _SEEKABLE:
                at_s = contents.origin_s + start_s - _PREROLL_S
                with contextlib.suppress(av.FFmpegError):
                    container.seek(int(at_s / stream.time_base), stream=stream)
                time, frame = next(frames, (None, None))
                if time is None or time > at_s + _PREROLL_S / 2:
                    continue
                frames = chain([(time, frame)], frames)
            yield frames, name
            return


def _converted(
    frames: Iterable[Any], channels: int, rate: int, faults: Faults
) -> Iterator[np.ndarray]:
    """Unbroken frames as floats. FFmpeg follows any change of their rate or channels."""
    for _, alike in groupby(_gathered(frames), lambda f: (f.rate, f.layout.name, f.format.name)):
        first = next(alike)
        faults.mixed_down |= first.layout.nb_channels > channels
        layout = first.layout if first.layout.nb_channels == channels else f"{channels}c"
        # Most decoders give planes, of which a single one needs no conversion.
        convert = av.AudioResampler("flt" if channels > 1 else "fltp", layout, rate).resample
        for frame in chain([first], alike, [None]):
            for done in convert(frame):
                samples = np.frombuffer(done.planes[0], np.float32, done.samples * channels)
                yield samples.reshape(-1, channels)


def _gathered(frames: Iterable[Any]) -> Iterator[Any]:
    """Short frames joined into long ones, which cost far less to convert."""
    queue = av.AudioFifo()
    for frame in frames:
        frame.pts = None
        try:
            queue.write(frame)
        except ValueError:  # another format
            yield from filter(None, [queue.read()])
            (queue := av.AudioFifo()).write(frame)
        if queue.samples >= CHUNK:
            yield queue.read()
    yield from filter(None, [queue.read()])
