"""Joining the two streams' features."""

from typing import ClassVar, Literal

import torch
from pydantic import PositiveInt
from torch import Tensor, nn

from lipread.errors import ModelError
from lipread.models.layers.padding import map_frames
from lipread.settings import Settings


class SumSettings(Settings):
    """Join the streams by adding their features."""

    kind: Literal["sum"] = "sum"

    def build(self, video_width: int, audio_width: int) -> "Sum":
        return Sum(common_width(video_width, audio_width))


class ConcatenateSettings(Settings):
    """Join the streams by a linear layer over both."""

    kind: Literal["concatenate"] = "concatenate"

    def build(self, video_width: int, audio_width: int) -> "Concatenate":
        return Concatenate(common_width(video_width, audio_width))


class PerceptronSettings(Settings):
    """Join the streams by a hidden layer over both."""

    kind: Literal["perceptron"] = "perceptron"
    inner_width: PositiveInt = 8192
    width: PositiveInt = 768
    needs_both: ClassVar[bool] = True

    def build(self, video_width: int, audio_width: int) -> "Perceptron":
        return Perceptron(self, video_width + audio_width)


class Fusion(nn.Module):
    """The base of the ways to join the lips and the sound.

    Only two streams are joined: one alone goes straight to the back end.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.width = width

    def join(self, video: Tensor, audio: Tensor, lengths: Tensor | None, head: nn.Module) -> Tensor:
        """[B, T, width]. The model's `head` is there for a late fusion, to see what each stream reads."""
        raise NotImplementedError


class Sum(Fusion):
    """Adds the two streams' features."""

    def join(self, video: Tensor, audio: Tensor, lengths: Tensor | None, head: nn.Module) -> Tensor:
        return video + audio


class Concatenate(Fusion):
    """TM-CTC's: sound and then video, projected back to one width."""

    def __init__(self, width: int) -> None:
        super().__init__(width)
        self.projection = nn.Linear(2 * width, width)

    def join(self, video: Tensor, audio: Tensor, lengths: Tensor | None, head: nn.Module) -> Tensor:
        fused: Tensor = self.projection(torch.cat((audio, video), -1))
        return fused


class Perceptron(Fusion):
    """Auto-AVSR's: video and then sound, through one hidden layer. It needs both streams."""

    def __init__(self, settings: PerceptronSettings, input_width: int) -> None:
        super().__init__(settings.width)
        self.layers = nn.Sequential(
            nn.Linear(input_width, settings.inner_width),
            nn.BatchNorm1d(settings.inner_width),
            nn.ReLU(),
            nn.Linear(settings.inner_width, settings.width),
        )

    def join(self, video: Tensor, audio: Tensor, lengths: Tensor | None, head: nn.Module) -> Tensor:
        return map_frames(self.layers, torch.cat((video, audio), -1), lengths)


def common_width(video_width: int, audio_width: int) -> int:
    """The width of two front ends, which must be equal."""
    if video_width != audio_width:
        raise ModelError(f"fusion: the front ends' widths, {video_width} and {audio_width}, must be equal")
    return video_width
