"""Self-attention over time, for the Conformer and the Transformer."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from lipread.models.layers.basic import position_angles, sinusoids
from lipread.models.layers.padding import frame_mask
from lipread.models.layers.streaming import frames_present, prepend_past


class SelfAttention(nn.Module):
    """Multi-head attention among a clip's frames.

    With `relative`, scores depend on the offset between two frames, as in Transformer-XL.

    With `past`, a frame sees only itself and that many frames before it.
    """

    def __init__(
        self, width: int, heads: int, dropout: float = 0.0, *, relative: bool = False, past: int | None = None
    ) -> None:
        super().__init__()
        self.width, self.heads, self.head_width = width, heads, width // heads
        self.dropout, self.relative, self.past = dropout, relative, past
        self.qkv = nn.Linear(width, 3 * width)
        self.output = nn.Linear(width, width)
        if relative:
            self.position = nn.Linear(width, width, bias=False)
            self.content_bias = nn.Parameter(torch.zeros(heads, self.head_width))
            self.position_bias = nn.Parameter(torch.zeros(heads, self.head_width))

    def forward(self, x: Tensor, lengths: Tensor | None = None) -> Tensor:
        query, memory = self.qkv(x).split((self.width, 2 * self.width), -1)
        key, value = prepend_past(self, memory, self.past or 0).split((self.width, self.width), -1)
        query, key, value = map(self._split_heads, (query, key, value))
        mask = self._visible(x, lengths)
        if self.relative:
            scores = self._offset_scores(query + self.position_bias[:, None], key.shape[2])
            mask = scores if mask is None else scores.masked_fill(~mask, -torch.inf)
            query = query + self.content_bias[:, None].to(query.dtype)
        dropout = self.dropout if self.training else 0.0
        mixed = functional.scaled_dot_product_attention(
            query, key, value, mask, dropout, scale=self.head_width**-0.5
        )
        y: Tensor = self.output(mixed.transpose(1, 2).flatten(2))
        return y

    def _split_heads(self, x: Tensor) -> Tensor:
        return x.reshape(x.shape[0], -1, self.heads, self.head_width).transpose(1, 2)

    def _visible(self, x: Tensor, lengths: Tensor | None) -> Tensor | None:
        frames = x.shape[1]
        if self.past is None:
            return None if lengths is None else frame_mask(lengths, frames)[:, None, None]
        # Padding lies in the future of every real frame, so it needs no mask of its own.
        times = torch.arange(frames + self.past, device=x.device)
        age = times[self.past :, None] - times
        return (age >= 0) & (age <= self.past) & (frames_present(self, x, self.past) > 0)

    def _offset_scores(self, query: Tensor, keys: int) -> Tensor:
        """[B, heads, T, keys]. Each offset is scored once, and the rows are then skewed into place."""
        batch, frames = query.shape[0], query.shape[2]
        if self.past is None:
            codes = self._two_sided_codes(frames, query)
        else:
            offsets = torch.arange(self.past, -1, -1, device=query.device)
            codes = self.position(sinusoids(offsets, self.width).to(query.dtype))
        codes = codes.reshape(-1, self.heads, self.head_width).permute(1, 2, 0)
        scores: Tensor = (query * self.head_width**-0.5) @ codes
        if self.past is not None:
            scores = functional.pad(scores, (frames - 1, frames))
        skewed = scores.flatten(2)[..., frames - 1 : -1].reshape(batch, self.heads, frames, -1)
        return skewed[..., :keys]

    def _two_sided_codes(self, frames: int, like: Tensor) -> Tensor:
        """For the offsets from frames - 1 down to -frames. Sines are odd and cosines even, so half serve."""
        angles = position_angles(torch.arange(frames + 1, device=like.device), self.width)
        odd = angles.sin().to(like.dtype) @ self.position.weight[:, 0::2].T
        even = angles.cos().to(like.dtype) @ self.position.weight[:, 1::2].T
        return torch.cat(((even + odd)[:-1].flip(0), (even - odd)[1:]))
