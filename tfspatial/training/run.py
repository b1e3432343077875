"""A run's folder: who may write there, and what it may go on with. Keras loads only when needed."""

import contextlib
import json
import os
import shutil
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from tfspatial.core.atomic import atomic_path, claimed_folder, is_empty_folder
from tfspatial.core.errors import InputError
from tfspatial.core.reporting import Reporter
from tfspatial.training.recipe import Recipe
from tfspatial.training.schedule import Precision, Schedule

if TYPE_CHECKING:
    from tfspatial.training.fit import Task

VERSION = 2
_POLL_S = 1.0
_MAKERS = 2  # threads that make examples; TensorFlow's own fill the other cores


def predates(option: str, folder: Path) -> bool:
    """Whether `folder` holds a run from before there was such an option."""
    return (
        path := folder / "run.json"
    ).is_file() and f'"{option}"'.encode() not in path.read_bytes()


class Run(contextlib.ExitStack):
    """Holds `folder` for `recipe`, unless another process or another recipe has it."""

    def __init__(
        self, recipe: Recipe, folder: Path, precision: Precision, reporter: Reporter
    ) -> None:
        super().__init__()
        self.folder, self.precision, self.reporter = folder, precision, reporter
        self._options, self._content = recipe.options(), recipe.content()
        self._strategy: Any = None

    def __enter__(self) -> Self:
        self._checked_version()
        if not os.environ.get("TF_CONFIG"):  # among workers, only TensorFlow knows the chief
            self.enter_context(claimed_folder(self.folder))
        return self

    def start_devices(self) -> None:
        """Find the GPUs or workers. Call it before anything else runs on TensorFlow."""
        from tfspatial.training import devices

        self._strategy = devices.default_strategy()
        if devices.is_chief(self._strategy):
            self.enter_context(claimed_folder(self.folder))
        self._checked_version()  # again, now that no other run can start here

    def by_chief(self, make: Callable[[], object], done: Callable[[], bool]) -> None:
        """The chief calls `make`, while any other workers wait until it is `done`."""
        from tfspatial.training import devices

        if devices.is_chief(self._strategy):
            make()
        while not done():
            time.sleep(_POLL_S)

    def begin(self) -> None:
        """Write `run.json`, which binds the folder to this recipe."""
        self.by_chief(self._record, (self.folder / "run.json").exists)

    def cached(self, name: str, count: int, make: Callable[[int], np.ndarray]) -> list[Path]:
        """The `.npy` file of `make(k)` for each `k`, made unless an earlier call did."""
        self.begin()
        paths = [self.folder / "examples" / f"{name}-{k:06}.npy" for k in range(count)]
        missing = [k for k in range(count) if not paths[k].exists()]

        def make_one(index: int) -> None:
            made = make(index)
            with atomic_path(paths[index]) as partial:
                np.save(partial, made)

        def make_all() -> None:
            paths[0].parent.mkdir(exist_ok=True)
            with ThreadPoolExecutor(_MAKERS) as pool:
                for done, _ in enumerate(pool.map(make_one, missing), count - len(missing) + 1):
                    self.reporter.progress(name, done, count)

        self.by_chief(make_all, lambda: all(map(Path.exists, paths)))
        return paths

    def fit(self, task: "Task", schedule: Schedule) -> None:
        """Train to the end of `schedule`."""
        from tfspatial.training.fit import fit

        self.begin()
        epochs = len(fit(task, self.folder, schedule, self._strategy, self.reporter))
        best = self.folder / "best.keras"
        self.reporter.note(f"done after epoch {epochs}; the best model is {best}")

    def _record(self) -> None:
        version, best = self._checked_version(), self.folder / "best.keras"
        if version == VERSION:
            return
        if version == 1 and best.exists():
            with atomic_path(kept := self.folder / "best-before.keras") as partial:
                shutil.copyfile(best, partial)
            self.reporter.note(f"this run knew its data only by name: kept its best as {kept}")
        record = {"version": VERSION, **self._options, "content": self._content}
        with atomic_path(self.folder / "run.json") as partial:
            partial.write_text(json.dumps(record, indent=1))

    def _checked_version(self) -> int | None:
        """The format of the run in the folder, if any. Only its length may differ from ours."""
        folder = self.folder
        if not (folder / "run.json").is_file():
            if folder.exists() and not is_empty_folder(folder, but="rooms"):
                raise InputError(f"{folder} exists and holds no training run: choose a new folder")
            return None
        try:
            earlier = {"network": "extractor", **json.loads((folder / "run.json").read_bytes())}
            version, content = int(earlier.pop("version")), dict(earlier.pop("content", {}))
        except ValueError, KeyError, TypeError:
            raise InputError(f"{folder / 'run.json'} is damaged: choose a new folder") from None
        if version > VERSION:
            raise InputError(f"{folder} is from a later tfspatial: upgrade to go on with it")
        for name, value in earlier.items():
            if name in content and name in self._content:
                if content[name] != self._content[name]:
                    raise InputError(
                        f"{folder} holds a run whose {name}, {value}, had other content: give "
                        "the same to go on, or choose another folder"
                    )
            elif value != self._options.get(name):
                raise InputError(
                    f"{folder} holds a run whose {name} is {value}: repeat its "
                    "options to go on, or choose another folder"
                )
        return version
