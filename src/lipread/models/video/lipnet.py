"""LipNet's three spatio-temporal convolutions (Assael et al., 2016)."""

from typing import Literal, Self, cast

from pydantic import PositiveInt, model_validator
from torch import Tensor, nn

from lipread.models.layers.basic import Dropout
from lipread.models.layers.padding import map_frames
from lipread.models.video.trunk import (
    Pass,
    StackedConv,
    Trunk,
    VideoFrontEnd,
    VideoSettings,
    pad_time,
    stack_frames,
)
from lipread.models.view import View

SPAN = 3
KERNELS = (5, 5, 3)


class LipNetSettings(VideoSettings):
    """LipNet's front end."""

    kind: Literal["lipnet"] = "lipnet"
    view: View = View(height=64, width=128, mean=0, std=1)
    colour: Literal["grey", "rgb"] = "rgb"
    widths: tuple[PositiveInt, PositiveInt, PositiveInt] = (32, 64, 96)
    batch_norm: bool = False
    # Of whole channels.
    dropout: Dropout = 0.5

    @model_validator(mode="after")
    def _survives_pooling(self) -> Self:
        if min(self.view.height, self.view.width) < 16:
            raise ValueError("LipNet needs a view of at least 16x16")
        return self

    def build(self) -> VideoFrontEnd:
        return VideoFrontEnd(LipNetTrunk(self))


class LipNetLayer(nn.Module):
    """A spatio-temporal convolution, with its pooling."""

    def __init__(self, settings: LipNetSettings, index: int) -> None:
        super().__init__()
        inputs, width = (settings.channels, *settings.widths)[index : index + 2]
        self.streaming = settings.streaming
        self.conv = StackedConv(
            inputs, width, (SPAN, KERNELS[index], KERNELS[index]), 1 if index else 2, bias=True
        )
        self.norm = nn.BatchNorm2d(width) if settings.batch_norm else nn.Identity()
        self.pool = nn.MaxPool2d(2)
        self.dropout = nn.Dropout3d(settings.dropout)

    def forward(self, x: Tensor, lengths: Tensor | None = None) -> Tensor:
        """[B, T, C, h, w] in and out."""
        stacks = stack_frames(pad_time(self, x, lengths, SPAN, self.streaming), SPAN)
        x = map_frames(self.read_stacks, stacks, lengths)
        dropped: Tensor = self.dropout(x.transpose(1, 2))
        return dropped.transpose(1, 2)

    def read_stacks(self, stacks: Tensor) -> Tensor:
        maps: Tensor = self.pool(self.norm(self.conv(stacks)))
        return maps.relu()


class LipNetTrunk(Trunk):
    """LipNet's three layers."""

    def __init__(self, settings: LipNetSettings) -> None:
        rows, columns = ((side + 1) // 16 for side in (settings.view.height, settings.view.width))
        super().__init__(settings, settings.widths[-1] * rows * columns)
        self.layers = nn.ModuleList(LipNetLayer(settings, index) for index in range(len(KERNELS)))

    def passes(self) -> list[Pass]:
        first, second, third = (cast(LipNetLayer, layer).read_stacks for layer in self.layers)
        return [
            Pass(first, self.chunk_for(8), SPAN),
            Pass(second, self.chunk_for(8), SPAN),
            Pass(lambda stacks: third(stacks).flatten(1), self.chunk_for(2), SPAN),
        ]

    def forward(self, view: Tensor, lengths: Tensor | None = None) -> Tensor:
        x = self.pixels(view, lengths)
        for layer in self.layers:
            x = layer(x, lengths)
        return x.flatten(2)
