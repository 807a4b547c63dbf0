"""The part of a mouth crop that a video front end looks at."""

from pydantic import PositiveFloat, PositiveInt
from torch import Tensor
from torch.nn import functional

from lipread.settings import Settings


class View(Settings):
    """The part of a mouth crop that is read.

    A crop is shrunk by a whole factor, and then its centre is cut to this height and width.
    """

    height: PositiveInt = 88
    width: PositiveInt = 88
    shrink: PositiveInt = 1
    # Applied after dividing by 255.
    mean: float = 0.421
    std: PositiveFloat = 0.165

    def cut(self, crops: Tensor) -> Tensor:
        """[B, T, H, W] or [B, T, H, W, 3] of 0 to 255 gives the same layout at this size, as floats."""
        height, width = self.height * self.shrink, self.width * self.shrink
        top = (crops.shape[2] // self.shrink - self.height) // 2 * self.shrink
        left = (crops.shape[3] // self.shrink - self.width) // 2 * self.shrink
        pixels = crops[:, :, top : top + height, left : left + width].float()
        if self.shrink == 1:
            return pixels
        if pixels.dim() == 4:
            return functional.avg_pool2d(pixels, self.shrink)
        return functional.avg_pool3d(pixels, (self.shrink, self.shrink, 1))

    def normalise(self, pixels: Tensor) -> Tensor:
        return (pixels.float() / 255 - self.mean) / self.std
