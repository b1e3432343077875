"""An any-array model away from the paper's scenes, one change at a time."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import typer
from scipy import fft

import tfspatial
from benchmarks.data import RATE
from benchmarks.extraction import bench, improvement, level_db
from benchmarks.report import interval, print_head, print_row
from tfspatial.core import geometry
from tfspatial.simulation import Cast, Layout, Mixture, Mixtures, Room, arrays, simulate_talk
from tfspatial.simulation.casting import CUE_ERRORS
from tfspatial.simulation.sounds import crop_at_speed

APART_DEG = 20
CUBE = 0.04 * (2 * np.indices((2, 2, 2)).reshape(3, -1).T - 1)
USUAL = Room((8, 9, 3), 0.4, engine="rays")
ECHO_FREE = replace(USUAL, t60_s=0.02)
OFFICE = Room((3, 4, 2.5), 0.4, engine="rays")
HALL = Room((18, 20, 7), 1.4, engine="rays")


@dataclass(frozen=True)
class Scene:
    """Talkers around an array near the middle of a room."""

    array: object = "circle6"
    room: Room = USUAL
    distance_m: tuple[float, float] = (0.5, 3.0)
    elevation_deg: float = 0.0
    others: int = 1
    unmatched: bool = False

    def clip(self, source: Mixtures, rng: np.random.Generator) -> Mixture:
        layout = self._layout(rng)
        place = {
            name: getattr(layout, name)[0] + rng.uniform(-1, 1) * CUE_ERRORS[name]
            for name in ("azimuth_deg", "distance_m")
        }
        clip = source.mix(layout, rng, Cast(list(range(1 + self.others)), [0], place))
        return with_faults(clip, rng) if self.unmatched else clip

    def _layout(self, rng: np.random.Generator) -> Layout:
        array, count = tfspatial.load_array(self.array).positions_m, 1 + self.others
        axis = geometry.line_axis_deg(array)
        azimuth = np.zeros(count)
        while geometry.separation_deg(azimuth[1:], azimuth[0], axis).min() < APART_DEG:
            azimuth = rng.uniform(0, 360, count)
        distance = rng.uniform(*self.distance_m, count)
        centre = np.array([*np.multiply(self.room.size_m[:2], rng.uniform(0.45, 0.55, 2)), 1.2])
        talkers = centre + distance[:, None] * geometry.direction(azimuth, self.elevation_deg)
        found = [
            self.room.impulse_responses(x, centre + array, RATE, seed=rng)
            for x in (*talkers, *self.room.random_positions(1, seed=rng))
        ]
        taps = min(map(len, found))
        return Layout(array, azimuth, distance, np.stack([x[:taps].T for x in found]))


def with_faults(clip: Mixture, rng: np.random.Generator) -> Mixture:
    """Through unmatched capsules, whose positions are a little off."""
    capsules = arrays.HardwareRanges().capsules(
        len(clip.array), fft.rfftfreq(len(clip.target), 1 / RATE), rng
    )
    audio = fft.irfft(fft.rfft(clip.audio.T) * capsules).T
    target = fft.irfft(fft.rfft(clip.target) * capsules[0])
    return Mixture(audio, target, arrays.HardwareRanges().as_stated(clip.array, rng), clip.cues)


SCENES = {
    "as described": Scene(),
    "2 microphones, 8 cm apart": Scene([(-0.04, 0), (0.04, 0)]),
    "3 microphones, radius 1.7 cm": Scene(geometry.circle(3, 0.0174)),
    "4 microphones in a line of 12 cm": Scene([(x, 0) for x in (-0.06, -0.02, 0.02, 0.06)]),
    "8 microphones, radius 12.5 cm": Scene(geometry.circle(8, 0.125)),
    "8 microphones on a cube of 8 cm": Scene(CUBE),
    "unmatched capsules, and positions that are off": Scene(unmatched=True),
    "talkers 40° above the array, at 0.5–2 m": Scene(distance_m=(0.5, 2), elevation_deg=40),
    "three other talkers": Scene(others=3),
    "no echoes": Scene(room=ECHO_FREE),
    "3 × 4 × 2.5 m, talkers at 0.5–1.2 m": Scene(room=OFFICE, distance_m=(0.5, 1.2)),
    "18 × 20 × 7 m, T60 1.4 s": Scene(room=HALL),
}
ALONE = {
    "no echoes, at 0.5–1 m": (ECHO_FREE, (0.5, 1)),
    "no echoes, at 2–3.5 m": (ECHO_FREE, (2, 3.5)),
    "T60 0.1 s, at 2–3.5 m": (replace(USUAL, t60_s=0.1), (2, 3.5)),
    "T60 0.4 s, at 0.5–3.5 m": (USUAL, (0.5, 3.5)),
}


def main(data: Path, model: Path | None = None, split: str = "test", count: int = 48) -> None:
    """Other arrays, rooms and company; then a lone talker, at random arrays."""
    test = bench(data, split, model, count, "rays", None)
    source = test.source("circle6", "circle6")

    def generators() -> list[np.random.Generator]:
        return [np.random.default_rng([source.seed, k]) for k in range(count)]

    def print_scores(name: str, clips: list[Mixture]) -> None:
        pairs = [(test.extract(clip), clip) for clip in clips]
        gains = [improvement(x, c) for x, c in pairs]
        levels = [level_db(x, c.target) for x, c in pairs]
        print_row(
            name, interval(gains, 1), f"{min(gains):.1f}", interval(levels, 1), f"{min(levels):.1f}"
        )

    def alone(room: Room, span_m: tuple[float, float], rng: np.random.Generator) -> Mixture:
        array, far_m = arrays.random_array(rng.integers(2, 9), rng), rng.uniform(*span_m)
        said = crop_at_speed(
            source.voices[rng.integers(len(source.voices))], 4 * RATE, 1, rng, avoid_pauses=True
        )
        cues = {"azimuth_deg": rng.uniform(0, 360), "distance_m": far_m}
        talk = simulate_talk([said], [tuple(cues.values())], array, room=room, snr_db=25)
        return Mixture(talk.audio, talk.targets[0], array, cues)

    columns = "SI-SDRi, dB", "the worst", "level, dB", "the lowest"
    print_head("scene", *columns)
    for name, scene in SCENES.items():
        print_scores(name, [scene.clip(source, rng) for rng in generators()])
    print_head("a lone talker", *columns)
    for name, (room, span_m) in ALONE.items():
        print_scores(name, [alone(room, span_m, rng) for rng in generators()])


if __name__ == "__main__":
    typer.run(main)
