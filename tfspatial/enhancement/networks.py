"""The default chain's networks: the shipped ones, or those of a model that a user trained."""

import keras

from tfspatial.core.errors import InputError
from tfspatial.core.model_file import Model, cached_model
from tfspatial.layers import trained


def network[Network: keras.Layer](kind: type[Network], model: Model = None) -> Network:
    """The layer of that class in `model` itself, or by default one with the shipped weights."""
    if model is None:
        return trained.load(kind())
    enhancer = cached_model(model)
    for layer in enhancer.layers:
        if isinstance(layer, kind):
            return layer
    raise InputError(
        f"{enhancer.name} has no {kind.__name__}: give a model from tfspatial train enhancer"
    )
