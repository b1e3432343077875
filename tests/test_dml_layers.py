"""The paper's three layers against its equations, written out as loops."""

import math

import numpy as np
import pytest
import tensorflow as tf
from scipy.stats import multivariate_t

from tests.helpers import complex_noise
from tfspatial.layers import MVDR, DMLLogLikelihood, NoisePSD, OnlineGEVD

BINS, FRAMES, MICS = 3, 14, 4
LIKELIHOODS = {"published": {}, "bounded": {"bounded": True}, "robust": {"robust": True}}


def student(whitened):
    """The log-density of a complex vector by Student's t with two real degrees of freedom."""
    parts = np.concatenate([whitened.real, whitened.imag])
    return multivariate_t(np.zeros(len(parts)), 0.5, df=2).logpdf(parts)


def oracle(y, psd, bounded=False, robust=False):
    """One bin: `y` is `(frames, mics)`. Returns h, ŝ and the log-likelihood."""
    inverse, r, h = np.diag(1 / psd), np.zeros((MICS, MICS)), np.ones(MICS)
    steering, speech, likelihood, snr = [], [], 0.0, 0.0
    for t, y_t in enumerate(y.astype(complex), 1):
        r = r + (np.outer(y_t, y_t.conj()) - r) / t
        h = r @ inverse @ h
        h = h / np.linalg.norm(h)
        s = h.conj() @ inverse @ y_t / (h.conj() @ inverse @ h)
        e = y_t - h * s
        likelihood -= np.log(psd).sum()
        if robust:  # the whitened frame along h and across it; the layer leaves out log Γ(P)
            basis = np.linalg.svd((h / np.sqrt(psd))[:, None])[0]
            parts = np.split(basis.conj().T @ (y_t / np.sqrt(psd)), [1])
            likelihood += sum(map(student, parts)) - math.lgamma(MICS)
        else:
            likelihood -= MICS * np.log(np.pi) + (e.conj() @ inverse @ e).real
        snr += abs(s) ** 2 * (h.conj() @ inverse @ h).real / len(y)
        steering.append(h)
        speech.append(s)
    return np.array(steering), np.array(speech), likelihood - bounded * len(y) * np.log(snr)


@pytest.fixture
def case(rng):
    talker = complex_noise(rng, BINS, 1, MICS) * complex_noise(rng, BINS, FRAMES, 1)
    return talker + complex_noise(rng, BINS, FRAMES, MICS), rng.uniform(0.3, 3, (BINS, MICS))


def run(y, psd, training=False, **kind):
    y, psd = tf.constant(y[None]), tf.cast(psd[None], tf.float32)
    steering = OnlineGEVD()([y, psd], training=training)
    speech = MVDR()([y, steering, psd])
    likelihood = DMLLogLikelihood(**kind).log_likelihood([y, steering, speech, psd])
    return steering[0], speech[0], FRAMES * likelihood[0]


@pytest.mark.parametrize("kind", LIKELIHOODS.values(), ids=LIKELIHOODS)
@pytest.mark.parametrize("training", [False, True])
def test_layers_equal_the_equations(case, kind, training):
    expected = zip(*(oracle(*one, **kind) for one in zip(*case, strict=True)), strict=True)
    for ours, theirs in zip(run(*case, training, **kind), expected, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("training", [False, True])
@pytest.mark.parametrize("objective", [*LIKELIHOODS, "steering"])
def test_gradient_equals_finite_differences(case, objective, training):
    y, psd = case
    variable, kind = tf.Variable(psd), LIKELIHOODS.get(objective, {})
    with tf.GradientTape() as tape:
        h, _, likelihood = run(y, tf.convert_to_tensor(variable), training, **kind)
        value = tf.reduce_sum(tf.math.real(h) if objective == "steering" else likelihood)

    def literal(f, psd):
        h, _, likelihood = oracle(y[f], psd, **kind)
        return h.real.sum() if objective == "steering" else likelihood

    steps = 1e-5 * np.eye(MICS)
    expected = [
        [(literal(f, psd[f] + d) - literal(f, psd[f] - d)) / 2e-5 for d in steps]
        for f in range(BINS)
    ]
    np.testing.assert_allclose(tape.gradient(value, variable), expected, rtol=2e-3, atol=2e-3)


def test_leading_silence_does_not_lose_the_steering(case):
    y, psd = case
    late = np.concatenate([np.zeros_like(y), y], axis=1)
    steering = OnlineGEVD()([late[None], psd[None].astype("float32")])[0, :, FRAMES:]
    overlap = np.abs(np.sum(np.conj(steering) * run(y, psd)[0], axis=-1))
    np.testing.assert_allclose(overlap, 1, atol=1e-4)


def test_mvdr_with_a_full_covariance_and_segments(rng):
    y, h = complex_noise(rng, 1, 2, 7, 3), complex_noise(rng, 1, 2, 2, 3)
    root = complex_noise(rng, 1, 2, 3, 6)
    noise = root @ root.conj().swapaxes(-1, -2)
    speech = MVDR(segment=4)([y, h, noise]).numpy()
    for f, t in np.ndindex(2, 7):
        w = np.linalg.solve(noise[0, f], h[0, f, t // 4])
        assert speech[0, f, t] == pytest.approx(
            np.vdot(w, y[0, f, t]) / np.vdot(w, h[0, f, t // 4]), 1e-3
        )


def test_psd_keeps_to_its_floor():
    layer = NoisePSD(start=[[2.0, 0.1]], floor=[[1.0, 0.5]])
    np.testing.assert_allclose(layer(np.zeros((1, 1, 5, 2), "complex64")), [[[2.0, 0.5]]], 1e-6)
