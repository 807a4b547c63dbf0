"""The one small protocol behind which ONNX Runtime and PyTorch both sit."""

from typing import Literal, NamedTuple, Protocol

from lipread.arrays import Floats, Pixels

Modality = Literal["auto", "video", "audio", "both"]


class Outputs(NamedTuple):
    log_probs: Floats  # [frames, tokens], or [classes] from a classifier
    features: Floats  # [frames, width]: what the head reads


class Network(Protocol):
    def run(self, video: Pixels | None, audio: Floats | None) -> Outputs:
        """Run one clip, given as whole mouth crops, as sound of the same duration, or as both."""
        ...
