"""Train the network of `linking`: `python -m tfspatial.diarization.train_linking SPEECH NOISE`."""

import json
from pathlib import Path

import keras
import numpy as np
import typer

from tfspatial.core.atomic import atomic_path
from tfspatial.core.blocks import SampleQueue
from tfspatial.diarization import linking
from tfspatial.diarization.grid import FRAME_S, RATE, activity_of
from tfspatial.diarization.sections import Place, section_places, sections
from tfspatial.simulation import Meeting, Room, read_noises, read_voices, simulate_meeting


def random_meeting(voices: list[np.ndarray], noises: list[np.ndarray], seed: int) -> Meeting:
    """A talker is a seat. Some meetings have one voice in all seats, or new voices in each."""
    rng = np.random.default_rng(seed)
    count, kind = int(rng.integers(2, 7)), rng.random()

    def voice(index: int) -> np.ndarray:
        return np.roll(voices[index], rng.integers(len(voices[index])))

    chosen = [voice(k) for k in rng.choice(len(voices), count, replace=False).tolist()]
    shift_m = float(rng.choice([0, 0.05, 0.1, 0.2, 0.3], p=[0.15, 0.05, 0.2, 0.2, 0.4]))
    if kind < 0.15:
        chosen, shift_m = [voice(seed % len(voices)) for _ in range(min(count, 3))], 0
    elif kind < 0.22:
        pieces = [voice(k)[: 8 * RATE] for k in rng.integers(len(voices), size=4 * count).tolist()]
        chosen, shift_m = (
            [np.concatenate(pieces[k::count]) for k in range(count)],
            float(rng.choice([0, 0.05])),
        )
    mics = int(rng.choice([1, 2, 3], p=[0.55, 0.15, 0.3]))
    t60_s = rng.uniform(0.04, 0.2) if mics > 1 and rng.random() < 0.15 else rng.uniform(0.2, 0.6)
    room = Room((rng.uniform(4.5, 9), rng.uniform(4.5, 8), rng.uniform(2.6, 3.5)), t60_s)
    positions = room.random_positions(mics, seed=rng)
    if rng.random() < 0.2:
        positions = positions[0] + rng.uniform(-0.08, 0.08, positions.shape)
    return simulate_meeting(
        chosen,
        RATE,
        rng.uniform(25, 75),
        seed=rng,
        room=room,
        microphones=positions,
        turn_s=(3, 12) if rng.random() < 0.75 else (1, 5),
        shift_m=shift_m,
        point_noise=rng.random() < 0.15,
        noises=[noises[k] for k in rng.permutation(len(noises))] if rng.random() < 0.6 else (),
        snr_db=rng.uniform(8, 35),
    )


def examples(meeting: Meeting, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The features of each pair of places, and whether they are one seat."""
    places: list[Place] = []
    seats = []
    start = 0
    # Cut in two, a meeting is like two sections, which find one place twice.
    for audio in np.array_split(meeting.mixture, 1 + seed % 2):
        (section,) = sections(SampleQueue([audio], audio.shape[1]), None)
        found, by_frame = section_places(section)
        truth = activity_of(meeting.turns, start + len(by_frame), FRAME_S)[start:]
        seats += [truth[by_frame[:, 0] == k].sum(axis=0).argmax() for k in range(len(found))]
        places, start = places + found, start + len(by_frame)
    pairs = np.triu_indices(len(places), 1)
    return linking.pair_features(places)[pairs], np.equal.outer(seats, seats)[pairs]


def main(speech: Path, noise: Path, output: Path = linking.WEIGHTS, meetings: int = 560) -> None:
    """SPEECH has a folder for each speaker; those with 35 s or more are used."""
    keras.utils.set_random_seed(0)
    voices = [voice for voice in read_voices(speech, RATE) if len(voice) >= 35 * RATE]
    noises = read_noises(noise, RATE)
    found = [examples(random_meeting(voices, noises, seed), seed) for seed in range(meetings)]
    features, same = map(np.concatenate, zip(*found, strict=True))
    # A meeting with many pieces must not outweigh those with few.
    weights = np.concatenate([np.full(len(x), (len(x) + 3) ** -0.5) for _, x in found])
    inputs = keras.Input(features.shape[1:])
    hidden = keras.layers.Dense(16, "tanh", kernel_regularizer=keras.regularizers.L2(3e-4))(inputs)
    model = keras.Model(
        inputs, keras.layers.Dense(1, kernel_regularizer=keras.regularizers.L2(3e-4))(hidden)
    )
    rate = keras.optimizers.schedules.CosineDecay(0.02, 3000)
    model.compile(keras.optimizers.Adam(rate), keras.losses.BinaryCrossentropy(from_logits=True))
    history = model.fit(
        features,
        same,
        sample_weight=weights / weights.mean(),
        batch_size=-(-len(same) // 30),
        epochs=100,
        verbose=0,
    )
    print(f"{len(same)} pairs, loss {history.history['loss'][-1]:.3f}")
    names = "hidden", "hidden_bias", "output", "output_bias"
    arrays = {
        name: w.astype(float).round(3).tolist()
        for name, w in zip(names, model.get_weights(), strict=True)
    }
    with atomic_path(output) as partial:
        partial.write_text(json.dumps(arrays) + "\n")


if __name__ == "__main__":
    typer.run(main)
