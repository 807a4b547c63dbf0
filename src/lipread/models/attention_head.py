"""A CTC head and an attention decoder, which are trained and searched together (Watanabe et al., 2017)."""

from typing import Literal

import torch
from pydantic import Field
from torch import Tensor
from torch.nn import functional

from lipread.models.heads import CtcHead, CtcSettings
from lipread.models.layers.attention_decoder import Decoder, DecoderSettings, TokenEmbedding
from lipread.models.layers.basic import Dropout
from lipread.models.layers.padding import frame_mask
from lipread.text.tokens import BLANK

IGNORED = -100


class AttentionSettings(DecoderSettings):
    """A head with an attention decoder beside CTC."""

    kind: Literal["attention"] = "attention"
    # CTC's share of the training loss. The decoder has the rest.
    ctc_weight: float = Field(default=0.1, gt=0, lt=1)
    label_smoothing: Dropout = 0.1

    def build(self, input_width: int, outputs: int) -> "AttentionHead":
        return AttentionHead(self, input_width, outputs)


class AttentionHead(CtcHead):
    """CTC and an attention decoder over the same features. Calling it gives the CTC logits."""

    end: Tensor

    def __init__(self, settings: AttentionSettings, input_width: int, outputs: int) -> None:
        super().__init__(CtcSettings(dropout=settings.dropout), input_width, outputs)
        self.settings = settings
        self.decoder = Decoder(settings, TokenEmbedding(outputs, settings.width), outputs, input_width)
        # The token that starts and ends a sentence. The decoder has no other use for the blank, so that
        # serves, unless imported weights were trained with another.
        self.register_buffer("end", torch.tensor(BLANK))

    def joint_losses(
        self, ctc_losses: Tensor, features: Tensor, lengths: Tensor, tokens: Tensor, token_lengths: Tensor
    ) -> Tensor:
        """Mix each clip's CTC loss, a mean over its tokens, with the decoder's. `tokens` is padded [B, L]."""
        inputs, wanted = shift_tokens(tokens, token_lengths, self.end)
        visible = frame_mask(lengths, features.shape[1])[:, None, None]
        logits = self.decoder(inputs, self.decoder.remember(features), visible)
        losses = token_losses(logits, wanted, self.settings.label_smoothing).sum(1) / (token_lengths + 1)
        return self.settings.ctc_weight * ctc_losses + (1 - self.settings.ctc_weight) * losses


def shift_tokens(tokens: Tensor, lengths: Tensor, end: Tensor | int) -> tuple[Tensor, Tensor]:
    """What a causal model reads, from a start token, and what it should predict, up to an end token."""
    steps = tokens.shape[1] + 1
    ended = torch.where(frame_mask(lengths, steps), functional.pad(tokens, (0, 1)), end)
    return ended.roll(1, 1), torch.where(frame_mask(lengths + 1, steps), ended, IGNORED)


def token_losses(logits: Tensor, wanted: Tensor, smoothing: float = 0.0) -> Tensor:
    """The cross-entropy of each token, as [B, L], with zero for padding."""
    return functional.cross_entropy(
        logits.flatten(0, 1).float(),
        wanted.flatten(),
        ignore_index=IGNORED,
        reduction="none",
        label_smoothing=smoothing,
    ).view_as(wanted)
