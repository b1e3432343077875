import keras
import numpy as np
import pytest

from tests.helpers import complex_noise
from tfspatial import layers
from tfspatial.layers import algebra
from tfspatial.layers.beamforming.gevd import principal_vector


@pytest.mark.parametrize("name", layers.__all__)
def test_every_layer_is_registered_and_round_trips(name):
    layer = keras.saving.get_registered_object(f"tfspatial>{name}")()
    restored = keras.saving.deserialize_keras_object(keras.saving.serialize_keras_object(layer))
    assert type(restored) is getattr(layers, name)
    assert restored.get_config() == layer.get_config()


def test_real_valued_products_equal_the_complex_ones(rng):
    y, m = complex_noise(rng, 2, 3, 9, 4), complex_noise(rng, 2, 3, 4, 5)
    w = rng.random((2, 3, 9), "float32")
    expected = np.einsum("bft,bftp,bftq->bfpq", w, y, y.conj())
    np.testing.assert_allclose(algebra.weighted_covariance(y, w), expected, atol=1e-4)
    np.testing.assert_allclose(algebra.apply_weights(y, m), y @ m.conj(), atol=1e-4)


def test_principal_vector_equals_eigh(rng):
    y = complex_noise(rng, 6, 4, 20) + 2 * complex_noise(rng, 6, 4, 1) * complex_noise(
        rng, 6, 1, 20
    )
    covariance = y @ y.conj().swapaxes(1, 2)
    overlap = np.sum(
        np.linalg.eigh(covariance)[1][..., -1].conj() * principal_vector(covariance), -1
    )
    np.testing.assert_allclose(np.abs(overlap), 1, atol=1e-3)


def test_weighted_noise_finds_a_correlated_noise_under_sparse_speech(rng):
    mixing = complex_noise(rng, 3, 3) / 2 + np.eye(3)
    noise = complex_noise(rng, 1, 40, 900, 3) @ mixing.T
    talking = np.arange(900)[:, None] // 30 % 3 == 0
    speech = 10 * complex_noise(rng, 1, 40, 900, 1) * talking * complex_noise(rng, 1, 40, 1, 3)
    estimate = layers.WeightedNoise()((noise + speech).astype("complex64")).numpy()[0]
    truth = 2 * mixing @ mixing.conj().T
    assert np.linalg.norm(estimate.mean(axis=0) - truth) < 0.1 * np.linalg.norm(truth)


def test_tracking_gives_each_talker_their_own_steering(rng):
    places = complex_noise(rng, 1, 257, 2, 4)
    talker = np.arange(192) // 48 % 2
    spectrum = 5 * complex_noise(rng, 1, 257, 192, 1) * places[:, :, talker] + complex_noise(
        rng, 1, 257, 192, 4
    )
    noise = np.tile(2 * np.eye(4, dtype="complex64"), (1, 257, 1, 1))
    inputs = [spectrum, noise, np.ones((1, 257, 192), "float32")]
    affinity = layers.PlaceAffinity()(inputs)
    np.testing.assert_allclose(affinity[0], talker[::8, None] == talker[::8], atol=0.01)
    np.testing.assert_array_equal(layers.PlaceGroups(8)([affinity, spectrum])[0], talker)
    h, truth = layers.TrackingGEVD()([*inputs, affinity])[0].numpy(), places[:, :, talker[::8]]
    cosine = (
        np.abs(np.sum(h.conj() * truth, -1))
        / np.linalg.norm(h, axis=-1)
        / np.linalg.norm(truth, axis=-1)
    )
    assert cosine.min() > 0.99


def test_the_reference_follows_a_lasting_change_but_not_a_blip():
    gains = np.ones((30, 2))
    gains[:15, 0] = gains[15:, 1] = 2
    gains[5] = 1, 2
    steering = np.tile(gains.astype("complex64"), (1, 513, 1, 1))
    noise = np.tile(np.eye(2, dtype="complex64"), (1, 513, 1, 1))
    choice = layers.ReferenceChoice()(
        [steering, np.full((1, 513, 30), 20, "float32"), noise, np.zeros((1, 2), "float32")]
    )
    assert np.argmax(choice[0], -1).tolist() == [0] * 15 + [1] * 15
