"""The manual's examples run, its links lead somewhere, and the reference is whole."""

import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile
from typer.testing import CliRunner

import tfspatial
from benchmarks.encoding import encode
from docs.site import build, docstrings
from tests.helpers import RATE
from tfspatial.cli.app import app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
WITH_EXAMPLES = [page for page in PAGES if re.search("```(sh|python)", page.read_text())]
BRIEF = {  # a later option overrides the page's
    "train": "--rooms 2 --epochs 1 --steps 1 --validation-steps 1 --batch-size 1 --clip-s 0.5 "
    "--optimizer adam",
    "simulate": "--rooms 2 --engine rays --seconds 0.5",
}


@pytest.fixture(scope="module")
def samples(tmp_path_factory, meeting, talk, voices):
    """The files that the examples name."""
    home, devices = tmp_path_factory.mktemp("samples"), meeting.mixture[: 24 * RATE]
    sounds = {
        "talk.wav": talk.audio,
        "meeting.wav": meeting.mixture[:, 0],
        "laptop.wav": devices[:, 0],
    }
    sounds |= dict.fromkeys(["recording.wav", "recordings/a.wav"], devices[: 2 * RATE])
    sounds |= dict.fromkeys(
        ["clean.wav", "dry.wav", "estimates/a.wav", "references/a.wav", "noise/a.wav"],
        voices[0][:32000],
    )
    sounds |= {f"speech/{k}/a.wav": voice[:64000] for k, voice in enumerate(voices)}
    for name, audio in sounds.items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(home / name, audio, RATE)
    for k, name in enumerate(["phone.m4a", "phone1.m4a", "phone2.mp3"], 1):
        encode(home / name, devices[k * RATE :, k], RATE)
    for name in ("meeting.rttm", "truth.rttm"):
        tfspatial.write_rttm(home / name, meeting.turns, "meeting")
    np.savetxt(home / "mics.csv", tfspatial.load_array("circle6").positions_m, delimiter=",")
    (home / "meetings.csv").write_text("name,laptop\nmonday,laptop.wav")
    shutil.copy(ROOT / "tests" / "stored" / "dml-0.1.keras", home / "fitted.keras")
    return home


@pytest.mark.parametrize("page", WITH_EXAMPLES, ids=lambda page: page.stem)
def test_a_pages_examples_run(page, samples, tmp_path, monkeypatch):
    shutil.copytree(samples, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    names = {}
    for language, code in re.findall(r"```(sh|python)\n(.*?)```", page.read_text(), re.DOTALL):
        if language == "python":
            exec(code, names)
            continue
        for line in re.findall(r"^tfspatial (.*)", code.replace("\\\n", ""), re.MULTILINE):
            words = shlex.split(line, comments=True)
            words += BRIEF.get(words[0], "").split()
            if "-o" in words and Path(words[words.index("-o") + 1]).is_file():
                words.append("--force")
            result = CliRunner().invoke(app, words, catch_exceptions=False)
            assert result.exit_code == 0, result.output


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_a_pages_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            heads = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", head).lower().replace(" ", "-") for head in heads
            ]


def test_the_api_page_has_every_public_name():
    text = (ROOT / "docs" / "api.md").read_text()
    assert [name for name in tfspatial.__all__ if f"`{name}`" not in text] == []
    assert all(getattr(tfspatial, name) for name in tfspatial.__all__)


def test_the_menu_has_every_page():
    assert sorted(ROOT / page for page in build.manual()) == PAGES[1:]


def test_the_reference_has_every_public_name():
    modules = {"layers", "simulation", "baselines", "plots"}
    wanted = set(tfspatial.__all__) - modules
    wanted |= {"baselines.naive_gevd", "plots.timeline"}
    wanted |= {f"layers.{name}" for name in tfspatial.layers.__all__}
    wanted |= {f"simulation.{name}" for name in tfspatial.simulation.__all__}
    assert wanted <= {name.removeprefix("tfspatial.") for name, *_ in build.public_names()}


def test_an_equation_is_typeset_and_an_example_is_not():
    example = "\n    >>> a_b = 1\n\n    >>> a_b"
    assert docstrings.typeset(f"A sum.\n\n    h_{{t−1}} < Φ_n\n\nExample:{example}") == (
        'A sum.\n\n<div class="equation">h<sub>t−1</sub> &lt; Φ<sub>n</sub></div>\n\n'
        f"Examples:{example}"
    )
