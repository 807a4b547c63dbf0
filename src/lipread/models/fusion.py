"""Joining the two streams' features, either of which may be absent."""

from typing import ClassVar, Literal

import torch
from pydantic import PositiveInt
from torch import Tensor, nn

from lipread.errors import ModelError
from lipread.models.layers.padding import map_frames
from lipread.settings import Settings


class SumSettings(Settings):
    kind: Literal["sum"] = "sum"

    def build(self, video_width: int, audio_width: int) -> "Sum":
        return Sum(common_width(video_width, audio_width))


class ConcatenateSettings(Settings):
    kind: Literal["concatenate"] = "concatenate"

    def build(self, video_width: int, audio_width: int) -> "Concatenate":
        return Concatenate(common_width(video_width, audio_width))


class PerceptronSettings(Settings):
    kind: Literal["perceptron"] = "perceptron"
    inner_width: PositiveInt = 8192
    width: PositiveInt = 768
    needs_both: ClassVar[bool] = True

    def build(self, video_width: int, audio_width: int) -> "Perceptron":
        return Perceptron(self, video_width + audio_width)


class Sum(nn.Module):
    """Adds the streams that are present."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.width = width

    def forward(self, video: Tensor | None, audio: Tensor | None, lengths: Tensor | None = None) -> Tensor:
        first, *others = (stream for stream in (video, audio) if stream is not None)
        return sum(others, first)


class Concatenate(nn.Module):
    """TM-CTC's: sound and then video, projected back to one width. A stream alone skips the projection."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.width = width
        self.projection = nn.Linear(2 * width, width)

    def forward(self, video: Tensor | None, audio: Tensor | None, lengths: Tensor | None = None) -> Tensor:
        present = [stream for stream in (audio, video) if stream is not None]
        fused: Tensor = self.projection(torch.cat(present, -1)) if len(present) == 2 else present[0]
        return fused


class Perceptron(nn.Module):
    """Auto-AVSR's: video and then sound, through one hidden layer. It needs both streams."""

    def __init__(self, settings: PerceptronSettings, input_width: int) -> None:
        super().__init__()
        self.width = settings.width
        self.layers = nn.Sequential(
            nn.Linear(input_width, settings.inner_width),
            nn.BatchNorm1d(settings.inner_width),
            nn.ReLU(),
            nn.Linear(settings.inner_width, settings.width),
        )

    def forward(self, video: Tensor | None, audio: Tensor | None, lengths: Tensor | None = None) -> Tensor:
        if video is None or audio is None:
            raise ModelError("this model needs both the picture and the sound")
        return map_frames(self.layers, torch.cat((video, audio), -1), lengths)


def common_width(video_width: int, audio_width: int) -> int:
    if video_width != audio_width:
        raise ModelError(f"fusion: the front ends' widths, {video_width} and {audio_width}, must be equal")
    return video_width
