import numpy as np

import tfspatial

RATE = 16000


def span(start_s, end_s):
    return slice(round(start_s * RATE), round(end_s * RATE))


def level_db(x):
    return 10 * np.log10(np.mean(np.square(x, dtype=np.float64)))


def difference_db(estimate, reference):
    """How far the difference lies below the reference."""
    return level_db(np.asarray(estimate) - reference + 1e-30) - level_db(reference)


def pesq(estimate, reference, rate=RATE):
    return tfspatial.evaluate(estimate, reference, rate, metrics=["pesq"])["pesq"]


def stoi(estimate, reference, rate=RATE):
    return tfspatial.evaluate(estimate, reference, rate, metrics=["stoi"])["stoi"]


def complex_noise(rng, *shape):
    return (rng.standard_normal(shape) + 1j * rng.standard_normal(shape)).astype(np.complex64)


def enhance(audio, rate=RATE, **options):
    """The speech, and the remarks as one text."""
    notes = tfspatial.Notes()
    return tfspatial.enhance(audio, rate, reporter=notes, **options), "\n".join(notes.lines)
