"""The recordings in a folder: each sound file, or each take with a file for each channel."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from tfspatial.audio.reader import RAW_SUFFIXES, SUFFIXES, AudioFile, is_sound
from tfspatial.core.errors import InputError
from tfspatial.core.folders import is_hidden, walk
from tfspatial.core.reporting import Reporter
from tfspatial.corpus.receipts import RECEIPTS, has_receipt
from tfspatial.corpus.rows import Row

# How the stems of a take's files end. CHiME's and AMI's ways leave no doubt.
_SURE = re.compile(r"(?P<take>.+)\.(?:CH|(?P<device>Array\d+|Headset|Lapel)-)(?P<number>\d{1,2})")
# These could also be chapters or separate tests, so they count only in files of one length.
_LIKELY = re.compile(
    r"(?:(?P<take>.+)[._ -])?(?:ch|chan|channel|mic|tr)[_ -]?(?P<number>\d{1,2})", re.IGNORECASE
)
_ONE_LENGTH_S = 0.01
_EXAMPLES = 3  # of the files of one suffix that were passed over


def read(folder: Path, output: Path, reporter: Reporter) -> list[Row]:
    """Rows named by their paths within `folder`. `reporter` hears of all that is passed over."""
    if output.exists() and output.samefile(folder):
        raise InputError(f"{output} is also the input: choose another folder")
    own_output = output.resolve()

    def skip(path: Path) -> bool:
        """Our own files, and what macOS and Git keep beside the user's."""
        private = path.name.startswith((RECEIPTS, "._")) or path.name in (".DS_Store", ".git")
        return private or (os.path.isdir(path) and path.resolve() == own_output)

    sounds, passed = [], defaultdict(list)
    for path in sorted(walk(folder, skip)):
        name, suffix = path.relative_to(folder), path.suffix.lower()
        inner = [folder / parent for parent in name.parents[:-1]]
        named_as_sound = suffix in SUFFIXES or suffix in RAW_SUFFIXES
        if any(map(is_hidden, (path, *inner))):
            cause = "hidden"
        elif any(has_receipt(root, path.relative_to(root)) for root in inner):
            cause = "outputs of an earlier run"
        elif named_as_sound or not os.access(path, os.R_OK) or is_sound(path):
            sounds.append(path)  # one that cannot be opened then fails by name
            continue
        else:
            cause = "no sound that can be read"
        passed[cause, suffix].append(str(name))
    for (cause, _), names in passed.items():
        more = f" and {len(names) - _EXAMPLES} more" if len(names) > _EXAMPLES else ""
        reporter.note(f"{folder}: passed over {', '.join(names[:_EXAMPLES])}{more}: {cause}")
    return _takes(sounds, folder, reporter)


def _takes(paths: Sequence[Path], folder: Path, reporter: Reporter) -> list[Row]:
    groups: dict[tuple[Path, str, str, str], dict[Path, int]] = defaultdict(dict)
    for path in paths:
        if found := _SURE.fullmatch(path.stem) or _LIKELY.fullmatch(path.stem):
            take = path.parent / (found["take"] or path.parent.resolve().name)
            prefix, device = path.stem[: found.start("number")], found.groupdict().get("device")
            groups[take, device or "", prefix, path.suffix][path] = int(found["number"])
    groups = {key: files for key, files in groups.items() if _is_take(files)}
    devices = Counter(take for take, *_ in groups)
    rows = {path: Row((path,), str(path.relative_to(folder))) for path in paths}
    for (take, device, _, suffix), files in groups.items():
        inputs = tuple(sorted(files, key=files.__getitem__))
        for path in inputs:
            del rows[path]
        stem = f"{take.name}.{device}" if device and devices[take] > 1 else take.name
        name = take.with_name(stem + suffix).relative_to(folder)
        rows[inputs[0]] = Row(inputs, str(name), take.name, synchronous=_are_sure(inputs))
    if groups:
        example = ", ".join(path.name for path in next(iter(groups.values())))
        reporter.note(f"{folder}: files such as {example} are the channels of one take")
    return [rows[path] for path in sorted(rows)]


def _are_sure(paths: Iterable[Path]) -> bool:
    return all(_SURE.fullmatch(path.stem) for path in paths)


def _is_take(numbers: dict[Path, int]) -> bool:
    if not 1 < len(numbers) == len(set(numbers.values())):
        return False
    if _are_sure(numbers):
        return True
    try:
        files = [AudioFile.open(path) for path in numbers]
        seconds = [(f.declared or sum(map(len, f.chunks()))) / f.sample_rate for f in files]
    except InputError:
        return False
    return max(seconds) - min(seconds) <= _ONE_LENGTH_S
