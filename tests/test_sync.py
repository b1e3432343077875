import numpy as np
import pytest
import soundfile

import tfspatial
from benchmarks.encoding import automatic_gain, encode
from tests.helpers import RATE, difference_db, enhance, pesq
from tfspatial.simulation import Room, record_on_device, simulate_meeting

TRAVEL_S = 0.025  # offsets are found up to the sound's travel time


def write(folder, meeting, *devices):
    paths = [folder / f"{k}.wav" for k in range(len(devices))]
    for path, sound, device in zip(paths, meeting.mixture.T, devices, strict=False):
        audio = record_on_device(sound, RATE, **device)
        soundfile.write(path, audio, device.get("device_rate", RATE), "FLOAT")
    return paths


def sync(paths):
    """The aligned audio at 16 kHz, the placements in order, and the remarks."""
    notes, output = tfspatial.Notes(), paths[0].parent / "aligned.wav"
    found = tfspatial.sync_files(paths, output, force=True, reporter=notes)
    return tfspatial.read_audio(output, RATE)[0], list(found.values()), "\n".join(notes.lines)


def delay_s(aligned, meeting, channel, at_s):
    """How late a channel of the result is against the true sound, over a second."""
    start = round(at_s * RATE)
    estimate = aligned[start - 1600 : start + RATE + 1600, channel]
    truth = meeting.mixture[start : start + RATE, channel]
    return tfspatial.evaluate(estimate, truth, RATE, metrics=[])["delay_s"] - 0.1


def test_offsets_drifts_and_rates(tmp_path, meeting):
    devices = [
        {},
        {"start_s": 5.5, "drift_ppm": 200, "device_rate": 44100},
        {"start_s": 12.25, "drift_ppm": -77.7, "end_s": 60},
        {"start_s": 1, "drift_ppm": 3.3, "device_rate": 8000},
    ]
    aligned, found, notes = sync(write(tmp_path, meeting, *devices))
    assert soundfile.info(tmp_path / "aligned.wav").samplerate == 44100
    assert len(aligned) / RATE == pytest.approx(70, abs=TRAVEL_S)
    for channel, (placement, device) in enumerate(zip(found, devices, strict=True)):
        assert placement.drift_ppm == pytest.approx(device.get("drift_ppm", 0), abs=1)
        (piece,) = placement.pieces
        assert piece.at_s == pytest.approx(device.get("start_s", 0), abs=TRAVEL_S)
        early, late = (delay_s(aligned, meeting, channel, at_s) for at_s in (14, 58))
        assert early == pytest.approx(late, abs=1e-4)
    assert not aligned[: 12 * RATE, 2].any() and not aligned[61 * RATE :, 2].any()
    assert "1.wav: from 5." in notes


def test_pauses_and_lost_samples_on_any_device(tmp_path, meeting):
    devices = [
        {"gaps_s": [(45, 2)]},
        {"start_s": 4, "drift_ppm": 150, "gaps_s": [(20, 0.02), (58, 0.2)]},
        {"start_s": 3, "drift_ppm": -190, "gaps_s": [(25, 15)]},
    ]
    aligned, found, _ = sync(write(tmp_path, meeting, *devices))
    assert [len(placement.pieces) for placement in found] == [2, 3, 2]
    assert len(aligned) / RATE == pytest.approx(70, abs=TRAVEL_S)
    for channel in range(3):
        delays = [delay_s(aligned, meeting, channel, at_s) for at_s in (6, 22, 42, 50, 62)]
        assert np.ptp(delays) < 3e-4
    assert not aligned[26 * RATE : 39 * RATE, 2].any()


def test_a_chain_of_devices_spans_all_whatever_their_order(tmp_path, meeting):
    paths = write(
        tmp_path,
        meeting,
        {"end_s": 30},
        {"start_s": 20, "end_s": 52, "drift_ppm": 90},
        {"start_s": 43},
    )
    aligned = sync(paths)[0]
    assert len(aligned) / RATE == pytest.approx(70, abs=0.05)
    np.testing.assert_array_equal(sync(paths[::-1])[0][:, ::-1], aligned)


def test_a_start_ten_minutes_late(tmp_path, voices, meeting):
    before = simulate_meeting(
        [voice[::-1] for voice in voices], RATE, 600, microphones=1, room=Room(t60_s=0.1)
    )
    soundfile.write(
        tmp_path / "a.wav", np.r_[before.mixture[:, 0], meeting.mixture[: 30 * RATE, 0]], RATE
    )
    soundfile.write(tmp_path / "b.wav", meeting.mixture[:, 1], RATE)
    _, found, _ = sync([tmp_path / "a.wav", tmp_path / "b.wav"])
    assert found[1].pieces[0].at_s == pytest.approx(600, abs=TRAVEL_S)


@pytest.mark.parametrize(
    ("t60_s", "seconds"), [(0.01, 60), (0.04, 60), (0.4, 60), (0.4, 4), (0.4, 0.6)]
)
@pytest.mark.parametrize("seed", range(2))
def test_synchronous_files_come_through_untouched(tmp_path, voices, t60_s, seconds, seed):
    meeting = simulate_meeting(
        voices, RATE, seconds, seed=seed, room=Room(t60_s=t60_s), turn_s=(0.5, 8), pause_s=(0, 0)
    )
    aligned, _, notes = sync(write(tmp_path, meeting, {}, {}, {}, {}))
    np.testing.assert_array_equal(aligned, meeting.mixture)
    assert notes == ""


def save(folder, **sounds):
    for name, sound in sounds.items():
        soundfile.write(folder / f"{name}.wav", sound, RATE, "FLOAT")
    return [folder / f"{name}.wav" for name in sounds]


def part(audio, start_s, end_s):
    return audio[round(start_s * RATE) : round(end_s * RATE)]


def test_another_event_is_refused_and_named(tmp_path, voices, meeting):
    paths = write(tmp_path, meeting, {"end_s": 20}, {"start_s": 3, "end_s": 20})
    paths += save(tmp_path, stranger=part(voices[0][::-1], 0, 25))
    with pytest.raises(tfspatial.InputError, match=r"\(\S*0.wav, \S*1.wav\) and \(\S*stranger.wav"):
        sync(paths)
    assert not (tmp_path / "aligned.wav").exists()


@pytest.mark.parametrize("end_s", [21, 24])  # a recorder that splits its files gives one length
def test_two_groups_are_never_reduced_to_one_nor_laid_over_each_other(tmp_path, meeting, end_s):
    early, late = part(meeting.mixture, 0, 12), part(meeting.mixture, 12, end_s)
    paths = save(tmp_path, a=early[:, 0], b=late[:, 0], c=early[:, 1], d=late[:, 1])
    with pytest.raises(tfspatial.InputError, match=r"a.wav, \S*c.wav\) and \(\S*b.wav, \S*d.wav"):
        sync(paths)


@pytest.mark.parametrize(("seconds", "outro_s"), [(17, 0), (20, 0), (20, 4)])
def test_episodes_that_share_a_jingle_are_two_events(tmp_path, voices, seconds, outro_s):
    intro, outro = part(voices[0], 0, 6), part(voices[0], 6, 6 + outro_s)
    one, two = (
        np.r_[intro, part(voices[1], 0, 20), outro],
        np.r_[intro, part(voices[2], 0, seconds), outro],
    )
    with pytest.raises(tfspatial.InputError, match="jingle"):
        sync(save(tmp_path, one=one, two=two))


def test_a_device_that_is_carried_off_for_a_while_is_still_placed(tmp_path, voices, meeting):
    phone = part(meeting.mixture[:, 1], 2, 30).copy()
    phone[18 * RATE :] = part(voices[0][::-1], 0, 10) * phone.std() / voices[0].std()
    found = sync(save(tmp_path, table=part(meeting.mixture[:, 0], 0, 30), phone=phone))[1]
    assert [piece.at_s for piece in found[1].pieces] == [pytest.approx(2, abs=TRAVEL_S)]


@pytest.mark.parametrize("echoes", [(0, 0), (0.1, 0), (0.1, 0.1)])
def test_isolated_tracks_of_one_length_stay_as_they_are(tmp_path, voices, rng, echoes):
    speaks = np.arange(20 * RATE) // (5 * RATE) % 2
    clean = np.c_[part(voices[0], 0, 20) * (1 - speaks), part(voices[1], 0, 20) * speaks]
    tracks = clean + np.roll(clean[:, ::-1], RATE // 4, axis=0) * echoes  # of a call
    tracks = (tracks + 1e-3 * tracks.std() * rng.standard_normal(tracks.shape)).astype("float32")
    aligned, _, notes = sync(save(tmp_path, host=tracks[:, 0], guest=tracks[:, 1]))
    np.testing.assert_array_equal(aligned, tracks)
    assert "tracks of one recording" in notes


@pytest.mark.parametrize("hiss", [0, 1e-3])
def test_a_silent_file_costs_nothing(tmp_path, meeting, rng, hiss):
    talk = part(meeting.mixture[:, :1], 0, 8)
    aligned, _, notes = sync(save(tmp_path, off=hiss * rng.standard_normal(30 * RATE), on=talk))
    np.testing.assert_array_equal(aligned, talk)
    assert "off.wav is silent" in notes


def test_a_few_words_in_a_quiet_file_are_not_dropped(tmp_path, voices, meeting, rng):
    quiet = 0.3 * voices[0].std() * rng.standard_normal(120 * RATE)
    quiet[49 * RATE : 52 * RATE] += part(voices[0][::-1], 2, 5)
    with pytest.raises(tfspatial.InputError, match="groups"):
        sync(save(tmp_path, quiet=quiet, other=part(meeting.mixture[:, 0], 0, 8)))


def test_any_channel_can_carry_the_shared_sound(tmp_path, voices, meeting):
    one, two = (part(voice[::-1], 0, 15) for voice in voices[:2])
    room = 0.1 * np.c_[part(meeting.mixture[:, 0], 0, 15), part(meeting.mixture[:, 1], 3, 18)]
    found = sync(save(tmp_path, a=np.c_[one, room[:, 0]], b=np.c_[room[:, 1], two][:-RATE]))[1]
    assert found[1].pieces[0].at_s == pytest.approx(3, abs=TRAVEL_S)


@pytest.mark.parametrize("drift_ppm", [1000, -1150])
def test_a_pull_up_is_only_drift(tmp_path, meeting, drift_ppm):
    found = sync(write(tmp_path, meeting, {}, {"start_s": 2, "drift_ppm": drift_ppm}))[1]
    assert found[1].drift_ppm == pytest.approx(drift_ppm, abs=2)
    assert [len(placement.pieces) for placement in found] == [1, 1]


def test_many_small_losses_among_talkers_who_take_turns(tmp_path, meeting):
    times_s = range(7, 70, 7)
    paths = write(tmp_path, meeting, {}, {"start_s": 1, "gaps_s": [(t, 0.01) for t in times_s]})
    aligned, found, _ = sync(paths)
    assert len(found[0].pieces) == 1 and len(found[1].pieces) <= 1 + len(times_s)
    assert np.ptp([delay_s(aligned, meeting, 1, t - 4) for t in (*times_s, 70)]) < 2e-4


@pytest.mark.parametrize("seed", range(4))
def test_no_loss_is_invented_where_talkers_share_reflections(tmp_path, voices, seed):
    room = Room(t60_s=0.15, engine="rays")
    meeting = simulate_meeting(voices, RATE, 40, seed=seed, room=room, microphones=2, snr_db=25)
    found = sync(write(tmp_path, meeting, {}, {"start_s": 1.3}))[1]
    assert [len(placement.pieces) for placement in found] == [1, 1]


def test_a_file_for_each_device_and_a_table_that_repeats_the_result(tmp_path, meeting):
    late = {"start_s": 2, "end_s": 18, "drift_ppm": 90, "gaps_s": [(9, 0.5)]}
    paths, table = write(tmp_path, meeting, {"end_s": 20}, late), tmp_path / "out/offsets.csv"
    found = tfspatial.sync_files(paths, tmp_path / "out", split=True, table=table)
    apart = np.c_[*(soundfile.read(tmp_path / "out" / path.name)[0] for path in paths)]
    assert len(found[paths[1]].pieces) == 2
    np.testing.assert_array_equal(apart, sync(paths)[0])
    tfspatial.sync_files(paths, tmp_path / "again.wav", offsets=table)
    assert difference_db(soundfile.read(tmp_path / "again.wav")[0], apart) < -80


def test_a_stereo_device_with_a_dead_or_inverted_channel(tmp_path, meeting):
    a, b = meeting.mixture[:, 0], meeting.mixture[2 * RATE :, 1]
    soundfile.write(tmp_path / "a.wav", np.stack([0 * a, a], axis=1), RATE, "FLOAT")
    soundfile.write(tmp_path / "b.wav", np.stack([-b, b], axis=1), RATE, "FLOAT")
    _, found, _ = sync([tmp_path / "a.wav", tmp_path / "b.wav"])
    assert found[1].pieces[0].at_s == pytest.approx(2, abs=TRAVEL_S)


def test_any_split_into_files_gives_the_same_speech(tmp_path, scene):
    parts = {
        "a.wav": scene.mixture[:, :2],
        "b.wav": scene.mixture[:, 2],
        "c.wav": scene.mixture[:, 3],
    }
    for name, audio in parts.items():
        soundfile.write(tmp_path / name, audio, RATE, "FLOAT")
    tfspatial.enhance_files([tmp_path / name for name in parts], tmp_path / "out.wav")
    assert difference_db(soundfile.read(tmp_path / "out.wav")[0], enhance(scene.mixture)[0]) < -80


def test_separate_devices_cost_little_and_phones_still_gain(tmp_path, meeting):
    devices = [{}, *({"start_s": k, "drift_ppm": 130 * k - 250} for k in (1, 2, 3))]
    paths = write(tmp_path, meeting, *devices)
    phones = [
        encode(
            path.with_suffix((".m4a", ".mp3")[k % 2]),
            automatic_gain(soundfile.read(path)[0], RATE, 0.5 + k),
            RATE,
        )
        for k, path in enumerate(paths)
    ]

    def score(inputs):
        tfspatial.enhance_files(
            inputs, tmp_path / "out.wav", force=True, reporter=tfspatial.Notes()
        )
        return pesq(soundfile.read(tmp_path / "out.wav")[0], meeting.dry)

    assert score(paths) > pesq(enhance(meeting.mixture)[0], meeting.dry) - 0.1
    assert score(phones) > max(pesq(channel, meeting.dry) for channel in meeting.mixture.T) + 0.2
