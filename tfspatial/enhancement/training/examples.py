"""Turn a scene into what a mask network reads and what it should answer."""

import functools
from collections.abc import Callable

import keras
import tensorflow as tf

from tfspatial import layers
from tfspatial.enhancement import weighted
from tfspatial.enhancement.training.rooms import RATE
from tfspatial.layers.algebra import diagonal, power
from tfspatial.layers.base import TINY, Tensor
from tfspatial.layers.networks.speech_mask import BANDS, to_bands

COMPRESSION = 0.3  # of magnitudes, about as loudness grows
_LOST_SPEECH = 0.5  # counts this much more than noise that is left
_NOISE_MASK_WEIGHT = 0.3
_SINGLE_BANDS, _WIDE_BAND_WEIGHT = 192, 2.0
_PHASE_SHARE = 0.25  # of the target's size that hangs on its phase

# From a mixture, its target and its noise, each (1, samples, mics), to features and answers.
Featuriser = Callable[[Tensor, Tensor, Tensor], tuple[Tensor, Tensor]]
_compile = functools.partial(tf.function, input_signature=[tf.TensorSpec((1, None, None))] * 3)


def loss(answers: Tensor, masks: Tensor) -> Tensor:
    """Squared error of compressed magnitudes, with lost speech counted one and a half times.

    A second mask is the noise's share, and has a plain squared error.
    """
    error = answers[..., 0] * (masks[..., 0] + 1e-4) ** COMPRESSION - answers[..., 1]
    cost = tf.square(error) + _LOST_SPEECH * tf.square(tf.minimum(error, 0))
    if masks.shape[-1] > 1:
        cost += (
            _NOISE_MASK_WEIGHT
            * tf.square(masks[..., 1] - answers[..., 2])
            * tf.sign(answers[..., 0])
        )
    weights = tf.where(tf.range(BANDS) < _SINGLE_BANDS, 1.0, _WIDE_BAND_WEIGHT)
    return tf.reduce_mean(cost * weights[:, None], (1, 2))


def _answers(given: Tensor, wanted: Tensor, in_phase: Tensor = 1.0) -> Tensor:
    """Compress the powers that the mask is `given` and those `wanted` of it."""
    level = tf.reduce_mean(given) + TINY
    given, wanted = ((to_bands(x) / level) ** (COMPRESSION / 2) for x in (given, wanted))
    return tf.stack([given, wanted * in_phase], -1)


def answers(beam: Tensor, clean: Tensor) -> Tensor:
    """What `loss` compares a gain on `beam` with."""
    given, wanted = power(beam), power(clean)
    # A gain cannot mend the phase, so a point that is out of phase is worth less.
    cosine = to_bands(tf.math.real(beam * tf.math.conj(clean)))
    cosine /= to_bands(tf.sqrt(given) * tf.sqrt(wanted)) + TINY
    return _answers(given, wanted, 1 - _PHASE_SHARE + _PHASE_SHARE * cosine)


def presence_featuriser(presence: layers.SpeechPresence) -> Featuriser:
    """The answers are shares of all microphones' power, each scaled by its noise."""
    signals = audio, *parts = [keras.Input((None, None)) for _ in range(3)]
    normalised, gains = layers.NormaliseChannels(RATE)(audio)
    stft, halve = weighted.analysis(RATE), layers.FrameStride(2)
    parts = [halve(stft(part / gains[:, None])) for part in parts]
    model = keras.Model(signals, [*weighted.presence_inputs(halve(stft(normalised))), *parts])

    def featurise(audio: Tensor, target: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        spectrum, covariance, target, noise = model([audio, target, noise])
        share = 1 / diagonal(covariance)[:, :, None]
        share /= tf.reduce_sum(share, -1, keepdims=True)
        given, wanted, unwanted, speech = (
            tf.reduce_sum(power(x) * share, -1) for x in (spectrum, target, noise, spectrum - noise)
        )
        noise_mask = to_bands(unwanted) / (to_bands(unwanted + speech) + TINY)
        both = tf.concat([_answers(given, wanted), noise_mask[..., None]], -1)
        return presence.features([spectrum, covariance])[0], both

    return _compile(featurise)


def postfilter_featuriser(
    postfilter: layers.PostFilter, presence: layers.SpeechPresence, *, dereverb: bool
) -> Featuriser:
    """The answer is the target through the mixture's own beamformer."""
    audio, target = keras.Input((None, None)), keras.Input((None, None))
    stages = weighted.beamform(audio, 0 * audio[:, 0], RATE, presence, dereverb=dereverb)
    model = keras.Model([audio, target], [*stages.postfilter_inputs(), stages.filter(target, RATE)])

    def featurise(audio: Tensor, target: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        *inputs, clean = model([audio, target])
        return postfilter.features(inputs)[0], answers(inputs[2], clean)

    return _compile(featurise)
