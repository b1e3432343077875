"""Timings on the shipped speech. Run each on an otherwise idle machine."""

import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import soundfile
import soxr
import typer

import tfspatial
from benchmarks.encoding import encode
from benchmarks.report import median_seconds, print_head, print_row
from tfspatial.core.geometry import circle
from tfspatial.simulation import (
    record_on_device,
    simulate_meeting,
    simulate_scene,
    simulate_talk,
    synthetic_voices,
)

app = typer.Typer()
EXPORTS = {"enhance": "export_enhancer", "extract": "export_extractor"}
CORNERS = {  # seconds, microphones and rate
    "enhance": [
        (1, 4, 16000),
        (3, 2, 16000),
        (10, 4, 16000),
        (10, 32, 16000),
        (10, 4, 48000),
        (10, 32, 48000),
        (60, 64, 48000),
    ],
    "extract": [(1, 6, 16000), (3, 2, 16000), (10, 6, 16000), (120, 6, 16000), (10, 8, 48000)],
    "diarize": [(3, 1, 16000), (10, 1, 16000), (120, 8, 48000)],
    "separate": [(3, 2, 16000), (60, 4, 16000), (60, 8, 48000)],
}
# A fresh, small parent: a child's peak memory starts from that of the process it forked from.
_MEASURE = """import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, capture_output=True)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e9)"""


def command(*words: object) -> tuple[float, float]:
    """Seconds and peak gigabytes of `python WORDS`."""
    line = [sys.executable, "-c", _MEASURE, sys.executable, *map(str, words)]
    seconds, gigabytes = map(float, subprocess.check_output(line).split())
    return seconds, gigabytes


def recording(seconds: int, mics: int, rate: int = 16000) -> np.ndarray:
    dry = synthetic_voices()[0]
    mixture = simulate_scene(np.resize(dry, seconds * 16000), 16000, microphones=mics).mixture
    return soxr.resample(mixture, 16000, rate)


@app.command()
def peers(epochs: int = 2000) -> None:
    """The default chain against nara_wpe, and `dml` against a literal port."""
    from nara_wpe.wpe import wpe_v8

    from benchmarks.peers import literal_dml, nara_spectrum

    print_head("4 channels", "ours, s", "peer, s", "times as fast")
    turns = simulate_meeting(synthetic_voices(), 16000, 60, snr_db=15).mixture
    for name, audio in {
        "10 s": recording(10, 4),
        "60 s": recording(60, 4),
        "60 s of three talkers": turns,
    }.items():
        spectrum = nara_spectrum(audio)
        ours, theirs = median_seconds(
            partial(tfspatial.enhance, audio, 16000),
            partial(wpe_v8, spectrum, taps=10, delay=3, iterations=3),
        )
        print_row(
            f"whole chain against `wpe_v8`, {name}",
            f"{ours:.3f}",
            f"{theirs:.3f}",
            f"{theirs / ours:.1f}",
        )
    if not epochs:
        return

    def once(job: partial) -> float:
        start = time.perf_counter()
        job()
        return time.perf_counter() - start

    audio = recording(10, 4)
    literal = partial(literal_dml, nara_spectrum(audio).transpose(2, 0, 1))
    xla = min((False, True), key=lambda xla: once(partial(literal, epochs // 40, xla=xla)))
    theirs = once(partial(literal, epochs, xla=xla))
    ours = once(partial(tfspatial.enhance, audio, 16000, method="dml", epochs=epochs))
    peer = f"a literal `tf.scan` ({'with' if xla else 'without'} XLA, the faster)"
    print_row(
        f"`dml`, {epochs} epochs on 10 s, against {peer}",
        f"{ours:.0f}",
        f"{theirs:.0f}",
        f"{theirs / ours:.1f}",
    )


def talk(seconds: int, mics: int, rate: int) -> np.ndarray:
    """Two talkers at a ring of 9 cm. A long one repeats its first minute."""
    speech = [np.resize(voice, min(seconds, 60) * 16000) for voice in synthetic_voices()[:2]]
    audio = simulate_talk(speech, [(40, 1.5), (200, 1)], circle(mics, 0.046)).audio
    return np.resize(soxr.resample(audio, 16000, rate), (seconds * rate, mics))


@app.command()
def interfaces(job: list[str] | None = None, hour: bool = False) -> None:
    """The function, the SavedModel and the command, at the corners; or the command on an hour."""
    import tensorflow as tf

    print_head("start-up", "s")
    for name, words in {
        "`tfspatial --help`": ("-m", "tfspatial", "--help"),
        "`import tensorflow`": ("-c", "import tensorflow"),
    }.items():
        print_row(name, f"{np.median([command(*words)[0] for _ in range(3)]):.2f}")
    print_head(
        "job", "s, microphones, kHz", "function, s", "SavedModel, s", "command, s", "its peak, GB"
    )
    with tempfile.TemporaryDirectory() as scratch:
        folder, served = Path(scratch), {}
        for name in job or CORNERS:
            for seconds, mics, rate in [(3600, 6, 16000)] if hour else CORNERS[name]:
                audio, cues, words = talk(seconds, max(mics, 2), rate)[:, :mics], {}, []
                soundfile.write(folder / "in.wav", audio, rate)
                if name == "extract":
                    cues = {"array": circle(mics, 0.046), "azimuth_deg": 40, "distance_m": 1.5}
                    np.savetxt(folder / "mics.txt", cues["array"])
                    words = ["--array", folder / "mics.txt", "--azimuth", 40, "--distance", 1.5]
                jobs = (
                    []
                    if hour
                    else [
                        partial(
                            getattr(tfspatial, name),
                            audio,
                            rate,
                            reporter=tfspatial.Notes(),
                            **cues,
                        )
                    ]
                )
                if name in EXPORTS and not hour:
                    if not (saved := folder / f"{name}-{rate}").exists():
                        getattr(tfspatial, EXPORTS[name])(saved, rate)
                        served[saved] = tf.saved_model.load(str(saved))
                    inputs = {
                        k: tf.constant(np.float32(v)[None])
                        for k, v in (cues | {"audio": audio}).items()
                    }
                    jobs.append(partial(served[saved].signatures["serving_default"], **inputs))
                warm = [
                    f"{x:.3f}"
                    for x in median_seconds(*jobs, rounds=1 if mics * seconds > 400 else 3)
                ]
                output = folder / {"diarize": "out.rttm", "separate": "out"}.get(name, "out.wav")
                whole = command(
                    "-m", "tfspatial", name, folder / "in.wav", "-o", output, "--force", *words
                )
                cells = [*warm, "", ""][:2] + [f"{x:.1f}" for x in whole]
                print_row(f"`{name}`", f"{seconds}, {mics}, {rate // 1000}", *cells)


@app.command()
def long(minutes: list[int] | None = None, rate: list[int] | None = None) -> None:
    """The whole command on four unsynchronised devices, as WAV, M4A, MP3 and FLAC."""
    print_head("four devices", "s", "times real time", "peak memory, GB")
    for length in minutes or (6, 60):
        mixture = simulate_meeting(synthetic_voices(), 16000, 60 * length, snr_db=15).mixture
        for device_rate in rate or (16000, 48000):
            with tempfile.TemporaryDirectory() as scratch:
                paths = [Path(scratch) / name for name in ("a.wav", "b.m4a", "c.mp3", "d.flac")]
                for k, path in enumerate(paths):
                    audio = record_on_device(
                        mixture[:, k],
                        16000,
                        device_rate=device_rate,
                        drift_ppm=90 * k - 120,
                        start_s=7.3 * k,
                    )
                    write = encode if path.suffix in (".m4a", ".mp3") else soundfile.write
                    write(path, audio, device_rate)
                seconds, peak = command(
                    "-m", "tfspatial", "enhance", *paths, "-o", Path(scratch) / "out.wav"
                )
            print_row(
                f"{length} min at {device_rate // 1000} kHz",
                f"{seconds:.0f}",
                f"{60 * length / seconds:.0f}",
                f"{peak:.2f}",
            )


@app.command()
def diarize(minutes: list[int] | None = None) -> None:
    """The published method's filters against nara_wpe, and the default's whole command."""
    from nara_wpe.wpe import wpe_v8

    from benchmarks.peers import nara_spectrum
    from tfspatial.diarization.windows import Windows

    audio = recording(30, 1)
    spectrum = nara_spectrum(audio, 256, 128)
    starts = range(0, spectrum.shape[2] - 496, 62)
    ours, theirs = median_seconds(
        partial(Windows.of, audio, tfspatial.WPEOptions()),
        lambda: [wpe_v8(spectrum[..., k : k + 496], 10, 3, 3) for k in starts],
        rounds=2,
    )
    print_head("30 s", "ours, s", "`wpe_v8` window by window, s", "times as fast")
    print_row("`wpe` filters", f"{ours:.3f}", f"{theirs:.2f}", f"{theirs / ours:.0f}")
    print_head("`tfspatial diarize`, one channel", "s", "peak memory, GB", "talkers found, of 3")
    with tempfile.TemporaryDirectory() as scratch:
        audio_path, rttm = Path(scratch) / "in.flac", Path(scratch) / "out.rttm"
        for length in minutes or (1, 30, 60):
            meeting = simulate_meeting(
                synthetic_voices(), 16000, 60 * length, microphones=1, snr_db=15
            )
            soundfile.write(audio_path, meeting.mixture, 16000)
            seconds, peak = command("-m", "tfspatial", "diarize", audio_path, "-o", rttm, "--force")
            found = {turn.speaker for turn in tfspatial.read_rttm(rttm)["in"]}
            print_row(f"{length} min", f"{seconds:.1f}", f"{peak:.2f}", len(found))


if __name__ == "__main__":
    app()
