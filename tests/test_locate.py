import numpy as np
import pytest
import soundfile
from scipy.signal import fftconvolve, lfilter

import tfspatial
from tests.helpers import RATE
from tfspatial import InputError
from tfspatial.core import geometry
from tfspatial.extraction.channel_order import checked_chunks
from tfspatial.extraction.source import ArrayRecording
from tfspatial.simulation import simulate_talk

SIX, FOUR = (tfspatial.load_array(name).positions_m for name in ("circle6", "circle4"))
PAIRS_SWAPPED = [1, 0, 3, 2, 5, 4]


def remarks(audio, positions):
    """Pass the audio through the check of its order, which must leave it as it is."""
    notes = tfspatial.Notes()
    recording = ArrayRecording.of_audio(audio, RATE, tfspatial.load_array(positions))
    passed = np.concatenate(list(checked_chunks(recording, notes)))
    np.testing.assert_array_equal(passed, audio.astype("float32"))
    return "\n".join(notes.lines)


@pytest.mark.parametrize("order", [PAIRS_SWAPPED, [0, 4, 2, 3, 1, 5]])
def test_another_order_is_refused_with_the_one_that_fits(talk, order):
    assert not remarks(talk.audio, SIX)
    with pytest.raises(InputError, match=f"--channels {','.join(map(str, np.argsort(order)))}"):
        remarks(talk.audio[:, order], SIX)


def test_the_order_shows_after_a_silence_and_beside_a_dead_channel(talk):
    audio = np.pad(talk.audio[:, PAIRS_SWAPPED] * [1, 1, 0, 1, -1, 1], ((31 * RATE, 0), (0, 0)))
    with pytest.raises(InputError, match="another order"):
        remarks(audio, SIX)


def test_extract_and_locate_refuse_it_in_the_files_own_numbers(tmp_path, talk):
    path, picked = tmp_path / "talk.wav", {"array": "circle6", "channels": range(1, 7)}
    soundfile.write(path, np.c_[talk.targets[0], talk.audio[:, PAIRS_SWAPPED]], RATE, "FLOAT")
    with pytest.raises(InputError, match="--channels 2,1,4,3,6,5"):
        tfspatial.locate_files(path, **picked)
    with pytest.raises(InputError, match="--channels 2,1,4,3,6,5"):
        tfspatial.extract_files(path, tmp_path / "out.wav", tfspatial.Region(40), **picked)
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("positions", [SIX, FOUR], ids=["six", "four"])
@pytest.mark.parametrize("seed", range(3))
def test_an_imperfect_array_is_never_refused(utterances, positions, seed):
    rng = np.random.default_rng(seed)
    built = 1.2 * positions + rng.normal(0, 0.003, positions.shape)
    place = rng.uniform(0, 360), rng.uniform(0.3, 2)
    audio = simulate_talk([utterances[seed][: 3 * RATE]], [place], built, seed=seed).audio
    audio = audio * rng.choice([-1, 0.4, 2], len(positions))
    assert not remarks(audio, positions)
    assert not remarks(np.c_[audio[:, :-1], audio[:, 1]], positions)
    audio[:, ::2] = np.roll(audio[:, ::2], 1, axis=0)  # one of two converters is a sample late
    assert "are in another order" not in remarks(audio, 1.2 * positions)


def test_a_measured_array_passes_in_its_own_order_only(data, utterances):
    folder = data.root / "rirs/r3vival"
    positions = tfspatial.load_array(folder / "microphones.tsv").positions_m
    for name in ("az030_d150", "az210_d300"):
        response = tfspatial.read_audio(folder / f"absorb_000/{name}.flac")[0]
        audio = fftconvolve(utterances[0][: 4 * RATE, None], response, axes=0)
        assert not remarks(audio, positions)
        with pytest.raises(InputError, match="another order"):
            remarks(audio[:, [6, 1, 2, 3, 4, 5, 0]], positions)


def test_a_talker_beside_a_louder_fan_and_a_dead_channel(utterances, rng):
    talker = simulate_talk([utterances[0][: 4 * RATE]], [(70, 1.6)]).audio
    fan = simulate_talk(
        [lfilter([1], [1, -0.7], rng.standard_normal(6 * RATE))], [(170, 1.6)]
    ).audio
    audio = fan * talker.std() / fan.std() * 10 ** (10 / 20)
    audio[RATE : 5 * RATE] += talker
    audio[:, 2], notes = 0, tfspatial.Notes()
    (found,) = tfspatial.locate(audio, RATE, array="circle6", reporter=notes)
    assert geometry.separation_deg(found.azimuth_deg, 70, None) < 10
    assert notes.lines == ["channel 2 is silent: left out"]
