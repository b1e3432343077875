"""How long and how fast to train, checked before Keras is loaded."""

from dataclasses import dataclass
from typing import Literal

from tfspatial.core.errors import InputError, check_choice, check_clip_length

Optimizer = Literal["adam", "adamw", "muon"]
Precision = Literal["float32", "bfloat16"]


@dataclass(frozen=True)
class Schedule:
    """The defaults are the paper's, which gives no number of epochs.

    Attributes:
        epochs: Each ends with validation.
        steps: Batches in an epoch.
        batch_size: Clips in a batch, over all devices.
        accumulate: Batches whose gradients make one update.
        optimizer: Adam's rate falls by 1% each epoch. That of AdamW or Muon warms up, and then
            falls along a cosine to the last epoch.
        learning_rate: The highest.
        validation_steps: Batches to validate on, the same in each epoch.
        clip_s: The length of a clip.
    """

    epochs: int = 100
    steps: int = 5000
    batch_size: int = 4
    accumulate: int = 1
    optimizer: Optimizer = "adam"
    learning_rate: float = 1e-3
    validation_steps: int = 1250
    clip_s: float = 4.0

    def __post_init__(self) -> None:
        check_choice("optimizer", self.optimizer, Optimizer)
        for name, value in vars(self).items():
            if name != "optimizer" and not 0 < value < float("inf"):
                raise InputError(f"{name} is {value}: choose a number above 0")
        check_clip_length(self.clip_s)


def dtype_policy(precision: Precision) -> str:
    """Keras's name for it."""
    return "float32" if precision == "float32" else f"mixed_{precision}"


SCHEDULES = {
    "paper": Schedule(),
    "small": Schedule(),
    "tiny": Schedule(14, 500, 2, 1, "muon", 5e-3, 32, 3.0),
    "any-array": Schedule(72, 500, 4, 1, "muon", 3e-3, 32),
    "fine-tune": Schedule(4, 500, 4, 1, "muon", 3e-4, 24),
    "postfilter": Schedule(10, 500, 4, 1, "adamw", 1e-4, 24, 4.096),
    "light": Schedule(10, 500, 8, 1, "adamw", 3e-4, 24, 2.048),
    "presence": Schedule(10, 500, 8, 1, "adamw", 3e-4, 24, 4.096),
    "separator": Schedule(24, 250, 8, 1, "adamw", 1.5e-3, 24, 2.048),
    "speaker": Schedule(50, 100, 64, 1, "muon", 3e-3, 8),
    "linking": Schedule(10, 300, 1024, 1, "adamw", 0.02, 8),
}
