"""Every sound is read at the time that a player shows."""

import tracemalloc

import av
import numpy as np
import pytest
import soundfile

from tests.helpers import difference_db
from tests.media import CODECS, add_track, feed, noise, place_of, read, record
from tfspatial import InputError, read_audio
from tfspatial.audio.options import ReadOptions
from tfspatial.audio.reader import AudioFile

RATE = 48000
SOUND = noise(6)
BY_LIBSNDFILE = [".wav", ".aiff", ".w64", ".caf", ".au", ".nist", ".ogg"]


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    """`SOUND` in each format, by suffix."""
    home = tmp_path_factory.mktemp("whole")
    for suffix in BY_LIBSNDFILE:
        soundfile.write(home / f"a{suffix}", SOUND, RATE)
    for suffix in CODECS:
        record(home / f"a{suffix}", SOUND)
    return {path.suffix: path for path in home.iterdir()}


def changed(path, folder, change):
    (folder / path.name).write_bytes(change(path.read_bytes()))
    return folder / path.name


@pytest.mark.parametrize("suffix", [".mka", ".webm", ".opus", ".m4a"])
@pytest.mark.parametrize("gap", [1920, 3 * RATE])
def test_a_gap_stays_a_gap(tmp_path, suffix, gap):
    path = record(tmp_path / f"a{suffix}", SOUND, stamp=lambda at: at + gap * (at >= 2 * RATE))
    audio, notes = read(path)
    for at, shift in ((RATE, 0), (4 * RATE, gap)):
        assert place_of(SOUND[at : at + 9600], audio) == pytest.approx(at + shift, abs=48)
    assert "gap at" in notes and f"{gap / RATE:.2f} s" in notes


def test_timestamps_that_jitter_or_drift_change_no_sample(tmp_path, rng):
    path = record(tmp_path / "a.mka", SOUND, stamp=lambda at: at * 1.0005 + rng.uniform(0, 900))
    audio, notes = read(path)
    np.testing.assert_array_equal(audio[:, 0], SOUND)
    assert notes == ""


def test_a_long_gap_takes_no_memory_and_an_endless_one_is_refused(tmp_path):
    def apart(hours):
        later = lambda at: at + (at >= 8000) * hours * 3600 * 8000  # noqa: E731
        return AudioFile.open(record(tmp_path / f"{hours}.mka", SOUND[:15360], 8000, stamp=later))

    tracemalloc.start()
    assert sum(map(len, apart(1).chunks())) == 3600 * 8000 + 15360
    assert tracemalloc.get_traced_memory()[1] < 5e6
    tracemalloc.stop()
    with pytest.raises(InputError, match="gap of 7:00:00"):
        list(apart(7).chunks())


@pytest.mark.parametrize(("picture_s", "sound_s"), [(0, 1.5), (2, 2.5), (1, 0)])
@pytest.mark.parametrize("name", ["a.mkv", "a.mov"])
def test_sound_keeps_its_time_beside_the_picture(tmp_path, name, picture_s, sound_s):
    with av.open(str(tmp_path / name), "w") as container:
        picture = container.add_stream("mpeg4", 10, width=32, height=32)
        sound = add_track(container, "pcm_f32le")
        for number in range(30):
            frame = av.VideoFrame(32, 32, "yuv420p")
            frame.pts = 10 * picture_s + number
            container.mux(picture.encode(frame))
        feed(container, sound, SOUND[:RATE], lambda at: at + sound_s * RATE)
    audio, notes = read(tmp_path / name)
    lead = round(max(sound_s - picture_s, 0) * RATE)
    np.testing.assert_array_equal(audio[:, 0], np.r_[np.zeros(lead), SOUND[:RATE]])
    assert notes == ""


@pytest.mark.parametrize("suffix", [s for s in [*CODECS, ".ogg"] if s != ".mka"])
def test_damage_shifts_nothing(whole, tmp_path, rng, suffix):
    junk = rng.bytes(3000) if suffix == ".flac" else bytes(3000)  # which only its checksum shows

    def damage(data):
        return data[: len(data) // 3] + junk + data[len(data) // 3 + 3000 :]

    clean, (audio, notes) = read(whole[suffix])[0], read(changed(whole[suffix], tmp_path, damage))
    slack = 1024 if suffix == ".aac" else 48  # its packets vary in size, and have no times
    for piece in (SOUND[9600:19200], SOUND[5 * RATE :][:9600]):
        assert place_of(piece, audio) == pytest.approx(place_of(piece, clean), abs=slack)
    assert f"a{suffix}" in notes and "left silent" in notes and "cut off" not in notes


@pytest.mark.parametrize("suffix", [*CODECS, *BY_LIBSNDFILE])
def test_a_cut_off_file_is_named_and_a_whole_one_is_not(whole, tmp_path, suffix):
    clean, notes = read(whole[suffix])
    assert notes == ""
    audio, notes = read(changed(whole[suffix], tmp_path, lambda data: data[: len(data) // 2 + 7]))
    assert 1.9 < len(audio) / RATE < 3.1 and f"a{suffix} is cut off" in notes
    np.testing.assert_array_equal(audio[:RATE], clean[:RATE])


def test_a_live_recording_has_no_size_and_is_still_known_to_be_cut_off(tmp_path):
    assert read(path := record(tmp_path / "a.webm", SOUND[: 2 * RATE], live="1"))[1] == ""
    assert "cut off" in read(changed(path, tmp_path, lambda data: data[:-50]))[1]


@pytest.mark.parametrize("suffix", [*CODECS, *BY_LIBSNDFILE])
def test_joined_files_are_read_whole(whole, tmp_path, suffix):
    clean = read(whole[suffix])[0]
    audio, notes = read(changed(whole[suffix], tmp_path, lambda data: data + data))
    assert len(audio) == 2 * len(clean) and notes == ""
    assert difference_db(audio[-RATE:], clean[-RATE:]) < -10


@pytest.mark.parametrize("suffix", [".opus", ".mp3", ".flac", ".aac", ".ts"])
def test_a_stream_may_change_its_rate_and_channels(tmp_path, suffix):
    def tone(hertz, rate):
        return 0.3 * np.sin(2 * np.pi * hertz * np.arange(rate) / rate)

    first = record(tmp_path / f"a{suffix}", np.c_[tone(300, RATE), tone(300, RATE)], RATE, "stereo")
    second = record(tmp_path / f"b{suffix}", tone(500, 24000), 24000)
    audio, _ = read(changed(first, tmp_path, lambda data: data + second.read_bytes()))
    assert len(audio) / RATE == pytest.approx(2, abs=0.12)
    for part, hertz in ((audio[:RATE], 300), (audio[-RATE:], 500)):
        assert list(np.abs(np.fft.rfft(part, axis=0)).argmax(axis=0)) == [hertz, hertz]


@pytest.mark.parametrize("suffix", [*CODECS, *BY_LIBSNDFILE])
def test_a_part_is_that_slice_of_the_whole(whole, suffix):
    clean = read_audio(whole[suffix])[0]
    part = read_audio(whole[suffix], reading=ReadOptions(start_s=3.5, end_s=4))[0]
    assert len(part) == RATE // 2
    at = place_of(part[:, 0], clean)
    assert abs(at - 168000) <= (48 if suffix == ".webm" else 0)  # it rounds to milliseconds
    assert difference_db(part, clean[at : at + len(part)]) < -15


def test_a_part_past_the_end_is_named_or_refused(whole, caplog):
    assert len(read_audio(whole[".wav"], reading=ReadOptions(start_s=5, end_s=9))[0]) == RATE
    assert "ends at 6.0 s" in caplog.text
    for suffix in (".wav", ".flac"):
        with pytest.raises(InputError, match="ends before 7 s"):
            read_audio(whole[suffix], reading=ReadOptions(start_s=7))
