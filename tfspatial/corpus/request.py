"""What an output is made from: files, known by their content, and a job's options."""

import ast
import functools
import hashlib
import inspect
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from tfspatial.core import bundle
from tfspatial.enhancement.options import DMLOptions

_A_FILE = "file"  # in place of an option's path: the file's content is what counts
# The default `DMLOptions` as earlier receipts spell them, which those of every method hold.
_EARLIER_DML = (
    "DMLOptions(epochs=2000, learning_rate=None, start='percentile', floor_db=None, bounded=False)"
)


class File(NamedTuple):
    """A file or a bundle, as it was. The receipts of version 0.1 have no digest."""

    path: str
    size: int = -1
    mtime_ns: int = 0
    digest: str | None = None

    @classmethod
    def at(cls, path: Path) -> File:
        """As it is now, without reading it."""
        if not path.exists():
            return cls(str(path.resolve()))
        found = [file.stat() for file in bundle.members(path) or [path]]
        size, mtime_ns = sum(x.st_size for x in found), sum(x.st_mtime_ns for x in found)
        return cls(str(path.resolve()), size, mtime_ns)

    def hashed(self, known: Sequence[File] = ()) -> File:
        """With its digest, which is taken from `known` if the file has not been touched since."""
        digest = next((file.digest for file in known if file[:3] == self[:3]), None)
        return self._replace(digest=digest or _digest(self))

    def is_now(self, other: File) -> bool:
        """Whether `other`, which is on the disk, has the content that this had."""
        if self[:3] == other[:3] or self.size != other.size:
            return self.size == other.size
        if digest := self.digest or (File.at(Path(self.path)) == self and _digest(self)):
            return digest == _digest(other)
        return self.mtime_ns == other.mtime_ns  # all that is left to know a moved file by


@functools.lru_cache(maxsize=256)  # many rows may be parts of one long file
def _digest(file: File) -> str | None:
    if files := bundle.members(path := Path(file.path)):
        return hashlib.sha256("".join(map(bundle.digest, files)).encode()).hexdigest()
    return bundle.digest(path) if path.is_file() else None


class Request(NamedTuple):
    """A job on a recording.

    Attributes:
        job: The function's name, and its positional arguments.
        options: The `repr` of each keyword that differs from its default.
        inputs: The recording's files.
        others: The files that options name.
        part: The start and end that are used.
    """

    job: str
    options: dict[str, str]
    inputs: list[File]
    others: list[File]
    part: Sequence[float | None] | None = None

    @classmethod
    def of(
        cls,
        job: functools.partial[Any],
        inputs: Sequence[Path],
        part: Sequence[float | None] | None = None,
    ) -> Request:
        """That of `job` on `inputs`, as they are now."""
        paths = {key: value for key, value in job.keywords.items() if isinstance(value, Path)}
        options = {key: _A_FILE if key in paths else repr(x) for key, x in job.keywords.items()}
        files = ([File.at(path) for path in group] for group in (inputs, paths.values()))
        name = job.func.__name__ + repr(job.args)
        return cls(name, _unless_default(options, job.func), next(files), next(files), part)

    @classmethod
    def from_json(cls, stored: Any, function: Callable[..., Any]) -> Request:
        """Read one from a receipt. `function` has the defaults, which version 0.1 spelt out."""
        if isinstance(stored, list):
            job, options, inputs, others, part = stored
            options = _respelt(options)
            return cls(job, options, [File(*x) for x in inputs], [File(*x) for x in others], part)
        name, arguments, keywords = stored["job"]
        options, files = _respelt(_parsed(keywords)), [File(*x) for x in stored["inputs"]]
        count = len(files) - list(options.values()).count(_A_FILE)
        return cls(
            name + arguments, _unless_default(options, function), files[:count], files[count:]
        )

    def hashed(self, earlier: Request | None) -> Request:
        """With the digests of its files."""
        known = [*earlier.inputs, *earlier.others] if earlier else []
        inputs, others = ([x.hashed(known) for x in files] for files in (self.inputs, self.others))
        return self._replace(inputs=inputs, others=others)

    def is_repeated_by(self, now: Request) -> bool:
        """Whether `now` asks for the same, wherever its files lie."""
        before, after = [*self.inputs, *self.others], [*now.inputs, *now.others]
        same = (self.job, self.options, len(before)) == (now.job, now.options, len(after))
        return same and all(map(File.is_now, before, after, strict=True))

    def has_recording_of(self, now: Request) -> bool:
        """Whether `now` is of this recording: edited, moved, cut anew, or with other devices."""
        shared = sum(any(a.path == b.path or a.is_now(b) for b in now.inputs) for a in self.inputs)
        starts, ends = zip(*(part or (0, None) for part in (self.part, now.part)), strict=True)
        overlap = all(end is None or max(starts) < end for end in ends)
        return overlap and shared >= min(len(self.inputs), len(now.inputs))


def _respelt(options: Mapping[str, str]) -> dict[str, str]:
    return {key: text.replace(_EARLIER_DML, repr(DMLOptions())) for key, text in options.items()}


def _unless_default(options: Mapping[str, str], function: Callable[..., Any]) -> dict[str, str]:
    parameters = inspect.signature(function).parameters
    defaults = {key: repr(parameter.default) for key, parameter in parameters.items()}
    return {key: text for key, text in options.items() if text != defaults.get(key)}


def _parsed(keywords: str) -> dict[str, str]:
    """Split the `repr` of a list of names and values. Nothing in it is evaluated."""
    try:
        tree: Any = ast.parse(keywords, mode="eval").body
    except SyntaxError:  # such as a function's, which no two runs share
        return {"": keywords}
    texts = {x.elts[0].value: ast.get_source_segment(keywords, x.elts[1]) or "" for x in tree.elts}
    return {key: _A_FILE if text.startswith("PosixPath(") else text for key, text in texts.items()}
