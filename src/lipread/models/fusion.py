"""Joining the two streams' features, either of which may be absent."""

from typing import Literal

from torch import Tensor, nn

from lipread.errors import ModelError
from lipread.settings import Settings


class SumSettings(Settings):
    kind: Literal["sum"] = "sum"

    def build(self, video_width: int, audio_width: int) -> "Sum":
        if video_width != audio_width:
            raise ModelError(
                f"fusion: streams of widths {video_width} and {audio_width} cannot be added; "
                'make them equal, or use kind "concatenate"'
            )
        return Sum(video_width)


class Sum(nn.Module):
    """Adds the streams that are present."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.width = width

    def forward(self, video: Tensor | None, audio: Tensor | None, lengths: Tensor | None = None) -> Tensor:
        first, *others = (stream for stream in (video, audio) if stream is not None)
        return sum(others, first)
