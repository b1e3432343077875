"""Figures for notebooks and reports. Each function returns a Matplotlib `Figure`, off screen."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter
from numpy.typing import ArrayLike

from tfspatial.core import geometry
from tfspatial.core.arrays import ArrayInput, load_array
from tfspatial.core.trajectory import Trajectory
from tfspatial.core.turns import Turn

_TOP_HZ, _RANGE_DB = 8000, 70
_LONGEST_NAME = 24
_COLOURS = 10  # before Matplotlib repeats them


def _figure(width: float, height: float) -> Figure:
    return Figure((width, height), layout="constrained")


def _time_axis(axes: Any, end_s: float) -> None:
    if end_s > 180:
        axes.xaxis.set_major_formatter(FuncFormatter(lambda seconds, _: f"{seconds / 60:g}"))
        axes.set_xticks(np.arange(0, end_s, 60 * max(1, 5 * round(end_s / 2400))))
    axes.set_xlabel("minutes" if end_s > 180 else "seconds")


def spectrograms(signals: Mapping[str, np.ndarray], sample_rate: int, start_s: float = 0) -> Figure:
    """Mono signals by their titles, one above the other, on one scale of 70 dB up to 8 kHz."""
    frame = round(0.032 * sample_rate)
    bins, images = min(frame // 2, round(_TOP_HZ * frame / sample_rate)), []
    for signal in signals.values():
        padded = np.pad(np.asarray(signal, float) - np.mean(signal), frame // 2)
        frames = np.lib.stride_tricks.sliding_window_view(padded, frame - 1)[:: frame // 2]
        spectrum = np.fft.rfft(frames * np.hanning(frame - 1), frame)[:, :bins]
        images.append(20 * np.log10(np.abs(spectrum.T) + 1e-15))
    top_db = max(image.max() for image in images)
    figure = _figure(6, 0.4 + 1.6 * len(images))
    rows = figure.subplots(len(images), sharex=True, squeeze=False)[:, 0]
    for axes, (title, signal), image in zip(rows, signals.items(), images, strict=True):
        extent = start_s, start_s + len(signal) / sample_rate, 0, bins / frame * sample_rate / 1000
        scale = {"vmin": max(top_db - _RANGE_DB, -290), "vmax": max(top_db, -220)}
        axes.imshow(image, "magma", origin="lower", aspect="auto", extent=extent, **scale)
        axes.set_title(title, loc="left", fontsize="medium", parse_math=False)
        axes.set_ylabel("kHz")
    rows[-1].set_xlabel("seconds")
    return figure


def levels(curves_db: Mapping[str, np.ndarray], step_s: float) -> Figure:
    """Levels over time by their labels, each as the peaks of at most 400 stretches."""
    figure = _figure(6, 2.4)
    axes, end_s = figure.subplots(), step_s * max(map(len, curves_db.values()))
    for label, curve in curves_db.items():
        starts = np.arange(0, len(curve), -(-len(curve) // 400))
        axes.plot(starts * step_s, np.maximum.reduceat(curve, starts), label=label, linewidth=1)
    top_db = max(curve.max() for curve in curves_db.values())
    axes.set(xlim=(0, end_s), ylim=(top_db - 60, top_db + 12), ylabel="dBFS")
    axes.legend(loc="upper right", ncols=len(curves_db), frameon=False)
    _time_axis(axes, end_s)
    return figure


def psd_curves(runs: Mapping[str, np.ndarray], true_db: ArrayLike = ()) -> Figure:
    """`PSDHistory.psd_db` of each run by its title, with the true noise levels dotted."""
    figure = _figure(3 * len(runs), 2.7)
    row = figure.subplots(1, len(runs), sharey=True, squeeze=False)[0]
    for axes, (title, psd_db) in zip(row, runs.items(), strict=True):
        axes.plot(psd_db)
        for mic, level in enumerate(np.asarray(true_db)):
            axes.axhline(level, color=f"C{mic}", linestyle=":")
        axes.set(title=title, xlabel="epoch")
    row[0].set_ylabel("noise PSD, dB (dotted: true)")
    return figure


def array_plan(array: ArrayInput, azimuth_deg: float, distance_m: float | None = None) -> Figure:
    """From above: the region in the room, and beside it the numbered microphones."""
    positions, figure = load_array(array).positions_m, _figure(6, 3)
    room, close = figure.add_subplot(121, projection="polar"), figure.add_subplot(122)
    reach_m = max(1.4 * (distance_m or 0), 2)
    near_m, far_m = (0.85 * distance_m, 1.15 * distance_m) if distance_m else (0, reach_m)
    axis = geometry.line_axis_deg(positions)
    for angle in [azimuth_deg] if axis is None else [azimuth_deg, 2 * axis - azimuth_deg]:
        room.bar(np.radians(angle), far_m - near_m, np.radians(20), near_m, color="C1")
    room.set_ylim(0, reach_m)
    room.set_yticks(np.arange(1, reach_m, np.ceil(reach_m / 4)))
    room.yaxis.set_major_formatter("{x:g} m")
    room.set(rlabel_position=(azimuth_deg + 112) % 360)

    x, y = 100 * positions[:, :2].T
    size = 1.5 * np.hypot(x, y).max()
    close.annotate(
        "",
        0.9 * size * geometry.direction(azimuth_deg)[:2],
        (0, 0),
        arrowprops={"color": "C1", "width": 1},
    )
    close.scatter(x, y, zorder=3)
    for mic, place in enumerate(zip(x, y, strict=True)):
        close.annotate(str(mic), place, (5, 5), textcoords="offset points")
    close.set(
        xlim=(-size, size), ylim=(-size, size), aspect="equal", xlabel="x, cm", ylabel="y, cm"
    )
    return figure


def response_map(
    outputs: np.ndarray,
    microphone: np.ndarray,
    azimuths_deg: Sequence[float],
    distances_m: Sequence[float],
    talkers: Sequence[tuple[float, float]] = (),
) -> Figure:
    """The output's level against a microphone's, with the talkers' places.

    `outputs` has a waveform for each cue: all azimuths at the first distance, and so on.
    """
    ratios = np.reshape(np.var(outputs, axis=-1) / np.var(microphone), (len(distances_m), -1))
    level_db = 10 * np.log10(ratios + 1e-12)
    figure = _figure(5, 4)
    axes = figure.add_subplot(projection="polar")
    mesh = axes.pcolormesh(
        np.radians(azimuths_deg), distances_m, level_db, vmin=-40, vmax=0, cmap="magma"
    )
    for azimuth, distance in talkers:
        axes.plot(np.radians(azimuth), distance, "c*", markersize=12)
    axes.tick_params(axis="y", colors="white")
    figure.colorbar(mesh, label="dB against microphone 0")
    return figure


def timeline(turns: Sequence[Turn], end_s: float | None = None) -> Figure:
    """Who spoke when: a row for each speaker."""
    speakers = list(dict.fromkeys(turn.speaker for turn in turns))
    figure = _figure(6, 0.9 + 0.3 * len(speakers))
    axes, end_s = figure.subplots(), end_s or max((turn.end for turn in turns), default=1)
    for row, speaker in enumerate(speakers):
        spans = [(turn.start, turn.end - turn.start) for turn in turns if turn.speaker == speaker]
        axes.broken_barh(spans, (row - 0.4, 0.8), facecolor=f"C{row}")
    labels = [str(name)[:_LONGEST_NAME] for name in speakers]
    axes.set_yticks(range(len(speakers)), labels, parse_math=False)
    axes.set(xlim=(0, end_s), ylim=(len(speakers) - 0.4, -0.6))
    _time_axis(axes, end_s)
    return figure


def trajectories(ways: Sequence[Trajectory]) -> Figure:
    """Each talker's azimuth over time, with a dot wherever it is known."""
    figure = _figure(6, 3)
    axes, end_s = figure.subplots(), max([1, *(way.times_s[-1] for way in ways)])
    for k, way in enumerate(ways, 1):
        axes.plot(way.times_s, way.azimuth_deg, ".", markersize=4, label=f"talker{k}")
    axes.set(xlim=(0, 1.02 * end_s), ylim=(0, 360), yticks=range(0, 361, 45), ylabel="azimuth, °")
    axes.grid(alpha=0.3)
    if 1 < len(ways) <= _COLOURS:
        figure.legend(loc="outside right upper", frameon=False)
    _time_axis(axes, end_s)
    return figure


def matrix(
    values: ArrayLike,
    x_label: str,
    y_label: str,
    extent: tuple[float, float, float, float] | None = None,
) -> Figure:
    """Any two-dimensional array, such as fingerprints or their similarities."""
    figure = _figure(5.5, 4)
    axes, (low, high) = figure.subplots(), np.percentile(np.asarray(values), [2, 98])
    image = axes.imshow(values, origin="lower", aspect="auto", extent=extent, vmin=low, vmax=high)
    axes.set(xlabel=x_label, ylabel=y_label)
    figure.colorbar(image)
    return figure
