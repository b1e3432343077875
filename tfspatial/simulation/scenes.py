"""One talker heard by microphones of unequal gain and noise (Ahmad and Enzner, 2026)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tfspatial.core.errors import InputError
from tfspatial.simulation.ranges import around_zero, gain
from tfspatial.simulation.render import PEAK, Source, at_snr, power, render
from tfspatial.simulation.rooms import Room
from tfspatial.simulation.sounds import crop

_SNR_DB = 5, 25
_SENSOR_SNR_DB = 30  # of a point source of noise, over the microphones' own


@dataclass(frozen=True)
class Scene:
    """A recording and the truth behind it.

    Attributes:
        dry: What the talker said, `(samples,)`.
        speech: The talker at each microphone, `(samples, mics)`.
        noise: The noise at each microphone, `(samples, mics)`.
        sample_rate: In hertz.
    """

    dry: np.ndarray
    speech: np.ndarray
    noise: np.ndarray
    sample_rate: int

    @property
    def mixture(self) -> np.ndarray:
        """What the microphones record, `(samples, mics)`."""
        return self.speech + self.noise

    @property
    def snr_db(self) -> np.ndarray:
        """Each microphone's true signal-to-noise ratio."""
        return 10 * np.log10(power(self.speech) / power(self.noise))

    @property
    def best_microphone(self) -> int:
        """The microphone with the highest true signal-to-noise ratio."""
        return int(np.argmax(self.snr_db))


def simulate_scene(
    dry: np.ndarray,
    sample_rate: int,
    *,
    seed: int | np.random.Generator = 0,
    room: Room | None = None,
    microphones: int = 4,
    responses: np.ndarray | None = None,
    noises: Sequence[np.ndarray] = (),
    point_noise: bool | np.ndarray = False,
    snr_db: float | None = None,
    noise_spread_db: float = 10.0,
    gain_spread_db: float = 24.0,
) -> Scene:
    """Record `dry` with microphones that lie anywhere. The defaults are the paper's protocol.

    Args:
        dry: Speech, `(samples,)`.
        sample_rate: Of the speech, the responses and the noises alike.
        seed: Decides the positions, levels and noise.
        room: Where talker and microphones are placed at random. Default: `Room()`.
        microphones: How many to place.
        responses: Measured impulse responses, `(taps, mics)`, to use instead of a room.
        noises: Mono recordings. Each microphone takes a random stretch of the next one,
            looped if need be. Default: white noise.
        point_noise: Play the first noise from one random point in the room, or through the
            given `(taps, mics)` responses. The microphones add white noise 30 dB below it.
        snr_db: Of all microphones together, before their gains. Default: 15 ± 10 dB.
        noise_spread_db: Range of the microphones' own noise levels.
        gain_spread_db: Range of the microphones' gains.
    """
    rng = np.random.default_rng(seed)
    if np.ndim(dry) != 1 or not np.any(dry):
        raise InputError(f"expected mono speech that is not silent, got shape {np.shape(dry)}")
    if responses is None:
        room = room or Room()
        talker, other, *positions = room.random_positions(microphones + 2, seed=rng)
        responses = room.impulse_responses(talker, positions, sample_rate)
        if point_noise is True:
            point_noise = room.impulse_responses(other, positions, sample_rate)
    elif point_noise is True:
        raise InputError("with measured responses, give point_noise the noise's own responses")
    return add_noise(
        dry,
        render([Source(dry, responses)], len(dry), responses.shape[1]).audio,
        sample_rate,
        seed=rng,
        noises=noises,
        noise_responses=point_noise if isinstance(point_noise, np.ndarray) else None,
        snr_db=snr_db,
        noise_spread_db=noise_spread_db,
        gain_spread_db=gain_spread_db,
    )


def add_noise(
    dry: np.ndarray,
    speech: np.ndarray,
    sample_rate: int,
    *,
    seed: int | np.random.Generator = 0,
    noises: Sequence[np.ndarray] = (),
    noise_responses: np.ndarray | None = None,
    snr_db: float | None = None,
    noise_spread_db: float = 10.0,
    gain_spread_db: float = 24.0,
) -> Scene:
    """Give the `speech` at each microphone its noise and gain, as `simulate_scene` does.

    `noise_responses`, `(taps, mics)`, make the first of the noises a point source.
    """
    rng = np.random.default_rng(seed)
    samples, mics = speech.shape

    def spread(range_db: float) -> np.ndarray:
        return gain(around_zero(range_db / 2), rng, mics)

    def piece(recordings: Sequence[np.ndarray], index: int, length: int) -> np.ndarray:
        if not len(recordings):
            return rng.standard_normal(length)
        return crop(recordings[index % len(recordings)], length, rng, loop_anywhere=False)

    own_noises = noises if noise_responses is None else ()
    noise = np.stack([piece(own_noises, mic, samples) for mic in range(mics)], axis=1)
    noise = noise / np.sqrt(power(noise)) * spread(noise_spread_db)
    if noise_responses is not None:
        lead = len(noise_responses)
        source = Source(piece(noises, 0, lead + samples), noise_responses, -lead)
        point = render([source], samples, mics).audio
        noise = point + at_snr(noise, power(point), _SENSOR_SNR_DB)
    noise = at_snr(noise, power(speech), rng.uniform(*_SNR_DB) if snr_db is None else snr_db)
    gains = spread(gain_spread_db)
    gains *= PEAK / np.abs((speech + noise) * gains).max()
    return Scene(
        dry.astype(np.float32),
        (speech * gains).astype(np.float32),
        (noise * gains).astype(np.float32),
        sample_rate,
    )
