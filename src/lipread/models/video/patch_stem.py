"""SwinLip's full-resolution stem and its patch embedding."""

from torch import Tensor, nn

from lipread.models.video.trunk import StackedConv


class PatchStem(nn.Module):
    """Stacked frames, [N, span * channels, h, w], give tokens, [N, patches, width]."""

    def __init__(
        self, channels: int, maps: int, kernel: tuple[int, int, int], patch: int, width: int
    ) -> None:
        super().__init__()
        self.conv = StackedConv(channels, maps, kernel)
        self.norm = nn.BatchNorm2d(maps)
        self.activation = nn.PReLU(maps)
        self.patches = nn.Conv2d(maps, width, patch, patch)

    def forward(self, stacks: Tensor) -> Tensor:
        tokens: Tensor = self.patches(self.activation(self.norm(self.conv(stacks))))
        return tokens.flatten(2).transpose(1, 2)
