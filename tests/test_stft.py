import keras
import numpy as np
import pytest
from scipy.signal import ShortTimeFFT, get_window

from tfspatial.layers import STFT, InverseSTFT


def test_equals_scipy(rng):
    audio = rng.standard_normal((1, 5120, 2)).astype("float32")
    oracle = ShortTimeFFT(np.sqrt(get_window("hann", 1024)), 512, 16000, phase_shift=None)
    expected = oracle.stft(audio[0].T, p0=0, p1=11).transpose(1, 2, 0)
    np.testing.assert_allclose(STFT()(audio)[0], expected, atol=1e-3)


@pytest.mark.parametrize("rate", [8000, 16000, 22050, 44100])
@pytest.mark.parametrize("overlap", [2, 4])
def test_round_trip_restores_every_sample(rng, rate, overlap):
    for samples in (1, 700, 4096, 4097):
        audio = rng.standard_normal((2, samples, 1)).astype("float32")
        spectrum = STFT(rate, overlap=overlap)(audio)
        restored = InverseSTFT(rate, overlap=overlap)([spectrum[..., 0], audio])
        np.testing.assert_allclose(restored, audio[..., 0], atol=1e-5)


def test_frames_are_durations():
    assert [STFT(rate).frame for rate in (8000, 16000, 48000)] == [512, 1024, 3072]


def test_a_window_with_a_parameter_is_stored(tmp_path):
    audio = keras.Input((None, 1))
    keras.Model(audio, STFT(window=("tukey", 0.5))(audio)).save(tmp_path / "a.keras")
    loaded = keras.saving.load_model(tmp_path / "a.keras").layers[1]
    np.testing.assert_array_equal(loaded.window, STFT(window=("tukey", 0.5)).window)
