"""A front end that reads the lips' shapes, so that it can learn from landmarks where faces cannot be had."""

from typing import Literal

import torch
from pydantic import PositiveInt
from torch import Tensor, nn

from lipread.face.lip_shape import WIDTH
from lipread.models.backends.convolution import ConvolutionSettings
from lipread.models.backends.recurrent import RecurrentSettings
from lipread.models.front_end import FrontEnd
from lipread.models.layers.moving_mean import moving_mean
from lipread.models.layers.padding import frame_mask, zero_padding
from lipread.models.video.motion import MotionSettings
from lipread.models.view import View
from lipread.settings import Settings


class LandmarkReaderSettings(Settings):
    """The sizes of a temporal module that reads the lips' shapes."""

    # A speaker's usual shape is the mean of this many frames to either side.
    reach: PositiveInt = 25
    # The shapes are read a few frames at a time, and then, with a `context`, as a whole sentence.
    encoder: ConvolutionSettings = ConvolutionSettings(width=128, depth=3, dropout=0)
    context: RecurrentSettings | None = None


class LandmarkSettings(LandmarkReaderSettings):
    """A front end that finds the lips' shapes with a trunk of its own, and reads those."""

    kind: Literal["landmarks"] = "landmarks"
    # Of the network that finds the shapes. It must hold the nose and the chin.
    view: View = View(height=40, width=32, shrink=2)
    channels: tuple[PositiveInt, PositiveInt, PositiveInt, PositiveInt] = (24, 40, 64, 64)
    dropout: float = 0.1
    context: RecurrentSettings | None = RecurrentSettings(cell="lstm", width=96, layers=1)
    width: PositiveInt = 160

    def build(self) -> "LandmarkReader":
        finder = MotionSettings(
            view=self.view,
            patch=2,
            channels=self.channels,
            strides=(2, 2, 1),
            width=WIDTH,
            reach=self.reach,
            appearance=1,
            dropout=self.dropout,
        )
        return LandmarkReader(finder.build(), self, self.width)


class LandmarkReader(FrontEnd):
    """Reads the lips' shapes. Its trunk finds them in each frame, as the numbers of `face.lip_shape`."""

    def __init__(self, trunk: nn.Module, settings: LandmarkReaderSettings, width: int) -> None:
        super().__init__(trunk, settings.encoder.width, settings.encoder, min_frames=0)
        self.reach, self.width = settings.reach, width
        self.entry = nn.Conv1d(WIDTH + 1, self.encoder.width, 5, padding=2)
        self.context = settings.context.build(self.encoder.width) if settings.context else None
        self.output = nn.Linear(self.encoder.width + (self.context.width if self.context else 0), width)

    def encode(self, features: Tensor, lengths: Tensor | None = None) -> Tensor:
        # The usual shape says whose the face is. Only the gap means the same on every face: 0 is closed.
        movement = torch.cat([features - moving_mean(features, lengths, self.reach), features[..., :1]], -1)
        entered = self.entry(zero_padding(movement, lengths).transpose(1, 2)).transpose(1, 2)
        near = self.encoder(entered.contiguous(), lengths)
        encoded: Tensor = self.output(
            torch.cat([near, self.context(near, lengths)], -1) if self.context else near
        )
        return encoded


class ShapeRegressor(nn.Module):
    """Finds the lips' shapes in another trunk's features, [B, T, width]."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, WIDTH))

    def forward(self, features: Tensor, lengths: Tensor | None = None) -> Tensor:
        shapes: Tensor = self.layers(features).float()
        return shapes


def shape_error(found: Tensor, known: Tensor, lengths: Tensor) -> Tensor:
    """The mean error in what the encoder reads: the movement, and the gap. `known` is NaN where it is not."""
    mask = (frame_mask(lengths, found.shape[1]) & known[..., 0].isfinite())[..., None]
    errors = (found - known.nan_to_num()) * mask
    movement = errors - errors.sum(1, keepdim=True) / mask.sum(1, keepdim=True).clamp(min=1)
    errors = torch.cat([movement, errors[..., :1]], -1) * mask
    total = nn.functional.smooth_l1_loss(errors, torch.zeros_like(errors), beta=0.2, reduction="sum")
    return total / (mask.sum().clamp(min=1) * errors.shape[-1])
