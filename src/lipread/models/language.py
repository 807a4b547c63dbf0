"""Neural language models. The defaults are TM-CTC's character LSTM and Auto-AVSR's Transformer."""

from typing import Annotated, Literal

import torch
from pydantic import Field, PositiveFloat, PositiveInt
from torch import Tensor, nn
from torch.nn import functional

from lipread.models.attention_head import shift_tokens, token_losses
from lipread.models.layers.attention_decoder import Decoder, DecoderSettings
from lipread.models.layers.basic import Dropout
from lipread.settings import Settings
from lipread.text.tokens import BLANK


class LstmSettings(Settings):
    """An LSTM language model."""

    kind: Literal["lstm"] = "lstm"
    width: PositiveInt = 1024
    layers: PositiveInt = 4
    dropout: Dropout = 0.0

    def build(self, outputs: int) -> "Lstm":
        return Lstm(self, outputs)


class Lstm(nn.Module):
    """Predicts each next token with an LSTM."""

    def __init__(self, settings: LstmSettings, outputs: int) -> None:
        super().__init__()
        width, layers = settings.width, settings.layers
        self.settings, self.state_width = settings, 2 * layers * width
        self.embedding = nn.Embedding(outputs, width)
        self.lstm = nn.LSTM(width, width, layers, batch_first=True, dropout=settings.dropout * (layers > 1))
        self.dropout = nn.Dropout(settings.dropout)
        self.output = nn.Linear(width, outputs)

    def forward(self, tokens: Tensor) -> Tensor:
        """[B, L] gives logits, [B, L, tokens], for the token that follows each position."""
        logits: Tensor = self.output(self.dropout(self.lstm(self.embedding(tokens))[0]))
        return logits

    def step(self, tokens: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """One token for each prefix. A row of `state` holds each layer's output and then its cell.

        The cells are spelt out because plain matrix products run faster than one step of ONNX's LSTM.
        """
        x, before, after = self.embedding(tokens[None]), state[None].split(self.settings.width, -1), []
        for layer in range(self.settings.layers):
            weights = [
                getattr(self.lstm, f"{kind}_{source}_l{layer}")
                for source in ("ih", "hh")
                for kind in ("weight", "bias")
            ]
            gates = functional.linear(x, *weights[:2]) + functional.linear(before[2 * layer], *weights[2:])
            admit, keep, news, show = gates.split(self.settings.width, -1)
            cell = keep.sigmoid() * before[2 * layer + 1] + admit.sigmoid() * news.tanh()
            x = show.sigmoid() * cell.tanh()
            after += [x, cell]
        return self.output(x)[0].log_softmax(-1), torch.cat(after, -1)[0]


class TransformerLanguageSettings(DecoderSettings):
    """A Transformer language model."""

    kind: Literal["transformer"] = "transformer"
    layers: PositiveInt = 16
    embedding_width: PositiveInt = 128
    layer_norm_eps: PositiveFloat = 1e-12

    def build(self, outputs: int) -> Decoder:
        return Decoder(self, NarrowEmbedding(self, outputs), outputs)


class NarrowEmbedding(nn.Module):
    """Embeds tokens in few numbers, and then widens them.

    Has no code for positions: the causal mask alone tells the order.
    """

    def __init__(self, settings: TransformerLanguageSettings, outputs: int) -> None:
        super().__init__()
        self.table = nn.Embedding(outputs, settings.embedding_width)
        self.projection = nn.Linear(settings.embedding_width, settings.width)
        self.norm = nn.LayerNorm(settings.width)

    def forward(self, tokens: Tensor, positions: Tensor) -> Tensor:
        return torch.relu(self.norm(self.projection(self.table(tokens))))


LanguageSettings = Annotated[LstmSettings | TransformerLanguageSettings, Field(discriminator="kind")]


def language_loss(model: Lstm | Decoder, tokens: Tensor, lengths: Tensor) -> Tensor:
    """The mean cross-entropy of a token, in nats, for padded [B, L]. The blank starts and ends a sentence."""
    inputs, wanted = shift_tokens(tokens, lengths, BLANK)
    return token_losses(model(inputs), wanted).sum() / (lengths + 1).sum()
