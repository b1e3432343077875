"""What each job shows. The players hold an excerpt, so that a page stays small."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from tfspatial.audio.options import ReadOptions
from tfspatial.audio.reader import AudioFile, resampled
from tfspatial.audio.recording import Recording
from tfspatial.core.reporting import clock
from tfspatial.core.trajectory import Trajectory
from tfspatial.core.turns import Turn, speakers_of
from tfspatial.evaluation import plots
from tfspatial.reports.page import Section, picture, players
from tfspatial.reports.survey import SILENT_DB, STEP_S, Survey

_EXCERPT_S, _SAMPLE_S = 30.0, 6.0


def enhancement(recording: Recording, output: Path, remarks: list[str]) -> Section:
    """Before and after, and each channel's noise, offset and drift."""
    names = recording.channel_names
    before = recording.chunks(), recording.sample_rate, names
    section, observed = _before_and_after("Enhance", *before, None, output, remarks)
    section.table = _channel_table(recording, observed)
    return section


def extraction(
    chunks: Iterator[np.ndarray],
    sample_rate: int,
    names: list[str],
    positions_m: np.ndarray,
    place: tuple[float, float | None],
    output: Path,
    remarks: list[str],
    way: Trajectory | None = None,
) -> Section:
    """Before and after, the region on a plan of the array, and its `way` if it moves."""
    section, _ = _before_and_after("Extract", chunks, sample_rate, names, 0, output, remarks)
    azimuth_deg, distance_m = place
    caption = f"The region{' at first' if way else ''}: {azimuth_deg:g}°, " + (
        f"{distance_m:g} m" if distance_m else "at any distance"
    )
    section.pictures[caption] = picture(plots.array_plan(positions_m, *place))
    if way:
        section.pictures["Its direction over time"] = picture(plots.trajectories([way]))
    return section


def diarization(
    recording: Recording, turns: Sequence[Turn], output: Path, remarks: list[str]
) -> Section:
    """The timeline, and a sample of each talker."""
    talkers, start_s = _by_speaker(turns), turns[0].start if turns else 0
    spans = [(start_s, start_s + _EXCERPT_S), *map(_sample, talkers.values())]
    rate = recording.sample_rate
    observed = Survey.of(recording.chunks(), len(recording.channel_names), rate, spans)
    captions = [
        f"{name}, from {clock(at)}"
        for name, (at, _) in zip(["The recording", *talkers], spans, strict=True)
    ]
    clips = {
        c: clip[:, observed.clearest] for c, clip in zip(captions, observed.clips, strict=True)
    }
    section = _who_spoke("Diarize", recording, turns, observed.seconds, output, remarks)
    section.players = players(clips, rate)
    figure = plots.spectrograms({captions[0]: clips[captions[0]]}, rate, start_s)
    section.pictures["Spectrogram"] = picture(figure, photo=True)
    return section


def separation(
    recording: Recording,
    turns: Sequence[Turn],
    tracks: Mapping[str, Path],
    together: Path,
    remarks: list[str],
) -> Section:
    """The timeline, and every track over one excerpt. Who is silent there gets a sample instead."""
    rate, span = AudioFile.open(together).sample_rate, _busiest(turns)
    width = len(recording.channel_names)
    heard = resampled(recording.chunks(), width, recording.sample_rate, rate)
    observed, talkers = Survey.of(heard, width, rate, [span]), _by_speaker(turns)
    section = _who_spoke("Separate", recording, turns, observed.seconds, together.parent, remarks)

    def clip(path: Path, start_s: float, end_s: float) -> np.ndarray:
        part = Recording.open(path, reading=ReadOptions(start_s=start_s, end_s=end_s))
        return np.concatenate(list(part.chunks()))[:, 0]

    span = span[0], min(span[1], observed.seconds)
    clips = {f"The recording, from {clock(span[0])}": observed.clips[0][:, observed.clearest]}
    samples = {f"All tracks, from {clock(span[0])}": clip(together, *span)}
    for name, own in talkers.items():
        present = any(turn.start < span[1] and span[0] < turn.end for turn in own)
        part = span if present else _sample(own)
        caption = f"{name} ({tracks[name].name}), from {clock(part[0])}"
        (clips if present else samples)[caption] = clip(tracks[name], *part)
    section.players = players(clips | samples, rate)
    figure = plots.spectrograms(clips, rate, span[0])
    section.pictures["The tracks"] = picture(figure, photo=True)
    return section


def _by_speaker(turns: Sequence[Turn]) -> dict[str, list[Turn]]:
    return {name: [turn for turn in turns if turn.speaker == name] for name in speakers_of(turns)}


def _sample(turns: Sequence[Turn]) -> tuple[float, float]:
    """The beginning of the longest turn."""
    start, end, _ = max(turns, key=lambda turn: turn.end - turn.start)
    return start, min(end, start + _SAMPLE_S)


def _busiest(turns: Sequence[Turn]) -> tuple[float, float]:
    """The excerpt with the most speech, where overlap counts for each who speaks."""
    spans = np.reshape([turn[:2] for turn in turns], (-1, 2))
    starts = np.clip(spans[:, 0], 0, max(spans.max(initial=0) - _EXCERPT_S, 0))
    start = max(starts, key=lambda at: np.diff(spans.clip(at, at + _EXCERPT_S)).sum(), default=0)
    return float(start), float(start) + _EXCERPT_S


def _who_spoke(
    title: str,
    recording: Recording,
    turns: Sequence[Turn],
    seconds: float,
    output: Path,
    remarks: list[str],
) -> Section:
    talkers, inputs = _by_speaker(turns), ", ".join(map(str, recording.paths))
    found = f"{len(talkers)} talker{'s' * (len(talkers) != 1)}"
    section = Section(title, f"{inputs} → {output}: {found} in {clock(seconds)}.", remarks)
    section.pictures["Who spoke when"] = picture(plots.timeline(turns, seconds))
    spoken = {name: sum(turn.end - turn.start for turn in own) for name, own in talkers.items()}
    section.table = [
        {
            "talker": name,
            "turns": str(len(talkers[name])),
            "speech": clock(s),
            "share": f"{s / sum(spoken.values()):.0%}",
        }
        for name, s in spoken.items()
    ]
    return section


def _before_and_after(
    title: str,
    chunks: Iterator[np.ndarray],
    sample_rate: int,
    names: list[str],
    shown: int | None,
    output: Path,
    remarks: list[str],
) -> tuple[Section, Survey]:
    file = AudioFile.open(output)
    rate = file.sample_rate
    span = Survey.of(file.chunks(), 1, rate).liveliest(_EXCERPT_S)
    made, observed = (
        Survey.of(file.chunks(), 1, rate, [span]),
        Survey.of(resampled(chunks, len(names), sample_rate, rate), len(names), rate, [span]),
    )
    shown = observed.clearest if shown is None else shown
    summary = (
        f"Before: {names[shown]}. After: {output}, {clock(made.seconds)} at {rate / 1000:g} kHz."
    )
    if made.seconds > _EXCERPT_S:
        summary += f" The players hold {clock(span[0])} to {clock(span[1])}."
    clips = {"Before": observed.clips[0][:, shown], "After": made.clips[0][:, 0]}
    curves = {"before": observed.levels_db[:, shown], "after": made.levels_db[:, 0]}
    pictures = {
        "Spectrograms": picture(plots.spectrograms(clips, rate, span[0]), photo=True),
        "Level over the whole recording": picture(plots.levels(curves, STEP_S)),
    }
    return Section(title, summary, remarks, players(clips, rate), pictures), observed


def _channel_table(recording: Recording, observed: Survey) -> list[dict[str, str]]:
    placements = [device.placement for device in recording.devices for _ in device.channels]
    rows = []
    for name, placed, (noise, speech) in zip(
        recording.channel_names, placements, observed.noise_and_speech_db, strict=True
    ):
        levels = (
            ("silent", "") if speech == SILENT_DB else (f"{noise:.0f}", f"{speech - noise:.0f}")
        )
        rows.append({"channel": name, "noise, dBFS": levels[0], "speech above it, dB": levels[1]})
        if len(recording.devices) > 1:
            rows[-1] |= {
                "offset, s": f"{placed.pieces[0].at_s:.3f}",
                "drift, ppm": f"{placed.drift_ppm:+.1f}",
            }
    return rows
