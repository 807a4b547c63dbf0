"""Keeping a batch's padding out of its clips. `lengths=None` always means that nothing is padded."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional


def frame_mask(lengths: Tensor, frames: int) -> Tensor:
    """Mark a batch's real frames, as [B, T]."""
    return torch.arange(frames, device=lengths.device) < lengths[:, None]


def zero_padding(x: Tensor, lengths: Tensor | None, time_dim: int = 1) -> Tensor:
    """Zero the frames past each clip's end, so that a convolution sees what it would see at the edge."""
    if lengths is None:
        return x
    shape = [1] * x.dim()
    shape[0], shape[time_dim] = x.shape[0], x.shape[time_dim]
    return torch.where(frame_mask(lengths, x.shape[time_dim]).view(shape), x, 0)


def mean_over_time(x: Tensor, lengths: Tensor | None) -> Tensor:
    """[B, T, ...] gives [B, ...], the mean of each clip's real frames."""
    if lengths is None:
        return x.mean(1)
    return zero_padding(x, lengths).sum(1) / lengths.view(-1, *[1] * (x.dim() - 2))


def map_frames(function: Callable[[Tensor], Tensor], x: Tensor, lengths: Tensor | None) -> Tensor:
    """Run a function of [N, ...] on the real frames of [B, T, ...]. Padding costs nothing and gives zeros."""
    frames = x.flatten(0, 1)
    if lengths is None:
        results = function(frames)
    else:
        real = frame_mask(lengths, x.shape[1]).flatten().nonzero()[:, 0]
        values = function(frames.index_select(0, real))
        results = values.new_zeros(len(frames), *values.shape[1:]).index_copy(0, real, values)
    return results.reshape(x.shape[0], -1, *results.shape[1:])


def batch_norm(norm: nn.Module, x: Tensor, lengths: Tensor | None) -> Tensor:
    """BatchNorm over [B, C, T], with padding left out of the statistics and zeroed in the result."""
    if lengths is None or not norm.training:
        return zero_padding(norm(x), lengths, time_dim=2)
    return map_frames(norm, x.transpose(1, 2), lengths).transpose(1, 2)


def reverse_clips(x: Tensor, lengths: Tensor | None) -> Tensor:
    """Play each clip of [B, T, D] backwards, with its padding still at the end."""
    if lengths is None:
        return x.flip(1)
    source = (lengths[:, None] - 1 - torch.arange(x.shape[1], device=x.device)) % x.shape[1]
    return x.gather(1, source[..., None].expand_as(x))


def shortfall(size: int, minimum: int) -> int:
    """max(minimum - size, 0), as arithmetic, which an exported graph repeats for every length."""
    return (minimum - size + abs(minimum - size)) // 2


def centre_in_silence(x: Tensor, lengths: Tensor | None, frames: int, rows_per_frame: int = 1) -> Tensor:
    """Put zero rows round each clip of [B, rows, D] that has fewer frames. An odd one goes at the end."""
    if not frames:
        return x
    missing = shortfall(x.shape[1] // rows_per_frame, frames)
    if lengths is None:
        before = missing // 2
        return functional.pad(x, (0, 0, before * rows_per_frame, (missing - before) * rows_per_frame))
    x = functional.pad(zero_padding(x, lengths * rows_per_frame), (0, 0, 0, missing * rows_per_frame))
    delays = (frames - lengths).clamp(min=0) // 2 * rows_per_frame
    source = (torch.arange(x.shape[1], device=x.device) - delays[:, None]) % x.shape[1]
    return x.gather(1, source[..., None].expand_as(x))


def at_least(lengths: Tensor | None, frames: int) -> Tensor | None:
    """The lengths of clips that have been padded to so many frames."""
    return None if lengths is None else lengths.clamp(min=frames)
