"""DML-GEVD as published (Ahmad and Enzner, 2026): three layers, one weight, one utterance."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from numpy.typing import ArrayLike

from tfspatial import layers
from tfspatial.audio.arrays import as_audio
from tfspatial.core.errors import InputError
from tfspatial.enhancement.options import DMLOptions
from tfspatial.layers.base import Tensor

_PERCENTILE = 0.2
_LEAST_PSD = 1e-8  # of a channel's mean power
_FLOOR_DB, _BOUNDED_FLOOR_DB = 6, 30  # how far a PSD may fall below its estimate
_EPOCHS, _BOUNDED_EPOCHS = 20, 40
_TRAVEL = 0.25  # rate × epochs, in log σ²
_BOUNDED_RATE = 0.5
# From a flat start the gradient falls a hundredfold, which Adam's usual moments are slow to forget.
_BOUNDED_MOMENTS = {"beta_1": 0.5, "beta_2": 0.8}
_XLA_EPOCHS = 200  # from here on, it pays to compile the gradient for each shape


def build_dml(
    mics: int,
    sample_rate: int = 16000,
    *,
    start: ArrayLike | None = None,
    floor: ArrayLike | None = None,
    reference: int = 0,
    bounded: bool = False,
    robust: bool = False,
) -> keras.Model:
    """Join the paper's layers: `(batch, samples, mics)` in, `(batch, samples)` out.

    The negative log-likelihood is the model's own loss, so `model.compile("adam")` and
    `model.fit(audio[None])` fit it without labels.

    Args:
        mics: The number of microphones.
        sample_rate: In hertz.
        start: Noise PSDs to begin with, `(bins, mics)`, such as `percentile_psd`'s.
        floor: Least noise PSDs.
        reference: The microphone whose speech the output is.
        bounded: Use the bounded likelihood.
        robust: Use the robust likelihood.
    """
    audio = keras.Input((None, mics), name="audio")
    spectrum = layers.STFT(sample_rate, name="stft")(audio)
    psd = layers.NoisePSD(start, floor, name="noise_psd")(spectrum)
    steering = layers.OnlineGEVD(name="gevd")([spectrum, psd])
    speech = layers.MVDR(name="mvdr")([spectrum, steering, psd])
    likelihood = layers.DMLLogLikelihood(bounded, robust, name="likelihood")
    speech = likelihood([spectrum, steering, speech, psd])
    at_reference = layers.ApplyMask(name="at_reference")([speech, steering[..., reference]])
    return keras.Model(audio, layers.InverseSTFT(sample_rate)([at_reference, audio]), name="dml")


def spectral_power(audio: np.ndarray, sample_rate: int) -> np.ndarray:
    """`|y|²` in the model's frames, `(bins, frames, mics)`."""
    return np.abs(layers.STFT(sample_rate)(audio[None]).numpy()[0]) ** 2


def percentile_psd(audio: np.ndarray, sample_rate: int) -> np.ndarray:
    """Estimate the noise PSDs, `(bins, mics)`, from each bin's 20th percentile of power."""
    strength = spectral_power(audio, sample_rate)
    psd = np.ones_like(strength[:, 0])  # a silent channel adds nothing at any weight
    for mic, channel in enumerate(np.moveaxis(strength, -1, 0)):
        if (nonsilent := channel[:, channel.any(axis=0)]).size:
            # Noise power is exponentially distributed, which ties its percentile to its mean.
            estimate = np.quantile(nonsilent, _PERCENTILE, axis=1) / -np.log1p(-_PERCENTILE)
            psd[:, mic] = np.maximum(estimate, _LEAST_PSD * nonsilent.mean())
    return psd


def mean_psd_db(noise: np.ndarray, sample_rate: int) -> np.ndarray:
    """What `PSDHistory` would record of the true PSDs of `(samples, mics)` of noise."""
    return 10 * np.log10(spectral_power(noise, sample_rate).mean(axis=1)).mean(axis=0)


class PSDHistory(keras.callbacks.Callback):
    """Record each channel's noise PSD over the epochs, for the paper's figure.

    Attributes:
        psd_db: `(epochs + 1, mics)`: the mean over the bins of the PSD in decibels, at the
            start and after each epoch.
    """

    def on_train_begin(self, logs: Any = None) -> None:
        (self._layer,) = (x for x in self.model.layers if isinstance(x, layers.NoisePSD))
        self._rows: list[np.ndarray] = []
        self.on_epoch_end(-1)

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        self._rows.append(10 * np.log10(self._layer.psd.numpy()).mean(axis=0))

    @property
    def psd_db(self) -> np.ndarray:
        return np.array(self._rows)


@dataclass
class DMLFit:
    """A model fitted to one utterance.

    Attributes:
        model: Waveform in, waveform out. It saves as `.keras`, and exports.
        reference: The microphone whose speech it returns.
        psd_db: `PSDHistory`'s record, `(epochs + 1, mics)`.
    """

    model: keras.Model
    reference: int
    psd_db: np.ndarray

    @property
    def psd(self) -> np.ndarray:
        """The fitted noise PSDs, `(bins, mics)`."""
        return self.model.get_layer("noise_psd").psd.numpy()


def fit_dml(
    audio: ArrayLike,
    sample_rate: int,
    options: DMLOptions | None = None,
    *,
    reference: int | None = None,
) -> DMLFit:
    """Fit DML-GEVD to one utterance, `(samples, mics)`.

    It takes the steps that `model.fit` would, but all recordings share one traced graph.

    Args:
        audio: The recording.
        sample_rate: In hertz.
        options: The start, floor, rate, epochs and likelihood.
        reference: Default: the microphone with the best estimated SNR.
    """
    options, signal = options or DMLOptions(), as_audio(audio, sample_rate)
    mics, estimate = signal.shape[1], percentile_psd(signal, sample_rate)
    if reference is None:
        reference = int(np.argmax(np.var(signal, axis=0) / estimate.mean(axis=0)))
    if not 0 <= reference < mics:
        raise InputError(f"there is no microphone {reference}: choose from 0 to {mics - 1}")
    start = estimate if options.start == "percentile" else np.full_like(estimate, estimate.mean())
    has_maximum = options.bounded or options.robust
    usual_db = _BOUNDED_FLOOR_DB if has_maximum else _FLOOR_DB
    floor_db = usual_db if options.floor_db is None else options.floor_db
    floor = np.minimum(estimate, start) * 10 ** (-floor_db / 10)
    likelihood = {"bounded": options.bounded, "robust": options.robust}
    model = build_dml(
        mics, sample_rate, start=start, floor=floor, reference=reference, **likelihood
    )

    usual_epochs = _BOUNDED_EPOCHS if has_maximum else _EPOCHS
    epochs = usual_epochs if options.epochs is None else options.epochs
    optimizer = _optimizer(options.learning_rate, max(epochs, 1), has_maximum)
    gradient = _gradient(**likelihood, xla=epochs >= _XLA_EPOCHS)
    spectrum, noise = model.get_layer("stft")(signal[None]), model.get_layer("noise_psd")
    history = PSDHistory()
    history.set_model(model)
    history.on_train_begin()
    for epoch in range(epochs):
        optimizer.apply([gradient(spectrum, noise.log_psd.value)], [noise.log_psd])
        noise.log_psd.assign(tf.maximum(noise.log_psd, tf.math.log(noise.floor)))
        history.on_epoch_end(epoch)
    return DMLFit(model, reference, history.psd_db)


def _optimizer(rate: float | None, epochs: int, has_maximum: bool) -> keras.optimizers.Adam:
    if not has_maximum:
        return keras.optimizers.Adam(rate or _TRAVEL / epochs)
    falling = keras.optimizers.schedules.CosineDecay(rate or _BOUNDED_RATE, epochs)
    return keras.optimizers.Adam(falling, **_BOUNDED_MOMENTS)


@functools.cache
def _gradient(bounded: bool, robust: bool, xla: bool) -> Callable[[Tensor, Tensor], Tensor]:
    """From a spectrum and `log σ²` to the gradient of the model's loss, for any shapes."""
    gevd, mvdr = layers.OnlineGEVD(), layers.MVDR()
    likelihood = layers.DMLLogLikelihood(bounded, robust)

    def gradient(spectrum: Tensor, log_psd: Tensor) -> Tensor:
        with tf.GradientTape() as tape:
            tape.watch(log_psd)
            psd = tf.exp(log_psd)[None]
            steering = gevd([spectrum, psd], training=True)
            speech = mvdr([spectrum, steering, psd])
            loss = -tf.reduce_mean(likelihood.log_likelihood([spectrum, steering, speech, psd]))
        return tape.gradient(loss, log_psd)

    signature = tf.TensorSpec((1, None, None, None), tf.complex64), tf.TensorSpec((None, None))
    return tf.function(gradient, input_signature=signature, autograph=False, jit_compile=xla)


class DMLChain:
    """Fit and apply a model for each block: the `Chain` of the method `dml`."""

    def __init__(self, sample_rate: int, options: DMLOptions) -> None:
        self.sample_rate = sample_rate
        self.options = options
        self.normalise = layers.NormaliseChannels(sample_rate)

    def __call__(self, inputs: list[Tensor]) -> list[Tensor]:
        audio, previous, level = inputs
        normalised, gains = self.normalise(audio)
        audio = normalised * gains[:, None]  # without DC, and with the gains that the paper has
        kept = int(np.argmax(previous)) if np.any(previous) else None
        fit = fit_dml(audio[0].numpy(), self.sample_rate, self.options, reference=kept)
        return [fit.model(audio), tf.one_hot([fit.reference], audio.shape[-1]), level]
