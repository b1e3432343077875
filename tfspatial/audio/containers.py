"""Opening a link with FFmpeg, and choosing its sound tracks."""

import contextlib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import av
from av.stream import Discard, Disposition

from tfspatial.audio.faults import Faults
from tfspatial.audio.link import Link, LinkFile
from tfspatial.audio.packets import stamped_frames

# FFmpeg's names for the formats that hold sound themselves. Playlists, and others that name more
# files or addresses, are not among them.
_ALLOWED = """
    aac ac3 aiff amr amrnb amrwb ape asf au avi caf dsf dss dts dtshd dv eac3 flac flv g722 g723_1
    g729 gsm gxf iff ilbc ircam lc3 live_flv loas matroska mlp mmf mov mp3 mpc mpc8 mpeg mpegts mxf
    nistsphere nsp nut ogg oma qcp qoa rm sbc shn sln sox spdif swf tak truehd tta voc vqf w64 wav
    wsd wtv wv xwma
    aa act adp adx aea afc alp apc apm argo_asf ast bfstm bink bonk brstm daud ea iss kvag osq
    pp_bnk redspark rka rsd smk sol thp wavarc wsaud xa
    4xm dxa film_cpk mv pmp pva xmv
"""
_SURE = 25  # FFmpeg's score for a format that it would not guess again on more bytes
_BY_NAME_ONLY = ("adp", "amrnb", "amrwb")  # no header: plain samples can pass for these
_OTHER_SOUND = Disposition.dub | Disposition.comment | Disposition.visual_impaired
_OPUS_RATES = (8000, 12000, 16000, 24000, 48000)
# These put channels into an Ogg as they come. All others sort them as for loudspeakers.
_UNSORTED = re.compile(
    rb"=libsndfile|Processed by SoX|OpusTags....libopus [\d.]+[\0-\t]", re.DOTALL
)
_STORED_ORDER = {
    3: (0, 2, 1),
    5: (0, 2, 1, 3, 4),
    6: (0, 2, 1, 4, 5, 3),
    7: (0, 2, 1, 5, 6, 4, 3),
    8: (0, 2, 1, 6, 7, 4, 5, 3),
}


@dataclass(frozen=True)
class Track:
    """One of a container's streams. `order` puts its channels as the writer had them."""

    index: int
    sample_rate: int
    channels: int
    start_s: float
    order: tuple[int, ...] | None


@dataclass(frozen=True)
class Contents:
    """What FFmpeg finds in a link.

    Attributes:
        tracks: Those that are read, side by side.
        left_out: A line on each of the others.
        origin_s: The timestamp at which a player shows zero.
        seconds: The declared length, or 0.
        exact: Whether that is the sound's own length, and not perhaps the picture's.
        certainty: FFmpeg's score for the format, up to 100.
    """

    link: Link
    tracks: tuple[Track, ...]
    left_out: tuple[str, ...]
    origin_s: float
    seconds: float
    exact: bool
    certainty: int

    @property
    def channels(self) -> int:
        return sum(track.channels for track in self.tracks)


@contextlib.contextmanager
def opened(path: Path, link: Link) -> Iterator[Any]:
    """PyAV's container, which can open no file or address by itself."""
    options = {"format_whitelist": ",".join(_ALLOWED.split()), "protocol_whitelist": "none"}
    if link.state == "unfinished":  # a WAV's size cannot be mended past 4 GB
        options["ignore_length"] = "1"
    with LinkFile(path, link) as file, av.open(file, "r", options=options) as container:
        yield container


def only(container: Any, index: int) -> Any:
    """A container's stream, with the others passed over unread."""
    for stream in container.streams:
        stream.discard = Discard.default if stream.index == index else Discard.all
    if (decoder := container.streams[index].codec_context) and decoder.name == "flac":
        decoder.options = {"err_detect": "crccheck+explode"}  # or damage is played as noise
    return container.streams[index]


def contents_of(path: Path, link: Link) -> Contents | None:
    """What a link holds, unless that is no sound."""
    with contextlib.suppress(av.FFmpegError), opened(path, link) as container:
        named = path.suffix.lower()[1:] in container.format.extensions
        guessed = container.probe_score < _SURE or container.format.name in _BY_NAME_ONLY
        if guessed and not named:
            return None
        tracks, left_out = _tracks(path, link, container)
        if not tracks:
            return None
        pictures = [
            s for s in container.streams.video if Disposition.attached_pic not in s.disposition
        ]
        starts = [float(s.start_time * s.time_base) for s in pictures if s.start_time is not None]
        origin_s = min(*starts, *(track.start_s for track in tracks), tracks[0].start_s)
        stream = container.streams[tracks[0].index]
        seconds = (container.duration or 0) / av.time_base
        if stream.duration:
            seconds = float(stream.duration * stream.time_base) + tracks[0].start_s - origin_s
        if container.duration_estimation_method == "bitrate":  # only a guess
            seconds = 0.0
        own = stream.duration and (not pictures or "mp4" in container.format.name)
        exact = bool(own) or len(container.streams) == 1
        return Contents(
            link, tuple(tracks), tuple(left_out), origin_s, seconds, exact, container.probe_score
        )
    return None


def _tracks(path: Path, link: Link, container: Any) -> tuple[list[Track], list[str]]:
    tracks: list[Track] = []
    left_out, kept = [], list[Any]()
    for number, stream in enumerate(container.streams.audio, 1):
        if kept and (cause := _other_version(container, kept, stream)):
            left_out.append(f"sound track {number} {cause}")
            continue
        # Only a frame is sure of its rate and channels. A later track needs a fresh start.
        with opened(path, link) if number > 1 else contextlib.nullcontext(container) as own:
            track = _track(path, link, own, stream.index)
        if track is None:
            left_out.append(f"sound track {number} cannot be decoded")
            continue
        tracks.append(track)
        kept.append(stream)
    return tracks, left_out


def _other_version(container: Any, kept: list[Any], stream: Any) -> str | None:
    """Why a track is to be heard in place of those that were kept, and not with them."""
    languages = {(s.language or "und").lower() for s in (*kept, stream)} - {"und"}
    if len(languages) > 1 or stream.disposition & _OTHER_SOUND:
        return "is a dub or a commentary"
    for program in container.programs:
        if kept[0].index in (own := [s.index for s in program.streams]) and stream.index not in own:
            return "is of another programme"
    return None


def _track(path: Path, link: Link, container: Any, index: int) -> Track | None:
    stream, faults = only(container, index), Faults()
    if stream.codec_context is None:
        return None
    time, frame = next(stamped_frames(container, stream, faults), (None, None))
    if frame is None:
        return None
    start_s = min([time or 0.0, *faults.damaged_s])
    rate, channels, order = frame.sample_rate, frame.layout.nb_channels, None
    if container.format.name == "ogg":
        with LinkFile(path, link) as file:
            head = file.read(4096) or b""
        if opus := re.search(rb"OpusHead....(....)", head, re.DOTALL):  # the rate that was encoded
            source = int.from_bytes(opus[1], "little") or rate
            rate = min((r for r in _OPUS_RATES if r >= source), default=rate)
        if _UNSORTED.search(head) and b"=opusenc" not in head:
            order = _STORED_ORDER.get(channels)
    return Track(index, rate, channels, start_s, order)
