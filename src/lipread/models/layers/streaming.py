"""What causal layers remember from one piece of a stream to the next.

A causal layer takes its past from `recall` or `prepend_past`. Offline, that past is zeros. Inside
`carrying(state)` it is what the layer left there last time, so the same code serves both.
"""

from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import torch
from torch import Tensor

State = dict[Hashable, Tensor]

_carried: ContextVar[State | None] = ContextVar("carried", default=None)


@contextmanager
def carrying(state: State) -> Iterator[None]:
    """Run causal layers as part of a stream.

    Continue from `state`, and update it. A stream starts with an empty one.
    """
    token = _carried.set(state)
    try:
        yield
    finally:
        _carried.reset(token)


def recall(owner: Hashable, zeros: Tensor) -> Tensor:
    """What a layer remembered from the stream's last piece, or else its initial value."""
    return (_carried.get() or {}).get(owner, zeros)


def remember(owner: Hashable, value: Tensor) -> None:
    """Keep a layer's value for the stream's next piece."""
    if (state := _carried.get()) is not None:
        state[owner] = value


def prepend_past(owner: Hashable, x: Tensor, frames: int, time_dim: int = 1) -> Tensor:
    """`x`, preceded by the frames that came before it."""
    if not frames:
        return x
    shape = [*x.shape[:time_dim], frames, *x.shape[time_dim + 1 :]]
    joined = torch.cat((recall(owner, x.new_zeros(shape)), x), time_dim)
    remember(owner, joined[(slice(None),) * time_dim + (slice(-frames, None),)])
    return joined


def frames_present(owner: Hashable, x: Tensor, frames: int) -> Tensor:
    """[frames + T] for x of [B, T, ...]: 1 where `prepend_past` gives a real frame, 0 before the start."""
    ones = torch.ones(x.shape[1], device=x.device)
    return prepend_past((owner, "present"), ones, frames, time_dim=0)
