"""Tables of times and directions, and simulated walks."""

import numpy as np
import pytest
import soundfile
from hypothesis import given
from scipy import fft

import tfspatial
from tests.helpers import RATE, difference_db
from tests.properties import jumbled, quickly
from tfspatial import InputError, Region, Trajectory
from tfspatial.core import geometry
from tfspatial.simulation import (
    Cast,
    Mixtures,
    Protocol,
    Room,
    RoomBank,
    reverberate,
    simulate_talk,
)
from tfspatial.simulation.render import Source, render


def read(folder, content):
    (path := folder / "way.csv").write_bytes(content)
    return Region(path).trajectory


@pytest.mark.parametrize(
    "text",
    [
        "time_s,azimuth_deg\n0,350\n1.5,20.5\n",
        "0,-10\n1.5,380.5",
        "# t az\n  0   350\n  1.5 20.5",
        "\ufeffCamera 2;\r\n\r\nAngle (°);Time (ms)\r\n20,5;1500\r\n;700\r\n350;0\r\n",
        "frame\ttimestamp\tazimuth\tconfidence\n0\t0:00\t350\t1\n9\t0:01\tNA\t0\n45\t0:01.5\t20.5\t1",
        '"talker","seconds","doa"\n"Ann","0","350"\n"Ann","1,5","20,5"\n"Ann","1,5","20,5"',
        "t,azimuth_rad\n0,6.10865238\n1.5,0.35779250",
        "Camera two\n0,350\n1.5,20.5",
    ],
)
def test_a_table_is_read_however_it_was_saved(tmp_path, text):
    way = read(tmp_path, text.encode())
    np.testing.assert_allclose([way.times_s, way.azimuth_deg], [[0, 1.5], [350, 20.5]], atol=1e-5)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "time_s and azimuth_deg"),
        ("frame,azimuth\n0,10\n25,20", "time_s and azimuth_deg"),
        ("0,10,1.5\n1,20,1.5", "time_s and azimuth_deg"),
        ("time,azimuth\n0,10\n0,50", "two directions at 0 s"),
        ("time,azimuth\n0,10\n,50", "no time"),
        ("time,azimuth\n0,10\n#REF!,20", "'#ref!'"),
        ("time,azimuth\n0,10\n1,left", "'left'"),
        ("time,azimuth\n0,10\n1,5,20", "more cells"),
        ("talker,time_s,azimuth_deg\ntalker1,0,10\ntalker2,1,90", "rows of one"),
    ],
)
def test_a_doubtful_table_is_refused(tmp_path, text, cause):
    with pytest.raises(InputError, match=rf"way\.csv: .*{cause}"):
        read(tmp_path, text.encode())


@quickly
@given(content=jumbled("time_s", "azimuth_deg", "talker", "t", "0,10", "1:30"))
def test_any_table_is_read_or_refused(tmp_path, content):
    try:
        way = read(tmp_path, content)
    except InputError as error:
        assert "\n" not in str(error)
    else:
        assert np.all(np.diff(way.times_s) > 0)
        assert np.isfinite(way.at(0))


def test_a_corpus_can_tell_long_trajectories_apart():
    times = np.arange(5000.0)
    first, same, other = (repr(Region(Trajectory(times, times == k))) for k in (2500, 2500, 2501))
    assert first == same != other


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("extract --azimuth way.csv --follow -o out.wav", "drop it"),
        ("extract --azimuth missing.csv -o out.wav", "file that exists"),
        ("extract --azimuth clock.csv -o out.wav", "count seconds from its start"),
        ("locate --plot out.png", "add --over-time"),
        ("locate --over-time --plot out.doc", ".png"),
        ("locate --over-time -o way.csv", "--force"),
    ],
)
def test_bad_options_are_refused(tmp_path, cli, rng, words, cause):
    soundfile.write(tmp_path / "a.wav", rng.uniform(-0.1, 0.1, (RATE, 4)), RATE)
    (tmp_path / "way.csv").write_text("0,10\n1,20")
    (tmp_path / "clock.csv").write_text("1700000000,10\n1700000001,20")
    assert cause in cli(*words.split(), "a.wav", "--array", "circle4", status=1).stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.wav", "clock.csv", "way.csv"]


def test_a_moving_source_is_a_time_varying_convolution(rng):
    signal, responses = rng.standard_normal(64), rng.standard_normal((4, 9, 2))
    expected = np.zeros((64 + 8, 2))
    for n, sample in enumerate(signal):
        k, part = divmod(n * 3 / 63, 1)
        here, ahead = responses[int(k)], responses[min(int(k) + 1, 3)]
        expected[n : n + 9] += sample * (here + part * (ahead - here))
    np.testing.assert_allclose(reverberate(signal, responses), expected[:64], atol=1e-5)
    looped = render([Source(fft.rfft(signal), responses)], 40, 2, period=64).audio
    np.testing.assert_allclose(looped, expected[24:64], atol=1e-4)


def test_a_walker_arrives_from_where_they_are(rng):
    """Without echoes, the phase between two microphones is geometry's."""
    pair, room = [(0.05, 0), (-0.05, 0)], Room((8, 9, 3), 0.02, engine="rays")
    tone = np.sin(2 * np.pi * 1000 * np.arange(2 * RATE) / RATE)
    talk = simulate_talk([tone], [[(0.5, 30, 2), (1.5, 120, 2)]], pair, room=room, snr_db=80)
    near, far = fft.rfft(talk.audio.reshape(20, -1, 2), axis=1)[:, 100].T
    ahead_m = np.angle(near / far) / (2 * np.pi * 1000) * geometry.SPEED_OF_SOUND_M_S
    true = np.interp(np.arange(0.05, 2, 0.1), [0.5, 1.5], [30, 120])
    np.testing.assert_allclose(np.degrees(np.arccos(ahead_m / 0.1)), true, atol=1.5)
    assert difference_db(talk.targets[0], talk.audio[:, 0]) < -40
    with pytest.raises(InputError, match="rising times"):
        simulate_talk([tone], [[(1, 30, 2), (0, 120, 2)]])


@pytest.mark.parametrize("varied", [False, True])
def test_a_bank_with_walks_has_the_same_rooms_and_other_clips(tmp_path, voices, varied):
    array, clips = tfspatial.load_array("circle4").positions_m, []
    for share in (0, 1):
        protocol = Protocol(array, varied, engine="rays", moving=share)
        bank = RoomBank.simulate(tmp_path / str(share), 1, protocol, seed=2)
        assert bank.protocol == protocol
        source, cast = Mixtures(bank, voices, seconds=1), Cast.on(bank[0], [0], 0)
        clips.append((bank[0], source.mix(bank[0], np.random.default_rng(0), cast)))
    (still, plain), (walking, moved) = clips
    np.testing.assert_array_equal(still.responses, walking.responses)
    assert still.walk is None
    direct = np.argmax(np.abs(still.responses[0, 0])) + 40
    assert difference_db(walking.walk[5, :, :direct], still.responses[0, :, :direct]) < -30
    assert -30 < difference_db(moved.target, plain.target) < 3
    assert np.corrcoef(moved.target, moved.audio[:, 0])[0, 1] > 0.6
