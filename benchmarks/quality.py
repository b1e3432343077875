"""The default chain against the best microphone, in harder scenes than the paper's."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import soxr
import typer

import tfspatial
from benchmarks.data import RATE, Data, utterances
from benchmarks.live import print_live
from benchmarks.overlap import LAYOUTS, conversation
from benchmarks.report import gains, interval, print_head, print_row
from tfspatial.simulation import Room, Scene, simulate_meeting, simulate_scene


def score(estimate: np.ndarray, dry: np.ndarray, rate: int = RATE) -> dict:
    return tfspatial.evaluate(estimate, dry, rate, metrics=["pesq", "stoi"])


def enhanced(audio: np.ndarray, rate: int = RATE) -> np.ndarray:
    return tfspatial.enhance(audio, rate, reporter=tfspatial.Notes())


def conditions(data: Data) -> dict[str, Callable[[np.ndarray, int], Scene]]:
    """Each takes an utterance and a seed."""
    return {
        "the paper's, 40 ms": lambda dry, k: simulate_scene(
            dry, RATE, seed=k, room=Room(t60_s=0.04)
        ),
        "the paper's, 400 ms": lambda dry, k: simulate_scene(dry, RATE, seed=k),
        "measured rooms, a real noise at each microphone, 8 dB": lambda dry, k: simulate_scene(
            dry, RATE, seed=k, responses=data.measured_responses(k), noises=data.noises(k), snr_db=8
        ),
        "real noise from one point, 5 dB, 400 ms": lambda dry, k: simulate_scene(
            dry, RATE, seed=k, noises=data.noises(k), point_noise=True, snr_db=5
        ),
    }


def faults(scene: Scene, seed: int) -> dict[str, np.ndarray]:
    """Bad channels to add to the first four of a scene's five."""
    rng, fifth = np.random.default_rng([seed, 1]), scene.mixture[:, 4]
    time = np.arange(len(fifth)) / RATE
    return {
        "dead": 0 * fifth,
        "duplicated": scene.mixture[:, seed % 4],
        "hiss only": rng.normal(0, fifth.std(), len(fifth)),
        "stops halfway": fifth * (time < 5),
        "falls to faint hiss halfway": np.where(time < 5, fifth, rng.normal(0, 3e-5, len(fifth))),
        "drops 50 ms every second": fifth * (time % 1 > 0.05),
        "clipped": np.clip(fifth, -fifth.std(), fifth.std()),
    }


def turn_taking(data: Data, count: int) -> None:
    whole, alone, best = [], [], []
    for seed in range(count):
        meeting = simulate_meeting(
            data.some_voices(3, seed), RATE, 36, seed=seed, turn_s=(6, 6), pause_s=(0, 0)
        )
        speech = enhanced(meeting.mixture)
        for turn in (slice(6 * k * RATE, 6 * (k + 1) * RATE) for k in range(6)):
            part = Scene(meeting.dry[turn], meeting.speech[turn], meeting.noise[turn], RATE)
            whole.append(score(speech[turn], part.dry))
            alone.append(score(enhanced(part.mixture), part.dry))
            best.append(score(part.mixture[:, part.best_microphone], part.dry))
    print_head("three talkers in turns of 6 s", "PESQ")
    print_row("against each turn enhanced alone", interval(gains(whole, alone, "pesq"), sign="+"))
    margins = gains(whole, best, "pesq")
    print_row(f"the worst of {len(best)} turns against its best microphone", f"{min(margins):+.2f}")


def overlapping(data: Data, count: int) -> None:
    print_head(
        "talking at once", "STOI over the sum's", "the worst", "dB over alone", "the furthest"
    )
    for talkers in (2, 3):
        for layout in LAYOUTS:
            talks = [conversation(data.some_voices(talkers, k), layout, k) for k in range(count)]
            stoi, level = np.concatenate([talk.judge(enhanced(talk.audio)) for talk in talks]).T
            print_row(
                f"{talkers} talkers, {layout}",
                interval(stoi, 3, "+"),
                f"{stoi.min():+.3f}",
                interval(level, 1, "+"),
                f"{max(level, key=abs):+.1f}",
            )


def main(data: Path, split: str = "test", count: int = 20, live: Path | None = None) -> None:
    """Print the gains by scene; the cost of a higher rate, faults, turns and overlap; and, given
    a folder of `live` array recordings, the scores on those."""
    corpus = Data(data, split)
    speech = utterances(corpus.speech, count)
    print_head("scene", "best microphone: PESQ / STOI", "enhanced", "PESQ gain", "STOI gain")
    for name, make in conditions(corpus).items():
        scenes = [make(dry, seed) for seed, dry in enumerate(speech)]
        best = [score(s.mixture[:, s.best_microphone], s.dry) for s in scenes]
        ours = [score(enhanced(s.mixture), s.dry) for s in scenes]
        print_row(
            name,
            *(
                " / ".join(f"{np.mean([r[m] for r in rows]):.2f}" for m in ("pesq", "stoi"))
                for rows in (best, ours)
            ),
            interval(gains(ours, best, "pesq"), sign="+"),
            interval(gains(ours, best, "stoi"), 3, "+"),
        )

    print_head("change to the scene", "PESQ change")
    high = [[soxr.resample(x, RATE, 48000) for x in (s.mixture, s.dry)] for s in scenes]
    at_48 = [score(enhanced(mixture, 48000), dry, 48000) for mixture, dry in high]
    print_row("the last one at 48 kHz", interval(gains(at_48, ours, "pesq"), sign="+"))
    changes: dict[str, list[float]] = {}
    for seed, dry in enumerate(speech[: count // 2]):
        room = Room(t60_s=(0.4, 0.04)[seed % 2])
        scene = simulate_scene(dry, RATE, seed=seed, microphones=5, room=room)
        without = score(enhanced(scene.mixture[:, :4]), dry)["pesq"]
        for name, channel in faults(scene, seed).items():
            audio = np.insert(scene.mixture[:, :4], seed % 5, channel, axis=1)
            changes.setdefault(name, []).append(score(enhanced(audio), dry)["pesq"] - without)
    for name, values in changes.items():
        print_row(f"a channel added: {name}", interval(values, sign="+"))
    turn_taking(corpus, max(count // 3, 1))
    overlapping(corpus, max(count // 3, 1))
    if live:
        print_live(live)


if __name__ == "__main__":
    typer.run(main)
