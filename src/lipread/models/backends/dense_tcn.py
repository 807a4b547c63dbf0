"""The densely connected temporal convolutional network, DC-TCN (Ma et al., 2021)."""

from typing import Literal, Self

import torch
from pydantic import Field, PositiveInt, model_validator
from torch import Tensor, nn
from torch.nn import functional

from lipread.models.layers.basic import Activation, Dropout, Kernel, make_activation
from lipread.models.layers.padding import batch_norm, mean_over_time, zero_padding
from lipread.settings import Settings


class DenseTcnSettings(Settings):
    """A densely connected temporal convolutional network."""

    kind: Literal["dctcn"] = "dctcn"
    blocks: PositiveInt = 4
    # What each block starts from, and what each of its layers adds.
    width: PositiveInt = 512
    growth: PositiveInt = 384
    # Every layer has a branch for each kernel. Every block has a layer for each dilation.
    kernels: tuple[Kernel, ...] = Field(default=(3, 5, 7), min_length=1)
    dilations: tuple[PositiveInt, ...] = (1, 2, 5)
    activation: Activation = "prelu"
    dropout: Dropout = 0.2
    # As the original does. A clip's output then depends on its batch.
    reads_padding: bool = False

    @model_validator(mode="after")
    def _branches_share_the_growth(self) -> Self:
        if self.growth % len(self.kernels):
            raise ValueError(f"the growth, {self.growth}, must be a multiple of the number of kernels")
        return self

    def build(self, input_width: int) -> "DenseTcn":
        return DenseTcn(self, input_width)


class Unit(nn.Module):
    """Convolution, BatchNorm and activation, over [B, C, T]."""

    def __init__(self, conv: nn.Conv1d, activation: Activation) -> None:
        super().__init__()
        self.conv = conv
        self.norm = nn.BatchNorm1d(conv.out_channels)
        self.activation = make_activation(activation, conv.out_channels)

    def forward(self, x: Tensor, lengths: Tensor | None) -> Tensor:
        y: Tensor = self.activation(batch_norm(self.norm, self.conv(x), lengths))
        return y


class Gate(nn.Module):
    """Squeeze and excitation: a weight for each channel, from the clip's mean."""

    def __init__(self, width: int, reduction: int = 16) -> None:
        super().__init__()
        self.squeeze = nn.Linear(width, max(width // reduction, 1), bias=False)
        self.excite = nn.Linear(self.squeeze.out_features, width, bias=False)

    def forward(self, mean: Tensor) -> Tensor:
        return torch.sigmoid(self.excite(functional.silu(self.squeeze(mean))))[..., None]


class DenseLayer(nn.Module):
    """Convolutions of several kernel sizes at one dilation."""

    def __init__(self, settings: DenseTcnSettings, input_width: int, dilation: int) -> None:
        super().__init__()

        def branches(width: int) -> nn.ModuleList:
            share = settings.growth // len(settings.kernels)
            return nn.ModuleList(
                Unit(
                    nn.Conv1d(width, share, kernel, padding=kernel // 2 * dilation, dilation=dilation),
                    settings.activation,
                )
                for kernel in settings.kernels
            )

        self.gates = nn.ModuleList(Gate(input_width) for _ in settings.kernels)
        self.first, self.second = branches(input_width), branches(settings.growth)
        self.shortcut = nn.Conv1d(input_width, settings.growth, 1)
        self.activation = make_activation(settings.activation, settings.growth)
        self.dropout = nn.Dropout(settings.dropout)

    def forward(self, x: Tensor, lengths: Tensor | None) -> Tensor:
        mean = mean_over_time(x.transpose(1, 2), lengths)
        gated = [branch(x * gate(mean), lengths) for gate, branch in zip(self.gates, self.first, strict=True)]
        y = self.dropout(torch.cat(gated, 1))
        y = self.dropout(torch.cat([branch(y, lengths) for branch in self.second], 1))
        return zero_padding(self.activation(y + self.shortcut(x)), lengths, time_dim=2)


class DenseBlock(nn.Module):
    """Layers that each read the outputs of all before them."""

    def __init__(self, settings: DenseTcnSettings, input_width: int, entry_activation: Activation) -> None:
        super().__init__()
        self.entry = Unit(nn.Conv1d(input_width, settings.width, 1, bias=False), entry_activation)
        self.layers = nn.ModuleList(
            DenseLayer(settings, settings.width + index * settings.growth, dilation)
            for index, dilation in enumerate(settings.dilations)
        )

    def forward(self, x: Tensor, lengths: Tensor | None) -> Tensor:
        x = self.entry(x, lengths)
        for layer in self.layers:
            x = torch.cat((x, layer(x, lengths)), 1)
        return x


class DenseTcn(nn.Module):
    """A stack of dense blocks over [B, T, width]."""

    def __init__(self, settings: DenseTcnSettings, input_width: int) -> None:
        super().__init__()
        self.width = settings.width + len(settings.dilations) * settings.growth
        self.reads_padding = settings.reads_padding
        # The first entry has PReLU whatever the other activations are.
        self.blocks = nn.ModuleList([DenseBlock(settings, input_width, "prelu")])
        self.blocks.extend(
            DenseBlock(settings, self.width, settings.activation) for _ in range(settings.blocks - 1)
        )
        self.final_norm = nn.BatchNorm1d(self.width)

    def forward(self, x: Tensor, lengths: Tensor | None = None) -> Tensor:
        lengths = None if self.reads_padding else lengths
        x = x.transpose(1, 2)
        for block in self.blocks:
            x = block(x, lengths)
        return batch_norm(self.final_norm, x, lengths).transpose(1, 2)
