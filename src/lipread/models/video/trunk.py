"""What the video front ends share: pixels made ready, and a network run on a few frames at a time.

A 3D convolution over k frames is a 2D one over those frames stacked as channels. The 2D form is
faster, skips a batch's padding, and can run on part of a clip, which keeps its maps in the cache.
"""

from collections.abc import Callable
from functools import partial
from typing import Literal, NamedTuple, Self

import torch
from pydantic import Field, model_validator
from torch import Tensor, nn
from torch.nn import functional

from lipread.models.backends.kinds import Backend
from lipread.models.front_end import FrontEnd, FrontEndSettings
from lipread.models.layers.basic import exporting
from lipread.models.layers.moving_mean import moving_mean
from lipread.models.layers.padding import centre_in_silence, map_frames, mean_over_time, zero_padding
from lipread.models.layers.streaming import frames_present, prepend_past
from lipread.models.view import View

LUMA = (0.299, 0.587, 0.114)
# Keeps the noise of a flat picture from being amplified. It is about two grey levels, once normalised.
_LEAST_CONTRAST = 0.05


class VideoSettings(FrontEndSettings):
    """What the front ends for the lips share."""

    view: View = View()
    # What the network reads. Crops of the other kind are converted.
    colour: Literal["grey", "rgb"] = "grey"
    # Taking away a mean image leaves the movement and hides whose face it is, which matters on little
    # data. "recent" is the causal form: the mean of the last `recent_frames`. Two give frame differences.
    # "moving" is the mean of `recent_frames` to either side, whose contrast is also divided out.
    subtract_mean: Literal["none", "clip", "recent", "moving"] = "none"
    recent_frames: int = Field(default=25, ge=2)
    # Look at no later frame.
    streaming: bool = False

    @model_validator(mode="after")
    def _streams_without_the_future(self) -> Self:
        if self.streaming and (self.subtract_mean in ("clip", "moving") or self.min_frames):
            raise ValueError(
                'streaming cannot go with min_frames, or with a subtract_mean other than "recent"'
            )
        return self

    @property
    def channels(self) -> int:
        return 3 if self.colour == "rgb" else 1

    @property
    def temporal(self) -> Backend:
        return self.encoder

    @property
    def causal(self) -> bool:
        return self.streaming and getattr(self.temporal, "causal", False)


class Pass(NamedTuple):
    """A function of [N, ...] that treats each frame alone, and the N at which a CPU runs it best."""

    function: Callable[[Tensor], Tensor]
    chunk: int
    # How many frames are stacked as channels for it.
    span: int = 1


class Trunk(nn.Module):
    """The base of the networks that read each frame.

    [B, T, h, w] or [B, T, h, w, 3] of 0 to 255 gives [B, T, width].
    """

    def __init__(self, settings: VideoSettings, width: int) -> None:
        super().__init__()
        self.settings, self.width = settings, width

    def passes(self) -> list[Pass]:
        raise NotImplementedError

    def forward(self, view: Tensor, lengths: Tensor | None = None) -> Tensor:
        """For a trunk in which only the first pass stacks frames."""
        passes = self.passes()
        padded = pad_time(self, self.pixels(view, lengths), lengths, passes[0].span, self.settings.streaming)
        return map_frames(partial(self._run, passes), stack_frames(padded, passes[0].span), lengths)

    def pixels(self, view: Tensor, lengths: Tensor | None) -> Tensor:
        x = self.settings.view.normalise(view)
        x = x[:, :, None] if x.dim() == 4 else x.permute(0, 1, 4, 2, 3)
        if view.dim() == 5 and self.settings.colour == "grey":
            x = (x * x.new_tensor(LUMA)[:, None, None]).sum(2, keepdim=True)
        if self.settings.subtract_mean == "clip":
            x = x - mean_over_time(x, lengths)[:, None]
        elif self.settings.subtract_mean == "recent":
            x = x - self._recent_mean(x)
        elif self.settings.subtract_mean == "moving":
            still = moving_mean(x.flatten(2), lengths, self.settings.recent_frames)
            contrast = (still - still.mean(-1, keepdim=True)).square().mean(-1, keepdim=True).sqrt()
            x = ((x.flatten(2) - still) / (contrast + _LEAST_CONTRAST)).reshape_as(x)
        return x.expand(-1, -1, 3, -1, -1) if self.settings.colour == "rgb" else x

    def chunk_for(self, floats_per_pixel: float) -> int:
        """How many frames' largest maps fit in a core's cache."""
        view = self.settings.view
        return max(1, round(2**18 / (view.height * view.width * floats_per_pixel)))

    def _recent_mean(self, x: Tensor) -> Tensor:
        frames = self.settings.recent_frames
        totals = prepend_past((self, "recent"), x, frames).cumsum(1)
        counts = frames_present(self, x, frames).cumsum(0)[:, None, None, None]
        return (totals[:, frames:] - totals[:, :-frames]) / (counts[frames:] - counts[:-frames])

    def _run(self, passes: list[Pass], x: Tensor) -> Tensor:
        whole = self.training or x.device.type != "cpu" or exporting()
        for function, chunk, _ in passes:
            x = function(x) if whole else torch.cat([function(part) for part in x.split(chunk)])
        return x


class VideoFrontEnd(FrontEnd):
    """A trunk for the lips, with its temporal module."""

    trunk: Trunk

    def __init__(self, trunk: Trunk) -> None:
        super().__init__(trunk, trunk.width, trunk.settings.temporal, trunk.settings.min_frames)

    def encode(self, features: Tensor, lengths: Tensor | None = None) -> Tensor:
        return super().encode(centre_in_silence(features, lengths, self.min_frames), lengths)


class StackedConv(nn.Conv3d):
    """A 3D convolution's weights, applied to stacked frames: [N, span * channels, h, w]."""

    def __init__(
        self, inputs: int, width: int, kernel: tuple[int, int, int], stride: int = 1, *, bias: bool = False
    ) -> None:
        padding = (0, kernel[1] // 2, kernel[2] // 2)
        super().__init__(inputs, width, kernel, (1, stride, stride), padding, bias=bias)
        self.plane_stride, self.plane_padding = stride, padding[1:]

    def plane_weight(self) -> Tensor:
        return self.weight.transpose(1, 2).flatten(1, 2)

    def forward(self, input: Tensor) -> Tensor:
        weight = self.plane_weight()
        return functional.conv2d(
            channels_last(input), weight, self.bias, self.plane_stride, self.plane_padding
        )


def channels_last(x: Tensor) -> Tensor:
    """The layout in which PyTorch's convolutions are quickest. ONNX Runtime chooses its own."""
    return x if exporting() else x.contiguous(memory_format=torch.channels_last)


def pad_time(owner: nn.Module, x: Tensor, lengths: Tensor | None, span: int, causal: bool) -> Tensor:
    """Add the span - 1 frames that keep a convolution's output as long as [B, T, C, h, w]."""
    if causal:
        return prepend_past(owner, x, span - 1)
    return functional.pad(zero_padding(x, lengths), (0, 0, 0, 0, 0, 0, span // 2, span // 2))


def stack_frames(x: Tensor, span: int) -> Tensor:
    """Stack neighbouring frames as channels. [..., T + span - 1, C, h, w] gives [..., T, span * C, h, w]."""
    time = x.dim() - 4
    shifted = [x[(slice(None),) * time + (slice(start, start - span + 1 or None),)] for start in range(span)]
    return torch.cat(shifted, time + 1)
