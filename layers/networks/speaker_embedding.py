"""A small speaker model, whose embedding of any frames is the mean of theirs."""

from typing import Any

import keras
import numpy as np
from keras import ops

from tfspatial.layers.base import TINY, SignalLayer, Tensor, register
from tfspatial.layers.networks.kernels import (
    BRANCH_START,
    NamedKernels,
    Shape,
    unit_power,
    with_neighbours,
)
from tfspatial.layers.spectral.stft import STFT

_RATE, _FRAME_S = 16000, 0.032
_MEL_BANDS, _MEL_RANGE_HZ = 80, (40, 7600)
_LEVEL_FRAMES = 125  # 2 s, over which the level is taken out
_FLOOR = 1e-5  # of that level
_DILATIONS = 1, 2, 3


def _mel_matrix(bins: int) -> np.ndarray:
    """Triangular filters, `(bins, bands)`."""
    mels = np.log1p(np.linspace(0, _RATE / 2, bins) / 700)
    lowest, highest = np.log1p(np.divide(_MEL_RANGE_HZ, 700))
    edges = np.linspace(lowest, highest, _MEL_BANDS + 2)
    offsets, width = mels[:, None] - edges[1:-1], edges[1] - edges[0]
    distance = abs(offsets) / width
    return np.maximum(1 - distance, 0).astype("float32")


@register
class SpeakerEmbedding(SignalLayer, NamedKernels):
    """An x-vector network (Snyder et al., 2018) behind a few 2-D convolutions of the log-mel.

        e(A) = mean_{t ∈ A} h(t)

    It pools by the mean alone, and only linear steps follow. So it runs once over a recording, and
    the embedding of any set of frames `A` is a sum. Each `h(t)` hears about 0.6 s, and is short
    where there is no voice. The input's level does not matter.

    Call it on audio at 16 kHz, `(batch, samples)`. Returns `h` for every 32 ms,
    `(batch, frames, size)`.

    Args:
        size: Of the embedding.
        width: Channels of the layers along time.
    """

    def __init__(self, size: int = 128, width: int = 256, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.size = size
        self.width = width
        self.analysis = STFT(_RATE, _FRAME_S, window="hann")

    def build(self, input_shape: Any) -> None:
        width = self.width
        shapes: dict[str, Shape] = {
            "read": (3, 5, 1, 24, 1),
            "halve_frames": (3, 3, 24, 32, 1),
            "halve_bands": (3, 3, 32, 48, 1),
            "local": (3, 3, 48, 48, BRANCH_START),
            "gather": (1, 1, 48 * _MEL_BANDS // 4, width, 1),
            **{f"time{k}": (1, 1, 3 * width, width, 0.5) for k in _DILATIONS},
            "widen": (1, 1, width, 3 * width, 1),
            "write": (1, 1, 3 * width, self.size, 1),
        }
        self.add_kernels(shapes)
        self.analysis.build(None)

    def call(self, audio: Tensor) -> Tensor:
        x = ops.relu(self.conv("read", self._log_mel(audio)[..., None], (1, 2)))
        x = ops.relu(self.conv("halve_frames", x, (2, 1)))
        x = ops.relu(self.conv("halve_bands", x, (1, 2)))
        x = ops.relu(x + self.conv("local", x, (1, 1)))
        x = ops.reshape(x, (ops.shape(x)[0], -1, self.kernel_shapes["gather"][2]))
        x = self.dense("gather", unit_power(x))
        for distance in _DILATIONS:
            x += ops.silu(self.dense(f"time{distance}", with_neighbours(unit_power(x), distance)))
        return self.dense("write", ops.relu(self.dense("widen", unit_power(x))))

    def _log_mel(self, audio: Tensor) -> Tensor:
        """An even number of frames, 16 ms apart, so that every second is centred on 32 ms."""
        hop = self.analysis.hop
        audio = ops.pad(audio, [[0, 0], [0, -ops.shape(audio)[1] % (2 * hop)]])
        spectrum = ops.transpose(self.analysis(audio[..., None])[:, :, :-1, 0], (0, 2, 1))
        power = ops.square(ops.real(spectrum)) + ops.square(ops.imag(spectrum))
        mel = ops.matmul(power, _mel_matrix(self.analysis.bins))
        level = ops.average_pool(ops.mean(mel, -1, keepdims=True), _LEVEL_FRAMES, 1, "same")
        return ops.log(mel / (level + TINY) + _FLOOR) / 3 + 1.5

    def compute_output_spec(self, audio: Tensor) -> Tensor:
        return keras.KerasTensor((audio.shape[0], None, self.size))
