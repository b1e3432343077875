"""What `tfspatial train enhancer` does."""

import functools
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from tfspatial.audio.reader import audio_files
from tfspatial.core.model_file import check_model_file, load_model
from tfspatial.enhancement.options import Part
from tfspatial.enhancement.training import rooms, targets
from tfspatial.enhancement.training.noises import varied_noise
from tfspatial.enhancement.training.ranges import FILTER_NOISE, FILTER_SCENES
from tfspatial.enhancement.training.scenes import SceneSource
from tfspatial.simulation import voices
from tfspatial.training.recipe import Recipe, digest, held_out
from tfspatial.training.run import Run
from tfspatial.training.schedule import Schedule

SHIPPED = "enhancer"  # as `start`
_MOST_NOISES, _NOISE_SAMPLES = 1500, 1 << 17


@dataclass(frozen=True, kw_only=True)
class EnhancerRecipe(Recipe):
    """See `tfspatial train --help` for the fields."""

    network = "enhancer"
    part: Part
    start: str = SHIPPED
    anew: bool
    light: bool = False
    events: Path | None = None
    responses: Path | None = None
    rooms: int = 200
    scenes: int = 1000
    schedule: Schedule

    def content(self) -> dict[str, str]:
        found = super().content()
        if self.start != SHIPPED:
            found["start"] = digest([check_model_file(self.start)])
        if self.events:
            found["events"] = digest(audio_files(self.events))
        if self.responses:
            found["responses"] = digest(*rooms.measured_files(self.responses))
        return found

    def train(self, run: Run) -> None:
        noises = self.noises()
        events = voices.read_noises(self.events) if self.events else []
        measured = rooms.read_measured(self.responses) if self.responses else []

        import keras

        from tfspatial import layers
        from tfspatial.enhancement.networks import own_network
        from tfspatial.enhancement.training.filter_examples import FilterTraining
        from tfspatial.enhancement.training.fit import MaskTraining
        from tfspatial.enhancement.weighted import build_weighted

        run.start_devices()
        keras.utils.set_random_seed(self.seed)
        start = None if self.start == SHIPPED else load_model(self.start)
        enhancer = build_weighted(postfilter="light" if self.light else True, model=start)
        deep = self.part == "postfilter" and own_network(layers.DeepFilter, enhancer)
        training = FilterTraining(enhancer) if deep else MaskTraining(enhancer, self.part)
        speech = self.split_voices(run.reporter, found=self._targets(run) if deep else None)

        def room(index: int) -> np.ndarray:
            ranges, rng = rooms.PlacementRanges(), np.random.default_rng([self.seed, 0, index])
            return ranges.draw_directed(rng) if deep else ranges.draw(rng)

        simulated, kept = run.cached("rooms", self.rooms, room), held_out(self.rooms)
        recordings = noises if deep else noises + events  # `varied_noise` takes the events apart
        sources = [
            SceneSource(speech[0], recordings, simulated[kept:] or simulated, measured),
            SceneSource(speech[1], recordings, simulated[:kept], measured),
        ]
        if deep:
            varied = self._varied_noises(run, sources[0], events)
            sources = [
                replace(source, noises=varied, scenes=FILTER_SCENES, sounds=FILTER_NOISE)
                for source in sources
            ]

        def example(split: int, index: int) -> np.ndarray:
            rng = np.random.default_rng([self.seed, 1 + split, index])
            return training.example(sources[split], rng)

        examples = (
            run.cached("training", self.scenes, functools.partial(example, 0)),
            run.cached("validation", held_out(self.scenes), functools.partial(example, 1)),
        )
        task = training.task(examples, self.schedule.clip_s, self.seed, run.precision, self.anew)
        run.fit(task, self.schedule)

    def _targets(self, run: Run) -> list[np.ndarray] | None:
        """The clean part of the speech, if that is enough."""
        files = voices.speaker_files(self.speech or voices.FOLDER)
        found = targets.long_enough(voices.mapped([targets.read_targets(paths)] for paths in files))
        if len(found) >= 2:
            return found
        run.reporter.note("little of the speech is dry and quiet: learning from all of it")
        return None

    def _varied_noises(
        self, run: Run, source: SceneSource, events: list[np.ndarray]
    ) -> list[np.ndarray]:
        def noise(index: int) -> np.ndarray:
            rng = np.random.default_rng([self.seed, 3, index])
            return varied_noise(_NOISE_SAMPLES, source, events, rng)

        paths = run.cached("noises", min(self.scenes, _MOST_NOISES), noise)
        return voices.mapped([np.load(path)] for path in paths)
