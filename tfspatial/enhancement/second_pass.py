"""The gains that are known only once all the speech has been heard, at flat memory."""

from collections.abc import Generator, Iterator

import numpy as np
import tensorflow as tf

from tfspatial.core.atomic import scratch_folder
from tfspatial.enhancement import loudness
from tfspatial.enhancement.blocks import final_gain
from tfspatial.enhancement.options import EnhanceOptions
from tfspatial.streaming.step import Carried

_PIECE_REACHES = 500  # about 10 s


def second_pass(
    speech: Generator[np.ndarray, None, Carried], sample_rate: int, options: EnhanceOptions
) -> Iterator[np.ndarray]:
    """Keep `speech` in a temporary file, then yield it at the main talker's level or a loudness."""
    limit = loudness.Limiter(sample_rate)
    with scratch_folder() as folder, (folder / "speech").open("w+b") as spool:
        peak = 0.0
        try:
            while True:
                chunk = next(speech)
                peak = float(np.max(np.abs(chunk), initial=peak))
                spool.write(chunk.data)
        except StopIteration as end:
            carried, samples = end.value, spool.tell() // 4

        def pieces(gain: tf.Tensor) -> Iterator[np.ndarray]:
            length = _PIECE_REACHES * limit.reach
            for start in range(0, samples, length):
                lead = min(start, limit.reach)
                spool.seek(4 * (start - lead))
                piece = gain * np.frombuffer(
                    spool.read(4 * (lead + length + limit.reach)), "float32"
                )
                piece = piece if options.loudness_lufs is None else limit(piece)
                yield piece.numpy()[lead : lead + length]

        def lufs_at(gain: tf.Tensor) -> tf.Tensor:
            return tf.constant(loudness.measured_lufs(pieces(gain), sample_rate))

        if options.loudness_lufs is None:
            yield from pieces(final_gain(carried, options))
        else:
            yield from pieces(
                loudness.settled_gain(lufs_at, tf.constant(peak), options.loudness_lufs)
            )
