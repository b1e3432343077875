"""The weights of the two mask networks, stored as half-precision arrays."""

from pathlib import Path

import numpy as np

from .postfilter import PostFilter
from .presence import SpeechPresence

SHIPPED = Path(__file__).parent / "weights"


def path_of(layer: SpeechPresence | PostFilter, folder: Path) -> Path:
    """The file in `folder` that holds the weights of `layer`."""
    return folder / ("presence.npz" if isinstance(layer, SpeechPresence) else "postfilter.npz")


def load[Masker: (SpeechPresence, PostFilter)](layer: Masker, folder: Path = SHIPPED) -> Masker:
    """Build `layer`, give it the weights in `folder`, and return it."""
    if not layer.built:
        layer.build(None)
    with np.load(path_of(layer, folder)) as arrays:
        for weight in layer.weights:
            weight.assign(arrays[weight.name].astype("float32"))
    return layer
