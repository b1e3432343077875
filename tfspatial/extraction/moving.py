"""Extraction along a trajectory: a block in pieces, in each of which the talker hardly moves."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from tfspatial.core import geometry
from tfspatial.core.geometry import REGION_DEG
from tfspatial.core.trajectory import Trajectory

if TYPE_CHECKING:
    from tfspatial.extraction.blocks import Extractor

_CELL_S, _FEWEST_CELLS = 0.25, 2  # of a piece
_SEATED_DEG, _WALKING_DEG = 8.0, 4.0  # that a piece may cover
_FADE_S = 0.5  # to either side of a joint
_CONTEXT_S = 2.0  # the least that the model hears: it learns the room from it
_SEATED_S = 4.0  # a piece as long as this is no part of a walk


def pieces(azimuths_deg: np.ndarray) -> Iterator[slice]:
    """Runs of cells whose unwrapped azimuths stay close together."""
    start, count = 0, len(azimuths_deg)
    while start < count:
        ahead = azimuths_deg[start:]
        spans = np.maximum.accumulate(ahead) - np.minimum.accumulate(ahead)
        seated, walking = (int(np.sum(spans <= most)) for most in (_SEATED_DEG, _WALKING_DEG))
        stays = seated >= min(_SEATED_S / _CELL_S, count)
        end = start + max(seated if stays else walking, _FEWEST_CELLS)
        end = end if end + _FEWEST_CELLS <= count else count
        yield slice(start, end)
        start = end


def speech_along(
    way: Trajectory,
    extractor: "Extractor",
    positions_m: np.ndarray,
    cues: dict[str, Any],
    block: np.ndarray,
    verdicts: Any,
    start_s: float,
) -> np.ndarray:
    """The speech in a block, `(samples, mics)`, that begins at `start_s` of the trajectory."""
    rate, samples = extractor.step.sample_rate, len(block)
    edges = np.linspace(0, samples, max(round(samples / rate / _CELL_S), 1) + 1).astype(int)
    azimuths = np.unwrap(way.at(start_s + (edges[1:] + edges[:-1]) / 2 / rate), period=360)
    total, weights, fade = np.zeros(samples), np.zeros(samples), round(_FADE_S * rate)
    for cells in pieces(azimuths):
        start, end = edges[cells.start], edges[cells.stop]
        own = cues | {"azimuth_deg": azimuths[cells].mean()}
        # Walking changes the distance, and the echoes by which the model judges it.
        seated = end - start >= min(_SEATED_S * rate, samples)
        home = geometry.separation_deg(own["azimuth_deg"], way.azimuth_deg[0], None) <= REGION_DEG
        if "distance_m" in extractor.info.optional and not (seated and home):
            own["distance_m"] = 0.0
        length = min(max(end - start + 2 * fade, round(_CONTEXT_S * rate)), samples)
        first = np.clip((start + end - length) // 2, 0, samples - length)
        heard, at = slice(first, first + length), np.arange(first, first + length)
        speech = extractor.on_block(
            block[None, heard], verdicts, extractor.carried(positions_m, own)
        )
        weight = np.clip(np.minimum(at - start, end - at) + fade, 0, 2 * fade)
        total[heard] += weight * speech.numpy()
        weights[heard] += weight
    return (total / weights).astype(np.float32)
