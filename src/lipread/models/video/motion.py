"""A small convolutional front end that reads how the mouth moves, more than how it looks."""

from typing import Literal

import torch
from pydantic import PositiveInt
from torch import Tensor, nn

from lipread.models.backends.dense import DenseSettings
from lipread.models.backends.kinds import Backend
from lipread.models.layers.moving_mean import moving_mean
from lipread.models.layers.padding import frame_mask
from lipread.models.view import View
from lipread.settings import Settings

# Keeps the noise of a flat picture from being amplified, in grey levels.
_LEAST_CONTRAST = 2.0
# The CPU's convolutions are compiled for each batch size, so training keeps to a few sizes.
_FRAME_MULTIPLE = 64


class MotionSettings(Settings):
    """A small front end for grey crops."""

    kind: Literal["motion"] = "motion"
    view: View = View(height=40, width=40, shrink=2)
    # The first convolution's stride. `strides` are those of the others.
    patch: PositiveInt = 4
    channels: tuple[PositiveInt, ...] = (32, 48, 64, 96)
    strides: tuple[PositiveInt, ...] = (2, 1, 2)
    width: PositiveInt = 128
    # The still face is the mean of this many frames to either side.
    reach: PositiveInt = 25
    # How strongly the still face is shown beside the motion.
    appearance: float = 0.3
    dropout: float = 0.1
    encoder: Backend = DenseSettings()

    def build(self) -> "Motion":
        return Motion(self)


def _convolution(inputs: int, outputs: int, kernel: int, stride: int) -> list[nn.Module]:
    padding = (kernel - stride + 1) // 2
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, padding, bias=False)
    return [convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)]


class Motion(nn.Module):
    """Reads how each frame differs from the still face."""

    def __init__(self, settings: MotionSettings) -> None:
        super().__init__()
        self.settings = settings
        channels = settings.channels
        layers = _convolution(4, channels[0], 2 * settings.patch, settings.patch)
        rows, columns = settings.view.height // settings.patch, settings.view.width // settings.patch
        for inputs, outputs, stride in zip(channels[:-1], channels[1:], settings.strides, strict=True):
            layers += _convolution(inputs, outputs, 3, stride)
            rows, columns = -(-rows // stride), -(-columns // stride)
        self.convolutions = nn.Sequential(*layers)
        projection = nn.Linear(channels[-1] * rows * columns, settings.width)
        self.project = nn.Sequential(nn.Flatten(), nn.Dropout(settings.dropout), projection)
        self.encoder = settings.encoder.build(settings.width)
        self.width: int = self.encoder.width

    def forward(self, view: Tensor, lengths: Tensor | None = None) -> Tensor:
        features: Tensor = self.encoder(self._each_frame(view, lengths), lengths)
        return features

    def _each_frame(self, view: Tensor, lengths: Tensor | None) -> Tensor:
        batch, frames = view.shape[:2]
        pixels = view.flatten(2).float()
        still = moving_mean(pixels, lengths, self.settings.reach).flatten(0, 1)
        pixels = pixels.flatten(0, 1)
        if lengths is None:
            steps = torch.arange(frames, device=view.device).repeat(batch)
            return self._read(pixels, still, steps == 0, steps == frames - 1).view(batch, frames, -1)
        # Only real frames are read, which also keeps padding out of the batch statistics.
        real = frame_mask(lengths, frames).flatten().nonzero()[:, 0]
        filled = real[torch.arange(len(real) + -len(real) % _FRAME_MULTIPLE, device=real.device) % len(real)]
        first, last = filled % frames == 0, filled % frames == lengths[filled // frames] - 1
        features = self._read(pixels.index_select(0, filled), still.index_select(0, filled), first, last)
        padded = features.new_zeros(batch * frames, features.shape[1])
        return padded.index_copy(0, real, features[: len(real)]).view(batch, frames, -1)

    def _read(self, pixels: Tensor, still: Tensor, first: Tensor, last: Tensor) -> Tensor:
        """Clips laid end to end, [N, h * w], with their first and last frames marked, give [N, width].

        The network sees the motion in the last, this and the next frame, and the still appearance.
        """
        look = still - still.mean(-1, keepdim=True)
        gain = 1 / (look.norm(dim=-1, keepdim=True) / look.shape[1] ** 0.5 + _LEAST_CONTRAST)
        motion, look = (pixels - still) * gain, look * (gain * self.settings.appearance)
        if torch.is_autocast_enabled(pixels.device.type):
            motion, look = (x.to(torch.get_autocast_dtype(pixels.device.type)) for x in (motion, look))
        planes = [motion.roll(1, 0) * ~first[:, None], motion, motion.roll(-1, 0) * ~last[:, None], look]
        view = self.settings.view
        images = torch.stack(planes, dim=1).view(-1, len(planes), view.height, view.width)
        images = images.contiguous(memory_format=torch.channels_last)  # PyTorch's quick layout on a CPU
        features: Tensor = self.project(self.convolutions(images))
        return features
