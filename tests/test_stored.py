"""Files that a version stored, with what it got from them. Never write them again."""

import gzip
import json
import shutil
from pathlib import Path

import keras
import numpy as np
import pytest
import soundfile

import tfspatial
from tests.helpers import difference_db
from tfspatial import layers, simulation  # noqa: F401 - the first registers them

STORED = Path(__file__).parent / "stored"


@pytest.mark.parametrize(
    "name",
    ["fingerprints-0.1", "window-filters-0.1", "spatialnet-0.1", "separator-0.3", "speaker-0.3"],
)
def test_a_model_of_each_other_builder_opens_whole(tmp_path, name):
    path = tmp_path / "model.keras"
    path.write_bytes(gzip.decompress((STORED / f"{name}.keras.gz").read_bytes()))
    model = keras.saving.load_model(path)
    with np.load(STORED / f"{name}.npz") as arrays:
        values, count = list(arrays.values()), len(model.inputs)
    given, expected = keras.tree.pack_sequence_as(model.input, values[:count]), values[count:]
    outputs = keras.tree.flatten(model(given))
    limit_db = -30 if name.startswith(("window", "separator")) else -70  # WPE amplifies rounding
    for output, stored in zip(outputs, expected, strict=True):
        assert difference_db(np.asarray(output).view("float32"), stored.view("float32")) < limit_db


def test_a_calibration_scores_as_it_did():
    calibration = tfspatial.Calibration.load(STORED / "calibration-1.json")
    scores = [calibration.score(0.1, 0.8, delay, "lda") for delay in ("phases", "peak")]
    assert scores == pytest.approx([11.73646038, 0.6174222])


def test_ready_mixtures_go_on_in_their_own_rooms(tmp_path, cli):
    folder = shutil.copytree(STORED / "mixtures-1", tmp_path / "set")
    (tmp_path / "pair.csv").write_text("0.02,0,0\n-0.02,0,0\n")
    words = "--array pair.csv --engine rays --angle 0 --rooms 1 --mixtures 2 --seconds 0.25"
    assert "rooms of a default training bank" in cli("simulate", "-o", "set", *words.split()).stderr
    clips = json.loads((folder / "cues.json").read_text())["clips"]
    assert [clip["azimuth_deg"] for clip in clips] == pytest.approx([194.323722, 196.047830])

    cli("simulate", "-o", "again", *words.split(), "--seed", 0)
    for kind in ("mixture", "target"):
        old, new = (
            soundfile.read(x / kind / "000000.wav")[0] for x in (folder, tmp_path / "again")
        )
        assert difference_db(new, old) < -60


def test_a_bank_with_a_walk_opens_whole():
    bank = simulation.RoomBank(STORED / "bank-1-moving")
    again = simulation.simulate_layout(bank.protocol, 0, bank.seed)
    assert bank.protocol.moving == 1 and difference_db(bank[0].walk, again.walk) < -60
