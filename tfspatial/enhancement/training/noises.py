"""Many more noises than the recordings hold, so that a network learns speech and not them."""

import numpy as np
from scipy import ndimage, signal

from tfspatial.enhancement.training import synthetic
from tfspatial.enhancement.training.rooms import RATE
from tfspatial.enhancement.training.scenes import SceneSource, piece
from tfspatial.enhancement.training.synthetic import equalised, unit_power, wander
from tfspatial.simulation.ranges import any_of, chance, gain, log_uniform, pick
from tfspatial.simulation.sounds import crop

type Random = np.random.Generator

_LAYERS, _LAYER_DB, _EQUALISER_DB, _FLOOR = ((1, 0.5), (2, 0.35), (3, 0.15)), (-12, 0), 4, 1e-4
_REVERSED, _KNOCKS = 1 / 3, (2, 200)
_EVENT_SPEED, _EVENTS, _EVENT_PART, _EVENT_FADE = (-0.6, 0.6), (1, 6), (0.05, 0.6), 0.05
_CROWD, _CROWD_GAIN, _CROWD_T60_S, _CROWD_SPEED = (6, 30), (0.4, 1), (0.2, 1.2), (-0.15, 0.15)
_TEXTURE_HOP, _TEXTURE_SCALES, _TEXTURE_NEPERS = 128, 3, (0, 1.1)
_TOP_HZ, _RING_HZ = 7000, (200, 2500)
# For struck things and for bubbles: the length in seconds, how many kinds, how many of each,
# their partials, their damping over the root of the frequency, and the rise of their pitch.
_RINGS = (
    (1 / 3, (1, 6), (1, 12), 6, (0.15, 3), 0.0),
    (1 / 12, (6, 20), (2, 300), 1, (1, 6), 0.12),
)
_STROKES_HZ, _STROKE_WANDER, _STROKE_S, _STROKE_DECAY, _STROKE_DB = (1, 70), 0.1, 0.05, (2, 40), 9
_CALLERS, _CALL_HZ, _CALL_SWEEP, _CALL_WIDTH_HZ = (1, 4), (700, 6500), 0.3, (10, 1200)
_BEAT_HZ, _TRILL_HZ, _CALL_THRESHOLD, _CALL_EDGE = (0.2, 6), (8, 90), (-1.2, 0.8), 8
_KEY_HZ, _BRIGHTNESS, _PLUCK_DECAY, _NOTES, _PLUCKS = (55, 330), (0.5, 2), (3, 12), 6, (2, 12)
_SCALE, _HARMONICS, _HARMONIC_DECAY = (0, 2, 4, 5, 7, 9, 12, 14, 16, 19, 24, 28), 10, 0.4


def varied_noise(
    samples: int, source: SceneSource, events: list[np.ndarray], rng: Random
) -> np.ndarray:
    """One to three kinds of noise together, at unit power."""
    kinds = (
        (lambda: source.sound(samples, rng)[:: -1 if chance(_REVERSED, rng) else 1], 0.4),
        (lambda: _events(samples, events, rng) if events else _texture(samples, rng), 0.2),
        (lambda: _texture(samples, rng), 0.11),
        (lambda: _crowd(samples, source, rng), 0.08),
        (lambda: _ringing(samples, rng), 0.08),
        (lambda: _machine(samples, rng), 0.04),
        (lambda: _calls(samples, rng), 0.04),
        (lambda: _music(samples, rng), 0.03),
        (lambda: synthetic.knocks(samples, int(log_uniform(_KNOCKS, rng)), rng), 0.02),
    )
    total = _FLOOR * rng.standard_normal(samples, "float32")
    for _ in range(pick(_LAYERS, rng)):
        total += unit_power(pick(kinds, rng)()) * gain(_LAYER_DB, rng)
    return equalised(total, _EQUALISER_DB, rng)


def _scattered(samples: int, count: int, sound: np.ndarray, rng: Random) -> np.ndarray:
    """`sound` at `count` random moments and levels."""
    moments = np.zeros(samples, "float32")
    moments[rng.integers(samples, size=count)] = rng.standard_normal(count) ** 3
    return signal.oaconvolve(moments, sound.astype("float32"))[:samples]


def _events(samples: int, events: list[np.ndarray], rng: Random) -> np.ndarray:
    """One recording in a loop, or parts of several here and there."""
    if chance(0.5, rng):
        return piece(any_of(events, rng), samples, _EVENT_SPEED, rng)
    sound = np.zeros(samples, "float32")
    for _ in range(rng.integers(*_EVENTS)):
        length = int(rng.uniform(*_EVENT_PART) * samples)
        part = piece(any_of(events, rng), length, _EVENT_SPEED, rng) * rng.random()
        start = rng.integers(samples - length)
        sound[start : start + length] += part * signal.windows.tukey(length, _EVENT_FADE)
    return sound


def _crowd(samples: int, source: SceneSource, rng: Random) -> np.ndarray:
    """People far off in a room, at unlike levels, with cutlery."""
    sound = np.zeros(samples, "float32")
    for _ in range(int(log_uniform(_CROWD, rng))):
        sound += crop(any_of(source.voices, rng), samples, rng) * rng.uniform(*_CROWD_GAIN)
    decay = 1e-3 ** (np.arange(RATE) / RATE / rng.uniform(*_CROWD_T60_S))
    sound = signal.oaconvolve(sound, (rng.standard_normal(RATE) * decay).astype("float32"), "same")
    clatter = unit_power(_ringing(samples, rng)) * rng.random() ** 3
    return piece(sound, samples, _CROWD_SPEED, rng) + clatter


def _texture(samples: int, rng: Random) -> np.ndarray:
    """Hiss whose level wanders over time and frequency, at any scale."""
    shape = _TEXTURE_HOP + 1, samples // _TEXTURE_HOP + 2
    level = np.zeros(shape, "float32")
    for _ in range(_TEXTURE_SCALES):
        knots = rng.standard_normal([round(log_uniform((1, n), rng)) for n in shape], "float32")
        zoomed = ndimage.zoom(knots, np.divide(shape, knots.shape), order=1, mode="nearest")
        level += zoomed * rng.uniform(*_TEXTURE_NEPERS)
    white = rng.standard_normal((*shape, 2), "float32").view("complex64")[..., 0]
    return signal.istft(white * np.exp(level))[1][:samples]


def _ringing(samples: int, rng: Random) -> np.ndarray:
    """Struck things, or bubbles, whose pitch rises: from a few to thousands."""
    length_s, kinds, counts, partials, dampings, most_rise = any_of(_RINGS, rng)
    time, sound = np.arange(int(length_s * RATE)) / RATE, np.zeros(samples, "float32")
    count, lowest_hz = round(log_uniform(counts, rng)), log_uniform(_RING_HZ, rng)
    for _ in range(rng.integers(*kinds)):
        hertz = lowest_hz * (_TOP_HZ / lowest_hz) ** rng.random((partials, 1))
        decay = np.sqrt(hertz) * log_uniform(dampings, rng) * time
        phase = 2 * np.pi * hertz * time * (1 + rng.uniform(0, most_rise) * decay)
        ring = rng.random(partials) @ (np.sin(phase) * np.exp(-decay))
        sound += _scattered(samples, count, ring, rng)
    return sound


def _machine(samples: int, rng: Random) -> np.ndarray:
    """Strokes that come regularly, from steps to an engine."""
    hertz = log_uniform(_STROKES_HZ, rng) * wander(samples, _STROKE_WANDER * rng.random(), rng)
    cycles, length = np.cumsum(hertz) / RATE, int(_STROKE_S * RATE)
    stroke = equalised(rng.standard_normal(length), _STROKE_DB, rng) * np.geomspace(1, 1e-3, length)
    alike = signal.oaconvolve(np.diff(np.floor(cycles), prepend=0), stroke)[:samples]
    envelope = np.exp(-(cycles % 1) * log_uniform(_STROKE_DECAY, rng))
    unlike = equalised(envelope * rng.standard_normal(samples), _STROKE_DB, rng)
    return unit_power(alike) * rng.random() + unlike * rng.random()


def _calls(samples: int, rng: Random) -> np.ndarray:
    """Birds, insects, beeps and sirens: tones that sweep and pulse."""
    time, sound = np.arange(samples) / RATE, np.zeros(samples)
    for _ in range(rng.integers(*_CALLERS)):
        beat, trill = (
            2 * np.pi * (log_uniform(span, rng) * time + rng.random())
            for span in (_BEAT_HZ, _TRILL_HZ)
        )
        hertz = log_uniform(_CALL_HZ, rng) * (1 + _CALL_SWEEP * rng.random() ** 3 * np.cos(beat))
        hertz += rng.standard_normal(samples) * log_uniform(_CALL_WIDTH_HZ, rng)
        level = np.clip(_CALL_EDGE * (np.sin(beat) - rng.uniform(*_CALL_THRESHOLD)), 0, 1)
        level *= rng.random() * (1 + rng.random() * np.sin(trill)) ** 2
        sound += level * np.sin(2 * np.pi * np.cumsum(hertz) / RATE)
    return sound


def _music(samples: int, rng: Random) -> np.ndarray:
    """Plucked notes of one scale, several at a time."""
    time, sound = np.arange(RATE) / RATE, np.zeros(samples, "float32")
    key_hz, decay = log_uniform(_KEY_HZ, rng), log_uniform(_PLUCK_DECAY, rng) * time
    brightness = rng.uniform(*_BRIGHTNESS)
    for step in rng.choice(_SCALE, _NOTES):
        pitch = key_hz * 2 ** (step / 12)
        order = np.arange(1, min(_HARMONICS, _TOP_HZ // pitch))[:, None]
        partials = np.sin(2 * np.pi * pitch * order * time) * np.exp(
            -decay * order**_HARMONIC_DECAY
        )
        note = np.sum(partials * rng.random(order.shape) / order**brightness, 0) * (1 - time)
        sound += _scattered(samples, int(rng.integers(*_PLUCKS)), note, rng)
    return sound
