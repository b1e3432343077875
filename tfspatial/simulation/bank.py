"""A folder of simulated rooms: `bank.json`, and one `.npz` of a `Layout` for each room."""

import copy
import dataclasses
import json
import os
import zipfile
from pathlib import Path

import numpy as np

from tfspatial.core.atomic import atomic_path, is_empty_folder
from tfspatial.core.errors import InputError
from tfspatial.core.reporting import Reporter
from tfspatial.simulation.layouts import Layout, Protocol, simulate_layout

VERSION = 1
_HEAD = "bank.json"


class RoomBank:
    """The rooms in a folder, read as they are needed. `RoomBank.simulate` makes one.

    Attributes:
        protocol: How they were drawn.
        seed: With the protocol and a room's number, it decides that room.
        mics: The number of microphones in each room.
    """

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.folder = Path(folder)
        try:
            head = json.loads((self.folder / _HEAD).read_bytes())
            if head["version"] > VERSION:
                raise InputError(f"{folder} is from a later tfspatial: upgrade to read it")
            self.protocol, self.seed = Protocol(**head["protocol"]), head["seed"]
        except OSError, json.JSONDecodeError, UnicodeDecodeError, KeyError, TypeError:
            raise InputError(
                f"{folder} is no bank of rooms: make one with tfspatial simulate"
            ) from None
        self._paths = sorted(self.folder.glob("room-*-*mics.npz"))
        self.mics = np.array([int(p.stem.split("-")[2].removesuffix("mics")) for p in self._paths])

    @property
    def files(self) -> list[Path]:
        """All that it reads."""
        return [self.folder / _HEAD, *self._paths]

    def __len__(self) -> int:
        return len(self._paths)

    def __getitem__(self, index: int) -> Layout:
        try:
            with np.load(self._paths[index]) as stored:
                return Layout(**{name: stored[name].astype(np.float32) for name in stored.files})
        except zipfile.BadZipFile, ValueError, EOFError:
            raise InputError(
                f"{self._paths[index]} is damaged: delete it, and simulate again"
            ) from None

    def part(self, rooms: slice) -> RoomBank:
        """Some of the rooms, such as those to validate on."""
        some = copy.copy(self)
        some._paths, some.mics = self._paths[rooms], self.mics[rooms]
        return some

    @classmethod
    def simulate(
        cls,
        folder: str | os.PathLike[str],
        rooms: int,
        protocol: Protocol,
        *,
        seed: int = 0,
        reporter: Reporter | None = None,
    ) -> RoomBank:
        """Fill `folder` up to `rooms`, keeping those that an earlier call with this recipe made."""
        folder, reporter = Path(folder), reporter or Reporter()
        if rooms < 1 or seed < 0:
            raise InputError(f"{rooms} rooms with the seed {seed}: choose 1 or more, and 0 or more")
        if (folder / _HEAD).exists():
            if ((bank := cls(folder)).protocol, bank.seed) != (protocol, seed):
                raise InputError(f"{folder} holds rooms of other options: choose another folder")
        elif folder.exists() and not is_empty_folder(folder):
            raise InputError(f"{folder} exists and is no bank of rooms: choose a new folder")
        fields = dataclasses.asdict(protocol)
        if not protocol.moving:  # such a bank stays what earlier versions wrote, and can read
            del fields["moving"]
        head = {"version": VERSION, "seed": seed, "protocol": fields}
        done = {int(path.stem.split("-")[1]) for path in folder.glob("room-*-*mics.npz")}
        for index in sorted(set(range(rooms)) - done):
            reporter.progress("rooms", index, rooms)
            drawn = vars(simulate_layout(protocol, index, seed))
            layout = {name: x for name, x in drawn.items() if x is not None}
            halved = {name: x.astype(np.float16) for name, x in layout.items() if x.ndim == 3}
            if not (folder / _HEAD).exists():  # only now, so that a refusal leaves nothing
                with atomic_path(folder / _HEAD) as partial:
                    partial.write_text(json.dumps(head))
            with atomic_path(
                folder / f"room-{index:06}-{len(layout['array_m'])}mics.npz"
            ) as partial:
                np.savez(partial, **layout | halved)
        return cls(folder)
