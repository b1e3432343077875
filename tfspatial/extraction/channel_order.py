"""Whether the channels come in the order in which the geometry lists the microphones.

Wherever one sound prevails, the delays between the channels are a plane wave's. In another order
they are not. The fit leaves the wave's speed free, so a geometry that is too large, stretched or
turned costs nothing, and it refuses only if some other order explains what this one cannot.
"""

from collections.abc import Iterator
from itertools import combinations

import numpy as np
from scipy import fft

from tfspatial.core import geometry
from tfspatial.core.blocks import SampleQueue
from tfspatial.core.errors import InputError
from tfspatial.core.reporting import Reporter
from tfspatial.extraction.source import ArrayRecording

_BLOCK_S, _SEGMENT_S, _FRAME_S = 30, 0.5, 0.032
_BAND_HZ = 300, 7000
_LAG_S = 1 / 128000  # the correlations' resolution
_FEWEST, _ENOUGH = 3, 40  # segments in which one sound prevails
_LONGEST_S = 300  # of a recording that is searched for them
_CLOSURE = 0.02  # the share of the pairs' delays that one time for each channel may leave
_LEAST_DELAY = 0.3  # of a level wave's: what comes from above or broadside shows no order
_RIGHT, _DOUBTFUL, _WRONG = 0.06, 0.1, 0.15  # shares of the delays that a plane wave leaves
_CONTRAST = 8.0  # of the given order's share to the best one's
_SKEW_S = 35e-6  # the RMS that converters leave if half are a sample late at 16 kHz, and a little
_MOVE_COST = 0.001  # of a channel by one place, so that of equal fits the simplest is named
_STARTS = 24  # orders from which the search sets out


def checked_queue(recording: ArrayRecording, reporter: Reporter) -> SampleQueue:
    """`checked_chunks`, read ahead so that most bad samples are refused before TensorFlow loads."""
    queue = SampleQueue(checked_chunks(recording, reporter), len(recording.names))
    queue.peek(_BLOCK_S * recording.sample_rate)
    return queue


def checked_chunks(recording: ArrayRecording, reporter: Reporter) -> Iterator[np.ndarray]:
    """The recording's chunks. Raises `InputError` as soon as they show another order."""
    rate, positions = recording.sample_rate, recording.positions_m
    queue = SampleQueue(recording.chunks(reporter), len(positions))
    waves: dict[tuple[int, ...], list[np.ndarray]] = {}  # by the channels that were working
    doubt = ""
    while (
        sum(map(len, waves.values())) < _ENOUGH
        and queue.taken < _LONGEST_S * rate
        and len(block := queue.take(_BLOCK_S * rate))
    ):
        working, found = arrivals(block, rate, positions)
        known = waves.setdefault(tuple(working), [])
        known += found
        if found and len(known) >= _FEWEST:
            order, is_certain = better_order(np.array(known), working, positions)
            listed = ",".join(str(recording.channels[k]) for k in order)
            doubt = listed and (
                "in another order than the array's microphones: their delays fit the order "
                f"{listed}, or a turn or mirror image of it. Pass --channels {listed}, "
                "or mend the geometry"
            )
            if is_certain:
                raise InputError(f"the channels are {doubt}")
        yield block
    if doubt:
        reporter.note(f"the channels may be {doubt}")
    yield from queue.rest()


def arrivals(
    audio: np.ndarray, sample_rate: int, positions_m: np.ndarray
) -> tuple[list[int], list[np.ndarray]]:
    """The channels that work, and when sound reaches each of them wherever one sound prevails."""
    size, mics = round(_SEGMENT_S * sample_rate), audio.shape[1]
    reach_s = 1.5 * geometry.aperture_m(positions_m) / geometry.SPEED_OF_SOUND_M_S
    segments = [audio[at : at + size] for at in range(0, len(audio) - size + 1, size)]
    found = [_pair_delays(segment, sample_rate, reach_s) for segment in segments if segment.any()]
    if not found:
        return [], []
    delays, peaks = np.stack(found, axis=1)
    similarity = np.quantile(peaks, 0.75, axis=0)
    twins = np.tril((similarity > 0.97) & (np.median(np.abs(delays), axis=0) == 0), -1).any(axis=1)
    best = np.max(np.where(similarity > 0.97, 0, similarity), axis=1)
    working = np.flatnonzero((best > 0.5 * np.median(best)) & ~twins)
    if len(working) < 3:
        return [], []
    delays = delays[:, working][:, :, working]
    times = delays.mean(axis=2)
    left = np.sum((delays - times[:, :, None] + times[:, None]) ** 2, axis=(1, 2))
    width_s = np.linalg.norm(positions_m, 2) / np.sqrt(mics) / geometry.SPEED_OF_SOUND_M_S
    clear = left < _CLOSURE * np.sum(delays**2, axis=(1, 2))
    return working.tolist(), list(times[clear & (times.std(axis=1) > _LEAST_DELAY * width_s)])


def _pair_delays(audio: np.ndarray, sample_rate: int, reach_s: float) -> np.ndarray:
    """The lag and the height of each pair's GCC-PHAT peak, of either sign: `(2, mics, mics)`."""
    frame, mics = round(_FRAME_S * sample_rate), audio.shape[1]
    frames = np.lib.stride_tricks.sliding_window_view(audio, frame, axis=0)[:: frame // 4]
    low, high = (round(min(hertz, 0.45 * sample_rate) * _FRAME_S) for hertz in _BAND_HZ)
    spectra = fft.rfft(frames * np.hanning(frame).astype(np.float32))[..., low:high].T
    level = np.abs(spectra) + 1e-30  # (bins, mics, frames)
    # Onsets come before their reflections.
    power = np.mean((level / level.mean(axis=(0, 2), keepdims=True)) ** 2, axis=1, keepdims=True)
    onset = power[..., 3:] / (power[..., 3:] + 3 * power[..., :-3] + power.mean(2, keepdims=True))
    weighted = (spectra / level)[..., 3:] * onset**2
    cross = np.pad(weighted @ weighted.conj().mT, ((low, 0), (0, 0), (0, 0)))
    size, reach = round(_FRAME_S / _LAG_S), int(reach_s / _LAG_S) + 1
    lags, pairs = np.arange(-reach, reach + 1), np.triu_indices(mics, 1)
    correlation = np.abs(fft.irfft(cross[:, *pairs].T, size)[:, lags])
    found = np.zeros((2, mics, mics))
    found[0, *pairs] = lags[correlation.argmax(axis=1)] * _LAG_S
    found[1, *pairs] = correlation.max(axis=1) * size / 2 / np.sum(onset**4)
    return np.stack([found[0] - found[0].T, found[1] + found[1].T])


def better_order(
    times: np.ndarray, working: list[int], positions_m: np.ndarray
) -> tuple[list[int], bool]:
    """The channel for each microphone, if `times`, `(waves, working)`, call for another order.

    Also returns whether they are further off than those of an imperfect array can be.
    """
    given = np.arange(len(positions_m))
    waves = times / np.linalg.norm(times, axis=1, keepdims=True)

    def unexplained(places: np.ndarray) -> np.ndarray:
        """For `(orders, channels)` of microphones, the share that plane waves leave."""
        points = positions_m[places[:, working]]
        points = points - points.mean(axis=1, keepdims=True)
        axes, spread, _ = np.linalg.svd(points, full_matrices=False)
        left = 1 - np.sum((waves @ axes * (spread > 0.05 * spread[:, :1])[:, None]) ** 2, axis=2)
        return np.sort(left)[:, : len(waves) - len(waves) // 8].mean(axis=1)  # less a few strays

    def cost(places: np.ndarray) -> np.ndarray:
        return unexplained(places) + _MOVE_COST * np.abs(places - given).sum(axis=1)

    if (wrong := unexplained(given[None])[0]) < _DOUBTFUL:
        return [], False
    # A wave from any direction ranks the microphones, as the commonest one ranks the channels.
    looks = geometry.direction(np.arange(0, 360, 5)[:, None], [-40, 0, 40]).reshape(-1, 3)
    commonest = np.zeros(len(given))
    commonest[working] = waves[np.argmax(np.sum((waves @ waves.T) ** 2, axis=1))]
    starts = np.unique(np.argsort(looks @ positions_m.T)[:, commonest.argsort().argsort()], axis=0)
    swaps = np.tile(given, (len(pairs := list(combinations(given, 2))) + 1, 1))
    for swap, (one, other) in zip(swaps[1:], pairs, strict=True):
        swap[[one, other]] = other, one
    found = []
    for places in [given, *starts[np.argsort(cost(starts))[:_STARTS]]]:
        while step := np.argmin(cost(places[swaps])):
            places = places[swaps[step]]
        found.append(places)
    places = found[np.argmin(cost(np.array(found)))]
    if unexplained(places[None])[0] > min(_RIGHT, wrong / _CONTRAST):
        return [], False
    return np.argsort(places).tolist(), wrong > max(_WRONG, _SKEW_S**2 / np.mean(times**2))
