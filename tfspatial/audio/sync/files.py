"""Separate devices as one synchronous file, or as a file each."""

import contextlib
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from tfspatial.audio.options import ReadOptions, WriteOptions
from tfspatial.audio.reader import SUFFIXES
from tfspatial.audio.recording import Inputs, Recording
from tfspatial.audio.spool import Spool
from tfspatial.audio.sync.lining import line_up
from tfspatial.audio.sync.offsets import Offsets, offset_files
from tfspatial.audio.sync.offsets_file import write_offsets
from tfspatial.audio.sync.timeline import Placement
from tfspatial.audio.writer import check_writable, write_audio
from tfspatial.core.atomic import claimed_file, scratch_folder
from tfspatial.core.errors import InputError
from tfspatial.core.reporting import Reporter


def sync_files(
    inputs: Inputs,
    output: str | os.PathLike[str],
    *,
    split: bool = False,
    table: str | os.PathLike[str] | None = None,
    sync: bool = True,
    offsets: Offsets = None,
    channels: Sequence[int] | None = None,
    reading: ReadOptions | None = None,
    writing: WriteOptions | None = None,
    force: bool = False,
    reporter: Reporter | None = None,
) -> dict[Path, Placement]:
    """Line up devices and write their channels, in the order given, as one file.

    A device's channels are zero wherever it was not recording. With `split`, `output` is a folder
    that gets a WAV for each device, all of one length. `table` is a CSV to write, which `offsets`
    reads. The other arguments are those of `enhance_files`.

    Returns where each file was placed; a silent one may be missing.
    """
    reporter, output = reporter or Reporter(), Path(output)
    recording = Recording.open(inputs, channels, reading)
    apart = _own_outputs(recording, output) if split else {}
    outputs, tables = list(apart.values()) or [output], [Path(table)] if table else []
    if tables and tables[0].suffix.lower() != ".csv":
        raise InputError(f"cannot write the offsets as {table}: end the name in .csv")
    with contextlib.ExitStack() as claims:
        for path in outputs + tables:
            sources = [*recording.paths, *offset_files(offsets)]
            claims.enter_context(claimed_file(path, sources, force=force))
        check_writable(outputs[0], recording.sample_rate, len(recording.channel_names), writing)
        recording = line_up(recording, reporter, sync=sync, offsets=offsets)
        rate, width = recording.sample_rate, len(recording.channel_names)
        if split:
            with scratch_folder() as scratch:
                widths = [len(device.channels) for device in recording.devices]
                spool = Spool(_chunks(recording, reporter), widths, scratch)
                for k, device in enumerate(recording.devices):
                    path, own, width = apart[device.file.path], spool.part(k), widths[k]
                    write_audio(
                        path, own, rate, width, exact=True, writing=writing, reporter=reporter
                    )
        else:
            chunks = _chunks(recording, reporter)
            write_audio(output, chunks, rate, width, exact=True, writing=writing, reporter=reporter)
        placements = {device.file.path: device.placement for device in recording.devices}
        for path in tables:
            write_offsets(path, placements)
    return placements


def _own_outputs(recording: Recording, folder: Path) -> dict[Path, Path]:
    """Each device's file keeps its name. If two have one name, all are numbered."""
    if not folder.is_dir() and (folder.exists() or folder.suffix.lower() in SUFFIXES):
        raise InputError(f"{folder} is no folder: --split writes a file for each device into one")
    paths = [device.file.path for device in recording.devices]
    numbered = len({path.stem.casefold() for path in paths}) < len(paths)
    return {
        path: folder / (f"{k}-{path.stem}.wav" if numbered else f"{path.stem}.wav")
        for k, path in enumerate(paths, 1)
    }


def _chunks(recording: Recording, reporter: Reporter) -> Iterator[np.ndarray]:
    done = 0
    for chunk in recording.chunks(reporter):
        done += len(chunk)
        reporter.progress("writing", done / recording.sample_rate, recording.part_s)
        yield chunk
