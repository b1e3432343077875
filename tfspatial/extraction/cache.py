"""Models are loaded and traced once in a process. Importing this does not load TensorFlow."""

import functools
import threading
from typing import TYPE_CHECKING, Any

from tfspatial.core.model_file import Model, cached_model

if TYPE_CHECKING:
    from tfspatial.extraction.blocks import Extractor
    from tfspatial.extraction.models import ModelInfo

_building = threading.Lock()  # a cluster worker's threads share one model


def model_info(model: Model) -> "ModelInfo":
    from tfspatial.extraction.models import ModelInfo

    return ModelInfo.of(_keras_model(model))


def extractor_for(model: Model, sample_rate: int) -> "Extractor":
    with _building:
        return _extractor(_keras_model(model), sample_rate)


def _keras_model(model: Model) -> Any:
    from tfspatial import layers  # noqa: F401 - registers them

    return _shipped() if model is None else cached_model(model)


@functools.cache
def _shipped() -> Any:
    from tfspatial.extraction.models import load_extractor

    return load_extractor()


@functools.lru_cache(maxsize=8)
def _extractor(model: Any, sample_rate: int) -> "Extractor":
    from tfspatial.extraction.blocks import Extractor

    return Extractor(model, sample_rate)
