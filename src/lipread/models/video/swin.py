"""Swin Transformer stages (Liu et al., 2021), on tokens of [N, rows * columns, width].

Shifting a map and cutting it into windows is one fixed reordering of its tokens, worked out once.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from lipread.models.layers.basic import FeedForward

Size = tuple[int, int]
# In windows this small, a matrix product for each head costs far more to start than to do.
_MOST_BROADCAST_CELLS = 4


def _tiles(grid: Tensor, tile: Size) -> Tensor:
    """[rows, columns] gives [tiles, cells of a tile]."""
    tiled = grid.view(-1, tile[0], grid.shape[1] // tile[1], tile[1]).transpose(1, 2)
    return tiled.reshape(-1, tile[0] * tile[1])


def _fit(side: int, window: int) -> int:
    """The largest window, up to the one asked for, that divides a side."""
    return max(size for size in range(1, window + 1) if side % size == 0)


def _attend_by_broadcast(qkv: Tensor, bias: Tensor) -> Tensor:
    """[N, windows, cells, 3, heads, head width] gives [N, windows, cells, heads, head width]."""
    query, key, value = qkv.unbind(3)
    scores = (query[:, :, :, None] * key[:, :, None]).sum(-1) * query.shape[-1] ** -0.5
    weights = (scores + bias.permute(0, 2, 3, 1)).softmax(3)
    attended: Tensor = (weights[..., None] * value[:, :, None]).sum(3)
    return attended


class WindowAttention(nn.Module):
    """Self-attention within windows of a map, which may be shifted."""

    order: Tensor
    restore: Tensor
    offsets: Tensor
    barrier: Tensor

    def __init__(self, width: int, heads: int, size: Size, window_size: int, shifted: bool) -> None:
        super().__init__()
        window = rows, columns = _fit(size[0], window_size), _fit(size[1], window_size)
        shifts = [
            -(part // 2) if shifted and part < side else 0 for part, side in zip(window, size, strict=True)
        ]
        self.width, self.heads, self.tokens, self.cells = width, heads, size[0] * size[1], rows * columns
        self.qkv = nn.Linear(width, 3 * width)
        self.output = nn.Linear(width, width)
        self.position_bias = nn.Parameter(torch.empty((2 * rows - 1) * (2 * columns - 1), heads))
        nn.init.trunc_normal_(self.position_bias, std=0.02)

        order = _tiles(torch.arange(self.tokens).view(size).roll(shifts, (0, 1)), window)
        down, across = (at[:, :, None] - at[:, None] for at in (order // size[1], order % size[1]))
        # Tokens that share a window only because the shift wrapped round may not attend to each other.
        apart = (down.abs() >= rows) | (across.abs() >= columns)
        offsets = (down + rows - 1) * (2 * columns - 1) + across + columns - 1
        self.register_buffer("order", order.flatten(), persistent=False)
        self.register_buffer("restore", order.flatten().argsort(), persistent=False)
        self.register_buffer("offsets", offsets.masked_fill(apart, 0), persistent=False)
        self.register_buffer("barrier", torch.where(apart, -100.0, 0.0)[:, None], persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        windows, head_width = self.tokens // self.cells, self.width // self.heads
        if windows > 1:
            x = x.index_select(1, self.order)
        qkv = self.qkv(x).view(-1, windows, self.cells, 3, self.heads, head_width)
        query, key, value = qkv.permute(3, 0, 1, 4, 2, 5).unbind(0)
        bias = self.position_bias[self.offsets].permute(0, 3, 1, 2) + self.barrier
        if self.training and self.cells <= _MOST_BROADCAST_CELLS:
            attended = _attend_by_broadcast(qkv, bias)
        else:
            weights = (query @ key.transpose(-1, -2) * head_width**-0.5 + bias).softmax(-1)
            attended = (weights @ value).transpose(2, 3)
        y: Tensor = self.output(attended.reshape(-1, self.tokens, self.width))
        return y.index_select(1, self.restore) if windows > 1 else y


class SwinBlock(nn.Module):
    """Window attention and a feed-forward layer."""

    def __init__(self, width: int, heads: int, size: Size, window_size: int, shifted: bool) -> None:
        super().__init__()
        self.attention_norm = nn.LayerNorm(width)
        self.attention = WindowAttention(width, heads, size, window_size, shifted)
        self.feed_forward_norm = nn.LayerNorm(width)
        self.feed_forward = FeedForward(width, 4 * width, "gelu")

    def forward(self, x: Tensor) -> Tensor:
        x = x + self.attention(self.attention_norm(x))
        y: Tensor = x + self.feed_forward(self.feed_forward_norm(x))
        return y


class SwinStage(nn.Module):
    """Blocks, every second one shifted, and then each 2x2 of tokens merged into one twice as wide."""

    def __init__(self, width: int, heads: int, size: Size, window_size: int, depth: int) -> None:
        super().__init__()
        self.width, self.size = width, size
        self.merged_size = (size[0] + 1) // 2, (size[1] + 1) // 2
        self.blocks = nn.Sequential(
            *(SwinBlock(width, heads, size, window_size, shifted=index % 2 == 1) for index in range(depth))
        )
        self.merge_norm = nn.LayerNorm(4 * width)
        self.merge = nn.Linear(4 * width, 2 * width, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        x = self.blocks(x).view(-1, *self.size, self.width)
        if self.size[0] % 2 or self.size[1] % 2:
            x = functional.pad(x, (0, 0, 0, self.size[1] % 2, 0, self.size[0] % 2))
        rows, columns = self.merged_size
        x = x.view(-1, 2, columns, 2 * self.width).transpose(1, 2).reshape(-1, rows * columns, 4 * self.width)
        y: Tensor = self.merge(self.merge_norm(x))
        return y
