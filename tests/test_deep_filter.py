"""`DeepFilter`, and the layers that put it behind the beamformer."""

import numpy as np
import pytest
import soxr
from scipy import signal

import tfspatial
from tests.helpers import RATE, difference_db, enhance, level_db, pesq
from tfspatial import layers
from tfspatial.enhancement.training.filter_task import filter_model, loss
from tfspatial.layers import trained

TRANSFORM = signal.ShortTimeFFT(np.sin(np.pi * np.arange(512) / 512), 256, RATE, phase_shift=None)


def fixed_filter(numbers):
    """One whose network answers the same at every point."""
    layer = layers.DeepFilter((8, 8, 8))
    layer.build(None)
    kernel = layer.network.kernels["write"]
    kernel.assign(0 * kernel)
    layer.network.biases["write"].assign(np.tile(numbers, 4))
    return layer


def inputs_for(beam, removed=None):
    off_beam = np.zeros((1, -(-len(beam) // 256) + 1, 256), "float32")
    removed = 0 * beam if removed is None else removed
    return [beam[None], removed[None], off_beam, np.ones((1, 2), "float32")]


def test_it_applies_its_equation(rng):
    a, b, *taps, d = numbers = rng.standard_normal(11)
    beam, removed = rng.standard_normal((2, 4096), "float32")
    x, r = (TRANSFORM.stft(wave, 0, 17)[:256] for wave in (beam, removed))
    padded = np.pad(x, 1)
    around = padded[1:-1, :-2], padded[1:-1, 2:], padded[:-2, 1:-1], padded[2:, 1:-1]
    total = (1 + 1j * b) * x + np.tensordot(np.array(taps).view(complex), around, 1) + d * r
    expected = TRANSFORM.istft(np.pad(total, ((0, 1), (0, 0))) / (1 + np.exp(-a)), k1=4096)
    assert difference_db(fixed_filter(numbers)(inputs_for(beam, removed))[0], expected) < -80


@pytest.mark.parametrize("rate", [8000, 48000])
def test_a_filter_that_passes_all_leaves_the_beam_as_it_is(scene, rate):
    audio = soxr.resample(scene.mixture[:32000], RATE, rate)
    passing = filter_model(fixed_filter([30.0] + [0] * 10))
    speech, beam = (
        soxr.resample(enhance(audio, rate, **options)[0], rate, 7000)
        for options in ({"model": passing}, {"postfilter": False})
    )
    assert difference_db(speech * beam.std() / speech.std(), beam) < -35


def test_digital_silence_beside_the_sound_changes_little(scene):
    layer, beam = trained.load(layers.DeepFilter()), scene.mixture[:32768, 0]
    alone = np.asarray(layer(inputs_for(beam))[0])
    padded = np.asarray(layer(inputs_for(np.pad(beam, (0, 3 * 32768))))[0])
    assert difference_db(padded[:24000], alone[:24000]) < -30 and not padded[34000:].any()


def test_the_loss_is_least_at_the_target_whatever_the_level(scene):
    target, beam = scene.speech[:16000, 0], scene.mixture[:16000, 0]
    estimates = np.stack([target, (target + beam) / 2, beam, 0 * beam])
    waves = np.tile([target, beam], (4, 1, 1))
    losses = np.asarray(loss(waves, estimates))
    assert losses[0] < 0.005 and np.all(np.diff(losses) > 0)
    np.testing.assert_allclose(loss(1e3 * waves, 1e3 * estimates), losses, atol=1e-4)


def test_it_beats_the_light_filter_on_one_close_microphone(utterances, rng):
    dry = utterances[3][:96000]
    noisy = dry + signal.lfilter([1], [1, -0.8], rng.normal(0, 0.2 * dry.std(), len(dry)))
    deep, light = (enhance(noisy, postfilter=kind)[0] for kind in (True, "light"))
    assert pesq(deep, dry) > pesq(light, dry) > pesq(noisy, dry) + 0.3
    assert level_db(deep) == pytest.approx(level_db(dry), abs=1)


def test_an_unknown_postfilter_is_refused(cli):
    with pytest.raises(tfspatial.InputError, match='True, False or "light"'):
        tfspatial.enhance(np.zeros(99), RATE, postfilter="heavy")
    words = "enhance", "in.wav", "-o", "out.wav", "--light", "--no-postfilter"
    assert "drop it" in cli(*words, status=1).stderr
