"""The loss and the metric of extraction, on `(batch, samples)` waveforms."""

import numpy as np
from keras import ops

from tfspatial.layers.base import Tensor, register

_DECIBELS = 10 / np.log(10)
_CEILING = 1e-3  # errors 30 dB below the target no longer count
_SILENCE = 3e-7  # the mean square that counts as silence, for mixtures that peak at 0.5
_SILENCE_WEIGHT = 0.3


def _power(x: Tensor) -> Tensor:
    return ops.mean(ops.square(x), axis=-1)


@register
def snr_loss(target: Tensor, estimate: Tensor) -> Tensor:
    """Negative SNR in decibels. Unlike SI-SDR it fixes the level, and a target may be silent."""
    wanted, error = _power(target), _power(target - estimate)
    present = _DECIBELS * ops.log(error / (wanted + 1e-20) + _CEILING)
    absent = _SILENCE_WEIGHT * _DECIBELS * ops.log1p(error / _SILENCE)
    return ops.where(wanted > 0, present, absent)


@register
def si_sdr(target: Tensor, estimate: Tensor) -> Tensor:
    """Scale-invariant SDR in decibels, or 0 for a silent target."""
    gain = ops.mean(target * estimate, axis=-1) / (_power(target) + 1e-20)
    scaled = gain[..., None] * target
    ratio = (_power(scaled) + 1e-20) / (_power(estimate - scaled) + 1e-20)
    return ops.where(_power(target) > 0, _DECIBELS * ops.log(ratio), 0.0)
