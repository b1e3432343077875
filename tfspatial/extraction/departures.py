"""Noticing that the talker has walked out of a fixed region."""

import numpy as np
from scipy.ndimage import binary_opening

from tfspatial.core import geometry
from tfspatial.core.geometry import REGION_DEG
from tfspatial.core.reporting import clock
from tfspatial.extraction.cache import extractor_for
from tfspatial.extraction.emptiness import reference_channel
from tfspatial.extraction.source import ArrayRecording
from tfspatial.extraction.tracking import ways_in

_FRAME_S, _LULL_FRAMES = 0.5, 3
_KEPT = 0.05  # in a lull, the output has less than this share of the microphone's energy
_LULLS, _AROUND_S = 3, 6.0  # the longest are looked into, from this long before to as long after
_EDGE_DEG = 22.0  # about where the model lets go of a talker
_FEWEST_OUTSIDE = 4  # points of a trajectory


class DepartureWatch:
    """Follows an extraction, and then looks for a talker who left as the region fell empty."""

    def __init__(self, sample_rate: int) -> None:
        self._rate, self._done = sample_rate, 0
        self._times_s: list[float] = []
        self._empty: list[bool] = []

    def add(self, audio: np.ndarray, speech: np.ndarray) -> None:
        frame, heard = round(_FRAME_S * self._rate), audio[:, reference_channel(audio)]
        for at in range(0, len(speech), frame):
            kept, whole = (np.var(x[at : at + frame], dtype=np.float64) for x in (speech, heard))
            self._times_s.append((self._done + at) / self._rate)
            self._empty.append(bool(kept < _KEPT * whole))
        self._done += len(speech)

    def line(self, recording: ArrayRecording, azimuth_deg: float) -> str | None:
        """What to say, if someone did."""
        lulls = binary_opening([False, *self._empty, False], np.ones(_LULL_FRAMES))
        starts, ends = np.flatnonzero(np.diff(lulls)).reshape(-1, 2).T
        longest = np.sort(starts[np.argsort(starts - ends, kind="stable")[:_LULLS]])
        starts_s = [max(self._times_s[k] - _AROUND_S, 0) for k in longest]
        positions, excerpts = recording.positions_m, recording.excerpts(starts_s, 2 * _AROUND_S)
        axis_deg = geometry.line_axis_deg(positions)
        for start_s, audio in zip(starts_s, excerpts, strict=True):
            for way in ways_in(audio, positions, extractor_for(None, recording.sample_rate)):
                apart = geometry.separation_deg(way.azimuth_deg, azimuth_deg, axis_deg)
                times_s = start_s + way.times_s
                gone = apart > max(_EDGE_DEG, apart[0] + REGION_DEG)
                muted = gone & lulls[np.searchsorted(self._times_s, times_s, "right")]
                if apart[0] < _EDGE_DEG and muted.sum() >= _FEWEST_OUTSIDE:
                    return (
                        f"the region falls empty at {clock(times_s[muted][0])}, while speech goes "
                        f"on beside it and moves to {round(way.azimuth_deg[muted][-1]) % 360}°: "
                        "to stay with a talker who moves, add --follow"
                    )
        return None
