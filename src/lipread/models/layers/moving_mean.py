"""The slowly changing part of a signal: a face's appearance, or a room's sound."""

import torch
from torch import Tensor

from lipread.models.layers.padding import frame_mask


def moving_mean(x: Tensor, lengths: Tensor | None, reach: int) -> Tensor:
    """Average [B, T, D] over the real frames less than `reach` away, the nearer ones counting more.

    Unlike the mean of the whole clip, this barely depends on where a long video was cut.
    """
    steps = torch.arange(x.shape[1], device=x.device)
    weights = (reach - (steps[:, None] - steps).abs()).clamp(min=0).float()[None]
    if lengths is not None:
        weights = weights * frame_mask(lengths, x.shape[1])[:, None]
    # The result is subtracted from its input, and half precision would drown the difference.
    with torch.autocast(x.device.type, enabled=False):
        return (weights / weights.sum(-1, keepdim=True).clamp(min=1)) @ x.float()
