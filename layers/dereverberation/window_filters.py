"""WPE filters for sliding windows (Maciejewski, 2026)."""

from typing import Any

import keras
import tensorflow as tf

from tfspatial.layers.algebra import apply_weights, energy, segments, weighted_covariance
from tfspatial.layers.base import TINY, SignalLayer, Tensor, register
from tfspatial.layers.dereverberation.wpe import delayed, wpe_filters

_BINS_AT_ONCE = 8
_POWER_FLOOR, _LOADING = 1e-8, 1e-6  # `WPE`'s defaults


@register
class WindowFilters(SignalLayer):
    """One channel's WPE filter in each window, and its mean power (Maciejewski, 2026).

        G = (Σ_t ỹ_t ỹ_tᴴ / λ_t)⁻¹ Σ_t ỹ_t y_t* / λ_t,  over the window's frames

    Statistics are summed once for each shift, and shared by the windows that overlap it. Each
    shift's dry power therefore comes from one filter: that of the window centred on it.

    Call it on `(batch, bins, frames, 1)`. Returns `(batch, bins, shifts, taps)` and
    `(batch, bins, shifts)`, with one window centred on each shift, cut short at the ends.

    Args:
        shift: Frames from one window to the next.
        window: Shifts in a window.
        taps: As for `WPE`.
        delay: As for `WPE`.
        iterations: As for `WPE`.
    """

    def __init__(
        self,
        shift: int = 62,
        window: int = 8,
        taps: int = 10,
        delay: int = 3,
        iterations: int = 3,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.shift = shift
        self.window = window
        self.lags = (0, *range(delay, delay + taps))
        self.iterations = iterations

    def call(self, spectrum: Tensor) -> tuple[Tensor, Tensor]:
        # At a short shift, the statistics of all bins at once would take gigabytes.
        filters, power = tf.map_fn(
            tf.autograph.experimental.do_not_convert(self._one_bin),
            tf.transpose(spectrum, [1, 0, 2, 3])[:, :, None],
            fn_output_signature=(tf.complex64, tf.float32),
            parallel_iterations=_BINS_AT_ONCE,
        )
        return tf.transpose(filters[:, :, 0], [1, 0, 2, 3]), tf.transpose(power[:, :, 0], [1, 0, 2])

    def _one_bin(self, spectrum: Tensor) -> tuple[Tensor, Tensor]:
        frames = tf.range(tf.shape(spectrum)[2])
        stacked = segments(delayed(spectrum, frames, tf.constant(self.lags)), self.shift)
        dry_power = observed = segments(energy(spectrum), self.shift)
        nonsilent = tf.sign(observed)
        floor = _POWER_FLOOR * tf.reduce_mean(observed, (2, 3), keepdims=True) + TINY
        for remaining in reversed(range(self.iterations)):
            sums = self._over_windows(
                weighted_covariance(stacked, nonsilent / tf.maximum(dry_power, floor))
            )
            batch, bins, shifts, size, _ = tf.unstack(tf.shape(sums))
            filters = wpe_filters(tf.reshape(sums, [batch, bins * shifts, size, size]), 1, _LOADING)
            filters = tf.reshape(filters, [batch, bins, shifts, size - 1, 1])
            if remaining:
                keep = tf.pad(-filters, [[0, 0]] * 3 + [[1, 0], [0, 0]], constant_values=1 + 0j)
                dry_power = energy(apply_weights(stacked, keep))
        return filters[..., 0], self._over_windows(tf.reduce_mean(observed, -1)) / self.window

    def _over_windows(self, values: Tensor) -> Tensor:
        padding = [[0, 0]] * len(values.shape)
        padding[2] = [(self.window - 1) // 2, self.window // 2]
        padded = tf.pad(values, padding)
        # Double the run that each sum covers, and add one where the window's length has that bit.
        sums, run = padded, 1
        for bit in f"{self.window:b}"[1:]:
            sums, run = sums[:, :, :-run] + sums[:, :, run:], 2 * run
            if bit == "1":
                sums, run = sums[:, :, :-1] + padded[:, :, run:], run + 1
        return sums

    def compute_output_spec(self, spectrum: Tensor) -> tuple[Tensor, Tensor]:
        shape = (*spectrum.shape[:2], None)
        return keras.KerasTensor((*shape, len(self.lags) - 1), "complex64"), keras.KerasTensor(
            shape
        )
