"""What `tfspatial train extractor` does."""

import dataclasses
import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from tfspatial import simulation
from tfspatial.core.arrays import load_array
from tfspatial.core.errors import InputError
from tfspatial.extraction.options import SIZES, Design, Size, Variant
from tfspatial.simulation.rooms import Engine
from tfspatial.training.recipe import Recipe, digest, held_out
from tfspatial.training.run import Run
from tfspatial.training.schedule import Schedule

SHIPPED = "extractor"  # as `start`
_POSITION_DECIMALS = 6


@dataclass(frozen=True, kw_only=True)
class ExtractorRecipe(Recipe):
    """See `tfspatial train --help` for the fields."""

    network = "extractor"
    preset: Design
    variant: Variant
    kernels: tuple[int, int]
    start: str | None = None
    array: str | None = None
    bank: Path | None = None
    rooms: int = 500
    engine: Engine | None = None
    schedule: Schedule

    def __post_init__(self) -> None:
        super().__post_init__()
        usual = (self.variant, self.kernels) == (Variant(), (Size.band_kernel, Size.time_kernel))
        if (self.start or self.preset == "any-array") and not usual:
            raise InputError("the variants are for a new published model: drop them")
        if min(self.kernels) < 1:
            raise InputError(f"a kernel of {min(self.kernels)} taps: choose 1 or more")

    def content(self) -> dict[str, str]:
        found = super().content()
        if self.start and self.start != SHIPPED:
            found["start"] = digest([Path(self.start)])
        if self.bank:
            found["bank"] = digest(simulation.RoomBank(self.bank).files)
        if self.array:
            positions = load_array(self.array).positions_m.round(_POSITION_DECIMALS) + 0.0  # no -0
            found["array"] = hashlib.sha256(repr(positions.tolist()).encode()).hexdigest()
        return found

    def train(self, run: Run) -> None:
        positions = load_array(self.array).positions_m if self.array else None
        bank = simulation.RoomBank(self.bank) if self.bank else None
        if bank and positions is None and bank.protocol.array_m:
            positions = np.array(bank.protocol.array_m)
        noises, (voices, valid_voices) = self.noises(), self.split_voices(run.reporter)

        from tfspatial.extraction.models import ModelInfo
        from tfspatial.extraction.training.fit import extractor_task

        run.start_devices()
        model = self._model(positions)
        info = ModelInfo.of(model)
        if bank:
            info.check_array(bank.protocol.array_m, f"the bank {self.bank}")
        if positions is not None:
            info.check_array(positions)
            if bank and not info.same_array(bank.protocol.array_m, positions):
                raise InputError(
                    f"the bank {self.bank} is not for that array: drop --array or --bank"
                )
        if bank is None:
            array = positions if info.array_m is None else info.array_m
            bank = self._own_bank(
                run, simulation.Protocol(array, varied=info.array_m is None, engine=self.engine)
            )

        kept, seconds = held_out(len(bank)), self.schedule.clip_s
        rooms = bank.part(slice(kept, None)) if len(bank) > 1 else bank
        training = simulation.Mixtures(rooms, voices, noises, seconds=seconds, seed=self.seed + 1)
        validation = simulation.Mixtures(
            bank.part(slice(kept)), valid_voices, noises, seconds=seconds
        )
        validation.batch(model.input, 1, 0)  # refuses scenes that lack one of the model's cues
        run.fit(extractor_task(model, training, validation, run.precision), self.schedule)

    def _own_bank(self, run: Run, protocol: simulation.Protocol) -> simulation.RoomBank:
        folder = run.folder / "rooms"
        run.by_chief(
            lambda: simulation.RoomBank.simulate(
                folder, self.rooms, protocol, seed=self.seed, reporter=run.reporter
            ),
            lambda: len(list(folder.glob("room-*"))) >= self.rooms,
        )
        return simulation.RoomBank(folder).part(slice(self.rooms))

    def _model(self, positions: np.ndarray | None) -> Any:
        import keras

        from tfspatial.extraction.any_array import build_any_array
        from tfspatial.extraction.models import load_extractor
        from tfspatial.extraction.published import build_extractor

        keras.utils.set_random_seed(self.seed)
        if self.start:
            return load_extractor(None if self.start == SHIPPED else self.start)
        if self.preset == "any-array":
            return build_any_array()
        size = dataclasses.replace(
            SIZES[self.preset], band_kernel=self.kernels[0], time_kernel=self.kernels[1]
        )
        array = "circle6" if positions is None else positions
        return build_extractor(array, size, **vars(self.variant))
