"""Teaching a model to read clips."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from lightning.fabric import Fabric
from numpy.random import Generator
from torch import Tensor

from lipread.arrays import Integers
from lipread.corpora.prepared import PreparedData
from lipread.errors import LipreadError
from lipread.search.constrained import GrammarSearch
from lipread.search.grammar import Grammar
from lipread.text.tokens import Tokenizer
from lipread.training.augment.settings import AugmentSettings
from lipread.training.batch import Batch
from lipread.training.data_checks import check_crop, usable_clips
from lipread.training.dataset import ClipDataset
from lipread.training.feature_cache import FeatureCache
from lipread.training.initialisation import Trained, find_part
from lipread.training.landmark_data import find_landmarks
from lipread.training.loader import Mixture
from lipread.training.machine import working_precision
from lipread.training.objective import batch_loss
from lipread.training.recipe import Recipe, Stage
from lipread.training.task import StageData
from lipread.training.validation import SpeechValidation
from lipread.training.vocabulary import Forgiving

# Where the validation split has no word times, one clip in so many validates the curriculum.
HOLD_OUT_EVERY = 100


class SpeechTask:
    """The first set of data is the one that is validated on."""

    def __init__(
        self, recipe: Recipe, start: Trained, data: Sequence[PreparedData], fabric: Fabric, cache: Path
    ) -> None:
        self.recipe, self.data, self.fabric, self.cache = recipe, data, fabric, cache
        self.model, self.info = start
        self.tokenizer = Tokenizer(self.info.token_kind, self.info.tokens)
        grammar = Grammar.parse(self.info.grammar) if self.info.grammar else None
        hold, cost = self.info.search.hold, self.info.search.sentence_cost
        self._search = GrammarSearch(grammar, self.tokenizer, hold, cost) if grammar else None
        self._usable, self.left_out = {}, list[tuple[str, str]]()
        for each in data:
            check_crop(each, self.info, self.model.architecture)
        self._landmarks = find_landmarks(data, recipe, self.model)
        for split in recipe.training_splits:
            screened = [usable_clips(each, split, self.tokenizer, self.info) for each in data]
            self._usable[split] = [mask for mask, _ in screened]
            self.left_out += [fault for _, faults in screened for fault in faults]
        self._readable = {name: self._find_readable(name) for name in recipe.data.validation}
        self._held_out = self._hold_out(recipe.stages[0].split) if recipe.curriculum.words else None

    def loss(self, batch: Batch, rng: Generator) -> Tensor:
        return batch_loss(self.model, batch, self.recipe.objective, rng)

    def stage_data(self, stage: Stage) -> StageData:
        settings = self.recipe.data
        source = f"{stage.split}:{stage.only or ''}"
        parts = [self._dataset(each, source, stage.words, stage.augment) for each in self.data]
        weights = [part.weights * mask for part, mask in zip(parts, self._usable[stage.split], strict=True)]
        checks = [(name, name, among) for name, among in self._readable.items()]
        if stage.only:
            source = f"{settings.validation[0].partition(':')[0]}:{stage.only}"
            checks = [(source, source, self._find_readable(source))]
        if stage.words and self._held_out is not None:
            weights[0][self._held_out] = 0
            checks = [("held-out", stage.split, self._held_out)]
        # An excerpt is not a sentence of the grammar.
        search = None if stage.words else self._search
        validations = []
        for name, source, among in checks:
            dataset = self._dataset(self.data[0], source, stage.words)
            validations.append(
                SpeechValidation(name, dataset, among, settings.validation_clips, self.model, search)
            )
        return StageData(Mixture(parts, weights, settings.shares), validations)

    def _split_and_streams(self, source: str) -> tuple[str, list[str]]:
        """`val:video` is the picture of the split `val`."""
        split, _, only = source.partition(":")
        streams: list[str] = [stream for stream in self.info.streams if only in ("", stream)]
        if not streams or (only and self.model.architecture.needs_both):
            raise LipreadError(
                f"data.validation: {source}: the model reads {' and '.join(self.info.streams)}"
            )
        return split, streams

    def _find_readable(self, source: str) -> Integers:
        split, streams = self._split_and_streams(source)
        clips = self.data[0].split(split)
        readable = np.flatnonzero(
            [any(getattr(clip, f"has_{stream}") for stream in streams) for clip in clips]
        )
        if not len(readable):
            raise LipreadError(f"data.validation: no clip of {split} has {' or '.join(streams)}")
        return readable

    def _hold_out(self, split: str) -> Integers | None:
        first = self.data[0]
        timed = np.flatnonzero(self._usable[split][0] & [bool(clip.words) for clip in first.split(split)])
        if len(timed) < 2 or self.tokenizer.kind == "classes":
            raise LipreadError(
                f"{first.path}: a curriculum needs word times in {split}; set curriculum.words=[]"
            )
        chooser, _ = self._split_and_streams(self.recipe.data.validation[0])
        return None if any(clip.words for clip in first.split(chooser)) else timed[::HOLD_OUT_EVERY]

    def _dataset(
        self, data: PreparedData, source: str, words: int | None, augment: AugmentSettings | None = None
    ) -> ClipDataset:
        """Without `augment`, it is for validation."""
        training = augment is not None
        (split, streams), video = self._split_and_streams(source), self.model.architecture.video
        view = video.view if video and "video" in streams else None
        features, copies = None, self.recipe.data.cached_copies
        if copies and view:
            folder = self.cache / f"{self.data.index(data)}-{split}"
            features = FeatureCache(folder, data.split(split).frames, copies if training else 1)
        dataset = ClipDataset(
            data,
            split,
            self.tokenizer if training else Forgiving(self.info.token_kind, self.info.tokens),
            view,
            audio="audio" in streams,
            augment=augment,
            words=words,
            features=features,
            landmarks=self._landmarks if view else None,
            crop=self.info.crop,
        )
        if features:
            precision = working_precision(self.recipe.machine, self.fabric.device)
            features.fill(dataset.whole_view, find_part(self.model, "video.trunk"), self.fabric, precision)
        return dataset
