"""Batches of clips from examples on the disk."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from tfspatial.simulation.ranges import any_of


def clip_batches(
    paths: Sequence[Path],
    frames: int,
    seed: int,
    taken_apart: Callable[[np.ndarray], tuple[Any, np.ndarray]],
    size: int,
    steps: Iterable[int],
    shard: tuple[int, int],
) -> Iterator[tuple[Any, np.ndarray]]:
    """Cut along the first axis. `taken_apart` makes a batch of them into inputs and a target."""
    shape = np.load(paths[0], "r").shape[1:]
    for step in steps:
        own = np.array_split(np.arange(size), shard[1])[shard[0]]
        batch = np.zeros((len(own), frames, *shape), "float32")
        for row, k in zip(batch, own.tolist(), strict=True):
            rng = np.random.default_rng([seed, step, k])
            example = np.load(any_of(paths, rng), "r")
            clip = example[rng.integers(max(len(example) - frames, 0) + 1) :][:frames]
            row[: len(clip)] = clip  # the zeros after a short one cost nothing in the loss
        yield taken_apart(batch)
