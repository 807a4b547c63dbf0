"""The one small protocol behind which ONNX Runtime and PyTorch both sit."""

from typing import Any, Literal, NamedTuple, Protocol

import numpy as np

from lipread.arrays import SAMPLE_RATE, Floats, Pixels
from lipread.errors import LipreadError, ModelError
from lipread.runtime.folder import ModelInfo

Modality = Literal["auto", "video", "audio", "both"]

# What a causal network remembers of one stream. Only the network that started it looks inside.
State = dict[Any, Any]


class Outputs(NamedTuple):
    """What a network gives for one clip."""

    log_probs: Floats  # [frames, tokens], or [classes] from a classifier
    features: Floats  # [frames, width]: what the head reads


class Network(Protocol):
    """Runs a model on mouth crops, on sound of the same duration, or on both. Threads may share it."""

    def run(self, video: Pixels | None, audio: Floats | None, boundaries: Floats | None = None) -> Outputs:
        """Run one clip. A model that pads short clips gives more frames, with the clip in the middle.

        `boundaries` is 1 on the frames of the word, for a classifier that was trained with them.
        """
        ...

    def embed(self, video: Pixels | None, audio: Floats | None) -> Floats:
        """The front ends' features, [frames, width], which say more of the mouth and less of the words."""
        ...

    def start(self) -> State:
        """Begin a stream. Only a causal model can."""
        ...

    def step(self, video: Pixels | None, audio: Floats | None, state: State) -> Outputs:
        """Run a stream's next frames, however few, and update `state`. The outputs are those of `run`."""
        ...


def new_state(info: ModelInfo) -> State:
    """The state in which a causal model begins a stream."""
    if not info.causal:
        raise ModelError(f"{info.name}: not a causal model, so it cannot run frame by frame")
    return {}


def count_frames(info: ModelInfo, video: Pixels | None, audio: Floats | None) -> int:
    """The length of a clip, which must be one that the model can read."""
    given = [name for name, stream in (("video", video), ("audio", audio)) if stream is not None]
    if not given or not set(given) <= set(info.streams) or (info.needs_both and len(given) == 1):
        wanted = (" and " if info.needs_both else " or ").join(info.streams)
        raise ModelError(f"{info.name}: reads {wanted}, and was given {' and '.join(given) or 'neither'}")
    if video is not None and (video.dtype != np.uint8 or video.shape[1:] != info.crop.shape):
        found = f"{video.dtype} of {video.shape[1:]}"
        raise LipreadError(f"{info.name}: reads uint8 crops of shape {info.crop.shape}, not {found}")
    if audio is not None and (audio.ndim != 1 or audio.dtype.kind != "f"):
        raise LipreadError(
            f"{info.name}: reads mono sound as floats, not {audio.dtype} of shape {audio.shape}"
        )
    heard = 0 if audio is None else round(len(audio) * info.frame_rate / SAMPLE_RATE)
    frames = heard if video is None else len(video)
    if audio is not None and heard != frames:
        raise LipreadError(f"the sound lasts {heard} frames and the picture {frames}; they must be equal")
    if not frames:
        raise LipreadError("the clip is shorter than one frame")
    return frames


def whole_frames(info: ModelInfo, audio: Floats, frames: int) -> Floats:
    """Sound with exactly the network's number of samples to each frame."""
    samples = frames * (SAMPLE_RATE // info.frame_rate)
    return np.pad(audio[:samples].astype(np.float32), (0, max(samples - len(audio), 0)))


def without_padding(rows: Floats, frames: int) -> Floats:
    """One row a frame, from a model that may have padded a short clip on both sides."""
    return rows[(len(rows) - frames) // 2 :][:frames]
