"""The page and its parts. Matplotlib and Jinja load only when one is made."""

import base64
import contextlib
import io
import os
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from tfspatial.core.atomic import atomic_path, check_output_file, claimed_file
from tfspatial.core.errors import InputError

_PLAYER_RATE = 24000


@dataclass
class Section:
    """One job's part of a page. Players and pictures are data URIs by their captions."""

    title: str
    summary: str
    remarks: list[str]
    players: dict[str, str] = field(default_factory=dict)
    pictures: dict[str, str] = field(default_factory=dict)
    table: list[dict[str, str]] = field(default_factory=list)


class Report:
    """A page to which jobs add their sections. Give one as `report` to several jobs."""

    def __init__(self, path: str | os.PathLike[str], *, force: bool = False) -> None:
        self.path, self.sections = Path(path), list[Section]()
        if self.path.suffix.lower() not in (".html", ".htm"):
            raise InputError(f"cannot write the report {path}: end its name in .html")
        check_output_file(self.path, force=force)

    def add(self, section: Section) -> None:
        """Write the page with one more section."""
        import jinja2

        self.sections.append(section)
        pages = jinja2.Environment(loader=jinja2.PackageLoader(__package__, ""), autoescape=True)
        with atomic_path(self.path) as partial:
            text = pages.get_template("page.html").render(sections=self.sections)
            partial.write_text(text, "utf-8", "replace")


ReportTarget = Report | str | os.PathLike[str] | None


@contextlib.contextmanager
def open_report(
    target: ReportTarget, inputs: Iterable[Path], *, force: bool
) -> Iterator[Report | None]:
    """A job's `report` argument, checked and claimed before the work begins."""
    if target is None:
        yield None
        return
    report = target if isinstance(target, Report) else Report(target, force=force)
    with claimed_file(report.path, inputs, force=force or report is target):
        yield report


def _uri(kind: str, data: io.BytesIO) -> str:
    return f"data:{kind};base64,{base64.b64encode(data.getvalue()).decode()}"


def picture(figure: Any, *, photo: bool = False) -> str:
    """A Matplotlib figure, as a JPEG if it is full of detail."""
    kind = "jpeg" if photo else "png"
    with warnings.catch_warnings():  # a name in another script is whole in the page's own text
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure.savefig(data := io.BytesIO(), format=kind, dpi=170)
    return _uri(f"image/{kind}", data)


def players(clips: dict[str, np.ndarray], sample_rate: int) -> dict[str, str]:
    """Mono clips as MP3, which every browser plays. All get the same gain."""
    import soundfile
    import soxr

    centred = {name: clip - clip.mean() for name, clip in clips.items() if len(clip)}
    gain = 0.7 / max((np.abs(clip).max() + 1e-20 for clip in centred.values()), default=1)
    found = {}
    for name, clip in centred.items():
        samples = soxr.resample(gain * clip, sample_rate, _PLAYER_RATE)
        soundfile.write(data := io.BytesIO(), samples, _PLAYER_RATE, format="MP3")
        found[name] = _uri("audio/mpeg", data)
    return found
