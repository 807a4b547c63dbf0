"""A model cut into the functions that become its ONNX files, so that no weight is stored twice.

Their tensors have time first and no batch axis.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from torch import Tensor

from lipread.models.front_end import FrontEnd
from lipread.models.speech_model import SpeechModel
from lipread.models.video.trunk import VideoFrontEnd, pad_time, stack_frames
from lipread.runtime.folder import GraphInfo, Part


class Subgraph(NamedTuple):
    """A function that becomes one ONNX file, with the names of its tensors."""

    function: Callable[..., tuple[Tensor, ...]]
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    graph: GraphInfo = GraphInfo()


def cut_into_subgraphs(model: SpeechModel) -> dict[Part, list[Subgraph]]:
    """The functions that make up each part of a model, in the order that they run."""
    parts: dict[Part, list[Subgraph]] = {}
    if model.video is not None:
        parts["video"] = list(_video_subgraphs(model))
    if model.audio is not None:
        parts["audio"] = list(_audio_subgraphs(model))
    if len(parts) == 2:
        parts["fusion"] = [Subgraph(_unbatched(model.fuse), ("video", "audio"), ("embedded",))]

    def finish(embedded: Tensor, boundaries: Tensor | None = None) -> tuple[Tensor, Tensor]:
        features = model.run_backend(embedded[None], None, None if boundaries is None else boundaries[None])
        return model.head(features, None).log_softmax(-1).squeeze(0), features.squeeze(0)

    inputs = ("embedded", "boundaries") if model.architecture.word_boundaries else ("embedded",)
    return parts | {"backend": [Subgraph(finish, inputs, ("log_probs", "features"))]}


def _video_subgraphs(model: SpeechModel) -> Iterator[Subgraph]:
    front = model.video
    if not isinstance(front, VideoFrontEnd):
        yield Subgraph(
            _unbatched(lambda crops: model.embed_video(model.cut(crops))), ("crops",), ("embedded",)
        )
        return
    trunk = front.trunk
    for index, (function, chunk, span) in enumerate(trunk.passes()):
        pad = partial(pad_time, trunk, lengths=None, span=span, causal=trunk.settings.streaming)
        if not index:
            prepare = _unbatched(lambda crops, pad=pad: pad(trunk.pixels(model.cut(crops), None)))
            yield Subgraph(prepare, ("crops",), ("pixels",))
        elif span > 1:
            yield Subgraph(_unbatched(pad), ("maps",), ("padded",))
        yield Subgraph(
            _per_frame(function, span), ("frames",), ("maps",), GraphInfo(chunk=chunk, context=span - 1)
        )
    yield Subgraph(_unbatched(front.encode), ("maps",), ("embedded",))


def _audio_subgraphs(model: SpeechModel) -> Iterator[Subgraph]:
    """The first reads the sound, and any second is an encoder, which has no need of float32's range."""
    front = model.audio
    if isinstance(front, FrontEnd) and any(True for _ in front.encoder.parameters()):
        yield Subgraph(_unbatched(front.trunk), ("samples",), ("rows",))
        yield Subgraph(_unbatched(front.encode), ("rows",), ("embedded",))
    else:
        yield Subgraph(_unbatched(model.embed_audio), ("samples",), ("embedded",))


def _unbatched(function: Callable[..., Tensor]) -> Callable[..., tuple[Tensor]]:
    return lambda *inputs: (function(*(tensor[None] for tensor in inputs)).squeeze(0),)


def _per_frame(function: Callable[[Tensor], Tensor], span: int) -> Callable[[Tensor], tuple[Tensor]]:
    return lambda frames: (function(stack_frames(frames, span) if span > 1 else frames),)
