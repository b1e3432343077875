"""The enhancer's training scenes: wider than any benchmark in rooms, arrays and noise.

A bare number is a share of the scenes, unless its name has a unit. A `_part` is of the length.
"""

from dataclasses import dataclass

from tfspatial.simulation.ranges import Odds, Span

_MICS = (1, 0.12), (2, 0.18), (3, 0.12), (4, 0.32), (6, 0.08), (8, 0.1), (12, 0.04), (16, 0.04)


@dataclass(frozen=True)
class SceneRanges:
    """The room and the recording.

    Attributes:
        measured: The share in measured rooms, if there are any.
        worn: The share in which each talker has a microphone of their own, as on a lapel.
        worn_direct_db: The direct sound there, over the room's.
        shielded: The share of those whose other microphones get `shielded_db`, as in a booth.
        bassless: The share with small or directional capsules, which cut below `bass_edge_hz`.
        worn_alone: As `worn`, where there is one microphone.
        dry: The share of those with no room at all.
        clean_db: At a higher SNR, such a microphone's sound is its own target.
        controlled: The share with a gain control, which raises the pauses by `control_power`.
        clipped: The share that is clipped, at `clipped_part` of the peak.
    """

    seconds: Odds[Span] = (((8, 8), 0.8), ((0.5, 4.5), 0.2))
    mics: Odds[int] = _MICS
    measured: float = 0.5
    moving: float = 0.45
    worn: float = 0.25
    worn_direct_db: Span = (3, 22)
    worn_delay_s: float = 0.0005
    shielded: float = 0.5
    shielded_db: Span = (-50, 0)
    snr_db: Odds[Span] = (((-2, 20), 0.75), ((20, 45), 0.25))
    no_speech: float = 0.03
    bassless: float = 0.2
    bass_edge_hz: Span = (100, 2000)
    narrow_band: float = 0.08
    narrow_rates: tuple[int, ...] = (8000, 11025)
    worn_alone: float | None = None
    dry: float = 0.0
    clean_db: float = float("inf")
    controlled: float = 0.0
    control_power: Span = (-0.35, 0)
    control_s: float = 0.25
    clipped: float = 0.0
    clipped_part: Span = (0.25, 0.8)


@dataclass(frozen=True)
class SpeechRanges:
    """Who speaks when.

    Attributes:
        others: The share in which another talker begins, at `turn_part`.
        together: The share of those in which they join in, and do not take over.
        third: The share of those with a third talker.
        together_part: For how long the first goes on then. Otherwise for `handover_part`.
        few_words: The share of scenes under `few_words_s` that have speech only in the middle.
        vowel: The share of voices over `vowel_from_s` with a held vowel.
    """

    log_speed: Span = (-0.15, 0.15)
    equaliser_db: float = 3
    others: float = 0.3
    others_if_worn: float = 0.85
    turn_part: Span = (0.2, 0.7)
    together: float = 0.5
    third: float = 0.3
    together_db: Span = (-8, 5)
    together_part: Span = (-0.06, 0.8)
    handover_db: Span = (-20, 6)
    handover_part: Span = (-0.06, 0.1)
    few_words: float = 0.6
    few_words_s: float = 5
    onset_part: Span = (0.05, 0.4)
    end_part: Span = (0.6, 0.95)
    fade_in_s: float = 0.025
    fade_out_s: float = 0.05
    pause: float = 0.25
    pause_part: Span = (0, 2 / 3)
    vowel: float = 0.16
    vowel_from_s: float = 3
    shortest_vowel_s: float = 0.5
    longest_vowel_part: float = 0.5


@dataclass(frozen=True)
class NoiseRanges:
    """The kinds of noise, and how they reach the microphones.

    Attributes:
        fields: Hiss alone; a noise for each microphone, if there are up to `most_own`; one or
            more sources; or the same sound from all around, out of step.
        swelling: The share whose level wanders, by `log_swell_sd`.
        around_part: The time constant of the sound from all around, as a part of the responses.
        knock_peak: Over the rest of the noise's RMS.
    """

    kinds: Odds[str] = (
        ("recorded", 0.5),
        ("babble", 0.18),
        ("tones", 0.08),
        ("drops", 0.08),
        ("white", 0.16),
    )
    fields: Odds[str] = (("hiss", 0.15), ("own", 0.3), ("sources", 0.43), ("around", 0.12))
    most_own: int = 8
    log_speed: Span = (-0.5, 0.5)
    babblers: tuple[int, int] = (5, 15)
    swelling: float = 0.25
    log_swell_sd: float = 0.5
    equaliser_db: float = 7
    microphone_db: Span = (-5, 5)
    hiss_db: Span = (-50, -12)
    around_part: float = 0.1
    knocked: float = 0.2
    knocks: tuple[int, int] = (1, 5)
    knock_peak: Span = (4, 30)


# The deep filter has most to learn from one microphone. Its recordings of noise are `varied_noise`.
FILTER_SCENES = SceneRanges(
    seconds=(((8, 8), 0.9), ((1, 4.5), 0.1)),
    mics=((1, 0.42), (2, 0.13), (3, 0.06), (4, 0.26), (6, 0.06), (8, 0.07)),
    worn=0.15,
    snr_db=(((-3, 17), 0.72), ((17, 30), 0.18), ((30, 55), 0.1)),
    no_speech=0.02,
    worn_alone=0.6,
    dry=0.45,
    clean_db=30,
    controlled=0.1,
    clipped=0.03,
)
FILTER_NOISE = NoiseRanges(
    kinds=(("recorded", 0.95), ("white", 0.05)),
    fields=(("hiss", 0.08), ("own", 0.42), ("sources", 0.35), ("around", 0.15)),
    log_speed=(-0.15, 0.15),
    swelling=0.1,
    equaliser_db=3,
    hiss_db=(-60, -14),
    knocked=0.12,
)
