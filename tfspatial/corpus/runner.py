"""Do each item once, and carry on past a bad one."""

import functools
import hashlib
import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from tfspatial.audio.reader import SUFFIXES
from tfspatial.core.atomic import clear_partials
from tfspatial.core.errors import InputError, describe, require_extra
from tfspatial.core.reporting import Notes, Reporter
from tfspatial.core.rttm import as_field
from tfspatial.corpus import manifest
from tfspatial.corpus.items import Item, list_items
from tfspatial.corpus.jobs import Cues, checked_items, job_for
from tfspatial.corpus.receipts import make_once
from tfspatial.corpus.request import File, Request
from tfspatial.corpus.rows import Row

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
    cues: Cues | None = None,
    force: bool = False,
    scheduler: str | None = None,
    reporter: Reporter | None = None,
) -> list[Outcome]:
    """Run `job` on each recording of some folders or manifests.

    Args:
        job: A `functools.partial` of a function such as `enhance_files`, with its options. It
            is called as `job(inputs, output, force=..., reporter=...)`. A manifest's part,
            region and id reach it as `reading`, `region` and `file_id`, if it has those keywords.
        sources: Folders, in which each sound file or take is a recording, and manifests.
        output: The folder to write into.
        suffix: Of the outputs. For `separate_files`, whose outputs are folders, `".tracks"`.
        cues: For a job whose `region` is `None`: fields of a `Region`, for rows that lack them.
        force: Do everything again, and replace files that this job did not write.
        scheduler: The address of a Dask scheduler whose workers see the same paths.
        reporter: Hears each item's remarks, and the progress.
    """
    reporter, folder = reporter or Reporter(), Path(output)
    items = list_items([Path(source) for source in sources], folder, suffix, reporter)
    items = checked_items(items, job, reporter)
    clear_partials(folder)
    run = functools.partial(_process, job, cues or {}, folder.absolute(), force)
    outcomes = {}
    reporter.progress("recordings", 0, len(items))
    for outcome in _on_cluster(run, items, scheduler) if scheduler else map(run, items):
        outcomes[outcome.item] = outcome
        for line in outcome.notes:
            reporter.note(f"{outcome.item.name}: {line}")
        reporter.progress("recordings", len(outcomes), len(items))
    done = [outcomes[item] for item in items]
    if suffix in SUFFIXES:
        done += _write_manifests(done, folder.absolute(), force, reporter)
    return done


def _process(
    job: functools.partial[Any], cues: Cues, folder: Path, force: bool, item: Item
) -> Outcome:
    if item.row.error:
        return Outcome(item, error=item.row.error)
    notes = Notes()
    try:
        own = job_for(item, job, cues)
        made = make_once(
            lambda path, force: own(item.inputs, path, force=force, reporter=notes),
            Request.of(own, item.inputs, item.row.part),
            job.func,
            folder,
            item.name,
            force=force,
            reporter=notes,
        )
    except Exception as error:  # one bad recording must not end a corpus
        return Outcome(item, error=describe(error), notes=notes.lines)
    return Outcome(item, skipped=not made, notes=notes.lines)


def _write_manifests(
    outcomes: Sequence[Outcome], folder: Path, force: bool, reporter: Reporter
) -> Iterator[Outcome]:
    """List the outputs of a Kaldi or Lhotse manifest in one like it. Yields the failures."""
    listed: dict[Item, dict[str, Path]] = defaultdict(dict)
    for item in (outcome.item for outcome in outcomes if not outcome.error):
        name = item.prefix / item.source.name
        listing = replace(item, row=Row((item.source,)), name=name)
        key = item.row.id or as_field(str(item.name.with_suffix("")))
        listed[listing][key] = folder / item.name
    for listing, files in listed.items():
        try:
            _write_manifest(listing, files, folder, force, reporter)
        except (InputError, OSError) as error:
            yield Outcome(listing, error=describe(error))


def _write_manifest(
    listing: Item, files: Mapping[str, Path], folder: Path, force: bool, reporter: Reporter
) -> None:
    kind = manifest.kind_of(listing.source)
    if listing.source.is_dir() or not kind or not (write := kind.write):
        return
    if (folder / listing.name).resolve() == listing.source.resolve():
        raise InputError(f"{listing.source} is also the input: choose another folder")
    state = repr([(name, File.at(path)) for name, path in files.items()])
    options = {"files": hashlib.sha256(state.encode()).hexdigest()}
    request = Request("manifest", options, [File.at(listing.source)], [])
    make_once(
        lambda path, _: write(path, files),
        request,
        write,
        folder,
        listing.name,
        force=force,
        reporter=reporter,
    )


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
