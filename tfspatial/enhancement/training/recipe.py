"""What `tfspatial train enhancer` does."""

import functools
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tfspatial.core.model_file import check_model_file, load_model
from tfspatial.enhancement.options import Part
from tfspatial.enhancement.training import rooms
from tfspatial.enhancement.training.scenes import SceneSource
from tfspatial.training.recipe import Recipe, digest, held_out
from tfspatial.training.run import Run
from tfspatial.training.schedule import Schedule

SHIPPED = "enhancer"  # as `start`


@dataclass(frozen=True, kw_only=True)
class EnhancerRecipe(Recipe):
    """See `tfspatial train --help` for the fields."""

    network = "enhancer"
    part: Part
    start: str = SHIPPED
    anew: bool
    responses: Path | None = None
    rooms: int = 200
    scenes: int = 1000
    schedule: Schedule

    def content(self) -> dict[str, str]:
        found = super().content()
        if self.start != SHIPPED:
            found["start"] = digest([check_model_file(self.start)])
        if self.responses:
            found["responses"] = digest(*rooms.measured_files(self.responses))
        return found

    def train(self, run: Run) -> None:
        noises, voices = self.noises(), self.split_voices(run.reporter)
        measured = rooms.read_measured(self.responses) if self.responses else []

        import keras

        from tfspatial.enhancement.training.fit import MaskTraining
        from tfspatial.enhancement.weighted import build_weighted

        run.start_devices()
        keras.utils.set_random_seed(self.seed)
        enhancer = build_weighted(model=None if self.start == SHIPPED else load_model(self.start))
        training = MaskTraining(enhancer, self.part)

        def room(index: int) -> np.ndarray:
            return rooms.PlacementRanges().draw(np.random.default_rng([self.seed, 0, index]))

        simulated = run.cached("rooms", self.rooms, room)
        kept = held_out(self.rooms)
        sources = (
            SceneSource(voices[0], noises, simulated[kept:] or simulated, measured),
            SceneSource(voices[1], noises, simulated[:kept], measured),
        )

        def example(split: int, index: int) -> np.ndarray:
            rng = np.random.default_rng([self.seed, 1 + split, index])
            return training.example(sources[split], rng)

        examples = (
            run.cached("training", self.scenes, functools.partial(example, 0)),
            run.cached("validation", held_out(self.scenes), functools.partial(example, 1)),
        )
        task = training.task(examples, self.schedule.clip_s, self.seed, run.precision, self.anew)
        run.fit(task, self.schedule)
