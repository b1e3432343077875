"""The linear filter that comes closest to an estimate of the talker."""

from typing import Any

import keras
from keras import ops

from tfspatial.layers import planar
from tfspatial.layers.base import SignalLayer, Tensor, like, register
from tfspatial.layers.planar import GROUP, POSITIONS, POWER_FLOOR

# The trained weights depend on these. A frame's loudness is the estimate's power, with this share
# of the microphone's, and this floor.
_OBSERVED_SHARE, _LEAST_LOUDNESS = 0.1, 0.02
_RATIO_SCALE = 4


@register
class StackFrames(SignalLayer):
    """Add delayed copies of each channel of planes as further channels.

        ỹ_t = [y_{t−d} for each delay d]

    Call it on `(batch, bins, 2 · channels, frames)`. The third axis grows by the number of delays.

    Args:
        delays: In frames. A negative one looks ahead.
    """

    def __init__(self, delays: tuple[int, ...] = (0, 1, 2), **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.delays = delays

    def call(self, planes: Tensor) -> Tensor:
        frames, most = ops.shape(planes)[3], max(map(abs, self.delays))
        padded = planar.parts(ops.pad(planes, [[0, 0], [0, 0], [0, 0], [most, most]]))
        return ops.concatenate(
            [part[..., most - k : most - k + frames] for part in padded for k in self.delays],
            axis=2,
        )

    def compute_output_spec(self, planes: Tensor) -> Tensor:
        return keras.KerasTensor((*planes.shape[:2], None, planes.shape[3]))


@register
class WienerFit(SignalLayer):
    """A multichannel Wiener filter for each bin, fitted to an estimate by weighted least squares.

        w = (Σ_t λ_t y_t y_tᴴ)⁻¹ Σ_t λ_t y_t ŝ_t*

    What the estimate `ŝ` has that no filter of the microphones can give is mostly its error. The
    weights `λ` are lower in loud frames, or a few would decide the filter; they pass no gradient.

    Call it on `[planes, microphone, estimate]`: `(batch, bins, 2 · channels, frames)`, and two of
    `(batch, bins, 2, frames)`. Returns `wᴴy`, in that last shape.

    Args:
        loading: Diagonal loading, as a share of the mean diagonal.
    """

    def __init__(self, loading: float = 1e-4, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.loading = loading

    def call(self, inputs: list[Tensor]) -> Tensor:
        planes, observed, estimate = inputs
        loudness = (
            planar.energy(estimate) + _OBSERVED_SHARE * planar.energy(observed) + _LEAST_LOUDNESS
        )
        weights = ops.stop_gradient(ops.rsqrt(loudness))
        covariance = planar.diagonal_loading(
            planar.covariance(planes * weights, planes), self.loading
        )
        return planar.apply_weights(
            ops.solve(covariance, planar.covariance(planes, estimate * weights)), planes
        )

    def compute_output_spec(self, inputs: list[Tensor]) -> Tensor:
        return like(inputs[1])


@register
class FitFeatures(SignalLayer):
    """Compare three signals, `[microphone, fit, estimate]`, as a network's channels.

    Each is `(batch, BINS, 2, frames)`. The features are each band's log powers of the fit, the
    estimate, and what the fit leaves of the other two; the fit's share of the power; and how well
    it agrees with each. Returns `(batch, POSITIONS, frames, channels)`.
    """

    COUNT = 7

    def call(self, inputs: list[Tensor]) -> Tensor:
        observed, fit, estimate = inputs
        products = [planar.energy(x) for x in inputs] + [
            planar.inner(fit, x) for x in (observed, estimate)
        ]
        of_observed, of_fit, of_estimate, with_observed, with_estimate = ops.split(
            planar.to_bands(ops.concatenate(products, axis=2)), 5, axis=2
        )
        rest = ops.relu(of_observed + of_fit - 2 * with_observed)
        error = ops.relu(of_estimate + of_fit - 2 * with_estimate)
        features = [
            planar.log_level(ops.concatenate([of_fit, of_estimate, rest, error], axis=2)),
            _RATIO_SCALE * of_fit / (of_fit + rest + POWER_FLOOR) - 2,
            _RATIO_SCALE * with_observed / (of_fit + of_observed + POWER_FLOOR) - 1,
            _RATIO_SCALE * with_estimate / (of_fit + of_estimate + POWER_FLOOR) - 1,
        ]
        return planar.to_positions(features, self.COUNT)

    def compute_output_spec(self, inputs: list[Tensor]) -> Tensor:
        return keras.KerasTensor((inputs[0].shape[0], POSITIONS, None, GROUP * self.COUNT))
