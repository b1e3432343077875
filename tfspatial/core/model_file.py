"""Opening a `.keras` file."""

import os
import re
from pathlib import Path
from typing import Any

from tfspatial.core.errors import InputError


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
