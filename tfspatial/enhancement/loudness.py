"""Setting the integrated loudness (ITU-R BS.1770) under a true-peak ceiling.

FFmpeg measures the loudness. A SavedModel cannot call it, so there `graph_lufs` does.
"""

from collections.abc import Callable, Iterable

import av
import av.filter
import numpy as np
import tensorflow as tf

from tfspatial.layers.base import TINY, Tensor
from tfspatial.layers.chains.weighted.speech_level import decibels

CEILING = 10 ** (-1.5 / 20)  # the usual limit is -1 dBTP, and codecs overshoot
_OVERSAMPLING, _TAPS = 8, 32
_CELL_S, _RAMP_CELLS = 0.001, 8  # the limiter's gain has a value a cell, and ramps over twice 8
_STEP_S, _BLOCK_STEPS = 0.1, 4  # the standard's gating blocks
_SILENCE_LUFS, _GATE_LU = -70.0, -10.0  # and its gates
_OFFSET_LU = -0.691  # undoes its weighting at 1 kHz
_TOLERANCE_LU, _ROUNDS = 0.05, 8
_MOST_DRIVE_DB = 40.0  # a click in silence reaches no target, however hard it is limited
_LEAST_SLOPE = 0.15  # of loudness against gain, however hard the limiter works


def measured_lufs(chunks: Iterable[np.ndarray], sample_rate: int) -> float:
    """The loudness of a mono stream, by FFmpeg's `ebur128`. Silence has -70."""
    graph = av.filter.Graph()
    source = graph.add_abuffer(sample_rate=sample_rate, format="flt", layout="mono")
    meter = graph.add("ebur128", "metadata=1:framelog=quiet")
    graph.link_nodes(source, meter, graph.add("abuffersink")).configure()
    lufs, missing = _SILENCE_LUFS, round(_STEP_S * sample_rate) * _BLOCK_STEPS

    def measure(chunk: np.ndarray) -> None:
        nonlocal lufs
        frame = av.AudioFrame.from_ndarray(chunk[None], format="flt", layout="mono")
        frame.sample_rate = sample_rate
        graph.push(frame)
        while True:
            try:
                lufs = float(graph.pull().metadata.get("lavfi.r128.I", lufs))
            except av.BlockingIOError:
                return

    for chunk in chunks:
        measure(chunk)
        missing -= len(chunk)
    if missing > 0:
        measure(np.zeros(missing, np.float32))
    return lufs


def graph_lufs(speech: Tensor, sample_rate: int) -> Tensor:
    """`measured_lufs` of `(samples,)`, in TensorFlow's operations."""
    step = sample_rate // 10
    speech = tf.pad(speech, [[0, tf.maximum(_BLOCK_STEPS * step - tf.size(speech), 0)]])
    # Each step is filtered with the one before it, by which time the response has died away.
    frames = tf.signal.frame(tf.pad(speech, [[step, 0]]), 2 * step, step)
    weighted = tf.signal.irfft(tf.signal.rfft(frames) * _k_weighting(step, sample_rate), [2 * step])
    power = tf.reduce_mean(tf.square(weighted[:, step:]), 1)
    power = tf.reduce_mean(tf.signal.frame(power, _BLOCK_STEPS, 1), 1)
    lufs = decibels(power) + _OFFSET_LU

    def mean_above(gate: Tensor) -> Tensor:
        kept = tf.cast(lufs > tf.maximum(gate, _SILENCE_LUFS), tf.float32)
        return decibels(tf.reduce_sum(kept * power) / (tf.reduce_sum(kept) + TINY)) + _OFFSET_LU

    return tf.maximum(mean_above(mean_above(_SILENCE_LUFS) + _GATE_LU), _SILENCE_LUFS)


def _k_weighting(step: int, sample_rate: int) -> np.ndarray:
    """The standard's shelf and high-pass as analogue filters, under the bilinear transform."""
    warped = np.tan(np.pi * np.fft.rfftfreq(2 * step))
    shelf, cut = (1j * warped / np.tan(np.pi * hertz / sample_rate) for hertz in (1681.974, 38.135))
    lift, at_cut = 10 ** (3.99984 / 20), np.tan(np.pi * 38.135 / sample_rate)
    response = (lift * shelf**2 + lift**0.49967 * shelf / 0.70718 + 1) / (
        shelf**2 + shelf / 0.70718 + 1
    )
    response *= cut**2 / (cut**2 + cut / 0.50033 + 1) * (1 + at_cut / 0.50033 + at_cut**2)
    return response.astype("complex64")


class Limiter:
    """Turns down the milliseconds around each true peak that would pass the ceiling.

    Attributes:
        reach: How far in samples it looks to either side. Pieces must start at its multiples.
    """

    def __init__(self, sample_rate: int) -> None:
        self.cell = round(_CELL_S * sample_rate)
        self.reach = self.cell * (2 * _RAMP_CELLS + 3 + _TAPS // self.cell)
        time = (
            np.arange(_TAPS)[:, None] - (_TAPS // 2 - 1) - np.arange(_OVERSAMPLING) / _OVERSAMPLING
        )
        window = np.cos(np.pi * time / _TAPS) ** 2
        self.phases = (np.sinc(time) * window)[:, None].astype("float32")

    def __call__(self, speech: Tensor) -> Tensor:
        samples = tf.size(speech)
        padded = tf.pad(speech, [[0, -samples % self.cell]])[None, :, None]
        between = tf.reshape(
            tf.nn.conv1d(padded, self.phases, 1, "SAME"), [1, -1, self.cell * _OVERSAMPLING]
        )
        peak = tf.reduce_max(tf.abs(between), -1, keepdims=True)
        gain = CEILING / tf.maximum(tf.nn.max_pool1d(peak, 2 * _RAMP_CELLS + 3, 1, "SAME"), CEILING)
        gain = tf.nn.avg_pool1d(gain, 2 * _RAMP_CELLS + 1, 1, "SAME")[0]
        ramp = (tf.concat([gain[1:], gain[-1:]], 0) - gain) * (np.arange(self.cell) / self.cell)
        return speech * tf.reshape(gain + ramp, [-1])[:samples]


def settled_gain(lufs_at: Callable[[Tensor], Tensor], peak: Tensor, target_lufs: float) -> Tensor:
    """The gain at which the limited speech has the target loudness, by the secant method."""

    def improve(done: Tensor, gain_db: Tensor, error: Tensor, slope: Tensor) -> tuple[Tensor, ...]:
        step_db = error / slope
        gain_db = tf.minimum(gain_db + step_db, start_db + _MOST_DRIVE_DB)
        left = target_lufs - lufs_at(10 ** (gain_db / 20))
        slope = tf.clip_by_value((error - left) / step_db, _LEAST_SLOPE, 1.0)
        return done + 1, gain_db, left, slope

    # Half of the ceiling is clear of both the limiter and the gate of silence.
    start_db = tf.where(peak > 0, 2 * decibels(CEILING / 2 / (peak + TINY)), 0.0)
    start = lufs_at(10 ** (start_db / 20))
    error = tf.where(start > _SILENCE_LUFS, target_lufs - start, 0.0)
    _, gain_db, _, _ = tf.while_loop(
        lambda done, _, error, __: (done < _ROUNDS) & (tf.abs(error) > _TOLERANCE_LU),
        improve,
        (0, start_db, error, tf.ones([])),
    )
    return 10 ** (gain_db / 20)


def at_loudness(speech: Tensor, sample_rate: int, target_lufs: float) -> Tensor:
    """All of it in the graph, on `(samples,)`."""
    limit = Limiter(sample_rate)
    peak = tf.reduce_max(tf.abs(speech))
    gain = settled_gain(lambda x: graph_lufs(limit(x * speech), sample_rate), peak, target_lufs)
    return limit(gain * speech)
