"""One window through the channels' screen and the guided model."""

import numpy as np
import tensorflow as tf

from tfspatial import layers
from tfspatial.layers.base import Tensor
from tfspatial.layers.channels.normalise import HOP_S
from tfspatial.layers.channels.screen import Verdict
from tfspatial.layers.channels.swing import Swing
from tfspatial.separation.model import build_separator
from tfspatial.streaming.step import usable_channels


class GuidedStep:
    """It runs op by op: its windows are long, so a graph would take longer than it saves."""

    def __init__(self, sample_rate: int, most_channels: int) -> None:
        self.hop, self.most_channels = round(HOP_S * sample_rate), most_channels
        self.screen = layers.ChannelScreen(sample_rate, keep_gaps=True)
        self.fill = layers.FillGaps(sample_rate)
        self.model = build_separator(sample_rate)

    def screened(self, window: np.ndarray) -> tuple[Tensor, np.ndarray, np.ndarray]:
        """The usable channels, `(1, samples, mics)`; their numbers; and each one's verdict."""
        audio, channels = tf.constant(window), np.arange(window.shape[1])
        swing, verdict = Swing.of(audio, self.hop), np.full(len(channels), int(Verdict.SURPLUS))
        if len(channels) > self.most_channels:
            channels = swing.best_channels(len(window), self.most_channels).numpy()
            audio = tf.gather(audio, channels, axis=1)
        audio = swing.tamed(audio, channels)[None]
        verdict[channels] = self.screen(audio)[0]
        usable = usable_channels(verdict[channels]).numpy()
        return self.fill(tf.gather(audio, usable, axis=2)), channels[usable], verdict

    def __call__(
        self, audio: Tensor, activity: np.ndarray, reference: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The tracks, `(samples, speakers)`, and each speaker's microphone."""
        given = {"audio": audio, "activity": activity[None], "reference": reference}
        result = self.model({name: tf.convert_to_tensor(x) for name, x in given.items()})
        return result["tracks"][0].numpy(), result["reference"].numpy()
