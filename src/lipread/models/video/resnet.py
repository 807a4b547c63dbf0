"""A 3D stem with ResNet-18 on each frame (Stafylakis and Tzimiropoulos, 2017)."""

from typing import Literal

from torch import Tensor, nn
from torch.nn import functional

from lipread.models.layers.basic import Kernel, make_activation
from lipread.models.layers.resnet import ResidualSettings, residual_stages
from lipread.models.video.trunk import Pass, StackedConv, Trunk, VideoFrontEnd, VideoSettings


class ResNetSettings(VideoSettings, ResidualSettings):
    kind: Literal["resnet"] = "resnet"
    # Frames, height and width.
    stem_kernel: tuple[Kernel, Kernel, Kernel] = (5, 7, 7)
    # Without the stem's max-pool, a small view keeps enough resolution.
    stem_pool: bool = True

    def build(self) -> VideoFrontEnd:
        return VideoFrontEnd(ResNetTrunk(self))


class ResNetTrunk(Trunk):
    def __init__(self, settings: ResNetSettings) -> None:
        super().__init__(settings, settings.widths[-1], settings.stem_kernel[0])
        width = settings.widths[0]
        self.stem = nn.Sequential(
            StackedConv(settings.channels, width, settings.stem_kernel, stride=2),
            nn.BatchNorm2d(width, settings.batch_norm_eps),
            make_activation(settings.activation, width),
            nn.MaxPool2d(3, 2, 1) if settings.stem_pool else nn.Identity(),
        )
        self.stages = residual_stages(settings, axes=2)
        self.chunk = max(16, self.chunk_for(width / 4))

    def passes(self) -> list[Pass]:
        return [Pass(self._features, self.chunk)]

    def _features(self, stacks: Tensor) -> Tensor:
        return functional.adaptive_avg_pool2d(self.stages(self.stem(stacks)), 1).flatten(1)
