"""The block step's loop over a stream."""

from collections import Counter
from collections.abc import Callable, Generator
from typing import Any

import numpy as np

from tfspatial.core.blocks import SampleQueue
from tfspatial.core.reporting import Reporter, clock
from tfspatial.layers.screen import Verdict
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
    left_out: Counter[tuple[int, int]] = Counter()
    fewest = len(names)
    while len(window := queue.peek(step.window)):
        reporter.progress(stage, queue.taken / step.sample_rate, seconds)
        speech, verdicts, state = run(window, state)
        yield speech.numpy()
        length = len(queue.take(len(speech)))
        verdicts = verdicts.numpy().tolist()
        fewest = min(fewest, len(names) - verdicts.count(Verdict.SURPLUS))
        if Verdict.USABLE in verdicts:
            left_out.update({(k, verdict): length for k, verdict in enumerate(verdicts) if verdict})
    if surplus := [key for key in left_out if key[1] == Verdict.SURPLUS]:
        reporter.note(
            f"of {len(names)} channels, each block used the {fewest} or more that heard best"
        )
    for key in surplus:
        del left_out[key]
    for channel in sorted({channel for channel, _ in left_out}):
        faults = {Verdict(v): n for (k, v), n in left_out.items() if k == channel}
        if len(faults) > 1 and set(faults) <= {Verdict.SILENT, Verdict.DROPOUT}:
            faults = {Verdict.DROPOUT: sum(faults.values())}
        lost = sum(faults.values())
        span = f" for {clock(lost / step.sample_rate)}" if lost < queue.taken else ""
        reporter.note(
            f"{names[channel]} {' or '.join(map(_FAULTS.__getitem__, faults))}: left out{span}"
        )
    return state.carried
