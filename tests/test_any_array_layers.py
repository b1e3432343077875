import gzip
from pathlib import Path

import fast_bss_eval.numpy as bss
import numpy as np

import tfspatial
from tests.helpers import complex_noise, difference_db
from tfspatial import layers
from tfspatial.core import geometry
from tfspatial.layers import planar
from tfspatial.layers.beamforming import sound_fields
from tfspatial.layers.chains.any_array import steering


def from_planes(planes):
    real, imag = np.split(np.asarray(planes), 2, axis=2)
    return (real + 1j * imag).swapaxes(2, 3)


def test_the_wiener_fit_is_weighted_least_squares_over_past_frames(rng):
    observed, estimate = complex_noise(rng, 1, 2, 40, 3), complex_noise(rng, 1, 2, 40, 1)
    stacked = layers.StackFrames((0, 2))(planar.to_planes(observed))
    fit = layers.WienerFit(0)([stacked, *map(planar.to_planes, (observed[..., :1], estimate))])
    for y, s, found in zip(observed[0], estimate[0], from_planes(fit)[0], strict=True):
        rows = np.hstack([y, np.pad(y, ((2, 0), (0, 0)))[:-2]])
        root = (np.abs(s) ** 2 + 0.1 * np.abs(y[:, :1]) ** 2 + 0.02) ** -0.25
        np.testing.assert_allclose(
            found, rows @ np.linalg.lstsq(root * rows, root * s)[0], atol=1e-4
        )


def test_a_wave_from_the_look_fits_it_wholly_and_passes_unchanged(rng):
    array = rng.uniform(-0.05, 0.05, (5, 3)).astype("float32")
    paths = np.linalg.norm(array.mean(axis=0) + 0.8 * geometry.direction(70, 20) - array, axis=1)
    wave = np.exp(-2j * np.pi * 15.625 * np.arange(512)[:, None, None] * paths / 343)
    observed = (complex_noise(rng, 1, 512, 3, 1) * wave).astype("complex64")
    looks = np.radians(np.float32([[70, 200]])), np.radians(np.float32([20, 0]))
    per_metre = sound_fields.wavenumbers(512, 15.625)
    vectors = steering.near_field(array[None], *looks, np.float32([[0.8]]), per_metre)
    inverse = np.linalg.inv(sound_fields.diffuse_coherence(array[None], per_metre, 0.01)).astype(
        "complex64"
    )
    powers, whole, beam = steering.beams(planar.to_planes(observed), inverse, vectors)
    np.testing.assert_allclose(powers[:, :, :1] / whole, 1, atol=1e-3)
    assert np.mean(powers[:, :, 1:] / whole) < 0.3
    np.testing.assert_allclose(from_planes(beam), observed[..., :1], atol=1e-3)


def test_matching_undoes_gains_and_polarity(rng):
    same = np.tile(complex_noise(rng, 1, 513, 20, 1), 3)
    planes, scale = layers.MatchChannels()(same * np.float32([1e-3, -2e-3, 5e-5]))
    np.testing.assert_allclose(1e3 * from_planes(planes * scale), same[:, :512], atol=2e-3)


def test_the_losses(rng):
    target = rng.standard_normal((3, 4000), "float32")
    estimate = 0.5 * target + 0.2 * rng.standard_normal((3, 4000), "float32")
    expected = [bss.si_sdr(t[None], e[None])[0] for t, e in zip(target, estimate, strict=True)]
    np.testing.assert_allclose(tfspatial.si_sdr(target, estimate), expected, atol=1e-3)
    np.testing.assert_allclose(tfspatial.snr_loss(target, 0.5 * target), -6.0, atol=0.01)
    silent = [float(tfspatial.snr_loss(0 * target[0], gain * target[0])) for gain in (0, 0.01, 1)]
    assert 0 == silent[0] < silent[1] < silent[2] < 30


def test_a_stored_any_array_model_opens_whole(tmp_path):
    """The file and its output were stored by version 0.1, and must never be written again."""
    stored, path = Path(__file__).parent / "stored", tmp_path / "model.keras"
    path.write_bytes(gzip.decompress((stored / "any-array-0.1.keras.gz").read_bytes()))
    with np.load(stored / "any-array-0.1.npz") as arrays:
        inputs = dict(arrays)
    expected = inputs.pop("speech")
    assert difference_db(tfspatial.load_extractor(path)(inputs), expected) < -50
