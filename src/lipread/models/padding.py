"""Keeping a batch's padding out of its clips. `lengths=None` always means that nothing is padded."""

import torch
from torch import Tensor


def frame_mask(lengths: Tensor, frames: int) -> Tensor:
    """[B, T], true for real frames."""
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
