"""The directions that hold speech: onsets propose them, and the extractor confirms them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from tfspatial.audio.options import ReadOptions
from tfspatial.audio.recording import Inputs
from tfspatial.core import geometry
from tfspatial.core.arrays import ArrayInput, load_array
from tfspatial.core.reporting import Reporter
from tfspatial.extraction.bearings import by_azimuth, votes
from tfspatial.extraction.cache import extractor_for
from tfspatial.extraction.channel_order import checked_queue
from tfspatial.extraction.source import ArrayRecording

if TYPE_CHECKING:
    from tfspatial.extraction.blocks import Extractor

_APART_DEG = 15.0  # nearer directions are one
_CANDIDATES, _LEAST_VOTES = 5, 0.06  # in a block, and against the most that any has
_LEAST_SHARE = 0.02  # of a block's energy, that the extractor must keep
_ECHO = 0.4  # the correlation with a stronger talker of a reflection, or a side lobe
_LEAST_SPEECH_S, _FRAME_S = 0.25, 0.1


@dataclass(frozen=True)
class Direction:
    """Where speech comes from.

    Attributes:
        azimuth_deg: From 0 to 360.
        speech_s: For about how long.
        mirror_deg: For a line of microphones, the azimuth that it cannot tell from this one.
    """

    azimuth_deg: float
    speech_s: float
    mirror_deg: float | None = None

    def __str__(self) -> str:
        both = (self.azimuth_deg, self.mirror_deg)
        return " or ".join(dict.fromkeys(f"{round(x) % 360}°" for x in both if x is not None))


def locate(
    audio: ArrayLike, sample_rate: int, *, array: ArrayInput, reporter: Reporter | None = None
) -> list[Direction]:
    """List the directions that hold speech, the most first. The arguments are `extract`'s."""
    return _locate(
        ArrayRecording.of_audio(audio, sample_rate, load_array(array)), reporter or Reporter()
    )


def locate_files(
    inputs: Inputs,
    *,
    array: ArrayInput,
    channels: Sequence[int] | None = None,
    reading: ReadOptions | None = None,
    reporter: Reporter | None = None,
) -> list[Direction]:
    """`locate` for one recording of any length, at flat memory."""
    return _locate(
        ArrayRecording.of_files(inputs, load_array(array), channels, reading),
        reporter or Reporter(),
    )


def _locate(recording: ArrayRecording, reporter: Reporter) -> list[Direction]:
    def listen(block: np.ndarray, _: float, extractor: Any) -> Iterator[tuple[float, float]]:
        return _talkers(block, recording.positions_m, extractor)

    hits = list(each_block(recording, listen, "locating", reporter))
    return _directions(hits, recording.positions_m)


def each_block[Found](
    recording: ArrayRecording,
    listen: Callable[[np.ndarray, float, "Extractor"], Iterable[Found]],
    stage: str,
    reporter: Reporter,
) -> Iterator[Found]:
    """All that `listen` finds, given each block, its start in seconds and the shipped extractor."""
    queue = checked_queue(recording, reporter)

    from tfspatial.streaming.loop import stream

    extractor, found = extractor_for(None, recording.sample_rate), list[Found]()

    def job(block: np.ndarray, _: Any, start_s: float) -> np.ndarray:
        found.extend(listen(block, start_s, extractor))
        return block[:, 0]

    step, carried = extractor.timed(job)
    for _ in stream(
        queue, step, step, carried, recording.names, stage, recording.seconds, reporter
    ):
        yield from found
        found.clear()


def directions_in(
    blocks: Iterable[np.ndarray], positions_m: np.ndarray, extractor: "Extractor"
) -> list[Direction]:
    """The directions that hold speech in any of the blocks."""
    hits = [hit for block in blocks for hit in _talkers(block, positions_m, extractor)]
    return _directions(hits, positions_m)


def _directions(hits: list[tuple[float, float]], positions_m: np.ndarray) -> list[Direction]:
    """Gather the blocks' azimuths, each with its seconds of speech."""
    axis = geometry.line_axis_deg(positions_m)
    azimuths, seconds = np.reshape(hits, (-1, 2)).T
    found = []
    while len(azimuths):
        near = geometry.separation_deg(azimuths[:, None], azimuths, None) < _APART_DEG / 2
        centre = azimuths[np.argmax(near @ seconds)]
        group = np.abs(offsets := geometry.wrapped(azimuths - centre)) < _APART_DEG
        azimuth = round(float(centre + np.average(offsets[group], weights=seconds[group])), 1) % 360
        mirror = None if axis is None else round(2 * axis - azimuth, 1) % 360
        found.append(Direction(azimuth, round(float(seconds[group].sum()), 1), mirror))
        azimuths, seconds = azimuths[~group], seconds[~group]
    return sorted(found, key=lambda direction: -direction.speech_s)


def _candidates(scores: np.ndarray, axis_deg: float | None) -> list[float]:
    """Each frame of `(azimuths, frames)` votes for its peak. Returns the azimuths with the most."""
    voted, weights = votes(scores)
    grid = np.arange(360.0) if axis_deg is None else axis_deg + np.arange(181.0)
    apart = geometry.separation_deg(grid[:, None], voted, axis_deg)
    tally = np.exp(-0.5 * (apart / 4) ** 2) @ weights
    peaks = tally >= np.maximum(np.roll(tally, 1), np.roll(tally, -1))
    peaks &= tally > _LEAST_VOTES * tally.max()
    chosen: list[float] = []
    for azimuth in grid[peaks][np.argsort(-tally[peaks])]:
        if np.all(geometry.separation_deg(chosen, azimuth, None) >= _APART_DEG):
            chosen.append(azimuth % 360)
    return chosen[:_CANDIDATES]


def _talkers(
    block: np.ndarray, positions_m: np.ndarray, extractor: "Extractor"
) -> Iterator[tuple[float, float]]:
    """The azimuth and seconds of speech of each talker in a block."""
    from tfspatial.extraction.steady_noise import foreground
    from tfspatial.streaming.step import usable_channels

    scores, verdicts, observed = (
        x.numpy() for x in extractor.survey(block, positions_m.astype(np.float32))
    )
    rate, axis_deg = extractor.step.sample_rate, geometry.line_axis_deg(positions_m)
    known: dict[float, np.ndarray] = {}  # each talker's speech, at unit norm

    def energies(signal: np.ndarray) -> np.ndarray:
        frame = round(_FRAME_S * rate)
        frames = signal[: len(signal) // frame * frame].reshape(-1, frame)
        return np.square(frames, dtype=np.float64).sum(axis=1)

    def confirmed(
        audio: np.ndarray, whole: np.ndarray, scores: np.ndarray, barred_deg: list[float]
    ) -> Iterator[tuple[float, float]]:
        for azimuth in _candidates(scores, axis_deg):
            if np.any(
                geometry.separation_deg([*known, *barred_deg], azimuth, axis_deg) < _APART_DEG
            ):
                continue
            carried = extractor.carried(positions_m, {"azimuth_deg": azimuth, "distance_m": 0.0})
            speech = extractor.on_block(audio[None], verdicts, carried).numpy().astype(np.float64)
            kept = energies(speech)
            seconds = _FRAME_S * np.sum((kept > 0.1 * whole) & (kept > 0.003 * kept.max(initial=0)))
            if kept.sum() > _LEAST_SHARE * whole.sum() and seconds > _LEAST_SPEECH_S:
                speech /= np.linalg.norm(speech)
                if all(abs(speech @ other) < _ECHO for other in known.values()):
                    known[azimuth] = speech
                    yield azimuth, seconds

    yield from confirmed(block, energies(observed), by_azimuth(scores, axis_deg), [])
    # A loud fan takes all the votes, and the extractor hears nobody beside it.
    usable = usable_channels(verdicts).numpy()
    if len(usable) > 1 and (rest := foreground(block[:, usable], rate, positions_m[usable])):
        audio = np.zeros_like(block)
        audio[:, usable] = rest.audio
        yield from confirmed(audio, energies(rest.audio[:, 0]), rest.scores, rest.noise_deg)
