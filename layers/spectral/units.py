"""Hertz and seconds as bins and frames, for the layers that are tuned to frames of 64 ms.

At a rate whose frame `STFT` rounds up, such as 44.1 kHz, the bins lie up to a few percent closer.
"""

FRAME_S = 0.064
BIN_HZ = 1 / FRAME_S
FILTER_HOP_S = 0.016  # the default chain filters frames this far apart,
STATISTICS_HOP_S = 0.032  # and estimates from every second one
SEGMENT_S = 0.256  # its frames share one beamformer for this long


def bins_in(hertz: float) -> int:
    """The bin at a frequency, or the number of bins in a width."""
    return round(hertz / BIN_HZ)


def band(low_hz: float, high_hz: float) -> slice:
    """The bins from one frequency up to another."""
    return slice(bins_in(low_hz), bins_in(high_hz))


def steps_in(seconds: float, step_s: float) -> int:
    """How many frames, hops or segments of `step_s` make up a duration."""
    return round(seconds / step_s)


SEGMENT = steps_in(SEGMENT_S, FILTER_HOP_S)
OVERLAP = steps_in(FRAME_S, FILTER_HOP_S)
STRIDE = steps_in(STATISTICS_HOP_S, FILTER_HOP_S)
SPEECH_BAND = band(100, 7000)
VOICE_BAND = band(125, 4000)  # where speech is strong
