"""Opening a `.keras` file."""

import functools
import os
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tfspatial.core.errors import InputError

if TYPE_CHECKING:
    import keras

type Model = keras.Model | str | os.PathLike[str] | None  # `None` stands for the shipped one


def check_model_file(path: str | os.PathLike[str]) -> Path:
    """Refuse what cannot be a model, before Keras is loaded."""
    if Path(path).suffix != ".keras" or not Path(path).is_file():
        raise InputError(f"there is no model {path}: give a file that ends in .keras")
    return Path(path)


def load_model(path: str | os.PathLike[str]) -> Any:
    """Load it in Keras's safe mode. The caller has imported the layers."""
    checked = check_model_file(path)
    import keras

    try:
        return keras.saving.load_model(checked.absolute(), compile=False, safe_mode=True)
    except Exception as error:  # Keras raises whatever its parts do
        if unknown := re.search(r"Could not locate (?:class|function) '(.+?)'", str(error)):
            raise InputError(
                f"{path} uses {unknown[1]}, which is not registered here: use the model from "
                "Python, after defining that with @keras.saving.register_keras_serializable()"
            ) from error
        if "safe_mode" in str(error):
            raise InputError(
                f"{path} holds Python code, as a Lambda layer does, which is never run from a "
                "file: make that a registered layer, or pass the model itself in Python"
            ) from error
        raise InputError(f"{path} is not a model that Keras can load: save it again") from error


def cached_model(model: Model) -> Any:
    """A file's model, loaded once until the file changes. Anything else is returned as it is."""
    if not isinstance(model, str | os.PathLike):
        return model
    return _loaded((path := check_model_file(model)).absolute(), path.stat().st_mtime_ns)


@functools.lru_cache(maxsize=4)
def _loaded(path: Path, changed_ns: int) -> Any:
    return load_model(path)
