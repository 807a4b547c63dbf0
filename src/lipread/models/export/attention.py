"""Exporting what a search runs one token at a time."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from lipread.errors import ModelError
from lipread.models.attention_head import AttentionHead
from lipread.models.export.onnx_graph import write_graph
from lipread.models.layers.attention_decoder import Decoder
from lipread.runtime.attention_decoder import CLIP_GRAPH, STEP_GRAPH, OnnxDecoder
from lipread.search.language_model import LanguageModel

# Of the largest log-probability. Rounding stays far below this, and a wrong graph far above.
TOLERANCE = 2e-3


@torch.no_grad()
def write_decoder(head: AttentionHead, folder: Path) -> None:
    """Add the decoder's two graphs to a model folder. The head must be in evaluation mode."""
    decoder, end = head.decoder, int(head.end)
    features = torch.randn(7, head.output.in_features, generator=torch.Generator().manual_seed(0))
    clip = {f"clip_{index}": part for index, part in enumerate(decoder.remember(features[None, :5]))}
    axes = {"features": {0: "frames"}} | {name: {1: "frames"} for name in clip}
    write_graph(
        decoder,
        lambda frames: decoder.remember(frames[None]),
        {"features": features[:5]},
        list(clip),
        folder / CLIP_GRAPH,
        axes,
    )
    write_step(decoder, folder / STEP_GRAPH, clip)
    tokens = torch.tensor([[end, 1, 0, 1]])
    logits = decoder(tokens, decoder.remember(features[None]))
    check_steps(OnnxDecoder(folder, end).attend(features.numpy()), tokens[0], logits[0])


def write_step(decoder: Decoder, path: Path, clip: Mapping[str, Tensor]) -> None:
    """Export one step of a decoder, with its cache."""
    inputs = {
        "tokens": torch.tensor([0, 1]),
        "positions": torch.tensor([1, 2]),
        "visible": torch.ones(2, 5, dtype=torch.bool),
        "past": torch.zeros(2 * decoder.settings.layers, 3, decoder.settings.width),
    }
    axes = {name: {0: "prefixes"} for name in ("tokens", "positions", "log_probs")}
    axes |= {"visible": {0: "prefixes", 1: "all_nodes"}, "past": {1: "nodes"}, "present": {1: "prefixes"}}
    axes |= {name: {1: "frames"} for name in clip}
    write_graph(decoder, decoder.step, {**inputs, **clip}, ["log_probs", "present"], path, axes)


def check_steps(exported: LanguageModel, tokens: Tensor, logits: Tensor) -> None:
    """Check an exported step.

    Reading `tokens` one at a time must give what the module gave for all of them at once.
    """
    predictions = [exported.start()]
    for token in tokens[1:].numpy():
        predictions.append(exported.advance(predictions[-1].states, token[None]))
    got, want = np.concatenate([each.log_probs for each in predictions]), logits.log_softmax(-1).numpy()
    if not np.abs(got - want).max() <= TOLERANCE * np.abs(want).max():
        raise ModelError("the model cannot be exported: its ONNX form gives different outputs")
