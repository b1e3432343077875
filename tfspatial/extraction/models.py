"""Loading an extractor, and what it says of itself."""

import os
from dataclasses import dataclass
from typing import Any

import keras
import numpy as np

from tfspatial import layers
from tfspatial.core.errors import InputError
from tfspatial.core.model_file import load_model
from tfspatial.extraction.any_array import build_any_array
from tfspatial.layers import trained

_SAME_M = 0.0015


def load_extractor(path: str | os.PathLike[str] | None = None) -> keras.Model:
    """A trained extractor from its `.keras` file, or by default the shipped any-array model."""
    if path is not None:
        model = load_model(path)
        ModelInfo.of(model)
        return model
    return trained.load(build_any_array(), "any-array")


@dataclass(frozen=True)
class ModelInfo:
    """What an extractor was trained for. `ModelInfo.of(model)` reads it from the layers.

    Attributes:
        array_m: Its microphones, `(mics, 3)`, or `None` if it takes any array.
        sample_rate: In hertz.
        ranges: Of each cue other than the azimuth.
        optional: The cues that may be left out.
        per_frame: Whether cues have an axis of frames.
    """

    array_m: np.ndarray | None
    sample_rate: int
    ranges: dict[str, tuple[float, float]]
    optional: frozenset[str]
    per_frame: bool

    @classmethod
    def of(cls, model: keras.Model) -> ModelInfo:
        def each(kind: type) -> list[Any]:
            return [layer for layer in model.layers if isinstance(layer, kind)]

        fixed = each(layers.ScaleByReference)
        if not (fixed or each(layers.SteeredFeatures)) or not isinstance(model.input, dict):
            raise InputError(f"{model.name} is no extractor: give a model from tfspatial train")
        cues = {layer.name.removesuffix("_range"): layer for layer in each(layers.TrainedRange)}
        return cls(
            np.array(fixed[0].array_m) if fixed else None,
            each(layers.STFT)[0].sample_rate,
            {name: (layer.low, layer.high) for name, layer in cues.items()},
            frozenset(name for name, layer in cues.items() if layer.optional),
            len(model.input["azimuth_deg"].shape) == 2,
        )

    @staticmethod
    def same_array(first: Any, second: Any) -> bool:
        """Whether two sets of positions, each about its centroid, agree to 1.5 mm."""
        return np.shape(first) == np.shape(second) and np.allclose(first, second, 0, _SAME_M)

    def check_array(self, positions_m: Any, name: str = "the one given") -> None:
        """Refuse another array than the model's own."""
        if self.array_m is not None and not self.same_array(self.array_m, positions_m):
            raise InputError(
                f"the model was trained for another array, of {len(self.array_m)} microphones, "
                f"than {name}: use its own array, or the any-array model"
            )
