"""A model as data: a front end for each stream, their fusion, a temporal back end and a head."""

from typing import Literal, Self

from pydantic import PositiveInt, model_validator

from lipread.models.audio.mel import MelSettings
from lipread.models.backends.convolution import ConvolutionSettings
from lipread.models.fusion import SumSettings
from lipread.models.heads import CtcSettings
from lipread.models.video.motion import MotionSettings
from lipread.settings import Settings


class Architecture(Settings):
    video: MotionSettings | None = None
    audio: MelSettings | None = None
    fusion: SumSettings = SumSettings()
    backend: ConvolutionSettings
    head: CtcSettings = CtcSettings()
    frame_rate: PositiveInt = 25

    @model_validator(mode="after")
    def _has_a_stream(self) -> Self:
        if not self.streams:
            raise ValueError("a model needs a video front end, an audio front end or both")
        return self

    @property
    def streams(self) -> tuple[Literal["video", "audio"], ...]:
        names: tuple[Literal["video", "audio"], ...] = ("video", "audio")
        return tuple(name for name in names if getattr(self, name) is not None)
