import itertools
import json
import sys
import types
from pathlib import Path

import numpy as np
import pytest
import soundfile
from scipy.signal import butter, coherence, sosfilt

from tests.helpers import RATE, difference_db, level_db
from tfspatial import InputError, load_array
from tfspatial.core import geometry
from tfspatial.simulation import (
    Cast,
    Layout,
    Mixtures,
    Protocol,
    Room,
    RoomBank,
    measure_reverberation,
    simulate_layout,
    sounds,
)
from tfspatial.simulation.acoustics import direct_arrival
from tfspatial.simulation.casting import CastRanges
from tfspatial.simulation.ready import TEST_SEED

SIX = load_array("circle6").positions_m
INPUTS = {"audio": np.empty((0, 0, 0)), "azimuth_deg": np.empty(0)}


def test_rays_agree_with_pyroomacoustics():
    full, fast = (
        Room((9, 11, 3.4), 0.4, "sabine", engine).impulse_responses(
            [5.1, 5.8, 1.4], np.add(SIX[:2], [3.7, 4.6, 1.4]), RATE
        )
        for engine in ("pyroomacoustics", "rays")
    )
    band = butter(4, [100, 6000], "band", fs=RATE, output="sos")
    assert difference_db(*(sosfilt(band, x[:1500], axis=0) for x in (fast, full))) < -30
    expected = measure_reverberation(full[:, 0], RATE)
    assert measure_reverberation(fast[:, 0], RATE) == pytest.approx(expected, rel=0.1, abs=0.3)


def test_gpurir_gets_its_own_convention_and_gives_ours(monkeypatch):
    def simulate(size, beta, sources, microphones, images, seconds, rate):
        """The direct sound alone, scaled as gpuRIR's kernel does."""
        assert sources.shape == (1, 3) and (sources < size).all() and len(images) == 3
        np.testing.assert_allclose(beta, [np.sqrt(1 - 0.161 * 90 / 126 / 0.4)] * 6, rtol=1e-3)
        apart = np.linalg.norm(microphones - sources, axis=1)[:, None]
        return (np.sinc(np.arange(int(seconds * rate)) - apart / 343 * rate) / (4 * np.pi * apart))[
            None
        ]

    room, distance = Room(formula="sabine", engine="gpurir"), 343 * 100 / RATE
    monkeypatch.setitem(sys.modules, "gpuRIR", None)
    with pytest.raises(InputError, match="needs gpuRIR"):
        room.impulse_responses([1, 1, 1], [[2, 2, 2]], RATE)
    fake = types.SimpleNamespace(simulateRIR=simulate, t2n=lambda seconds, size: [9, 9, 9])
    monkeypatch.setitem(sys.modules, "gpuRIR", fake)
    response = room.impulse_responses([1, 1, 1.5], [[1, 1 + distance, 1.5]], RATE)[:, 0]
    assert (response.argmax(), response.max()) == (100, pytest.approx(1 / distance))


def test_sabine_refuses_a_room_that_is_too_dry():
    with pytest.raises(InputError, match=r"above 0\.12 and up to 1\.1 s"):
        Room(t60_s=0.04, formula="sabine")


def test_the_cues_of_a_known_decay(rng):
    decay = 10 ** (-3 * np.arange(RATE) / RATE / 0.5)
    tail = 0.02 * rng.choice([-1, 1], RATE) * decay
    response = np.r_[np.zeros(70), 1, np.zeros(60), tail]
    early, late = np.sum(tail[:739] ** 2), np.sum(tail[739:] ** 2)
    expected = {
        "t60_s": 0.5,
        "drr_db": -10 * np.log10(early + late),
        "c50_db": 10 * np.log10((1 + early) / late),
    }
    assert measure_reverberation(response, RATE) == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("varied", [False, True])
def test_the_direct_sound_comes_from_where_the_layout_says(varied):
    for index in range(6):
        layout = simulate_layout(Protocol(3 * SIX, varied, engine="rays"), index)
        for azimuth, distance, heard in zip(
            layout.azimuth_deg, layout.distance_m, layout.responses, strict=False
        ):
            paths = np.array([direct_arrival(response) for response in heard]) / RATE * 343
            assert paths.mean() == pytest.approx(distance, abs=0.04)
            x, y = -paths @ layout.array_m[:, :2]
            assert geometry.separation_deg(np.degrees(np.arctan2(y, x)), azimuth, None) < 8


def test_a_controlled_split_holds():
    for index in range(10):
        layout = simulate_layout(Protocol(SIX, False, (5, 10), (0.7, 0.9), "rays"), index)
        assert 5 <= geometry.separation_deg(*layout.azimuth_deg, None) <= 10
        assert 0.7 <= np.ptp(layout.distance_m) <= 0.9
        assert layout.distance_m.min() >= 0.5 and layout.distance_m.max() <= 3


def test_a_bank_resumes_to_the_same_rooms_and_keeps_its_recipe(tmp_path, bank):
    RoomBank.simulate(tmp_path, 2, bank.protocol)
    first = min(tmp_path.glob("room-*"))
    written = first.stat().st_mtime_ns
    again = RoomBank.simulate(tmp_path, 4, bank.protocol)
    assert (len(again), first.stat().st_mtime_ns) == (4, written)
    np.testing.assert_array_equal(again[3].responses, bank[3].responses)
    with pytest.raises(InputError, match="other options"):
        RoomBank.simulate(tmp_path, 4, bank.protocol, seed=1)
    with pytest.raises(InputError, match="no bank"):
        RoomBank.simulate(tmp_path.parent, 4, bank.protocol)


def test_a_bank_of_version_1_opens_whole():
    """It must never be written again."""
    bank = RoomBank(Path(__file__).parent / "stored" / "bank-1")
    assert bank.protocol == Protocol([(0.02, 0), (-0.02, 0)], False, (0, 0), (1, 2), "rays")
    layout = bank[0]
    assert layout.responses.shape[:2] == (3, 2) and layout.azimuth_deg[0] == layout.azimuth_deg[1]
    assert direct_arrival(layout.responses[0, 0]) / RATE * 343 == pytest.approx(
        layout.distance_m[0], abs=0.04
    )


def test_the_target_is_the_first_50_ms_at_microphone_0(bank, voices):
    responses = np.zeros((2, 2, 2000), "float32")
    responses[0, :, 100] = responses[0, :, 700] = responses[0, 0, 1500] = responses[1, :, 0] = 1
    layout = Layout(SIX[:2], np.zeros(1), np.ones(1), responses)
    for seed in range(4):
        clip = Mixtures(bank, voices).mix(layout, np.random.default_rng(seed), Cast([0], [0], {}))
        noise_db = level_db(clip.audio[:, 1] - clip.target) - level_db(clip.audio[:, 0])
        assert -23 < noise_db < -8
        assert level_db(clip.audio[:, 0] - clip.target) > level_db(clip.target) - 5


def test_cues_err_by_no_more_than_the_paper_says(bank, voices):
    source = Mixtures(bank, voices, seconds=0.5)
    for k in range(18):
        cues, layout = source[k].cues, bank[k % 6]
        true = (Cast.on(layout, [], talker).cues for talker in range(3))
        limits = {"azimuth_deg": 3, "distance_m": 0.1, "t60_s": 0.19, "drr_db": 2.7, "c50_db": 2.2}
        assert any(all(0 < abs(cues[n] - t[n]) <= limits[n] for n in limits) for t in true)


def test_any_batch_and_any_share_of_it_can_be_made_alone(bank, voices):
    source = Mixtures(bank, voices, seconds=0.5, seed=3)
    third = next(itertools.islice(source.batches(INPUTS, 4), 2, None))
    halves = [source.batch(INPUTS, 4, 2, (k, 2))[0]["audio"] for k in (0, 1)]
    np.testing.assert_array_equal(np.concatenate(halves), third[0]["audio"])
    assert not np.array_equal(source.batch(INPUTS, 4, 1)[1], third[1])


def test_varied_scenes_have_empty_regions_and_unknown_distances(tmp_path, voices):
    bank = RoomBank.simulate(tmp_path, 16, Protocol(varied=True, engine="rays"))
    source = Mixtures(bank, voices, seconds=0.5)
    clips = [source[k] for k in range(160)]
    assert {len(clip.array) for clip in clips} == set(range(2, 9))
    assert 3 < sum(not clip.target.any() for clip in clips) < 25
    assert 15 < sum(not clip.cues["distance_m"] for clip in clips) < 60
    assert all(np.isfinite(clip.audio).all() and clip.audio.dtype == "float32" for clip in clips)


def test_only_echoes_can_part_talkers_in_one_direction():
    layout = Layout(SIX, np.array([40, 42, 120, 200]), np.array([1, 3, 2, 2]), np.zeros((5, 6, 1)))

    def in_line(dry):
        casts = (CastRanges().draw(layout, np.random.default_rng(k), dry) for k in range(200))
        return sum({0, 1} <= set(cast.talkers) for cast in casts if cast.talkers[0] < 2)

    assert in_line(dry=False) > 40 and in_line(dry=True) == 0


def test_diffuse_noise_has_the_coherence_of_a_diffuse_field(rng):
    noise = np.fft.irfft(sounds.diffuse(sounds.white_spectra(6, 1 << 17, rng), SIX))
    hertz, measured = coherence(noise[0], noise[3], RATE)
    np.testing.assert_allclose(
        measured[1:-1], np.sinc(2 * hertz * 0.0926 / 343)[1:-1] ** 2, atol=0.06
    )


def test_simulate_writes_ready_mixtures_and_goes_on(tmp_path, cli, voices):
    words = "simulate", "-o", "set", "--engine", "rays", "--seconds", 0.5, "--angle", "0"
    cli(*words, "--mixtures", 1)
    cli(*words, "--mixtures", 3)
    clips = json.loads((tmp_path / "set" / "cues.json").read_text())["clips"]
    expected = Mixtures(RoomBank(tmp_path / "set"), voices, seconds=0.5, seed=TEST_SEED)[2]
    assert len(clips) == 3 and clips[2]["drr_db"] == expected.cues["drr_db"]
    audio = soundfile.read(tmp_path / "set" / "mixture" / clips[2]["file"], dtype="float32")[0]
    np.testing.assert_array_equal(audio, expected.audio)


def test_by_default_a_test_set_shares_no_room_with_a_training_bank(tmp_path, cli):
    words = "simulate", "--engine", "rays", "--rooms", 3, "--seconds", 0.25, "-o"
    cli(*words, "rooms")
    cli(*words, "set", "--mixtures", 3)
    banks = (RoomBank(tmp_path / name) for name in ("rooms", "set"))
    assert len({room.responses.tobytes() for bank in banks for room in bank}) == 6
    assert "a bank to train on" in cli(*words, "rooms", "--mixtures", 3, status=1).stderr


@pytest.mark.parametrize("length", [50, 1000])
def test_noise_is_cut_from_a_loop_at_even_distances(rng, length):
    cuts = np.fft.irfft(sounds.noise_spectra([np.arange(length, dtype="float32")], 5, 128, rng))
    cuts = cuts.round()
    assert np.all(np.diff(cuts, axis=1) % length == 1)
    assert np.all(np.diff(cuts, axis=0) % length == length // 5)
