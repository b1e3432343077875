"""Fit the published method's calibration: `python -m tfspatial.diarization.calibrate SPEECH`."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import typer
from numpy.typing import ArrayLike
from scipy.optimize import brentq
from scipy.special import i0e, i1e

from tfspatial.core.errors import InputError
from tfspatial.core.turns import Turn
from tfspatial.diarization.calibration import SHIPPED, Calibration, Fusion
from tfspatial.diarization.grid import RATE, activity_of, on_grid
from tfspatial.diarization.options import Delay, WPEOptions
from tfspatial.diarization.sections import SECTION
from tfspatial.diarization.windows import Windows, cosines
from tfspatial.simulation import Room, read_voices, simulate_meeting

Labelled = tuple[ArrayLike, int, Sequence[Turn]]
_READINGS: tuple[Delay, Delay] = ("phases", "peak")
_STEP_S = 0.1


def calibrate(recordings: Iterable[Labelled], options: WPEOptions | None = None) -> Calibration:
    """Fit the distributions and the LDA on `(audio, sample_rate, turns)` of seated talkers.

    It uses pairs of windows from one recording that do not overlap, and hold one talker each.
    """
    options = options or WPEOptions()
    pairs = [_pairs(on_grid(audio, rate), turns, options) for audio, rate, turns in recordings]
    same, a, *timings = np.concatenate([np.empty((4, 0)), *pairs], axis=1)
    classes = same > 0, same == 0
    if min(map(np.sum, classes)) < 20:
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
    pure = np.flatnonzero((most > 0.7) & (shares.sum(axis=1) == most))
    if not len(pure):
        return np.empty((4, 0))
    pure = pure[:: -(-len(pure) // 300)]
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
        room = Room(
            (rng.uniform(4, 9), rng.uniform(4, 8), rng.uniform(2.6, 3.5)), rng.uniform(0.2, 0.6)
        )
        talkers = [voices[k] for k in rng.permutation(len(voices))[: rng.integers(2, 6)].tolist()]
        meeting = simulate_meeting(
            talkers, RATE, 90, seed=rng, room=room, microphones=1, snr_db=rng.uniform(10, 30)
        )
        yield meeting.mixture, RATE, meeting.turns


def main(speech: Path, output: Path = SHIPPED) -> None:
    """SPEECH has a folder for each speaker; those with 35 s or more are used."""
    voices = [voice for voice in read_voices(speech, RATE) if len(voice) >= 35 * RATE]
    calibrate(simulated_meetings(voices)).save(output)


if __name__ == "__main__":
    typer.run(main)
