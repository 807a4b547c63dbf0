"""SwinLip's full-resolution stem and its patch embedding, where a plain version spends most of its time.

Convolution, BatchNorm, PReLU and patch embedding are rearranged, with no change to the result:

- BatchNorm is folded into the convolution, in training too. The batch statistics of a linear filter's
  output follow from the mean and covariance of its input, so no map is needed to find them.
- PReLU(x) is a * x + (1 - a) * ReLU(x). The first term is linear from pixels to tokens, and becomes one
  small convolution. The second leaves a plain ReLU, which runtimes fuse and integers can hold.

Frames are then independent, so large maps are made a few at a time and are not kept.
"""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

from lipread.models.video.trunk import StackedConv, channels_last

# The size of the maps or shifted images that training holds at one time.
_CHUNK_FLOATS = 2**20
# More maps than fill this many chunks are made again for the backward pass.
_CHUNKS_KEPT = 16


class PatchStem(nn.Module):
    """SwinLip's stem. Stacked frames, [N, span * channels, h, w], give tokens, [N, patches, width]."""

    def __init__(
        self, channels: int, maps: int, kernel: tuple[int, int, int], patch: int, width: int
    ) -> None:
        super().__init__()
        self.patch = patch
        self.conv = StackedConv(channels, maps, kernel)
        self.norm = nn.BatchNorm2d(maps)
        self.activation = nn.PReLU(maps)
        self.patches = nn.Conv2d(maps, width, patch, patch)

    def forward(self, stacks: Tensor) -> Tensor:
        if stacks.device.type != "cpu":
            # A GPU has the bandwidth for whole maps, and its compiler fuses these layers itself.
            return _as_tokens(self.patches(self.activation(self.norm(self.conv(stacks)))))
        embed = self.folded(self._batch_statistics(stacks) if self.norm.training else None)
        parts = _split(stacks, self.conv.out_channels)
        if len(parts) > _CHUNKS_KEPT:
            embed = partial(checkpoint, embed, use_reentrant=False, preserve_rng_state=False)
        return torch.cat([embed(part) for part in parts])

    def folded(self, statistics: tuple[Tensor, Tensor] | None = None) -> Callable[[Tensor], Tensor]:
        """The stem for a given mean and variance of its maps, or else for the running ones."""
        running = self.norm.get_buffer("running_mean"), self.norm.get_buffer("running_var")
        mean, variance = statistics or running
        gain = self.norm.weight * (variance + self.norm.eps).rsqrt()
        filters = self.conv.plane_weight() * gain[:, None, None, None]
        bias = self.norm.bias - mean * gain
        slopes = self.activation.weight[:, None, None]
        linear, rectified = self.patches.weight * slopes, channels_last(self.patches.weight * (1 - slopes))
        shortcut = functional.conv_transpose2d(linear, filters)
        shortcut_bias = self.patches.get_parameter("bias") + linear.sum((2, 3)) @ bias

        def embed(stacks: Tensor) -> Tensor:
            stacks, padding = channels_last(stacks), self.conv.plane_padding
            tokens = functional.conv2d(stacks, shortcut, shortcut_bias, self.patch, padding)
            maps = functional.conv2d(stacks, filters, bias, padding=padding).relu_()
            return _as_tokens(tokens + functional.conv2d(maps, rectified, stride=self.patch))

        return embed

    def _batch_statistics(self, stacks: Tensor) -> tuple[Tensor, Tensor]:
        """The mean and variance that BatchNorm would find, with its running ones updated as it would."""
        with torch.autocast("cpu", enabled=False):
            mean, variance = output_moments(stacks, self.conv.plane_weight())
        count = stacks[:, 0].numel()
        with torch.no_grad():
            momentum = self.norm.momentum or 0.0
            self.norm.get_buffer("running_mean").lerp_(mean, momentum)
            self.norm.get_buffer("running_var").lerp_(variance * count / (count - 1), momentum)
            self.norm.get_buffer("num_batches_tracked").add_(1)
        return mean, variance


def output_moments(images: Tensor, filters: Tensor) -> tuple[Tensor, Tensor]:
    """The mean and variance of each map of a "same" convolution, at a fraction of its cost.

    An output is a sum over the filter's rows, so its square needs only the products of image rows
    that lie within the filter's height of each other.
    """
    (_, channels, tall, wide), (height, width) = filters.shape, images.shape[2:]
    taps, rows = channels * wide, height + tall - 1
    sums = images.new_zeros(rows, taps, dtype=torch.float64)
    products = sums.new_zeros(rows, taps, tall * taps)
    for part in _split(images, taps):
        padded = functional.pad(part, (wide // 2, wide // 2, tall // 2, tall // 2 + tall - 1))
        shifted = padded.unfold(3, width, 1).permute(2, 1, 3, 0, 4).reshape(rows + tall - 1, taps, -1)
        sums += shifted[:rows].sum(-1)
        products += shifted[:rows] @ shifted.flatten(0, 1).unfold(0, tall * taps, taps)

    weights = filters.double().movedim(2, 0).flatten(2)
    total = torch.einsum("rmt,rt->m", weights, sums.unfold(0, height, 1).sum(-1))
    squares = torch.zeros_like(total)
    for lag, pairs in enumerate(products.unfold(0, height, 1).sum(-1).split(taps, -1)):
        term = (weights[: tall - lag] @ pairs[: tall - lag] * weights[lag:]).sum((0, 2))
        squares = squares + (2 * term if lag else term)
    count = images[:, 0].numel()
    variance = (squares / count - (total / count).square()).clamp(min=0)
    return (total / count).to(filters.dtype), variance.to(filters.dtype)


def _split(stacks: Tensor, floats_per_pixel: int) -> tuple[Tensor, ...]:
    return torch.split(stacks, max(1, _CHUNK_FLOATS // (stacks[0, 0].numel() * floats_per_pixel)))


def _as_tokens(maps: Tensor) -> Tensor:
    return maps.flatten(2).transpose(1, 2)
