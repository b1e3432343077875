"""Talkers who move: following them, tracking them, and noticing that they have left."""

import csv

import numpy as np
import pytest
import soundfile

import tfspatial
from tests.helpers import RATE, difference_db, level_db, span
from tfspatial.core import geometry
from tfspatial.extraction import motion
from tfspatial.extraction.bearings import Bearing
from tfspatial.extraction.hypotheses import by_talker
from tfspatial.extraction.locating import each_block
from tfspatial.extraction.smoothing import smoothed
from tfspatial.extraction.source import ArrayRecording
from tfspatial.extraction.tracking import way_from
from tfspatial.simulation import simulate_talk

WALK = np.array([(0, 340, 1.3), (4, 396, 1.3)])  # through 0°


@pytest.fixture(scope="module")
def walker(utterances):
    return simulate_talk([x[span(0, 4)] for x in utterances[:2]], [WALK, (200, 2)])


def extract(audio, **cues):
    notes = tfspatial.Notes()
    speech = tfspatial.extract(audio, RATE, array="circle6", reporter=notes, **cues)
    return speech, "\n".join(notes.lines)


def test_a_fixed_region_loses_a_walker_and_names_the_option_that_keeps_them(walker):
    fixed, notes = extract(walker.audio, azimuth_deg=340)
    late = span(2.8, 4)
    assert level_db(fixed[late]) < level_db(walker.targets[0][late]) - 15
    assert "--follow" in notes
    followed, notes = extract(walker.audio, azimuth_deg=345, distance_m=1.3, follow=True)
    assert difference_db(followed, walker.targets[0]) < -10
    assert notes.startswith("followed the talker from 3")


def test_following_leaves_a_still_talker_as_they_are(talk):
    plain, followed = (
        extract(talk.audio[span(0, 3)], azimuth_deg=44, follow=x) for x in (False, True)
    )
    np.testing.assert_array_equal(followed[0], plain[0])
    assert followed[1] == plain[1] == ""


def test_the_table_of_locate_is_the_truth_and_steers_a_corpus(tmp_path, cli, walker):
    soundfile.write(tmp_path / "a.wav", walker.audio, RATE, "FLOAT")
    cli(
        *[
            "locate",
            "a.wav",
            "--array",
            "circle6",
            "--over-time",
            "-o",
            "all.csv",
            "--plot",
            "all.svg",
        ]
    )
    assert "<svg" in (tmp_path / "all.svg").read_text()
    with (tmp_path / "all.csv").open() as file:
        rows = list(csv.reader(file))
    talkers = [np.array([r[1:] for r in rows if r[0] == f"talker{k}"], float) for k in (1, 2)]
    assert sum(map(len, talkers)) == len(rows) - 1
    moving, still = sorted(talkers, key=lambda points: -np.ptp(points[:, 1]))
    assert np.abs(geometry.wrapped(moving[:, 1] - 340 - 14 * moving[:, 0])).max() < 4
    assert np.abs(still[:, 1] - 200).max() < 4
    assert np.ptp(moving[:, 0]) > 3

    np.savetxt(tmp_path / "way.csv", moving, delimiter=",", header="time_s,azimuth_deg")
    (tmp_path / "list.csv").write_text("id,audio,azimuth,end\na,a.wav,way.csv,1.5")
    cli(*["extract", "list.csv", "--array", "circle6", "-o", "out"])
    speech = soundfile.read(tmp_path / "out/a.wav")[0]
    assert difference_db(speech, walker.targets[0][span(0, 1.5)]) < -8


def test_each_block_knows_its_time():
    clock = np.arange(20 * RATE, dtype=np.float32)[:, None] / RATE
    audio = np.random.default_rng(0).standard_normal((len(clock), 2)) + 100 * clock
    recording = ArrayRecording.of_audio(audio, RATE, tfspatial.load_array([(0, 0), (0.1, 0)]))

    def listen(block, start_s, _):
        yield start_s, block[:100].mean() / 100

    told, true = np.transpose(list(each_block(recording, listen, "", tfspatial.Notes())))
    assert len(told) > 1
    np.testing.assert_allclose(told, true, atol=0.02)


def heard(rng, *talkers):
    """Noisy bearings, and a few strays, of talkers who are `(times, azimuths, pause)`."""
    found = [Bearing(t, rng.uniform(0, 360), 7, 0.5) for t in rng.uniform(0, 12, 8)]
    for times, azimuths, (start, end) in talkers:
        found += [
            Bearing(t, (np.interp(t, times, azimuths) + rng.normal(0, 2.5)) % 360, 3, 0.03)
            for t in rng.uniform(0, 12, 55)
            if not start < t < end
        ]
    return sorted(found)


@pytest.mark.parametrize(
    ("wanted", "other"),
    [
        (([0, 12], [0, 90], (4, 7)), ([0], [42], (0, 0))),
        (([0, 12], [0, 90], (0, 0)), ([0, 12], [90, 0], (0, 0))),
        (([0], [0], (4.5, 7.5)), ([0, 12], [-45, 45], (0, 0))),
        (([0], [0], (5, 12)), ([0], [40], (0, 6.5))),
        (([0], [0], (0, 7)), ([0], [30], (6, 12))),
        (([0, 12], [0, 120], (0, 2.5)), ([0], [200], (0, 0))),
    ],
    ids=["passes silently", "cross", "is passed", "hands over", "speaks late", "walks first"],
)
def test_the_track_stays_with_its_talker(wanted, other, rng):
    way = way_from(by_talker(heard(rng, wanted, other), None), 3, None)
    true = np.interp(way.times_s, *wanted[:2])
    assert geometry.separation_deg(way.azimuth_deg, true, None).max() < 8
    assert way.times_s[-1] > (4 if wanted[2][1] == 12 else 11)


def test_nobody_is_followed_from_an_empty_direction(rng):
    assert way_from(by_talker(heard(rng, ([0], [40], (0, 0))), None), 10, None) is None


def test_a_line_follows_a_walk_past_its_end(rng):
    found = heard(rng, ([0, 12], [60, -60], (0, 0)))
    found = [x._replace(azimuth_deg=abs(geometry.wrapped(x.azimuth_deg))) for x in found]
    way = way_from(by_talker(found, 0), -60, 0)
    assert geometry.separation_deg(way.at([1, 11]), [50, -50], 0).max() < 6


def test_one_gait_is_a_textbook_kalman_filter():
    belief, t, noise = np.zeros((1, 6, 3)), 0.4, motion._ACCELERATION[2]
    belief[0, :, 2] = 1, 10, 5, 4, 1, 9
    after, _ = motion.updated(motion.predicted(belief, np.array([t])), np.array([15.0]), 2.0)
    step, process = np.array([[1, t], [0, 1]]), np.array([[t**3 / 3, t**2 / 2], [t**2 / 2, t]])
    state, spread = step @ [10, 5], step @ [[4, 1], [1, 9]] @ step.T + noise * process
    spread[0, 0] += motion._FIDGET * t
    gain = spread[0] / (spread[0, 0] + 4)
    spread -= np.outer(gain, spread[0])
    expected = [*(state + gain * (15 - state[0])), *spread[np.triu_indices(2)]]
    np.testing.assert_allclose(after[0, 1:, 2], expected)
    assert after[0, 0].sum() == pytest.approx(1)


def test_smoothing_spans_an_hour_of_silence():
    times = np.r_[0:2:0.2, 3600:3602:0.2]
    way = smoothed([Bearing(t, 50, 3, 0) for t in times])
    np.testing.assert_allclose([way.times_s, way.azimuth_deg], [times, 50 + 0 * times], atol=1e-3)
