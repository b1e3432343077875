import contextlib
import errno
import os
import resource
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import soundfile
import soxr
from typer.testing import CliRunner

from tests.helpers import RATE, difference_db
from tests.media import noise, place_of, read
from tfspatial import InputError, Notes, enhance_files
from tfspatial.audio.encoders import FORMATS, Encoding
from tfspatial.audio.options import WriteOptions
from tfspatial.audio.writer import check_writable, write_audio
from tfspatial.cli.app import app
from tfspatial.core.atomic import (
    atomic_path,
    claimed_file,
    claimed_folder,
    clear_partials,
    scratch_folder,
)


@pytest.mark.parametrize("name", ["a.wav", "new/folder/a.FLAC", "a.aiff"])
def test_a_loud_signal_is_turned_down_not_clipped(tmp_path, scene, name):
    loud, notes = 2 * scene.dry / np.abs(scene.dry).max(), Notes()
    write_audio(tmp_path / name, np.array_split(loud, 3), RATE, reporter=notes)
    assert difference_db(soundfile.read(tmp_path / name)[0], loud * 0.999 / 2) < -100
    assert "6.0 dB" in notes.lines[0]


def test_a_faint_signal_keeps_its_detail(tmp_path, scene):
    write_audio(tmp_path / "a.wav", [1e-6 * scene.dry], RATE)
    assert difference_db(soundfile.read(tmp_path / "a.wav")[0], 1e-6 * scene.dry) < -100


@pytest.mark.parametrize("fault", [KeyboardInterrupt, OSError, FloatingPointError])
def test_a_failure_leaves_the_old_file_and_nothing_else(tmp_path, fault):
    def chunks():
        yield np.ones(100)
        if fault is not FloatingPointError:
            raise fault
        yield from (np.full(100, np.nan), np.ones(100))

    (path := tmp_path / "a.wav").write_bytes(b"old")
    with pytest.raises(fault):
        write_audio(path, chunks(), RATE)
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_bytes() == b"old"


@pytest.mark.parametrize(
    ("name", "channels"), [("a.doc", 1), ("a.flac", 9), ("a.mp3", 3), ("a.ogg", 6)]
)
def test_a_format_that_cannot_hold_the_audio_is_refused(tmp_path, name, channels):
    with pytest.raises(InputError, match=r"\.wav"):
        write_audio(tmp_path / name, [np.zeros((9, channels))], RATE, channels)


@pytest.mark.parametrize(("name", "least_kbps"), [("a.mp3", 128), ("a.m4a", 120), ("a.opus", 80)])
def test_lossy_defaults_keep_the_length_the_level_and_enough_bits(tmp_path, name, least_kbps):
    sound = soxr.resample(noise(2, RATE), RATE, 48000)[:95001]
    write_audio(path := tmp_path / name, [sound], 48000)
    back, notes = read(path)
    assert len(back) == len(sound) and notes == ""
    assert back[:, 0] @ sound / (sound @ sound) == pytest.approx(1, abs=0.02)
    assert path.stat().st_size * 8 / 2 / 1000 > least_kbps


@pytest.mark.parametrize(
    ("name", "kbps"), [("a.mp3", 32), ("a.mp3", 96), ("a.m4a", 48), ("a.opus", 32)]
)
def test_a_chosen_bit_rate_is_met_and_shifts_nothing(tmp_path, name, kbps):
    sound = noise(3, RATE)
    write_audio(path := tmp_path / name, [sound], RATE, writing=WriteOptions(bit_rate_kbps=kbps))
    assert path.stat().st_size * 8 / 3 / 1000 == pytest.approx(kbps, rel=0.2)
    assert place_of(sound[RATE : 2 * RATE], read(path)[0]) == RATE


@pytest.mark.parametrize(
    ("name", "depth", "subtype"), [("a.flac", 16, "PCM_16"), ("a.wav", "float", "FLOAT")]
)
def test_a_chosen_rate_and_depth_are_met(tmp_path, name, depth, subtype):
    def tone(rate):
        return 0.5 * np.sin(2 * np.pi * 440 * np.arange(rate) / rate)

    write_audio(tmp_path / name, [tone(RATE)], RATE, writing=WriteOptions(44100, depth))
    back, rate = soundfile.read(tmp_path / name)
    assert (rate, len(back), soundfile.info(tmp_path / name).subtype) == (44100, 44100, subtype)
    assert difference_db(back[999:-999], tone(44100)[999:-999]) < -80


def test_a_rate_that_a_format_lacks_gives_way_unless_it_was_chosen(tmp_path):
    write_audio(tmp_path / "a.mp3", [noise(0.1, 96000)], 96000, reporter=(notes := Notes()))
    assert soundfile.info(tmp_path / "a.mp3").samplerate == 48000 and "48000" in notes.lines[0]
    for name, asked in [
        ("a.mp3", WriteOptions(96000)),
        ("a.mp3", WriteOptions(bit_rate_kbps=320)),
        ("a.mp3", WriteOptions(depth="16")),
        ("a.flac", WriteOptions(depth="float")),
        ("a.wav", WriteOptions(bit_rate_kbps=128)),
    ]:
        with pytest.raises(InputError):
            check_writable(tmp_path / name, RATE, 1, asked)


@contextlib.contextmanager
def room_for(size):
    """Fail writes past `size` bytes of a file, as a full disk does."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.parametrize("suffix", FORMATS)
@pytest.mark.parametrize("share", [0.01, 0.5, 0.9999])
def test_a_full_disk_is_never_taken_for_success(tmp_path, suffix, share):
    path, sound = tmp_path / f"a{suffix}", [noise(1, RATE)[:, None]]
    encoding = Encoding.choose(path, RATE, 1, WriteOptions())
    encoding.encode(sound, path)
    with (
        pytest.raises(OSError, match=rf"^could not write .*new/a\{suffix} \(File too large\)"),
        room_for(int(share * path.stat().st_size)),
        atomic_path(tmp_path / "new" / path.name) as partial,
    ):
        encoding.encode(sound, partial)
    assert list(tmp_path.iterdir()) == [path]


def test_a_failed_temporary_file_is_named_as_such(tmp_path):
    with (
        pytest.raises(OSError, match=r"a temporary file in .* TMPDIR"),
        room_for(10),
        atomic_path(tmp_path / "a.wav"),
        scratch_folder() as folder,
    ):
        (folder / "samples").write_bytes(bytes(99))


def test_a_librarys_own_error_for_a_full_disk_names_the_output(tmp_path):
    with pytest.raises(OSError, match=r"could not write .*model"), atomic_path(tmp_path / "model"):
        raise RuntimeError(f"variables_temp/part-0; {os.strerror(errno.ENOSPC)} [Op:SaveV2]")


def in_another_run(function, *arguments):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(function, *arguments).result()


def test_of_two_runs_at_one_output_the_second_is_refused(tmp_path):
    soundfile.write(tmp_path / "in.wav", np.zeros(99), RATE)
    (tmp_path / "link").symlink_to(tmp_path)
    with claimed_file(output := tmp_path / "new" / "a.wav"):
        with pytest.raises(InputError, match="another run is writing"):
            in_another_run(enhance_files, tmp_path / "in.wav", tmp_path / "link/new/a.wav")
        in_another_run(write_audio, output.with_stem("b"), [np.zeros(5)], RATE)
        in_another_run(clear_partials, tmp_path)
        write_audio(output, [np.zeros(9)], RATE)
    assert {p.name: soundfile.info(p).frames for p in output.parent.iterdir()} == {
        "a.wav": 9,
        "b.wav": 5,
    }


def test_of_two_runs_in_one_training_folder_the_second_is_refused(tmp_path):
    with claimed_folder(tmp_path / "run"):
        result = in_another_run(CliRunner().invoke, app, ["train", "-o", str(tmp_path / "run")])
    assert "another run is writing" in str(result.exception)
    assert not list(tmp_path.iterdir())


def test_a_killed_run_blocks_nothing_and_what_it_left_is_cleared(tmp_path):
    script = """import os, pathlib
from tfspatial.core.atomic import atomic_path
with atomic_path(pathlib.Path("a.wav")) as a, atomic_path(pathlib.Path("deep/b.wav")) as b:
    a.write_text("half"), b.write_text("half"), os._exit(9)"""
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path).returncode == 9
    write_audio(tmp_path / "a.wav", [np.zeros(9)], RATE)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.wav", "deep"]
    assert list((tmp_path / "deep").iterdir())
    clear_partials(tmp_path)
    assert not list((tmp_path / "deep").iterdir())
