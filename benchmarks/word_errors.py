"""Whisper's word error rate in measured rooms with real noise.

Needs `pip install transformers torch jiwer`, and downloads the model from huggingface.co.
"""

from pathlib import Path

import jiwer
import numpy as np
import typer
from transformers import WhisperForConditionalGeneration, WhisperProcessor

from benchmarks.data import RATE, Data, long_files, mono
from benchmarks.peers import wpe_delay_and_sum
from benchmarks.quality import conditions, enhanced
from benchmarks.report import print_head, print_row
from tfspatial import enhance


def transcript(path: Path) -> str:
    lines = next(path.parent.glob("*.trans.txt")).read_text().splitlines()
    return dict(line.split(" ", 1) for line in lines)[path.stem]


class Whisper:
    """Call it on clips, for their normalised words."""

    def __init__(self, model: str) -> None:
        self.processor = WhisperProcessor.from_pretrained(model)
        self.model = WhisperForConditionalGeneration.from_pretrained(model)
        self.normalise = self.processor.tokenizer.normalize

    def __call__(self, clips: list[np.ndarray]) -> list[str]:
        heard = []
        for start in range(0, len(clips), 12):
            batch = [0.05 * clip / (np.std(clip) + 1e-12) for clip in clips[start : start + 12]]
            features = self.processor(batch, sampling_rate=RATE, return_tensors="pt").input_features
            tokens = self.model.generate(features, language="en", max_new_tokens=110)
            heard += self.processor.batch_decode(tokens, skip_special_tokens=True)
        return list(map(self.normalise, heard))


def main(
    data: Path, split: str = "test", count: int = 36, model: str = "openai/whisper-base"
) -> None:
    """Transcribe whole utterances of 6 s and more, greedily."""
    corpus = Data(data, split)
    make = next(make for name, make in conditions(corpus).items() if name.startswith("measured"))
    paths = long_files(corpus.speech, count, 6)
    scenes = [make(mono(path), seed) for seed, path in enumerate(paths)]
    systems = {
        "dry speech": [scene.dry for scene in scenes],
        "best microphone": [scene.mixture[:, scene.best_microphone] for scene in scenes],
        "nara_wpe, then delay-and-sum": [wpe_delay_and_sum(scene.mixture) for scene in scenes],
        "`enhance`": [enhanced(scene.mixture) for scene in scenes],
        "`enhance --light`": [enhance(x.mixture, RATE, postfilter="light") for x in scenes],
    }
    whisper = Whisper(model)
    truth = [whisper.normalise(transcript(path)) for path in paths]
    print_head(model, "word error rate, %")
    for name, clips in systems.items():
        print_row(name, f"{100 * jiwer.wer(truth, whisper(clips)):.1f}")


if __name__ == "__main__":
    typer.run(main)
