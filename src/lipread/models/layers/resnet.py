"""The residual stages of ResNet-18, over pictures or over a waveform."""

from typing import Literal

from pydantic import Field, PositiveFloat, PositiveInt
from torch import Tensor, nn

from lipread.models.layers.basic import Activation, make_activation
from lipread.models.layers.padding import batch_norm
from lipread.settings import Settings


class ResidualSettings(Settings):
    """The form of a ResNet's stages."""

    # One for each stage. Every stage but the first halves the resolution.
    widths: tuple[PositiveInt, ...] = Field(default=(64, 128, 256, 512), min_length=1)
    blocks: PositiveInt = 2
    activation: Activation = "swish"
    batch_norm_eps: PositiveFloat = 1e-5
    # "sum" is deep_avsr's form: a block's last BatchNorm follows the sum, and within a stage
    # the shortcut carries the sum from before it.
    normalise: Literal["branch", "sum"] = "branch"


class ResidualBlock(nn.Module):
    """Two convolutions and a shortcut."""

    def __init__(self, settings: ResidualSettings, axes: int, inputs: int, width: int, stride: int) -> None:
        super().__init__()
        conv, norm = (nn.Conv1d, nn.BatchNorm1d) if axes == 1 else (nn.Conv2d, nn.BatchNorm2d)
        eps, self.normalises_sum = settings.batch_norm_eps, settings.normalise == "sum"
        self.conv1, self.norm1 = conv(inputs, width, 3, stride, 1, bias=False), norm(width, eps)
        self.conv2, self.norm2 = conv(width, width, 3, 1, 1, bias=False), norm(width, eps)
        self.activation1 = make_activation(settings.activation, width)
        self.activation2 = make_activation(settings.activation, width)
        self.shortcut = conv(inputs, width, 1, stride, bias=False) if stride > 1 else nn.Identity()
        self.shortcut_norm = norm(width, eps) if stride > 1 and not self.normalises_sum else None

    def forward(self, x: Tensor, carried: Tensor, lengths: Tensor | None) -> tuple[Tensor, Tensor]:
        """The output, and what the next block's shortcut carries."""
        branch = self.conv2(self.activation1(batch_norm(self.norm1, self.conv1(x), lengths)))
        carried = self.shortcut(carried)
        if self.normalises_sum:
            total = branch + carried
            return self.activation2(batch_norm(self.norm2, total, lengths)), total
        if self.shortcut_norm is not None:
            carried = batch_norm(self.shortcut_norm, carried, lengths)
        y = self.activation2(batch_norm(self.norm2, branch, lengths) + carried)
        return y, y


class ResidualStage(nn.Module):
    """Residual blocks of one width."""

    def __init__(self, settings: ResidualSettings, axes: int, index: int) -> None:
        super().__init__()
        inputs, width = settings.widths[max(index - 1, 0)], settings.widths[index]
        self.stride = 2 if index else 1
        self.blocks = nn.ModuleList([ResidualBlock(settings, axes, inputs, width, self.stride)])
        self.blocks.extend(ResidualBlock(settings, axes, width, width, 1) for _ in range(settings.blocks - 1))

    def forward(self, x: Tensor, lengths: Tensor | None = None) -> Tensor:
        """For a waveform, `lengths` count the steps of the output."""
        carried = x
        for block in self.blocks:
            x, carried = block(x, carried, lengths)
        return x


def residual_stages(settings: ResidualSettings, axes: int) -> nn.Sequential:
    """Build a ResNet's stages."""
    return nn.Sequential(*(ResidualStage(settings, axes, index) for index in range(len(settings.widths))))
