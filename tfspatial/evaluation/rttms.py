"""Score RTTM files, each of one recording or of many, against their references."""

import functools
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from tfspatial.core.errors import InputError, describe
from tfspatial.core.reporting import Reporter
from tfspatial.core.rttm import as_field, read_rttm, read_uem
from tfspatial.core.turns import Turn
from tfspatial.evaluation import der, pairing
from tfspatial.evaluation.tables import Row, Scores

SUFFIXES = (".rttm",)
Spans = list[tuple[float, float]]
Reader = Callable[[Path], dict[str, list[Turn]]]


class _Truth(NamedTuple):
    """One recording in one reference file."""

    path: Path
    id: str


class _Pair(NamedTuple):
    estimate: pairing.Estimate | None
    id: str  # in the estimate, which may differ from the reference's
    truth: _Truth


def read_uems(source: Path) -> dict[str, Spans]:
    """The stretches in a UEM file, or in a folder of them."""
    spans: dict[str, Spans] = defaultdict(list)
    for path in pairing.files_in(source, [".uem"]):
        for name, found in read_uem(path).items():
            spans[name] += found
    return dict(spans)


def score_rttms(
    estimates: Sequence[pairing.Estimate],
    references: Sequence[Path],
    *,
    collar_s: float,
    skip_overlap: bool,
    uem: Mapping[str, Spans] | None,
    reporter: Reporter,
) -> Scores:
    """One row for each recording, and their errors pooled over time.

    A recording with no estimate, or with one that cannot be read, counts as missed.
    """
    der.check_collar(collar_s)
    failures: list[str] = []

    @functools.cache
    def read(path: Path) -> dict[str, list[Turn]]:
        """An empty file is one recording without speech. One that fails is none."""
        try:
            return read_rttm(path) or {as_field(path.stem): []}
        except (InputError, OSError) as error:
            failures.append(describe(error))
            return {}

    files = [path for given in references for path in pairing.files_in(given, SUFFIXES)]
    truths = [_Truth(path, name) for path in dict.fromkeys(files) for name in read(path)]
    pairs = list(_pairs(estimates, references, truths, read, failures))
    if pairs or not failures or pairing.is_whole_corpus(estimates):
        pairs += _missed(estimates, references, pairs, truths, reporter)

    rows: list[Row] = []
    errors, unscored = [], []
    for done, (estimate, name, truth) in enumerate(pairs):
        reporter.progress("scoring", done, len(pairs))
        spans = None if uem is None else uem.get(truth.id) or uem.get(name)
        if uem is not None and not spans:
            unscored.append(truth.id)
            continue
        if not estimate:
            reporter.note(
                f"{truth.id} in {truth.path} has no estimate: its speech counts as missed"
            )
        found = read(estimate.path)[name] if estimate else []
        errors.append(
            der.errors_s(found, read(truth.path)[truth.id], collar_s, skip_overlap, spans)
        )
        named = {"estimate": estimate and str(estimate.path), "recording": truth.id}
        rows.append({**named, "reference": str(truth.path), **der.pooled(errors[-1:])})
    if unscored and not rows:
        raise InputError(f"the UEM names no recording such as {unscored[0]}: check its file ids")
    if unscored:
        reporter.note(f"not in the UEM, and so not scored: {', '.join(dict.fromkeys(unscored))}")
    return Scores(rows, {"estimate": "pooled", **der.pooled(errors)}, failures)


def _pairs(
    estimates: Sequence[pairing.Estimate],
    references: Sequence[Path],
    truths: Sequence[_Truth],
    read: Reader,
    failures: list[str],
) -> Iterator[_Pair]:
    """Pair the files, and then their ids. Where no file goes by its name, the ids alone decide."""
    by_id = defaultdict(list)
    for truth in truths:
        by_id[truth.id].append(truth)
    partners = pairing.partners(estimates, references, SUFFIXES, "reference")
    shared = Counter(path for found in partners for path in found)
    ids = {name for estimate in estimates for name in read(estimate.path)}
    for estimate, found in zip(estimates, partners, strict=True):
        own = read(estimate.path)
        if len(found) == 1 and not read(found[0]):
            continue  # already a failure
        if len(found) == 1 and len(own) == 1 and len(true := read(found[0])) == 1:
            # Files of one recording each are paired whatever its id, unless a folder of
            # recordings meets a reference that is plainly for another of them.
            (name,), (true_name,) = own, true
            if not (shared[found[0]] > 1 and estimate.source.is_dir() and true_name in ids):
                yield _Pair(estimate, name, _Truth(found[0], true_name))
                continue
        for name, turns in own.items():
            # A reference that another estimate is named after is not free for this one.
            like = [t for t in by_id[name] if (t.path in found if found else t.path not in shared)]
            if len(like) == 1:
                yield _Pair(estimate, name, like[0])
            elif turns or like:
                failures.append(
                    f"{estimate.path} has the recording {name}, which {len(like)} references "
                    "have: check the file ids"
                )


def _missed(
    estimates: Sequence[pairing.Estimate],
    references: Sequence[Path],
    pairs: Sequence[_Pair],
    truths: Sequence[_Truth],
    reporter: Reporter,
) -> list[_Pair]:
    """The recordings without an estimate. Each of several rival systems misses its own."""
    if not pairing.is_whole_corpus(estimates) and len(pairs) == 1:
        truth, stem = pairs[0].truth, estimates[0].path.stem
        alone = all(other == truth or other.path != truth.path for other in truths)
        # One file that is named after its recording asks for that recording's score.
        if len(truths) > 1 and ((alone and stem == truth.path.stem) or as_field(stem) == truth.id):
            reporter.note(
                f"scored only {truth.id}, of the {len(truths)} recordings in the reference"
            )
            return []
    # A system is a folder, a file of many recordings, or the files of one each that lie together.
    by_source, sizes = defaultdict(set), Counter(pair.estimate for pair in pairs)
    for estimate, _, truth in pairs:
        if estimate:
            whole = estimate.source.is_dir() or sizes[estimate] > 1
            by_source[estimate.source if whole else estimate.path.parent].add(truth)
    covered = {pair.truth for pair in pairs}
    rivals = len(covered) < sum(map(len, by_source.values()))
    systems = by_source.values() if rivals and len(references) == 1 else [covered]
    return [_Pair(None, t.id, t) for system in systems for t in truths if t not in system]
