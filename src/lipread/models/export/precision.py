"""Choosing which graphs of a model folder run in int8: as many as leave its words the same."""

import logging
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import numpy as np
import torch

from lipread.arrays import Floats, Pixels
from lipread.models.export.quantise import Feed, quantise_graph
from lipread.models.export.subgraphs import cut_into_subgraphs
from lipread.models.speech_model import SpeechModel
from lipread.models.torch_network import ModuleNetwork
from lipread.recognisers.registry import BY_HEAD
from lipread.runtime.folder import ModelInfo, Part, graph_file, write_info
from lipread.runtime.network import count_frames, whole_frames
from lipread.runtime.onnx_network import OnnxNetwork
from lipread.search.settings import GapCosts
from lipread.text.scoring import score

logger = logging.getLogger(__name__)

Clip = tuple[Pixels | None, Floats | None]
Place = tuple[Part, int]
Precision = Literal["auto", "float32", "float16", "int8"]

# A smaller network takes less time than finding the face does, so int8 would be a risk with no gain.
INT8_FROM_PARAMETERS = 3_000_000
MOST_CHANGED_WORDS = 0.01
# Fewer words cannot show that so few of them change.
FEWEST_WORDS = 100
CALIBRATION_CLIPS = 16
CALIBRATION_FRAMES = 150


def wants_int8(model: torch.nn.Module, precision: Precision) -> bool:
    """Whether to try a model in int8."""
    large = sum(weight.numel() for weight in model.parameters()) >= INT8_FROM_PARAMETERS
    return precision == "int8" or (precision == "auto" and large)


def convert_to_int8(
    model: SpeechModel, info: ModelInfo, folder: Path, clips: Sequence[Clip], *, checked: bool
) -> ModelInfo:
    """Replace graphs in `folder`, and return its new description.

    If `checked`, the sample's words must stay the same, with every graph converted or failing that with
    only the per-frame ones. Otherwise the folder stays as it was.
    """
    words = _read(folder, info, clips) if checked else []
    if checked and (count := len(" ".join(words).split())) < FEWEST_WORDS:
        logger.info("keeping float32: the sample gives %d words, too few to judge int8 by", count)
        return info
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        floats, integers = Path(scratch, "float32"), Path(scratch, "int8")
        floats.mkdir()
        integers.mkdir()
        spread = clips[:: len(clips) // CALIBRATION_CLIPS or 1][:CALIBRATION_CLIPS]
        converted = []
        for place, feeds in _calibration_feeds(model, info, spread).items():
            name = graph_file(*place)
            if quantise_graph(folder / name, integers / name, feeds):
                shutil.copyfile(folder / name, floats / name)
                converted.append(place)
        per_frame = [(part, index) for part, index in converted if info.graphs[part][index].chunk]
        for chosen in dict.fromkeys((tuple(converted), tuple(per_frame), ())):
            for place in converted:
                name = graph_file(*place)
                shutil.copyfile((integers if place in chosen else floats) / name, folder / name)
            if not (checked and chosen):
                break
            changed = score(words, _read(folder, info, clips)).wer
            logger.info("%d graphs in int8 change %.1f%% of the sample's words", len(chosen), 100 * changed)
            if changed <= MOST_CHANGED_WORDS:
                break
    graphs = {
        part: tuple(
            graph.model_copy(update={"int8": (part, at) in chosen}) for at, graph in enumerate(subgraphs)
        )
        for part, subgraphs in info.graphs.items()
    }
    info = info.model_copy(update={"graphs": graphs})
    write_info(folder, info)
    return info


def _each_modality(info: ModelInfo, clip: Clip) -> list[Clip]:
    video, audio = clip[0] if "video" in info.streams else None, clip[1] if "audio" in info.streams else None
    if video is None or audio is None:
        return [] if info.needs_both or (video is None and audio is None) else [(video, audio)]
    return [(video, audio)] if info.needs_both else [(video, audio), (video, None), (None, audio)]


def _read(folder: Path, info: ModelInfo, clips: Sequence[Clip]) -> list[str]:
    """Each clip's best guess under the model's own search, however unsure."""
    reader, texts = BY_HEAD[info.head](info, OnnxNetwork(folder), folder=folder), []
    for clip in clips:
        for streams in _each_modality(info, clip):
            guesses = reader.search(
                reader.network.run(*streams), count_frames(info, *streams), False, GapCosts()
            )
            texts.append(" ".join(span.word for sentence, _ in guesses for span in sentence))
    return texts


def _calibration_feeds(model: SpeechModel, info: ModelInfo, clips: Sequence[Clip]) -> dict[Place, list[Feed]]:
    """What each graph that may be converted is given. Sound and its spectra need float32's range."""
    parts, module = cut_into_subgraphs(model), ModuleNetwork(model, info)
    feeds: dict[Place, list[Feed]] = {(part, at): [] for part in parts for at in range(len(parts[part]))}

    def run(part: Part, stream: Pixels | Floats | None) -> None:
        if stream is not None and part in parts:
            tensor = torch.from_numpy(stream.copy())
            for index, subgraph in enumerate(parts[part]):
                feeds[part, index].append({subgraph.inputs[0]: tensor.numpy()})
                (tensor,) = subgraph.function(tensor)

    for video, audio in clips:
        video = None if video is None else video[:CALIBRATION_FRAMES]
        audio = None if audio is None else audio[: CALIBRATION_FRAMES * model.samples_per_frame]
        run("video", video)
        if audio is not None:
            run("audio", whole_frames(info, audio, -(-len(audio) // model.samples_per_frame)))
        for streams in _each_modality(info, (video, audio)):
            feed = {"embedded": module.embed(*streams)}
            if info.word_boundaries:
                feed["boundaries"] = np.ones(len(feed["embedded"]), np.float32)
            feeds["backend", 0].append(feed)
    return {place: given for place, given in feeds.items() if place not in (("audio", 0), ("fusion", 0))}
