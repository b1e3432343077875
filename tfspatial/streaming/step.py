"""The block step: Python calls it on a file piece by piece, and the export on all of it."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from tfspatial.layers import ChannelScreen
from tfspatial.layers.base import Tensor
from tfspatial.layers.channels.normalise import HOP_S, swinging
from tfspatial.layers.channels.screen import Verdict
from tfspatial.layers.channels.swing import Swing

OVERLAP_S = 0.5
_FEWEST_CHANNELS, _MOST_CHANNELS = 4, 32  # where they are limited; covariances grow as the square

Carried = tuple[Tensor, ...]
# A block `(1, samples, mics)`, its channels' verdicts, and whatever the job carries from block
# to block; to the speech `(samples,)`, and what to carry on. The block lacks `SURPLUS` channels.
Chain = Callable[[Tensor, Tensor, Carried], tuple[Tensor, Carried]]


class State(NamedTuple):
    """What one block hands to the next."""

    carried: Carried
    tail: Tensor  # the speech in the overlap


def usable_channels(verdicts: Tensor) -> Tensor:
    """Their numbers. In digital silence none is usable, and any one gives the silence back."""
    usable = tf.where(tf.equal(verdicts, Verdict.USABLE))[:, 0]
    return tf.pad(usable, [[0, tf.maximum(1 - tf.size(usable), 0)]])


class BlockStep:
    """Run a chain on block after block, and join each result to the one before.

    Args:
        chain: The job.
        sample_rate: In hertz.
        block_s: The usual block. None is shorter than half of it, unless the recording is.
        most_samples: Use only as many channels, the best, as fit in this many samples of a block.
        keep_gaps: As for `ChannelScreen`.
    """

    def __init__(
        self,
        chain: Chain,
        sample_rate: int,
        block_s: float,
        *,
        most_samples: int | None = None,
        keep_gaps: bool = False,
    ) -> None:
        self.chain = chain
        self.sample_rate = sample_rate
        self.most_samples = most_samples
        self.screen = ChannelScreen(sample_rate, keep_gaps)
        self.screen.build((None, None, None))
        self.hop = round(HOP_S * sample_rate)
        self.block, self.shortest, self.overlap = (
            round(seconds / HOP_S) * self.hop for seconds in (block_s, block_s / 2, OVERLAP_S)
        )
        # Long enough that a block can end at any change of channels and leave a whole one.
        self.window = self.block + 2 * self.shortest
        # The new block's first frames have no past to dereverberate with, so it comes in late.
        ramp = np.clip((np.linspace(0, 1, self.overlap) - 0.6) / 0.2, 0, 1)
        self.fade_in = (np.sin(ramp * np.pi / 2) ** 2).astype("float32")

    @staticmethod
    def start(carried: Carried) -> State:
        """The state before the first block."""
        return State(carried, tf.zeros([0]))

    def __call__(self, audio: Tensor, state: State, last: Tensor) -> tuple[Tensor, Tensor, State]:
        """Run the blocks of `(samples, mics)` that have a whole window, or all if it is the `last`.

        Returns the finished speech, whose length is how far to move on; for how many of its
        samples each channel had each `Verdict`, `(mics, verdicts)`; and the new state.
        """
        samples, mics = tf.unstack(tf.shape(audio))

        def advance(position: Tensor, state: State, counts: Tensor, parts: tf.TensorArray) -> tuple:
            speech, verdict, state = self._block(audio[position : position + self.window], state)
            done = tf.size(speech)
            # In silence no channel is usable, and none is at fault.
            any_usable = tf.cast(tf.reduce_any(tf.equal(verdict, Verdict.USABLE)), tf.int32)
            counts += tf.one_hot(verdict, len(Verdict), dtype=tf.int32) * done * any_usable
            return position + done, state, counts, parts.write(parts.size(), speech)

        parts = tf.TensorArray(
            tf.float32, size=0, dynamic_size=True, infer_shape=False, element_shape=[None]
        )
        free = tf.nest.map_structure(lambda x: tf.TensorShape([None] * x.shape.rank), state)
        _, state, counts, parts = tf.while_loop(
            lambda position, *_: position + tf.where(last, 1, self.window) <= samples,
            advance,
            (0, state, tf.zeros([mics, len(Verdict)], tf.int32), parts.write(0, tf.zeros([0]))),
            (tf.TensorShape([]), free, tf.TensorShape([None, None]), tf.TensorShape(None)),
            parallel_iterations=1,
        )
        return parts.concat(), counts, state

    def whole(self, audio: Tensor, carried: Carried) -> tuple[Tensor, Carried]:
        """One recording, `(samples, mics)`. Returns `(samples,)`, and what is carried."""
        speech, _, state = self(audio, self.start(carried), tf.constant(True))
        return speech, state.carried

    def _block(self, window: Tensor, state: State) -> tuple[Tensor, Tensor, State]:
        """A window's first block: its speech, each channel's verdict, and the state."""
        samples, swing = tf.shape(window)[0], Swing.of(window, self.hop)
        length = self._block_length(
            samples, swinging(swing.swing), tf.equal(tf.size(state.tail), 0)
        )
        mics = tf.shape(window)[1]
        block, channels = window[:length], tf.range(mics)
        if self.most_samples:
            count = tf.clip_by_value(self.most_samples // length, _FEWEST_CHANNELS, _MOST_CHANNELS)

            def narrowed() -> tuple[Tensor, Tensor]:
                best = swing.best_channels(length // self.hop + 1, count)
                return tf.gather(block, best, axis=1), best

            block, channels = tf.cond(mics > count, narrowed, lambda: (block, channels))
        block = swing.tamed(block, channels)[None]
        verdict = tf.fill([mics], int(Verdict.SURPLUS))
        verdict = tf.tensor_scatter_nd_update(verdict, channels[:, None], self.screen(block)[0])
        speech, carried = self.chain(block, verdict, state.carried)

        shared = tf.size(state.tail)
        head = state.tail + tf.constant(self.fade_in)[:shared] * (speech[:shared] - state.tail)
        done = tf.where(length < samples, length - self.overlap, length)
        return (
            tf.concat([head, speech[shared:done]], 0),
            verdict,
            State(carried, speech[done:]),
        )

    def compiled(
        self, *ranks: int
    ) -> Callable[[Tensor, State, Tensor], tuple[Tensor, Tensor, State]]:
        """The step as one graph, traced once for every length and number of microphones.

        `ranks` are those of the carried tensors.
        """
        carried = tuple(tf.TensorSpec([None] * rank) for rank in ranks)
        signature = (
            tf.TensorSpec((None, None)),
            State(carried, tf.TensorSpec((None,))),
            tf.TensorSpec((), tf.bool),
        )
        traced = tf.function(self.__call__, input_signature=signature, autograph=False)
        traced.get_concrete_function()
        return traced

    def _block_length(self, samples: Tensor, live: Tensor, first_block: Tensor) -> Tensor:
        """End the block where a channel comes or goes, so that each is used while it is there."""
        count = tf.shape(live)[1]
        position = tf.range(count) * self.hop
        first, past = self.shortest // self.hop, tf.cumsum(1 - live, 1)
        early_gaps = past[:, tf.minimum(first, count - 1), None]
        # Whole until here, and now silent while another is not.
        leaves = (past > 0) & tf.equal(early_gaps, 0) & (tf.reduce_max(live, 0) > live)
        # Missing from this block, but whole through the shortest one that could follow.
        overlap = self.overlap // self.hop
        ahead = tf.gather(past, tf.minimum(tf.range(count) + first, count - 1), axis=1)
        behind = tf.gather(past, tf.maximum(tf.range(count) - overlap, 0), axis=1)
        some_whole = tf.reduce_any(tf.equal(early_gaps, 0))
        joins = (early_gaps > 0) & tf.equal(ahead, behind) & some_whole
        allowed = (position >= self.shortest) & (position <= samples - self.shortest)
        changes = tf.boolean_mask(position, allowed & tf.reduce_any(leaves | joins, 0))
        end = tf.concat([changes, [samples]], 0)[0]
        # An utterance stays in one piece, and an ending that nearly fits is not halved. Otherwise
        # the longest block sets the peak memory.
        slack = tf.where(first_block, self.shortest, 2 * self.overlap)
        slack = tf.where(tf.equal(end, samples), slack, 0)
        return tf.where(end <= self.block + slack, end, tf.minimum(end - self.shortest, self.block))
