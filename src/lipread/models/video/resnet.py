"""A 3D stem with ResNet-18 on each frame (Stafylakis and Tzimiropoulos, 2017)."""

from typing import Literal

from torch import Tensor, nn
from torch.nn import functional

from lipread.models.layers.basic import Kernel, make_activation
from lipread.models.layers.resnet import ResidualSettings, residual_stages
from lipread.models.video.trunk import Pass, StackedConv, Trunk, VideoFrontEnd, VideoSettings

EARLY_STAGES = 2


class ResNetSettings(VideoSettings, ResidualSettings):
    """A 3D stem and ResNet-18 as a front end."""

    kind: Literal["resnet"] = "resnet"
    # Frames, height and width.
    stem_kernel: tuple[Kernel, Kernel, Kernel] = (5, 7, 7)
    # Without the stem's max-pool, a small view keeps enough resolution.
    stem_pool: bool = True

    def build(self) -> VideoFrontEnd:
        return VideoFrontEnd(ResNetTrunk(self))


class ResNetTrunk(Trunk):
    """Gives ResNet features for each frame."""

    def __init__(self, settings: ResNetSettings) -> None:
        super().__init__(settings, settings.widths[-1])
        width, self.span = settings.widths[0], settings.stem_kernel[0]
        self.stem = nn.Sequential(
            StackedConv(settings.channels, width, settings.stem_kernel, stride=2),
            nn.BatchNorm2d(width, settings.batch_norm_eps),
            make_activation(settings.activation, width),
            nn.MaxPool2d(3, 2, 1) if settings.stem_pool else nn.Identity(),
        )
        self.stages = residual_stages(settings, axes=2)
        self.chunk = max(12, self.chunk_for(width / 4))

    def passes(self) -> list[Pass]:
        # The early stages' maps must fit in the cache. The late ones' weights need many frames to share them.
        return [Pass(self._early, self.chunk, self.span), Pass(self._late, 128)]

    def _early(self, stacks: Tensor) -> Tensor:
        maps: Tensor = self.stages[:EARLY_STAGES](self.stem(stacks))
        return maps

    def _late(self, maps: Tensor) -> Tensor:
        return functional.adaptive_avg_pool2d(self.stages[EARLY_STAGES:](maps), 1).flatten(1)
