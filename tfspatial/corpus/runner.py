"""Do each item once, carry on past a bad one, and keep a receipt for what is done."""

import functools
import json
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tfspatial.core.atomic import atomic_path
from tfspatial.core.errors import InputError, describe, require_extra
from tfspatial.core.reporting import Notes, Reporter
from tfspatial.corpus.items import Item, list_items, receipt_path

_CONNECT_S = 10


@dataclass
class Outcome:
    """What became of one item."""

    item: Item
    skipped: bool = False
    error: str | None = None
    notes: list[str] = field(default_factory=list)


def process_corpus(
    job: functools.partial[Any],
    sources: Sequence[str | os.PathLike[str]],
    output: str | os.PathLike[str],
    *,
    suffix: str = ".wav",
    force: bool = False,
    scheduler: str | None = None,
    reporter: Reporter | None = None,
) -> list[Outcome]:
    """Run `job` on each recording of some folders or manifests.

    Args:
        job: A `functools.partial` of a function such as `enhance_files`, with its options. It
            is called as `job(inputs, output, force=..., reporter=...)`.
        sources: Folders, in which each file is a recording, and manifests.
        output: The folder to write into.
        suffix: Of the outputs.
        force: Do everything again, and replace files that this job did not write.
        scheduler: The address of a Dask scheduler whose workers see the same paths.
        reporter: Hears each item's remarks, and the progress.
    """
    reporter, folder = reporter or Reporter(), Path(output)
    items = list_items([Path(source) for source in sources], folder, suffix)
    run = functools.partial(_process, job, folder.absolute(), force)
    outcomes = {}
    reporter.progress("recordings", 0, len(items))
    for outcome in _on_cluster(run, items, scheduler) if scheduler else map(run, items):
        outcomes[outcome.item] = outcome
        for line in outcome.notes:
            reporter.note(f"{outcome.item.name}: {line}")
        reporter.progress("recordings", len(outcomes), len(items))
    return [outcomes[item] for item in items]


def _process(job: functools.partial[Any], folder: Path, force: bool, item: Item) -> Outcome:
    output, receipt, notes = folder / item.name, receipt_path(folder, item.name), Notes()
    try:
        files = [*item.inputs, *(x for x in job.keywords.values() if isinstance(x, Path))]
        request = {
            "job": [job.func.__name__, repr(job.args), repr(sorted(job.keywords.items()))],
            "inputs": [[str(path.resolve()), *_stamp(path)] for path in files],
        }
        earlier = json.loads(receipt.read_bytes()) if receipt.exists() and not force else {}
        # An output that was changed since is the user's, and is not replaced unasked.
        ours = output.exists() and earlier.get("output") == _stamp(output)
        if ours and earlier["request"] == request:
            return Outcome(item, skipped=True)
        job(item.inputs, output, force=force or ours, reporter=notes)
        with atomic_path(receipt) as partial:
            partial.write_text(json.dumps({"request": request, "output": _stamp(output)}))
    except Exception as error:  # one bad recording must not end a corpus
        return Outcome(item, error=describe(error), notes=notes.lines)
    return Outcome(item, notes=notes.lines)


def _stamp(path: Path) -> list[int]:
    return [(status := path.stat()).st_size, status.st_mtime_ns] if path.exists() else []


def _on_cluster(
    run: Callable[[Item], Outcome], items: list[Item], address: str
) -> Iterator[Outcome]:
    distributed = require_extra("distributed", "cluster")
    try:
        client = distributed.Client(address, timeout=_CONNECT_S)
    except OSError, ValueError:
        raise InputError(f"no Dask scheduler answers at {address}: check the address") from None
    with client:
        futures = dict(zip(client.map(run, items, pure=False), items, strict=True))
        for future in distributed.as_completed(futures):
            try:
                yield future.result()
            except Exception as error:  # a worker died, or lacks this package
                yield Outcome(futures[future], error=describe(error))
