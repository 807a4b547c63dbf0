"""Small layers that several parts share."""

from typing import Annotated, Literal

import torch
from pydantic import AfterValidator, Field
from torch import Tensor, nn

Activation = Literal["relu", "swish", "prelu", "gelu"]
Dropout = Annotated[float, Field(ge=0, lt=1)]


def _odd(size: int) -> int:
    if size % 2 == 0:
        raise ValueError("must be odd")
    return size


Kernel = Annotated[int, Field(gt=0), AfterValidator(_odd)]


def make_activation(name: Activation, channels: int = 1) -> nn.Module:
    """Build an activation by its name.

    PReLU learns one slope for each of the channels, which lie on the second axis.
    """
    if name == "prelu":
        return nn.PReLU(channels)
    plain: dict[str, type[nn.Module]] = {"relu": nn.ReLU, "swish": nn.SiLU, "gelu": nn.GELU}
    return plain[name]()


def position_angles(positions: Tensor, width: int) -> Tensor:
    """The angles that encode positions: [N] gives [N, width / 2], in radians."""
    rates: Tensor = 10_000 ** (-torch.arange(0, width, 2, device=positions.device) / width)
    return positions.float()[:, None] * rates


def sinusoids(positions: Tensor, width: int) -> Tensor:
    """Encode positions: [N] gives [N, width], with sines on the even channels and cosines on the odd ones."""
    angles = position_angles(positions, width)
    return torch.stack((angles.sin(), angles.cos()), -1).flatten(1)


class FeedForward(nn.Module):
    """Two linear layers with an activation between them."""

    def __init__(self, width: int, inner_width: int, activation: Activation, dropout: float = 0.0) -> None:
        super().__init__()
        self.expand = nn.Linear(width, inner_width)
        self.activation = make_activation(activation)
        self.dropout = nn.Dropout(dropout)
        self.contract = nn.Linear(inner_width, width)

    def forward(self, x: Tensor) -> Tensor:
        y: Tensor = self.contract(self.dropout(self.activation(self.expand(x))))
        return y


def projection(input_width: int, width: int) -> nn.Module:
    """A linear layer, only where the widths differ."""
    return nn.Identity() if input_width == width else nn.Linear(input_width, width)


def exporting() -> bool:
    """Whether this call is being traced for ONNX."""
    return bool(torch.jit.is_tracing())  # type: ignore[attr-defined, no-untyped-call]
