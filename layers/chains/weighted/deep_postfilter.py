"""What stands on both sides of `DeepFilter`, so that it serves any array and sample rate."""

from typing import Any

import keras
import tensorflow as tf

from tfspatial.layers.algebra import per_frame, power, safe_sqrt, to_complex
from tfspatial.layers.base import NamedInputs, Tensor, like, register
from tfspatial.layers.beamforming.mvdr import apply_by_segment
from tfspatial.layers.chains.weighted.postfilter import least_gain, off_beam_power
from tfspatial.layers.networks.deep_filter import CONTEXT, pooled_cue
from tfspatial.layers.networks.filter_network import BINS
from tfspatial.layers.networks.speech_mask import high_gains
from tfspatial.layers.spectral.stft import STFT, InverseSTFT
from tfspatial.layers.spectral.units import OVERLAP, SEGMENT, bins_in

_HEARD = bins_in(8000) + 1
_EDGE = _HEARD - 5  # the last bins leak to and from those that the network does not hear
_TOP = bins_in(6000)  # the gain from here to the edge stands for the gain above it


def _heard(x: Tensor) -> Tensor:
    """The bins up to 8 kHz, with zeros for absent ones."""
    x = tf.pad(x[:, :_HEARD], [[0, 0], [0, tf.maximum(_HEARD - tf.shape(x)[1], 0)], [0, 0]])
    return tf.ensure_shape(x, (None, _HEARD, None))


def narrow_waveform(spectrum: Tensor, synthesis: InverseSTFT) -> Tensor:
    """The waveform at 16 kHz of a spectrum at any rate, in frames of 64 ms, 16 ms apart."""
    batch, _, frames = tf.unstack(tf.shape(spectrum))
    length = tf.zeros((batch, (frames - OVERLAP + 1) * synthesis.hop))
    return synthesis.call([_heard(spectrum), length])


@register
class FilterInputs(NamedInputs):
    """The beam's waveform up to 8 kHz, and what the other stages know of each of its points.

    Call it with:

    - `beam`: the beamformer's output at unit noise power, `(batch, bins, frames)`, in frames of
      64 ms, 16 ms apart; and `response`, from `BeamSum`, which brings it to the reference;
    - `reverberant`, `spectrum`: the microphones before and after `WPE`;
    - `noise`: their noise covariance;
    - `weights`, `talker_weights`: from `BeamSum` and `LCMV`.

    Returns the four inputs of `DeepFilter`.

    Args:
        dereverb: Whether reverberation is to go too.
    """

    def __init__(self, dereverb: bool = True, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.dereverb = dereverb
        self.synthesis = InverseSTFT(overlap=OVERLAP)

    def build(self, *_: Any) -> None:
        self.synthesis.build(None)

    def call(
        self,
        beam: Tensor,
        response: Tensor,
        reverberant: Tensor,
        spectrum: Tensor,
        noise: Tensor,
        weights: Tensor,
        talker_weights: Tensor,
    ) -> list[Tensor]:
        batch, _, frames, mics = tf.unstack(tf.shape(spectrum))
        beam, response = beam[:, :_HEARD], per_frame(response[:, :_HEARD], SEGMENT, frames)
        wet = apply_by_segment(reverberant[:, :_HEARD], weights[:, :_HEARD], SEGMENT)
        off_beam = off_beam_power(power(beam), spectrum, noise, talker_weights)
        off_beam *= tf.cast(mics > 1, tf.float32)
        off_beam = pooled_cue(_heard(off_beam) * _heard(power(response)))
        waves = [narrow_waveform(x * response, self.synthesis) for x in (beam, wet - beam)]
        context = tf.tile(tf.cast([[mics, int(self.dereverb)]], tf.float32), [batch, 1])
        return [*waves, off_beam, context]

    def compute_output_spec(self, beam: Tensor, *_: Tensor, **__: Tensor) -> list[Tensor]:
        shapes = (None,), (None,), (None, BINS), (CONTEXT,)
        return [keras.KerasTensor((beam.shape[0], *shape)) for shape in shapes]


@register
class WholeBand(NamedInputs):
    """Put `DeepFilter`'s speech back into the spectrum that it came from.

    A bin above 8 kHz, which the network does not hear, gets the gain of 6 to 8 kHz, times a Wiener
    gain of its own.

    Call it with `speech`, `(batch, samples)`; `beam`, as `FilterInputs` takes it; and `output`, the
    beam at the reference. Returns the shape of `output`.

    Args:
        floor: The share of the beam that is left as it is. A little steady noise sounds better
            than holes.
    """

    def __init__(self, floor: float = 0.02, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.floor = floor
        self.analysis = STFT(overlap=OVERLAP)

    def build(self, *_: Any) -> None:
        self.analysis.build(None)

    def call(self, speech: Tensor, beam: Tensor, output: Tensor) -> Tensor:
        _, bins, frames = tf.unstack(tf.shape(output))
        edge = tf.where(bins > _HEARD, _EDGE, bins)
        low = self.analysis(speech[..., None])[:, :edge, :, 0]
        kept, given = (tf.reduce_sum(power(x[:, _TOP:_EDGE]), 1, True) for x in (low, output))
        gains = safe_sqrt(tf.math.divide_no_nan(kept, tf.maximum(given, kept)))
        high = output[:, edge:] * to_complex(gains * high_gains(power(beam[:, edge:])))
        filtered, share = tf.concat([low, high], 1), to_complex(least_gain(frames, self.floor))
        return tf.ensure_shape(filtered + share * (output - filtered), output.shape)

    def compute_output_spec(self, speech: Tensor, beam: Tensor, output: Tensor) -> Tensor:
        return like(output)
