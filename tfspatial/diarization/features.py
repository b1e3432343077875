"""The Keras models that describe a section of audio at 16 kHz."""

import functools
from collections.abc import Callable

import keras
import numpy as np
import tensorflow as tf
from numpy.typing import ArrayLike

from tfspatial import layers
from tfspatial.diarization.grid import BLOCK, FRAME, RATE, on_grid
from tfspatial.layers import trained

_NOISE_SPAN = 480 * FRAME  # about 15 s share one estimate of the noise


def build_fingerprints() -> keras.Model:
    """`(batch, samples, mics)` at 16 kHz to the outputs of `Fingerprint` and `PairDelays`."""
    audio = keras.Input((None, None), name="audio")
    spectrum = layers.STFT(RATE, frame_s=0.512, overlap=8, window=("tukey", 0.5))(audio)
    spectrum = spectrum[:, :1025, 4:]  # the frames whose centres lie in the audio
    fingerprints = layers.Fingerprint()(layers.SpectralRipple()(spectrum))
    return keras.Model(audio, [fingerprints, layers.PairDelays()(spectrum)], name="fingerprints")


def build_voices() -> keras.Model:
    """`(batch, samples, 1)` at 16 kHz to the output of `VoiceSketch`, every 32 ms."""
    audio = keras.Input((None, 1), name="audio")
    normalised, gains = layers.NormaliseChannels(RATE)(audio)
    spectrum = layers.STFT(RATE)(normalised)
    noise = layers.WeightedNoise(iterations=2)(spectrum)
    presence, *_ = trained.load(layers.SpeechPresence(), trained.ACTIVITY)([spectrum, noise])
    sketch = layers.VoiceSketch()([spectrum, noise, presence])
    return keras.Model(audio, [sketch, gains], name="voices")


def build_speaker_model() -> keras.Model:
    """`(batch, samples)` at 16 kHz to the trained `SpeakerEmbedding` of every 32 ms."""
    audio = keras.Input((None,), name="audio")
    return keras.Model(audio, trained.load(layers.SpeakerEmbedding())(audio), name="speaker")


@functools.cache
def compiled(
    build: Callable[..., keras.Model], *arguments: object
) -> Callable[..., list[np.ndarray]]:
    """Build a model once, and trace it once for every length."""
    model = build(*arguments)
    traced = tf.function(model, input_signature=[tf.TensorSpec(model.input_shape)], autograph=False)
    return lambda audio: [output.numpy() for output in keras.tree.flatten(traced(audio))]


def voice_frames(audio: np.ndarray) -> np.ndarray:
    """`VoiceSketch` of each channel by itself: `(frames, mics, 28)`."""
    spans = max(round(len(audio) / _NOISE_SPAN), 1)
    length = -(-len(audio) // (spans * FRAME)) * FRAME
    sketches = []
    for channel in audio.T:
        pieces = np.pad(channel, (0, spans * length - len(audio)), "edge").reshape(spans, length, 1)
        sketch, gains = compiled(build_voices)(pieces)
        sketch[..., 4:] *= gains[:, None] ** 2
        sketches.append(sketch[:, : length // FRAME].reshape(-1, sketch.shape[-1]))
    return np.stack(sketches, axis=1)[: -(-len(audio) // FRAME)]


def speaker_frames(mono: np.ndarray) -> np.ndarray:
    """The speaker embedding of each frame: `(frames, size)`."""
    return compiled(build_speaker_model)(mono[None])[0][0]


def block_features(audio: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each block's fingerprints, `(blocks, mics, 640)`, and delays, `(blocks, mics, lags)`."""
    blocks = -(-len(audio) // BLOCK)
    centred = np.where(audio == 0, 0, audio - np.median(audio[::97], axis=0))
    centred /= np.abs(centred).max(axis=0) + 1e-30
    prints, delays = compiled(build_fingerprints)(np.pad(centred, ((0, BLOCK), (0, 0)))[None])
    delays = delays[0, :, : 2 * blocks : 2] + delays[0, :, 1 : 2 * blocks : 2]
    return prints[0, :, :blocks].transpose(1, 2, 0), delays.transpose(1, 2, 0)


def fingerprints(audio: ArrayLike, sample_rate: int, window_s: float = 1.0) -> np.ndarray:
    """The fingerprint of each window, as `(windows, values)` of unit length.

    The product of two rows says how alike the places that they came from are.
    """
    prints = block_features(on_grid(audio, sample_rate))[0]
    starts = np.arange(0, len(prints), max(window_s * RATE / BLOCK, 1)).astype(int)
    summed = np.add.reduceat(prints.reshape(len(prints), -1), starts)
    return summed / (np.linalg.norm(summed, axis=1, keepdims=True) + 1e-30)
