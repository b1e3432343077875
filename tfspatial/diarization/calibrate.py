"""Fit the published method's calibration."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import brentq
from scipy.special import i0e, i1e

from tfspatial.core.errors import InputError
from tfspatial.core.turns import Turn
from tfspatial.diarization.calibration import Calibration, Fusion
from tfspatial.diarization.grid import RATE, activity_of, on_grid
from tfspatial.diarization.options import Delay, WPEOptions
from tfspatial.diarization.sections import SECTION
from tfspatial.diarization.windows import Windows, cosines
from tfspatial.simulation import simulate_meeting
from tfspatial.simulation.ranges import RoomRanges

Labelled = tuple[ArrayLike, int, Sequence[Turn]]
_READINGS: tuple[Delay, Delay] = ("phases", "peak")
_STEP_S = 0.1  # of the grid that turns are read on
_PURE_SHARE = 0.7  # of a window, that its one talker must fill
_MOST_WINDOWS = 300  # of a recording, which are all paired
_LEAST_PAIRS = 20  # of one talker, and of two
_ROOMS = RoomRanges(length_m=(4, 9), width_m=(4, 8), height_m=(2.6, 3.5), t60_s=(0.2, 0.6))
_MEETING_S, _TALKERS, _SNR_DB = 90, (2, 5), (10, 30)


def calibrate(recordings: Iterable[Labelled], options: WPEOptions | None = None) -> Calibration:
    """Fit the distributions and the LDA on `(audio, sample_rate, turns)` of seated talkers.

    It uses pairs of windows from one recording that do not overlap, and hold one talker each.
    """
    options = options or WPEOptions()
    pairs = [_pairs(on_grid(audio, rate), turns, options) for audio, rate, turns in recordings]
    same, a, *timings = np.concatenate([np.empty((4, 0)), *pairs], axis=1)
    classes = same > 0, same == 0
    if min(map(np.sum, classes)) < _LEAST_PAIRS:
        raise InputError("too few windows hold one talker: give minutes of at least two talkers")
    spreads = (float(np.sqrt(np.mean(a[chosen] ** 2))) for chosen in classes)
    fusions = (Fusion(_kappa(timing[classes[0]].mean())) for timing in timings)
    calibration = Calibration(next(spreads), next(spreads), *fusions)
    for reading, timing in zip(_READINGS, timings, strict=True):
        ratios = np.stack(calibration.ratios(a, timing, reading))
        means = [ratios[:, chosen].mean(axis=1) for chosen in classes]
        within = np.mean([np.cov(ratios[:, chosen]) for chosen in classes], axis=0)
        weights = np.linalg.pinv(within) @ (means[0] - means[1])
        bias = -weights @ (means[0] + means[1]) / 2
        fusion = Fusion(getattr(calibration, reading).kappa, *map(float, (*weights, bias)))
        calibration = replace(calibration, **{reading: fusion})  # type: ignore[arg-type]
    return calibration


def _pairs(audio: np.ndarray, turns: Sequence[Turn], options: WPEOptions) -> np.ndarray:
    """Rows: whether a pair is one talker's, its `a`, and its cosine by each reading."""
    starts = range(0, len(audio), SECTION)
    windows = Windows.joined(
        [Windows.of(audio[k : k + SECTION], options, k / RATE) for k in starts]
    )
    steps = round(options.window_s / _STEP_S)
    active = activity_of(turns, round(len(audio) / RATE / _STEP_S) + 2 * steps, _STEP_S)
    firsts = np.round(windows.centres_s / _STEP_S).astype(int) - steps // 2
    shares = np.array([active[max(k, 0) : k + steps].sum(axis=0) / steps for k in firsts])
    most = shares.max(axis=1, initial=0)
    pure = np.flatnonzero((most > _PURE_SHARE) & (shares.sum(axis=1) == most))
    if not len(pure):
        return np.empty((4, 0))
    pure = pure[:: -(-len(pure) // _MOST_WINDOWS)]
    windows, talker = windows[pure], shares[pure].argmax(axis=1)
    apart = windows.centres_s[:, None] - windows.centres_s >= options.window_s
    (a, phases), (_, peak) = (cosines(windows, windows, reading) for reading in _READINGS)
    same = np.broadcast_to(talker[:, None] == talker, a.shape)
    return np.stack([x[:, apart].ravel() for x in (same, a, phases, peak)])


def _kappa(mean_cosine: float) -> float:
    """The maximum-likelihood concentration of a von Mises distribution about zero."""
    target = np.clip(mean_cosine, 1e-6, 1 - 1e-6)
    return float(brentq(lambda kappa: i1e(kappa) / i0e(kappa) - target, 0, 1e7))


def simulated_meetings(
    voices: Sequence[np.ndarray], count: int = 40, *, seed: int = 0
) -> Iterator[Labelled]:
    """Meetings of 2 to 5 of `voices`, at 16 kHz, in random rooms: what `calibrate` takes."""
    rng = np.random.default_rng(seed)
    for _ in range(count):
        room, order = _ROOMS.draw(rng), rng.permutation(len(voices)).tolist()
        talkers = [voices[k] for k in order[: rng.integers(*_TALKERS, endpoint=True)]]
        snr_db = rng.uniform(*_SNR_DB)
        meeting = simulate_meeting(
            talkers, RATE, _MEETING_S, seed=rng, room=room, microphones=1, snr_db=snr_db
        )
        yield meeting.mixture, RATE, meeting.turns
