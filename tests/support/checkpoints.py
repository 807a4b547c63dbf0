"""Tiny checkpoints with random weights, under the key names that other projects use."""

import json

import torch

PIECES = ["<unk>", "▁BIN", "▁BLUE", "▁NOW", "▁", "S", "E"]
OUTPUTS = len(PIECES) + 2
WIDTH = 16
STAGES = (4, 4, 8, 8)
SETTINGS = {"rel_pos_type": "latest", "labels_type": "unigram5000"}


class State(dict):
    def __init__(self):
        self.generator = torch.Generator().manual_seed(0)

    def add(self, key, *shape):
        self[key] = torch.randn(shape, generator=self.generator) * torch.Size(shape[1:]).numel() ** -0.5

    def layer(self, name, *shape, bias=True):
        self.add(f"{name}.weight", *shape)
        if bias:
            self.add(f"{name}.bias", shape[0])

    def batch_norm(self, name, width):
        self.layer(name, width)
        self[f"{name}.running_mean"], self[f"{name}.running_var"] = torch.zeros(width), torch.ones(width)

    def block(self, name, attentions, feed_forwards, norms):
        for attention in attentions:
            for part in ("q", "k", "v", "out"):
                self.layer(f"{name}.{attention}.linear_{part}", WIDTH, WIDTH)
        for feed_forward in feed_forwards:
            self.layer(f"{name}.{feed_forward}.w_1", 2 * WIDTH, WIDTH)
            self.layer(f"{name}.{feed_forward}.w_2", WIDTH, 2 * WIDTH)
        for norm in norms:
            self.layer(f"{name}.{norm}", WIDTH)


def auto_avsr(*, older=True, audio=False):
    state = State()
    front, projection = ("encoder.frontend", "encoder.embed.0") if older else ("frontend", "proj_encoder")
    stem = ("trunk.conv1", "trunk.bn1", (80,)) if audio else ("frontend3D.0", "frontend3D.1", (5, 7, 7))
    state.layer(f"{front}.{stem[0]}", STAGES[0], 1, *stem[2], bias=False)
    state.batch_norm(f"{front}.{stem[1]}", STAGES[0])
    inputs, axes = STAGES[0], 1 if audio else 2
    for stage, width in enumerate(STAGES):
        for index in range(2):
            block = f"{front}.trunk.layer{stage + 1}.{index}"
            for number, reads in ((1, inputs), (2, width)):
                state.layer(f"{block}.conv{number}", width, reads, *[3] * axes, bias=False)
                state.batch_norm(f"{block}.bn{number}", width)
            if stage and not index:
                state.layer(f"{block}.downsample.0", width, inputs, *[1] * axes, bias=False)
                state.batch_norm(f"{block}.downsample.1", width)
            inputs = width
    state.layer(projection, WIDTH, inputs)

    block, norms = "encoder.encoders.0", ("norm_ff_macaron", "norm_mha", "norm_conv", "norm_ff", "norm_final")
    state.block(block, ["self_attn"], ["feed_forward", "feed_forward_macaron"], norms)
    state.layer(f"{block}.self_attn.linear_pos", WIDTH, WIDTH, bias=False)
    state.add(f"{block}.self_attn.pos_bias_u", 2, WIDTH // 2)
    state.add(f"{block}.self_attn.pos_bias_v", 2, WIDTH // 2)
    state.layer(f"{block}.conv_module.pointwise_cov1", 2 * WIDTH, WIDTH, 1)
    state.layer(f"{block}.conv_module.depthwise_conv", WIDTH, 1, 5)
    state.batch_norm(f"{block}.conv_module.norm", WIDTH)
    state.layer(f"{block}.conv_module.pointwise_cov2", WIDTH, WIDTH, 1)
    state.layer("encoder.after_norm", WIDTH)

    state.layer("decoder.embed.0", OUTPUTS, WIDTH, bias=False)
    state.block(
        "decoder.decoders.0", ["self_attn", "src_attn"], ["feed_forward"], ["norm1", "norm2", "norm3"]
    )
    state.layer("decoder.after_norm", WIDTH)
    state.layer("decoder.output_layer", OUTPUTS, WIDTH)
    state.layer("ctc.ctc_lo", OUTPUTS, WIDTH)
    # So that both heads say "bin" for any clip.
    state["ctc.ctc_lo.bias"][2] += 10
    state["decoder.output_layer.bias"][2] += 10
    return dict(state)


def auto_avsr_lm():
    state = State()
    state.layer("embed", OUTPUTS, 4, bias=False)
    state.layer("encoder.embed.0", WIDTH, 4)
    state.layer("encoder.embed.1", WIDTH)
    state.block("encoder.encoders.0", ["self_attn"], ["feed_forward"], ["norm_mha", "norm_ff"])
    state.layer("encoder.after_norm", WIDTH)
    state.layer("decoder", OUTPUTS, WIDTH)
    return dict(state)


def write_release(folder):
    """The files of an older Auto-AVSR release."""
    folder.mkdir(exist_ok=True)
    torch.save(auto_avsr(), folder / "model.pth")
    torch.save(auto_avsr_lm(), folder / "lm.pth")
    (folder / "model.json").write_text(json.dumps([0, OUTPUTS, SETTINGS]))
    units = "".join(f"{piece} {index}\n" for index, piece in enumerate(PIECES, 1))
    (folder / "tokens.txt").write_text(units, encoding="utf-8")
    return folder
