"""All four jobs on the shipped speech, scored against the simulation's truth."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

import tfspatial
from tfspatial import simulation
from tfspatial.audio.writer import write_audio
from tfspatial.core.atomic import check_output_file
from tfspatial.core.reporting import Reporter
from tfspatial.reports.page import Report

_RATE = 16000
_FILES = (
    "recording.wav",
    "clean.wav",
    "two-talkers.wav",
    "talker.wav",
    "meeting.wav",
    "meeting.rttm",
    "table.wav",
    "tracks/sum.wav",
)


def run_demo(folder: Path, force: bool, reporter: Reporter) -> Iterator[str]:
    """Fill `folder`, and yield a line on each job."""
    recording, clean, both, talker, meeting, rttm, table, together = paths = [
        folder / name for name in _FILES
    ]
    for path in paths:
        check_output_file(path, force=force)
    report = Report(folder / "report.html", force=force)
    options: dict = {"force": force, "reporter": reporter, "report": report}
    speech = [utterance.audio for utterance in simulation.synthetic_speech(_RATE)]

    def change(
        metric: str, before: np.ndarray, after: Path, truth: np.ndarray
    ) -> list[float | None]:
        pair = before, tfspatial.read_audio(after)[0]
        return [tfspatial.evaluate(x, truth, _RATE, metrics=[metric])[metric] for x in pair]

    yield "Synthetic speech in simulated rooms."
    scene = simulation.simulate_scene(speech[1], _RATE, snr_db=12)
    write_audio(recording, [scene.mixture], _RATE, 4)
    tfspatial.enhance_files(recording, clean, **options)
    before, after = change("stoi", scene.mixture[:, scene.best_microphone], clean, scene.dry)
    yield f"enhance: STOI {before:.2f} at the best of four microphones, {after:.2f} in {clean}"

    talk = simulation.simulate_talk(speech[2:4], [(40, 1.5), (160, 1.2)], "circle6")
    write_audio(both, [talk.audio], _RATE, 6)
    tfspatial.extract_files(both, talker, tfspatial.Region(40, 1.5), array="circle6", **options)
    before, after = change("si_sdr", talk.audio[:, 0], talker, talk.targets[0])
    yield f"extract: SI-SDR {before:.1f} dB with a second talker, {after:.1f} dB in {talker}"

    voices = simulation.synthetic_voices(_RATE)
    truth = simulation.simulate_meeting(voices, _RATE, 60, microphones=1, snr_db=20, turn_s=(3, 7))
    write_audio(meeting, [truth.mixture], _RATE)
    turns = tfspatial.diarize_files(meeting, rttm, **options)
    found, error = (
        len({turn.speaker for turn in turns}),
        tfspatial.diarization_error(turns, truth.turns)["der"],
    )
    yield f"diarize: three talkers at one microphone; {found} found, DER {error:.1f}% in {rttm}"

    truth = simulation.simulate_meeting(
        voices, _RATE, 30, snr_db=20, turn_s=(5, 7), pause_s=(-2, -1)
    )
    write_audio(table, [truth.mixture], _RATE, 4)
    tracks = tfspatial.separate_files(table, together.parent, **options).tracks.values()
    best = truth.mixture[:, truth.best_microphone]
    scores = [
        np.array([change("stoi", best, track, dry) for track in tracks], float).max(axis=0)
        for dry in truth.dry_tracks.values()
    ]
    before, after = np.mean(scores, axis=0)
    yield (
        f"separate: three who overlap; STOI {before:.2f} at the best of four microphones, "
        f"{after:.2f} in the {len(tracks)} tracks of {together.parent}"
    )
    yield f"To listen and look, open {report.path}"
