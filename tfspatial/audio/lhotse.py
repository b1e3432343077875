"""Writing Lhotse's manifests. `corpus.lhotse` reads them."""

import gzip
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from tfspatial.audio.reader import AudioFile
from tfspatial.core.atomic import atomic_path


def write_recordings(path: Path, files: Mapping[str, Path]) -> None:
    """List `files` as recordings, by their ids."""
    write_records(path, [recording(name, file, file) for name, file in files.items()])


def write_records(path: Path, records: Sequence[dict[str, Any]]) -> None:
    """Write a manifest in the form that the suffixes of `path` ask for."""
    lines: Sequence[object] = records if ".jsonl" in path.name.lower() else [records]
    data = "".join(f"{json.dumps(line)}\n" for line in lines).encode()
    with atomic_path(path) as partial:
        partial.write_bytes(gzip.compress(data, mtime=0) if path.suffix.lower() == ".gz" else data)


def recording(name: str, path: Path, source: Path) -> dict[str, Any]:
    """The record of the sound file at `path`, which Lhotse will find at `source`."""
    file = AudioFile.open(path)
    channels, samples = list(range(file.channels)), sum(map(len, file.chunks()))
    return {
        "id": name,
        "sources": [{"type": "file", "channels": channels, "source": str(source)}],
        "sampling_rate": file.sample_rate,
        "num_samples": samples,
        "duration": samples / file.sample_rate,
        "channel_ids": channels,
    }
