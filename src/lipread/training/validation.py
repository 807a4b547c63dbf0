"""Scoring a model on held-out clips while it trains."""

from itertools import chain

import numpy as np
import torch
from lightning.fabric import Fabric
from torch import Tensor

from lipread.arrays import Integers
from lipread.models.speech_model import SpeechModel
from lipread.search.constrained import GrammarSearch
from lipread.search.greedy import greedy_search
from lipread.text.scoring import score
from lipread.training.batch import Batch
from lipread.training.dataset import ClipDataset
from lipread.training.loader import BatchPlan, Examples, load_batches
from lipread.training.objective import ObjectiveSettings, clip_losses, embed
from lipread.training.sampling import fill_budget


class Validation:
    """The base of the ways to score a model while it trains.

    Each measure is a ratio of two sums over the clips. Checkpoints are chosen by the last.
    """

    measures: tuple[str, ...] = ("loss",)

    def __init__(self, name: str, examples: Examples, among: Integers, limit: int | None) -> None:
        self.examples = examples
        self.columns = [f"{name} {measure}" for measure in self.measures]
        chosen = np.random.default_rng(0).permutation(among)[:limit]
        self.indices = chosen[np.argsort(examples.frames[chosen], kind="stable")]

    @torch.no_grad()
    def run(self, fabric: Fabric, budget: int, workers: int) -> dict[str, float]:
        """Each process reads a part, and all get the whole result."""
        ours = self.indices[fabric.global_rank :: fabric.world_size]
        jobs = [
            BatchPlan(run, (int(run[0]),), budget) for run in fill_budget(ours, self.examples.frames, budget)
        ]
        totals = torch.zeros(len(self.measures), 2)
        for batch in chain.from_iterable(load_batches(self.examples, jobs, workers, fabric.device)):
            totals += torch.tensor(self.sums(fabric.to_device(batch)))
        amounts, counts = torch.as_tensor(fabric.all_reduce(totals, reduce_op="sum")).double().T
        return dict(zip(self.columns, (amounts / counts.clamp(min=1)).tolist(), strict=True))

    def sums(self, batch: Batch) -> list[tuple[float, int]]:
        raise NotImplementedError


class SpeechValidation(Validation):
    """Scores a speech model on held-out clips.

    Reads the streams that the dataset has: greedily, unless there is a search under a grammar.
    """

    def __init__(
        self,
        name: str,
        dataset: ClipDataset,
        among: Integers,
        limit: int | None,
        model: SpeechModel,
        search: GrammarSearch | None,
    ) -> None:
        self.model, self.tokenizer, self.search = model, dataset.tokenizer, search
        self.measures = ("loss", "error" if self.tokenizer.kind == "classes" else "WER")
        super().__init__(name, dataset, among, limit)

    def sums(self, batch: Batch) -> list[tuple[float, int]]:
        model, frames = self.model, self.model.output_lengths(batch.lengths)
        (seen, *_), heard, _ = embed(model, batch, ObjectiveSettings())
        logits = model.head(model.combine(seen, heard, batch.lengths, batch.boundaries), frames)
        loss = float(clip_losses(logits, frames, batch, ObjectiveSettings()).sum()), len(logits)
        if self.tokenizer.kind == "classes":
            return [loss, (int((logits.argmax(-1) != batch.tokens[:, 0]).sum()), len(logits))]
        rows = zip(logits.log_softmax(-1).cpu(), frames.tolist(), strict=True)
        words = score(batch.texts, [self._read(row[:length]) for row, length in rows]).words
        return [loss, (int(words.edits.sum()), int(words.lengths.sum()))]

    def _read(self, log_probs: Tensor) -> str:
        if self.search:
            return self.search.search(log_probs.numpy(), insist=True).text
        return self.tokenizer.decode(greedy_search(log_probs.numpy()))
