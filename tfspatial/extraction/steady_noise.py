"""A block without its steady noise, and the directions of what rises above that noise."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import uniform_filter

from tfspatial.core import geometry
from tfspatial.layers import STFT, InverseSTFT

_OVERLAP = 4
_QUIET, _QUIET_MARGIN = 0.25, 1.44  # a quantile of each bin's power, and how far noise exceeds it
_LOUD_SHARE = 0.25  # of a block's energy, from which steady noise can hide a talker
_FEWEST_RISES = 0.005  # the share of points above the noise; chance gives far fewer
_RISE, _OVERSUBTRACTION, _FLOOR = 1.5, 2.0, 0.1  # against whitened noise of power 1
_VOTING_HZ, _VOTING_FRAMES, _STEP_DEG = (250, 4500), 21, 5
_DIRECTED = 0.1  # how much a steered beam's share of a noise must vary with the azimuth


@dataclass(frozen=True)
class Foreground:
    """What is left of a block without its steady noise.

    Attributes:
        audio: `(samples, mics)`, with the delays between the channels kept.
        scores: `(azimuths, frames)`: how well each frame's onsets fit a level wave.
        noise_deg: The azimuth of the noise, if it has one. What is left of it may pass for speech.
    """

    audio: np.ndarray
    scores: np.ndarray
    noise_deg: list[float]


def foreground(block: np.ndarray, sample_rate: int, positions_m: np.ndarray) -> Foreground | None:
    """`None` if steady noise is a small part of the block, or all of it.

    Whitening by the noise's covariance turns down a fan as a beamformer does, since it comes from
    one place. What then rises above 1 is something else.
    """
    stft, inverse = (layer(sample_rate, overlap=_OVERLAP) for layer in (STFT, InverseSTFT))
    block = (block - block.mean(axis=0)) / (np.abs(block).max() + 1e-30)
    spectrum = np.ascontiguousarray(stft(block[None]).numpy()[0].mT)  # (bins, mics, frames)
    power = uniform_filter(_power(spectrum).mean(axis=1), (3, 7))
    floor = np.quantile(power, _QUIET, axis=1, keepdims=True)
    if floor.mean() <= _LOUD_SHARE * power.mean():
        return None
    quiet = uniform_filter(power, (9, 5)) < _QUIET_MARGIN * uniform_filter(floor, (9, 1))
    noise = (spectrum * quiet[:, None]).astype(complex) @ spectrum.conj().mT
    noise /= np.maximum(quiet.sum(axis=1), 1)[:, None, None]
    loading = 1e-4 * np.maximum(floor, 1e-6 * floor.mean())
    colour = np.linalg.cholesky(noise + loading[..., None] * np.eye(len(positions_m)))
    whiten = np.linalg.inv(colour).astype(np.complex64)
    white = whiten @ spectrum
    level = uniform_filter(_power(white).mean(axis=1), (5, 7))
    hertz = np.fft.rfftfreq(stft.frame, 1 / sample_rate)
    voting = (hertz >= _VOTING_HZ[0]) & (hertz < _VOTING_HZ[1])
    if np.mean(level[voting] > 2 * _RISE) < _FEWEST_RISES:
        return None
    # Along each of the block's own spatial axes, only what exceeds the noise is kept.
    axes = np.linalg.eigh(white @ white.conj().mT)[1]
    parts = axes.conj().mT @ white
    parts *= _gain(uniform_filter(_power(parts), (1, 1, 5)), _OVERSUBTRACTION)
    kept = (colour @ axes).astype(np.complex64) @ parts * _gain(level, _RISE)[:, None]
    audio = inverse([kept.transpose(1, 0, 2), block.T[..., None]]).numpy().T
    lead_s = positions_m @ geometry.direction(np.arange(0, 360, _STEP_DEG)).T
    lead_s /= geometry.SPEED_OF_SOUND_M_S
    waves = np.exp(2j * np.pi * hertz[voting, None, None] * lead_s).astype(np.complex64)
    scores = _scores(white[voting], whiten[voting] @ waves)
    return Foreground(audio, scores, _source_deg(noise[voting], waves))


def _power(spectrum: np.ndarray) -> np.ndarray:
    return spectrum.real**2 + spectrum.imag**2


def _gain(level: np.ndarray, noise: float) -> np.ndarray:
    return 1 - noise / np.maximum(level, noise / (1 - _FLOOR))


def _scores(white: np.ndarray, waves: np.ndarray) -> np.ndarray:
    """As `DirectionScores`, but with sound and waves whitened by the block's own noise."""
    waves = waves / np.linalg.norm(waves, axis=1, keepdims=True)
    total = _power(white).sum(axis=1, keepdims=True) + 1e-20
    before = np.pad(total, ((0, 0), (0, 0), (_OVERLAP, 0)))[..., :-_OVERLAP]
    onset = np.maximum(total - _OVERSUBTRACTION * white.shape[1], 0) / (total + 3 * before)
    fits = np.square(np.square(_power(waves.conj().mT @ white) / total))
    return uniform_filter(np.mean(fits * onset**2, axis=0), (1, _VOTING_FRAMES))


def _source_deg(covariance: np.ndarray, waves: np.ndarray) -> list[float]:
    """The azimuth of a noise, by SRP-PHAT, unless it comes from everywhere."""
    scale = np.sqrt(np.einsum("fmm->fm", covariance).real + 1e-30)
    coherence = covariance / scale[:, None] / scale[..., None]
    beams = np.mean((waves.conj() * (coherence @ waves)).real, axis=(0, 1)) / waves.shape[1]
    return [float(_STEP_DEG * beams.argmax())] if np.ptp(beams) > _DIRECTED else []
