"""Heads: from per-frame features to logits."""

from typing import Literal

from pydantic import PositiveInt
from torch import Tensor, nn

from lipread.models.backends.dense import DenseSettings
from lipread.models.layers.basic import Dropout
from lipread.models.layers.padding import mean_over_time, reverse_clips
from lipread.settings import Settings


class CtcSettings(Settings):
    """A head that names a token for each frame."""

    kind: Literal["ctc"] = "ctc"
    dropout: Dropout = 0.0

    def build(self, input_width: int, outputs: int) -> "CtcHead":
        return CtcHead(self, input_width, outputs)


class CtcHead(nn.Module):
    """Names each frame's token: [B, T, D] gives [B, T, tokens]. Token 0 is the blank."""

    def __init__(self, settings: CtcSettings, input_width: int, outputs: int) -> None:
        super().__init__()
        self.dropout = nn.Dropout(settings.dropout)
        self.output = nn.Linear(input_width, outputs)

    def forward(self, features: Tensor, lengths: Tensor | None = None) -> Tensor:
        logits: Tensor = self.output(self.dropout(features))
        return logits


class ClassesSettings(Settings):
    """A head that names one class for a clip."""

    kind: Literal["classes"] = "classes"
    # "last" suits a back end that runs only forwards.
    pooling: Literal["mean", "last"] = "mean"
    # Of hidden layers between the pooling and the output.
    widths: tuple[PositiveInt, ...] = ()
    dropout: Dropout = 0.0

    def build(self, input_width: int, outputs: int) -> "ClassesHead":
        return ClassesHead(self, input_width, outputs)


class ClassesHead(nn.Module):
    """Names a clip's class: [B, T, D] gives [B, classes]."""

    def __init__(self, settings: ClassesSettings, input_width: int, outputs: int) -> None:
        super().__init__()
        self.pooling = settings.pooling
        self.hidden = DenseSettings(widths=settings.widths).build(input_width)
        self.dropout = nn.Dropout(settings.dropout)
        self.output = nn.Linear(self.hidden.width, outputs)

    def forward(self, features: Tensor, lengths: Tensor | None = None) -> Tensor:
        if self.pooling == "mean":
            pooled = mean_over_time(features, lengths)
        else:
            pooled = reverse_clips(features, lengths)[:, 0]
        logits: Tensor = self.output(self.dropout(self.hidden(pooled)))
        return logits
