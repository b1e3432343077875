"""A corpus's job, with what each row adds to it: a part, a region, channels and an id."""

import functools
import inspect
import os
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from tfspatial.audio.options import ReadOptions
from tfspatial.core.errors import InputError
from tfspatial.core.reporting import Reporter
from tfspatial.core.rttm import read_rttm
from tfspatial.corpus.items import Item
from tfspatial.extraction.region import Region

Cues = Mapping[str, float | None]


def _takes(job: functools.partial[Any], keyword: str) -> bool:
    return keyword in inspect.signature(job.func).parameters


def _takes_region(job: functools.partial[Any]) -> bool:
    parameter = inspect.signature(job).parameters.get("region")
    return parameter is not None and (
        isinstance(parameter.default, Region) or parameter.default in (None, parameter.empty)
    )


def checked_items(items: list[Item], job: functools.partial[Any], reporter: Reporter) -> list[Item]:
    """Refuse a job that suits no row, and give an error to each that the job's RTTM lacks."""
    cues = sorted({name for item in items for name, _ in item.row.cues})
    if cues and not _takes_region(job):
        reporter.note(f"ignored {' and '.join(cues)}: only extract takes a region")
    elif _takes_region(job) and not job.keywords.get("region") and "azimuth_deg" not in cues:
        raise InputError("the direction is missing: give --azimuth, or a column azimuth_deg")

    kind = "turns" if _takes(job, "turns") else "segments"
    if (segments := job.keywords.get(kind)) is None:
        return items
    if not isinstance(segments, str | os.PathLike):
        if len(items) > 1:
            raise InputError(f"those {kind} are of one recording: give an RTTM with file ids")
        return items
    known, uses = read_rttm(segments), Counter(item.file_id for item in items)

    def checked(item: Item) -> Item:
        if item.file_id not in known:
            error = f"{segments} has no {kind} of {item.file_id}: add them, or check the file ids"
        elif uses[item.file_id] > 1:
            error = f"several recordings are called {item.file_id}: give ids in a manifest"
        else:
            return item
        return replace(item, row=replace(item.row, error=item.row.error or error))

    return list(map(checked, items))


def job_for(item: Item, job: functools.partial[Any], cues: Cues) -> functools.partial[Any]:
    """`job` with the keywords for this item. `cues` fill in a region that `job` lacks."""
    row, given = item.row, job.keywords
    own: dict[str, Any] = {}
    if row.part:
        reading = given.get("reading") or ReadOptions()
        own["reading"] = replace(reading, start_s=row.part[0], end_s=row.part[1])
    if row.channels:
        wanted = given.get("channels") or range(len(row.channels))
        if not all(0 <= k < len(row.channels) for k in wanted):
            raise InputError(f"it has {len(row.channels)} channels: choose among those")
        own["channels"] = [row.channels[k] for k in wanted]
    for keyword in own:
        if not _takes(job, keyword):
            raise InputError(f"its row picks a part or channels: give the job a keyword {keyword}")
    if _takes_region(job):
        fields: dict[str, Any] = {**(vars(given["region"]) if given.get("region") else cues)}
        fields.update(row.cues)
        if fields.get("azimuth_deg") is None:
            raise InputError("its row has no azimuth: fill it in, or give --azimuth")
        own["region"] = Region(**fields)
    if row.synchronous and _takes(job, "sync") and not given.get("offsets"):
        own["sync"] = False
    if _takes(job, "file_id") and item.file_id != item.default_id:
        own["file_id"] = item.file_id
    return functools.partial(job, **own)
