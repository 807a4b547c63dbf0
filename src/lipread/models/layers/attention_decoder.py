"""A causal Transformer over tokens: a decoder if it has a clip to attend to, and else a language model."""

from collections.abc import Sequence

import torch
from pydantic import PositiveFloat, PositiveInt
from torch import Tensor, nn
from torch.nn import functional

from lipread.models.backends.attending import AttendingSettings
from lipread.models.layers.basic import FeedForward, sinusoids


class DecoderSettings(AttendingSettings):
    """The sizes of a Transformer decoder."""

    layers: PositiveInt = 6
    layer_norm_eps: PositiveFloat = 1e-5


class Attention(nn.Module):
    """Multi-head attention.

    Keys and values are made apart from the queries, so that a search can keep them.
    """

    def __init__(self, settings: DecoderSettings, source_width: int) -> None:
        super().__init__()
        self.heads, self.head_width = settings.heads, settings.width // settings.heads
        self.dropout = settings.dropout
        self.query = nn.Linear(settings.width, settings.width)
        self.key = nn.Linear(source_width, settings.width)
        self.value = nn.Linear(source_width, settings.width)
        self.output = nn.Linear(settings.width, settings.width)

    def forward(self, x: Tensor, keys: Tensor, values: Tensor, visible: Tensor | None) -> Tensor:
        queries, keys, values = (
            part.reshape(part.shape[0], -1, self.heads, self.head_width).transpose(1, 2)
            for part in (self.query(x), keys, values)
        )
        dropout = self.dropout if self.training else 0.0
        mixed = functional.scaled_dot_product_attention(
            queries, keys, values, visible, dropout, scale=self.head_width**-0.5
        )
        y: Tensor = self.output(mixed.transpose(1, 2).flatten(2))
        return y


class DecoderBlock(nn.Module):
    """Causal self-attention, attention to the speech, and a feed-forward layer."""

    def __init__(self, settings: DecoderSettings, clip_width: int | None) -> None:
        super().__init__()
        width, eps = settings.width, settings.layer_norm_eps
        self.attention_norm, self.attention = nn.LayerNorm(width, eps), Attention(settings, width)
        if clip_width is not None:
            self.clip_norm, self.clip_attention = nn.LayerNorm(width, eps), Attention(settings, clip_width)
        self.feed_forward_norm = nn.LayerNorm(width, eps)
        self.feed_forward = FeedForward(width, settings.inner_width, "relu", settings.dropout)
        self.dropout = nn.Dropout(settings.dropout)

    def forward(
        self,
        x: Tensor,
        visible: Tensor,
        past: Sequence[Tensor],
        clip: Sequence[Tensor],
        clip_visible: Tensor | None,
    ) -> tuple[Tensor, list[Tensor]]:
        """`past`, `clip` and the second result are each keys and then values. The first two may be empty."""
        normed = self.attention_norm(x)
        known = present = [self.attention.key(normed), self.attention.value(normed)]
        if past:
            known = [torch.cat(pair, 1) for pair in zip(past, present, strict=True)]
        x = x + self.dropout(self.attention(normed, *known, visible))
        if clip:
            x = x + self.dropout(self.clip_attention(self.clip_norm(x), *clip, clip_visible))
        return x + self.dropout(self.feed_forward(self.feed_forward_norm(x))), present


class TokenEmbedding(nn.Embedding):
    """Tokens and their positions, as in Vaswani et al. (2017)."""

    def reset_parameters(self) -> None:
        nn.init.normal_(self.weight, std=self.embedding_dim**-0.5)

    def forward(self, tokens: Tensor, positions: Tensor) -> Tensor:  # type: ignore[override]
        scale: float = self.embedding_dim**0.5
        return super().forward(tokens) * scale + sinusoids(positions, self.embedding_dim)


class Decoder(nn.Module):
    """Predicts each next token from those before it, and from any speech features."""

    def __init__(
        self, settings: DecoderSettings, embedding: nn.Module, outputs: int, clip_width: int | None = None
    ) -> None:
        super().__init__()
        self.settings = settings
        self.embedding = embedding
        self.dropout = nn.Dropout(settings.dropout)
        self.blocks = nn.ModuleList(DecoderBlock(settings, clip_width) for _ in range(settings.layers))
        self.final_norm = nn.LayerNorm(settings.width, settings.layer_norm_eps)
        self.output = nn.Linear(settings.width, outputs)

    def remember(self, features: Tensor) -> list[Tensor]:
        """A clip's [B, T, D] gives each block's keys and values for it."""
        attentions = [module for name, module in self.named_modules() if name.endswith("clip_attention")]
        return [part.get_submodule(name)(features) for part in attentions for name in ("key", "value")]

    def forward(
        self, tokens: Tensor, clip: Sequence[Tensor] = (), clip_visible: Tensor | None = None
    ) -> Tensor:
        """[B, L] gives logits, [B, L, tokens], for the token that follows each position."""
        positions = torch.arange(tokens.shape[1], device=tokens.device)
        return self._run(tokens, positions, positions <= positions[:, None], (), clip, clip_visible)[0]

    def step(
        self, tokens: Tensor, positions: Tensor, visible: Tensor, past: Tensor, *clip: Tensor
    ) -> tuple[Tensor, Tensor]:
        """One new token for each of B prefixes, in the tree that `runtime.cached_attention` keeps.

        `past` is [2 * layers, N, width] and `visible` is [B, N + B]. The results are log-probabilities,
        [B, tokens], and the new keys and values, [2 * layers, B, width].
        """
        logits, present = self._run(tokens[None], positions, visible, past.split(1), clip, None)
        return logits[0].log_softmax(-1), torch.cat(present)

    def _run(
        self,
        tokens: Tensor,
        positions: Tensor,
        visible: Tensor,
        past: Sequence[Tensor],
        clip: Sequence[Tensor],
        clip_visible: Tensor | None,
    ) -> tuple[Tensor, list[Tensor]]:
        x = self.dropout(self.embedding(tokens, positions))
        present: list[Tensor] = []
        for index, block in enumerate(self.blocks):
            pair = slice(2 * index, 2 * index + 2)
            x, made = block(x, visible, past[pair], clip[pair], clip_visible)
            present += made
        return self.output(self.final_norm(x)), present
