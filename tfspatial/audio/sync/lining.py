"""A recording's files on one timeline, and what the user is told of it."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from tfspatial.audio.reader import resampled
from tfspatial.audio.recording import Device, Recording
from tfspatial.audio.sync.groups import Comparison, compare
from tfspatial.audio.sync.offsets import Offsets, known_placements
from tfspatial.audio.sync.sketch import RATE, DeviceSketch
from tfspatial.audio.sync.timeline import Placement, place
from tfspatial.core.atomic import scratch_folder
from tfspatial.core.errors import InputError
from tfspatial.core.reporting import Reporter, clock

_TOO_SHORT = 2 * RATE  # for two files to prove that they share sound


def line_up(
    recording: Recording, reporter: Reporter, *, sync: bool = True, offsets: Offsets = None
) -> Recording:
    """Place each device in time: by `offsets` if given, else by its sound, unless `sync` is off.

    Raises:
        InputError: If the files that have sound do not all fit on one timeline.
    """
    if offsets is not None:
        used = [device.file.path for device in recording.devices]
        placements = dict(enumerate(known_placements(offsets, recording.paths, used)))
        seconds = [d.file.declared / d.file.sample_rate for d in recording.devices]
        return _placed(recording, placements, seconds, reporter)
    if not sync or len(recording.devices) == 1:
        return recording
    with scratch_folder() as scratch:
        sketches = [
            DeviceSketch(_low_band(recording, k, reporter), scratch / str(k))
            for k in range(len(recording.devices))
        ]
        found = compare(sketches, lambda *n: reporter.progress("lining up", *n))
        group = _one_event(recording, sketches, found, reporter)
    placements = (
        place(group, found.links) if group else dict.fromkeys(range(len(sketches)), Placement())
    )
    seconds = [sketch.length / RATE for sketch in sketches]
    return _placed(replace(recording, measured=True), placements, seconds, reporter)


def _low_band(recording: Recording, index: int, reporter: Reporter) -> Iterator[np.ndarray]:
    file, channels = recording.devices[index].file, recording.devices[index].channels

    def decoded() -> Iterator[np.ndarray]:
        done = 0
        for chunk in file.chunks(reporter, channels):
            done += len(chunk)
            share = min(done / file.declared, 1) if file.declared else 0
            reporter.progress("reading", index + share, len(recording.devices))
            yield chunk

    return resampled(decoded(), len(channels), file.sample_rate, RATE, "LQ")


def _one_event(
    recording: Recording, sketches: list[DeviceSketch], found: Comparison, reporter: Reporter
) -> list[int]:
    """The only group that has sound, or no devices if none stands out from the others."""

    def names(devices: Iterable[int]) -> str:
        return ", ".join(str(recording.devices[k].file.path) for k in sorted(devices))

    events = found.groups
    if len(events) > 1:
        events = [group for group in events if any(sketches[k].has_sound for k in group)]
        events = events or [group for group in found.groups if len(group) > 1]
    if len(events) > 1:
        listed = " and ".join(f"({names(group)})" for group in sorted(events, key=min))
        cause = f"the files fall into groups that share no sound, {listed}"
        for pair, link in found.clashes.items():
            if pair[1] not in found.group_of(pair[0]):
                cause = (
                    f"the files fall into groups, {listed}, that share about "
                    f"{link.overlap.same} s of sound, such as a jingle, and differ elsewhere"
                )
        raise InputError(
            f"{cause}: give each group by itself, or their starts with --offsets or --no-sync"
        )
    if not events:
        reporter.note(
            f"{names(range(len(sketches)))} are silent or steady: taken to start together"
        )
        return []
    (group,) = events
    for k in sorted(set(range(len(sketches))) - set(group)):
        reporter.note(f"{names([k])} is silent or holds only steady noise: left out")
    if (tracks := found.tracks & set(group)) and sketches[group[0]].length >= _TOO_SHORT:
        reporter.note(
            f"{names(tracks)} have one length and no sound to line up by: "
            "taken as the tracks of one recording"
        )
    return group


def _placed(
    recording: Recording, placements: dict[int, Placement], seconds: list[float], reporter: Reporter
) -> Recording:
    devices = [replace(recording.devices[k], placement=found) for k, found in placements.items()]
    ends = [found.at(seconds[k]) for k, found in placements.items()]
    if any(d.placement != Placement() for d in devices) or max(ends) - min(ends) > 0.1:
        for device, end in zip(devices, ends, strict=True):
            reporter.note(_describe(device, end))
    return replace(recording, devices=devices, seconds=max(ends) or None)


def _describe(device: Device, end_s: float) -> str:
    placement = device.placement
    line = f"{device.file.path}: from {placement.pieces[0].at_s:.3f} s to {end_s:.3f} s"
    line += f", drift {placement.drift_ppm:+.1f} ppm"
    stops = [(placement.at(piece.start_s), piece.at_s) for piece in placement.pieces[1:]]
    gaps = [(stop, resume - stop) for stop, resume in stops if resume - stop > 1e-4]
    line += "".join(f", lost {lost:.3f} s at {clock(at)}" for at, lost in gaps[:3])
    return line + (f" and samples at {len(gaps) - 3} more places" if len(gaps) > 3 else "")
