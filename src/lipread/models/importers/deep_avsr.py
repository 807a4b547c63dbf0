"""smeetrs/deep_avsr, which is TM-CTC (Afouras et al., 2018). Its video trunk is a file of its own."""

from typing import Any

import torch

from lipread.face.settings import CropSettings
from lipread.models.architecture import Architecture
from lipread.models.audio.spectrogram import SpectrogramSettings
from lipread.models.backends.transformer import TransformerSettings
from lipread.models.fusion import ConcatenateSettings
from lipread.models.importers.checkpoint import Checkpoint, read_checkpoint
from lipread.models.importers.family import (
    END_TOKEN,
    ImportedLanguageModel,
    ImportedModel,
    Source,
    make_language,
    make_model,
)
from lipread.models.importers.keys import KeyMap, numbered_from_one, stage_widths
from lipread.models.language import LstmSettings
from lipread.models.video.resnet import ResNetSettings
from lipread.models.view import View
from lipread.search.settings import SearchSettings
from lipread.text.tokens import BLANK_TOKEN

LICENCE = "Non-commercial research only: deep_avsr's code is MIT, but its weights were trained on LRS2"
CHARACTERS = tuple(" etoainshrlduywgcmfbp'vkjxqz0192856734")
# The middle of an LRS2 frame, which is centred on the face.
CROP = CropSettings(width=112, height=112, eye_distance=52, mouth=(57 / 112, 64 / 112))
# It was trained on clips padded to this length, with no mask, so it needs the padding.
MIN_FRAMES = 145

_TRUNK: KeyMap = [
    (r"^resnet\.layer1\.downsample\.", None),  # saved, but never used
    (r"^frontend3D\.", "video.trunk.stem."),
    *numbered_from_one(r"resnet\.layer", "video.trunk.stages", 4),
    (r"\.downsample\.", ".blocks.0.shortcut."),
    *(
        rename
        for block, letter in enumerate("ab")
        for rename in (
            (rf"\.conv(\d){letter}\.", rf".blocks.{block}.conv\1."),
            (rf"\.bn1{letter}\.", f".blocks.{block}.norm1."),
            (rf"\.outbn{letter}\.", f".blocks.{block}.norm2."),
        )
    ),
]

_RECOGNISER: KeyMap = [
    (r"^positionalEncoding\.", None),  # a table of sinusoids
    (r"^audioConv\.", "audio.trunk.conv."),
    (r"^(audio|video)Encoder\.layers\.", r"\1.encoder.blocks."),
    (r"^(audio|video|joint)Decoder\.layers\.", "backend.blocks."),
    (r"^jointConv\.", "fusion.projection."),
    (r"^outputConv\.", "head.output."),
    (r"\.self_attn\.in_proj_", ".attention.qkv."),
    (r"\.self_attn\.out_proj\.", ".attention.output."),
    (r"\.linear1\.", ".feed_forward.expand."),
    (r"\.linear2\.", ".feed_forward.contract."),
    (r"\.norm1\.", ".attention_norm."),
    (r"\.norm2\.", ".feed_forward_norm."),
    *_TRUNK,
]


def import_recogniser(source: Source) -> ImportedModel:
    """Build our module from a deep_avsr checkpoint."""
    checkpoint = source.checkpoint
    parts: dict[str, Any] = {}
    if checkpoint.has("videoEncoder."):
        if source.front_end is None:
            raise checkpoint.error(
                "deep_avsr's visual front end is a separate file: give it with --front-end"
            )
        trunk = read_checkpoint(source.front_end)
        if not trunk.has("resnet."):
            raise trunk.error("not deep_avsr's visual front end")
        import_front_end(Source(trunk))  # so that a fault is blamed on the file that has it
        parts["video"] = _trunk(trunk, encoder=_stack(checkpoint, "videoEncoder"), min_frames=MIN_FRAMES)
        checkpoint = checkpoint.plus(trunk.tensors)
    if checkpoint.has("audioEncoder."):
        parts["audio"] = SpectrogramSettings(
            width=checkpoint.size("audioConv.weight"),
            encoder=_stack(checkpoint, "audioEncoder"),
            min_frames=MIN_FRAMES,
            min_samples=1120,
        )
    second = "joint" if len(parts) == 2 else next(iter(parts), "video")
    if second == "joint":
        parts["fusion"] = ConcatenateSettings()
    return make_model(
        checkpoint,
        _RECOGNISER,
        Architecture(backend=_stack(checkpoint, f"{second}Decoder", positions="none"), **parts),
        token_kind="characters",
        tokens=source.read_tokens(
            checkpoint.size("outputConv.weight"), (BLANK_TOKEN, *CHARACTERS, END_TOKEN)
        ),
        crop=CROP,
        search=SearchSettings(lm_weight=0.5, length_exponent=0.1),
        licence=LICENCE,
    )


def import_front_end(source: Source) -> ImportedModel:
    """Import deep_avsr's visual front end alone.

    A model needs a head, so this one gets a head that says nothing.
    """
    video = _trunk(source.checkpoint)
    head = {"head.output.weight": torch.zeros(1, video.widths[-1]), "head.output.bias": torch.zeros(1)}
    return make_model(
        source.checkpoint.plus(head),
        _TRUNK,
        Architecture(video=video),
        token_kind="characters",
        tokens=(BLANK_TOKEN,),
        front_end_only=True,
        crop=CROP,
        licence=LICENCE,
    )


def import_language_model(source: Source) -> ImportedLanguageModel:
    """Import deep_avsr's LSTM. Its sentences start from a space, and have no end."""
    checkpoint = source.checkpoint
    settings = LstmSettings(
        width=checkpoint.size("embedding.weight", 1), layers=checkpoint.count("lstm.weight_ih_l")
    )
    return make_language(
        checkpoint,
        [(r"^fc\.", "output.")],
        settings,
        token_kind="characters",
        tokens=CHARACTERS,
        start_token=CHARACTERS.index(" "),
        end_token=None,
        licence=LICENCE,
    )


def _trunk(checkpoint: Checkpoint, **rest: Any) -> ResNetSettings:
    return ResNetSettings(
        view=View(height=112, width=112, mean=0.4161, std=0.1688),
        widths=stage_widths(checkpoint, "resnet.layer{}.conv1a.weight"),
        activation="relu",
        batch_norm_eps=1e-3,
        normalise="sum",
        **rest,
    )


def _stack(checkpoint: Checkpoint, name: str, **rest: Any) -> TransformerSettings:
    inner_width, width = (checkpoint.size(f"{name}.layers.0.linear1.weight", axis) for axis in (0, 1))
    layers = checkpoint.count(f"{name}.layers.")
    return TransformerSettings(width=width, heads=8, layers=layers, expansion=inner_width // width, **rest)
