"""Models are loaded and traced once in a process. Importing this does not load TensorFlow."""

import functools
import os
import threading
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import keras

    from tfspatial.extraction.blocks import Extractor
    from tfspatial.extraction.models import ModelInfo

type Model = keras.Model | str | os.PathLike[str] | None

_building = threading.Lock()  # a cluster worker's threads share one model


def model_info(model: Model) -> "ModelInfo":
    from tfspatial.extraction.models import ModelInfo

    return ModelInfo.of(_keras_model(model))


def extractor_for(model: Model, sample_rate: int) -> "Extractor":
    with _building:
        return _extractor(_keras_model(model), sample_rate)


def _keras_model(model: Model) -> Any:
    if isinstance(model, str | os.PathLike):
        return _loaded(Path(model).absolute(), Path(model).stat().st_mtime_ns)
    return _loaded(None, 0) if model is None else model


@functools.lru_cache(maxsize=4)
def _loaded(path: Path | None, changed_ns: int) -> Any:
    from tfspatial.extraction.models import load_extractor

    return load_extractor(path)


@functools.lru_cache(maxsize=8)
def _extractor(model: Any, sample_rate: int) -> "Extractor":
    from tfspatial.extraction.blocks import Extractor

    return Extractor(model, sample_rate)
