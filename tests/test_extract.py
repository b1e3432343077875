import numpy as np
import pytest
import soundfile
import soxr

import tfspatial
from benchmarks.extraction import improvement, measured_clips, si_sdr
from tests.helpers import RATE, difference_db, level_db
from tfspatial import InputError, simulation
from tfspatial.core import geometry
from tfspatial.simulation.arrays import random_array

SIX = tfspatial.load_array("circle6").positions_m


def extract(audio, rate=RATE, **options):
    """The speech, and the remarks as one text."""
    notes, options = tfspatial.Notes(), {"array": SIX, "azimuth_deg": 40} | options
    return tfspatial.extract(audio, rate, reporter=notes, **options), "\n".join(notes.lines)


@pytest.fixture(scope="module")
def plain(talk):
    return extract(talk.audio)[0]


@pytest.mark.parametrize(
    ("talker", "azimuth", "distance"), [(0, 40, 1.5), (1, 200, 1), (1, 205, None)]
)
def test_it_follows_the_cue_at_the_talkers_level(talk, talker, azimuth, distance):
    speech, notes = extract(talk.audio, azimuth_deg=azimuth, distance_m=distance)
    assert si_sdr(speech, talk.targets[talker]) > 9 and not notes
    assert level_db(speech) == pytest.approx(level_db(talk.targets[talker]), abs=1)


def test_an_empty_region_is_silent_and_names_the_nearest_talker(talk):
    speech, notes = extract(talk.audio, azimuth_deg=100)
    assert level_db(speech) < level_db(talk.audio) - 25
    assert notes.startswith("no speech at 100°: the nearest direction that has some is ")
    assert int(notes.split()[-1][:-1]) == pytest.approx(40, abs=3)


def test_a_lone_talker_is_not_harmed(utterances):
    alone = simulation.simulate_talk([utterances[2][:64000]], [(40, 1)], snr_db=40)
    assert si_sdr(extract(alone.audio)[0], alone.targets[0]) > si_sdr(
        alone.audio[:, 0], alone.targets[0]
    )


@pytest.mark.parametrize(
    ("true_m", "cue_m", "t60_s"), [(3, 3, 0.03), (0.6, 3.5, 0.3), (3, 0.5, 0.5)]
)
def test_distance_alone_never_silences_a_lone_talker(utterances, true_m, cue_m, t60_s):
    room = simulation.Room((8, 9, 3), t60_s, engine="rays")
    alone = simulation.simulate_talk([utterances[3][:64000]], [(40, true_m)], room=room, snr_db=50)
    assert level_db(extract(alone.audio, distance_m=cue_m)[0]) > level_db(alone.targets[0]) - 1.5


@pytest.mark.parametrize("mics", range(2, 9))
def test_a_far_talker_in_a_room_without_echoes_keeps_every_word(utterances, mics):
    array = random_array(mics, np.random.default_rng(mics))
    room = simulation.Room((8, 9, 3), 0.02, engine="rays")
    alone = simulation.simulate_talk([utterances[mics][:64000]], [(40, 3)], array, room=room)
    speech = extract(alone.audio, array=array, distance_m=3)[0]
    assert si_sdr(speech, alone.targets[0]) > si_sdr(alone.audio[:, 0], alone.targets[0])


def test_half_a_second_keeps_its_speech(talk):
    part, target = talk.audio[16000:24000], talk.targets[0][16000:24000]
    speech = extract(part)[0]
    assert si_sdr(speech, target) > si_sdr(part[:, 0], target) + 3
    assert level_db(speech) > level_db(target) - 2


def test_the_level_an_offset_and_the_frame_of_reference_do_not_matter(talk, plain):
    assert difference_db(1e5 * extract(1e-5 * talk.audio)[0], plain) < -50
    assert difference_db(extract(talk.audio + np.linspace(0, 0.2, 6))[0], plain) < -50
    turned = SIX @ [[0, 1, 0], [-1, 0, 0], [0, 0, 1]] + 3
    assert difference_db(extract(talk.audio, array=turned, azimuth_deg=130 - 720)[0], plain) < -50
    order = [0, 4, 2, 5, 1, 3]
    assert difference_db(extract(talk.audio[:, order], array=SIX[order])[0], plain) < -50


def test_unmatched_and_inverted_microphones_are_calibrated(talk, plain):
    assert difference_db(extract(talk.audio * [1, 2.2, -1, 0.3, 1.1, -0.8])[0], plain) < -40


@pytest.mark.parametrize("fault", ["silent", "repeats", "noise", "clipped", "drops out"])
def test_a_faulty_channel_goes_with_its_position(talk, rng, fault):
    audio, own = talk.audio.copy(), talk.audio[:, 3]
    audio[:, 3] = {
        "silent": 0,
        "repeats": audio[:, 1],
        "noise": rng.normal(0, 0.01, len(audio)),
        "clipped": np.clip(own, -0.03, 0.03),
        "drops out": own * (np.arange(len(own)) < 30000),
    }[fault]
    speech, notes = extract(audio)
    without = extract(np.delete(audio, 3, axis=1), array=np.delete(SIX, 3, axis=0))[0]
    assert notes.startswith("channel 3") and fault in notes
    assert si_sdr(speech, talk.targets[0]) > si_sdr(without, talk.targets[0]) - 0.2


@pytest.mark.parametrize("rate", [8000, 44100])
def test_other_rates_keep_their_length_and_quality(talk, plain, rate):
    audio, target = (soxr.resample(x, RATE, rate) for x in (talk.audio, talk.targets[0]))
    speech = extract(audio, rate)[0]
    assert len(speech) == len(audio)
    assert si_sdr(speech, target) > si_sdr(plain, talk.targets[0]) - 1


@pytest.mark.parametrize("samples", [7, 300, 8000, 200000])
def test_silence_gives_silence_and_any_length_is_finite(talk, samples):
    assert not extract(np.zeros((samples, 6)))[0].any()
    speech = extract(np.pad(talk.audio, ((0, samples), (0, 0)))[:samples])[0]
    assert speech.shape == (samples,) and np.isfinite(speech).all()


def test_a_long_recording_has_no_bad_borders(talk, plain):
    speech = extract(np.tile(talk.audio, (5, 1)))[0].reshape(5, -1)
    assert (
        min(si_sdr(part, talk.targets[0]) for part in speech) > si_sdr(plain, talk.targets[0]) - 1
    )


def test_a_distance_out_of_range_takes_the_nearest_and_says_so(talk):
    speech, notes = extract(talk.audio, distance_m=9, drr_db=3)
    assert "using 4 for 9" in notes and "not trained on drr_db" in notes
    np.testing.assert_array_equal(speech, extract(talk.audio, distance_m=4)[0])


def test_locate_finds_the_talkers_and_not_a_fan(utterances, rng):
    sources = [*(x[:96000] for x in utterances[:2]), rng.standard_normal(96000)]
    audio = simulation.simulate_talk(sources, [(358, 1.5), (122, 1), (240, 2)]).audio
    found = [d.azimuth_deg for d in tfspatial.locate(audio, RATE, array="circle6")]
    assert len(found) == 2
    assert geometry.separation_deg([[358], [122]], found, None).min(axis=1).max() < 3
    assert tfspatial.locate(0 * audio, RATE, array="circle6") == []


def test_a_line_has_one_direction_for_front_and_back(utterances):
    line = [(x, 0) for x in (-0.06, -0.02, 0.02, 0.06)]
    pair = simulation.simulate_talk(
        [x[:64000] for x in utterances[:2]], [(300, 1), (130, 1.5)], line
    )
    speech, notes = extract(pair.audio, array=line, azimuth_deg=60)
    assert "60° and 300° are one direction" in notes and si_sdr(speech, pair.targets[0]) > 6
    found = sorted(
        (d.azimuth_deg, d.mirror_deg) for d in tfspatial.locate(pair.audio, RATE, array=line)
    )
    np.testing.assert_allclose(found, [(60, 300), (130, 230)], atol=4)


def test_files_go_in_the_order_of_the_channels_and_are_not_lined_up(tmp_path, cli, talk, plain):
    soundfile.write(tmp_path / "a.wav", talk.audio[:, 4:], RATE, "FLOAT")
    soundfile.write(tmp_path / "b.wav", np.c_[talk.targets[1], talk.audio[:, :4]], RATE, "FLOAT")
    np.savetxt(tmp_path / "mics.csv", SIX, delimiter=",", header="x,y,z")
    words = "a.wav", "b.wav", "--array", "mics.csv", "--channels", "3-6,0,1"
    assert cli("extract", *words, "--azimuth", 400, "-o", "out.wav").stderr == ""
    assert difference_db(soundfile.read(tmp_path / "out.wav")[0], plain) < -60
    found = sorted(int(line.split()[1][:-2]) for line in cli("locate", *words).stdout.splitlines())
    assert found == pytest.approx([40, 200], abs=3)


def test_a_published_model_wants_its_own_array_and_cues(talk):
    model = tfspatial.build_extractor("circle6", tfspatial.Size(1, 8, 8, 2, 1, 1))
    decoder = model.get_layer("decoder")
    decoder.set_weights(
        [1e4 * w for w in decoder.get_weights()]
    )  # as a scale-free loss may leave it
    cues = {"model": model, "distance_m": 1, "drr_db": 0}
    audio = soxr.resample(np.tile(talk.audio, (2, 1))[:-1], RATE, 22050)
    speech = extract(audio, 22050, array=None, **cues)[0]
    assert len(speech) == len(audio) and level_db(speech) < level_db(audio)
    with pytest.raises(InputError, match="another array"):
        extract(talk.audio, array=1.2 * SIX, **cues)
    with pytest.raises(InputError, match="--drr"):
        extract(talk.audio, model=model, distance_m=1)


def test_a_measured_array_with_a_loud_capsule(data, bank):
    source = simulation.Mixtures(bank, data.voices, data.noises(0))
    gains = [
        improvement(extract(c.audio, array=c.array, **c.cues)[0], c)
        for c in measured_clips(source, data.root / "rirs" / "r3vival", 6)
    ]
    assert np.mean(gains) > 8
