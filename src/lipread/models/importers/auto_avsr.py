"""Auto-AVSR (Ma et al., 2023): mpc001/auto_avsr, and the older releases that have a `model.json`."""

from typing import Any

import torch

from lipread.models.architecture import Architecture
from lipread.models.attention_head import AttentionSettings
from lipread.models.audio.waveform import WaveformSettings
from lipread.models.backends.conformer import ConformerSettings
from lipread.models.fusion import PerceptronSettings
from lipread.models.importers.checkpoint import Checkpoint
from lipread.models.importers.family import (
    ImportedLanguageModel,
    ImportedModel,
    Source,
    make_language,
    make_model,
)
from lipread.models.importers.keys import RESNET, KeyMap, stage_widths
from lipread.models.language import TransformerLanguageSettings
from lipread.models.video.resnet import ResNetSettings
from lipread.search.settings import SearchSettings
from lipread.text.tokens import WORD_MARK

LICENCE = "Non-commercial use only: Auto-AVSR's weights carry the terms of their training data"
UNITS = "spm/unigram/unigram5000_units.txt from mpc001/auto_avsr"
LAYER_NORM_EPS = 1e-12
HEAD_WIDTH = 64

_FEED_FORWARD: KeyMap = [(r"\.w_1\.", ".expand."), (r"\.w_2\.", ".contract.")]

_CONFORMER: KeyMap = [
    (r"^(.*encoder|backend)\.encoders\.", r"\1.blocks."),
    (r"\.self_attn\.linear_([qkv])\.(\w+)$", r".attention.qkv.\2#\1"),
    (r"\.self_attn\.linear_out\.", ".attention.output."),
    (r"\.self_attn\.linear_pos\.", ".attention.position."),
    (r"\.self_attn\.pos_bias_u", ".attention.content_bias"),
    (r"\.self_attn\.pos_bias_v", ".attention.position_bias"),
    (r"^(?!head)(.*)\.feed_forward\.", r"\1.second_feed_forward."),
    (r"\.feed_forward_macaron\.", ".first_feed_forward."),
    (r"\.conv_module\.", ".convolution."),
    (r"\.pointwise_cov1\.", ".expand."),
    (r"\.depthwise_conv\.", ".depthwise."),
    (r"\.pointwise_cov2\.", ".contract."),
    (r"\.norm_ff_macaron\.", ".first_norm."),
    (r"\.norm_mha\.", ".attention_norm."),
    (r"\.norm_conv\.", ".convolution_norm."),
    (r"\.norm_ff\.", ".second_norm."),
    (r"\.(norm_final|after_norm)\.", ".final_norm."),
]

_ATTENTION: KeyMap = [
    (r"\bself_attn\.linear_", "attention."),
    (r"\bsrc_attn\.linear_", "clip_attention."),
    *(
        (rf"attention\.{theirs}\.", f"attention.{ours}.")
        for theirs, ours in (("q", "query"), ("k", "key"), ("v", "value"), ("out", "output"))
    ),
]

_HEAD: KeyMap = [
    (r"^ctc\.ctc_lo\.", "head.output."),
    (r"^decoder\.embed\.0\.", "head.decoder.embedding."),
    (r"^decoder\.output_layer\.", "head.decoder.output."),
    (r"^decoder\.after_norm\.", "head.decoder.final_norm."),
    (r"^decoder\.decoders\.(\d+)\.norm1\.", r"head.decoder.blocks.\1.attention_norm."),
    (r"^decoder\.decoders\.(\d+)\.norm2\.", r"head.decoder.blocks.\1.clip_norm."),
    (r"^decoder\.decoders\.(\d+)\.norm3\.", r"head.decoder.blocks.\1.feed_forward_norm."),
    (r"^decoder\.decoders\.", "head.decoder.blocks."),
]

_FUSION: KeyMap = [
    (r"^fusion\.fc1\.", "fusion.layers.0."),
    (r"^fusion\.bn1\.", "fusion.layers.1."),
    (r"^fusion\.fc2\.", "fusion.layers.3."),
]

_LANGUAGE: KeyMap = [
    (r"^embed\.", "embedding.table."),
    (r"^encoder\.embed\.0\.", "embedding.projection."),
    (r"^encoder\.embed\.1\.", "embedding.norm."),
    (r"^encoder\.encoders\.", "blocks."),
    (r"^encoder\.after_norm\.", "final_norm."),
    (r"^decoder\.", "output."),
    (r"\.norm_mha\.", ".attention_norm."),
    (r"\.norm_ff\.", ".feed_forward_norm."),
    *_ATTENTION,
    *_FEED_FORWARD,
]


def import_recogniser(source: Source) -> ImportedModel:
    """Build our module from an Auto-AVSR checkpoint."""
    checkpoint = source.checkpoint
    older = checkpoint.has("encoder.frontend.")
    settings = _older_settings(source) if older else {}
    trunk = "encoder.frontend." if older else "frontend."
    parts: dict[str, Any] = {"head": _decoder(checkpoint)}
    if checkpoint.has("aux_encoder."):
        parts["video"] = _front_end(checkpoint, trunk, settings, encoder=_conformer(checkpoint, "encoder"))
        parts["audio"] = _front_end(
            checkpoint, "aux_encoder.frontend.", settings, encoder=_conformer(checkpoint, "aux_encoder")
        )
        parts["fusion"] = PerceptronSettings(
            inner_width=checkpoint.size("fusion.fc1.weight"), width=checkpoint.size("fusion.fc2.weight")
        )
        streams = [
            *_stream("encoder", "video", "video.encoder"),
            *_stream("aux_encoder", "audio", "audio.encoder"),
        ]
    else:
        stream = "video" if checkpoint.has(trunk + "frontend3D.") else "audio"
        parts |= {
            stream: _front_end(checkpoint, trunk, settings),
            "backend": _conformer(checkpoint, "encoder"),
        }
        streams = [*_stream("encoder", stream, "backend")]
    tokens = _tokens(source, settings, checkpoint.size("ctc.ctc_lo.weight"))
    decoder_attention = [(rf"^(head.*){theirs}", rf"\1{ours}") for theirs, ours in _ATTENTION]
    return make_model(
        checkpoint.plus({"head.end": torch.tensor(len(tokens) - 1)}),
        [*streams, *RESNET, *_FUSION, *_HEAD, *decoder_attention, *_CONFORMER, *_FEED_FORWARD],
        Architecture(**parts),
        token_kind=_token_kind(tokens),
        tokens=tokens,
        search=SearchSettings(beam_size=40, ctc_weight=0.1, lm_weight=0.3),
        licence=LICENCE,
    )


def import_language_model(source: Source) -> ImportedLanguageModel:
    """Build our module from the checkpoint of Auto-AVSR's language model."""
    checkpoint, settings = source.checkpoint, source.settings() or {}
    if settings.get("pos_enc", "none") != "none":
        raise checkpoint.error("its model.json asks for a position code, which is not supported")
    width = checkpoint.size("encoder.embed.0.weight")
    tokens = _tokens(source, {}, checkpoint.size("embed.weight"))
    architecture = TransformerLanguageSettings(
        embedding_width=checkpoint.size("embed.weight", 1),
        width=width,
        heads=settings.get("head", max(width // HEAD_WIDTH, 1)),
        layers=checkpoint.count("encoder.encoders."),
        expansion=checkpoint.size("encoder.encoders.0.feed_forward.w_1.weight") // width,
    )
    ends = dict.fromkeys(("start_token", "end_token"), len(tokens) - 1)
    return make_language(
        checkpoint,
        _LANGUAGE,
        architecture,
        token_kind=_token_kind(tokens),
        tokens=tokens,
        licence=LICENCE,
        **ends,
    )


def _stream(theirs: str, stream: str, conformer: str) -> KeyMap:
    return [
        (r"^frontend\.", "encoder.frontend."),
        (r"^proj_encoder\.", "encoder.embed.0."),
        (rf"^{theirs}\.frontend\.trunk\.conv1\.", f"{stream}.trunk.conv."),
        (rf"^{theirs}\.frontend\.trunk\.bn1\.", f"{stream}.trunk.norm."),
        (rf"^{theirs}\.frontend\.(trunk\.)?", f"{stream}.trunk."),
        (rf"^{theirs}\.embed\.0\.", f"{conformer}.projection."),
        (rf"^{theirs}\.", f"{conformer}."),
    ]


def _older_settings(source: Source) -> dict[str, Any]:
    """Older models have a second form of relative attention, with the same keys and other results."""
    checkpoint, settings = source.checkpoint, source.settings()
    if settings is None:
        # Auto-AVSR's own models, all of this width, came without the file, and none has that form.
        if checkpoint.size("encoder.after_norm.weight") != 768:
            raise checkpoint.error("the model.json that was released with it must be in the same folder")
        return {}
    layer_type = settings.get("transformer_encoder_attn_layer_type")
    if settings.get("rel_pos_type") in (None, "legacy") or layer_type == "legacy_rel_mha":
        raise checkpoint.error("its model.json asks for legacy relative attention, which is not supported")
    return settings


def _front_end(
    checkpoint: Checkpoint, prefix: str, settings: dict[str, Any], **rest: Any
) -> ResNetSettings | WaveformSettings:
    kind = ResNetSettings if checkpoint.has(prefix + "frontend3D.") else WaveformSettings
    widths = stage_widths(checkpoint, prefix + "trunk.layer{}.0.conv1.weight")
    return kind(widths=widths, activation=settings.get("relu_type", "swish"), **rest)


def _conformer(checkpoint: Checkpoint, prefix: str) -> ConformerSettings:
    width, block = checkpoint.size(f"{prefix}.after_norm.weight"), f"{prefix}.encoders.0"
    return ConformerSettings(
        width=width,
        heads=checkpoint.size(f"{block}.self_attn.pos_bias_u"),
        layers=checkpoint.count(f"{prefix}.encoders."),
        expansion=checkpoint.size(f"{block}.feed_forward.w_1.weight") // width,
        kernel=checkpoint.size(f"{block}.conv_module.depthwise_conv.weight", 2),
        activation="relu",
        depthwise_bias=True,
        layer_norm_eps=LAYER_NORM_EPS,
        scale_input=True,
        final_norm=True,
    )


def _decoder(checkpoint: Checkpoint) -> AttentionSettings:
    width = checkpoint.size("decoder.after_norm.weight")
    return AttentionSettings(
        width=width,
        heads=checkpoint.size("encoder.encoders.0.self_attn.pos_bias_u"),
        layers=checkpoint.count("decoder.decoders."),
        expansion=checkpoint.size("decoder.decoders.0.feed_forward.w_1.weight") // width,
        layer_norm_eps=LAYER_NORM_EPS,
    )


def _tokens(source: Source, settings: dict[str, Any], count: int) -> tuple[str, ...]:
    listed = settings.get("char_list") if settings.get("labels_type", "char") == "char" else None
    usable = isinstance(listed, list) and len(listed) == count
    tokens = source.read_tokens(count, listed if usable and listed else (), hint=UNITS)
    if not tokens[-1].startswith("<"):
        raise source.checkpoint.error(
            f"its last output ends a sentence, but the tokens make it {tokens[-1]!r}"
        )
    return tokens


def _token_kind(tokens: tuple[str, ...]) -> str:
    return "pieces" if any(token.startswith(WORD_MARK) for token in tokens) else "characters"
