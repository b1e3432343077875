"""An enhancer as a job of the block step."""

import functools
from collections.abc import Callable, Sequence

import tensorflow as tf

from tfspatial import layers
from tfspatial.enhancement.continuity import Continuity
from tfspatial.enhancement.options import EnhanceOptions
from tfspatial.layers.base import Tensor
from tfspatial.layers.channels.screen import Verdict
from tfspatial.layers.channels.swing import Swing
from tfspatial.streaming.step import BlockStep, Carried, usable_channels

# Long enough for WPE, and short enough to follow a changing noise. Its frames are whole segments.
BLOCK_S = 12.24
BLOCK_SAMPLES = 4_800_000  # of all channels: bounds the chain's memory
CARRIED_RANKS = 1, 2, 0, 1, 1, 1


def nothing_carried(mics: Tensor) -> Carried:
    """The one-hot reference microphone and the `Continuity`, before the first block."""
    return tf.zeros([mics]), *Continuity.start(mics)


def final_gain(carried: Carried, options: EnhanceOptions) -> Tensor:
    """What the whole output is to be multiplied by, once the main talker is known."""
    return 10 ** (-Continuity(*carried[1:]).offset_db / 20 * (options.level == "even"))


def block_step(
    model: Callable[[list[Tensor]], Sequence[Tensor]], sample_rate: int, options: EnhanceOptions
) -> BlockStep:
    """For a model from `[audio, reference, level]` to `[speech, reference, level]`."""
    weighted = options.method == "weighted"
    repairs = [layers.FillGaps(sample_rate), layers.DelayFeed(sample_rate)] if weighted else []
    for repair in repairs:
        repair.build((None, None, None))

    def chain(block: Tensor, verdicts: Tensor, carried: Carried) -> tuple[Tensor, Carried]:
        usable, reference, before = usable_channels(verdicts), carried[0], Continuity(*carried[1:])
        given = tf.where(tf.not_equal(verdicts, Verdict.SURPLUS))[:, 0]
        audio = tf.cond(
            tf.size(usable) < tf.size(given),
            lambda: tf.gather(block, usable_channels(tf.gather(verdicts, given)), axis=2),
            lambda: block,
        )
        audio = functools.reduce(lambda x, repair: repair(x), repairs, audio)
        follows_devices = weighted and options.level == "natural"
        level = before.level_for(verdicts) if follows_devices else before.level
        speech, reference, level = model([audio, tf.gather(reference, usable)[None], level])
        reference = tf.math.unsorted_segment_sum(reference[0], usable, tf.size(verdicts))
        if follows_devices:
            swing = tf.math.unsorted_segment_sum(
                Swing.of(block[0], step.hop).swing, given, tf.size(verdicts)
            )
            after = before.across_devices(level, reference, verdicts, swing)
        elif options.level == "even":
            after = before.across_talkers(level)
        else:
            after = before
        return speech[0] * 10 ** (after.offset_db / 20), (reference, *after)

    step = BlockStep(chain, sample_rate, BLOCK_S, most_samples=BLOCK_SAMPLES, keep_gaps=weighted)
    return step
