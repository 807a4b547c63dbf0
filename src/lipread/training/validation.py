"""Scoring a model on held-out clips while it trains."""

from collections.abc import Iterator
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

READINGS_SHOWN = 3
SHOWN_CHARACTERS = 60


class Validation:
    """The base of the ways to score a model while it trains.

    Each measure is a ratio of two sums over the clips. Checkpoints are chosen by the last, and then by
    the first.
    """

    measures: tuple[str, ...] = ("loss",)

    def __init__(self, name: str, examples: Examples, among: Integers, limit: int | None) -> None:
        self.examples = examples
        self.columns = [f"{name} {measure}" for measure in self.measures]
        self.criteria = [self.columns[-1], self.columns[0]]
        self.chosen = np.random.default_rng(0).permutation(among)[:limit]
        self.indices = self.chosen[np.argsort(examples.frames[self.chosen], kind="stable")]

    @torch.no_grad()
    def run(self, fabric: Fabric, budget: int, workers: int) -> dict[str, float]:
        """Each process reads a part, and all get the whole result."""
        ours = self.indices[fabric.global_rank :: fabric.world_size]
        totals = torch.zeros(len(self.measures), 2)
        for batch in self._batches(ours, fabric, budget, workers):
            totals += torch.tensor(self.sums(batch))
        amounts, counts = torch.as_tensor(fabric.all_reduce(totals, reduce_op="sum")).double().T
        return dict(zip(self.columns, (amounts / counts.clamp(min=1)).tolist(), strict=True))

    def sums(self, batch: Batch) -> list[tuple[float, int]]:
        raise NotImplementedError

    def readings(self, fabric: Fabric, budget: int) -> list[str]:
        """What the model now makes of a few clips, which are the same every time, as lines for the log."""
        return []

    def _batches(self, indices: Integers, fabric: Fabric, budget: int, workers: int) -> Iterator[Batch]:
        runs = fill_budget(indices, self.examples.frames, budget)
        jobs = [BatchPlan(run, (int(run[0]),), budget) for run in runs]
        for batch in chain.from_iterable(load_batches(self.examples, jobs, workers, fabric.device)):
            yield fabric.to_device(batch)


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
        self.measures = ("loss", "error") if self.tokenizer.kind == "classes" else ("loss", "CER", "WER")
        super().__init__(name, dataset, among, limit)

    def sums(self, batch: Batch) -> list[tuple[float, int]]:
        logits, frames = self._run(batch)
        loss = float(clip_losses(logits, frames, batch, ObjectiveSettings()).sum()), len(logits)
        if self.tokenizer.kind == "classes":
            return [loss, (int((logits.argmax(-1) != batch.tokens[:, 0]).sum()), len(logits))]
        scored = score(batch.texts, self._texts(logits, frames))
        errors = (scored.characters, scored.words)
        return [loss, *((int(each.edits.sum()), int(each.lengths.sum())) for each in errors)]

    @torch.no_grad()
    def readings(self, fabric: Fabric, budget: int) -> list[str]:
        return [
            f'  "{_brief(said)}" was read as "{_brief(read)}"'
            for batch in self._batches(self.chosen[:READINGS_SHOWN], fabric, budget, 0)
            for said, read in zip(batch.texts, self._texts(*self._run(batch)), strict=True)
        ]

    def _run(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """The logits, and how many frames of them each clip has."""
        model, frames = self.model, self.model.output_lengths(batch.lengths)
        (seen, *_), heard, _ = embed(model, batch, ObjectiveSettings())
        return model.head(model.combine(seen, heard, batch.lengths, batch.boundaries), frames), frames

    def _texts(self, logits: Tensor, frames: Tensor) -> list[str]:
        if self.tokenizer.kind == "classes":
            return [self.tokenizer.tokens[best] for best in logits.argmax(-1).tolist()]
        rows = zip(logits.log_softmax(-1).cpu(), frames.tolist(), strict=True)
        return [self._read(row[:length]) for row, length in rows]

    def _read(self, log_probs: Tensor) -> str:
        if self.search:
            return self.search.search(log_probs.numpy(), insist=True).text
        return self.tokenizer.decode(greedy_search(log_probs.numpy()))


def _brief(text: str) -> str:
    return text if len(text) <= SHOWN_CHARACTERS else f"{text[: SHOWN_CHARACTERS - 3]}..."
