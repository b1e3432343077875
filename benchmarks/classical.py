"""Extraction without a network, for the extractor to be compared with. Audio is `(samples, mics)`.

The settings of WPE and the MPDR were chosen on validation speakers.
"""

import numpy as np
from nara_wpe.wpe import wpe_v8
from scipy.signal import ShortTimeFFT

from benchmarks.data import RATE
from tfspatial.core import geometry

FRAMES = ShortTimeFFT.from_window("hann", RATE, 1024, 768)
MPDR_LOADING = 0.1
MVDR_LOADING = 1e-6


def dereverberate(audio: np.ndarray) -> np.ndarray:
    """nara_wpe, with every microphone at the level of the first. It spares the early echoes."""
    matched = audio.astype(float) * audio[:, 0].std() / audio.std(axis=0)
    dry = wpe_v8(FRAMES.stft(matched, axis=0), taps=3, delay=4, iterations=3)
    return FRAMES.istft(dry, k1=len(audio), f_axis=0, t_axis=2)


def _covariance(spectrum: np.ndarray, mask: np.ndarray | float, loading: float) -> np.ndarray:
    return (spectrum * mask) @ spectrum.conj().mT * (1 + loading * np.eye(spectrum.shape[1]))


def mpdr(audio: np.ndarray, array: np.ndarray, azimuth_deg: float) -> np.ndarray:
    """The minimum-power distortionless response to a plane wave, at microphone 0."""
    spectrum = FRAMES.stft(audio, axis=0)
    ahead_s = (array - array[0]) @ geometry.direction(azimuth_deg) / geometry.SPEED_OF_SOUND_M_S
    steering = np.exp(2j * np.pi * FRAMES.f[:, None, None] * ahead_s[:, None])
    weights = np.linalg.solve(_covariance(spectrum, 1, MPDR_LOADING), steering).conj().mT
    return FRAMES.istft((weights @ spectrum / (weights @ steering))[:, 0], k1=len(audio))


def oracle_mvdr(audio: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Souden's MVDR with the ideal ratio mask, which is made from the target itself."""
    spectrum, wanted = FRAMES.stft(audio, axis=0), FRAMES.stft(target)[:, None]
    power, rest = np.abs(wanted) ** 2, np.abs(spectrum[:, :1] - wanted) ** 2
    mask = power / (power + rest + 1e-20)
    speech, noise = (_covariance(spectrum, m, MVDR_LOADING) for m in (mask, 1 - mask))
    ratio = np.linalg.solve(noise, speech)
    weights = ratio[..., :1].conj().mT / np.linalg.trace(ratio).real[:, None, None]
    return FRAMES.istft((weights @ spectrum)[:, 0], k1=len(audio))
