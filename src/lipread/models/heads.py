"""Heads: from per-frame features to logits."""

from typing import Literal

from pydantic import Field
from torch import Tensor, nn

from lipread.settings import Settings


class CtcSettings(Settings):
    kind: Literal["ctc"] = "ctc"
    dropout: float = Field(0.0, ge=0, lt=1)

    def build(self, input_width: int, outputs: int) -> "CtcHead":
        return CtcHead(self, input_width, outputs)


class CtcHead(nn.Module):
    """[B, T, D] gives [B, T, tokens]. Token 0 is the blank."""

    def __init__(self, settings: CtcSettings, input_width: int, outputs: int) -> None:
        super().__init__()
        self.dropout = nn.Dropout(settings.dropout)
        self.output = nn.Linear(input_width, outputs)

    def forward(self, features: Tensor, lengths: Tensor | None = None) -> Tensor:
        logits: Tensor = self.output(self.dropout(features))
        return logits
