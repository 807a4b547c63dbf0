"""A small convolutional front end that reads how the mouth moves, more than how it looks."""

from typing import Literal

import torch
from pydantic import PositiveInt
from torch import Tensor, nn
from torch.nn import functional

from lipread.models.moving_mean import moving_mean
from lipread.models.padding import frame_mask, zero_padding
from lipread.models.view import View
from lipread.settings import Settings

# Keeps the noise of a flat picture from being amplified, in grey levels.
_LEAST_CONTRAST = 2.0
# The CPU's convolutions are compiled for each batch size, so training keeps to a few sizes.
_FRAME_MULTIPLE = 64


class MotionSettings(Settings):
    kind: Literal["motion"] = "motion"
    view: View = View(height=40, width=40, shrink=2)
    patch: PositiveInt = 4
    channels: tuple[PositiveInt, ...] = (32, 48, 64, 96)
    strides: tuple[PositiveInt, ...] = (2, 1, 2)
    width: PositiveInt = 128
    reach: PositiveInt = 25
    appearance: float = 0.3
    dropout: float = 0.1

    def build(self) -> "Motion":
        return Motion(self)


def _convolution(inputs: int, outputs: int, kernel: int, stride: int) -> list[nn.Module]:
    padding = (kernel - stride + 1) // 2
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, padding, bias=False)
    return [convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)]


class Motion(nn.Module):
    def __init__(self, settings: MotionSettings) -> None:
        super().__init__()
        self.settings, self.width = settings, settings.width
        channels = settings.channels
        layers = _convolution(4, channels[0], 2 * settings.patch, settings.patch)
        rows, columns = settings.view.height // settings.patch, settings.view.width // settings.patch
        for inputs, outputs, stride in zip(channels[:-1], channels[1:], settings.strides, strict=True):
            layers += _convolution(inputs, outputs, 3, stride)
            rows, columns = -(-rows // stride), -(-columns // stride)
        self.convolutions = nn.Sequential(*layers)
        self.project = nn.Sequential(
            nn.Flatten(), nn.Dropout(settings.dropout), nn.Linear(channels[-1] * rows * columns, self.width)
        )

    def forward(self, view: Tensor, lengths: Tensor | None = None) -> Tensor:
        batch, frames = view.shape[:2]
        images = self._separate(view, lengths).flatten(0, 1)
        if lengths is None:
            return self._read(images).unflatten(0, (batch, frames))
        real = frame_mask(lengths, frames).flatten().nonzero()[:, 0]
        filled = torch.arange(len(real) + -len(real) % _FRAME_MULTIPLE, device=real.device) % len(real)
        features = self._read(images.index_select(0, real[filled]))[: len(real)]
        padded = features.new_zeros(batch * frames, self.width).index_copy(0, real, features)
        return padded.unflatten(0, (batch, frames))

    def _separate(self, view: Tensor, lengths: Tensor | None) -> Tensor:
        """[B, T, h, w, 4]: the motion in the last, this and the next frame, and the still appearance."""
        pixels = view.flatten(2).float()
        still = moving_mean(pixels, lengths, self.settings.reach)
        motion = pixels - still
        still = still - still.mean(-1, keepdim=True)
        contrast = still.square().mean(-1, keepdim=True).sqrt() + _LEAST_CONTRAST
        motion = functional.pad(zero_padding(motion / contrast, lengths), (0, 0, 1, 1))
        still = still * (self.settings.appearance / contrast)
        planes = torch.stack([motion[:, :-2], motion[:, 1:-1], motion[:, 2:], still], dim=-1)
        return planes.reshape(*view.shape, 4)

    def _read(self, images: Tensor) -> Tensor:
        features: Tensor = self.project(self.convolutions(images.permute(0, 3, 1, 2)))
        return features
