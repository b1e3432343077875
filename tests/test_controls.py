"""The output's loudness, and how much noise is left in it."""

import numpy as np
import pyloudnorm
import pytest
import soundfile
import soxr
import tensorflow as tf
from scipy.signal import resample

import tfspatial
from tests.helpers import RATE, difference_db, enhance, level_db
from tfspatial.enhancement import loudness


def true_peak_db(speech):
    return 20 * np.log10(np.abs(resample(np.pad(speech, 999), 8 * (len(speech) + 1998))).max())


def lufs(speech, rate=RATE):
    return pyloudnorm.Meter(rate, "DeMan").integrated_loudness(speech.astype(float))


@pytest.mark.parametrize("rate", [8000, 11025, 16000, 48000])
def test_both_meters_agree_with_pyloudnorm(voices, rate):
    speech = soxr.resample(voices[0][: 15 * RATE], RATE, rate) * np.geomspace(1, 0.01, 15 * rate)
    speech, expected = speech.astype("float32"), pytest.approx(lufs(speech, rate), abs=0.15)
    assert loudness.measured_lufs(np.array_split(speech, 7), rate) == expected
    assert float(loudness.graph_lufs(speech, rate)) == expected


@pytest.mark.parametrize(("target", "gain"), [(-23, 1), (-16, 1e-5), (-12, 100)])
def test_the_loudness_is_met_under_the_ceiling(meeting, target, gain):
    speech = enhance(gain * meeting.mixture[: 25 * RATE], loudness_lufs=target)[0]
    assert len(speech) == 25 * RATE
    assert lufs(speech) == pytest.approx(target, abs=0.2)
    assert true_peak_db(speech) < -1


def test_a_loudness_below_the_ceiling_is_one_gain(scene):
    plain, speech = enhance(scene.mixture)[0], enhance(scene.mixture, loudness_lufs=-35)[0]
    assert difference_db(speech, plain * speech.std() / plain.std()) < -80


@pytest.mark.parametrize("samples", [5, 3000, 20000])
def test_silence_and_scraps_have_a_finite_loudness(scene, samples):
    assert not enhance(np.zeros((samples, 2)), loudness_lufs=-16)[0].any()
    assert np.abs(enhance(scene.mixture[9000:][:samples], loudness_lufs=-16)[0]).max() < 0.9


@pytest.mark.parametrize("strength_db", [0, 6, 15])
def test_strength_is_how_far_noise_is_turned_down(dry_scene, strength_db):
    audio = np.concatenate([dry_scene.mixture, dry_scene.noise[: 3 * RATE]])
    speech, heard = enhance(audio, strength_db=strength_db)[0], audio[:, dry_scene.best_microphone]
    pause, talk = slice(-2 * RATE, None), slice(len(dry_scene.dry))
    assert strength_db - 1.5 < level_db(heard[pause]) - level_db(speech[pause]) < strength_db + 0.1
    assert level_db(speech[talk]) == pytest.approx(level_db(heard[talk]), abs=1)


@pytest.mark.parametrize(
    ("words", "options"),
    [
        ("--level even --strength 12", {"level": "even", "strength_db": 12}),
        ("--level off --loudness -16", {"level": "off", "loudness_lufs": -16}),
    ],
)
def test_the_command_and_the_export_equal_the_function(tmp_path, cli, meeting, words, options):
    audio = 0.5 * meeting.mixture[: 30 * RATE]
    expected = enhance(audio, **options)[0]
    soundfile.write(tmp_path / "in.wav", audio, RATE, "FLOAT")
    cli("enhance", "in.wav", "-o", "out.wav", *words.split())
    assert difference_db(soundfile.read(tmp_path / "out.wav")[0], expected) < -40
    cli("export", "enhancer", "-o", "model", *words.split())
    served = tf.saved_model.load(str(tmp_path / "model")).signatures["serving_default"]
    assert difference_db(served(audio=audio[None])["speech"][0], expected) < -40


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"level": "loud"}, "natural or even or off"),
        ({"loudness_lufs": 16}, "-16 for a podcast"),
        ({"loudness_lufs": float("nan")}, "LUFS"),
        ({"strength_db": -3}, "0 or more"),
        ({"method": "dml", "strength_db": 6}, "beamformer alone"),
    ],
)
def test_bad_controls_are_refused(options, message):
    with pytest.raises(tfspatial.InputError, match=message):
        tfspatial.enhance(np.zeros((999, 2)), RATE, **options)
