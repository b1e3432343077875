"""Talkers who speak at once, against the plain sum of the channels and against themselves alone."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from pystoi import stoi
from scipy import signal

from benchmarks.data import RATE
from tfspatial.core.geometry import circle, direction
from tfspatial.evaluation.metrics import align
from tfspatial.simulation import Room, reverberate

TURN_S = 6
TABLE = np.array([2.3, 2.8, 1.2])
SEAT_M = 0.9  # from the table's middle
LAYOUTS = {  # from the talkers' directions
    "a microphone each, at 15 cm": lambda towards, rng: (SEAT_M - 0.15) * towards,
    "a microphone each, at 50 cm": lambda towards, rng: (SEAT_M - 0.5) * towards,
    "4 on the table": lambda towards, rng: np.c_[rng.uniform(-0.6, 0.6, (4, 2)), [-0.4] * 4],
    "an array of 6": lambda towards, rng: circle(6, 0.0463) - [0, 0, 0.3],
}


@dataclass
class Conversation:
    """Each of `voices` has a turn alone, then all speak at once, then the last goes on."""

    audio: np.ndarray
    voices: list[np.ndarray]

    def turn(self, index: int) -> slice:
        """Less its edges."""
        return slice(
            round((TURN_S * index + 0.3) * RATE), round((TURN_S * (index + 1) - 0.3) * RATE)
        )

    def judge(self, output: np.ndarray) -> list[tuple[float, float]]:
        """For each talker in the overlap: STOI over the sum's, and dB over their level alone."""
        mix, both, scores = self.audio.sum(axis=1), self.turn(len(self.voices)), []
        for index, voice in enumerate(self.voices):
            voice, _ = align(voice, mix)
            ours, plain = (stoi(voice[both], x[both], RATE) for x in (output, mix))
            together, alone = (voice_db(voice[x], output[x]) for x in (both, self.turn(index)))
            scores.append((ours - plain, together - alone))
        return scores


def voice_db(voice: np.ndarray, audio: np.ndarray) -> float:
    """The gain from `voice` to `audio`: the mean of the third-octaves from 200 Hz to 3.2 kHz."""
    hertz, cross = signal.csd(voice, audio, RATE, nperseg=2048)
    gain = np.abs(cross) / signal.welch(voice, RATE, nperseg=2048)[1]
    band = np.digitize(hertz, 200 * 2 ** (np.arange(13) / 3))
    return float(np.mean([20 * np.log10(gain[band == k].mean()) for k in range(1, 13)]))


def conversation(voices: Sequence[np.ndarray], layout: str, seed: int) -> Conversation:
    """Round a table, at a T60 of 0.35 s, with white noise at 30 dB."""
    rng, room, count = np.random.default_rng(seed), Room(t60_s=0.35), len(voices)
    towards = direction(rng.uniform(0, 360) + np.arange(count) * 360 / count)
    mics, turn = TABLE + LAYOUTS[layout](towards, rng), np.arange((count + 2) * TURN_S * RATE)
    turn //= TURN_S * RATE
    spoken = [
        np.resize(voice / voice.std(), len(turn)) * ((turn == k) | (turn == count))
        for k, voice in enumerate(voices)
    ]
    spoken[-1] += np.resize(voices[-1] / voices[-1].std(), len(turn)) * (turn > count)
    audio = sum(
        reverberate(voice, room.impulse_responses(TABLE + SEAT_M * way, mics, RATE))
        for voice, way in zip(spoken, towards, strict=True)
    )
    audio += rng.normal(0, audio.std() * 10 ** (-30 / 20), audio.shape)
    return Conversation((0.5 * audio / np.abs(audio).max()).astype("float32"), spoken)
