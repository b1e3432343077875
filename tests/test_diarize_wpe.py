"""The published method."""

from dataclasses import replace

import numpy as np
import pytest
from nara_wpe.wpe import build_y_tilde, get_filter_matrix_v7, get_power_inverse
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform
from scipy.stats import norm, vonmises

import tfspatial
from tests.helpers import RATE, complex_noise
from tfspatial import Calibration
from tfspatial.diarization.clustering import cluster
from tfspatial.diarization.windows import Windows, compare
from tfspatial.layers import STFT, WindowFilters
from tfspatial.simulation import simulate_meeting


@pytest.fixture(scope="module")
def long_turns(voices):
    return simulate_meeting(voices, RATE, 90, seed=1, microphones=1, turn_s=(8, 12), snr_db=25)


def test_a_windows_filter_equals_nara_wpe(scene):
    spectrum = STFT(frame_s=0.016, window="hann")(scene.mixture[None, :, :1]).numpy()[:, 5:100:9]
    filters = WindowFilters(iterations=1)(spectrum)[0].numpy()[0]
    inside = slice(4 * 62, 12 * 62)  # the window about shift 7
    for ours, y in zip(filters[:, 7], spectrum[0].transpose(0, 2, 1).astype(complex), strict=True):
        past = build_y_tilde(y, 10, 3)[:, inside]
        expected = get_filter_matrix_v7(y[:, inside], past, get_power_inverse(y[:, inside]))
        np.testing.assert_allclose(ours, expected[:, 0], atol=2e-3)


@pytest.mark.parametrize("window", [1, 7, 40])
def test_each_window_sums_its_own_shifts(rng, window):
    spectrum = complex_noise(rng, 1, 2, 12 * 50, 1)
    power = WindowFilters(12, window, iterations=1)(spectrum)[1].numpy()[0]
    for ours, each in zip(power, (abs(spectrum) ** 2).reshape(2, 50, 12).mean(-1), strict=True):
        expected = np.convolve(each, np.ones(window) / window)[window // 2 :][:50]
        np.testing.assert_allclose(ours, expected, rtol=1e-5)


def test_a_long_recording_is_refused_before_any_work(monkeypatch):
    monkeypatch.setattr("tfspatial.diarization.sections.sections", None)
    with pytest.raises(tfspatial.InputError, match="16000 windows, 26:40"):
        tfspatial.diarize(np.zeros(1700 * 4000, "float32"), 4000, method="wpe", shift_s=0.1)
    options = tfspatial.DiarizeOptions(method="wpe")
    options.check_length(9000, [(0, 100), (8000, 1e6)])
    replace(options, wpe=tfspatial.WPEOptions(piece_s=60)).check_length(9000)


def test_the_comparison_equals_the_equations(rng):
    filters, power = complex_noise(rng, 3, 1, 129, 10), rng.random((3, 1, 129), "float32")
    filters[2] = filters[0] * np.exp(2j * np.pi * np.arange(129) * 5 / 256)[:, None]
    windows = Windows(filters, power, np.arange(3.0))
    (a, phases), (_, peaks) = (compare(windows, windows, reading) for reading in ("phases", "peak"))
    for i, j in np.ndindex(3, 3):
        weights = np.sqrt(power[i, 0] * power[j, 0])
        weights /= weights.sum()
        g1, g2 = filters[i, 0], filters[j, 0]
        assert a[0, i, j] == pytest.approx(weights @ np.log(abs(g1) / abs(g2)).mean(1), abs=1e-5)
        assert phases[0, i, j] == pytest.approx(
            weights @ np.cos(np.angle(np.sum(g1 * g2.conj(), 1))), abs=1e-5
        )
    assert peaks[0, 0, 2] == 5 and peaks[0, 2, 0] == -5 and peaks[0, 1, 1] == 0


def test_the_ratios_are_those_of_the_distributions():
    fitted = Calibration.load()
    magnitude, delay = fitted.ratios(np.array(0.2), np.cos(0.7), "peak")
    same, different = (
        norm.logpdf(0.2, scale=s) for s in (fitted.spread_same, fitted.spread_different)
    )
    assert magnitude == pytest.approx(same - different)
    assert delay == pytest.approx(vonmises.logpdf(0.7, fitted.peak.kappa) + np.log(2 * np.pi))


@pytest.mark.parametrize("seed", range(5))
def test_clustering_equals_scipys_average_linkage(seed):
    odds = squareform(np.random.default_rng(seed).normal(-0.5, 2, 40 * 39 // 2))
    tree = linkage(20 - squareform(odds), "average")
    for count, expected in (
        (4, fcluster(tree, 4, "maxclust")),
        (None, fcluster(tree, 20, "distance")),
    ):
        labels = cluster(odds, np.ones(40), count)
        np.testing.assert_array_equal(labels[:, None] == labels, expected[:, None] == expected)


def test_it_finds_seated_talkers(long_turns):
    turns = tfspatial.diarize(long_turns.mixture, RATE, method="wpe", num_speakers=3)
    assert tfspatial.diarization_error(turns, long_turns.turns)["confusion"] < 9


def test_no_label_spans_two_pieces(long_turns):
    turns = tfspatial.diarize(long_turns.mixture, RATE, method="wpe", piece_s=30, num_speakers=1)
    pieces = {(turn.speaker, (turn.start + turn.end) // 60) for turn in turns}
    assert pieces == {("talker1", 0), ("talker2", 1), ("talker3", 2)}


def test_two_clips_are_scored_by_place(long_turns):
    clips = [
        (t.speaker, long_turns.mixture[round((t.start + 1) * RATE) :][: 4 * RATE])
        for t in long_turns.turns[:6]
    ]
    verdicts = [
        tfspatial.same_place(a, b, RATE).same == (first == second)
        for k, (first, a) in enumerate(clips)
        for second, b in clips[:k]
    ]
    assert sum(verdicts) >= 13
    # Over all the clips, since rounding alone moves one clip's magnitude by up to 1e-3.
    quieter = [tfspatial.same_place(clip, 0.1 * clip, RATE)[1:] for _, clip in clips]
    assert np.abs(quieter).mean(axis=0) == pytest.approx((0, 0), abs=1e-3)


def test_a_calibration_is_fitted_saved_and_used(tmp_path, long_turns):
    fitted = tfspatial.calibrate([(long_turns.mixture, RATE, long_turns.turns)])
    fitted.save(tmp_path / "room.json")
    assert Calibration.load(tmp_path / "room.json") == fitted
    turns = tfspatial.diarize(long_turns.mixture, RATE, method="wpe", calibration=fitted)
    assert tfspatial.diarization_error(turns, long_turns.turns)["confusion"] < 15
    with pytest.raises(tfspatial.InputError, match="two talkers"):
        tfspatial.calibrate([(long_turns.mixture, RATE, long_turns.turns[:1])])
    (tmp_path / "room.json").write_text("{}")
    with pytest.raises(tfspatial.InputError, match="no calibration"):
        Calibration.load(tmp_path / "room.json")
