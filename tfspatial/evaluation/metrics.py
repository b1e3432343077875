"""Scores of an estimate against its reference, each at flat memory."""

import importlib.util
import warnings
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import soxr
from numpy.typing import ArrayLike

from tfspatial.audio.arrays import as_audio
from tfspatial.core.errors import InputError, require_extra
from tfspatial.evaluation.alignment import Signal, correlation, find_delay

# Takes the estimate, the reference and their rate. None means that it cannot be scored.
Metric = Callable[[Signal, Signal, int], float | None]

_PESQ_PIECE_S = 20  # PESQ has room for 50 utterances, and crashes the process past that
_PIECE_S = 60  # STOI takes 3 MB for each second
_STOI_FRAME_S, _STOI_RANGE_DB = 0.0256, 40  # frames this far below the loudest are pauses
_LIMIT_DB = 120.0  # a perfect estimate's score
_EXTRAS = {"pesq": "pesq", "dnsmos": "speechmos.dnsmos"}


def array_snr(
    apply_filter: Callable[[np.ndarray], np.ndarray], speech: np.ndarray, noise: np.ndarray
) -> float:
    """The SNR in decibels after a beamformer, with speech and noise passed through it apart.

    Args:
        apply_filter: The filter that the mixture produced, held fixed: `(samples, mics)` to
            `(samples,)`. `tfspatial.baselines` makes one for every method.
        speech: The speech at each microphone.
        noise: The noise at each microphone.
    """
    energies = [np.sum(np.square(apply_filter(x), dtype=np.float64)) for x in (speech, noise)]
    with np.errstate(divide="ignore"):
        return float(10 * np.log10(energies[0] / energies[1]))


def align(estimate: np.ndarray, reference: np.ndarray) -> tuple[np.ndarray, int]:
    """Shift, cut and pad `estimate` to match `reference`. Also returns its delay in samples."""
    estimated = Signal.of(estimate)
    delay = find_delay(estimated, Signal.of(reference))
    return estimated.cut(delay, len(reference)).read(0, len(reference)), delay


def _bss(taps: int) -> Metric:
    """BSS Eval's SDR, from correlations that are summed block by block."""

    def score(estimate: Signal, reference: Signal, sample_rate: int) -> float | None:
        from scipy.linalg import toeplitz

        if reference.length < 2 * taps:
            return None
        own, cross = (
            correlation(x, reference, 0, taps) / (x.std * reference.std * reference.length)
            for x in (reference, estimate)
        )
        explained = cross @ np.linalg.solve(toeplitz(own) + 1e-13 * np.eye(taps), cross)
        margin = 10 ** (-_LIMIT_DB / 10)
        return float(10 * np.log10(max(explained, margin) / max(1 - explained, margin)))

    return score


def _pieces(
    estimate: Signal, reference: Signal, most: int
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    return zip(estimate.pieces(most), reference.pieces(most), strict=True)


def _pesq(estimate: Signal, reference: Signal, sample_rate: int) -> float | None:
    import pesq

    rate, band = (16000, "wb") if sample_rate >= 16000 else (8000, "nb")
    scores = []
    for pair in _pieces(estimate, reference, _PESQ_PIECE_S * sample_rate):
        estimated, clean = (soxr.resample(x, sample_rate, rate) for x in pair)
        if clean.std() < 1e-3 * reference.std:
            continue
        if not np.ptp(estimated):
            return None  # leaving lost speech out of the mean would reward losing it
        try:
            scores.append(pesq.pesq(rate, clean / clean.std(), estimated / estimated.std(), band))
        except pesq.PesqError:  # no utterance, or too short
            continue
    return float(np.mean(scores)) if scores else None


def _stoi(estimate: Signal, reference: Signal, sample_rate: int) -> float | None:
    from pystoi import stoi
    from pystoi.utils import remove_silent_frames

    if reference.length < 0.4 * sample_rate:
        return None
    most, hop = _PIECE_S * sample_rate, round(_STOI_FRAME_S * sample_rate / 2)
    peaks_db = [_loudest_frame_db(clean, hop) for clean in reference.pieces(most)]
    scores, weights = [], []
    for (estimated, clean), peak_db in zip(
        _pieces(estimate, reference, most), peaks_db, strict=True
    ):
        # A pause is judged by the whole reference, or a piece of nothing else would be scored.
        if (range_db := _STOI_RANGE_DB - (max(peaks_db) - peak_db)) < 1:
            continue
        clean, estimated = clean / reference.std, estimated / estimate.std
        if len(peaks_db) > 1:
            clean, estimated = remove_silent_frames(clean, estimated, range_db, 2 * hop, hop)
        if len(clean) < 0.4 * sample_rate:
            continue
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            score = stoi(clean, estimated, sample_rate)
            if score != 1e-5:  # its sign of too little speech
                scores.append(score)
                weights.append(len(clean))
    return float(np.average(scores, weights=weights)) if scores else None


def _loudest_frame_db(signal: np.ndarray, hop: int) -> float:
    frames = np.lib.stride_tricks.sliding_window_view(signal, 2 * hop)[::hop]
    energies = np.square(frames * np.hanning(2 * hop + 2)[1:-1]).sum(axis=1)
    return float(10 * np.log10(energies.max() + 1e-300))


def _dnsmos(estimate: Signal, reference: Signal, sample_rate: int) -> float | None:
    from speechmos import dnsmos

    scores = []
    for piece in estimate.pieces(_PIECE_S * sample_rate):
        # It hears the level, which the other scores ignore: give it −26 dBFS.
        audio = soxr.resample(piece, sample_rate, 16000) * (0.05 / estimate.std)
        audio /= max(np.abs(audio).max() / 0.99, 1)
        scores.append(dnsmos.run(audio, 16000)["ovrl_mos"])
    return float(np.mean(scores))


METRICS: dict[str, Metric] = {
    "si_sdr": _bss(1),
    "sdr": _bss(512),
    "pesq": _pesq,
    "stoi": _stoi,
    "dnsmos": _dnsmos,
}


def default_metrics() -> list[str]:
    """SI-SDR, SDR, STOI, and PESQ if it is installed."""
    return ["si_sdr", "sdr", *(["pesq"] if importlib.util.find_spec("pesq") else []), "stoi"]


def metric_names(metrics: Sequence[str] | None) -> Sequence[str]:
    """Those that were asked for, or the defaults. Refuses any that is unknown or not installed."""
    names = default_metrics() if metrics is None else metrics
    for name in names:
        if name not in METRICS:
            raise InputError(f"there is no metric {name!r}: choose from {', '.join(METRICS)}")
        if name in _EXTRAS:
            require_extra(_EXTRAS[name], name)
    return names


def evaluate(
    estimate: ArrayLike,
    reference: ArrayLike,
    sample_rate: int,
    *,
    metrics: Sequence[str] | None = None,
) -> dict[str, float | None]:
    """Align a mono `estimate` with its `reference`, and score it.

    Args:
        estimate: `(samples,)`, of any length, delay and level.
        reference: `(samples,)`.
        sample_rate: Of both.
        metrics: Any of `si_sdr`, `sdr` (in dB), `pesq`, `stoi` and `dnsmos`. Default:
            `default_metrics()`.

    Returns:
        Each score, or `None` where silence or shortness allows none; and the estimate's `delay_s`.
    """
    names = metric_names(metrics)
    signals = [as_audio(x, sample_rate) for x in (estimate, reference)]
    if any(x.shape[1] > 1 for x in signals):
        raise InputError("scores are for one channel: pass one column of each")
    estimated, clean = (Signal.of(x[:, 0]) for x in signals)
    return score_signals(estimated, clean, sample_rate, names)


def score_signals(
    estimated: Signal, clean: Signal, sample_rate: int, names: Sequence[str]
) -> dict[str, float | None]:
    """`evaluate`, on signals that may lie on the disk."""
    delay = find_delay(estimated, clean)
    estimated = estimated.cut(delay, clean.length)
    audible = estimated.std > 0 and clean.std > 0
    scores = {
        name: METRICS[name](estimated, clean, sample_rate) if audible else None for name in names
    }
    return scores | {"delay_s": delay / sample_rate}
