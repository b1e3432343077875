"""The store of trained weights: an `.npz` for each network, with its arrays in Keras's order."""

import os
from pathlib import Path

import keras
import numpy as np

SHIPPED = Path(__file__).parent / "weights"
ACTIVITY = "activity"  # the `SpeechPresence` that the diarizer is calibrated to
_NAMES = {
    "SpeechPresence": "presence",
    "DeepFilter": "deep-filter",
    "PostFilter": "postfilter",
    "SpeakerEmbedding": "speaker",
    "TrackFilter": "track-filter",
}


def load[Network: keras.Layer](network: Network, name: str | None = None) -> Network:
    """Build a layer or model, give it the shipped weights `name`, and return it.

    The enhancer's layers need no name.
    """
    if not network.built:
        network.build(None)
    with np.load(SHIPPED / f"{name or _NAMES[type(network).__name__]}.npz") as arrays:
        network.set_weights([array.astype("float32") for array in arrays.values()])
    return network


def save(network: keras.Layer, path: str | os.PathLike[str]) -> None:
    """Write its weights in half precision, as a file for the store."""
    np.savez(path, *(array.astype("float16") for array in network.get_weights()))
