"""Whisper's word errors for each speaker (cpWER), before and after separation.

Needs `pip install transformers torch jiwer meeteval`, and downloads the model from huggingface.co.
"""

import tempfile
from pathlib import Path

import numpy as np
import soundfile
import typer
from meeteval.wer import combine_error_rates, cp_word_error_rate

import tfspatial
from benchmarks.data import RATE, Data, mono
from benchmarks.gss import gss
from benchmarks.report import print_head, print_row
from benchmarks.separation import LAYOUTS, SEAT_M, TABLE
from benchmarks.word_errors import Whisper, transcript
from tfspatial import Turn
from tfspatial.audio.reader import audio_files
from tfspatial.core.geometry import direction
from tfspatial.simulation import Room, record_on_device, reverberate

_UTTERANCE_S = 3, 8


def conversation(data: Data, rng: np.random.Generator) -> tuple[np.ndarray, list[Turn], list[str]]:
    """Three speakers say two whole utterances each. The next covers 30 to 45% of the shorter."""
    speakers = [
        [
            x
            for x in audio_files(folder)
            if _UTTERANCE_S[0] < soundfile.info(x).duration < _UTTERANCE_S[1]
        ]
        for folder in sorted(data.speech.glob("*/"))
    ]
    speakers = [own for own in speakers if len(own) >= 2]
    chosen = [rng.permutation(np.array(speakers[k])) for k in rng.permutation(len(speakers))[:3]]
    paths = [own[turn] for turn in range(2) for own in chosen]
    dry, turns, end, before = np.zeros((50 * RATE, 3), "float32"), [], RATE // 2, 0
    for k, voice in enumerate(map(mono, paths)):
        start = end - int(rng.uniform(0.3, 0.45) * min(before, len(voice)))
        end, before = start + len(voice), len(voice)
        dry[start:end, k % 3] = voice / voice.std()
        turns.append(Turn(start / RATE, end / RATE, str(k % 3)))
    return dry[: end + RATE], turns, list(map(transcript, paths))


def recorded(data: Data, dry: np.ndarray, measured: bool, rng: np.random.Generator) -> np.ndarray:
    """At a measured array; or on four devices with their own starts and clocks, lined up again."""
    if measured:
        paths = np.array(audio_files(data.root / "rirs" / "r3vival" / "absorb_050"))
        responses = [tfspatial.read_audio(path)[0] for path in rng.choice(paths, 3, replace=False)]
    else:
        seats = SEAT_M * direction(rng.uniform(0, 360) + 120 * np.arange(3))
        mics = TABLE + LAYOUTS["4 scattered on the table"](seats, rng)
        responses = [Room(t60_s=0.4).impulse_responses(TABLE + x, mics, RATE) for x in seats]
    audio = sum(map(reverberate, dry.T, responses, strict=True))
    audio = audio + rng.normal(0, audio.std() / 10, audio.shape)
    audio *= 0.5 / np.abs(audio).max()
    if measured:
        return audio
    with tempfile.TemporaryDirectory() as scratch:
        files = [f"{scratch}/{k}.wav" for k in range(4)]
        for k, path in enumerate(files):
            own = record_on_device(
                audio[:, k], RATE, start_s=0.13 * k, drift_ppm=60 * k * (-1) ** k
            )
            soundfile.write(path, own, RATE)
        tfspatial.sync_files(files, f"{scratch}/all.wav", reporter=tfspatial.Notes())
        return tfspatial.read_audio(f"{scratch}/all.wav")[0]


def main(
    data: Path, split: str = "test", count: int = 4, model: str = "openai/whisper-base"
) -> None:
    """Each system is given the true turns, and each turn is transcribed from its own track."""
    corpus, whisper = Data(data, split), Whisper(model)
    print_head("cpWER, %", "dry speech", "best microphone", "GSS", "`separate`")
    for name, measured in {
        "a measured array of 7": True,
        "4 unsynchronised devices": False,
    }.items():
        rates: list[list] = [[], [], [], []]
        for seed in range(count):
            dry, turns, texts = conversation(corpus, rng := np.random.default_rng(seed))
            audio = recorded(corpus, dry, measured, rng)
            best = [np.argmax([_match(x, own) for x in audio.T]) for own in dry.T]
            systems = [dict(zip("012", x.T, strict=True)) for x in (dry, audio[:, best])]
            systems += [gss(audio, turns), tfspatial.separate(audio, RATE, turns).tracks]
            truth = list(map(whisper.normalise, texts))
            for own, tracks in zip(rates, systems, strict=True):
                heard = whisper([tracks[k][round(a * RATE) : round(b * RATE)] for a, b, k in turns])
                joined = ([" ".join(words[k::3]) for k in range(3)] for words in (truth, heard))
                own.append(cp_word_error_rate(*joined))
        print_row(name, *(f"{100 * combine_error_rates(*own).error_rate:.1f}" for own in rates))


def _match(channel: np.ndarray, voice: np.ndarray) -> float:
    return tfspatial.evaluate(channel, voice, RATE, metrics=["sdr"])["sdr"]


if __name__ == "__main__":
    typer.run(main)
