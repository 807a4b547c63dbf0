"""SwinLip, ResNet-18 and the Conformer as their papers describe them, in plain eager PyTorch.

Weights are declared in the order of the product's, so that `copy_weights` can make the two equal.
"""

import math
from itertools import pairwise

import torch
from torch import Tensor, nn

from lipread.models.video.swinlip import SwinLipSettings


def copy_weights(source: nn.Module, target: nn.Module) -> None:
    pairs = zip(source.state_dict().values(), target.state_dict().values(), strict=True)
    for ours, plain in pairs:
        plain.copy_(ours.view_as(plain))


def to_windows(x: Tensor, window: int) -> Tensor:
    batch, side, _, width = x.shape
    x = x.view(batch, side // window, window, side // window, window, width)
    return x.transpose(2, 3).reshape(-1, window * window, width)


def from_windows(x: Tensor, window: int, side: int) -> Tensor:
    x = x.view(-1, side // window, side // window, window, window, x.shape[-1])
    return x.transpose(2, 3).reshape(-1, side, side, x.shape[-1])


class WindowAttention(nn.Module):
    def __init__(self, width: int, heads: int, window: int) -> None:
        super().__init__()
        self.heads = heads
        self.table = nn.Parameter(0.02 * torch.randn((2 * window - 1) ** 2, heads))
        self.qkv, self.output = nn.Linear(width, 3 * width), nn.Linear(width, width)
        cells = torch.cartesian_prod(torch.arange(window), torch.arange(window))
        offsets = cells[:, None] - cells + window - 1
        self.register_buffer("index", offsets[..., 0] * (2 * window - 1) + offsets[..., 1], persistent=False)

    def forward(self, x: Tensor, mask: Tensor | None) -> Tensor:
        query, key, value = self.qkv(x).unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        scores = query @ key.mT / math.sqrt(query.shape[-1]) + self.table[self.index].permute(2, 0, 1)
        if mask is not None:
            scores = (scores.unflatten(0, (-1, len(mask))) + mask[:, None]).flatten(0, 1)
        return self.output((scores.softmax(-1) @ value).transpose(1, 2).flatten(2))


class SwinBlock(nn.Module):
    def __init__(self, width: int, heads: int, side: int, window: int, shift: int) -> None:
        super().__init__()
        self.side, self.window, self.shift = side, window, shift
        self.norm1, self.attention = nn.LayerNorm(width), WindowAttention(width, heads, window)
        self.norm2 = nn.LayerNorm(width)
        self.mlp = nn.Sequential(nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width))
        band = (torch.arange(side) >= side - window).long() + (torch.arange(side) >= side - shift)
        regions = to_windows((3 * band[:, None] + band)[None, ..., None], window)
        mask = torch.where(regions == regions.mT, 0.0, -100.0) if shift else None
        self.register_buffer("mask", mask, persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        y = self.norm1(x)
        if self.shift:
            y = y.roll((-self.shift, -self.shift), (1, 2))
        y = from_windows(self.attention(to_windows(y, self.window), self.mask), self.window, self.side)
        if self.shift:
            y = y.roll((self.shift, self.shift), (1, 2))
        x = x + y
        return x + self.mlp(self.norm2(x))


class Merge(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm, self.linear = nn.LayerNorm(4 * width), nn.Linear(4 * width, 2 * width, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        corners = [x[:, row::2, column::2] for row in range(2) for column in range(2)]
        return self.linear(self.norm(torch.cat(corners, -1)))


class RelativeAttention(nn.Module):
    def __init__(self, width: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.heads = heads
        self.u = nn.Parameter(torch.zeros(heads, 1, width // heads))
        self.v = nn.Parameter(torch.zeros(heads, 1, width // heads))
        self.qkv, self.output = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.position, self.dropout = nn.Linear(width, width, bias=False), nn.Dropout(dropout)

    def forward(self, x: Tensor) -> Tensor:
        batch, frames, width = x.shape
        query, key, value = self.qkv(x).unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        offsets = torch.arange(1 - frames, frames, device=x.device)
        angles = offsets[:, None] * 10_000 ** (-torch.arange(0, width, 2, device=x.device) / width)
        codes = self.position(torch.stack((angles.sin(), angles.cos()), -1).flatten(1))
        by_offset = (query + self.v) @ codes.unflatten(-1, (self.heads, -1)).permute(1, 2, 0)
        times = torch.arange(frames, device=x.device)
        index = (times[:, None] - times + frames - 1).expand(batch, self.heads, -1, -1)
        scores = ((query + self.u) @ key.mT + by_offset.gather(-1, index)) / math.sqrt(query.shape[-1])
        return self.output((self.dropout(scores.softmax(-1)) @ value).transpose(1, 2).flatten(2))


class ConformerBlock(nn.Module):
    def __init__(
        self,
        width: int,
        heads: int,
        dropout: float = 0.1,
        expansion: int = 1,
        activation: type[nn.Module] = nn.SiLU,
        depthwise_bias: bool = False,
    ) -> None:
        super().__init__()
        inner = width * expansion

        def feed_forward() -> nn.Module:
            layers = nn.Linear(width, inner), activation(), nn.Dropout(dropout), nn.Linear(inner, width)
            return nn.Sequential(nn.LayerNorm(width), *layers, nn.Dropout(dropout))

        self.first = feed_forward()
        self.attention = nn.Sequential(
            nn.LayerNorm(width), RelativeAttention(width, heads, dropout), nn.Dropout(dropout)
        )
        self.convolution_norm = nn.LayerNorm(width)
        self.convolution = nn.Sequential(
            nn.Conv1d(width, 2 * width, 1),
            nn.GLU(1),
            nn.Conv1d(width, width, 31, padding=15, groups=width, bias=depthwise_bias),
            nn.BatchNorm1d(width),
            nn.SiLU(),
            nn.Conv1d(width, width, 1),
            nn.Dropout(dropout),
        )
        self.second, self.norm = feed_forward(), nn.LayerNorm(width)

    def forward(self, x: Tensor) -> Tensor:
        x = x + self.first(x) / 2
        x = x + self.attention(x)
        x = x + self.convolution(self.convolution_norm(x).mT).mT
        return self.norm(x + self.second(x) / 2)


class PlainSwinLip(nn.Module):
    """Normalised [B, T, 88, 88] gives [B, T, 512], or as other settings say.

    An `encoder` in place of the temporal module is lipread's own.
    """

    def __init__(self, settings: SwinLipSettings = SwinLipSettings()) -> None:
        super().__init__()
        maps, kernel, patch = settings.stem_width, settings.stem_kernel, settings.patch_size
        width, side = settings.base_dim, settings.view.width // patch
        conv = nn.Conv3d(1, maps, kernel, padding=tuple(size // 2 for size in kernel), bias=False)
        self.stem = nn.Sequential(conv, nn.BatchNorm3d(maps), nn.PReLU(maps))
        self.patches = nn.Conv2d(maps, width, patch, patch)
        self.swin = nn.Sequential(nn.LayerNorm(width))
        for heads, window, depth in zip(settings.heads, settings.window_sizes, settings.depths, strict=True):
            for index in range(depth):
                shift = window // 2 if index % 2 and window < side else 0
                self.swin.append(SwinBlock(width, heads, side, window, shift))
            self.swin.append(Merge(width))
            width, side = 2 * width, side // 2
        self.swin.append(nn.LayerNorm(width))
        blocks = [
            ConformerBlock(width, 16, settings.temporal_dropout) for _ in range(settings.temporal_depth)
        ]
        self.temporal = nn.Sequential(*blocks) if blocks else settings.encoder.build(width)

    def forward(self, frames: Tensor) -> Tensor:
        maps = self.stem(frames[:, None]).transpose(1, 2).flatten(0, 1)
        tokens = self.swin(self.patches(maps).permute(0, 2, 3, 1))
        return self.temporal(tokens.view(*frames.shape[:2], -1))


class BasicBlock(nn.Module):
    def __init__(self, inputs: int, width: int, activation: type[nn.Module]) -> None:
        super().__init__()
        stride = width // inputs
        self.branch = nn.Sequential(
            nn.Conv2d(inputs, width, 3, stride, 1, bias=False),
            nn.BatchNorm2d(width),
            activation(inplace=True),
            nn.Conv2d(width, width, 3, 1, 1, bias=False),
            nn.BatchNorm2d(width),
        )
        self.shortcut, self.activation = nn.Sequential(), activation(inplace=True)
        if stride > 1:
            self.shortcut.extend([nn.Conv2d(inputs, width, 1, stride, bias=False), nn.BatchNorm2d(width)])

    def forward(self, x: Tensor) -> Tensor:
        return self.activation(self.branch(x) + self.shortcut(x))


class PlainResNet(nn.Module):
    """Normalised [B, T, 88, 88] gives [B, T, 512]. ReLU is the quickest of its usual activations."""

    def __init__(self, activation: type[nn.Module] = nn.ReLU) -> None:
        super().__init__()
        self.stem = nn.Sequential(
            nn.Conv3d(1, 64, (5, 7, 7), (1, 2, 2), (2, 3, 3), bias=False),
            nn.BatchNorm3d(64),
            activation(inplace=True),
            nn.MaxPool3d((1, 3, 3), (1, 2, 2), (0, 1, 1)),
        )
        widths = (64, 64, 64, 128, 128, 256, 256, 512, 512)
        self.blocks = nn.Sequential(*(BasicBlock(*pair, activation) for pair in pairwise(widths)))

    def forward(self, frames: Tensor) -> Tensor:
        maps = self.blocks(self.stem(frames[:, None]).transpose(1, 2).flatten(0, 1))
        return maps.mean((2, 3)).view(*frames.shape[:2], -1)
