"""A model cut into the functions that become its ONNX files, so that no weight is stored twice.

Their tensors have time first and no batch axis.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from torch import Tensor

from lipread.models.speech_model import SpeechModel
from lipread.models.video.trunk import VideoFrontEnd, stack_frames
from lipread.runtime.folder import Graph, Part


class Stage(NamedTuple):
    function: Callable[..., tuple[Tensor, ...]]
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    graph: Graph = Graph()


def cut_into_stages(model: SpeechModel) -> dict[Part, list[Stage]]:
    parts: dict[Part, list[Stage]] = {}
    if model.video is not None:
        parts["video"] = list(_video_stages(model))
    if model.audio is not None:
        parts["audio"] = [Stage(_unbatched(model.embed_audio), ("samples",), ("embedded",))]
    if len(parts) == 2:
        parts["fusion"] = [Stage(_unbatched(model.fuse), ("video", "audio"), ("embedded",))]

    def finish(embedded: Tensor, boundaries: Tensor | None = None) -> tuple[Tensor, Tensor]:
        features = model.run_backend(embedded[None], None, None if boundaries is None else boundaries[None])
        return model.head(features, None).log_softmax(-1).squeeze(0), features.squeeze(0)

    inputs = ("embedded", "boundaries") if model.architecture.word_boundaries else ("embedded",)
    return parts | {"backend": [Stage(finish, inputs, ("log_probs", "features"))]}


def _video_stages(model: SpeechModel) -> Iterator[Stage]:
    front = model.video
    if not isinstance(front, VideoFrontEnd) or not front.trunk.passes():
        yield Stage(_unbatched(lambda crops: model.embed_video(model.cut(crops))), ("crops",), ("embedded",))
        return
    trunk = front.trunk
    yield Stage(_unbatched(lambda crops: trunk.prepare(model.cut(crops))), ("crops",), ("pixels",))
    for index, (function, chunk) in enumerate(trunk.passes()):
        span = 0 if index else trunk.span
        graph = Graph(chunk=chunk, context=max(span - 1, 0))
        yield Stage(_per_frame(function, span), ("frames",), ("maps",), graph)
    yield Stage(_unbatched(front.encode), ("maps",), ("embedded",))


def _unbatched(function: Callable[..., Tensor]) -> Callable[..., tuple[Tensor]]:
    return lambda *inputs: (function(*(tensor[None] for tensor in inputs)).squeeze(0),)


def _per_frame(function: Callable[[Tensor], Tensor], span: int) -> Callable[[Tensor], tuple[Tensor]]:
    return lambda frames: (function(stack_frames(frames, span) if span else frames),)
