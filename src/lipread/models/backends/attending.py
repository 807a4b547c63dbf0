"""The settings that the Conformer and the Transformer share."""

from typing import Self

from pydantic import PositiveInt, model_validator

from lipread.models.layers.basic import Dropout
from lipread.settings import Settings


class AttendingSettings(Settings):
    """The sizes that Conformers and Transformers share."""

    width: PositiveInt = 512
    heads: PositiveInt = 8
    # The feed-forward layers' inner width, as a multiple of the width.
    expansion: PositiveInt = 4
    dropout: Dropout = 0.1

    @model_validator(mode="after")
    def _heads_divide_the_width(self) -> Self:
        if self.width % self.heads or self.width % 2:
            raise ValueError(
                f"the width, {self.width}, must be even and a multiple of the {self.heads} heads"
            )
        return self

    @property
    def inner_width(self) -> int:
        return self.width * self.expansion
