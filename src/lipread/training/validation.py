"""Scoring a model on held-out clips while it trains."""

from itertools import chain

import numpy as np
import torch
from lightning.fabric import Fabric
from torch import Tensor

from lipread.errors import LipreadError
from lipread.models.speech_model import SpeechModel
from lipread.search.constrained import GrammarSearch
from lipread.search.grammar import Grammar
from lipread.search.greedy import greedy_search
from lipread.text.scoring import score
from lipread.training.batch import Batch
from lipread.training.batches import Job, load_batches
from lipread.training.dataset import ClipDataset
from lipread.training.objective import ObjectiveSettings, clip_losses, embed
from lipread.training.sampling import fill_budget


class Validation:
    """`name` is a split, with `:video` or `:audio` after it if just that stream is to be read."""

    def __init__(self, name: str, dataset: ClipDataset, grammar: str | None, limit: int | None) -> None:
        self.name, self.dataset = name, dataset
        self.stream = name.partition(":")[2]
        self.classifies = dataset.tokenizer.kind == "classes"
        self.error_name = f"{name} {'error' if self.classifies else 'WER'}"
        self.search = GrammarSearch(Grammar.parse(grammar), dataset.tokenizer) if grammar else None
        streams = [stream for stream in dataset.streams if self.stream in ("", stream)]
        if not streams:
            raise LipreadError(
                f"data.validation: {name}: the model reads only {' and '.join(dataset.streams)}"
            )
        readable = np.flatnonzero([any(getattr(c, f"has_{s}") for s in streams) for c in dataset.clips])
        if not len(readable):
            raise LipreadError(f"data.validation: no clip of {name} has {' or '.join(streams)}")
        chosen = np.random.default_rng(0).permutation(readable)[:limit]
        self.indices = chosen[np.argsort(dataset.frames[chosen], kind="stable")]

    @torch.no_grad()
    def run(self, model: SpeechModel, fabric: Fabric, budget: int, workers: int) -> dict[str, float]:
        """Loss and error over the whole split, of which each process reads a part."""
        ours = self.indices[fabric.global_rank :: fabric.world_size]
        jobs = [
            Job(batch, (int(batch[0]),), budget) for batch in fill_budget(ours, self.dataset.frames, budget)
        ]
        totals = torch.zeros(3, dtype=torch.float64)
        model.eval()
        for batch in chain.from_iterable(load_batches(self.dataset, jobs, workers, fabric.device)):
            totals += self._totals(model, fabric.to_device(batch))
        loss, wrong, count = torch.as_tensor(fabric.all_reduce(totals, reduce_op="sum")).tolist()
        return {f"{self.name} loss": loss / len(self.indices), self.error_name: wrong / max(count, 1)}

    def _totals(self, model: SpeechModel, batch: Batch) -> Tensor:
        video = None if self.stream == "audio" else batch.video
        audio = None if self.stream == "video" else batch.audio
        seen, heard = embed(model, video, audio, batch.lengths)
        frames = model.output_lengths(batch.lengths)
        logits = model.head(model.combine(seen, heard, batch.lengths, batch.boundaries), frames)
        loss = float(clip_losses(logits, frames, batch, ObjectiveSettings()).sum())
        if self.classifies:
            return torch.tensor([loss, int((logits.argmax(-1) != batch.tokens[:, 0]).sum()), len(logits)])
        rows = zip(logits.log_softmax(-1).cpu(), frames.tolist(), strict=True)
        words = score(batch.texts, [self._read(row[:length]) for row, length in rows]).words
        return torch.tensor([loss, int(words.edits.sum()), int(words.lengths.sum())])

    def _read(self, log_probs: Tensor) -> str:
        if self.search:
            return self.search.search(log_probs.numpy()).text
        return self.dataset.tokenizer.decode(greedy_search(log_probs.numpy()))
