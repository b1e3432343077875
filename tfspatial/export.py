"""Each job, or a user's own model, as a SavedModel."""

import os
from collections.abc import Callable
from pathlib import Path

import keras
import tensorflow as tf

from tfspatial import layers
from tfspatial.audio.arrays import MAX_CHANNELS, check_format
from tfspatial.core.atomic import claimed_saved_model
from tfspatial.core.errors import InputError
from tfspatial.core.geometry import MAX_APERTURE_M, MIN_APERTURE_M
from tfspatial.core.model_file import Model, load_model
from tfspatial.enhancement import blocks
from tfspatial.enhancement.loudness import at_loudness
from tfspatial.enhancement.options import EnhanceOptions, Level, Postfilter
from tfspatial.enhancement.weighted import build_weighted
from tfspatial.extraction.blocks import Extractor
from tfspatial.extraction.models import ModelInfo, load_extractor
from tfspatial.layers.base import Tensor
from tfspatial.streaming.saved_model import Inputs, for_each, require, write_saved_model

_ROUNDING = 1.0001  # an array right at a limit stays within it in single precision


def export_enhancer(
    output: str | os.PathLike[str],
    sample_rate: int = 16000,
    *,
    dereverb: bool = True,
    postfilter: Postfilter = True,
    level: Level = "natural",
    loudness_lufs: float | None = None,
    strength_db: float | None = None,
    model: Model = None,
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
        _write_enhancer(options, model, sample_rate, Path(output))


def _write_enhancer(options: EnhanceOptions, model: Model, sample_rate: int, output: Path) -> None:
    chain = build_weighted(
        sample_rate,
        dereverb=options.dereverb,
        postfilter=options.postfilter,
        level=options.level,
        strength_db=options.strength_db,
        model=model,
    )
    step = blocks.block_step(chain, sample_rate, options)

    def enhance(one: Inputs) -> Tensor:
        speech, carried = step.whole(
            one["audio"], blocks.nothing_carried(tf.shape(one["audio"])[1])
        )
        if options.loudness_lufs is None:
            return speech * blocks.final_gain(carried, options)
        return at_loudness(speech, sample_rate, options.loudness_lufs)

    inputs = {"audio": keras.KerasTensor((None, None, None))}
    write_saved_model(lambda x: for_each(enhance)(_checked(x)), inputs, chain, sample_rate, output)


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
    sample_rate: int | None = None,
    force: bool = False,
) -> None:
    """Write your own model, a fitted `dml` model or an extractor as a SavedModel.

    Args:
        model: Or its `.keras` file. It returns one waveform, `(batch, samples)`, which is served as
            `speech`, or a dict of outputs. A lone input is served as `audio`, and several under
            their keys or names.
        output: The folder to write.
        sample_rate: In hertz, for a model that has no `STFT` to tell it.
        force: Replace a SavedModel that is there.
    """
    files = [] if isinstance(model, keras.Model) else [Path(model)]
    with claimed_saved_model(Path(output), files, force=force):
        loaded = _graph_of(load_model(files[0]) if files else model)
        inputs, rate = _named_inputs(loaded), _rate_of(loaded, sample_rate)
        if _is_extractor(loaded):
            _write_extractor(loaded, rate, Path(output))
        else:
            write_saved_model(_serving(loaded), inputs, loaded, rate, Path(output))


def _graph_of(model: keras.Model) -> keras.Model:
    """The functional model that a `Sequential` stands for. Any other is its own."""
    if isinstance(model, keras.Sequential) and model.built:
        return keras.Model(model.inputs[0], model.outputs[0], name=model.name)
    return model


def _named_inputs(model: keras.Model) -> dict[str, keras.KerasTensor]:
    """In the order in which Keras flattens them."""
    if not isinstance(model, keras.Function):
        raise InputError(
            f"{model.name} does not declare its inputs: call it on a keras.Input, "
            "and export keras.Model(that input, the result)"
        )
    paths, tensors = zip(*keras.tree.flatten_with_path(model.input), strict=True)
    if isinstance(model.input, dict):
        names = ["_".join(map(str, path)) for path in paths]
    elif len(tensors) == 1 and any(isinstance(layer, layers.STFT) for layer in model.layers):
        # Audio that is framed may be of any length, also if the model was fitted on one.
        return {"audio": keras.KerasTensor((None, None, *tensors[0].shape[2:]), tensors[0].dtype)}
    else:
        names = [x.name for x in tensors] if len(tensors) > 1 else ["audio"]
    return dict(zip(names, tensors, strict=True))


def _rate_of(model: keras.Model, given: int | None) -> int:
    framing = layers.STFT | layers.InverseSTFT
    rates = sorted({x.sample_rate for x in model._flatten_layers() if isinstance(x, framing)})
    found = f"frames at {' and '.join(map(str, rates))} Hz" if rates else "no STFT to tell its rate"
    if given is None and len(rates) != 1:
        raise InputError(f"{model.name} has {found}: give its input's rate, as --sample-rate")
    if given is not None and rates and given not in rates:
        raise InputError(f"{model.name} has {found}, not {given}: drop --sample-rate")
    rate = rates[0] if given is None else given
    check_format(1, rate, model.name)
    return rate


def _is_extractor(model: keras.Model) -> bool:
    """Whether `extract` could run it. A model that only borrows its layers is exported bare."""
    try:
        info = ModelInfo.of(model)
    except InputError, LookupError:
        return False
    inputs, parts = {"audio", "azimuth_deg", *info.ranges}, {"stft"}
    if info.array_m is None:
        inputs, parts = inputs | {"array", "distance_m"}, parts | {"match", "steer"}
    named = {layer.name for layer in model.layers}
    return set(model.input) == inputs and parts <= named and not isinstance(model.output, dict)


def _serving(model: keras.Model) -> Callable[[Inputs], Tensor | Inputs]:
    shapes = [x.shape for x in model.outputs]
    named = isinstance(model.output, dict) and len(model.output) == len(shapes)
    if not named and [len(shape) for shape in shapes] != [2]:
        raise InputError(
            f"{model.name} returns {' and '.join(map(str, shapes))}: "
            "return one waveform, (batch, samples), or name the outputs in a dict"
        )

    def run(inputs: Inputs) -> Tensor | Inputs:
        result = model(keras.tree.pack_sequence_as(model.input, [*inputs.values()]), training=False)
        return result if named else keras.tree.flatten(result)[0]

    return run


def _write_extractor(model: keras.Model, sample_rate: int, output: Path) -> None:
    extractor = Extractor(model, sample_rate)
    # Cues that change from frame to frame are for one clip, so those models are not chunked.
    run = model if extractor.info.per_frame else for_each(extractor.whole)
    write_saved_model(lambda x: run(_checked(x)), model.input, model, sample_rate, output)


def _checked(inputs: Inputs) -> Inputs:
    """Refuse in the graph what `enhance` and `extract` refuse in Python."""
    batch, samples, mics = tf.unstack(tf.shape(inputs["audio"]))
    conditions = {
        "audio is empty: give (batch, samples, mics)": tf.size(inputs["audio"]) > 0,
        f"audio has over {MAX_CHANNELS} channels: give (batch, samples, mics)": mics
        <= MAX_CHANNELS,
        "audio looks transposed: give (batch, samples, mics)": mics <= samples,
    }
    for name, value in inputs.items():
        conditions[f"{name} and audio differ in batch size"] = tf.shape(value)[0] == batch
        if name in ("distance_m", "t60_s"):
            conditions[f"{name} is negative: give a number above 0"] = value >= 0
    if (array := inputs.get("array")) is not None:
        apart = array[:, None] - array[:, :, None]
        size_m, width_m = (
            tf.reduce_max(tf.norm(x, axis=-1), (1, 2)) for x in (apart, apart[..., :2])
        )
        conditions |= {
            "array and audio differ in microphones": tf.shape(array)[1] == mics,
            f"array is over {MAX_APERTURE_M:g} m across: give metres": size_m
            <= MAX_APERTURE_M * _ROUNDING,
            "array has no width in x and y: give metres, with z upwards": width_m * _ROUNDING
            >= MIN_APERTURE_M,
        }
    return require(inputs, conditions)
