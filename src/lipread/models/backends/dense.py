"""Fully connected layers on each frame. With no widths, features pass through unchanged."""

from itertools import pairwise
from typing import Literal

from pydantic import PositiveInt
from torch import Tensor, nn

from lipread.models.layers.basic import Dropout
from lipread.models.layers.padding import mean_over_time
from lipread.settings import Settings


class DenseSettings(Settings):
    """Layers that treat each frame alone. With no widths, it passes its input on."""

    kind: Literal["dense"] = "dense"
    widths: tuple[PositiveInt, ...] = ()
    dropout: Dropout = 0.0
    # Take away the clip's mean features and scale the rest. Of a frozen image network's features,
    # this keeps how the mouth moves and drops whose it is.
    standardise: bool = False

    @property
    def causal(self) -> bool:
        return not self.standardise

    def build(self, input_width: int) -> "Dense":
        return Dense(self, input_width)


class Dense(nn.Module):
    """A perceptron over each frame of [B, T, width]."""

    def __init__(self, settings: DenseSettings, input_width: int) -> None:
        super().__init__()
        widths = (input_width, *settings.widths)
        self.width, self.standardise = widths[-1], settings.standardise
        self.layers = nn.ModuleList(nn.Linear(*pair) for pair in pairwise(widths))
        self.dropout = nn.Dropout(settings.dropout)

    def forward(self, x: Tensor, lengths: Tensor | None = None) -> Tensor:
        if self.standardise:
            x = x - mean_over_time(x, lengths)[:, None]
            x = x * (mean_over_time(x.square().mean(-1), lengths) + 1e-6).rsqrt()[:, None, None]
        for layer in self.layers:
            x = layer(self.dropout(x)).relu()
        return x
