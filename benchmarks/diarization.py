"""Diarization errors in simulated and measured rooms, and on a folder of labelled recordings."""

import json
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from itertools import chain, compress
from pathlib import Path
from typing import Any

import numpy as np
import soundfile
import typer

import tfspatial
from benchmarks.data import RATE, Data, mono
from benchmarks.report import print_head, print_row
from tfspatial import Turn
from tfspatial.audio.reader import audio_files
from tfspatial.core.rttm import turns_of
from tfspatial.simulation import Meeting, Room, simulate_meeting

app = typer.Typer()
Labelled = tuple[np.ndarray, int, Sequence[Turn]]
STRICT = {"collar_s": 0, "skip_overlap": True}
METHODS = "fusion", "voice", "fingerprint"
TUNED_ON = {"dev00", "dev01", "trn00", "trn01", "trn03", "trn04"}  # of AMI's excerpts
ABLATIONS: dict[str, dict[str, Any]] = {
    "`wpe`": {},
    "`wpe`, the delay's peak": {"delay": "peak"},
    "`wpe`, no LDA": {"score": "sum"},
    "`wpe`, magnitude only": {"score": "magnitude"},
    "`wpe`, delay only": {"score": "delay"},
    "`wpe`, window 2 s, shift 0.25 s": {"window_s": 2, "shift_s": 0.25},
    "`wpe`, independent pieces of 30 s": {"piece_s": 30},
}


def meeting(data: Data, seed: int, talkers: int | None = None, **changes: Any) -> Meeting:
    """90 s with 2 to 5 talkers, one microphone, a T60 of 0.3 to 0.5 s, and 10 to 30 dB."""
    rng = np.random.default_rng(seed)
    usual = {
        "voices": data.some_voices(talkers or 2 + seed % 4, seed),
        "seconds": 90,
        "room": Room((rng.uniform(5, 8), rng.uniform(5, 7), 3), rng.uniform(0.3, 0.5)),
        "microphones": 1,
        "noises": data.noises(seed // 2) if seed % 2 else (),
        "snr_db": rng.uniform(10, 30),
    }
    return simulate_meeting(sample_rate=RATE, seed=rng, **usual | changes)


def measured_seats(data: Data, seed: int) -> list[np.ndarray]:
    folder = ("r3vival/absorb_000", "air/lecture", "r3vival/absorb_100")[seed % 3]
    paths = np.random.default_rng(seed).permutation(
        np.array(audio_files(data.root / "rirs" / folder))
    )
    return [tfspatial.read_audio(path)[0][:, :1] for path in paths[: 2 + seed % 4]]


def conditions(data: Data) -> dict[str, Callable[[int], Meeting]]:
    """Each takes a seed."""

    def one_voice(seed: int) -> Meeting:
        (voice,) = data.some_voices(1, seed)
        return meeting(data, seed, voices=[voice, np.roll(voice, len(voice) // 2)], seconds=50)

    return {
        "turns of 3 to 12 s": lambda k: meeting(data, k),
        "turns of 1 to 3 s": lambda k: meeting(data, k, turn_s=(1, 3)),
        "measured rooms": lambda k: meeting(data, k, responses=measured_seats(data, k)),
        "measured rooms, turns of 1 to 3 s": lambda k: meeting(
            data, k, responses=measured_seats(data, k), turn_s=(1, 3)
        ),
        "noise from one point": lambda k: meeting(data, k, point_noise=True),
        "one voice in two places": one_voice,
        "talkers shift by 10 cm": lambda k: meeting(data, k, shift_m=0.1),
        "talkers shift by 30 cm": lambda k: meeting(data, k, shift_m=0.3),
        "the same, three scattered microphones": lambda k: meeting(
            data, k, shift_m=0.3, microphones=3
        ),
        "turns overlap by up to 2.5 s": lambda k: meeting(data, k, pause_s=(-2.5, 1)),
        "no room, as on headsets": lambda k: meeting(
            data, k, responses=[np.ones((1, 1))] * (2 + k % 4)
        ),
    }


def count_of(turns: Sequence[Turn]) -> int:
    return len({turn.speaker for turn in turns})


def diarized(
    recordings: Iterable[Labelled], *, given: bool, known: bool = False, **options: Any
) -> list:
    """`(found, true)` for each recording: with the true speech if `given`, the count if `known`."""
    return [
        (
            tfspatial.diarize(
                audio,
                rate,
                segments=turns if given else None,
                num_speakers=count_of(turns) if known else None,
                reporter=tfspatial.Notes(),
                **options,
            ),
            turns,
        )
        for audio, rate, turns in recordings
    ]


def pooled(pairs: list, part: str, piece_s: float | None = None, **scoring: Any) -> float:
    """A part of the error in percent of all the speech. Pieces are scored apart."""

    def cut(turns: Sequence[Turn], start: float) -> list[Turn]:
        parts = (Turn(max(a, start), min(b, start + (piece_s or 1e9)), who) for a, b, who in turns)
        return [turn for turn in parts if turn.start < turn.end]

    scores = [
        tfspatial.diarization_error(cut(found, start), cut(true, start), **scoring)
        for found, true in pairs
        for start in np.arange(0, max(turn.end for turn in true), piece_s or 1e9)
    ]
    weights = [score["speech_s"] for score in scores]
    return float(np.average([score[part] or 0 for score in scores], weights=weights))


def compare_methods(title: str, recordings: list[Labelled]) -> None:
    print_head(
        title, "confusion, %", "with the count known", "DER with its own speech detection, %"
    )
    one = [([turn._replace(speaker="all") for turn in turns], turns) for *_, turns in recordings]
    print_row("one label for all", f"{pooled(one, 'confusion', **STRICT):.1f}", "", "")
    for name, options in {"`fingerprint`": {"method": "fingerprint"}, **ABLATIONS}.items():
        options = {"method": "wpe", **options}
        piece_s = options.get("piece_s")
        cells = ["", "", ""]
        for known in (False,) if piece_s else (False, True):
            pairs = diarized(recordings, given=True, known=known, **options)
            cells[known] = f"{pooled(pairs, 'confusion', piece_s, **STRICT):.1f}"
        if name in ("`fingerprint`", "`wpe`"):
            cells[2] = f"{pooled(diarized(recordings, given=False, **options), 'der'):.1f}"
        print_row(name, *cells)


@app.command()
def simulated(
    data: Path, split: str = "test", count: int = 12, method: str = "fusion", ablations: bool = True
) -> None:
    """One method in every condition, then the published method and its ablations."""
    print_head(f"`{method}`", "confusion, %", "right count", "DER with its own speech detection, %")
    for index, (name, make) in enumerate(conditions(Data(data, split)).items()):
        recordings = [(m.mixture, RATE, m.turns) for m in map(make, range(count))]
        pairs = diarized(recordings, given=True, method=method)
        der = f"{pooled(diarized(recordings, given=False, method=method), 'der'):.1f}"
        if "overlap" in name:
            single = pooled(diarized(recordings, given=False, method=method, overlap=False), "der")
            der += f" ({single:.1f} with `--no-overlap`)"
        right = sum(count_of(found) == count_of(true) for found, true in pairs)
        print_row(name, f"{pooled(pairs, 'confusion', **STRICT):.1f}", f"{right} of {count}", der)
        if not index:
            plain = recordings
    if ablations:
        compare_methods("turns of 3 to 12 s", plain)


def labelled(path: Path) -> dict[str, Labelled]:
    """The recordings that each have an RTTM of the same name beside them."""
    recordings = {}
    for audio in audio_files(path):
        rttm = audio.with_suffix(".rttm")
        if rttm.exists() and (turns := turns_of(tfspatial.read_rttm(rttm), audio.stem, rttm)):
            recordings[audio.stem] = *tfspatial.read_audio(audio, RATE), turns
    if not recordings:
        raise SystemExit(f"{path} has no recording with an RTTM beside it")
    return recordings


@app.command()
def folder(path: Path) -> None:
    """Every method on recordings that each have an RTTM of the same name beside them."""
    recordings = list(labelled(path).values())
    compare_methods(f"{path.name}, {len(recordings)} recordings", recordings)


def senko_pairs(recordings: list[Labelled], python: Path) -> tuple[list[list], float]:
    """`(found, true)` for each recording, of senko's merged and its raw segments; and its time."""
    with tempfile.TemporaryDirectory() as scratch:
        paths = [f"{scratch}/{k}.wav" for k in range(len(recordings))]
        for path, (audio, rate, _) in zip(paths, recordings, strict=True):
            soundfile.write(path, audio[:, 0], rate, "PCM_16")
        script = Path(__file__).with_name("senko_turns.py")
        printed = subprocess.check_output([python, "-P", script, *paths], text=True)
    *_, seconds, turns = printed.splitlines()
    return [
        [
            ([Turn(*turn) for turn in found], true)
            for found, (*_, true) in zip(kind, recordings, strict=True)
        ]
        for kind in json.loads(turns).values()
    ], float(seconds)


@app.command()
def peer(data: Path, python: Path) -> None:
    """Each cue, both, and senko, on real recordings. `python` is of an environment that has it."""
    groups: dict[str, list[Labelled]] = {}
    for folder in sorted((data / "recordings").glob("*/")):
        for name, recording in labelled(folder).items():
            groups.setdefault(folder.name + ", tuned on" * (name in TUNED_ON), []).append(recording)
    names = [name for name, group in groups.items() for _ in group]
    recordings, columns, seconds = list(chain(*groups.values())), [], []
    for method in METHODS:
        diarized(recordings[:1], given=False, method=method)
        start = time.perf_counter()
        columns.append(diarized(recordings, given=False, method=method))
        seconds.append(time.perf_counter() - start)
    theirs, their_seconds = senko_pairs(recordings, python)
    columns, seconds = columns + theirs, [*seconds, their_seconds, their_seconds]

    print_head("DER, %", *(f"`{method}`" for method in METHODS), "senko, merged", "senko, raw")
    for group in groups:
        own = (compress(pairs, [name == group for name in names]) for pairs in columns)
        print_row(group, *(f"{pooled(list(pairs), 'der', collar_s=0.5):.1f}" for pairs in own))
    for part in ("der", "missed", "false_alarm", "confusion"):
        print_row(f"all: {part}", *(f"{pooled(x, part, collar_s=0.5):.1f}" for x in columns))
    audio_s = sum(len(audio) / rate for audio, rate, _ in recordings)
    print_row("times real time", *(f"{audio_s / taken:.0f}" for taken in seconds))


@app.command()
def speakers(data: Path, split: str = "test", seconds: float = 3) -> None:
    """The speaker model's equal error rate, between clips of different utterances."""
    from tfspatial.diarization.features import speaker_frames

    print_head("speech", "speakers", "clips", "equal error rate, %")
    for corpus in ("speech", "voices"):
        root, embeddings, owners = data / corpus / split, [], []
        for path in audio_files(root):
            if len(clip := mono(path)) >= seconds * RATE:
                start = (len(clip) - round(seconds * RATE)) // 2
                embeddings.append(speaker_frames(clip[start:][: round(seconds * RATE)]).sum(0))
                owners.append(path.relative_to(root).parts[0])
        unit = embeddings / np.linalg.norm(embeddings, axis=1, keepdims=True)
        pairs = np.triu_indices(len(unit), 1)
        same = np.equal.outer(owners, owners)[pairs][np.argsort((unit @ unit.T)[pairs])]
        missed, false = np.cumsum(same) / same.sum(), 1 - np.cumsum(~same) / np.sum(~same)
        rate = 100 * np.maximum(missed, false).min()
        print_row(f"`{corpus}/{split}`", len(set(owners)), len(owners), f"{rate:.1f}")


if __name__ == "__main__":
    app()
