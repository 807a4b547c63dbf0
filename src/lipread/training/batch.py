"""Examples, and the padded batches that they are gathered into."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

UNTIMED = -100
# The CPU's convolutions are compiled for each shape, so batches keep to a few lengths.
_FRAME_MULTIPLE = 8


@dataclass(frozen=True)
class Example:
    """One augmented clip, with its labels."""

    frames: int
    video: Tensor | None  # [T, h, w] or [T, h, w, 3], 0 to 255, at the size of the view
    audio: Tensor | None  # [T * samples per frame]
    text: str
    tokens: Tensor  # one id for a class
    frame_tokens: Tensor  # [T]: the token being said, or UNTIMED
    boundary: Tensor  # [T]: 1 within the word of a word corpus
    # Whether each stream, taken alone, really says the text. Neither does in an unlabelled clip.
    sees: bool
    hears: bool
    # [T, numbers]: the lips' shapes, in place of `video` or as targets beside it, with NaN where not known.
    landmarks: Tensor | None = None
    # [T, bands]: what `objective.sound_loss` has the lips predict, with NaN where not known.
    sound_targets: Tensor | None = None


class Batch(NamedTuple):
    """Examples, padded to one length."""

    video: Tensor | None
    audio: Tensor | None
    lengths: Tensor
    texts: list[str]
    tokens: Tensor
    token_lengths: Tensor
    frame_tokens: Tensor
    boundaries: Tensor
    sees: Tensor
    hears: Tensor
    # With landmarks, `video` has a row only for each clip that is `pictured`.
    landmarks: Tensor | None = None
    pictured: Tensor | None = None
    sound_targets: Tensor | None = None


def collate(examples: Sequence[Example]) -> Batch:
    """Gather examples into a batch."""
    longest = max(example.frames for example in examples)
    frames = longest + -longest % _FRAME_MULTIPLE

    def stack(tensors: list[Tensor], fill: float = 0, per_frame: int = 1) -> Tensor:
        result = tensors[0].new_full((len(tensors), frames * per_frame, *tensors[0].shape[1:]), fill)
        for row, tensor in zip(result, tensors, strict=True):
            row[: len(tensor)] = tensor
        return result

    videos = [example.video for example in examples if example.video is not None]
    sounds = [example.audio for example in examples if example.audio is not None]
    shapes = [example.landmarks for example in examples if example.landmarks is not None]
    targets = [example.sound_targets for example in examples if example.sound_targets is not None]
    return Batch(
        video=stack(videos) if videos else None,
        audio=stack(sounds, per_frame=len(sounds[0]) // examples[0].frames) if sounds else None,
        lengths=torch.tensor([example.frames for example in examples]),
        texts=[example.text for example in examples],
        tokens=pad_sequence([example.tokens for example in examples], batch_first=True),
        token_lengths=torch.tensor([len(example.tokens) for example in examples]),
        frame_tokens=stack([example.frame_tokens for example in examples], UNTIMED),
        boundaries=stack([example.boundary for example in examples]),
        sees=torch.tensor([example.sees for example in examples]),
        hears=torch.tensor([example.hears for example in examples]),
        landmarks=stack(shapes) if shapes else None,
        pictured=torch.tensor([example.video is not None for example in examples]) if shapes else None,
        sound_targets=stack(targets, torch.nan) if targets else None,
    )


def ctc_frames(tokens: Sequence[object]) -> int:
    """The fewest frames that hold these tokens.

    CTC needs a frame for each token, and a blank between twins.
    """
    return len(tokens) + sum(first == second for first, second in pairwise(tokens))
