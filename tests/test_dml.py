import keras
import numpy as np
import pytest
import soundfile

import tfspatial
from tests.helpers import RATE, difference_db, enhance, level_db
from tfspatial import DMLOptions, baselines
from tfspatial.enhancement import dml
from tfspatial.simulation import add_noise


def psd_error_db(psd, scene):
    return 10 * np.log10(psd / dml.spectral_power(scene.noise, RATE).mean(axis=1))


def snr(scene, beamformer):
    return tfspatial.array_snr(beamformer, scene.speech, scene.noise)


def test_the_model_has_the_papers_parameters():
    assert [w.shape for w in tfspatial.build_dml(4).trainable_weights] == [(513, 4)]


def test_plain_model_fit_raises_the_likelihood(dry_scene):
    audio = dry_scene.mixture[:16000]
    model = tfspatial.build_dml(4, start=10 * tfspatial.percentile_psd(audio, RATE))
    model.compile("adam")
    history = tfspatial.PSDHistory()
    losses = model.fit(audio[None], epochs=3, verbose=0, callbacks=[history]).history["loss"]
    assert losses[2] < losses[1] < losses[0]
    assert history.psd_db.shape == (4, 4)
    assert np.all(history.psd_db[-1] < history.psd_db[0])


@pytest.mark.parametrize("xla_epochs", [1, 100])
def test_fit_dml_takes_the_steps_of_model_fit(dry_scene, monkeypatch, xla_epochs):
    monkeypatch.setattr(dml, "_XLA_EPOCHS", xla_epochs)
    audio = dry_scene.mixture[:8000]
    model = tfspatial.build_dml(4, start=tfspatial.percentile_psd(audio, RATE))
    model.compile(keras.optimizers.Adam(0.05), run_eagerly=True)
    model.fit(audio[None], epochs=3, verbose=0)
    fit = tfspatial.fit_dml(audio, RATE, DMLOptions(3, 0.05))
    np.testing.assert_allclose(fit.psd, model.get_layer("noise_psd").psd, rtol=1e-2)


def test_all_blocks_channels_and_rates_share_one_graph(meeting):
    dml._gradient.cache_clear()
    audio = meeting.mixture[: 20 * RATE, :3].copy()
    audio[12 * RATE :, 1] = 0
    assert "left out for" in enhance(audio, method="dml", epochs=1)[1]
    enhance(audio[:9000], 8000, method="dml")
    graph = dml._gradient(bounded=False, robust=False, xla=False)
    assert (dml._gradient.cache_info().misses, graph.experimental_get_tracing_count()) == (1, 1)


def test_default_travel_stays_near_known_noise_and_does_not_collapse(dry_scene):
    fit = tfspatial.fit_dml(dry_scene.mixture, RATE)
    assert psd_error_db(fit.psd, dry_scene)[1:-1].min() > -4
    reference = dry_scene.best_microphone
    ours = snr(dry_scene, baselines.gevd(dry_scene.mixture, RATE, fit.psd, reference=reference))
    known = snr(dry_scene, baselines.known_noise_gevd(dry_scene, reference=reference))
    assert ours > known - 0.52
    assert ours > dry_scene.snr_db.max() + 1
    assert ours > snr(dry_scene, baselines.naive_gevd(dry_scene, reference=reference))


def test_the_published_likelihood_collapses_when_let_loose(dry_scene):
    fit = tfspatial.fit_dml(dry_scene.mixture[:32000], RATE, DMLOptions(75, 0.2, floor_db=np.inf))
    assert np.median(psd_error_db(fit.psd, dry_scene).min(axis=1)) < -20


def test_the_bounded_likelihood_finds_the_true_psds_from_a_flat_start(dry_scene):
    fit = tfspatial.fit_dml(dry_scene.mixture, RATE, DMLOptions(start="flat", bounded=True))
    assert np.ptp(fit.psd_db[0]) < 1e-3
    assert np.median(np.abs(psd_error_db(fit.psd, dry_scene))) < 1


def test_the_robust_likelihood_nears_known_noise_from_a_flat_start(dry_scene):
    reference = dry_scene.best_microphone
    ours = baselines.dml(dry_scene, DMLOptions(start="flat", robust=True), reference=reference)
    known = baselines.known_noise_gevd(dry_scene, reference=reference)
    assert snr(dry_scene, ours) > snr(dry_scene, known) - 0.3


def test_learning_finds_the_noise_under_a_source_that_never_pauses(rng):
    source = rng.standard_normal(3 * RATE)
    scene = add_noise(source, np.outer(source, [1, -1, 0.7, 1.4]), RATE, snr_db=10)
    assert np.median(psd_error_db(tfspatial.percentile_psd(scene.mixture, RATE), scene)) > 8
    fit = tfspatial.fit_dml(scene.mixture, RATE, DMLOptions(bounded=True))
    assert np.median(np.abs(psd_error_db(fit.psd, scene))) < 1


def test_no_psd_falls_below_its_floor(dry_scene):
    audio = dry_scene.mixture[:8000]
    fit = tfspatial.fit_dml(audio, RATE, DMLOptions(5, 0.5, floor_db=3))
    fall_db = 10 * np.log10(tfspatial.percentile_psd(audio, RATE) / fit.psd)
    assert fall_db.max() == pytest.approx(3, abs=0.01)


def test_the_command_takes_the_fitting_options(tmp_path, cli, dry_scene):
    soundfile.write(tmp_path / "in.wav", audio := dry_scene.mixture[:8000], RATE, "FLOAT")
    cli("enhance", "in.wav", "-o", "out.wav", "--method", "dml", "--robust", "--epochs", 3)
    expected = enhance(audio, method="dml", robust=True, epochs=3)[0]
    assert difference_db(soundfile.read(tmp_path / "out.wav")[0], expected) < -80
    assert difference_db(enhance(audio, method="dml", epochs=3)[0], expected) > -40


def test_enhance_screens_channels_and_keeps_the_level(dry_scene):
    audio = 1e-4 * np.insert(dry_scene.mixture[:48000], 0, 0, axis=1)
    speech, notes = enhance(audio, method="dml", epochs=5)
    assert notes == "channel 0 is silent: left out"
    best = 1e-4 * dry_scene.speech[:48000, dry_scene.best_microphone]
    assert level_db(speech) == pytest.approx(level_db(best), abs=1)


@pytest.mark.parametrize("mics", [1, 2])
@pytest.mark.parametrize("robust", [False, True])
def test_silence_gives_silence(mics, robust):
    assert not enhance(np.zeros((4000, mics)), method="dml", epochs=2, robust=robust)[0].any()


@pytest.mark.parametrize(
    "options", [{"epochs": -1}, {"start": "zero"}, {"learning_rate": 0}, {"floor_db": -3}]
)
def test_bad_options_are_refused(options):
    with pytest.raises(tfspatial.InputError, match=next(iter(options))):
        DMLOptions(**options)
