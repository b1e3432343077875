"""The weights of the mask networks, stored as half-precision arrays."""

from pathlib import Path

import numpy as np

from tfspatial.layers.chains.weighted.postfilter import PostFilter
from tfspatial.layers.chains.weighted.presence import SpeechPresence

SHIPPED = Path(__file__).parent / "weights"
ACTIVITY = SHIPPED / "activity.npz"  # the `SpeechPresence` that the diarizer is calibrated to


def path_of(layer: SpeechPresence | PostFilter, folder: Path) -> Path:
    """The file in `folder` that holds the weights of `layer`."""
    return folder / ("presence.npz" if isinstance(layer, SpeechPresence) else "postfilter.npz")


def load[Masker: (SpeechPresence, PostFilter)](layer: Masker, source: Path = SHIPPED) -> Masker:
    """Build `layer`, give it the weights in a folder or file, and return it."""
    if not layer.built:
        layer.build(None)
    with np.load(path_of(layer, source) if source.is_dir() else source) as arrays:
        for weight in layer.weights:
            weight.assign(arrays[weight.name].astype("float32"))
    return layer
