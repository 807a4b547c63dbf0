"""The Conformer (Gulati et al., 2020): SwinLip's temporal module and back end, and Auto-AVSR's encoder."""

from typing import Literal

from pydantic import PositiveFloat, PositiveInt
from torch import Tensor, nn
from torch.nn import functional

from lipread.models.backends.attending import AttendingSettings
from lipread.models.layers.basic import Activation, FeedForward, Kernel, projection
from lipread.models.layers.padding import batch_norm, zero_padding
from lipread.models.layers.self_attention import SelfAttention
from lipread.models.layers.streaming import prepend_past


class ConformerSettings(AttendingSettings):
    """A Conformer as a temporal stack."""

    kind: Literal["conformer"] = "conformer"
    layers: PositiveInt = 4
    kernel: Kernel = 31
    # Of the feed-forward layers. The convolution module always uses Swish.
    activation: Activation = "swish"
    attention: bool = True
    batch_norm: bool = True
    depthwise_bias: bool = False
    layer_norm_eps: PositiveFloat = 1e-5
    # Multiply the input by the square root of the width.
    scale_input: bool = False
    final_norm: bool = False
    # Look at no later frame. Attention then reaches `past` frames back.
    causal: bool = False
    past: PositiveInt = 32

    def build(self, input_width: int) -> "Conformer":
        return Conformer(self, input_width)


class ConvolutionModule(nn.Module):
    """The gated, depthwise convolution of a Conformer block."""

    def __init__(self, settings: ConformerSettings) -> None:
        super().__init__()
        width, kernel = settings.width, settings.kernel
        self.past = kernel - 1 if settings.causal else 0
        self.padding = 0 if settings.causal else kernel // 2
        self.expand = nn.Linear(width, 2 * width)
        self.depthwise = nn.Conv1d(width, width, kernel, groups=width, bias=settings.depthwise_bias)
        self.norm = nn.BatchNorm1d(width) if settings.batch_norm else None
        self.contract = nn.Linear(width, width)

    def forward(self, x: Tensor, lengths: Tensor | None) -> Tensor:
        x = zero_padding(functional.glu(self.expand(x)), lengths)
        # ONNX Runtime has a quick kernel only for the two-dimensional form.
        planes = prepend_past(self, x, self.past)[:, None].permute(0, 3, 1, 2).contiguous()
        weight, bias = self.depthwise.weight[:, :, None], self.depthwise.bias
        x = functional.conv2d(planes, weight, bias, padding=(0, self.padding), groups=len(weight)).flatten(2)
        if self.norm is not None:
            x = batch_norm(self.norm, x, lengths)
        y: Tensor = self.contract(functional.silu(x.transpose(1, 2)))
        return y


class ConformerBlock(nn.Module):
    """Attention and convolution between two half-weighted feed-forward layers."""

    def __init__(self, settings: ConformerSettings) -> None:
        super().__init__()
        width, dropout = settings.width, settings.dropout

        def norm() -> nn.LayerNorm:
            return nn.LayerNorm(width, settings.layer_norm_eps)

        def feed_forward() -> FeedForward:
            return FeedForward(width, settings.inner_width, settings.activation, dropout)

        self.first_norm, self.first_feed_forward = norm(), feed_forward()
        self.attention: SelfAttention | None = None
        if settings.attention:
            past = settings.past if settings.causal else None
            self.attention_norm = norm()
            self.attention = SelfAttention(width, settings.heads, dropout, relative=True, past=past)
        self.convolution_norm, self.convolution = norm(), ConvolutionModule(settings)
        self.second_norm, self.second_feed_forward = norm(), feed_forward()
        self.final_norm = norm()
        self.dropout = nn.Dropout(dropout)

    def forward(self, x: Tensor, lengths: Tensor | None = None) -> Tensor:
        x = x + 0.5 * self.dropout(self.first_feed_forward(self.first_norm(x)))
        if self.attention is not None:
            x = x + self.dropout(self.attention(self.attention_norm(x), lengths))
        x = x + self.dropout(self.convolution(self.convolution_norm(x), lengths))
        x = x + 0.5 * self.dropout(self.second_feed_forward(self.second_norm(x)))
        y: Tensor = self.final_norm(x)
        return y


class Conformer(nn.Module):
    """A stack of Conformer blocks over [B, T, width]."""

    def __init__(self, settings: ConformerSettings, input_width: int) -> None:
        super().__init__()
        self.width = settings.width
        self.scale = settings.width**0.5 if settings.scale_input else 1.0
        self.projection = projection(input_width, self.width)
        self.blocks = nn.ModuleList(ConformerBlock(settings) for _ in range(settings.layers))
        self.final_norm = (
            nn.LayerNorm(self.width, settings.layer_norm_eps) if settings.final_norm else nn.Identity()
        )

    def forward(self, x: Tensor, lengths: Tensor | None = None) -> Tensor:
        x = self.projection(x) * self.scale
        for block in self.blocks:
            x = block(x, lengths)
        y: Tensor = self.final_norm(x)
        return y
