"""The default chain's networks: the shipped ones, or those of a model that a user trained."""

import keras

from tfspatial import layers
from tfspatial.core.errors import InputError
from tfspatial.core.model_file import Model, cached_model
from tfspatial.layers import trained


def own_network[Network: keras.Layer](kind: type[Network], model: Model) -> Network | None:
    """The layer of that class in `model` itself, if there is one."""
    found = [] if model is None else cached_model(model).layers
    return next((layer for layer in found if isinstance(layer, kind)), None)


def network[Network: keras.Layer](kind: type[Network], model: Model = None) -> Network:
    """The layer of that class in `model` itself, or else one with the shipped weights."""
    kinds = layers.SpeechPresence, layers.DeepFilter
    if model is not None and not any(own_network(other, model) for other in kinds):
        raise InputError(
            f"{cached_model(model).name} has no SpeechPresence or DeepFilter: "
            "give a model from tfspatial train enhancer"
        )
    return own_network(kind, model) or trained.load(kind())
