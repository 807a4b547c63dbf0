"""Teaching a model to read clips."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from lightning.fabric import Fabric
from numpy.random import Generator
from numpy.typing import NDArray
from torch import Tensor

from lipread.arrays import Integers
from lipread.corpora.prepared import Clip, PreparedData
from lipread.errors import LipreadError
from lipread.evaluation.samples import require_prepared_for
from lipread.search.constrained import GrammarSearch
from lipread.search.grammar import Grammar
from lipread.text.tokens import Tokenizer
from lipread.training.batch import Batch
from lipread.training.corpus_shares import Corpora
from lipread.training.data_checks import usable_clips
from lipread.training.dataset import ClipDataset
from lipread.training.feature_cache import FeatureCache
from lipread.training.initialisation import Start, find_part
from lipread.training.landmark_data import LandmarkDataset, LandmarkedVideoDataset, check_landmarks
from lipread.training.loader import Mixture
from lipread.training.machine import working_precision
from lipread.training.objective import batch_loss
from lipread.training.recipe import Recipe, Stage
from lipread.training.task import StageData
from lipread.training.validation import SpeechValidation
from lipread.training.vocabulary import KnownWordsTokenizer

# Where the validation split has no word times, one clip in so many validates the curriculum.
HOLD_OUT_EVERY = 100


class SpeechTask:
    """A speech model, its loss, and the clips that each stage learns from and is validated on."""

    def __init__(self, recipe: Recipe, start: Start, data: Corpora, fabric: Fabric, cache: Path) -> None:
        self.recipe, self.data, self.fabric, self.cache = recipe, data, fabric, cache
        self.model, self.info = start.model, start.info
        self.tokenizer = Tokenizer(self.info.token_kind, self.info.tokens)
        grammar = Grammar.parse(self.info.grammar) if self.info.grammar else None
        hold, cost = self.info.search.hold, self.info.search.sentence_cost
        self._search = GrammarSearch(grammar, self.tokenizer, hold, cost) if grammar else None
        require_prepared_for(self.info, data)
        self._usable: dict[tuple[PreparedData, str], NDArray[np.bool_]] = {}
        self.left_out: list[tuple[str, str]] = []
        predicts_sound = any(stage.objective.sound_loss for stage in recipe.plan)
        for stage in recipe.plan:
            corpora, split = data.drawn_in(stage).corpora, stage.data.train
            check_landmarks(corpora, stage, self.model)
            for each in (each for each in corpora if (each, split) not in self._usable):
                self._usable[each, split], faults = usable_clips(
                    each, split, self.tokenizer, self.info, predicts_sound=predicts_sound
                )
                self.left_out += faults
            self._checks(stage)

    def loss(self, stage: Stage, batch: Batch, rng: Generator) -> Tensor:
        return batch_loss(self.model, batch, stage.objective, rng)

    def stage_data(self, stage: Stage) -> StageData:
        (corpora, shares), split = self.data.drawn_in(stage), stage.data.train
        parts = [
            self._dataset(each, f"{split}:{stage.reads or ''}", stage, training=True) for each in corpora
        ]
        weights = [
            part.weights * self._usable[each, split] * _have(part.clips, part.streams)
            for part, each in zip(parts, corpora, strict=True)
        ]
        # An excerpt is not a sentence of the grammar.
        search, limit = None if stage.words else self._search, stage.data.validation_clips
        validations = []
        for name, source, among in self._checks(stage):
            if name == "held-out":
                weights[0][among] = 0
            dataset = self._dataset(corpora[0], source, stage, training=False)
            validations.append(SpeechValidation(name, dataset, among, limit, self.model, search))
        if not any(each.any() for each in weights):
            raise LipreadError(f"stage {stage.name}: no clip of {split} has {stage.reads}")
        return StageData(Mixture(parts, weights, shares), validations)

    def _checks(self, stage: Stage) -> list[tuple[str, str, Integers]]:
        """The name, the source and the clips of each of a stage's validations."""
        data, sources = self.data.drawn_in(stage).corpora[0], stage.data.validation
        chooser = sources[0].partition(":")[0]
        if stage.words:
            split = stage.data.train
            timed = np.flatnonzero(self._usable[data, split] & [bool(c.words) for c in data.split(split)])
            if len(timed) < 2 or self.tokenizer.kind == "classes":
                raise LipreadError(
                    f"{data.path}: a curriculum needs word times in {split}; set curriculum.words=[]"
                )
            if not any(clip.words for clip in data.split(chooser)):
                return [("held-out", split, timed[::HOLD_OUT_EVERY])]
        sources = (f"{chooser}:{stage.reads}",) if stage.reads else sources
        return [(source, source, self._find_readable(data, source)) for source in sources]

    def _split_and_streams(self, source: str) -> tuple[str, list[str]]:
        """`val:video` is the picture of the split `val`."""
        split, _, only = source.partition(":")
        streams: list[str] = [stream for stream in self.info.streams if only in ("", stream)]
        if not streams or (only and self.model.architecture.needs_both):
            raise LipreadError(
                f"data.validation: {source}: the model reads {' and '.join(self.info.streams)}"
            )
        return split, streams

    def _find_readable(self, data: PreparedData, source: str) -> Integers:
        split, streams = self._split_and_streams(source)
        readable = np.flatnonzero(_have(data.split(split), streams))
        if not len(readable):
            raise LipreadError(f"data.validation: no clip of {split} has {' or '.join(streams)}")
        return readable

    def _dataset(self, data: PreparedData, source: str, stage: Stage, *, training: bool) -> ClipDataset:
        (split, streams), video = self._split_and_streams(source), self.model.architecture.video
        view = video.view if video and "video" in streams else None
        features, copies = None, stage.data.cached_copies
        if copies and view:
            folder = self._cache_of(stage) / f"{self.data.index(data)}-{split}"
            features = FeatureCache(folder, data.split(split).frames, copies if training else 1)
        kind: Callable[..., ClipDataset] = ClipDataset
        landmarks = [each for each in self.data.drawn_in(stage).corpora if each.info.landmarks]
        if data.info.landmarks:
            kind = partial(LandmarkDataset, self.info.crop)
        elif landmarks and training:
            kind = partial(LandmarkedVideoDataset, landmarks)
        dataset = kind(
            data,
            split,
            self.tokenizer if training else KnownWordsTokenizer(self.info.token_kind, self.info.tokens),
            view,
            audio="audio" in streams,
            augment=stage.augment if training else None,
            words=stage.words,
            features=features,
            predict_sound=bool(training and view and stage.objective.sound_loss),
        )
        if features:
            precision = working_precision(self.recipe.machine, self.fabric.device)
            features.fill(dataset.whole_view, find_part(self.model, "video.trunk"), self.fabric, precision)
        return dataset

    def _cache_of(self, stage: Stage) -> Path:
        """Each stage that loads a trunk begins a new cache, which later stages share."""
        plan = self.recipe.plan
        loads = [
            number
            for number, each in enumerate(plan[: [each.name for each in plan].index(stage.name) + 1])
            if any(part == "video" or part.startswith("video.trunk") for part in each.init)
        ]
        return self.cache / f"stage-{loads[-1]}" if loads else self.cache


def _have(clips: Iterable[Clip], streams: Sequence[str]) -> list[bool]:
    """Whether each clip has any of these streams."""
    return [any(getattr(clip, f"has_{stream}") for stream in streams) for clip in clips]
