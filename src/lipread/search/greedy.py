"""The likeliest token of each frame."""

import numpy as np

from lipread.arrays import Floats
from lipread.text.tokens import BLANK


def greedy_search(log_probs: Floats) -> list[int]:
    """Take each frame's likeliest token.

    [frames, tokens] gives token ids, with repeats merged and blanks dropped.
    """
    path = log_probs.argmax(axis=1)
    tokens: list[int] = path[(np.diff(path, prepend=BLANK) != 0) & (path != BLANK)].tolist()
    return tokens
