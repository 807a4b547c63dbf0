"""Arithmetic on per-frame flags and on ranges of frames."""

import numpy as np
from numpy.typing import NDArray

from lipread.arrays import Floats

Flags = NDArray[np.bool_]


def find_runs(active: Flags, max_gap: int = 1, first: int = 0) -> list[range]:
    """Runs of active frames, joined where they are at most `max_gap` apart. `active[0]` is frame `first`."""
    frames = np.flatnonzero(active) + first
    groups = np.split(frames, np.flatnonzero(np.diff(frames) > max_gap) + 1)
    return [range(group[0], group[-1] + 1) for group in groups if len(group)]


def widen(frames: range, by: int, within: range) -> range:
    """These frames and `by` more on each side, as far as they lie `within`."""
    return range(max(frames.start - by, within.start), min(frames.stop + by, within.stop))


def moving_sum(values: Flags | Floats, reach: int) -> Floats:
    """The sum over each frame and those within `reach` of it."""
    sums = np.convolve(values, np.ones(2 * reach + 1, np.float32))
    return np.asarray(sums[reach : reach + len(values)], np.float32)
