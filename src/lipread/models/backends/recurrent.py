"""GRU and LSTM back ends. The defaults are SwinLip's Bi-GRU."""

from typing import Literal, cast

import torch
from pydantic import PositiveInt
from torch import Tensor, nn

from lipread.models.layers.basic import Dropout
from lipread.models.layers.padding import reverse_clips
from lipread.models.layers.streaming import recall, remember
from lipread.settings import Settings


class RecurrentSettings(Settings):
    """A GRU or an LSTM as a temporal stack."""

    kind: Literal["recurrent"] = "recurrent"
    cell: Literal["gru", "lstm"] = "gru"
    # Of each direction.
    width: PositiveInt = 512
    layers: PositiveInt = 2
    bidirectional: bool = True
    # Between layers.
    dropout: Dropout = 0.2

    @property
    def causal(self) -> bool:
        return not self.bidirectional

    def build(self, input_width: int) -> "Recurrent":
        return Recurrent(self, input_width)


class RecurrentLayer(nn.Module):
    """One recurrent layer.

    The backward direction reads reversed clips, which is much quicker to train than packed ones.
    """

    def __init__(self, settings: RecurrentSettings, input_width: int) -> None:
        super().__init__()
        cell = nn.GRU if settings.cell == "gru" else nn.LSTM
        self.forwards = cell(input_width, settings.width, batch_first=True)
        self.backwards = (
            cell(input_width, settings.width, batch_first=True) if settings.bidirectional else None
        )

    def forward(self, x: Tensor, lengths: Tensor | None = None) -> Tensor:
        if self.backwards is None:
            return self._continue(x)
        backwards = reverse_clips(self.backwards(reverse_clips(x, lengths))[0], lengths)
        return torch.cat((self.forwards(x)[0], backwards), -1)

    def _continue(self, x: Tensor) -> Tensor:
        zeros = x.new_zeros(1, x.shape[0], self.forwards.hidden_size)
        if isinstance(self.forwards, nn.GRU):
            y, hidden = self.forwards(x, recall(self, zeros))
        else:
            y, (hidden, cell) = self.forwards(x, (recall(self, zeros), recall((self, "cell"), zeros)))
            remember((self, "cell"), cell)
        remember(self, hidden)
        return cast(Tensor, y)


class Recurrent(nn.Module):
    """A stack of recurrent layers over [B, T, width]."""

    def __init__(self, settings: RecurrentSettings, input_width: int) -> None:
        super().__init__()
        self.width = settings.width * (2 if settings.bidirectional else 1)
        self.layers = nn.ModuleList(
            RecurrentLayer(settings, self.width if index else input_width) for index in range(settings.layers)
        )
        self.dropout = nn.Dropout(settings.dropout)

    def forward(self, x: Tensor, lengths: Tensor | None = None) -> Tensor:
        # Many CPUs have no recurrent kernel in half precision.
        on_cpu = x.device.type == "cpu"
        with torch.autocast("cpu", enabled=False):
            x = x.float() if on_cpu and x.itemsize < 4 else x
            for index, layer in enumerate(self.layers):
                x = layer(self.dropout(x) if index else x, lengths)
        return x
