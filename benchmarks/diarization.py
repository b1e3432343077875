"""Diarization errors in simulated and measured rooms, and on a folder of labelled recordings."""

import json
import subprocess
import tempfile
from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import soundfile
import typer

import tfspatial
from benchmarks.data import RATE, Data
from benchmarks.report import print_head, print_row
from tfspatial import Turn
from tfspatial.audio.reader import audio_files
from tfspatial.core.rttm import turns_of
from tfspatial.simulation import Meeting, Room, simulate_meeting

app = typer.Typer()
Labelled = tuple[np.ndarray, int, Sequence[Turn]]
STRICT = {"collar_s": 0, "skip_overlap": True}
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
    for name, options in {"`fingerprint`": None, **ABLATIONS}.items():
        options = {} if options is None else {"method": "wpe", **options}
        piece_s = options.get("piece_s")
        cells = ["", "", ""]
        for known in (False,) if piece_s else (False, True):
            pairs = diarized(recordings, given=True, known=known, **options)
            cells[known] = f"{pooled(pairs, 'confusion', piece_s, **STRICT):.1f}"
        if name in ("`fingerprint`", "`wpe`"):
            cells[2] = f"{pooled(diarized(recordings, given=False, **options), 'der'):.1f}"
        print_row(name, *cells)


@app.command()
def simulated(data: Path, split: str = "test", count: int = 12, ablations: bool = True) -> None:
    """The default in every condition, then the published method and its ablations."""
    print_head(
        "`fingerprint`", "confusion, %", "right count", "DER with its own speech detection, %"
    )
    for index, (name, make) in enumerate(conditions(Data(data, split)).items()):
        recordings = [(m.mixture, RATE, m.turns) for m in map(make, range(count))]
        pairs = diarized(recordings, given=True)
        der = f"{pooled(diarized(recordings, given=False), 'der'):.1f}"
        if "overlap" in name:
            single = pooled(diarized(recordings, given=False, overlap=False), "der")
            der += f" ({single:.1f} with `--no-overlap`)"
        right = sum(count_of(found) == count_of(true) for found, true in pairs)
        print_row(name, f"{pooled(pairs, 'confusion', **STRICT):.1f}", f"{right} of {count}", der)
        if not index:
            plain = recordings
    if ablations:
        compare_methods("turns of 3 to 12 s", plain)


def labelled(path: Path) -> list[Labelled]:
    """The recordings that each have an RTTM of the same name beside them."""
    recordings = []
    for audio in audio_files(path):
        if (rttm := audio.with_suffix(".rttm")).exists():
            turns = turns_of(tfspatial.read_rttm(rttm), audio.stem, rttm)
            recordings += [(*tfspatial.read_audio(audio, RATE), turns)] if turns else []
    if not recordings:
        raise SystemExit(f"{path} has no recording with an RTTM beside it")
    return recordings


@app.command()
def folder(path: Path) -> None:
    """Every method on recordings that each have an RTTM of the same name beside them."""
    recordings = labelled(path)
    compare_methods(f"{path.name}, {len(recordings)} recordings", recordings)


def senko_pairs(recordings: list[Labelled], python: Path) -> list[list]:
    """`(found, true)` for each recording: of senko's merged segments, then of its raw ones."""
    with tempfile.TemporaryDirectory() as scratch:
        paths = [f"{scratch}/{k}.wav" for k in range(len(recordings))]
        for path, (audio, rate, _) in zip(paths, recordings, strict=True):
            soundfile.write(path, audio[:, 0], rate, "PCM_16")
        script = Path(__file__).with_name("senko_turns.py")
        printed = subprocess.check_output([python, "-P", script, *paths], text=True)
    return [
        [
            ([Turn(*turn) for turn in found], true)
            for found, (*_, true) in zip(kind, recordings, strict=True)
        ]
        for kind in json.loads(printed.splitlines()[-1]).values()
    ]


@app.command()
def peer(data: Path, python: Path, split: str = "test", count: int = 12) -> None:
    """DER against senko, which goes by voices. `python` is of an environment that has it."""

    def systems(recordings: list[Labelled]) -> list[list]:
        return [diarized(recordings, given=False), *senko_pairs(recordings, python)]

    def row(name: str, columns: Iterable[list]) -> None:
        print_row(name, *(f"{pooled(pairs, 'der'):.1f}" for pairs in columns))

    print_head("DER, %", "`fingerprint`", "senko, merged", "senko, raw")
    real = []
    for path in sorted((data / "recordings").glob("*/")):
        real.append(systems(labelled(path)))
        row(path.name, real[-1])
    row("all real recordings", (list(chain(*parts)) for parts in zip(*real, strict=True)))
    source = Data(data, split)
    meetings = (meeting(source, seed) for seed in range(count))
    row("simulated, turns of 3 to 12 s", systems([(m.mixture, RATE, m.turns) for m in meetings]))


if __name__ == "__main__":
    app()
