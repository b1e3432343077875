"""What DML-GEVD's fit adds to its start, and how long it takes."""

import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import typer

import tfspatial
from benchmarks.data import RATE, Data
from benchmarks.report import gains, interval, print_head, print_row
from benchmarks.speed import recording
from tfspatial import DMLOptions, baselines
from tfspatial.enhancement.dml import spectral_power
from tfspatial.simulation import Room, Scene, simulate_scene

app = typer.Typer()
START = "the start"
FITS = {
    START: DMLOptions(epochs=0),
    "the defaults": DMLOptions(),
    "bounded, flat start": DMLOptions(start="flat", bounded=True),
    "robust, flat start": DMLOptions(start="flat", robust=True),
}
SAMPLES = 10 * RATE
HOP = RATE // 50
PAUSE_DB = 10  # a frame that lies this far below the mean power is cut
CROWD = 8


def without_pauses(speech: np.ndarray) -> np.ndarray:
    """The loud frames of 40 ms, faded into each other."""
    frames = np.lib.stride_tricks.sliding_window_view(speech, 2 * HOP)[::HOP]
    frames = frames * np.hanning(2 * HOP + 1)[:-1]
    power = np.mean(frames**2, axis=1)
    loud = frames[power > power.mean() * 10 ** (-PAUSE_DB / 10)]
    return np.ravel(loud[1:, :HOP] + loud[:-1, HOP:])


def unbroken(voices: Sequence[np.ndarray]) -> np.ndarray:
    """The sum of the voices, each without pauses and at one level."""
    parts = [without_pauses(voice)[:SAMPLES] for voice in voices]
    return np.sum([part / part.std() for part in parts], axis=0)


def score(scene: Scene, psd: np.ndarray) -> dict[str, float]:
    """The array SNR with these noise PSDs, and the SI-SDR against the reference's own speech."""
    reference = scene.best_microphone
    beam = baselines.gevd(scene.mixture, RATE, psd, reference=reference)
    heard = scene.speech[:, reference]
    scores = tfspatial.evaluate(beam(scene.mixture), heard, RATE, metrics=["si_sdr"])
    return scores | {"snr": tfspatial.array_snr(beam, scene.speech, scene.noise)}


@app.command()
def learning(data: Path, split: str = "test", count: int = 20, t60: float = 0.04) -> None:
    """Fit speech that gives the start no pauses to read the noise in."""
    corpus = Data(data, split)
    for title, voices in {"one voice, no pauses": 1, f"{CROWD} such voices": CROWD}.items():
        known, results = [], defaultdict(list)
        for seed in range(count):
            dry = unbroken(corpus.some_voices(voices, seed))
            scene = simulate_scene(dry, RATE, seed=seed, room=Room(t60_s=t60))
            true = spectral_power(scene.noise, RATE).mean(axis=1)
            known.append(score(scene, true))
            for name, options in FITS.items():
                psd = tfspatial.fit_dml(scene.mixture, RATE, options).psd
                error = np.mean(np.abs(10 * np.log10(psd / true)))
                results[name].append(score(scene, psd) | {"error": error})
        print_head(
            title,
            "array SNR below known noise",
            "the worst",
            "array SNR over the start",
            "SI-SDR over the start",
            "PSD error",
        )
        for name, rows in results.items():
            below = gains(known, rows, "snr")
            added = (
                "" if name == START else interval(gains(rows, results[START], metric), sign="+")
                for metric in ("snr", "si_sdr")
            )
            error = interval((row["error"] for row in rows), 1)
            print_row(name, interval(below), f"{max(below):.1f}", *added, error)


def timed(job: Callable[..., object], *arguments: object, **options: object) -> list[str]:
    clocks = time.perf_counter, time.process_time
    starts = [clock() for clock in clocks]
    job(*arguments, **options)
    return [f"{clock() - start:.1f}" for clock, start in zip(clocks, starts, strict=True)]


@app.command()
def speed() -> None:
    """Time `enhance` by the method `dml`. The first row, and the robust one, trace their graph."""
    print_head("s, microphones, kHz", "likelihood", "s", "CPU s")
    for seconds, mics, rate, robust in [
        (10, 4, RATE, False),
        (60, 4, RATE, False),
        (10, 8, RATE, False),
        (10, 4, 48000, False),
        (10, 4, RATE, True),
    ]:
        audio = recording(seconds, mics, rate)
        times = timed(tfspatial.enhance, audio, rate, method="dml", robust=robust)
        print_row(f"{seconds}, {mics}, {rate // 1000}", "robust" if robust else "published", *times)


if __name__ == "__main__":
    app()
