"""`separate` against guided source separation, alone and followed by DeepFilterNet3."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import typer
from scipy.optimize import linear_sum_assignment

import tfspatial
from benchmarks.data import RATE, Data
from benchmarks.deepfilternet import DeepFilterNet
from benchmarks.gss import gss
from benchmarks.report import print_head, print_row
from tfspatial import Turn
from tfspatial.core.geometry import circle, direction
from tfspatial.diarization.grid import activity_of
from tfspatial.simulation import Room, reverberate

TABLE = np.array([2.3, 2.8, 1.2])
SEAT_M = 1.1  # from the table's middle
LAYOUTS = {  # from the talkers' seats
    "4 scattered on the table": lambda seats, rng: _on_table(4, rng),
    "an array of 7": lambda seats, rng: np.r_[circle(6, 0.0425), [[0, 0, 0]]] - [0, 0, 0.4],
    "one each, 20 cm from the mouth": lambda seats, rng: seats * (1 - 0.2 / SEAT_M),
    "2 on the table": lambda seats, rng: _on_table(2, rng),
}
METRICS = ["pesq", "stoi", "sdr"]


def _on_table(count: int, rng: np.random.Generator) -> np.ndarray:
    return np.c_[rng.uniform(-0.6, 0.6, (count, 2)), [-0.4] * count]


@dataclass
class TableTalk:
    """A recording, each talker's dry track as `(samples, talkers)`, and the turns."""

    audio: np.ndarray
    dry: np.ndarray
    turns: list[Turn]


def overlapping_turns(
    voices: Sequence[np.ndarray], seconds: float, rng: np.random.Generator
) -> tuple[np.ndarray, list[Turn]]:
    """Turns of 3 to 6 s, of which the next covers the last 30 to 45%."""
    dry, turns, start = np.zeros((round(seconds * RATE), len(voices)), "float32"), [], 0.3
    used = np.zeros(len(voices), int)
    while start < seconds - 2:
        k, end = len(turns) % len(voices), min(start + rng.uniform(3, 6), seconds)
        span = np.arange(round(start * RATE), round(end * RATE))
        dry[span, k] = voices[k].take(used[k] + np.arange(len(span)), mode="wrap") / voices[k].std()
        used[k] += len(span)
        turns.append(Turn(start, end, str(k)))
        own_last = turns[-2].end if len(turns) > 1 else 0  # nobody overlaps themself
        start = (
            max(end - rng.uniform(0.3, 0.45) * (end - start), own_last) if end < seconds else end
        )
    return dry, turns


def table_talk(voices: Sequence[np.ndarray], layout: str, seed: int, seconds: float) -> TableTalk:
    """Round a table, at a T60 of 0.4 s, with white noise at 20 dB."""
    rng, room = np.random.default_rng(seed), Room(t60_s=0.4)
    dry, turns = overlapping_turns(voices, seconds, rng)
    angles = rng.uniform(0, 360) + np.arange(len(voices)) * 360 / len(voices)
    seats = SEAT_M * direction(angles + rng.uniform(-25, 25, len(voices)))
    mics = TABLE + LAYOUTS[layout](seats, rng)
    audio = sum(
        reverberate(voice, room.impulse_responses(TABLE + seat, mics, RATE))
        for voice, seat in zip(dry.T, seats, strict=True)
    )
    audio += rng.normal(0, audio.std() / 10, audio.shape)
    return TableTalk((0.5 * audio / np.abs(audio).max()).astype("float32"), dry, turns)


def scores(talk: TableTalk, tracks: np.ndarray) -> list[list[float]]:
    """`METRICS` of each turn, against the dry voice. `tracks` is `(samples, talkers)`."""
    rows = []
    for start, end, speaker in talk.turns:
        part = slice(round(start * RATE), round(end * RATE)), int(speaker)
        found = tfspatial.evaluate(tracks[part], talk.dry[part], RATE, metrics=METRICS)
        # A turn that is missing gets the worst that is usual: 1, 0 and 0 dB.
        rows.append([found[metric] or float(metric == "pesq") for metric in METRICS])
    return rows


def matched(talk: TableTalk, result: tfspatial.Separated) -> np.ndarray:
    """The track whose turns overlap each talker's most, or silence."""
    steps = round(len(talk.audio) / RATE / 0.02)
    true, found = (activity_of(turns, steps, 0.02) for turns in (talk.turns, result.turns))
    names, tracks = sorted({turn.speaker for turn in result.turns}), np.zeros_like(talk.dry)
    for own, theirs in zip(*linear_sum_assignment(true.T @ (1.0 * found), True), strict=True):
        tracks[:, own] = result.tracks[names[theirs]]
    return tracks


def main(
    data: Path, python: Path, split: str = "test", count: int = 4, seconds: float = 30
) -> None:
    """PESQ / STOI / SDR of three talkers. `python` is of an environment with DeepFilterNet3."""
    corpus, denoise, unguided = Data(data, split), DeepFilterNet(python), []
    print_head(
        "microphones", "GSS", "GSS, then DeepFilterNet3", "`separate`", "times as fast as GSS"
    )
    for layout in LAYOUTS:
        rows, taken, right, errors = [], np.zeros(2), 0, []
        for seed in range(count):
            talk = table_talk(corpus.some_voices(3, seed), layout, seed, seconds)
            tfspatial.separate(talk.audio[:RATE], RATE, talk.turns[:1])  # builds the model
            moments = [time.perf_counter()]
            theirs = np.stack(list(gss(talk.audio, talk.turns).values()), axis=1)
            moments.append(time.perf_counter())
            ours = tfspatial.separate(talk.audio, RATE, talk.turns)
            taken += np.diff([*moments, time.perf_counter()])
            found = tfspatial.separate(talk.audio, RATE)
            denoised = np.stack([denoise(track) for track in theirs.T], axis=1)
            systems = theirs, denoised, matched(talk, ours), matched(talk, found)
            rows.append([scores(talk, tracks) for tracks in systems])
            right += len(found.tracks) == 3
            guesses = tfspatial.diarize(talk.audio, RATE), found.turns
            errors.append([tfspatial.diarization_error(x, talk.turns)["der"] for x in guesses])
        *cells, last = (
            "{:.2f} / {:.2f} / {:.1f}".format(*x) for x in np.concatenate(rows, axis=1).mean(axis=1)
        )
        print_row(layout, *cells, f"{taken[0] / taken[1]:.1f}")
        der = "{:.1f}, {:.1f}".format(*np.mean(errors, axis=0))
        unguided.append((layout, last, f"{right} of {count}", der))
    print_head(
        "without the turns", "`separate`", "right count", "DER of `diarize`, and after it, %"
    )
    for row in unguided:
        print_row(*row)


if __name__ == "__main__":
    typer.run(main)
