"""The default diarizer tells people apart, wherever they are and however they were recorded."""

import itertools

import numpy as np
import pytest

import tfspatial
from tests.helpers import RATE
from tests.test_diarize import confusion, count, der, diarize, seated
from tfspatial.diarization import features, segmentation
from tfspatial.diarization.talkers import merges
from tfspatial.simulation import Room

DRY = np.ones((1, 1))


def test_headsets_that_are_mixed(voices):
    meeting = seated(voices, 36, responses=[DRY] * 3, snr_db=35)
    turns, notes = diarize(meeting.mixture)
    assert count(turns) == 3 and confusion(turns, meeting) < 3 and notes == ""


def test_people_at_one_lectern(voices):
    room = Room(engine="rays")
    response = room.impulse_responses([2, 2.5, 1.5], [3, 2.8, 1.4], RATE)
    meeting = seated(voices, responses=[response] * 3)
    turns = diarize(meeting.mixture)[0]
    assert count(turns) == 3 and confusion(turns, meeting) < 5


def test_one_person_who_shifts_stays_one(voices):
    assert (
        count(diarize(seated(voices[:1], 36, shift_m=0.4, room=Room(engine="rays")).mixture)[0])
        == 1
    )


def test_a_call_needs_no_voice_and_voice_alone_no_channel(voices):
    ends = [np.array([[1.0, 0]]), np.array([[0, 0.1]])]
    call = seated(
        [voices[0], np.roll(voices[0], 300000)], 30, responses=ends, microphones=2, snr_db=50
    )
    turns = diarize(call.mixture)[0]
    assert count(turns) == 2 and der(turns, call) < 5
    assert count(diarize(call.mixture, method="voice")[0]) == 1


def test_music_is_nobodys_turn_and_takes_no_label(voices, rng):
    meeting = seated(voices[:2], 24, responses=[DRY] * 2, snr_db=35)
    time = np.arange(RATE // 2) / RATE
    hertz = 220 * 2 ** (rng.choice([0, 3, 5, 7, 10], (16, 1)) / 12)
    notes = sum(np.sin(2 * np.pi * k * hertz * time) / k for k in range(1, 7)) * np.exp(-4 * time)
    tune = notes.ravel() * meeting.mixture.std() / notes.std()
    turns = diarize(np.r_[meeting.mixture[:, 0], tune], num_speakers=2)[0]
    assert max(turn.end for turn in turns) < 24.5 and confusion(turns, meeting) < 3


def test_an_embedder_parts_what_our_model_cannot(voices):
    time = np.arange(20 * RATE) / RATE
    marked = [
        voice[: len(time)] + 0.003 * np.sin(2 * np.pi * hertz * time)
        for voice, hertz in zip([voices[0], np.roll(voices[0], 300000)], (7700, 7900), strict=True)
    ]
    meeting = seated(marked, 30, responses=[DRY] * 2, snr_db=50, pause_s=(0.6, 1))

    def embedder(clip, rate):
        power = np.abs(np.fft.rfft(clip, rate)) ** 2
        return [power[7680:7720].sum(), power[7880:7920].sum()]

    assert count(diarize(meeting.mixture)[0]) == 1
    turns = diarize(meeting.mixture, embedder=embedder)[0]
    assert count(turns) == 2 and confusion(turns, meeting) < 15


def test_without_the_hub_the_built_in_detector_serves(meeting, monkeypatch, tmp_path):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(segmentation, "load_model", segmentation.load_model.__wrapped__)
    turns, notes = diarize(meeting.mixture[:, 0])
    assert "built-in detector" in notes and count(turns) == 3 and der(turns, meeting) < 5


@pytest.mark.parametrize("seconds", [0.01, 9.9, 10.1, 23.3])
def test_windows_are_laid_at_the_times_that_they_heard(seconds):
    """A stand-in for the model says that two speak wherever its input is not silent."""
    audio = np.sin(np.arange(round(seconds * RATE)), dtype="float32")
    audio[: len(audio) // 2] = 0

    def model(windows):
        loud = np.abs(windows[:, 0, 495:-495:270, None]) + np.abs(windows[:, 0, 496:-494:270, None])
        return np.log(np.where(loud > 0, np.eye(7)[5], np.eye(7)[0]) + 1e-9)

    found = segmentation.Segmentation.of(audio, model)
    centres_s = (np.arange(-(-len(audio) // 512)) + 0.5) * 0.032
    clear = (np.abs(centres_s - seconds / 2) > 0.02) & (centres_s < seconds - 0.02)
    expected = (centres_s > seconds / 2)[clear]
    for chance in (found.speech, found.overlap, found.local.sum(axis=(1, 2)) / 2):
        np.testing.assert_allclose(chance[clear], expected, atol=1e-5)


def test_embeddings_follow_the_voice_and_not_the_level(voices):
    def embedding(audio):
        total = features.speaker_frames(audio).sum(axis=0)
        return total / np.linalg.norm(total)

    own = np.array([[embedding(v[k * 64000 :][:64000]) for k in range(2)] for v in voices])
    cosines = own[:, 0] @ own[:, 1].T
    assert np.diag(cosines).min() > cosines[~np.eye(3, dtype=bool)].max()
    assert embedding(1e-4 * voices[0][:64000]) @ own[0, 0] > 0.999


def test_a_round_of_merging_keeps_enough_and_joins_only_likely_pairs(rng):
    for count_, least in itertools.product((2, 5, 12), (1, 2, 4)):
        odds = rng.normal(0, 3, (count_, count_))
        odds = odds + odds.T - np.diag(np.full(count_, np.inf))
        labels = merges(odds, np.full(count_, 99), least, 1.0)
        assert labels.max() + 1 >= min(least, count_)
        assert (odds[(labels[:, None] == labels) & np.isfinite(odds)] > 1).all()


def test_the_speaker_model_trains_into_a_folder(tmp_path, cli, voices):
    import keras

    words = "--rooms 2 --epochs 1 --steps 12 --batch-size 8 --validation-steps 1"
    cli("train", "speaker", "-o", "run", *words.split())
    model = keras.saving.load_model(tmp_path / "run" / "best.keras")
    own = np.asarray(model(np.array([v[k * 48000 :][:48000] for v in voices for k in (0, 1)])))
    apart = np.linalg.norm(own[::2, None] - own[1::2], axis=2)
    assert np.diag(apart).mean() < 0.7 * apart[~np.eye(3, dtype=bool)].mean()
    assert tfspatial.layers.SpeakerEmbedding in map(type, model.layers)
