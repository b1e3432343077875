"""Devices that miss moments, glitch, or bring more channels than serve."""

import numpy as np
import pytest
import soundfile
from scipy.ndimage import maximum_filter1d, uniform_filter1d

import tfspatial
from tests.helpers import RATE, difference_db, enhance, level_db, span, stoi
from tfspatial import layers
from tfspatial.layers.channels.swing import Swing
from tfspatial.simulation import Room, simulate_scene


@pytest.fixture(scope="module")
def near_and_far(voices):
    dry = voices[2][: 10 * RATE] * (np.arange(10 * RATE) % (3 * RATE) < 2.4 * RATE)
    responses = Room(t60_s=0.6).impulse_responses([2, 2, 1], [[2.3, 2, 1], [0.5, 4.8, 1.4]], RATE)
    scene = simulate_scene(dry, RATE, responses=responses, snr_db=20, noise_spread_db=0)
    return scene.mixture, dry, enhance(scene.mixture)[0]


@pytest.mark.parametrize("gap_s", [(0, 0.1), (4, 4.1), (3.5, 5.2), (9.7, 10)])
def test_a_gap_in_the_best_microphone_costs_only_its_own_time(near_and_far, gap_s):
    audio, dry, whole = near_and_far
    audio, gap = audio.copy(), span(*gap_s)
    audio[gap, 0] = 0
    speech, notes = enhance(audio)
    assert notes == ""
    rest = [np.delete(x, gap) for x in (speech, whole, dry)]
    assert stoi(rest[0], rest[2]) > stoi(rest[1], rest[2]) - 0.02
    assert level_db(rest[0]) == pytest.approx(level_db(rest[1]), abs=1)
    if gap_s[0] in (3.5, 4):
        assert level_db(speech[gap]) > level_db(whole[gap]) - 10


@pytest.mark.parametrize("closed", [0, 0.002])
def test_a_gated_microphone_is_used(near_and_far, closed):
    audio, dry, whole = near_and_far
    near = audio[:, 0]
    is_open = maximum_filter1d(uniform_filter1d(near**2, 320) > 0.03 * near.var(), 2400)
    speech, notes = enhance(np.column_stack([near * np.where(is_open, 1, closed), audio[:, 1]]))
    assert notes == "" and not is_open.all()
    assert stoi(speech, dry) > stoi(whole, dry) - 0.03


def test_gaps_are_filled_with_what_was_there(rng):
    source = rng.standard_normal((2, 40000)).astype("float32")
    audio = np.stack([source, 0.5 * np.roll(source, 3, 1), -np.roll(source, -5, 1)], -1)
    broken = audio.copy()
    broken[0, 9100:11000, :2] = broken[0, 20000:21000, 2] = broken[1, 30050:31000, 1] = 0
    filled = layers.FillGaps()(broken).numpy()
    assert difference_db(filled[broken == 0], audio[broken == 0]) < -20
    np.testing.assert_array_equal(layers.FillGaps()(audio), audio)


@pytest.mark.parametrize(("size", "length", "count"), [(3, 1, 1), (3000, 1, 20), (-1e30, 40, 1)])
def test_wild_samples_change_little(scene, rng, size, length, count):
    audio = scene.mixture.copy()
    for start in rng.integers(len(audio) - length, size=count):
        audio[start : start + length, scene.best_microphone] = size
    speech, notes = enhance(audio)
    assert notes == ""
    assert difference_db(speech, enhance(scene.mixture)[0]) < -20


def test_speech_has_no_wild_samples(utterances):
    for utterance in utterances:
        for audio in (utterance[:, None], np.pad(utterance[8000:10400, None], ((RATE,), (0,)))):
            np.testing.assert_array_equal(Swing.of(audio, 256).tamed(audio, [0]), audio)


def test_of_many_channels_each_talkers_own_is_kept(voices, rng):
    first, second = (np.resize(voice, 8 * RATE) for voice in voices[:2])
    first[span(6, 8)] = second[span(0, 6)] = 0
    audio = np.outer(first, np.r_[1, np.full(39, 0.3), np.zeros(8)]) + rng.normal(
        0, 2e-3, (len(first), 48)
    )
    audio += np.outer(second, np.r_[np.zeros(40), np.full(5, 0.1), 1, 0.1, 0.1])
    speech, notes = enhance(audio)
    assert notes.startswith("of 48 channels, each block used about 32")
    for voice, part in ((first, span(0, 6)), (second, span(6, 8))):
        assert stoi(speech[part], voice[part]) > 0.9


def test_too_much_at_once_is_refused():
    with pytest.raises(tfspatial.InputError, match="pick up to 32"):
        tfspatial.enhance(np.zeros((999, 33)), 96000)


def test_a_preset_takes_the_raw_channels(tmp_path, cli, scene):
    raw = scene.mixture[: 3 * RATE]
    audio = np.column_stack([raw.mean(axis=1), raw, scene.dry[-3 * RATE :]])
    expected = enhance(raw)[0]
    np.testing.assert_array_equal(enhance(audio, array="respeaker-usb")[0], expected)
    soundfile.write(tmp_path / "usb.wav", audio, RATE, "FLOAT")
    cli("enhance", "usb.wav", "--array", "respeaker-usb", "-o", "out.wav")
    assert difference_db(soundfile.read(tmp_path / "out.wav")[0], expected) < -50
    refused = cli("enhance", "usb.wav", "--array", "matrix-voice", "-o", "no.wav", status=1)
    assert "8 microphones" in refused.stderr
