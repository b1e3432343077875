"""The block step's loop over a stream."""

from collections.abc import Callable, Generator
from typing import Any

import numpy as np

from tfspatial.core.blocks import SampleQueue
from tfspatial.core.reporting import Reporter, clock
from tfspatial.layers.channels.screen import Verdict
from tfspatial.streaming.step import BlockStep, Carried

_FAULTS = {
    Verdict.SILENT: "is silent",
    Verdict.HISS: "holds only noise",
    Verdict.DROPOUT: "drops out",
    Verdict.DUPLICATE: "repeats another channel",
    Verdict.CLIPPED: "is clipped",
}


def stream(
    queue: SampleQueue,
    step: BlockStep,
    run: Callable[..., Any],
    carried: Carried,
    names: list[str],
    stage: str,
    seconds: float | None,
    reporter: Reporter,
) -> Generator[np.ndarray, None, Carried]:
    """Yield the speech of `run`, which is `step` or its graph; then name the channels left out.

    Returns what the last block carried.
    """
    state = step.start(carried)
    counts = np.zeros((len(names), len(Verdict)), int)
    while len(window := queue.peek(step.window)):
        reporter.progress(stage, queue.taken / step.sample_rate, seconds)
        speech, verdicts, state = run(window, state, len(window) < step.window)
        yield speech.numpy()
        queue.take(len(speech))
        counts += verdicts.numpy()
    if surplus := counts[:, Verdict.SURPLUS].sum():
        used = round(len(names) - surplus / counts[0].sum())
        reporter.note(f"of {len(names)} channels, each block used about {used} that heard best")
    for channel, samples in enumerate(counts.tolist()):
        if not (faults := {verdict: samples[verdict] for verdict in _FAULTS if samples[verdict]}):
            continue
        if len(faults) > 1 and set(faults) <= {Verdict.SILENT, Verdict.DROPOUT}:
            faults = {Verdict.DROPOUT: sum(faults.values())}
        lost = sum(faults.values())
        span = f" for {clock(lost / step.sample_rate)}" if lost < queue.taken else ""
        reporter.note(
            f"{names[channel]} {' or '.join(map(_FAULTS.__getitem__, faults))}: left out{span}"
        )
    return state.carried
