import numpy as np
import pytest
from nara_wpe.wpe import wpe_v8

from tests.helpers import complex_noise, difference_db, level_db
from tfspatial.layers import STFT, WPE


@pytest.mark.parametrize(
    ("mics", "taps", "delay", "iterations"), [(4, 10, 3, 3), (1, 6, 2, 1), (2, 5, 1, 2)]
)
def test_equals_nara_wpe(scene, mics, taps, delay, iterations):
    audio = scene.mixture[:, :mics] / scene.mixture[:, :mics].std(axis=0)
    spectrum = STFT()(audio[None]).numpy()[:, 20:400:19]
    expected = wpe_v8(spectrum[0].transpose(0, 2, 1).astype(complex), taps, delay, iterations)
    ours = WPE(taps, delay, iterations)(spectrum).numpy()[0].transpose(0, 2, 1)
    assert difference_db(np.abs(ours - expected) + np.abs(expected), np.abs(expected)) < -45


def test_each_group_and_batch_item_gets_its_own_filter(rng):
    dry = complex_noise(rng, 2, 3, 1200, 1)
    groups = np.array([np.arange(1200) // 600, np.arange(1200) // 300 % 2], "int32")
    reverberant = dry.copy()
    for t in range(2, 1200):
        reverberant[:, :, t] += (
            np.where(groups[:, t], 0.8, -0.8)[:, None, None] * reverberant[:, :, t - 2]
        )
    flat = reverberant[:1], np.ones((1, 3, 1200), "float32")
    np.testing.assert_array_equal(WPE(2, 2, 1)(flat), WPE(2, 2, 1)([*flat, 0 * groups[:1]]))
    restored = WPE(2, 2, 1)([reverberant, np.ones((2, 3, 1200), "float32"), groups]).numpy()
    assert level_db(np.abs(restored - dry)) < level_db(np.abs(dry)) - 20


def test_too_few_frames_leave_the_speech_alone(rng):
    spectrum = complex_noise(rng, 1, 5, 16, 4)
    np.testing.assert_array_equal(WPE(frames_per_weight=6)(spectrum), spectrum)


def test_a_dry_signal_is_left_alone(rng):
    spectrum = complex_noise(rng, 1, 64, 300, 4)
    change = np.abs(WPE(5, 2, 1, chance=1.5)(spectrum).numpy() - spectrum)
    assert change.max() < 1e-3
