"""The tables of Lu et al. (2026) for any extractor, and the any-array model's own."""

import csv
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import typer

import tfspatial
from benchmarks import classical
from benchmarks.data import RATE, Data
from benchmarks.report import interval, print_head, print_row
from tfspatial.core import geometry
from tfspatial.simulation import Cast, Layout, Mixture, Mixtures, Protocol, RoomBank
from tfspatial.simulation.rooms import Engine

app = typer.Typer()
SCRATCH = tempfile.TemporaryDirectory()
# SI-SDRi, SDRi, PESQ and STOI, on the paper's own array, speech and noise.
QUOTED = {
    "ReZero": (10.67, 11.13, 2.01, 0.910),
    "DSS": (10.75, 11.22, 2.06, 0.913),
    "DSENet": (15.65, 16.18, 2.86, 0.960),
    "the full model": (18.12, 18.48, 3.20, 0.975),
}
BY_ANGLE = {(0, 0): 14.16, (0, 5): 14.47, (5, 10): 16.36, (10, 15): 17.22, (15, 20): 18.34}
BY_GAP = {(0, 0.1): 1.87, (0.1, 0.3): 3.02, (0.3, 0.5): 8.98, (0.5, 0.7): 13.4, (0.7, 0.9): 14.58}
APART_M = (0.5, 2.5)
GLASSES = [
    (0, 0.07, 0),
    (0.012, 0, 0.015),
    (0, -0.07, 0),
    (-0.06, 0.078, -0.005),
    (-0.06, -0.078, -0.005),
]


@dataclass
class Bench:
    """Scenes from one split, two clips to a room, and a model to try on them."""

    data: Data
    model: Path | None
    count: int
    engine: Engine
    work: Path

    def source(self, name: str, array: object, **split: tuple[float, float]) -> Mixtures:
        protocol = Protocol(tfspatial.load_array(array).positions_m, engine=self.engine, **split)
        seed, rooms = 900 + (self.data.split == "test"), -(-self.count // 2)
        folder = self.work / f"{self.data.split}-{self.engine}-{name}"
        bank = RoomBank.simulate(folder, rooms, protocol, seed=seed).part(slice(rooms))
        return Mixtures(bank, self.data.voices, self.data.noises(0), seed=seed)

    def clips(self, name: str, array: object, **split: tuple[float, float]) -> list[Mixture]:
        source = self.source(name, array, **split)
        return [source[k] for k in range(self.count)]

    def extract(self, clip: Mixture) -> np.ndarray:
        options = {"array": clip.array, "model": self.model, "reporter": tfspatial.Notes()}
        return tfspatial.extract(clip.audio, RATE, **options, **clip.cues)

    def gain(self, clips: Iterable[Mixture]) -> str:
        """SI-SDRi."""
        return interval((improvement(self.extract(clip), clip) for clip in clips), 1)


def si_sdr(estimate: np.ndarray, target: np.ndarray) -> float:
    """Without alignment: an extractor must keep the timing."""
    return float(tfspatial.si_sdr(target, estimate + 1e-20))


def improvement(estimate: np.ndarray, clip: Mixture) -> float:
    """SI-SDRi, over microphone 0."""
    return si_sdr(estimate, clip.target) - si_sdr(clip.audio[:, 0], clip.target)


def level_db(signal: np.ndarray, reference: np.ndarray) -> float:
    return float(20 * np.log10(signal.std() / reference.std() + 1e-9))


def bench(
    data: Path, split: str, model: Path | None, count: int, engine: Engine, work: Path | None
) -> Bench:
    return Bench(Data(data, split), model, count, engine, work or Path(SCRATCH.name))


@app.command()
def tables(
    data: Path,
    model: Path | None = None,
    split: str = "test",
    count: int = 96,
    engine: Engine = "pyroomacoustics",
    work: Path | None = None,
    controlled: bool = True,
) -> None:
    """The overall, by-angle and by-distance tables. `--work` keeps the rooms for the next model."""
    test = bench(data, split, model, count, engine, work)
    own = tfspatial.ModelInfo.of(tfspatial.load_extractor(model)).array_m
    array = "circle6" if own is None else own
    clips = test.clips("circle6", array)
    outputs = [test.extract(clip) for clip in clips]
    before = [tfspatial.evaluate(c.audio[:, 0], c.target, RATE) for c in clips]
    after = [tfspatial.evaluate(x, c.target, RATE) for x, c in zip(outputs, clips, strict=True)]
    print_head("system", "SI-SDRi", "SDRi", "PESQ", "STOI")
    print_row("microphone 0", "", "", *(interval(r[m] for r in before) for m in ("pesq", "stoi")))
    print_row(
        model or "the shipped model",
        *(
            interval((a[m] - b[m] for a, b in zip(after, before, strict=True)), 1)
            for m in ("si_sdr", "sdr")
        ),
        *(interval(r[m] for r in after) for m in ("pesq", "stoi")),
    )
    for name, figures in QUOTED.items():
        print_row(f"*quoted from the paper:* {name}", *figures)

    source, followed = test.source("circle6", array), []
    for k in range(count):  # the same sound, with the cue on one talker and then on the other
        layout = source.bank[k % len(source.bank)]
        pair = [
            source.mix(layout, np.random.default_rng(k), Cast.on(layout, [0, 1], j)) for j in (0, 1)
        ]
        scores = [[si_sdr(test.extract(cued), said.target) for said in pair] for cued in pair]
        followed.append(np.argmax(scores, axis=1).tolist() == [0, 1])
    print(f"\nIt follows the cue to both talkers in {sum(followed)} of {count} clips.")
    if not controlled:
        return
    print_head("angle between the talkers, 0.5 m or more apart", "SI-SDRi", "*quoted: the paper*")
    for span, quoted in BY_ANGLE.items():
        clips = test.clips(f"angle-{span[1]}", array, angle_deg=span, gap_m=APART_M)
        print_row("{}–{}°".format(*span).replace("0–0", "0"), test.gain(clips), quoted)
    print_head("distance between them, at one azimuth", "SI-SDRi", "*quoted: the paper*")
    for span, quoted in BY_GAP.items():
        clips = test.clips(f"gap-{span[1]}", array, angle_deg=(0, 0), gap_m=span)
        print_row("{}–{} m".format(*span), test.gain(clips), quoted)


def measured_clips(source: Mixtures, folder: Path, count: int) -> Iterable[Mixture]:
    """Two of R3VIVAL's loudspeakers at different azimuths, and noise from a corner."""
    with (folder / "sources.tsv").open() as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    array = tfspatial.load_array(folder / "microphones.tsv").positions_m
    for k in range(count):
        rng, setting = np.random.default_rng(k), ("absorb_000", "absorb_050", "absorb_100")[k % 3]
        placed = [r for r in rows if r["file"].startswith(f"{setting}/az")]
        first = placed[rng.integers(len(placed))]
        pair = first, rng.choice([r for r in placed if r["azimuth_deg"] != first["azimuth_deg"]])
        files = [*(row["file"] for row in pair), f"{setting}/corner{1 + k % 4}.flac"]
        places = (
            np.array([float(row[key]) for row in pair]) for key in ("azimuth_deg", "distance_m")
        )
        responses = np.stack([tfspatial.read_audio(folder / name)[0].T for name in files])
        yield source.mix(Layout(array, *places, responses), rng)


@app.command()
def arrays(
    data: Path,
    model: Path | None = None,
    split: str = "test",
    count: int = 96,
    engine: Engine = "pyroomacoustics",
    work: Path | None = None,
) -> None:
    """An any-array model on several arrays, in empty regions, and with `locate`."""
    test = bench(data, split, model, count, engine, work)
    source, clips = test.source("circle6", "circle6"), test.clips("circle6", "circle6")
    print_head("array and scene", "SI-SDRi, dB")
    unknown = (replace(c, cues={"azimuth_deg": c.cues["azimuth_deg"]}) for c in clips)
    print_row("6 microphones, radius 4.6 cm, without the distance", test.gain(unknown))
    print_row("4 microphones, radius 3.2 cm", test.gain(test.clips("circle4", "circle4")))
    print_row("5 microphones on glasses", test.gain(test.clips("glasses", GLASSES)))
    same = test.clips("angle-0", "circle6", angle_deg=(0, 0), gap_m=APART_M)
    print_row("6 microphones, both talkers at one azimuth, 0.5 m or more apart", test.gain(same))

    empty, alone, errors, extra = [], [], [], 0
    for k in range(count // 2):
        layout, rng = source.bank[k], np.random.default_rng(k)
        both, talkers = source.mix(layout, rng, Cast.on(layout, [0, 1], 0)), layout.azimuth_deg[:2]
        tries = rng.uniform(0, 360, (50, 1))
        clear = tries[geometry.separation_deg(tries, talkers, None).min(axis=1) >= 30][0, 0]
        nobody = replace(both, cues=both.cues | {"azimuth_deg": clear})
        empty.append(level_db(test.extract(nobody), both.audio[:, 0]))
        alone.append(source.mix(layout, rng, Cast.on(layout, [0], 0)))
        found = [d.azimuth_deg for d in tfspatial.locate(both.audio, RATE, array=both.array)]
        apart = geometry.separation_deg(talkers[:, None], found, None)
        errors += list(apart.min(axis=1, initial=180))
        extra += int(np.sum(apart.min(axis=0) > 10))
    levels = [level_db(test.extract(clip), clip.target) for clip in clips]
    print_head("6 microphones", "result")
    print_row(
        "an empty region, 30° or more from both talkers: dB",
        f"{interval(empty, 1)}, median {np.median(empty):.1f}",
    )
    print_row(
        "the talker's level: dB",
        f"{interval(levels, 1)}, {np.mean(np.abs(levels) <= 1.5):.0%} within 1.5",
    )
    print_row("a lone talker: SI-SDRi, dB", test.gain(alone))
    print_row(
        "`locate`, two talkers at once",
        f"{np.mean(np.less(errors, 10)):.0%} found within 10°, "
        f"median error {np.median(errors):.1f}°; {extra} false in {count // 2} clips",
    )


# Each takes a clip and its dereverberated audio.
PEERS = {
    "WPE": lambda clip, dry: dry[:, 0],
    "WPE, MPDR at the cue": lambda clip, dry: classical.mpdr(
        dry, clip.array, clip.cues["azimuth_deg"]
    ),
    "WPE, MVDR with the oracle's mask": lambda clip, dry: classical.oracle_mvdr(dry, clip.target),
}


@app.command()
def peers(
    data: Path,
    split: str = "test",
    count: int = 96,
    engine: Engine = "pyroomacoustics",
    work: Path | None = None,
) -> None:
    """The shipped model against classical methods, on a simulated array and a measured one."""
    test = bench(data, split, None, count, engine, work)
    measured = measured_clips(test.source("circle6", "circle6"), data / "rirs/r3vival", count)
    sets = test.clips("circle6", "circle6"), list(measured)
    print_head("SI-SDRi, dB", "`circle6`, simulated", "R3VIVAL's measured array")
    print_row("the shipped model", *map(test.gain, sets))
    columns = [[(clip, classical.dereverberate(clip.audio)) for clip in clips] for clips in sets]
    for name, peer in PEERS.items():
        gains = [
            [improvement(peer(c, dry).astype("float32"), c) for c, dry in column]
            for column in columns
        ]
        print_row(name, *(interval(column, 1) for column in gains))


if __name__ == "__main__":
    app()
