"""Talkers, noise and channels that change."""

import numpy as np
import pytest

from tests.helpers import RATE, enhance, level_db, pesq, span, stoi
from tfspatial.simulation import Room, add_noise, reverberate, simulate_meeting, simulate_scene

MICS = [[1.2, 1.3, 0.8], [3.6, 1.1, 0.8], [3.9, 4.2, 0.9], [1.0, 4.4, 1.0]]
NEAR, FAR = [1.4, 1.6, 1.1], [2.6, 5.4, 1.7]


def two_talkers(voices, first, second, second_db=0):
    """Each one's dry speech, and the scene with the first near a microphone."""
    room, dry = Room(t60_s=0.3), np.zeros((2, 24 * RATE), "float32")
    for row, voice, spans in zip(dry, voices, (first, second), strict=False):
        for part in spans:
            row[span(*part)] = voice[span(*part)] / voice.std()
    dry[1] *= 10 ** (second_db / 20)
    heard = sum(
        reverberate(x, room.impulse_responses(at, MICS, RATE))
        for x, at in zip(dry, (NEAR, FAR), strict=True)
    )
    return dry, add_noise(dry.sum(axis=0), heard, RATE, snr_db=28)


def test_turns_cost_little_against_each_turn_alone(voices):
    costs = []
    for seed in range(3):
        meeting = simulate_meeting(
            voices, RATE, 24, seed=seed, turn_s=(6, 6), pause_s=(0, 0), snr_db=15
        )
        speech = enhance(meeting.mixture)[0]
        for turn in (span(6 * k, 6 * k + 6) for k in range(4)):
            ours, dry = pesq(speech[turn], meeting.dry[turn]), meeting.dry[turn]
            costs.append(pesq(enhance(meeting.mixture[turn])[0], dry) - ours)
            assert ours > max(pesq(channel, dry) for channel in meeting.mixture[turn].T)
    assert np.mean(costs) < 0.1


def test_a_quiet_far_talker_is_kept_and_can_be_levelled(voices):
    dry, scene = two_talkers(voices, [(0, 8), (16, 24)], [(8.5, 15.5)], second_db=-15)
    speech, quiet = enhance(scene.mixture, level="even")[0], span(8.5, 15.5)
    levels = [level_db(speech[part]) for part in (span(0, 8), quiet, span(16, 24))]
    assert np.ptp(levels) < 4
    best = max(stoi(channel[quiet], dry[1, quiet]) for channel in scene.mixture.T)
    assert stoi(speech[quiet], dry[1, quiet]) > best + 0.05


def test_two_at_once_both_stay_audible(voices):
    dry, scene = two_talkers(voices, [(0, 15)], [(9, 24)], second_db=3)
    speech, both = enhance(scene.mixture)[0], span(9, 15)
    for voice in dry:
        usual = np.mean([stoi(channel[both], voice[both]) for channel in scene.mixture.T])
        assert stoi(speech[both], voice[both]) > usual - 0.1


def test_block_borders_leave_no_jump_or_click(voices):
    scene = simulate_scene(np.resize(voices[0], 50 * RATE), RATE, room=Room(t60_s=0.04), snr_db=25)
    speech, heard = enhance(scene.mixture)[0], scene.speech[:, scene.best_microphone]
    pieces = [x.reshape(-1, RATE // 2) for x in (speech, heard)]
    loud = pieces[1].std(axis=1) > 0.5 * heard.std()
    gains = np.sum(pieces[0] * pieces[1], axis=1) / np.sum(pieces[1] ** 2, axis=1)
    assert np.abs(20 * np.log10(gains[loud])).max() < 1.5
    # A click would be an error far steeper than the usual ones.
    steps = np.abs(np.diff(speech - heard, prepend=0)).reshape(-1, RATE // 2).max(axis=1)[:-1]
    assert steps.max() < 1.5 * np.percentile(steps, 95)


def test_a_noise_that_starts_later_is_removed(voices):
    scene = simulate_scene(np.resize(voices[1], 40 * RATE), RATE, point_noise=True, snr_db=3)
    hiss = simulate_scene(scene.dry, RATE, snr_db=25).noise
    audio = scene.speech + hiss + scene.noise * (np.arange(40 * RATE) > 17 * RATE)[:, None]
    speech = enhance(audio)[0]
    for part in (span(17, 24), span(26, 40)):
        best = max(stoi(channel[part], scene.dry[part]) for channel in audio.T)
        assert stoi(speech[part], scene.dry[part]) > best + 0.08


def test_noise_alone_is_not_raised_to_speech_level(scene, rng):
    pause = rng.standard_normal((30 * RATE, 4)) * scene.noise.std(axis=0)
    speech = enhance(np.concatenate([scene.mixture, pause]))[0]
    assert level_db(speech[10 * RATE :]) < level_db(pause[:, scene.best_microphone]) - 15


@pytest.mark.parametrize(("start_s", "end_s"), [(15, 40), (0, 21), (9, 27)])
def test_a_good_microphone_is_used_while_it_is_there(voices, start_s, end_s):
    dry = np.resize(voices[2], 40 * RATE)
    scene = simulate_scene(dry, RATE, microphones=3, room=Room(t60_s=0.04), snr_db=0)
    audio, there = scene.mixture, span(start_s, end_s)
    audio[:, 0] = 0
    audio[there, 0] = scene.speech[there, 0] + 0.02 * scene.noise[there, 0]
    speech, without = enhance(audio)[0], enhance(audio[:, 1:])[0]
    for part in (span(start_s + 0.5, start_s + 3.5), span(end_s - 3.5, end_s - 0.5)):
        assert pesq(speech[part], dry[part]) > pesq(without[part], dry[part]) + 0.5
    levels = [
        level_db(speech[span(k, k + 5)]) - level_db(dry[span(k, k + 5)]) for k in range(0, 40, 5)
    ]
    assert np.ptp(levels) < 5


@pytest.mark.parametrize("crosstalk", [True, False])
def test_talkers_with_a_microphone_each_are_all_kept(voices, crosstalk):
    mouths = np.array([[1.5, 2, 1.2], [3.2, 3.5, 1.2]])
    lapels = [
        Room(t60_s=0.3).impulse_responses(m, mouths + np.array([0, 0.05, -0.1]), RATE)
        for m in mouths
    ]
    responses = lapels if crosstalk else np.eye(2)[:, None]
    meeting = simulate_meeting(
        voices[:2], RATE, 24, responses=responses, turn_s=(4, 4), pause_s=(0, 0), snr_db=25
    )
    speech = enhance(meeting.mixture)[0]
    for start, end, speaker in meeting.turns:
        turn = span(start, end)
        own = stoi(meeting.mixture[turn, int(speaker)], meeting.dry[turn])
        assert stoi(speech[turn], meeting.dry[turn]) > own - 0.05


def test_no_sound_is_lost_when_no_channel_is_whole(dry_scene):
    audio = dry_scene.mixture[:, :2]
    audio[5 * RATE :, 0] = audio[: 3 * RATE, 1] = 0
    speech = enhance(audio)[0]
    for part, channel in ((span(0, 3), 0), (span(5, 8), 1)):
        dry = dry_scene.dry[part]
        assert stoi(speech[part], dry) > stoi(audio[part, channel], dry) - 0.03
