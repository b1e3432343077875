"""A training run from folders on disk: what `tfspatial train` does."""

import contextlib
import dataclasses
import json
import os
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from tfspatial import simulation
from tfspatial.core.arrays import load_array
from tfspatial.core.atomic import atomic_path, claimed_folder, is_empty_folder
from tfspatial.core.errors import InputError, failed_writes
from tfspatial.core.reporting import Reporter
from tfspatial.extraction.options import SIZES, Design, Variant
from tfspatial.extraction.training.schedule import Precision, Schedule
from tfspatial.simulation.rooms import Engine

VERSION = 1
_HELD_OUT = 20  # one room and speaker in this many


@dataclass(frozen=True)
class Run:
    """What decides a run's weights. See `tfspatial train --help` for the fields."""

    preset: Design
    variant: Variant
    kernels: tuple[int, int]
    start: str | None
    array: str | None
    bank: Path | None
    rooms: int
    engine: Engine | None
    speech: Path | None
    valid_speech: Path | None
    noise: Path | None
    seed: int
    schedule: Schedule


def train(run: Run, folder: Path, precision: Precision, reporter: Reporter) -> None:
    """Start `run` in `folder`, or go on with it, unless another process is doing so."""
    _checked_recipe(run, folder)
    with contextlib.ExitStack() as claims:
        if not os.environ.get("TF_CONFIG"):  # among workers, only TensorFlow knows the chief
            claims.enter_context(claimed_folder(folder))
        _train(run, folder, precision, reporter, claims)


def _train(
    run: Run, folder: Path, precision: Precision, reporter: Reporter, claims: contextlib.ExitStack
) -> None:
    positions = load_array(run.array).positions_m if run.array else None
    bank = simulation.RoomBank(run.bank) if run.bank else None
    voices = simulation.read_voices(run.speech) if run.speech else simulation.synthetic_voices()
    noises = simulation.read_noises(run.noise) if run.noise else []
    voices, held_out = _split_voices(voices, run.valid_speech, reporter)

    from tfspatial.extraction.models import ModelInfo
    from tfspatial.extraction.training import devices
    from tfspatial.extraction.training.fit import train_extractor

    strategy = devices.default_strategy()
    if devices.is_chief(strategy):
        claims.enter_context(claimed_folder(folder))
    recipe = _checked_recipe(run, folder)  # again, now that no other run can start there
    if bank and positions is None and bank.protocol.array_m:
        positions = np.array(bank.protocol.array_m)
    model = _model(run, positions)
    info = ModelInfo.of(model)
    if bank:
        info.check_array(bank.protocol.array_m, f"the bank {run.bank}")
    if positions is not None:
        info.check_array(positions)
        if bank and not (
            bank.protocol.array_m and info.same_array(bank.protocol.array_m, positions)
        ):
            raise InputError(f"the bank {run.bank} is not for that array: drop --array or --bank")
    if bank is None:
        array = positions if info.array_m is None else info.array_m
        protocol = simulation.Protocol(array, varied=info.array_m is None, engine=run.engine)
        bank = _own_bank(run, protocol, folder / "rooms", devices.is_chief(strategy), reporter)

    kept = max(len(bank) // _HELD_OUT, 1)
    parts = (
        (bank.part(slice(kept, None)) if len(bank) > 1 else bank, voices),
        (bank.part(slice(kept)), held_out),
    )
    training, validation = (
        simulation.Mixtures(rooms, speakers, noises, seconds=run.schedule.clip_s, seed=seed)
        for (rooms, speakers), seed in zip(parts, (run.seed + 1, 0), strict=True)
    )
    validation.batch(model.input, 1, 0)  # refuses scenes that lack one of the model's cues
    if devices.is_chief(strategy):
        with atomic_path(folder / "run.json") as partial:
            partial.write_text(json.dumps(recipe, indent=1))
    claims.enter_context(failed_writes(folder, folder.resolve()))  # also of TensorBoard's logs
    history = train_extractor(
        model,
        training,
        validation,
        folder,
        run.schedule,
        precision=precision,
        strategy=strategy,
        reporter=reporter,
    )
    reporter.note(f"done after epoch {len(history)}; the best model is {folder / 'best.keras'}")


def _own_bank(
    run: Run, protocol: simulation.Protocol, folder: Path, chief: bool, reporter: Reporter
) -> simulation.RoomBank:
    """The chief simulates the rooms, while any other workers wait."""
    if chief:
        simulation.RoomBank.simulate(folder, run.rooms, protocol, seed=run.seed, reporter=reporter)
    while len(list(folder.glob("room-*"))) < run.rooms:
        time.sleep(1)
    return simulation.RoomBank(folder).part(slice(run.rooms))


def _checked_recipe(run: Run, folder: Path) -> dict[str, Any]:
    """The run as JSON. Only its length may differ from what `folder` was started with."""
    fields = dataclasses.asdict(run)
    fields |= fields.pop("schedule") | fields.pop("variant")
    del fields["epochs"]
    recipe = json.loads(
        json.dumps({"version": VERSION} | fields, default=lambda path: Path(path).resolve().name)
    )
    if (folder / "run.json").is_file():
        earlier = json.loads((folder / "run.json").read_bytes())
        if changed := [name for name in earlier if earlier[name] != recipe.get(name)]:
            raise InputError(
                f"{folder} holds a run whose {changed[0]} is {earlier[changed[0]]}: repeat its "
                "options to go on, or choose another folder"
            )
    elif folder.exists() and not is_empty_folder(folder, but="rooms"):
        raise InputError(f"{folder} exists and holds no training run: choose a new folder")
    return recipe


def _split_voices(
    voices: list[np.ndarray], valid: Path | None, reporter: Reporter
) -> tuple[list[np.ndarray], list[np.ndarray]]:
    if valid:
        return voices, simulation.read_voices(valid)
    if len(voices) < 6:
        reporter.note(
            f"{len(voices)} speakers are too few to hold some out: validating on their ends"
        )
        return [v[: -(len(v) // 5)] for v in voices], [v[-(len(v) // 5) :] for v in voices]
    kept = max(len(voices) // _HELD_OUT, 2)
    return voices[kept:], voices[:kept]


def _model(run: Run, positions: np.ndarray | None) -> Any:
    import keras

    from tfspatial.extraction.any_array import build_any_array
    from tfspatial.extraction.models import load_extractor
    from tfspatial.extraction.published import build_extractor

    keras.utils.set_random_seed(run.seed)
    if run.start:
        return load_extractor(None if run.start == "extractor" else run.start)
    if run.preset == "any-array":
        return build_any_array()
    size = dataclasses.replace(
        SIZES[run.preset], band_kernel=run.kernels[0], time_kernel=run.kernels[1]
    )
    return build_extractor("circle6" if positions is None else positions, size, **vars(run.variant))
