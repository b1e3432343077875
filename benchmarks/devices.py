"""What separate devices cost, against the same sound in one synchronous file."""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import soundfile
import typer

import tfspatial
from benchmarks.data import RATE, Data
from benchmarks.encoding import automatic_gain, encode
from benchmarks.quality import enhanced, score
from benchmarks.report import interval, print_head, print_row
from tfspatial.audio.sync.timeline import Placement
from tfspatial.simulation import Meeting, record_on_device, simulate_meeting

LEAD_S, SCORED_S = 10, 60  # all devices have started after the first, and are scored on the second
LOSSES = [(at_s, 0.01) for at_s in range(6, LEAD_S + SCORED_S, 6)]


def write_devices(meeting: Meeting, folder: Path, seed: int, *, phones: bool) -> dict[Path, float]:
    """Give each microphone its own start, rate and clock. Returns each file's drift in ppm."""
    rng, drifts = np.random.default_rng(seed), {}
    for k, rate in enumerate((16000, 48000, 44100, 16000)):
        drift_ppm = rng.uniform(-200, 200)
        audio = record_on_device(
            meeting.mixture[:, k],
            RATE,
            device_rate=rate,
            drift_ppm=drift_ppm,
            start_s=rng.uniform(0, LEAD_S) if k else 0,
        )
        if phones:
            audio = automatic_gain(audio, rate, rng.uniform(0.3, 3))
            path = encode(folder / f"{k}{('.m4a', '.mp3')[k % 2]}", audio, rate)
        else:
            soundfile.write(path := folder / f"{k}.wav", audio, rate, "FLOAT")
        drifts[path] = drift_ppm
    return drifts


def pesq(estimate: np.ndarray, dry: np.ndarray) -> float:
    """The mean over pieces of 10 s, each aligned by itself, since clocks differ from `dry`'s."""
    margin, shift = RATE // 2, len(estimate) - len(dry)  # both end together
    starts = range(LEAD_S * RATE, len(dry), 10 * RATE)
    pieces = [
        (
            estimate[max(at + shift - margin, 0) : at + shift + 10 * RATE + margin],
            dry[at : at + 10 * RATE],
        )
        for at in starts
    ]
    return float(np.mean([score(*piece)["pesq"] for piece in pieces]))


def placed(meeting: Meeting, **device: Any) -> list[Placement]:
    """Sync two microphones, of which the second is on a `device` that starts a second late."""
    first, second = meeting.mixture.T[:2]
    with tempfile.TemporaryDirectory() as scratch:
        paths = [Path(scratch) / f"{k}.wav" for k in range(3)]
        soundfile.write(paths[0], first, RATE, "FLOAT")
        soundfile.write(
            paths[1], record_on_device(second, RATE, start_s=1, **device), RATE, "FLOAT"
        )
        return list(tfspatial.sync_files(paths[:2], paths[2], reporter=tfspatial.Notes()).values())


def losses_found(placements: list[Placement]) -> int:
    return sum(len(placement.pieces) - 1 for placement in placements)


def main(data: Path, split: str = "test", count: int = 8) -> None:
    """Four devices in the paper's room at 400 ms, with one talker and with three in turn."""
    corpus, costs, errors, margins = Data(data, split), [], [], []
    pull_ups, invented, restored = [], 0, 0
    for seed in range(count):
        voices = corpus.some_voices((1, 3)[seed % 2], seed)
        meeting = simulate_meeting(voices, RATE, LEAD_S + SCORED_S, seed=seed, pause_s=(0, 1))
        pull_ups.append(abs(placed(meeting, drift_ppm=1000)[1].drift_ppm - 1000))
        invented += losses_found(placed(meeting))
        restored += losses_found(placed(meeting, gaps_s=LOSSES))
        for phones in (False, True):
            with tempfile.TemporaryDirectory() as scratch:
                drifts = write_devices(meeting, Path(scratch), seed, phones=phones)
                output, quiet = Path(scratch) / "out.wav", tfspatial.Notes()
                tfspatial.enhance_files(list(drifts), output, reporter=quiet)
                ours = pesq(tfspatial.read_audio(output, RATE)[0][:, 0], meeting.dry)
                if phones:
                    singles = (tfspatial.read_audio(path, RATE)[0][:, 0] for path in drifts)
                    margins.append(ours - max(pesq(single, meeting.dry) for single in singles))
                    continue
                costs.append(ours - pesq(enhanced(meeting.mixture), meeting.dry))
                found = tfspatial.sync_files(list(drifts), output, force=True, reporter=quiet)
                first, *others = (found[path].drift_ppm - true for path, true in drifts.items())
                errors += [abs(other - first) for other in others]
    print_head("separate devices", "result")
    print_row("PESQ against one synchronous file", interval(costs, sign="+"))
    print_row("drift error, ppm: median, worst", f"{np.median(errors):.2f}, {max(errors):.2f}")
    print_row("drift error at a pull-up of 0.1%, ppm: worst", f"{max(pull_ups):.2f}")
    print_row(
        "losses of 10 ms every 6 s: found; losses found where there is none",
        f"{restored} of {count * len(LOSSES)}; {invented}",
    )
    print_row(
        "gain control and 64 kbit/s: PESQ against the best device",
        f"{interval(margins, sign='+')}, worst {min(margins):+.2f}",
    )


if __name__ == "__main__":
    typer.run(main)
