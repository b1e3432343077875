import struct

import av
import numpy as np
import pytest
import soundfile

from benchmarks.encoding import encode
from tests.helpers import RATE, difference_db
from tests.media import add_track, feed, noise, read, record
from tfspatial import InputError, read_audio
from tfspatial.audio.reader import AudioFile, is_sound


@pytest.fixture
def audio(scene):
    """Exact in 8 bits, so that every lossless format holds the same."""
    return np.round(scene.mixture[:, :2] / np.abs(scene.mixture[:, :2]).max() * 100) / 128


@pytest.mark.parametrize(
    ("name", "container", "subtype"),
    [
        *(("a.wav", "WAV", s) for s in ("PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE")),
        ("a.WAV", "WAVEX", "PCM_24"),
        ("a.wav", "RF64", "PCM_16"),
        ("запись 1: 会议.Flac", "FLAC", "PCM_16"),
        ("a.flac", "FLAC", "PCM_24"),
        ("a.aiff", "AIFF", "PCM_16"),
        ("misnamed.mp3", "WAV", "PCM_16"),
    ],
)
def test_lossless_files_give_the_same_samples(tmp_path, audio, name, container, subtype):
    soundfile.write(tmp_path / name, audio, RATE, subtype, format=container)
    samples, notes = read(tmp_path / name)
    np.testing.assert_array_equal(samples, audio)
    assert notes == ""


@pytest.mark.parametrize("name", ["a.m4a", "a.MP4", "a.mp3", "a.ogg", "a.opus", "a.webm"])
def test_lossy_files_keep_their_timing(tmp_path, scene, name):
    path, audio = tmp_path / name, scene.speech[:127000, :2]
    if path.suffix in (".ogg", ".opus"):
        soundfile.write(path, audio, RATE, "OPUS" if "opus" in name else "VORBIS", format="OGG")
    elif path.suffix == ".mp3":  # FFmpeg's own header declares 529 samples too many
        soundfile.write(path, audio, RATE)
    else:
        encode(path, audio, RATE)
    samples, _ = read_audio(path, RATE)
    assert abs(len(samples) - len(audio)) <= 16
    assert difference_db(samples[:126000], audio[:126000]) < -12
    assert read(path)[1] == ""


@pytest.mark.parametrize("container", ["WAV", "RF64", "FLAC"])
def test_a_cut_off_file_is_read_and_reported(tmp_path, audio, container):
    path = tmp_path / "cut"
    soundfile.write(path, audio, RATE, "PCM_16", format=container)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2 + 1])
    samples, notes = read(path)
    assert 0.4 < len(samples) / len(audio) < 0.6
    np.testing.assert_array_equal(samples, audio[: len(samples)])
    assert "cut off" in notes and "8.0 s" in notes


@pytest.mark.parametrize("size", [0, 40000, 0x7FFFFFFF, 0x7FFFF000, 0xFFFFFFFF])
def test_a_wav_with_an_unfinished_header_is_read_whole(tmp_path, audio, size):
    soundfile.write(path := tmp_path / "a.wav", audio, RATE, "PCM_16")
    content = bytearray(path.read_bytes())
    struct.pack_into("<I", content, 4, min(size + 36, 0xFFFFFFFF))
    struct.pack_into("<I", content, 40, size)
    path.write_bytes(content)
    samples, notes = read(path)
    np.testing.assert_array_equal(samples, audio)
    assert "not closed properly" in notes


@pytest.mark.parametrize(("name", "channels"), [("a.flac", 6), ("a.flac", 8), ("a.wav", 12)])
def test_many_channels_keep_their_order(tmp_path, name, channels):
    audio = np.tile(np.arange(channels) / 16, (9000, 1))
    soundfile.write(path := tmp_path / name, audio, RATE, "PCM_16")
    if name == "a.wav":  # unfinished, and so read by the other decoder
        path.write_bytes(path.read_bytes()[:40] + bytes(4) + path.read_bytes()[44:])
    picked = np.concatenate(list(AudioFile.open(path).chunks(channels=[5, 1, 2])))
    np.testing.assert_array_equal(picked, audio[:, [5, 1, 2]])


def test_a_videos_sound_track_is_read(tmp_path, scene):
    with av.open(str(tmp_path / "a.mov"), "w") as container:
        picture = container.add_stream("mpeg4", 25, width=32, height=32)
        sound = container.add_stream("pcm_f32le", RATE, layout="mono")
        container.mux(picture.encode(av.VideoFrame(32, 32, "yuv420p")))
        frame = av.AudioFrame.from_ndarray(scene.dry[None], "flt", "mono")
        frame.sample_rate = RATE
        container.mux(sound.encode(frame))
    np.testing.assert_array_equal(read(tmp_path / "a.mov")[0][:, 0], scene.dry)


def test_tags_after_the_samples_are_not_sound(tmp_path, audio):
    soundfile.write(path := tmp_path / "a.wav", audio, RATE, "PCM_16")
    path.write_bytes(path.read_bytes() + b"id3 " + struct.pack("<I", 9000) + b"x" * 9000)
    np.testing.assert_array_equal(read(path)[0], audio)


@pytest.mark.parametrize(
    ("content", "message"),
    [(None, "does not exist"), (b"", "is empty"), (b"minutes\n" * 99, "no audio")],
)
def test_what_is_not_audio_is_refused(tmp_path, content, message):
    for name in ("a.wav", "a.mp3", "a.raw"):
        if content is not None:
            (tmp_path / name).write_bytes(content)
        with pytest.raises(InputError, match=message):
            read(tmp_path / name)


def test_a_header_without_samples_is_refused(tmp_path):
    soundfile.write(tmp_path / "a.wav", np.zeros((0, 2)), RATE)
    with pytest.raises(InputError, match="no samples"):
        read(tmp_path / "a.wav")


def test_a_bad_sample_is_located_unless_its_channel_is_left_out(tmp_path, audio):
    audio[6 * RATE, 1] = np.inf
    soundfile.write(path := tmp_path / "a.wav", audio, RATE, "FLOAT")
    with pytest.raises(InputError, match=r"inf in channel 1 at 6\.000 s"):
        read(path)
    first = np.concatenate(list(AudioFile.open(path).chunks(channels=[0])))
    np.testing.assert_array_equal(first, audio[:, :1])


def test_a_tag_that_is_not_utf8_does_not_stop_the_sound(tmp_path, scene):
    with soundfile.SoundFile(tmp_path / "a.flac", "w", 16000, 1) as file:
        file.title = "cafe-cafe"
        file.write(scene.dry)
    clean = read_audio(tmp_path / "a.flac")[0]
    latin = (tmp_path / "a.flac").read_bytes().replace(b"cafe-cafe", b"caf\xe9-caf\xe9")
    (tmp_path / "b.flac").write_bytes(latin)
    np.testing.assert_array_equal(read_audio(tmp_path / "b.flac")[0], clean)


@pytest.mark.parametrize("container", ["AIFF", "W64", "CAF", "AU"])
@pytest.mark.parametrize("size", [0, 40000])
def test_other_unfinished_headers_lose_nothing(tmp_path, audio, container, size):
    soundfile.write(path := tmp_path / "a", audio[: size // 4], RATE, "PCM_16", format=container)
    stale = path.read_bytes()
    soundfile.write(path, audio, RATE, "PCM_16", format=container)
    path.write_bytes(stale + path.read_bytes()[len(stale) :])
    np.testing.assert_array_equal(read(path)[0], audio)


ID3V1 = b"TAG" + b"x" * 125
ID3V2 = b"ID3\4\0\0\0\0\x40\0" + (b"TIT2" + bytes(range(256)) * 32)[:8192]
APE = b"x" * 6000 + b"APETAGEX" + struct.pack("<IIII8x", 2000, 6032, 1, 0)


@pytest.mark.parametrize("tag", [ID3V1, ID3V2, APE + ID3V1], ids=["id3v1", "id3v2", "ape"])
@pytest.mark.parametrize("container", ["WAV", "W64", "AIFF", "NIST", "AU", "FLAC", "MP3"])
def test_a_tag_at_the_end_changes_nothing(tmp_path, audio, container, tag):
    soundfile.write(path := tmp_path / "a", audio[:9000], RATE, format=container)
    clean = read(path)[0]
    path.write_bytes(path.read_bytes() + tag)
    samples, notes = read(path)
    np.testing.assert_array_equal(samples, clean)
    assert notes == ""


def test_chunks_after_samples_of_no_size_are_not_sound(tmp_path, audio):
    notes = b"LIST" + struct.pack("<I", 9000) + b"x" * 9000
    soundfile.write(path := tmp_path / "a.wav", audio, RATE, "PCM_16", format="RF64")
    path.write_bytes(b"BW64" + path.read_bytes()[4:] + notes)
    np.testing.assert_array_equal(read(path)[0], audio)
    soundfile.write(path, audio, RATE, "PCM_16")
    path.write_bytes(path.read_bytes()[:40] + b"\xff" * 4 + path.read_bytes()[44:] + notes)
    np.testing.assert_array_equal(read(path)[0], audio)


@pytest.mark.parametrize("writer", ["FFmpeg", "VORBIS", "OPUS"])
@pytest.mark.parametrize("layout", ["3.0", "quad", "5.0", "5.1", "6.1", "7.1"])
def test_an_oggs_channels_come_back_as_they_were_written(tmp_path, writer, layout):
    hertz = 40 + 10 * np.arange(av.AudioLayout(layout).nb_channels)  # low enough for a subwoofer
    tones = 0.2 * np.sin(2 * np.pi * hertz * np.arange(4800)[:, None] / 16000)
    if writer == "FFmpeg":
        record(tmp_path / "a.opus", tones, 16000, layout)
    else:
        soundfile.write(tmp_path / "a.opus", tones, 16000, writer, format="OGG")
    samples, rate = read_audio(tmp_path / "a.opus")
    assert rate == 16000
    assert np.abs(np.fft.rfft(samples, rate, axis=0)).argmax(axis=0) == pytest.approx(hertz, abs=3)


@pytest.mark.parametrize(
    ("languages", "kept"),
    [
        ("und und und", [0, 1, 2]),
        ("eng eng", [0, 1]),
        ("eng deu eng", [0, 2]),
        ("und eng deu", [0, 1]),
    ],
)
def test_tracks_are_channels_unless_they_are_dubs(tmp_path, languages, kept):
    sounds = [noise(0.5, seed=k) for k in range(len(languages.split()))]
    with av.open(str(tmp_path / "a.mkv"), "w") as container:
        tracks = [add_track(container, "pcm_f32le", language=x) for x in languages.split()]
        for k, track in enumerate(tracks):
            feed(container, track, sounds[k], lambda at, k=k: at + 4800 * k)
    samples, notes = read(tmp_path / "a.mkv")
    assert samples.shape[1] == len(kept) and ("track 2 is a dub" in notes) == (1 not in kept)
    for channel, k in zip(samples.T, kept, strict=True):
        np.testing.assert_array_equal(channel[4800 * k :][:24000], sounds[k])


@pytest.mark.parametrize(
    ("encoding", "dtype", "scale"),
    [
        ("s16le", "<i2", 2**15),
        ("S16_BE", ">i2", 2**15),
        ("s32le", "<i4", 2**31),
        ("f32le", "<f4", 1),
    ],
)
def test_samples_with_no_header_are_read_as_described(tmp_path, audio, encoding, dtype, scale):
    audio[0, 0] = -1 / scale  # which begins like an MP3
    (path := tmp_path / "mics.bin").write_bytes((audio * scale).astype(dtype).tobytes())
    with pytest.raises(InputError, match="--raw"):
        read(path)
    np.testing.assert_array_equal(read(path, f"{encoding},16000,2")[0], audio)
    soundfile.write(path, audio[:, 1], RATE, "FLOAT", format="WAV")  # a header is still believed
    np.testing.assert_array_equal(read(path, f"{encoding},16000,2")[0], audio[:, 1:])


@pytest.mark.parametrize("name", ["upload.wav", "upload.m3u8", "upload.ffconcat"])
@pytest.mark.parametrize(
    "text",
    [
        "ffconcat version 1.0\nfile private.mp3\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:9\n#EXTINF:8,\nprivate.mp3\n#EXT-X-ENDLIST\n",
    ],
)
def test_a_playlist_is_not_followed(tmp_path, audio, monkeypatch, name, text):
    monkeypatch.chdir(tmp_path)
    soundfile.write("private.mp3", audio[:9000], RATE)
    (tmp_path / name).write_text(text)
    assert is_sound(tmp_path / "private.mp3") and not is_sound(tmp_path / name)
