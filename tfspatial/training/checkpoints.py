"""What a run saves, so that it goes on from wherever it was killed."""

import json
import math
import shutil
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import keras

from tfspatial.core.atomic import PARTIAL_PREFIX, atomic_path
from tfspatial.core.errors import InputError
from tfspatial.core.reporting import Reporter
from tfspatial.training.schedule import Schedule

_SAVE_EVERY_S, _SAVE_EVERY_STEPS = 60, 100


def latest_checkpoint(folder: Path) -> tuple[int, Path | None]:
    """How many steps are done, and the weights and optimizer after them."""
    found = [(int(path.name.split(".")[0][5:]), path) for path in folder.glob("step-*.weights.h5")]
    return max(found, default=(0, None))


class Checkpoints(keras.callbacks.Callback):
    """Keep `step-N.weights.h5` to resume from, `best.keras`, `last.keras`, and `history.json`.

    Args:
        folder: Where to write.
        result: Gives the model to save, from the one that is trained.
        step: How many are done.
        schedule: The run's.
        reporter: Hears of each epoch.
        timed: Also save once a minute. Workers have no common clock, so they count steps.
    """

    def __init__(
        self,
        folder: Path,
        result: Callable[[keras.Model], keras.Model],
        step: int,
        schedule: Schedule,
        reporter: Reporter,
        *,
        timed: bool,
    ) -> None:
        super().__init__()
        self.folder, self.result, self.reporter, self.timed = folder, result, reporter, timed
        self.step, self.steps, self.total = step, schedule.steps, schedule.steps * schedule.epochs
        self._saved = time.monotonic()
        path = folder / "history.json"
        self.history: list[dict[str, float]] = (
            json.loads(path.read_bytes()) if path.exists() else []
        )
        for leftover in folder.glob(f"{PARTIAL_PREFIX}*"):
            shutil.rmtree(leftover)

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        if not math.isfinite(logs["loss"]):
            raise InputError(
                f"the loss is not finite at step {self.step}: lower the rate, or use float32"
            )
        self.step += 1
        self.reporter.progress("training", self.step, self.total)
        due = (
            time.monotonic() - self._saved > _SAVE_EVERY_S
            if self.timed
            else self.step % _SAVE_EVERY_STEPS == 0
        )
        if due and self.step % self.steps:  # an epoch's last step is saved once it is validated
            self._save()

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        earlier = [row for row in self.history if row["step"] < self.step]
        is_best = all(logs["val_loss"] < row["val_loss"] for row in earlier)
        result = self.result(self.model)
        for name in ("last", "best")[: 1 + is_best]:
            with atomic_path(self.folder / f"{name}.keras") as partial:
                result.save(partial)
        self.history = [*earlier, {"step": self.step} | {k: float(v) for k, v in logs.items()}]
        with atomic_path(self.folder / "history.json") as partial:
            partial.write_text(json.dumps(self.history, indent=1))
        self._save()
        self.reporter.note(
            f"epoch {epoch + 1}: loss {logs['loss']:.4g}, in validation {logs['val_loss']:.4g}"
            + (f", SI-SDR {logs['val_si_sdr']:.2f} dB" if "val_si_sdr" in logs else "")
            + (", the best so far" if is_best else "")
        )

    def _save(self) -> None:
        path = self.folder / f"step-{self.step}.weights.h5"
        with atomic_path(path) as partial:
            self.model.save_weights(partial)
        for older in set(self.folder.glob("step-*.weights.h5")) - {path}:
            older.unlink()
        self._saved = time.monotonic()
