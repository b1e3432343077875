"""Speech, overlap and local speakers, from pyannote's segmentation model.

A. Plaquet and H. Bredin, "Powerset multi-class cross entropy loss for neural speaker diarization",
Interspeech 2023. The weights (MIT) come from the Hugging Face hub, once, and are then cached.
"""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tfspatial.diarization.grid import FRAME

REPOSITORY = "onnx-community/pyannote-segmentation-3.0"
REVISION = "733a93b6473d019a773298e08cefa686894b1854"
_FILE, _PATIENCE_S = "onnx/model.onnx", 15
_WINDOW, _STEP = 312, 156  # frames: the 10 s that it was trained on, and half of that
_FIRST_CENTRE, _ITS_HOP = 495, 270  # samples
_EDGE = 30  # frames at a window's ends, which count for less
_AT_ONCE = 6  # windows
_LEVEL = 0.1
# Its seven classes: nobody, each of three speakers, and each pair.
_SPEAKERS = np.array([[0, 0, 0], *np.eye(3), [1, 1, 0], [1, 0, 1], [0, 1, 1]], np.float32)

type Model = Callable[[np.ndarray], np.ndarray]


class Segmentation(NamedTuple):
    """What the model says of each frame.

    Attributes:
        speech: The chance that anyone speaks, `(frames,)`.
        overlap: The chance that two do.
        local: The chance that each window's own three speakers do, `(frames, windows, 3)`, times
            that window's share in the frame.
    """

    speech: np.ndarray
    overlap: np.ndarray
    local: np.ndarray

    @classmethod
    def of(cls, mono: np.ndarray, model: Model) -> Segmentation:
        """Run `model` on half-overlapping windows of 16 kHz audio."""
        frames = -(-len(mono) // FRAME)
        last = max(frames - _WINDOW, 0)
        starts = np.linspace(0, last, -(-last // _STEP) + 1).round().astype(int)
        padded = np.pad(mono, (0, (last + _WINDOW) * FRAME - len(mono)))
        windows = np.stack([padded[start * FRAME :][: _WINDOW * FRAME] for start in starts])
        windows *= _LEVEL / (windows.std(axis=1, keepdims=True) + 1e-30)
        parts = np.array_split(windows, -(-len(windows) // _AT_ONCE))
        classes = np.exp(np.concatenate([model(part[:, None]) for part in parts]))
        steps = np.arange(_WINDOW)
        theirs = np.round(((steps + 0.5) * FRAME - _FIRST_CENTRE) / _ITS_HOP).astype(int)
        taper = np.minimum((np.minimum(steps, steps[::-1]) + 1) / _EDGE, 1)[:, None]
        laid = np.zeros((last + _WINDOW, len(starts), len(_SPEAKERS)), np.float32)
        for k, start in enumerate(starts):
            laid[start : start + _WINDOW, k] = classes[k].take(theirs, 0, mode="clip") * taper
        laid = (laid / laid.sum(axis=(1, 2), keepdims=True))[:frames]
        total, talking = laid.sum(axis=1), _SPEAKERS.sum(axis=1)
        return cls(total @ (talking > 0), total @ (talking > 1), laid @ _SPEAKERS)


@functools.cache
def load_model() -> Model | None:
    """From `(windows, 1, samples)` to log chances. `None` if it is neither cached nor reached."""
    import huggingface_hub as hub
    import onnxruntime
    from huggingface_hub.utils import disable_progress_bars, httpx

    path = hub.try_to_load_from_cache(REPOSITORY, _FILE, revision=REVISION)
    if not isinstance(path, str):
        try:
            # Ask once first: a download would try for half a minute.
            url = hub.hf_hub_url(REPOSITORY, _FILE, revision=REVISION)
            hub.get_hf_file_metadata(url, timeout=_PATIENCE_S)
            with disable_progress_bars():
                path = hub.hf_hub_download(REPOSITORY, _FILE, revision=REVISION)
        except OSError, httpx.HTTPError:
            return None
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
    return lambda windows: session.run(None, {"input_values": windows})[0]
