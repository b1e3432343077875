import base64
import io
from html.parser import HTMLParser

import numpy as np
import pytest
import soundfile

import tfspatial
from tests.helpers import RATE, level_db
from tfspatial.reports import sections
from tfspatial.reports.survey import Survey
from tfspatial.simulation import record_on_device


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.sources, self.texts, self.tags = [], [], set()
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.sources += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.texts += [data] if data.strip() else []

    @property
    def sounds(self):
        mp3s = (uri.split(",")[1] for uri in self.sources if uri.startswith("data:audio"))
        return [soundfile.read(io.BytesIO(base64.b64decode(mp3))) for mp3 in mp3s]


def test_the_enhance_report_gives_each_device_and_keeps_names_as_text(tmp_path, meeting):
    paths = tmp_path / "a.wav", tmp_path / "<script>&lt; $x$ 録音.wav"
    soundfile.write(paths[0], meeting.mixture[: 40 * RATE, 0], RATE)
    late = record_on_device(meeting.mixture[: 40 * RATE, 1], RATE, start_s=4, drift_ppm=100)
    soundfile.write(paths[1], late, RATE)
    tfspatial.enhance_files(paths, tmp_path / "out.wav", report=tmp_path / "page.html")
    page = Page(tmp_path / "page.html")
    assert "script" not in page.tags and all(uri.startswith("data:") for uri in page.sources)
    name, noise_db, _, offset_s, drift_ppm = page.texts[-5:]
    assert name == str(paths[1])
    assert float(noise_db) == pytest.approx(level_db(meeting.noise[:, 1]), abs=3)
    assert (float(offset_s), float(drift_ppm)) == (
        pytest.approx(4, abs=0.03),
        pytest.approx(100, abs=3),
    )
    assert [round(len(sound) / rate) for sound, rate in page.sounds] == [30, 30]


def test_an_hour_stays_small_and_plays_where_the_talker_is(tmp_path, talk):
    speech = np.zeros(3600 * 4000, "float32")
    speech[2000 * 4000 : 2020 * 4000] = talk.targets[0]
    soundfile.write(tmp_path / "out.wav", speech, 4000)
    chunks = (np.c_[part, part] for part in np.array_split(speech, 100))
    section = sections.extraction(
        chunks, 4000, ["a", "b"], np.eye(3)[:2] / 10, (40, None), tmp_path / "out.wav", []
    )
    tfspatial.Report(tmp_path / "page.html").add(section)
    assert (tmp_path / "page.html").stat().st_size < 1e6
    assert "The players hold 33:" in section.summary


def test_silence_and_a_scrap_get_a_page(tmp_path):
    for k, samples in enumerate((20, 20000)):
        soundfile.write(tmp_path / "in.wav", np.zeros((samples, 4)), RATE)
        report = tfspatial.Report(tmp_path / f"{k}.html")
        tfspatial.diarize_files(tmp_path / "in.wav", tmp_path / f"{k}.rttm", report=report)
        tfspatial.enhance_files(tmp_path / "in.wav", tmp_path / f"{k}.wav", report=report)
        assert {"found no speech", "silent"} <= set(Page(report.path).texts)


def test_a_report_is_not_replaced_unasked(tmp_path):
    (tmp_path / "page.html").write_text("mine")
    soundfile.write(tmp_path / "in.wav", np.zeros(999), RATE)
    with pytest.raises(tfspatial.InputError, match="--force"):
        tfspatial.enhance_files(
            tmp_path / "in.wav", tmp_path / "out.wav", report=tmp_path / "page.html"
        )
    assert not (tmp_path / "out.wav").exists()


def test_a_survey_cuts_clips_across_its_chunks(rng):
    audio = rng.standard_normal((25 * 4000, 2), "float32") * np.float32([1, 0.01])
    found = Survey.of(np.array_split(audio, 7), 2, 4000, [(9.5, 21), (24, 30)])
    np.testing.assert_array_equal(found.clips[0], audio[38000:84000])
    np.testing.assert_array_equal(found.clips[1], audio[96000:])
    np.testing.assert_allclose(found.noise_and_speech_db, [[0, 0], [-40, -40]], atol=0.6)
