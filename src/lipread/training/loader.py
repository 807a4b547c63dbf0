"""The batches of an epoch. Everything random follows from the seed and the batch's place in the run."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Protocol

import numpy as np
import torch
from numpy.typing import NDArray
from torch.utils.data import DataLoader, Dataset

from lipread.arrays import Integers
from lipread.training.batch import Batch, Example, collate
from lipread.training.sampling import fill_budget


class Examples(Protocol):
    """A source of training examples."""

    @property
    def frames(self) -> Integers:
        """About how long each example will be."""

    def example(self, index: int, rng: np.random.Generator) -> Example: ...


class Mixture:
    """Datasets end to end. `shares` are their parts of all draws, which by default follow their sizes."""

    def __init__(
        self,
        parts: Sequence[Examples],
        weights: Sequence[NDArray[np.float64]],
        shares: Sequence[float] = (),
    ) -> None:
        self.parts = parts
        self.starts = np.cumsum([0, *map(len, weights)])
        self.frames: Integers = np.concatenate([part.frames for part in parts])
        totals = shares or [int(np.count_nonzero(each)) for each in weights]
        self.weights = np.concatenate(
            [each * total / (each.sum() or 1) for each, total in zip(weights, totals, strict=True)]
        )

    def example(self, index: int, rng: np.random.Generator) -> Example:
        part = int(np.searchsorted(self.starts, index, side="right")) - 1
        return self.parts[part].example(index - int(self.starts[part]), rng)


class BatchPlan(NamedTuple):
    """The clips of one batch, and the seed of their augmentation."""

    indices: Integers
    seed: tuple[int, ...]
    # The batch comes in pieces of at most this many frames.
    pass_frames: int | None = None


class _Batches(Dataset[list[Batch]]):
    def __init__(self, source: Examples, jobs: Sequence[BatchPlan]) -> None:
        self.source, self.jobs = source, jobs

    def __len__(self) -> int:
        return len(self.jobs)

    def __getitem__(self, number: int) -> list[Batch]:
        indices, seed, budget = self.jobs[number]
        rng = np.random.default_rng(seed)
        examples = [self.source.example(index, rng) for index in indices.tolist()]
        if budget is None:
            return [collate(examples)]
        pieces = fill_budget(np.arange(len(examples)), np.array([each.frames for each in examples]), budget)
        return [collate([examples[place] for place in piece]) for piece in pieces]


def load_batches(
    source: Examples, jobs: Sequence[BatchPlan], workers: int, device: torch.device
) -> Iterator[list[Batch]]:
    """Each job's batch, in pieces, as the workers finish them."""
    return iter(
        DataLoader(
            _Batches(source, jobs),
            batch_size=None,
            collate_fn=list,
            num_workers=min(workers, len(jobs)),
            pin_memory=device.type == "cuda",
        )
    )
