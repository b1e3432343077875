"""Bins pooled into the bands that a network sees."""

import numpy as np
from keras import ops

from tfspatial.layers.base import Tensor
from tfspatial.layers.spectral.units import bins_in


class Bands:
    """A mapping on axis 1, between the bins of 64 ms frames and bands that widen with frequency.

    Args:
        *sections: Each one's upper edge in hertz, and how many of its bins make a band.

    Attributes:
        bins: How many it covers.
        count: Of bands.
        band_of: Each bin's.
    """

    def __init__(self, *sections: tuple[float, int]) -> None:
        self._edges = [bins_in(hertz) for hertz, _ in sections]
        self._widths = [width for _, width in sections]
        widths = np.repeat(self._widths, np.diff([0, *self._edges]) // self._widths)
        self.bins, self.count = self._edges[-1], len(widths)
        self.band_of = np.repeat(np.arange(self.count, dtype="int32"), widths)

    def pool(self, values: Tensor) -> Tensor:
        """Average `(batch, bins, ...)` into `(batch, count, ...)`."""
        batch, _, *rest = ops.shape(values)
        pooled = []
        for part, low, high, width in zip(
            ops.split(values, self._edges[:-1], axis=1),
            [0, *self._edges[:-1]],
            self._edges,
            self._widths,
            strict=True,
        ):
            if width > 1:
                count = (high - low) // width
                means = ops.mean(ops.reshape(part, (batch * count, width, -1)), axis=1)
                part = ops.reshape(means, (batch, count, *rest))
            pooled.append(part)
        return ops.concatenate(pooled, axis=1)

    def spread(self, values: Tensor) -> Tensor:
        """Give each bin the values of its band."""
        return ops.take(values, self.band_of, axis=1)
