"""Each talker's direction over time: bearings, sorted by talker, and smoothed."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from tfspatial.audio.options import ReadOptions
from tfspatial.audio.recording import Inputs
from tfspatial.core import geometry
from tfspatial.core.arrays import ArrayInput, load_array
from tfspatial.core.geometry import REGION_DEG
from tfspatial.core.reporting import Reporter
from tfspatial.core.trajectory import Trajectory
from tfspatial.extraction.bearings import Bearing, bearings
from tfspatial.extraction.cache import extractor_for
from tfspatial.extraction.hypotheses import by_talker
from tfspatial.extraction.locating import directions_in, each_block
from tfspatial.extraction.smoothing import smoothed
from tfspatial.extraction.source import ArrayRecording

if TYPE_CHECKING:
    from tfspatial.extraction.blocks import Extractor

_UNHEARD_S, _PACE_S = 5.0, 2.0  # a walk is continued backwards this far, at the pace of its start
_NEAR = 1.4  # times the region: nobody further from the start is followed
_COMING_BY, _FEW_BEARINGS = 6.0, 20.0  # the costs of starting elsewhere, and of a single bearing
_EXCERPT_S, _EXCERPTS = 3.0, 3  # in which a talker may prove to be one


def track(
    audio: ArrayLike, sample_rate: int, *, array: ArrayInput, reporter: Reporter | None = None
) -> list[Trajectory]:
    """Each talker's direction over time. The arguments are `extract`'s.

    Returns:
        A trajectory for each talker, in the order in which they are first heard, with a point for
        each tenth of a second that shows their direction. `extract` takes one as `azimuth_deg`.
    """
    recording = ArrayRecording.of_audio(audio, sample_rate, load_array(array))
    return _track(recording, reporter or Reporter())


def track_files(
    inputs: Inputs,
    *,
    array: ArrayInput,
    channels: Sequence[int] | None = None,
    reading: ReadOptions | None = None,
    reporter: Reporter | None = None,
) -> list[Trajectory]:
    """`track` for one recording of any length, without holding its audio."""
    recording = ArrayRecording.of_files(inputs, load_array(array), channels, reading)
    return _track(recording, reporter or Reporter())


def followed(recording: ArrayRecording, start_deg: float, reporter: Reporter) -> Trajectory | None:
    """The way of the talker who starts in a direction, unless nobody is heard there."""
    axis_deg = geometry.line_axis_deg(recording.positions_m)
    return way_from(by_talker(_bearings(recording, reporter), axis_deg), start_deg, axis_deg)


def way_from(
    talkers: list[list[Bearing]], start_deg: float, axis_deg: float | None
) -> Trajectory | None:
    """The trajectory of the talker who fits the start best.

    They may have walked on a little before they first speak. Failing all who begin there, it is
    one who comes by, as when the direction is from `locate`.
    """

    def misfit(own: list[Bearing], way: Trajectory) -> float:
        first_s, slack_deg = way.times_s[0], REGION_DEG + own[0].error_deg
        apart = geometry.separation_deg(way.azimuth_deg, start_deg, axis_deg)
        if first_s < _UNHEARD_S:
            speed = geometry.wrapped(way.at(first_s + _PACE_S) - way.azimuth_deg[0]) / _PACE_S
            before = way.azimuth_deg[0] - speed * np.linspace(0, first_s)
            apart[0] = geometry.separation_deg(before, start_deg, axis_deg).min()
        costs = (apart / slack_deg) ** 2 + _COMING_BY * (way.times_s > first_s)
        costs += np.log1p(way.times_s / _UNHEARD_S) + _FEW_BEARINGS / len(own)
        return float(np.min(costs, where=apart < _NEAR * slack_deg, initial=np.inf))

    ways = list(map(smoothed, talkers))
    misfits = list(map(misfit, talkers, ways, strict=True))
    return ways[np.argmin(misfits)] if np.isfinite(misfits).any() else None


def ways_in(block: np.ndarray, positions_m: np.ndarray, extractor: "Extractor") -> list[Trajectory]:
    """The trajectories in one block, whether of speech or not."""
    found = _block_bearings(block, positions_m, extractor, 0)
    return list(map(smoothed, by_talker(found, geometry.line_axis_deg(positions_m))))


def _track(recording: ArrayRecording, reporter: Reporter) -> list[Trajectory]:
    axis = geometry.line_axis_deg(recording.positions_m)
    sources = by_talker(_bearings(recording, reporter), axis)
    ways = [smoothed(sources[k]) for k in _speaking(sources, recording, reporter)]
    if axis is None:
        return ways
    return [Trajectory(way.times_s, geometry.folded(way.azimuth_deg, axis)) for way in ways]


def _bearings(recording: ArrayRecording, reporter: Reporter) -> Iterator[Bearing]:
    def listen(block: np.ndarray, start_s: float, extractor: Any) -> Iterator[Bearing]:
        return _block_bearings(block, recording.positions_m, extractor, start_s)

    return each_block(recording, listen, "tracking", reporter)


def _block_bearings(
    block: np.ndarray, positions_m: np.ndarray, extractor: "Extractor", start_s: float
) -> Iterator[Bearing]:
    scores = extractor.survey(block, positions_m.astype(np.float32))[0].numpy()
    hop, rate = extractor.model.get_layer("stft").hop, extractor.step.sample_rate
    # The block before has had the overlap, and the last frames reach past the end.
    first = extractor.step.overlap // hop if start_s else 0
    frames = np.arange(first, len(block) // hop)
    if len(frames):
        yield from bearings(scores[..., frames], start_s + frames * hop / rate, positions_m)


def _speaking(
    sources: list[list[Bearing]], recording: ArrayRecording, reporter: Reporter
) -> list[int]:
    """Those that `locate` finds in one of their clearest excerpts. The rest are echoes or noise."""
    tables, positions = list(map(np.array, sources)), recording.positions_m
    axis_deg, found = geometry.line_axis_deg(positions), set[int]()

    def support(table: np.ndarray, start_s: float, azimuth_deg: float) -> float:
        """How much of a source's evidence in an excerpt is for a direction."""
        rows = slice(*np.searchsorted(table[:, 0], [start_s, start_s + _EXCERPT_S]))
        _, azimuths, errors, _ = table[rows].T
        near = geometry.separation_deg(azimuths, azimuth_deg, axis_deg) < REGION_DEG + errors
        return float(near @ errors**-2)

    trials = sorted((start_s, k) for k, table in enumerate(tables) for start_s in _clearest(table))
    excerpts = recording.excerpts([start_s for start_s, _ in trials], _EXCERPT_S)
    for (start_s, k), audio in zip(trials, excerpts, strict=True):
        reporter.progress("listening", start_s, recording.seconds)
        if k in found:
            continue
        for heard in directions_in([audio], positions, extractor_for(None, recording.sample_rate)):
            shares = [support(table, start_s, heard.azimuth_deg) for table in tables]
            if shares[k] == max(shares) > 0:
                found.add(k)
    return sorted(found)


def _clearest(table: np.ndarray) -> np.ndarray:
    """The starts of the excerpts that hold most of a source's bearings, by their precision."""
    times, _, errors, _ = table.T
    first = max(times[0] - _EXCERPT_S / 10, 0)  # a bearing comes just after an onset
    slots, which = np.unique((times - first) // _EXCERPT_S, return_inverse=True)
    return first + _EXCERPT_S * slots[np.argsort(-np.bincount(which, errors**-2))[:_EXCERPTS]]
