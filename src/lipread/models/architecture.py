"""A model as data: a front end for each stream, their fusion, a temporal back end and a head."""

from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveInt, model_validator

from lipread.models.attention_head import AttentionSettings
from lipread.models.audio.mel import MelSettings
from lipread.models.audio.spectrogram import SpectrogramSettings
from lipread.models.audio.waveform import WaveformSettings
from lipread.models.backends.dense import DenseSettings
from lipread.models.backends.kinds import Backend
from lipread.models.custom import ByKind, CustomFusionSettings
from lipread.models.front_end import CustomAudioSettings, CustomVideoSettings
from lipread.models.fusion import ConcatenateSettings, PerceptronSettings, SumSettings
from lipread.models.heads import ClassesSettings, CtcSettings
from lipread.models.video.ensemble import EnsembleSettings
from lipread.models.video.image import PretrainedSettings, VggSettings
from lipread.models.video.landmarks import LandmarkSettings
from lipread.models.video.lipnet import LipNetSettings
from lipread.models.video.motion import MotionSettings
from lipread.models.video.resnet import ResNetSettings
from lipread.models.video.swinlip import SwinLipSettings
from lipread.models.vote import VoteSettings
from lipread.settings import Settings

Video = Annotated[
    EnsembleSettings
    | LandmarkSettings
    | LipNetSettings
    | MotionSettings
    | PretrainedSettings
    | ResNetSettings
    | SwinLipSettings
    | VggSettings
    | CustomVideoSettings,
    ByKind(),
]
Audio = Annotated[MelSettings | SpectrogramSettings | WaveformSettings | CustomAudioSettings, ByKind()]
Fusion = Annotated[
    ConcatenateSettings | PerceptronSettings | SumSettings | VoteSettings | CustomFusionSettings, ByKind()
]
Head = Annotated[AttentionSettings | ClassesSettings | CtcSettings, Field(discriminator="kind")]


class Architecture(Settings):
    """A model's design: the `[model]` table of a recipe, which its folder stores too."""

    video: Video | None = None
    audio: Audio | None = None
    fusion: Fusion = SumSettings()
    backend: Backend = DenseSettings()
    head: Head = CtcSettings()
    # Give the back end one more channel: 1 on the frames of the word to be named, and 0 elsewhere.
    word_boundaries: bool = False
    frame_rate: PositiveInt = 25
    # Mel bands of the sound that the lips' features learn to predict. `objective.sound_loss` sets this.
    predicted_bands: NonNegativeInt = 0

    @model_validator(mode="after")
    def _streams_agree(self) -> Self:
        if not self.streams:
            raise ValueError("a model needs a video front end, an audio front end or both")
        if len(self._of_front_ends("min_frames", 0)) > 1:
            raise ValueError("the two front ends must have the same min_frames")
        if self.word_boundaries and self.min_frames:
            raise ValueError("word_boundaries cannot go with min_frames")
        if self.fuses_late and not self.head_reads_front_ends:
            raise ValueError(
                f"a {self.fusion.kind} needs a ctc head and no back end: give each stream its own encoder"
            )
        return self

    @property
    def streams(self) -> tuple[Literal["video", "audio"], ...]:
        names: tuple[Literal["video", "audio"], ...] = ("video", "audio")
        return tuple(name for name in names if getattr(self, name) is not None)

    @property
    def needs_both(self) -> bool:
        return len(self.streams) == 2 and getattr(self.fusion, "needs_both", False)

    @property
    def head_reads_front_ends(self) -> bool:
        """Whether the head can give each frame's tokens straight from a front end's features."""
        return self.backend == DenseSettings() and self.head.kind == "ctc" and not self.word_boundaries

    @property
    def fuses_late(self) -> bool:
        """Whether each stream reaches a reading by itself, so that each can be trained by itself."""
        return getattr(self.fusion, "late", False)

    @property
    def min_frames(self) -> int:
        return max(self._of_front_ends("min_frames", 0))

    @property
    def causal(self) -> bool:
        """Whether each frame's output is final as soon as that frame has been seen."""
        looks_back = all(self._of_front_ends("causal", False)) and getattr(self.backend, "causal", False)
        looks_back = looks_back and getattr(self.fusion, "causal", True)
        return looks_back and self.head.kind == "ctc" and not self.word_boundaries

    def _of_front_ends(self, setting: str, default: int) -> set[int]:
        return {getattr(getattr(self, stream), setting, default) for stream in self.streams}
