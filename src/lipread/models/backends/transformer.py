"""A stack of Transformer encoder layers. The defaults are TM-CTC's."""

from typing import Literal

import torch
from pydantic import PositiveInt
from torch import Tensor, nn

from lipread.models.backends.attending import AttendingSettings
from lipread.models.layers.basic import Activation, FeedForward, projection, sinusoids
from lipread.models.layers.self_attention import SelfAttention


class TransformerSettings(AttendingSettings):
    """A Transformer encoder as a temporal stack."""

    kind: Literal["transformer"] = "transformer"
    layers: PositiveInt = 6
    activation: Activation = "relu"
    # A stack that follows another needs none. On little data, relative ones are learnt much sooner.
    positions: Literal["absolute", "relative", "none"] = "absolute"
    norm_first: bool = False

    def build(self, input_width: int) -> "Transformer":
        return Transformer(self, input_width)


class TransformerBlock(nn.Module):
    """Self-attention and a feed-forward layer."""

    def __init__(self, settings: TransformerSettings) -> None:
        super().__init__()
        width, dropout = settings.width, settings.dropout
        self.norm_first = settings.norm_first
        self.attention = SelfAttention(
            width, settings.heads, dropout, relative=settings.positions == "relative"
        )
        self.attention_norm = nn.LayerNorm(width)
        self.feed_forward = FeedForward(width, settings.inner_width, settings.activation, dropout)
        self.feed_forward_norm = nn.LayerNorm(width)
        self.dropout = nn.Dropout(dropout)

    def forward(self, x: Tensor, lengths: Tensor | None = None) -> Tensor:
        if self.norm_first:
            x = x + self.dropout(self.attention(self.attention_norm(x), lengths))
            y: Tensor = x + self.dropout(self.feed_forward(self.feed_forward_norm(x)))
        else:
            x = self.attention_norm(x + self.dropout(self.attention(x, lengths)))
            y = self.feed_forward_norm(x + self.dropout(self.feed_forward(x)))
        return y


class Transformer(nn.Module):
    """A stack of Transformer blocks over [B, T, width]."""

    def __init__(self, settings: TransformerSettings, input_width: int) -> None:
        super().__init__()
        self.width = settings.width
        self.adds_positions = settings.positions == "absolute"
        self.projection = projection(input_width, self.width)
        self.blocks = nn.ModuleList(TransformerBlock(settings) for _ in range(settings.layers))
        self.final_norm = nn.LayerNorm(self.width) if settings.norm_first else nn.Identity()

    def forward(self, x: Tensor, lengths: Tensor | None = None) -> Tensor:
        x = self.projection(x)
        if self.adds_positions:
            x = x + sinusoids(torch.arange(x.shape[1], device=x.device), self.width)
        for block in self.blocks:
            x = block(x, lengths)
        y: Tensor = self.final_norm(x)
        return y
