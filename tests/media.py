"""Files as recorders and browsers write them, made with FFmpeg's own encoders."""

import av
import numpy as np
from scipy.signal import correlate, lfilter

from tfspatial import Notes
from tfspatial.audio.reader import AudioFile

CODECS = {
    **dict.fromkeys([".aac", ".m4a", ".ts", ".flv"], "aac"),
    **dict.fromkeys([".opus", ".webm"], "libopus"),
    ".mka": "pcm_f32le",
    ".mp3": "libmp3lame",
    ".flac": "flac",
    ".ac3": "ac3",
}


def noise(seconds, rate=48000, seed=0):
    """Sound that never repeats, so that any piece of it shows where it lies."""
    white = np.random.default_rng(seed).standard_normal(round(seconds * rate))
    return lfilter([0.03], [1, -0.9], white).astype(np.float32)


def add_track(container, codec, rate=48000, layout="mono", **metadata):
    stream = container.add_stream(codec, rate, layout=layout)
    stream.codec_context.bit_rate = 64000 * stream.codec_context.layout.nb_channels
    if codec == "aac":
        stream.codec_context.options = {"aac_coder": "fast"}
    if codec == "libopus":
        stream.codec_context.options = {
            "mapping_family": str(int(layout not in ("mono", "stereo")))
        }
    stream.metadata.update(metadata)
    return stream


def feed(container, stream, audio, stamp=lambda at: at):
    """Encode packets of 960 samples, each at the time to which `stamp` maps its first."""
    context = stream.codec_context
    for at in range(0, len(audio), 960):
        samples = np.ascontiguousarray(audio[at : at + 960], np.float32).reshape(1, -1)
        frame = av.AudioFrame.from_ndarray(samples, "flt", context.layout.name)
        frame.sample_rate, frame.pts = context.sample_rate, int(stamp(at))
        container.mux(stream.encode(frame))
    container.mux(stream.encode(None))


def record(path, audio, rate=48000, layout="mono", stamp=lambda at: at, **options):
    options |= {"movflags": "faststart"} if path.suffix == ".m4a" else {}
    with av.open(str(path), "w", options=options) as container:
        feed(container, add_track(container, CODECS[path.suffix], rate, layout), audio, stamp)
    return path


def read(path, raw=None):
    """The samples, and the remarks as one text."""
    notes = Notes()
    return np.concatenate(list(AudioFile.open(path, raw).chunks(notes))), "\n".join(notes.lines)


def place_of(piece, audio):
    """The sample at which the first channel of `audio` holds `piece`."""
    return int(np.argmax(correlate(audio[:, 0], piece, "valid")))
