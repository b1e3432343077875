"""Several talkers: at once, at uneven levels, and through a loudspeaker."""

import keras
import numpy as np
import pytest
from scipy.signal import lfilter

from benchmarks.live import recordings
from benchmarks.overlap import LAYOUTS, conversation, voice_db
from tests.helpers import RATE, complex_noise, enhance, level_db, pesq, span, stoi
from tfspatial import layers
from tfspatial.core.geometry import circle
from tfspatial.enhancement import weighted
from tfspatial.layers import trained
from tfspatial.simulation import Room, reverberate

ROOM = Room(t60_s=0.3)
TABLE = np.array([2.2, 2.5, 1.1])
ARRAY = TABLE + circle(4, 0.05)
SEATS = TABLE + np.array([[0.6, 0.1, 0.3], [-1.2, 1.9, 0.4]])


def recorded(sound, snr_db=40):
    return sound + np.random.default_rng(1).normal(
        0, sound.std() / 10 ** (snr_db / 20), sound.shape
    )


def in_turn(voices, *turns):
    """Each turn is a talker, its seconds, and its level at the array."""
    parts = []
    for who, seconds, decibels in turns:
        responses = ROOM.impulse_responses(SEATS[who], ARRAY, RATE)
        heard = reverberate(np.resize(voices[who], seconds * RATE), responses)
        parts.append(heard / heard.std() * 10 ** (decibels / 20))
    return 0.02 * recorded(np.concatenate(parts), 48)


def moved_db(audio, parts, **options):
    speech = enhance(audio, **options)[0]
    return np.array([level_db(speech[span(*p)]) - level_db(audio[span(*p)]) for p in parts])


@pytest.mark.parametrize("talkers", [2, 3])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_all_who_speak_at_once_are_kept(voices, talkers, layout):
    talk = conversation(voices[:talkers], layout, 0)
    over_the_sum, over_alone_db = np.transpose(talk.judge(enhance(talk.audio)[0]))
    assert over_the_sum.min() > -0.04
    assert np.abs(over_alone_db).max() < 3


def test_each_talker_has_a_track_and_the_tracks_make_the_output(voices):
    talk = conversation(voices[:2], "4 on the table", 1)
    audio = keras.Input((None, None))
    presence = trained.load(layers.SpeechPresence())
    stages = weighted.beamform(audio, 0 * audio[:, 0], RATE, presence, dereverb=True)
    block = talk.audio[None, span(3, 18)]
    tracks, output = keras.Model(audio, [stages.tracks(), stages.postfilter_inputs()[2]])(block)
    assert len(tracks) == 2
    np.testing.assert_allclose(np.sum(tracks, 0), output[0], atol=1e-3 * np.abs(output).max())
    tracks = weighted.synthesis(RATE)([tracks, np.tile(block, (2, 1, 1))]).numpy()[:, span(9, 15)]
    gains = [[voice_db(voice[span(12, 18)], x) for x in tracks] for voice in talk.voices]
    leads = np.diff(gains)[:, 0]
    assert leads.max() > 6 and leads.min() < -6


def test_lcmv_equals_its_formula(rng):
    root = complex_noise(rng, 2, 5, 4, 6)
    noise = root @ root.conj().swapaxes(2, 3)
    h = complex_noise(rng, 2, 5, 3, 4, 2)  # batch, bins, segments, mics, talkers
    matched = np.linalg.solve(noise[:, :, None], h)
    size = np.sqrt(np.sum(h.conj() * matched, 3, keepdims=True).real)
    h, matched = h / size, matched / size
    activity = np.tile(np.float32([[1, 1, 0], [0, 1, 1]]), (2, 1))
    steering = np.moveaxis(h, 4, 1).reshape(4, 5, 3, 4)
    ours = layers.LCMV(0.1)([steering, noise, activity]).numpy().reshape(2, 2, 5, 3, 4)
    expected = 1.1 * matched @ np.linalg.inv(h.conj().swapaxes(3, 4) @ matched + 0.1 * np.eye(2))
    expected[:, :, ::2] = matched[:, :, ::2] * np.eye(2)[:, None]
    np.testing.assert_allclose(np.moveaxis(ours, 1, 4), expected, atol=1e-3)


def test_talkers_are_counted_in_each_item_of_a_batch(rng):
    places = complex_noise(rng, 2, 270, 2, 4)
    second = (np.arange(192) >= 96) & (
        rng.random((270, 192)) < 0.5 + 0.4 * np.sin(np.arange(192) / 2)
    )
    heard = np.where(
        (second & [[[True]], [[False]]])[..., None], places[:, :, 1:], places[:, :, :1]
    )
    spectrum = 20 * complex_noise(rng, 2, 270, 192, 1) * heard + complex_noise(rng, 2, 270, 192, 4)
    noise = np.tile(2 * np.eye(4, dtype="complex64"), (2, 270, 1, 1))
    _, activity = layers.TalkerActivity()([spectrum, noise, np.ones((2, 270, 192), "float32")])
    crowd = activity.numpy().reshape(2, 2, 24).sum(axis=1)
    np.testing.assert_allclose(crowd[0, :8], 1)
    np.testing.assert_allclose(crowd[0, 12:], 2)
    np.testing.assert_allclose(crowd[1], 1)


@pytest.mark.parametrize("level", ["natural", "even", "off"])
def test_faint_talk_at_the_start_leaves_the_main_talker_alone(voices, level):
    audio = in_turn(voices, (1, 14, -24), (0, 26, 0))
    faint, main = moved_db(audio, [(1, 11), (16, 40)], level=level)
    assert main == pytest.approx(0, abs=2)
    assert faint == pytest.approx(24 if level == "even" else 0, abs=4)


@pytest.mark.parametrize(("other_db", "natural_db"), [(-25, 0), (-10, 4), (-2, 0), (6, 0)], ids=str)
def test_how_far_another_talker_is_moved(voices, other_db, natural_db):
    audio, parts = in_turn(voices, (0, 14, 0), (1, 5, other_db), (0, 9, 0)), [(0, 13), (14.5, 18.5)]
    off = moved_db(audio, parts, level="off")
    np.testing.assert_allclose(moved_db(audio, parts) - off, [0, natural_db], atol=1)
    np.testing.assert_allclose(moved_db(audio, parts, level="even") - off, [0, -other_db], atol=3)


@pytest.mark.parametrize("pitch_hz", [105, 190])
def test_a_held_vowel_is_speech(voices, pitch_hz):
    dry, time = voices[0][: 12 * RATE] / voices[0].std(), np.arange(3 * RATE) / RATE
    cycles = np.cumsum(pitch_hz * (1 + 0.005 * np.sin(2 * np.pi * 5.5 * time))) / RATE
    vowel = np.diff(np.floor(cycles), prepend=0) - pitch_hz / RATE
    for pole in np.exp(2j * np.pi * np.array([600 + 45j, 1100 + 55j, 2500 + 80j]) / RATE):
        vowel = lfilter([1], np.poly([pole, pole.conj()]), vowel)
    dry[span(5, 8)] = vowel / vowel.std()
    audio = recorded(reverberate(dry, ROOM.impulse_responses(SEATS[0], ARRAY, RATE)), 30)
    speech, held = moved_db(audio, [(0, 5), (5.4, 7.8)])
    assert held > speech - 6


@pytest.mark.parametrize("delay_s", [0.02, 0.08, 0.3])
def test_a_call_keeps_both_parties(voices, delay_s):
    near, far = (np.resize(voice, 16 * RATE) for voice in voices[:2])
    near[span(4, 8)] = near[span(12, 16)] = far[span(0, 4.2)] = far[span(7.5, 12.2)] = 0
    own, echo = (
        reverberate(x, ROOM.impulse_responses(TABLE + at, TABLE, RATE))
        for x, at in ((near, [0.5, 0, 0.3]), (np.roll(far, round(delay_s * RATE)), [0, 0.25, 0]))
    )
    microphone = recorded(own / own.std() + echo / echo.std(), 30)[:, 0]
    speech = enhance(np.column_stack([far, 0.05 * microphone]))[0]
    for voice, part in ((far, span(4, 8)), (near, span(8, 12))):
        assert stoi(speech[part], voice[part]) > stoi(microphone[part], voice[part]) - 0.02


@pytest.mark.parametrize("seconds", [1.5, 4])
def test_many_microphones_beat_one_on_a_moving_head_and_a_few_words(voices, rng, seconds):
    dry = np.pad(voices[1][: round(seconds * RATE)], 4000)
    line = TABLE + np.outer(np.arange(-7, 8), [0.05, 0, 0])
    path = TABLE + np.array([0, 1, 0.2]) + np.cumsum(rng.normal(0, 0.02, (5, 3)), 0)
    heard = reverberate(dry, np.stack([ROOM.impulse_responses(x, line, RATE)[:4000] for x in path]))
    fans = sum(
        reverberate(lfilter([1], [1, -0.9], rng.normal(size=len(dry))), responses)
        for responses in (
            ROOM.impulse_responses(x, line, RATE) for x in ROOM.random_positions(3, seed=0)
        )
    )
    audio = recorded(heard + 0.2 * fans * heard.std() / fans.std())
    assert pesq(enhance(audio)[0], dry) > pesq(enhance(audio[:, 7])[0], dry) + 0.2


def test_the_benchmark_pairs_cmus_files(tmp_path):
    for name, mics in (("an1-mtms-arrC1A", 3), ("an1-mtms-sennC1", 1)):
        np.array([6, 2, mics, 250, 0, 0, *range(-6, 6)], ">i2").tofile(tmp_path / f"{name}.adc")
    ((name, audio, close),) = recordings(tmp_path)
    assert name == "CMU, `arrC1A`"
    np.testing.assert_array_equal(audio * 32768, np.arange(-6, 6).reshape(4, 3))
    np.testing.assert_array_equal(close * 32768, np.arange(-6, 6))
