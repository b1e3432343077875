"""Which places belong to one talker.

People shift in their seats, and 30 cm changes all of a fingerprint but its lowest bands. A small
network weighs those bands, the levels and delays between microphones, and the voice. It was
trained with one voice in several places and several voices in one place, so the voice can tip
the balance, but cannot decide alone.
"""

import functools
from collections.abc import Sequence

import keras
import numpy as np
from scipy.ndimage import gaussian_filter1d

from tfspatial.diarization.sections import Place
from tfspatial.layers import trained

FEATURES = 24  # of a pair of places
_HIDDEN_UNITS, _L2_PENALTY = 16, 3e-4
_BANDS_HZ = (60, 200, 320, 500, 850, 1300, 2000)
_SUREST = 6.0  # log odds: no single pair may outvote many


def _cosines(rows: np.ndarray) -> np.ndarray:
    """Between `(rows, mics, values)`. A microphone counts by how much both have of it."""
    sizes, rows = np.linalg.norm(rows, axis=2), rows.reshape(len(rows), -1)
    return rows @ rows.T / (sizes @ sizes.T + 1e-20)


def _distances(rows: np.ndarray) -> np.ndarray:
    squares = np.sum(rows**2, axis=1)
    return np.sqrt(np.maximum(squares[:, None] + squares - 2 * rows @ rows.T, 0) / rows.shape[1])


def pair_features(places: Sequence[Place]) -> np.ndarray:
    """`(places, places, features)`, symmetric in the first two."""

    def each(name: str) -> np.ndarray:
        return np.array([getattr(place, name) for place in places], np.float32)

    blocks, prints, timbre, pitch = map(each, ("blocks", "fingerprint", "timbre", "pitch"))
    # The share of a sum of blocks that is the place's own, and not chance.
    strength = np.maximum(each("similarity"), 0.03) * blocks / 3
    sure = np.sqrt(np.outer(*[strength / (1 + strength)] * 2))
    bands = np.split(prints, np.array(_BANDS_HZ[:-1]) * prints.shape[2] // 2000, axis=2)[1:]
    centre = pitch @ np.linspace(-1, 1, pitch.shape[1])
    features = [_cosines(band) / sure for band in (prints, *bands)]
    features += [np.log(_distances(timbre[:, a:b]) + 0.05) for a, b in ((1, 5), (5, 12), (12, 24))]
    features += [np.sqrt(pitch) @ np.sqrt(pitch).T, np.abs(centre[:, None] - centre)]
    features += [centre[:, None] + centre, sure]
    for count in (np.log(blocks) - 3.5, np.minimum(each("visits"), 3) - 1):
        features += [np.minimum.outer(count, count), np.maximum.outer(count, count)]
    features += _between_microphones(each("levels"), each("delays"))
    return np.stack(features, axis=-1, dtype=np.float32)


def _between_microphones(levels: np.ndarray, delays: np.ndarray) -> list[np.ndarray]:
    """How unlike two places' levels and delays are. All zero where one microphone hears both."""
    hears = (~np.isnan(levels)).astype(np.float32)
    known = np.nan_to_num(levels - np.nanmean(levels, axis=1, keepdims=True))
    shared = hears @ hears.T
    # The variance of the level differences, over the microphones that hear both.
    total = known @ hears.T - hears @ known.T
    squares = known**2 @ hears.T + hears @ known.T**2 - 2 * known @ known.T
    variance = (squares - total**2 / np.maximum(shared, 1)) / np.maximum(shared - 1, 1)
    peaks = np.maximum(delays / (np.abs(delays).max(axis=2, keepdims=True) + 1e-20), 0) ** 6
    # A small array's delays hardly differ anywhere, so their agreement says little.
    aperture = np.log1p(np.median(np.abs(delays.argmax(axis=2) - delays.shape[2] // 2)))
    features = [
        np.ones_like(shared),
        np.log(np.sqrt(np.maximum(variance, 0)) + 0.03),
        _cosines(delays),
        *(_cosines(gaussian_filter1d(peaks, width, axis=2)) for width in (2, 5)),
        np.full_like(shared, aperture / 2),
    ]
    return [feature * (shared > 1) for feature in features]


def build_linking() -> keras.Model:
    """From `(pairs, FEATURES)` to `(pairs, 1)`: the log odds that a pair is one talker's."""
    features = keras.Input((FEATURES,), name="features")
    dense = functools.partial(
        keras.layers.Dense, kernel_regularizer=keras.regularizers.L2(_L2_PENALTY), dtype="float32"
    )
    hidden = dense(_HIDDEN_UNITS, "tanh", name="hidden")(features)
    return keras.Model(features, dense(1, name="log_odds")(hidden), name="linking")


@functools.cache
def _network() -> keras.Model:
    return trained.load(build_linking(), "linking")


def _bridged(odds: np.ndarray, comparable: np.ndarray) -> np.ndarray:
    """Places that no device heard both are as alike as the best chain of places between them."""
    if comparable.all():
        return odds
    chains = np.where(comparable, odds, -_SUREST)
    for via in range(len(odds)):
        first, second = chains[:, via], chains[via]
        weaker = np.minimum.outer(first, second)
        chains = np.maximum(chains, weaker)
    return np.where(comparable, odds, chains)


def link_odds(places: Sequence[Place]) -> np.ndarray:
    """The log odds that two places are one talker's, `(places, places)`."""
    pairs = pair_features(places).reshape(-1, FEATURES)
    odds = np.reshape(_network()(pairs), (len(places), -1))
    sizes = np.array([np.linalg.norm(place.fingerprint, axis=1) for place in places])
    present = sizes > 0.25 * sizes.max(axis=1, keepdims=True)
    return _bridged(np.clip(odds, -_SUREST, _SUREST), present @ present.T)
