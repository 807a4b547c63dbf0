"""Clips of prepared data, as a given model can be fed them."""

from dataclasses import dataclass

import numpy as np

from lipread.arrays import SAMPLE_RATE, Floats, Pixels
from lipread.corpora.prepared import Clip, PreparedData
from lipread.errors import LipreadError
from lipread.runtime.folder import ModelInfo
from lipread.text.segments import Streams


@dataclass(frozen=True)
class Sample:
    """One clip's streams, as a network takes them."""

    video: Pixels | None
    audio: Floats | None
    boundaries: Floats | None = None

    def only(self, modality: Streams) -> "Sample":
        video, audio = (
            None if modality == "audio" else self.video,
            None if modality == "video" else self.audio,
        )
        return Sample(video, audio, self.boundaries)

    def frames(self, frame_rate: int) -> int:
        if self.video is not None:
            return len(self.video)
        return 0 if self.audio is None else round(len(self.audio) * frame_rate / SAMPLE_RATE)

    def has(self, modality: Streams) -> bool:
        return (modality == "audio" or self.video is not None) and (
            modality == "video" or self.audio is not None
        )


def modalities(info: ModelInfo) -> tuple[Streams, ...]:
    """Every way in which a model can be run."""
    if len(info.streams) == 1:
        return info.streams
    return ("both",) if info.needs_both else ("video", "audio", "both")


def load_sample(data: PreparedData, clip: Clip, info: ModelInfo) -> Sample:
    """The streams that both the clip and the model have."""
    video = data.video(clip) if clip.has_video and "video" in info.streams else None
    audio = data.audio(clip) if "audio" in info.streams else None
    if not info.word_boundaries or clip.boundary is None:
        return Sample(video, audio)
    middles = (np.arange(clip.frames) + 0.5) / info.frame_rate
    return Sample(
        video, audio, ((middles >= clip.boundary[0]) & (middles < clip.boundary[1])).astype(np.float32)
    )


def require_match(info: ModelInfo, data: PreparedData) -> None:
    """Refuse data that was prepared for another model.

    Crops of another scale or rate would be read without complaint, and wrongly.
    """
    if data.info.frame_rate != info.frame_rate:
        raise LipreadError(
            f"{data.path}: prepared at {data.info.frame_rate} frames a second, and {info.name} reads "
            f"{info.frame_rate}; prepare it again for this model"
        )
    if "video" in info.streams:
        for name, wanted in info.crop:
            if (found := getattr(data.info.crop, name)) != wanted:
                raise LipreadError(
                    f"{data.path}: its crops have {name} {found}, and those of {info.name} {wanted}; "
                    "prepare it again for this model"
                )
    if info.head == "classes" and not set(info.tokens) & set(data.info.classes):
        raise LipreadError(f"{data.path}: it has none of the classes that {info.name} knows")
