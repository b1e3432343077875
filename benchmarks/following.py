"""Talkers who walk: `extract(follow=True)` against a fixed direction and the true one."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import typer

import tfspatial
from benchmarks.data import RATE, Data
from benchmarks.extraction import GLASSES, level_db, si_sdr
from benchmarks.report import interval, print_head, print_row
from tfspatial.core import geometry
from tfspatial.simulation import Talk, simulate_talk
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
    "sits still": Scene(STILL, (30, 330)),
    "walks, with a pause of 3 s": Scene(pause_s=(4, 7)),
    "walks in front of the other": Scene(other_deg=(30, 60)),
    "walks past the other in a pause of 3 s": Scene(other_deg=(35, 50), pause_s=(4, 7)),
    "sits; a neighbour takes over after 1.5 s": Scene(STILL, (25, 70), 0, (5, 12), (6.5, 12)),
    "both walk, and cross": Scene(other_deg=(70, 110), other_turn_deg=-90),
    "stands, walks at 1 m/s, stands": Scene([(4, 0, 1.2), (7, 100, 1.9)]),
    "walks; 4 microphones, radius 3.2 cm": Scene(array="circle4"),
    "walks; 4 microphones in a line of 12 cm": Scene(array=LINE),
    "sits, silent for 3 s as the other passes": Scene(STILL, (-55, -35), 90, (4.5, 7.5)),
    "walks; a noise from one point, 5 dB below": Scene(noise_db=-5),
    "walks; 5 microphones on glasses": Scene(array=GLASSES),
    "walks; 2 microphones, 8 cm apart": Scene(array=[(-0.04, 0), (0.04, 0)]),
    "goes out and back at 20° a second": Scene([(0, 0, 1.3), (6, 120, 1.3), (12, 0, 1.3)]),
    "sways by 15° every 3 s": Scene(SWAYING),
}


@dataclass
class Trial:
    """One draw of a scene."""

    talk: Talk
    paths: list[np.ndarray]
    array: object
    start_deg: float
    notes: tfspatial.Notes = field(default_factory=tfspatial.Notes)

    def gain(self, **cues: object) -> float:
        """SI-SDRi. The azimuth is the start's unless it is given."""
        audio, said = self.talk.audio, self.talk.targets[0]
        cues = {"azimuth_deg": self.start_deg} | cues
        speech = tfspatial.extract(audio, RATE, array=self.array, reporter=self.notes, **cues)
        return si_sdr(speech, said) - si_sdr(audio[:, 0], said)

    @property
    def advised(self) -> bool:
        return any("--follow" in line for line in self.notes.lines)

    def errors_deg(self, way: tfspatial.Trajectory) -> np.ndarray:
        """Of each of its points, from the talker whom it fits best."""
        true = [np.interp(way.times_s, *path.T[:2]) for path in self.paths]
        return min(geometry.separation_deg(way.azimuth_deg, true, None), key=np.mean)


def trials(scene: Scene, data: Data, number: int, count: int) -> Iterator[Trial]:
    for k in range(count):
        rng = np.random.default_rng([data.split == "test", number, k])
        talk, paths = scene.draw(data, rng)
        start_deg = paths[0][0, 1] + rng.uniform(-1, 1) * CUE_ERRORS["azimuth_deg"]
        yield Trial(talk, paths, scene.array, start_deg)


@app.command()
def quarter(data: Path, split: str = "test", count: int = 12) -> None:
    """A quarter circle: a fixed direction, `follow`, the true path, and `track`."""
    rows, errors, pairs, advised = [], [], 0, 0
    for trial in trials(Scene(), Data(data, split), len(SCENES), count):
        fixed, true = trial.gain(), trial.gain(azimuth_deg=trial.paths[0][:, :2])
        began = time.process_time()
        rows.append([fixed, trial.gain(follow=True), true, time.process_time() - began])
        ways = tfspatial.track(trial.talk.audio, RATE, array=trial.array)
        errors += [error for way in ways for error in trial.errors_deg(way)]
        pairs, advised = pairs + (len(ways) == 2), advised + trial.advised
    *gains, seconds = np.transpose(rows)
    print_head("cue", "SI-SDRi, dB", "the worst")
    for name, column in zip(("the start alone", "`--follow`", "the true path"), gains, strict=True):
        print_row(name, interval(column, 1), f"{column.min():.1f}")
    print(f"\n--follow was advised in {advised} of {count} clips.")
    print(f"It ran at {SECONDS / np.median(seconds):.0f} times real time, in CPU time.")
    print(f"track gave two talkers in {pairs}, with a median error of {np.median(errors):.1f}°.")
    print(f"{np.mean(np.less(errors, 5)):.1%} of its points were within 5°.")


@app.command()
def scenes(data: Path, split: str = "test", count: int = 5) -> None:
    """Other walks, company and arrays."""
    source = Data(data, split)
    print_head("the wanted talker", "the start alone", "`--follow`", "its worst", "advised")
    for number, (name, scene) in enumerate(SCENES.items()):
        drawn = trials(scene, source, number, count)
        fixed, followed, advised = np.array(
            [(x.gain(), x.gain(follow=True), x.advised) for x in drawn]
        ).T
        worst = f"{followed.min():.1f}"
        print_row(name, interval(fixed, 1), interval(followed, 1), worst, f"{advised.sum():.0f}")


@app.command()
def live(files: list[Path]) -> None:
    """`track` on AV16.3's array 1, against pyroomacoustics' SRP-PHAT where it is loud."""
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
