"""Rebuild the table of Ahmad and Enzner (2026) from a LibriSpeech folder."""

import time
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import typer

import tfspatial
from benchmarks.data import RATE, utterances
from benchmarks.report import interval, print_head, print_row
from tfspatial import DMLOptions, baselines
from tfspatial.simulation import Room, Scene, simulate_scene

KNOWN, WHOLE = "known-noise GEVD", "known-noise GEVD, whole utterance"
METRICS = "stoi", "pesq", "dnsmos"
DML_ROWS = {
    "`dml` at epoch 0": DMLOptions(epochs=0),
    "`dml`": DMLOptions(),
    "`dml` from a flat start": DMLOptions(None, 0.1, "flat", np.inf),
    "`dml` from a flat start, bounded": DMLOptions(start="flat", bounded=True),
    "`dml` from a flat start, robust": DMLOptions(start="flat", robust=True),
}
# By the paper's T60: array SNR, STOI, PESQ and DNSMOS, where it gives them.
QUOTED = {
    "random microphone": {0.04: (14.74, 0.90, 1.33, 2.82), 0.4: (15.55, 0.67, 1.16, 2.63)},
    "naive GEVD": {0.04: (17.24, "", 1.61, 3.08), 0.4: (17.99, "", "", "")},
    "DML-GEVD": {0.04: (21.18, "", 1.59, 3.02), 0.4: (20.63, "", "", "")},
    "known-noise GEVD": {0.04: (21.70, "", "", ""), 0.4: (21.93, "", "", "")},
    "WebRTC suppressor": {0.04: ("", 0.86, 1.64, 3.07), 0.4: ("", 0.62, 1.29, 2.94)},
    "mask-network GEVD": {0.04: ("", "", "", ""), 0.4: ("", "", "", "")},
}
QUOTED_MMACS = {"DML-GEVD": 1.85, "mask-network GEVD": 75}


def million_macs(name: str, mics: int = 4) -> str:
    """Real multiply-accumulates a second at 16 kHz, counted from the formulas, less the FFTs."""
    points = 513 * RATE / 512  # a second's bins and frames at the paper's hop
    outer, inner = 4 * mics**2, 4 * mics  # a complex product is four real ones
    # The noise estimates' five passes, the presence features, the affinity, the GEVD and the search
    # for a second talker each whiten and sum outer products; the filter runs on twice the frames.
    weighted = points * (9 * 2 * outer + 2 * inner) + _presence_macs() * RATE / 512
    wpe = sum(
        points * share * 4 * (rounds * stacked * (stacked + mics) + stacked * mics)
        for share, rounds, stacked in ((0.4, 2, 7 * mics), (0.6, 1, 4 * mics))  # bass, and treble
    )
    postfilter = 2 * points * (outer + inner) + _filter_macs() * RATE / 256
    if name.startswith("`weighted`"):
        return f"{(weighted + ('chain' in name) * (wpe + postfilter)) / 1e6:.0f}"
    return (
        f"{points * (2 * outer + 3 * inner) / 1e6:.1f}"
        if "GEVD" in name or name in DML_ROWS
        else ""
    )


def _filter_macs(frames: int = 625) -> float:
    """For one frame of 10 s. The lower levels run at every second frame."""
    layer = tfspatial.layers.DeepFilter()
    layer.build(None)
    runs = {"context": 0, "read": 64, "local": 64, "merge": 64, "refine": 64, "write": 64}
    runs |= {"gather": 0.5, "spread": 0.5, "whole": 0.5}  # the others at 16 positions
    attention = (16 + 2 * 3) * 2 * 32 * frames / 4
    return attention + sum(
        np.prod(kernel.shape) * next((n for x, n in runs.items() if name.startswith(x)), 8)
        for name, kernel in layer.network.kernels.items()
    )


def _presence_macs() -> int:
    network = tfspatial.layers.SpeechMask(24, 2)
    network.build((None, None, None, 5))
    once = ("gather", "spread", "time")  # the others run at each of 64 positions
    return sum(
        int(np.prod(kernel.shape)) * (1 if name.startswith(once) else 64)
        for name, kernel in network.kernels.items()
    )


def webrtc(audio: np.ndarray) -> np.ndarray:
    """WebRTC's noise suppressor at level 2 of 4, without gain control."""
    from webrtc_noise_gain import AudioProcessor

    processor = AudioProcessor(0, 2)
    pcm = (audio / np.abs(audio).max() * 16000).astype(np.int16)[: len(audio) // 160 * 160]
    frames = [processor.Process10ms(frame.tobytes()).audio for frame in pcm.reshape(-1, 160)]
    return np.frombuffer(b"".join(frames), np.int16)


def systems(scene: Scene, seed: int) -> dict[str, Callable[[], baselines.Filter | np.ndarray]]:
    """What makes each system's fixed filter, or its output where it has none."""
    reference = scene.best_microphone
    random = baselines.random_microphone(scene, seed=seed)
    known = partial(baselines.known_noise_gevd, scene, reference=reference)
    return {
        "random microphone": lambda: random,
        "best microphone": partial(baselines.best_microphone, scene),
        "noise-free microphone": lambda: scene.speech[:, reference],
        "WebRTC suppressor, random microphone": lambda: webrtc(random(scene.mixture)),
        "naive GEVD": partial(baselines.naive_gevd, scene, reference=reference),
        KNOWN: known,
        WHOLE: partial(known, online=False),
        **{
            name: partial(baselines.dml, scene, options, reference=reference)
            for name, options in DML_ROWS.items()
        },
        "`weighted`, beamformer alone": partial(baselines.weighted, scene, reference=reference),
        "`weighted`, whole chain": partial(tfspatial.enhance, scene.mixture, RATE),
    }


def main(
    librispeech: Path, count: int = 20, t60: list[float] | None = None, only: str = ""
) -> None:
    """Print one table for each room. `--only` keeps the rows whose names hold that text."""
    for t60_s in t60 or (0.04, 0.4):
        results: dict[str, list[dict]] = defaultdict(list)
        for seed, dry in enumerate(utterances(librispeech, count)):
            scene = simulate_scene(dry, RATE, seed=seed, room=Room(t60_s=t60_s))
            for name, make in systems(scene, seed).items():
                if only not in name and name not in (KNOWN, WHOLE):
                    continue
                start = time.process_time()
                system = make()
                row = {"seconds": time.process_time() - start, "snr": None}
                if callable(system):
                    row["snr"] = tfspatial.array_snr(system, scene.speech, scene.noise)
                    system = system(scene.mixture)
                if only in name:
                    row |= tfspatial.evaluate(system, dry, RATE, metrics=METRICS)
                results[name].append(row)

        print_head(
            f"T60 {t60_s * 1000:.0f} ms",
            "array SNR, dB",
            "dB below known noise",
            "STOI",
            "PESQ",
            "DNSMOS",
            "M MAC/s",
            "fitting, CPU s",
        )
        for name, rows in results.items():
            known = results[WHOLE if name.startswith("`weighted`") else KNOWN]
            below = [
                k["snr"] - r["snr"]
                for k, r in zip(known, rows, strict=True)
                if r["snr"] is not None
            ]
            print_row(
                name,
                interval((row["snr"] for row in rows), 1),
                "" if name == KNOWN else interval(below),
                *(interval(row.get(metric) for row in rows) for metric in METRICS),
                million_macs(name),
                f"{np.median([row['seconds'] for row in rows]):.1f}" if name in DML_ROWS else "",
            )
        for name, figures in QUOTED.items():
            if t60_s in figures:
                snr, *scores = figures[t60_s]
                print_row(
                    f"*quoted from the paper:* {name}",
                    snr,
                    "",
                    *scores,
                    QUOTED_MMACS.get(name, ""),
                    "",
                )


if __name__ == "__main__":
    typer.run(main)
