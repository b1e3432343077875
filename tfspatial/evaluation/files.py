"""Score sound files against their references."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tfspatial.audio.reader import SUFFIXES
from tfspatial.audio.recording import Recording
from tfspatial.core.atomic import scratch_folder
from tfspatial.core.errors import InputError, describe
from tfspatial.core.reporting import Reporter
from tfspatial.evaluation import pairing
from tfspatial.evaluation.alignment import Signal
from tfspatial.evaluation.metrics import score_signals
from tfspatial.evaluation.tables import Row, Scores, means


@dataclass(frozen=True)
class ScoreOptions:
    """The metrics' names, and the channels to use of the estimate, reference and input."""

    metrics: Sequence[str]
    channels: Sequence[int] | None = None
    reference_channel: int | None = None
    input_channel: int = 0


def score_files(
    estimates: Sequence[pairing.Estimate],
    references: Sequence[Path],
    inputs: Sequence[Path],
    options: ScoreOptions,
    reporter: Reporter,
) -> Scores:
    """One row for each channel of each estimate, with the gains over `inputs` if there are any.

    A pair that fails, and a reference with no estimate, get a row without scores.
    """
    truths = pairing.partners(estimates, references, SUFFIXES, "reference")
    befores = pairing.partners(estimates, inputs, SUFFIXES, "input") if inputs else None
    gains = [f"{name}_gain" for name in options.metrics if inputs]
    blank = dict.fromkeys(["estimate", "channel", "reference", *options.metrics, *gains, "delay_s"])
    rows: list[Row] = []
    failures: list[str] = []
    for done, (estimate, found) in enumerate(zip(estimates, truths, strict=True)):
        reporter.progress("scoring", done, len(estimates))
        named = {"estimate": str(estimate.path), "reference": str(found[0]) if found else None}
        scores: list[Row] = [{}]
        try:
            truth = pairing.only_partner(estimate, found, "reference")
            pair = Recording.open(estimate.path, options.channels), _reference(truth, options)
            rate = min(recording.sample_rate for recording in pair)
            scores = _scores(*pair, rate, options.metrics, reporter)
            if befores:
                path = pairing.only_partner(estimate, befores[done], "input")
                unprocessed = Recording.open(path, [options.input_channel])
                (before,) = _scores(unprocessed, pair[1], rate, options.metrics, reporter)
                scores = [{**row, **_gains(row, before, options.metrics)} for row in scores]
        except Exception as error:  # one bad pair must not end a corpus
            failures.append(describe(error))
        rows += [{**blank, **named, **row} for row in scores]

    if references[0].is_dir() and pairing.is_whole_corpus(estimates):
        used = {path for found in truths for path in found}
        for path in pairing.files_in(references[0], SUFFIXES):
            if path not in used:
                reporter.note(f"{path} has no estimate")
                rows.append({**blank, "reference": str(path)})
    return Scores(rows, means(rows), failures)


def _reference(path: Path, options: ScoreOptions) -> Recording:
    picked = None if options.reference_channel is None else [options.reference_channel]
    if len((reference := Recording.open(path, picked)).channel_names) > 1:
        raise InputError(f"{path} has several channels: pick one with --reference-channel")
    return reference


def _scores(
    estimate: Recording, reference: Recording, rate: int, names: Sequence[str], reporter: Reporter
) -> list[Row]:
    with scratch_folder() as scratch:
        (clean,) = _stored(reference, rate, scratch / "reference", reporter)
        estimated = _stored(estimate, rate, scratch / "estimate", reporter)
        return [
            {"channel": channel, **score_signals(signal, clean, rate, names)}
            for channel, signal in zip(estimate.devices[0].channels, estimated, strict=True)
        ]


def _stored(recording: Recording, rate: int, stem: Path, reporter: Reporter) -> list[Signal]:
    """Each channel in a file of its own, since every score passes over it."""
    paths = [stem.with_suffix(f".{k}") for k in range(len(recording.channel_names))]
    with contextlib.ExitStack() as stack:
        files = [stack.enter_context(path.open("wb")) for path in paths]
        for chunk in recording.devices[0].chunks(rate, reporter):
            for file, channel in zip(files, chunk.T, strict=True):
                file.write(channel.astype("float32").tobytes())
    return [Signal.stored(path) for path in paths]


def _gains(after: Row, before: Row, names: Sequence[str]) -> Row:
    pairs = ((name, after[name], before[name]) for name in names)
    return {
        f"{k}_gain": a - b for k, a, b in pairs if isinstance(a, float) and isinstance(b, float)
    }
