"""Each job, or a user's own model, as a SavedModel."""

import os
from pathlib import Path

import keras
import tensorflow as tf

from tfspatial import layers
from tfspatial.audio.arrays import check_format
from tfspatial.core.atomic import claimed_saved_model
from tfspatial.core.errors import InputError
from tfspatial.core.model_file import load_model
from tfspatial.enhancement import blocks
from tfspatial.enhancement.loudness import at_loudness
from tfspatial.enhancement.options import EnhanceOptions, Level
from tfspatial.enhancement.weighted import build_weighted
from tfspatial.extraction.blocks import Extractor
from tfspatial.extraction.models import load_extractor
from tfspatial.layers.base import Tensor
from tfspatial.streaming.saved_model import Inputs, for_each, write_saved_model


def export_enhancer(
    output: str | os.PathLike[str],
    sample_rate: int = 16000,
    *,
    dereverb: bool = True,
    postfilter: bool = True,
    level: Level = "natural",
    loudness_lufs: float | None = None,
    strength_db: float | None = None,
    force: bool = False,
) -> None:
    """Write the whole default chain as a SavedModel, free in batch, length and microphones.

    The options are those of `enhance`, and are fixed in the model.
    """
    options = EnhanceOptions(
        "weighted",
        dereverb,
        postfilter,
        level=level,
        loudness_lufs=loudness_lufs,
        strength_db=strength_db,
    )
    check_format(1, sample_rate, "the model")
    with claimed_saved_model(Path(output), force=force):
        _write_enhancer(options, sample_rate, Path(output))


def _write_enhancer(options: EnhanceOptions, sample_rate: int, output: Path) -> None:
    chain = build_weighted(
        sample_rate,
        dereverb=options.dereverb,
        postfilter=options.postfilter,
        level=options.level,
        strength_db=options.strength_db,
    )
    step = blocks.block_step(chain, sample_rate, options)

    def enhance(one: Inputs) -> Tensor:
        speech, carried = step.whole(
            one["audio"], blocks.nothing_carried(tf.shape(one["audio"])[1])
        )
        if options.loudness_lufs is None:
            return speech * blocks.final_gain(carried, options)
        return at_loudness(speech, sample_rate, options.loudness_lufs)

    write_saved_model(for_each(enhance), {"audio": (None, None, None)}, chain, sample_rate, output)


def export_extractor(
    output: str | os.PathLike[str], sample_rate: int = 16000, *, force: bool = False
) -> None:
    """Write the shipped extractor as a SavedModel, free in batch, length and microphones."""
    check_format(1, sample_rate, "the model")
    with claimed_saved_model(Path(output), force=force):
        _write_extractor(load_extractor(), sample_rate, Path(output))


def export_model(
    model: keras.Model | str | os.PathLike[str],
    output: str | os.PathLike[str],
    *,
    force: bool = False,
) -> None:
    """Write a fitted `dml` model or an extractor, or its `.keras` file, as a SavedModel."""
    files = [] if isinstance(model, keras.Model) else [Path(model)]
    with claimed_saved_model(Path(output), files, force=force):
        _write_model(load_model(files[0]) if files else model, Path(output))


def _write_model(loaded: keras.Model, output: Path) -> None:
    rates = {layer.sample_rate for layer in loaded.layers if isinstance(layer, layers.STFT)}
    if len(rates) == 1 and isinstance(loaded.input, dict):
        _write_extractor(loaded, rates.pop(), output)
    elif len(rates) == 1 and [len(x.shape) for x in (*loaded.inputs, *loaded.outputs)] == [3, 2]:
        shapes = {"audio": (None, None, loaded.inputs[0].shape[-1])}
        write_saved_model(lambda x: loaded(x["audio"]), shapes, loaded, rates.pop(), output)
    else:
        raise InputError(
            f"{loaded.name} is not from waveform to waveform: give a dml model or an extractor"
        )


def _write_extractor(model: keras.Model, sample_rate: int, output: Path) -> None:
    extractor = Extractor(model, sample_rate)
    # Cues that change from frame to frame are for one clip, so those models are not chunked.
    run = model if extractor.info.per_frame else for_each(extractor.whole)
    shapes = {name: spec.shape for name, spec in model.input.items()}
    write_saved_model(run, shapes, model, sample_rate, output)
