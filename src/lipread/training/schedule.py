"""The learning rate through one stage of training, and when that stage ends."""

import math
from collections.abc import Sequence
from typing import Literal

from pydantic import Field, NonNegativeInt, PositiveInt

from lipread.settings import Settings


class Schedule(Settings):
    """The `[schedule]` table of a recipe.

    `cosine` lasts exactly `epochs`. `plateau` ends sooner, once the error is flat at the lowest rate.
    """

    kind: Literal["cosine", "plateau"] = "cosine"
    epochs: PositiveInt = 30
    warmup_steps: NonNegativeInt = 0
    # The lowest rate, as a share of the optimiser's.
    floor: float = Field(default=0.01, gt=0, le=1)
    validate_every: PositiveInt = 1
    # For `plateau`: the rate is multiplied by `decay` when `patience` validations in a row
    # fail to lower the error by `min_gain`.
    patience: PositiveInt = 5
    decay: float = Field(default=0.5, gt=0, lt=1)
    min_gain: float = Field(default=0.001, ge=0)

    def scale(self, step: int, epochs_done: float, errors: Sequence[float]) -> float:
        """The share of the optimiser's rate to use, given the stage's validation errors so far."""
        warmth = min(1.0, (step + 1) / (self.warmup_steps + 1))
        if self.kind == "plateau":
            return warmth * self._after(self._plateaus(errors))
        height = (1 + math.cos(math.pi * epochs_done / self.epochs)) / 2
        return warmth * (self.floor + (1 - self.floor) * height)

    def validates(self, epochs_done: int) -> bool:
        return epochs_done % self.validate_every == 0 or epochs_done == self.epochs

    def finished(self, epochs_done: int, errors: Sequence[float]) -> bool:
        plateaus = self._plateaus(errors) if self.kind == "plateau" else 0
        return epochs_done >= self.epochs or (plateaus > 0 and self._after(plateaus - 1) == self.floor)

    def _after(self, plateaus: int) -> float:
        return max(self.decay**plateaus, self.floor)

    def _plateaus(self, errors: Sequence[float]) -> int:
        best, waited, plateaus = math.inf, 0, 0
        for error in errors:
            best, waited = (error, 0) if error < best - self.min_gain else (best, waited + 1)
            if waited == self.patience:
                waited, plateaus = 0, plateaus + 1
        return plateaus
