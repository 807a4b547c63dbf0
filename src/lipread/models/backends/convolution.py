"""Residual blocks of depthwise convolution over time: cheap, and blind beyond a fixed reach."""

from typing import Literal, cast

import torch
from pydantic import PositiveInt
from torch import Tensor, nn

from lipread.models.layers.basic import exporting
from lipread.settings import Settings


class ConvolutionSettings(Settings):
    """A temporal stack of depthwise convolutions."""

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
    """A depthwise convolution over time and a feed-forward layer, added to their input."""

    def __init__(self, settings: ConvolutionSettings) -> None:
        super().__init__()
        width, hidden, reach = settings.width, settings.width * settings.expansion, settings.reach
        self.norm = nn.LayerNorm(width)
        # Two-dimensional because only that form has a fast channels-last kernel on the CPU.
        self.depthwise = nn.Conv2d(width, width, (1, 2 * reach + 1), padding=(0, reach), groups=width)
        self.mix = nn.Sequential(nn.Linear(width, hidden), nn.ReLU(inplace=True), nn.Linear(hidden, width))
        self.dropout = nn.Dropout(settings.dropout)

    def forward(self, x: Tensor, packing: "_Packing | None") -> Tensor:
        """Clips laid end to end, [frames, width]. Without `packing`, there is one."""
        normed = self.norm(x) if packing is None else self.norm(x) * packing.real
        planes = normed[None, None].permute(0, 3, 1, 2)
        change: Tensor = self.mix(self.depthwise(planes).permute(0, 2, 3, 1).flatten(0, 2))
        if self.training and self.dropout.p:
            # A clip loses whole channels, as neighbouring frames would stand in for single values.
            kept = self.dropout(x.new_ones(1 if packing is None else packing.count, x.shape[1]))
            change = change * (kept if packing is None else kept[packing.clips])
        return x + change


class _Packing:
    """A padded batch as one row, with a gap after each clip that no convolution reaches across.

    Augmented clips differ so much in length that a third of a batch is padding, which this skips.
    """

    def __init__(self, lengths: Tensor, frames: int, gap: int) -> None:
        self.count = len(lengths)
        ends = (lengths + gap).cumsum(0)
        starts = ends - lengths - gap
        # The CPU's convolutions are compiled for each length, so rows keep to a few.
        places = torch.arange(-(-int(ends[-1]) // 64) * 64, device=lengths.device)
        self.clips = torch.searchsorted(starts, places, right=True) - 1
        offsets = places - starts[self.clips]
        self.real = (offsets < lengths[self.clips])[:, None]
        self.sources = self.clips * frames + offsets.minimum(lengths[self.clips] - 1)
        self.places = starts[:, None] + torch.arange(frames, device=lengths.device).minimum(
            lengths[:, None] - 1
        )


class ConvolutionStack(nn.Module):
    """A stack of such blocks over [B, T, width]."""

    def __init__(self, settings: ConvolutionSettings, input_width: int) -> None:
        super().__init__()
        self.width, self.reach = settings.width, settings.reach
        self.entry = nn.Identity() if input_width == self.width else nn.Linear(input_width, self.width)
        self.blocks = nn.ModuleList(ConvolutionBlock(settings) for _ in range(settings.depth))
        self.norm = nn.LayerNorm(self.width)

    def forward(self, x: Tensor, lengths: Tensor | None = None) -> Tensor:
        batch, frames = x.shape[:2]
        if lengths is None and not exporting() and batch > 1:
            lengths = torch.full((batch,), frames, device=x.device)
        packing = None if lengths is None else _Packing(lengths, frames, self.reach)
        x = x.flatten(0, 1)
        x = self.entry(x if packing is None else x.index_select(0, packing.sources)).float()
        for block in self.blocks:
            x = block(x, packing)
        x = cast(Tensor, self.norm(x))
        return (
            x[None]
            if packing is None
            else x.index_select(0, packing.places.flatten()).view(batch, frames, -1)
        )
