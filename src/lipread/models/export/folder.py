"""Writing a model folder: its description, its PyTorch weights and its ONNX graphs."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from lipread.arrays import SAMPLE_RATE, Floats, Pixels
from lipread.errors import ModelError
from lipread.files import StrPath, whole_folder
from lipread.models.attention_head import AttentionHead
from lipread.models.custom import custom_parts
from lipread.models.export.attention import write_decoder
from lipread.models.export.half import round_to_half, store_as_half
from lipread.models.export.onnx_graph import explaining_failure, write_graph
from lipread.models.export.precision import Clip, Precision, convert_to_int8, wants_int8
from lipread.models.export.subgraphs import Subgraph, cut_into_subgraphs
from lipread.models.export.winograd import rewrite_convolutions
from lipread.models.layers.streaming import State, carrying
from lipread.models.speech_model import SpeechModel
from lipread.models.storage import save_weights
from lipread.models.torch_network import ModuleNetwork
from lipread.runtime.folder import ModelInfo, Part, graph_file, write_info
from lipread.runtime.onnx_network import OnnxNetwork

# The graphs are traced at one length and checked at others. Nothing is known of a user's own module, which
# may branch on the length, so that is checked up to the longest utterance.
TRACED_FRAMES, CHECKED_FRAMES, CUSTOM_CHECKED_FRAMES = 4, (7,), (2, 7, 75, 400)
# Of the largest output. Rounding stays far below this, and a wrong graph far above.
TOLERANCE = 2e-3
MOST_SAMPLE_CLIPS = 200


def write_model_folder(
    model: SpeechModel,
    info: ModelInfo,
    folder: StrPath,
    sample: Iterable[Clip] | None = None,
    extras: Callable[[Path], None] | None = None,
    precision: Precision = "auto",
) -> ModelInfo:
    """Write `model`, whole or not at all, and return the description that was stored.

    The fields of `info` that follow from the model are filled in from it. `sample` holds real clips, as
    (crops, sound), and never test clips. `extras` may add files to the folder before it appears.

    "auto" turns a large model to int8 if the sample's words stay the same. "int8" does so unchecked, and
    needs no sample. "auto" leaves a causal model in float32, in which a stream equals its offline run.
    "float16" stores the weights in half the space, and computes in float32.
    """
    info = describe(model, info)
    halved = precision == "float16"
    model = round_to_half(model) if halved else model
    tries_int8 = wants_int8(model, precision) and (precision == "int8" or not info.causal)
    clips = list(islice(() if sample is None else sample, MOST_SAMPLE_CLIPS)) if tries_int8 else []
    with whole_folder(Path(folder)) as scratch, _evaluating_on_cpu(model):
        parts = cut_into_subgraphs(model)
        graphs = {part: tuple(subgraph.graph for subgraph in subgraphs) for part, subgraphs in parts.items()}
        info = info.model_copy(update={"graphs": graphs})
        with explaining_failure(f"it cannot be traced at {TRACED_FRAMES} frames"):
            _write_graphs(model, info, parts, scratch)
        write_info(scratch, info)
        _check_graphs(model, info, scratch)
        if isinstance(model.head, AttentionHead):
            write_decoder(model.head, scratch)
        if clips or (tries_int8 and precision == "int8"):
            info = convert_to_int8(model, info, scratch, clips, checked=precision == "auto")
        per_frame = [
            scratch / graph_file("video", index)
            for index, graph in enumerate(info.graphs.get("video", ()))
            if graph.chunk and not graph.int8
        ]
        rewritten = [path for path in per_frame if rewrite_convolutions(path)]
        if rewritten and not any(graph.int8 for part in info.graphs.values() for graph in part):
            _check_graphs(model, info, scratch)
        for graph in scratch.glob("*.onnx") if halved else ():
            store_as_half(graph)
        save_weights(model, scratch, half=halved)
        if extras is not None:
            extras(scratch)
    return info


def describe(model: SpeechModel, info: ModelInfo) -> ModelInfo:
    """Complete a folder's description with what follows from its model."""
    architecture = model.architecture
    if architecture.audio and architecture.frame_rate != info.frame_rate:
        raise ModelError(f"the model hears {architecture.frame_rate} frames a second, not {info.frame_rate}")
    if (video := architecture.video) is not None:
        height, width = video.view.height * video.view.shrink, video.view.width * video.view.shrink
        if height > info.crop.height or width > info.crop.width:
            crop = f"{info.crop.width}x{info.crop.height}"
            raise ModelError(f"the model looks at {width}x{height} pixels, and the crop has {crop}")
    return info.model_copy(
        update={
            "architecture": architecture.model_dump(mode="json"),
            "streams": architecture.streams,
            "head": architecture.head.kind,
            "end_token": int(model.head.end) if isinstance(model.head, AttentionHead) else 0,
            "causal": architecture.causal,
            "needs_both": architecture.needs_both,
            "word_boundaries": architecture.word_boundaries,
        }
    )


@contextmanager
def _evaluating_on_cpu(model: SpeechModel) -> Iterator[None]:
    device = next(model.parameters()).device
    modes = {module: module.training for module in model.modules()}
    try:
        model.cpu().eval()
        with torch.no_grad():
            yield
    finally:
        model.to(device)
        for module, training in modes.items():
            module.training = training


def _noise(info: ModelInfo, frames: int) -> tuple[Pixels, Floats]:
    random = np.random.default_rng(frames)
    video = random.integers(0, 256, (frames, *info.crop.shape), np.uint8)
    return video, random.normal(0, 0.1, frames * (SAMPLE_RATE // info.frame_rate)).astype(np.float32)


def _write_graphs(
    model: SpeechModel, info: ModelInfo, parts: dict[Part, list[Subgraph]], folder: Path
) -> None:
    def write(part: Part, inputs: Sequence[Tensor]) -> Sequence[Tensor]:
        for index, subgraph in enumerate(parts[part]):
            inputs = _write_subgraph(model, subgraph, inputs, folder / graph_file(part, index))
        return inputs

    noise = dict(zip(("video", "audio"), _noise(info, TRACED_FRAMES), strict=True))
    embedded = [write(stream, [torch.from_numpy(noise[stream])])[0] for stream in info.streams]
    if len(embedded) == 2:
        embedded = [*write("fusion", embedded)]
    write("backend", [*embedded, torch.ones(TRACED_FRAMES)] if info.word_boundaries else embedded)


def _write_subgraph(
    model: SpeechModel, subgraph: Subgraph, inputs: Sequence[Tensor], path: Path
) -> Sequence[Tensor]:
    """Whatever the subgraph's causal layers remember becomes further inputs and outputs of its graph."""
    remembered: State = {}
    with carrying(remembered):
        outputs = subgraph.function(*inputs)

    def with_past(*tensors: Tensor) -> tuple[Tensor, ...]:
        state = dict(zip(remembered, tensors[len(inputs) :], strict=True))
        with carrying(state):
            return *subgraph.function(*tensors[: len(inputs)]), *state.values()

    past = {f"past_{index}": tensor.clone() for index, tensor in enumerate(remembered.values())}
    write_graph(
        model,
        with_past,
        dict(zip(subgraph.inputs, inputs, strict=True)) | past,
        [*subgraph.outputs, *(f"next_{name}" for name in past)],
        path,
        {name: {0: f"{name}_length"} for name in (*subgraph.inputs, *subgraph.outputs)},
    )
    return outputs


def _check_graphs(model: SpeechModel, info: ModelInfo, folder: Path) -> None:
    network = OnnxNetwork(folder)
    for frames in CUSTOM_CHECKED_FRAMES if any(custom_parts(model.architecture)) else CHECKED_FRAMES:
        with explaining_failure(f"traced at {TRACED_FRAMES} frames, it fails at {frames}"):
            _check_length(model, info, network, frames)


def _check_length(model: SpeechModel, info: ModelInfo, network: OnnxNetwork, frames: int) -> None:
    video, audio = _noise(info, frames)
    clip = video if "video" in info.streams else None, audio if "audio" in info.streams else None
    expected = ModuleNetwork(model, info).run(*clip)
    if not np.isfinite(expected.log_probs).all():
        raise ModelError("the model's outputs are not finite: its weights are damaged, or training diverged")
    if expected.log_probs.shape[-1] != len(info.tokens):
        raise ModelError(
            f"the model has {expected.log_probs.shape[-1]} outputs for {len(info.tokens)} tokens"
        )
    for want, got in zip(expected, network.run(*clip), strict=True):
        if want.shape != got.shape or not np.abs(got - want).max() <= TOLERANCE * np.abs(want).max():
            raise ValueError("its ONNX form gives different outputs")
