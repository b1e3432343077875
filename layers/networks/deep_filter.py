"""Deep filtering (Mack and Habets, 2020) of one beam, up to 8 kHz."""

from typing import Any

from keras import ops

from tfspatial.layers.base import TINY, SignalLayer, Tensor, join, like, register
from tfspatial.layers.networks.filter_network import BINS, WIDTHS, FilterNetwork
from tfspatial.layers.spectral.stft import STFT, InverseSTFT

CONTEXT = 2
_RATE, _FRAME_S = 16000, 0.032
_FEATURES, _OUTPUTS = 8, 11
_LOG_SCALE, _LEAST_POWER = 0.2, 1e-7  # the features' floor is that share of the mean
_SILENT_POWER = 1e-10  # of the mean: a frame with less is digital silence
_FLOOR_FRAMES = 8  # averaged, before the quiet ones are taken as the noise floor
_MOST_MICS = 8  # the network has met no more

type Parts = tuple[Tensor, Tensor]  # real and imaginary, each `(batch, frames, BINS)`


def pooled_cue(power: Tensor) -> Tensor:
    """A power in frames of 64 ms, `(batch, 513, frames)`, at the points of `DeepFilter`."""
    pairs = ops.reshape(power[:, : 2 * BINS], (ops.shape(power)[0], BINS, 2, -1))
    return ops.transpose(ops.sum(pairs, 2), (0, 2, 1))[:, 1:-1] / 4


def _neighbours(x: Tensor) -> list[Tensor]:
    """The points a frame earlier and later, and a bin lower and higher."""
    frames, bins = ops.pad(x, [[0, 0], [1, 1], [0, 0]]), ops.pad(x, [[0, 0], [0, 0], [1, 1]])
    return [frames[:, :-2], frames[:, 2:], bins[..., :-2], bins[..., 2:]]


def _noise_floor(power: Tensor, sounding: Tensor) -> Tensor:
    """Each bin's harmonic mean over time, which follows its quietest moments."""
    batch, frames, _ = ops.shape(power)
    padding = [[0, 0], [0, -frames % _FLOOR_FRAMES], [0, 0]]
    power, counts = (
        ops.sum(ops.reshape(ops.pad(x, padding), (batch, -1, _FLOOR_FRAMES, x.shape[-1])), 2)
        for x in (power, sounding)
    )
    inverse = ops.sum(counts * counts / (power + _LEAST_POWER), 1, keepdims=True)
    return ops.sum(counts, 1, keepdims=True) / (inverse + TINY)


@register
class DeepFilter(SignalLayer):
    """Replace each point by a sum of itself and its four neighbours, as a network directs.

        Ŝ(t, f) = σ(a) · [(1 + j b) X(t, f) + Σ_k c_k X((t, f) + k) + d R(t, f)]

    `k` runs over the frames before and after, and the bins below and above. The real `a`, `b` and
    `d` and the complex `c_k` come from a `FilterNetwork`, for each point of 32 ms frames, 16 ms
    apart. So it mends phase as well as level, and gives back what `WPE` should have left. Nothing
    depends on the input's level.

    Call it on `[beam, removed, off_beam, context]`, and it returns the speech in `beam`:

    - `beam`, `removed`: `X`, and `R`, which `WPE` took from it, as `(batch, samples)` at 16 kHz;
    - `off_beam`: the power that the noise of the moment would have in the beam, judged from the
      other directions, `(batch, frames, 256)`;
    - `context`: the number of microphones, and 1 to remove reverberation or 0 to keep it,
      `(batch, 2)`.

    Args:
        widths: The network's.
        precision: The network's dtype policy.
    """

    def __init__(
        self, widths: tuple[int, int, int] = WIDTHS, precision: str = "float32", **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.widths = widths
        self.network = FilterNetwork(_OUTPUTS, widths, dtype=precision, name="network")
        self.analysis, self.synthesis = STFT(_RATE, _FRAME_S), InverseSTFT(_RATE, _FRAME_S)

    def build(self, input_shape: Any) -> None:
        self.network.build([(None, None, BINS, _FEATURES), (None, CONTEXT), (None, None)])
        self.analysis.build(None)
        self.synthesis.build(None)

    def call(self, inputs: list[Tensor]) -> Tensor:
        beam, removed, off_beam, context = inputs
        own = real, imag = self._parts(beam)
        late_real, late_imag = self._parts(removed)
        around = list(zip(_neighbours(real), _neighbours(imag), strict=True))

        cues = off_beam, late_real * late_real + late_imag * late_imag
        features, sounding = self._features(own, around, cues)
        context = ops.stack([1 / ops.minimum(context[:, 0], _MOST_MICS), context[:, 1]], -1)
        numbers = ops.cast(self.network([features, context, sounding]), "float32")
        gain, turn, *taps, back = ops.unstack(numbers, _OUTPUTS, axis=2)
        real, imag = real - turn * imag + back * late_real, imag + turn * real + back * late_imag
        for (x, y), p, q in zip(around, taps[::2], taps[1::2], strict=True):
            real, imag = real + p * x - q * y, imag + p * y + q * x
        gain = ops.sigmoid(gain)
        filtered = ops.transpose(join(gain * real, gain * imag), (0, 2, 1))
        return self.synthesis([ops.pad(filtered, [[0, 0], [0, 1], [0, 0]]), beam])

    def _parts(self, audio: Tensor) -> Parts:
        spectrum = ops.transpose(self.analysis(audio[..., None])[:, :BINS, :, 0], (0, 2, 1))
        return ops.real(spectrum), ops.imag(spectrum)

    def _features(self, own: Parts, around: list[Parts], cues: Parts) -> list[Tensor]:
        """Log powers, and how the phase moved since the last frame and the next bin down."""
        real, imag = own
        power = real * real + imag * imag
        by_frame = ops.mean(power, -1, keepdims=True)
        sounding = by_frame > _SILENT_POWER * ops.mean(by_frame, 1, keepdims=True)
        sounding = ops.cast(sounding, "float32")
        scale = ops.sum(sounding, 1, True) / ops.maximum(ops.sum(by_frame, 1, True), TINY**0.5)
        power *= scale

        def log(x: Tensor) -> Tensor:
            return _LOG_SCALE * ops.log(x + _LEAST_POWER) + 1

        level = log(power)
        features = [level, level - log(_noise_floor(power, sounding))]
        features += [log(cue * scale) for cue in cues]
        for x, y in (around[0], around[2]):
            cosine, sine = (real * x + imag * y) * scale, (imag * x - real * y) * scale
            unit = ops.rsqrt(cosine * cosine + sine * sine + _LEAST_POWER**2)
            features += [cosine * unit, sine * unit]
        # Stacking on the last axis takes longer than stacking on another and transposing.
        stacked = ops.transpose(ops.stack(features, 2) * sounding[..., None], (0, 1, 3, 2))
        return [stacked, sounding[..., 0]]

    def compute_output_spec(self, inputs: list[Tensor]) -> Tensor:
        return like(inputs[0])
