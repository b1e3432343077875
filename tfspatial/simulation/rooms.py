"""Shoebox rooms and their impulse responses."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from tfspatial.core.errors import InputError, check_choice
from tfspatial.core.geometry import SPEED_OF_SOUND_M_S
from tfspatial.simulation import rays
from tfspatial.simulation.acoustics import stacked

Formula = Literal["eyring", "sabine"]
Engine = Literal["pyroomacoustics", "gpurir", "rays"]

MAX_REFLECTIONS = 160  # image sources grow with its cube: 5 million here
STRIDE_M = 0.04  # the most between the positions of a moving source


def sabine_limit_s(size_m: tuple[float, float, float]) -> float:
    """Sabine's T60 when the walls absorb everything: `0.161 V / S`."""
    x, y, z = size_m
    return float(12 * np.log(10) / SPEED_OF_SOUND_M_S * x * y * z / (x * y + y * z + z * x))


@dataclass(frozen=True)
class Room:
    """A shoebox whose walls all absorb alike.

    Args:
        size_m: Length, width and height.
        t60_s: Reverberation time, by `formula`.
        formula: Sabine's is gpuRIR's. It cannot describe a room as dry as 40 ms; Eyring's can.
        engine: `"gpurir"` needs that library and a GPU. `"rays"` samples the late reflections,
            and is the fastest on a CPU.
    """

    size_m: tuple[float, float, float] = (5.0, 6.0, 3.0)
    t60_s: float = 0.4
    formula: Formula = "eyring"
    engine: Engine = "pyroomacoustics"

    def __post_init__(self) -> None:
        check_choice("formula", self.formula, Formula)
        check_choice("engine", self.engine, Engine)
        if len(self.size_m) != 3 or not all(0 < side < np.inf for side in self.size_m):
            raise InputError(f"a room needs three positive sides in metres, got {self.size_m}")
        shortest_s = sabine_limit_s(self.size_m) if self.formula == "sabine" else 0
        longest_s = MAX_REFLECTIONS * self._metres_per_reflection / SPEED_OF_SOUND_M_S
        if not shortest_s < self.t60_s <= longest_s:
            raise InputError(
                f"a room of {self.size_m} m cannot have a T60 of {self.t60_s} s: choose one above "
                f"{np.ceil(shortest_s * 100) / 100:g} and up to {np.floor(longest_s * 100) / 100} s"
            )

    @property
    def _metres_per_reflection(self) -> float:
        """Radius of the sphere that the image sources of one more order fill."""
        return float(np.sum(np.asarray(self.size_m, float) ** -2) ** -0.5)

    @property
    def absorption(self) -> float:
        """Share of the energy that one reflection takes."""
        sabine = sabine_limit_s(self.size_m) / self.t60_s
        return sabine if self.formula == "sabine" else float(1 - np.exp(-sabine))

    def random_positions(
        self, count: int, *, seed: int | np.random.Generator, margin_m: float = 0.5
    ) -> np.ndarray:
        """Draw `(count, 3)` positions, uniformly, at least `margin_m` from each wall."""
        far = np.asarray(self.size_m) - margin_m
        return np.random.default_rng(seed).uniform(margin_m, far, (count, 3))

    def impulse_responses(
        self,
        source_m: ArrayLike,
        microphones_m: ArrayLike,
        sample_rate: int,
        *,
        seed: int | np.random.Generator = 0,
    ) -> np.ndarray:
        """Return the responses from one source, as `(taps, mics)`.

        With every engine, the direct sound over `d` metres arrives after `d / 343` seconds with
        gain `1 / d`. Only `"rays"` uses the seed.
        """
        source, microphones = np.asarray(source_m, float), np.atleast_2d(microphones_m)
        for point in (source, *microphones):
            if point.shape != (3,) or not np.all((point > 0) & (point < self.size_m)):
                raise InputError(f"{point} is not a point inside the room of {self.size_m} m")
        if self.engine == "gpurir":
            return self._gpurir(source, microphones, sample_rate)
        if self.engine == "rays":
            walls = np.full((1, 3, 2), np.sqrt(1 - self.absorption))
            return rays.responses(
                self.size_m, walls, source, microphones, sample_rate, self.t60_s, seed=seed
            )
        return self._pyroomacoustics(source, microphones, sample_rate)

    def responses_along(
        self,
        path_m: ArrayLike,
        microphones_m: ArrayLike,
        sample_rate: int,
        *,
        seed: int | np.random.Generator = 0,
    ) -> np.ndarray:
        """The responses from each point of `(positions, 3)`, as `(positions, taps, mics)`.

        `reverberate` moves a source through them at an even pace. Keep the points within 4 cm of
        each other, and repeat one to stand still.
        """
        points, order = np.unique(np.asarray(path_m, float), axis=0, return_inverse=True)
        same = int(np.random.default_rng(seed).integers(2**32))  # one room all along the way
        found = [self.impulse_responses(x, microphones_m, sample_rate, seed=same) for x in points]
        return stacked(found)[order]

    def _gpurir(self, source: np.ndarray, microphones: np.ndarray, sample_rate: int) -> np.ndarray:
        try:
            import gpuRIR
        except ImportError:
            raise InputError(
                "the engine gpurir needs gpuRIR and a CUDA GPU: build it from "
                "github.com/DavidDiazGuerra/gpuRIR, or choose another engine"
            ) from None
        size = list(self.size_m)
        seconds = self.t60_s + float(np.linalg.norm(size)) / SPEED_OF_SOUND_M_S
        walls = np.full(6, np.sqrt(1 - self.absorption), np.float32)
        # No `Tdiff`: its diffuse tail is unseeded, and independent between microphones.
        responses = gpuRIR.simulateRIR(
            size, walls, source[None], microphones, gpuRIR.t2n(seconds, size), seconds, sample_rate
        )
        return (4 * np.pi * responses[0].T).astype(np.float32)  # it scales by 1 / (4πd)

    def _pyroomacoustics(
        self, source: np.ndarray, microphones: np.ndarray, sample_rate: int
    ) -> np.ndarray:
        import pyroomacoustics as pra

        order = SPEED_OF_SOUND_M_S * self.t60_s / self._metres_per_reflection
        room = pra.ShoeBox(
            self.size_m,
            fs=sample_rate,
            materials=pra.Material(self.absorption),
            max_order=int(np.ceil(order)),
        )
        room.add_source(source)
        room.add_microphone_array(microphones.T)
        room.compute_rir()
        responses = [rir[0] for rir in room.rir]
        taps = max(map(len, responses))
        padded = np.stack([np.pad(rir, (0, taps - len(rir))) for rir in responses], axis=1)
        # pyroomacoustics delays everything by half of its interpolation filter.
        return padded[pra.constants.get("frac_delay_length") // 2 :].astype(np.float32)
