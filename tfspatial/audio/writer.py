"""Writing audio whole, unclipped, and at flat memory."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np

from tfspatial.audio.encoders import Encoding
from tfspatial.audio.options import WriteOptions
from tfspatial.audio.reader import resampled
from tfspatial.core.atomic import atomic_path
from tfspatial.core.blocks import CHUNK
from tfspatial.core.reporting import Reporter

_CEILING, _LOSSY_CEILING = 0.999, 0.85  # the highest peaks. Lossy codecs overshoot.
_FAINT = 0.01  # below this peak, 24 bits would resolve less than a CD does
_LARGEST_WAV = 0xFFFF0000


def check_writable(
    path: Path, sample_rate: int, channels: int, writing: WriteOptions | None = None
) -> None:
    """Refuse a file name whose format is unknown, or cannot hold this audio in this way."""
    Encoding.choose(path, sample_rate, channels, writing or WriteOptions())


def chosen_encoding(
    path: Path, sample_rate: int, channels: int, writing: WriteOptions, reporter: Reporter | None
) -> Encoding:
    """`Encoding.choose`, with a remark if the format lacks the rate."""
    encoding = Encoding.choose(path, sample_rate, channels, writing)
    if reporter and (rate := encoding.sample_rate) != (writing.sample_rate or sample_rate):
        reporter.note(f"{path.suffix} cannot hold {sample_rate} Hz: writing {path} at {rate} Hz")
    return encoding


def unclipped_gain(
    peak: float, encoding: Encoding, name: object, reporter: Reporter | None
) -> float:
    """The gain, of at most 1, at which `peak` fits. A remark says that `name` was turned down."""
    ceiling = _CEILING if encoding.format.depths else _LOSSY_CEILING
    gain = ceiling / peak if peak > ceiling and encoding.depth != "float" else 1.0
    if reporter and 0 < gain < 0.99:
        reporter.note(f"turned {name} down by {-20 * np.log10(gain):.1f} dB, or it would clip")
    return gain


def write_audio(
    path: Path,
    chunks: Iterable[np.ndarray],
    sample_rate: int,
    channels: int = 1,
    *,
    exact: bool = False,
    writing: WriteOptions | None = None,
    reporter: Reporter | None = None,
) -> None:
    """Write a stream to `path`, turning all of it down if its peak would clip.

    Unless `writing` gives a depth, a WAV has 24 bits, or floats if it is very faint or `exact`.
    Floats are never scaled.
    """
    encoding = chosen_encoding(path, sample_rate, channels, writing or WriteOptions(), reporter)
    rate, depths = encoding.sample_rate, encoding.format.depths
    shaped = (np.ascontiguousarray(chunk, np.float32).reshape(-1, channels) for chunk in chunks)
    with atomic_path(path) as partial, (partial.parent / "samples").open("w+b") as spool:
        peak = 0.0
        for chunk in resampled(shaped, channels, sample_rate, rate):  # the peak is known last
            peak = float(np.max(np.abs(chunk), initial=peak))
            spool.write(chunk.ravel().data)
        if not np.isfinite(peak):
            raise FloatingPointError(f"the audio for {path} is not finite")
        if not encoding.depth and "float" in depths and (exact or 0 < peak < _FAINT):
            encoding = replace(encoding, depth="float")
        gain = unclipped_gain(peak, encoding, path, reporter)
        large = spool.tell() > _LARGEST_WAV
        spool.seek(0)
        blocks = iter(lambda: spool.read(4 * CHUNK * channels), b"")
        samples = (np.frombuffer(b, np.float32).reshape(-1, channels) * gain for b in blocks)
        encoding.encode(samples, partial, large=large)
