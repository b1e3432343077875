"""Every beamformer as a fixed filter, for `tfspatial.array_snr`.

Each function looks at a scene's mixture, and returns a filter from `(samples, mics)` to
`(samples,)`. Applied to the mixture, it gives the method's output. Applied to the speech and
the noise apart, it shows what became of each. The paper's noise-free microphone is
`scene.speech[:, k]`.
"""

import functools
from collections.abc import Callable

import keras
import numpy as np
import tensorflow as tf

from tfspatial import layers
from tfspatial.enhancement import dml as _dml
from tfspatial.enhancement import weighted as _weighted
from tfspatial.enhancement.options import DMLOptions
from tfspatial.layers import trained
from tfspatial.layers.algebra import to_complex
from tfspatial.layers.beamforming.gevd import principal_vector
from tfspatial.simulation.scenes import Scene

Filter = Callable[[np.ndarray], np.ndarray]


def microphone(index: int) -> Filter:
    """One microphone as it is."""
    return lambda audio: audio[:, index]


def random_microphone(scene: Scene, *, seed: int = 0) -> Filter:
    """A microphone drawn at random."""
    return microphone(int(np.random.default_rng(seed).integers(scene.speech.shape[1])))


def best_microphone(scene: Scene) -> Filter:
    """The microphone with the highest true SNR."""
    return microphone(scene.best_microphone)


def gevd(
    mixture: np.ndarray, sample_rate: int, psd: np.ndarray, *, reference: int, online: bool = True
) -> Filter:
    """The paper's GEVD and MVDR with given noise PSDs, `(bins, mics)`.

    Without `online`, one steering vector comes from the whole utterance's covariance.
    """
    stft, noise = layers.STFT(sample_rate), tf.constant(psd[None], tf.float32)
    spectrum = stft(mixture[None])
    if online:
        steering = _online_gevd(spectrum, noise)
    else:
        root = to_complex(tf.sqrt(noise))[:, :, None]
        covariance = layers.SpatialCovariance()(spectrum / root)
        steering = root * principal_vector(covariance, 100)[:, :, None]

    def apply(audio: np.ndarray) -> np.ndarray:
        speech = layers.MVDR()([stft(audio[None]), steering, noise]) * steering[..., reference]
        return layers.InverseSTFT(sample_rate)([speech, audio[None]]).numpy()[0]

    return apply


@tf.function(input_signature=[tf.TensorSpec([None] * 4, tf.complex64), tf.TensorSpec([None] * 3)])
def _online_gevd(spectrum: tf.Tensor, psd: tf.Tensor) -> tf.Tensor:
    return layers.OnlineGEVD()([spectrum, psd])


def naive_gevd(scene: Scene, *, reference: int) -> Filter:
    """GEVD that takes all microphones to be equally noisy."""
    psd = np.ones((layers.STFT(scene.sample_rate).bins, scene.speech.shape[1]))
    return gevd(scene.mixture, scene.sample_rate, psd, reference=reference)


def known_noise_gevd(scene: Scene, *, reference: int, online: bool = True) -> Filter:
    """GEVD with the true noise PSDs."""
    psd = _dml.spectral_power(scene.noise, scene.sample_rate).mean(axis=1)
    return gevd(scene.mixture, scene.sample_rate, psd, reference=reference, online=online)


def dml(scene: Scene, options: DMLOptions | None = None, *, reference: int) -> Filter:
    """DML-GEVD, fitted to the mixture."""
    psd = _dml.fit_dml(scene.mixture, scene.sample_rate, options).psd
    return gevd(scene.mixture, scene.sample_rate, psd, reference=reference)


def weighted(scene: Scene, *, reference: int) -> Filter:
    """The default method's beamformer alone, on the scene as one block."""
    # Weighted this heavily, the choice of "the last block" is never overruled.
    insisted = 1e4 * np.eye(scene.speech.shape[1], dtype="float32")[None, reference]
    run = _weighted_filter(scene.sample_rate)
    return lambda audio: run([scene.mixture[None], audio[None], insisted]).numpy()[0]


@functools.cache
def _weighted_filter(sample_rate: int) -> Callable[[list[np.ndarray]], tf.Tensor]:
    inputs = mixture, audio, previous = [keras.Input([None] * rank) for rank in (2, 2, 1)]
    presence = trained.load(layers.SpeechPresence())
    stages = _weighted.beamform(mixture, previous, sample_rate, presence, dereverb=False)
    output = _weighted.synthesis(sample_rate)([stages.filter(audio, sample_rate), audio])
    signature = [[tf.TensorSpec(x.shape) for x in inputs]]
    return tf.function(keras.Model(inputs, output), input_signature=signature, autograph=False)
