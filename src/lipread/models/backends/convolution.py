"""Residual blocks of depthwise convolution over time: cheap, and blind beyond a fixed reach."""

from typing import Literal

from pydantic import PositiveInt
from torch import Tensor, nn

from lipread.models.layers.padding import zero_padding
from lipread.settings import Settings


class ConvolutionSettings(Settings):
    kind: Literal["convolution"] = "convolution"
    width: PositiveInt = 128
    depth: PositiveInt = 6
    # Each block sees this many frames to either side.
    reach: PositiveInt = 3
    expansion: PositiveInt = 2
    dropout: float = 0.1

    def build(self, input_width: int) -> "ConvolutionStack":
        return ConvolutionStack(self, input_width)


class ConvolutionBlock(nn.Module):
    def __init__(self, settings: ConvolutionSettings) -> None:
        super().__init__()
        width, hidden, reach = settings.width, settings.width * settings.expansion, settings.reach
        self.norm = nn.LayerNorm(width)
        # Two-dimensional because only that form has a fast channels-last kernel on the CPU.
        self.depthwise = nn.Conv2d(width, width, (1, 2 * reach + 1), padding=(0, reach), groups=width)
        self.mix = nn.Sequential(nn.Linear(width, hidden), nn.ReLU(inplace=True), nn.Linear(hidden, width))
        self.dropout = nn.Dropout1d(settings.dropout)

    def forward(self, x: Tensor, lengths: Tensor | None) -> Tensor:
        planes = zero_padding(self.norm(x), lengths)[:, None].permute(0, 3, 1, 2)
        change = self.mix(self.depthwise(planes).permute(0, 2, 3, 1).squeeze(1))
        # Whole channels are dropped, as neighbouring frames would stand in for single values.
        result: Tensor = x + self.dropout(change.transpose(1, 2)).transpose(1, 2)
        return result


class ConvolutionStack(nn.Module):
    def __init__(self, settings: ConvolutionSettings, input_width: int) -> None:
        super().__init__()
        self.width = settings.width
        self.entry = nn.Identity() if input_width == self.width else nn.Linear(input_width, self.width)
        self.blocks = nn.ModuleList(ConvolutionBlock(settings) for _ in range(settings.depth))
        self.norm = nn.LayerNorm(self.width)

    def forward(self, x: Tensor, lengths: Tensor | None = None) -> Tensor:
        x = self.entry(x).float()
        for block in self.blocks:
            x = block(x, lengths)
        features: Tensor = self.norm(x)
        return features
