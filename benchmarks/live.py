"""Live talkers at real arrays: all the microphones against the middle one."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

import tfspatial
from benchmarks.data import RATE
from benchmarks.peers import wpe_delay_and_sum
from benchmarks.report import print_head, print_row
from tfspatial.audio.reader import audio_files


def read_adc(path: Path) -> np.ndarray:
    """A file of CMU's microphone array database, as `(samples, mics)`."""
    words = np.fromfile(path, ">i2")
    header, mics = int(words[0]), int(words[2])
    return words[header:].reshape(-1, mics) / np.float32(32768)


def recordings(folder: Path) -> Iterator[tuple[str, np.ndarray, np.ndarray | None]]:
    """Names, arrays and close microphones. CMU's `X-arrC1A.adc` has its own in `X-sennC1.adc`."""
    for path in sorted(folder.rglob("*-arr*.adc")):
        take, kind = path.stem.split("-arr")
        close = path.with_name(f"{take}-senn{kind.removesuffix('A')}.adc")
        yield f"CMU, `arr{kind}`", read_adc(path), read_adc(close)[:, 0]
    for path in audio_files(folder):
        yield f"`{path.stem}`", tfspatial.read_audio(path, RATE)[0], None


def print_live(folder: Path) -> None:
    """PESQ, STOI and DNSMOS where there is a close microphone, and else DNSMOS alone."""
    rows: dict[str, list] = {}
    for name, audio, close in recordings(folder):
        middle = audio[:, audio.shape[1] // 2]
        outputs = [middle, wpe_delay_and_sum(audio)]
        outputs += [tfspatial.enhance(x, RATE, reporter=tfspatial.Notes()) for x in (middle, audio)]
        metrics = ["dnsmos"] if close is None else ["pesq", "stoi", "dnsmos"]
        scores = [
            tfspatial.evaluate(x, x if close is None else close, RATE, metrics=metrics)
            for x in outputs
        ]
        table = [[score[metric] for metric in metrics] for score in scores]
        rows.setdefault(f"{name}, {audio.shape[1]} microphones", []).append(np.array(table, float))
    print_head(
        "recording",
        "middle microphone",
        "WPE, delay-and-sum",
        "`enhance`, that one",
        "`enhance`, all",
    )
    for name, tables in rows.items():
        print_row(
            name, *(" / ".join(f"{x:.2f}" for x in row) for row in np.nanmean(tables, axis=0))
        )
