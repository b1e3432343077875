"""The methods that go by position, and what all methods share."""

import numpy as np
import pytest
import soundfile
import soxr
from pyannote.database.util import load_rttm

import tfspatial
from tests.helpers import RATE, level_db
from tfspatial import Turn
from tfspatial.simulation import Room, record_on_device, simulate_meeting


def diarize(audio, rate=RATE, **options):
    notes = tfspatial.Notes()
    return tfspatial.diarize(audio, rate, reporter=notes, **options), "\n".join(notes.lines)


def confusion(turns, meeting):
    return tfspatial.diarization_error(turns, meeting.turns, collar_s=0, skip_overlap=True)[
        "confusion"
    ]


def der(turns, meeting):
    return tfspatial.diarization_error(turns, meeting.turns)["der"]


def count(turns):
    return len({turn.speaker for turn in turns})


def seated(voices, seconds=50, **options):
    return simulate_meeting(
        voices, RATE, seconds, **{"microphones": 1, "snr_db": 20, "turn_s": (3, 7)} | options
    )


def test_finds_the_talkers_and_their_turns(meeting):
    turns, notes = diarize(meeting.mixture[:, 0])
    assert notes == ""
    assert turns == sorted(turns) and turns[0].speaker == "talker1"
    assert count(turns) == 3 and der(turns, meeting) < 5


@pytest.mark.parametrize("seed", range(2))
def test_one_voice_in_two_places_gives_two_labels(voices, seed):
    meeting = seated([voices[seed], np.roll(voices[seed], 300000)], seed=seed)
    turns = diarize(meeting.mixture, method="fingerprint")[0]
    assert count(turns) == 2 and confusion(turns, meeting) < 2


@pytest.mark.parametrize("seed", range(2))
def test_several_voices_in_one_place_give_one_label(voices, seed):
    response = Room().impulse_responses(*Room().random_positions(2, seed=seed), RATE)
    turns, notes = diarize(seated(voices, responses=[response] * 3).mixture, method="fingerprint")
    assert count(turns) == 1 and notes == ""


def test_sources_that_are_not_speech_are_told_apart_given_their_segments(rng):
    meeting = seated(list(rng.standard_normal((3, 20 * RATE))), pause_s=(0.8, 2))
    turns = diarize(meeting.mixture, segments=meeting.turns)[0]
    assert count(turns) == 3 and confusion(turns, meeting) < 2


@pytest.mark.parametrize("method", ["fusion", "fingerprint"])
def test_twelve_talkers_over_several_sections(voices, method, monkeypatch):
    monkeypatch.setattr("tfspatial.diarization.fingerprint._MOST_PLACES", 24)
    many = [soxr.resample(voices[k % 3], RATE, RATE * (0.85 + 0.1 * (k // 3))) for k in range(12)]
    meeting = seated(many, 320, room=Room((8, 7, 3), 0.4, engine="rays"))
    turns = diarize(meeting.mixture, method=method)[0]
    assert count(turns) == 12 and confusion(turns, meeting) < 3  # one turn is about 2


@pytest.mark.parametrize(("shift_m", "microphones"), [(0.1, 1), (0.3, 3)])
def test_talkers_who_shift_keep_their_labels(voices, shift_m, microphones):
    meeting = seated(voices, 70, shift_m=shift_m, microphones=microphones)
    assert confusion(diarize(meeting.mixture)[0], meeting) < 5


def test_an_embedder_links_a_talker_who_changed_seats(voices):
    # Each voice carries a faint tone, which stands in for what a speaker model would hear.
    time = np.arange(20 * RATE) / RATE
    marked = [
        voices[k][: len(time)] + 0.02 * np.sin(2 * np.pi * (5000 + 1000 * k) * time) for k in (0, 1)
    ]
    meeting = seated([*marked, np.roll(marked[0], 99999)], 30, turn_s=(9, 9))

    def embedder(clip, rate):
        spectrum = np.abs(np.fft.rfft(clip, rate))
        return [spectrum[4950:5050].sum() ** 2, spectrum[5950:6050].sum() ** 2]

    truth = [turn._replace(speaker=str(int(turn.speaker) % 2)) for turn in meeting.turns]
    turns = diarize(meeting.mixture, method="fingerprint", embedder=embedder, segments=truth)[0]
    assert tfspatial.diarization_error(turns, truth)["confusion"] < 2


def test_overlapped_speech_gets_both_labels(voices):
    meeting = seated(voices, 70, turn_s=(6, 9), pause_s=(-2.5, -1))
    both, single = (
        der(diarize(meeting.mixture, overlap=overlap)[0], meeting) for overlap in (True, False)
    )
    assert both < 0.8 * single


def test_dry_speech_gives_no_invented_talkers(voices):
    turns, notes = diarize(
        seated(voices, responses=[np.ones((1, 1))] * 3).mixture, method="fingerprint"
    )
    assert count(turns) == 1 and "no trace of position" in notes


def test_two_microphones_tell_places_apart_without_echoes(voices):
    meeting = seated(voices, room=Room(t60_s=0.02), microphones=2)
    assert confusion(diarize(meeting.mixture)[0], meeting) < 2


@pytest.mark.parametrize("speakers", [1, 2, 5])
def test_a_known_count_is_kept(meeting, speakers):
    assert count(diarize(meeting.mixture[:, 0], num_speakers=speakers)[0]) == speakers


def test_given_segments_are_labelled_exactly(meeting):
    turns = diarize(meeting.mixture[:, 0], segments=meeting.turns, overlap=False)[0]
    scores = tfspatial.diarization_error(turns, meeting.turns, collar_s=0)
    assert scores["missed"] + scores["false_alarm"] < 0.05 and scores["confusion"] < 2


VARIANTS = {
    "faint": lambda x, rng: (1e-5 * x, RATE),
    "offset": lambda x, rng: (x + 0.3, RATE),
    "8 kHz": lambda x, rng: (soxr.resample(x, RATE, 8000), 8000),
    "44.1 kHz": lambda x, rng: (soxr.resample(x, RATE, 44100), 44100),
    "inverted twin": lambda x, rng: (np.stack([x, -x], 1), RATE),
    "dead channels": lambda x, rng: (np.stack([0 * x, x, 0 * x], 1), RATE),
    "hiss channels": lambda x, rng: (np.column_stack([rng.normal(0, 0.1, (len(x), 2)), x]), RATE),
    "trailing silence": lambda x, rng: (np.pad(x, (0, 200 * RATE)), RATE),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_the_same_sound_gives_the_same_talkers(meeting, rng, variant):
    turns = diarize(*VARIANTS[variant](meeting.mixture[:, 0], rng))[0]
    assert count(turns) == 3 and der(turns, meeting) < 5


@pytest.mark.parametrize("method", ["fusion", "fingerprint", "wpe"])
def test_silence_noise_and_short_clips(scene, rng, method):
    for audio in (np.zeros(1), np.zeros((50000, 2)), rng.standard_normal(80000)):
        assert diarize(audio, method=method) == ([], "found no speech")
    (turn,) = diarize(scene.mixture[8000:16000], method=method, num_speakers=2)[0]
    assert turn.end - turn.start > 0.4 and turn.end <= 0.5


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"num_speakers": 0}, "1 or more"),
        ({"segments": [(2, 1)]}, "no segment"),
        ({"window_s": 2}, "method wpe"),
        ({"method": "wpe", "shift_s": 9}, "cannot shift"),
        ({"method": "wpe", "embedder": len}, "embedder"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(tfspatial.InputError, match=message):
        tfspatial.diarize(np.zeros(999), RATE, **options)


def test_the_command_lines_up_devices_and_writes_tracks(tmp_path, cli, meeting):
    soundfile.write(tmp_path / "a.wav", meeting.mixture[: 45 * RATE, 0], RATE)
    late = record_on_device(meeting.mixture[:, 1], RATE, start_s=20, drift_ppm=80)
    soundfile.write(tmp_path / "b.flac", late, RATE)
    cli("diarize", "b.flac", "a.wav", "-o", "совет 1.rttm", "--tracks", "tracks")
    ((name, annotation),) = load_rttm(tmp_path / "совет 1.rttm").items()
    assert name == "совет_1" and len(annotation.labels()) == 3

    tfspatial.write_rttm(tmp_path / "true.rttm", meeting.turns, "another name")
    head, row = cli("evaluate", "совет 1.rttm", "-r", "true.rttm").stdout.splitlines()
    assert float(dict(zip(head.split()[::-1], row.split()[::-1], strict=False))["der"]) < 5

    track = soundfile.read(tmp_path / "tracks" / "совет 1-talker1.wav")[0]
    own, other = (
        slice(round((t.start + 0.5) * RATE), round((t.end - 0.5) * RATE)) for t in meeting.turns[:2]
    )
    assert len(track) / RATE == pytest.approx(70, abs=0.05)
    assert level_db(track[own, 1]) == pytest.approx(level_db(meeting.mixture[own, 0]), abs=0.2)
    assert not track[other].any()


def test_a_folder_with_one_rttm_of_segments(tmp_path, cli, scene):
    (tmp_path / "in").mkdir()
    lines = []
    for k in (1, 2):
        soundfile.write(tmp_path / "in" / f"{k}.wav", scene.mixture, RATE)
        lines.append(f"SPEAKER {k} 1 {k} 3 <NA> <NA> x <NA> <NA>\n")
    (tmp_path / "speech.rttm").write_text("".join(lines))
    cli("diarize", "in", "-o", "out", "--segments", "speech.rttm")
    assert tfspatial.read_rttm(tmp_path / "out" / "2.rttm") == {"2": [Turn(2, 5, "talker1")]}
