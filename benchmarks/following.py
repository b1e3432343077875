"""Talkers who walk: `extract(follow=True)` against a fixed direction and the true one."""

import time
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import typer

import tfspatial
from benchmarks.data import RATE, Data
from benchmarks.extraction import GLASSES, level_db, si_sdr
from benchmarks.report import interval, print_head, print_row
from tfspatial.core import geometry
from tfspatial.simulation import Room, Talk, simulate_talk
from tfspatial.simulation.casting import CUE_ERRORS
from tfspatial.simulation.ranges import RoomRanges, Span
from tfspatial.simulation.sounds import crop

app = typer.Typer()
SECONDS = 12
ROOMS = RoomRanges((6, 10), (6, 10), (2.6, 3.5), (0.25, 0.6))
LINE = [(x, 0) for x in (-0.06, -0.02, 0.02, 0.06)]
type Walk = list[tuple[float, float, float]]  # time, azimuth from the start, distance
QUARTER: Walk = [(0, 0, 1.3), (SECONDS, 90, 1.3)]
STILL: Walk = [(0, 0, 1.3), (SECONDS, 0, 1.3)]
SWAYING: Walk = [(t, 15 * np.sin(2.2 * t) + 3 * t, 1.3) for t in np.arange(0, SECONDS + 0.1, 0.2)]


@dataclass(frozen=True)
class Scene:
    """A walk, turned at random and mirrored half the time, and one other talker.

    Attributes:
        other_deg: Where the other starts, from the start of the walk.
        other_turn_deg: How far they walk.
        pause_s: When the wanted talker is silent.
        other_s: When the other talks.
        noise_db: The level of a recorded noise from a fixed point, over each talker's.
    """

    walk: Walk = field(default_factory=QUARTER.copy)
    other_deg: Span = (160, 290)
    other_turn_deg: float = 0
    pause_s: Span = (0, 0)
    other_s: Span = (0, SECONDS)
    array: object = "circle6"
    noise_db: float | None = None

    def draw(self, data: Data, rng: np.random.Generator) -> tuple[Talk, list[np.ndarray]]:
        """The recording, and each talker's rows of time, azimuth and distance."""
        start, sign, far = rng.uniform(0, 360), rng.choice([-1, 1]), rng.uniform(1.7, 2.3)
        other = rng.uniform(*self.other_deg)
        walks = self.walk, [(0, other, far), (SECONDS, other + self.other_turn_deg, far)]
        paths = [np.multiply(walk, [1, sign, 1]) + np.array([0, start, 0]) for walk in walks]
        said = [crop(x, SECONDS * RATE, rng) for x in data.some_voices(2, rng.integers(2**32))]
        at = np.arange(SECONDS * RATE) / RATE
        pause, other_on = ((a <= at) & (at < b) for a, b in (self.pause_s, self.other_s))
        speech, room = [said[0] * ~pause, said[1] * other_on], ROOMS.draw(rng, "rays")
        options = {"snr_db": rng.uniform(15, 30), "seed": rng.integers(2**32)}
        talk = simulate_talk(speech, paths, self.array, room=room, **options)
        if self.noise_db is not None:
            noise = crop(data.noises(rng.integers(100))[0], SECONDS * RATE, rng)
            place = rng.uniform(0, 360), 2.5
            heard = simulate_talk([noise], [place], self.array, room=room, snr_db=60).audio
            talk = replace(talk, audio=talk.audio + heard * 10 ** (self.noise_db / 20))
        return talk, paths


SCENES = {
    "a quarter circle in 12 s": Scene(),
    "with a pause of 3 s on the way": Scene(pause_s=(4, 7)),
    "in front of the other talker": Scene(other_deg=(30, 60)),
    "silent for 3 s while passing them": Scene(other_deg=(35, 50), pause_s=(4, 7)),
    "both walk, and cross": Scene(other_deg=(70, 110), other_turn_deg=-90),
    "out and back, at 20° a second": Scene([(0, 0, 1.3), (6, 120, 1.3), (12, 0, 1.3)], (180, 300)),
    "stands, walks at 1 m/s, stands": Scene([(4, 0, 1.2), (7, 100, 1.9)]),
    "a quarter circle, 4 microphones, radius 3.2 cm": Scene(array="circle4"),
    "a quarter circle, 5 microphones on glasses": Scene(array=GLASSES),
    "a quarter circle, 8 microphones, radius 10 cm": Scene(array=geometry.circle(8, 0.1)),
    "a quarter circle, 4 microphones in a line": Scene(array=LINE),
    "sits still": Scene(STILL, (30, 330)),
    "sits, and a neighbour answers": Scene(STILL, (25, 50), pause_s=(4, 9), other_s=(4.5, 8.5)),
    "sits, silent for 3 s as the other passes": Scene(STILL, (-55, -35), 90, (4.5, 7.5)),
    "a quarter circle, with a noise 5 dB below": Scene(noise_db=-5),
    "a quarter circle, 2 microphones": Scene(array=[(-0.04, 0), (0.04, 0)]),
    "sits, and a neighbour takes over": Scene(STILL, (25, 70), pause_s=(5, 12), other_s=(6.5, 12)),
    "sets out in a pause of 2 s": Scene([(5, 0, 1.3), (12, 80, 1.3)], pause_s=(4.5, 6.5)),
    "stops in a pause of 3 s": Scene([(0, 0, 1.3), (5, 70, 1.3)], pause_s=(4.5, 7.5)),
    "silent for the first 2 s": Scene(pause_s=(0, 2)),
    "in front of the other, 4 microphones": Scene(other_deg=(30, 60), array="circle4"),
    "sways by 15° every 3 s": Scene(SWAYING),
}

ON_TRACK_DEG, LOST = 12, 0.15  # a clip is lost if this share of the speech is further off


def speech_astray(way: tfspatial.Trajectory, path: np.ndarray, said: np.ndarray, axis: float | None) -> float:
    """The share of a talker's energy during which `way` is off their true `path`."""
    at = np.arange(len(said)) / RATE
    apart = geometry.separation_deg(way.at(at), np.interp(at, *path.T[:2]), axis)
    return float(np.average(apart > ON_TRACK_DEG, weights=said**2))


def measure(scene: Scene, data: Data, rng: np.random.Generator) -> list[float]:
    """Three SI-SDRi; whether `--follow` is advised; talkers tracked, and tracks to spare; a time."""
    talk, paths = scene.draw(data, rng)
    start = paths[0][0, 1] + rng.uniform(-1, 1) * CUE_ERRORS["azimuth_deg"]
    said, notes = talk.targets[0], tfspatial.Notes()
    options = {"array": scene.array, "reporter": notes}

    def gain(**cues: object) -> float:
        speech = tfspatial.extract(talk.audio, RATE, **options, **cues)
        return si_sdr(speech, said) - si_sdr(talk.audio[:, 0], said)

    gains = [gain(azimuth_deg=start), gain(azimuth_deg=true_way(paths[0]))]
    began = time.process_time()
    gains.insert(1, gain(azimuth_deg=start, follow=True))
    took = time.process_time() - began
    ways = tfspatial.track(talk.audio, RATE, **options)
    axis = geometry.line_axis_deg(tfspatial.load_array(scene.array).positions_m)
    whole = [
        any(speech_astray(way, path, target, axis) < LOST for way in ways)
        for path, target in zip(paths, talk.targets, strict=True)
    ]
    advised = any("--follow" in line for line in notes.lines)
    return [*gains, advised, sum(whole), max(len(ways) - len(paths), 0), took]


def true_way(path: np.ndarray) -> tfspatial.Trajectory:
    at = np.linspace(0, SECONDS, 10 * SECONDS + 1)
    return tfspatial.Trajectory(at, np.interp(at, *path.T[:2]))


@app.command()
def scenes(data: Path, split: str = "test", count: int = 12, only: str = "") -> None:
    """Each scene, or those whose name holds `only`."""
    source = Data(data, split)
    columns = "fixed", "`--follow`", "true path", "worst gap", "advice", "tracked", "spare"
    print_head("the wanted talker", *columns, "times real time")
    for number, (name, scene) in enumerate(SCENES.items()):
        if only in name:
            seeds = ([split == "test", number, k] for k in range(count))
            rows = np.array([measure(scene, source, np.random.default_rng(x)) for x in seeds])
            advised, whole, spare = rows[:, 3:6].sum(axis=0).astype(int)
            gains = (interval(column, 1) for column in rows.T[:3])
            worst, speed = np.max(rows[:, 2] - rows[:, 1]), SECONDS / np.median(rows[:, 6])
            print_row(name, *gains, f"{worst:.1f}", advised, whole, spare, f"{speed:.0f}")


@app.command()
def live(files: list[Path]) -> None:
    """`track` on AV16.3's array 1, against pyroomacoustics' SRP-PHAT in the loud quarter seconds."""
    import pyroomacoustics as pra

    audio = np.hstack([tfspatial.read_audio(path, RATE)[0] for path in files])
    array, size = geometry.circle(8, 0.1), 512
    parts = audio[: len(audio) // 4000 * 4000].reshape(-1, 4000, len(array))
    power = parts.var(axis=1).mean(axis=1)
    loud = np.flatnonzero(power > 0.2 * power.mean())
    srp, found = pra.doa.SRP(array.T, RATE, size, n_grid=360), []
    for part in parts[loud]:
        spectrum = pra.transform.stft.analysis(part, size, size // 2, pra.hann(size))
        srp.locate_sources(spectrum.T, freq_range=[300, 4000])
        found.append(np.degrees(srp.azimuth_recon[0]))
    ways = tfspatial.track(audio, RATE, array=array)
    print_head("track", "from, s", "to, s", "turns through", "median from SRP-PHAT", "within 10°")
    for k, way in enumerate(ways, 1):
        apart = geometry.separation_deg(way.at((loud + 0.5) * 4000 / RATE), found, None)
        span = np.ptp(np.unwrap(way.azimuth_deg, period=360))
        agreement = f"{np.median(apart):.1f}°", f"{np.mean(apart < 10):.0%} of {len(loud)}"
        print_row(k, *way.times_s[[0, -1]].round(1), f"{span:.0f}°", *agreement)
    print_head("the output's level against microphone 0", "dB", "loud parts that lose 10 dB")
    for name, follow in (("fixed", False), ("`--follow`", True)):
        cues = {"azimuth_deg": np.median(found[:8]), "follow": follow}
        speech = tfspatial.extract(audio, RATE, array=array, **cues)
        kept = speech[: len(parts) * 4000].reshape(len(parts), -1).var(axis=1)
        muted = np.mean(kept[loud] < 0.1 * parts[loud, :, 0].var(axis=1))
        print_row(name, f"{level_db(speech, audio[:, 0]):.1f}", f"{muted:.0%}")


if __name__ == "__main__":
    app()
