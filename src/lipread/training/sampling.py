"""Which clips go into which batch."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from lipread.arrays import Integers

# Lengths are blurred by this much before sorting, or clips of one class would keep each other's company.
LENGTH_BLUR = 0.1


def draw(weights: ArrayLike, count: int, rng: np.random.Generator) -> Integers:
    """Indices in proportion to their weights, each within one of its expected number of draws."""
    order = rng.permutation(np.size(weights))
    edges = np.cumsum(np.asarray(weights, np.float64)[order])
    marks = (np.arange(count) + rng.random()) * (edges[-1] / count)
    drawn: Integers = order[np.searchsorted(edges, marks, side="right")]
    return drawn


def fill_budget(indices: Integers, frames: Integers, budget: int) -> Iterator[Integers]:
    """Runs of `indices` that hold at most `budget` frames once padded. A longer clip goes alone."""
    start = longest = 0
    for position, length in enumerate(frames[indices].tolist()):
        longest = max(longest, length)
        if position > start and longest * (position - start + 1) > budget:
            yield indices[start:position]
            start, longest = position, length
    if len(indices):
        yield indices[start:]


def plan_batches(
    indices: Integers, frames: Integers, budget: int, rng: np.random.Generator
) -> list[Integers]:
    """Batches of clips of similar length, in random order."""
    blurred = frames[indices] * rng.uniform(1 - LENGTH_BLUR, 1 + LENGTH_BLUR, len(indices))
    batches = list(fill_budget(indices[np.argsort(blurred)], frames, budget))
    return [batches[position] for position in rng.permutation(len(batches))]


def share_out(batches: list[Integers], rank: int, processes: int) -> list[Integers]:
    """One process's batches. The first few are repeated, so that every process takes as many steps."""
    steps = -(-len(batches) // processes)
    return [batches[(step * processes + rank) % len(batches)] for step in range(steps)]
