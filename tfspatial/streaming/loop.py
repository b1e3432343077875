"""The block step's loop over a stream."""

import mmap
from collections.abc import Callable, Generator
from typing import Any

import numpy as np
import tensorflow as tf

from tfspatial.core.blocks import CHUNK, SampleQueue
from tfspatial.core.reporting import Reporter, clock
from tfspatial.layers.base import Tensor
from tfspatial.layers.channels.screen import Verdict
from tfspatial.streaming.step import BlockStep, Carried

_FAULTS = {
    Verdict.SILENT: "is silent",
    Verdict.HISS: "holds only noise",
    Verdict.DROPOUT: "drops out",
    Verdict.DUPLICATE: "repeats another channel",
    Verdict.CLIPPED: "is clipped",
}


class Verdicts:
    """For how many samples each channel had each `Verdict`."""

    def __init__(self, names: list[str]) -> None:
        self.names, self.counts = names, np.zeros((len(names), len(Verdict)), int)

    def add(self, counts: np.ndarray) -> None:
        """Those of a block. In silence no channel is usable, and none is at fault."""
        self.counts += counts * counts[:, Verdict.USABLE].any()

    def report(self, total: int, sample_rate: int, reporter: Reporter) -> None:
        """Name the channels that were left out of the `total` samples."""
        names, counts = self.names, self.counts
        surplus = counts[:, Verdict.SURPLUS].sum() / max(counts[0].sum(), 1)
        if (used := round(len(names) - surplus)) < len(names):
            reporter.note(f"of {len(names)} channels, each block used about {used} that heard best")
        for channel, samples in enumerate(counts.tolist()):
            if not (
                faults := {verdict: samples[verdict] for verdict in _FAULTS if samples[verdict]}
            ):
                continue
            if len(faults) > 1 and set(faults) <= {Verdict.SILENT, Verdict.DROPOUT}:
                faults = {Verdict.DROPOUT: sum(faults.values())}
            lost = sum(faults.values())
            span = f" for {clock(lost / sample_rate)}" if lost < total else ""
            reporter.note(
                f"{names[channel]} {' or '.join(map(_FAULTS.__getitem__, faults))}: left out{span}"
            )


class _Windows:
    """A window that slides over a queue in one buffer, so that wide input is held only once.

    The buffer starts on a page: TensorFlow can share only memory that is aligned.
    """

    def __init__(self, queue: SampleQueue, samples: int, mics: int) -> None:
        self.flat = np.frombuffer(mmap.mmap(-1, 4 * samples * mics), np.float32)
        self.queue, self.buffer, self.held = queue, self.flat.reshape(samples, mics), 0

    def filled(self) -> Tensor:
        while len(chunk := self.queue.take(min(len(self.buffer) - self.held, CHUNK))):
            self.buffer[self.held : self.held + len(chunk)] = chunk
            self.held += len(chunk)
        return tf.experimental.dlpack.from_dlpack(self.buffer[: self.held].__dlpack__())

    def advance(self, samples: int) -> None:
        left = self.buffer[samples : self.held].ravel()
        self.flat[: len(left)] = left
        self.held -= samples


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
    verdicts = Verdicts(names)
    windows = _Windows(queue, step.window, len(names))
    while len(window := windows.filled()):
        reporter.progress(stage, (queue.taken - len(window)) / step.sample_rate, seconds)
        speech, counts, state = run(window, state, len(window) < step.window)
        yield speech.numpy()
        windows.advance(len(speech))
        verdicts.add(counts.numpy())
    verdicts.report(queue.taken, step.sample_rate, reporter)
    return state.carried
