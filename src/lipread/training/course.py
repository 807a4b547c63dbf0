"""The data of a run: its tokens, and what each stage trains and validates on."""

import hashlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from lipread.corpora.prepared import PreparedData
from lipread.errors import LipreadError
from lipread.models.architecture import Architecture
from lipread.text.normalise import normalise
from lipread.text.tokens import Tokenizer
from lipread.training.augment.excerpt import UNKNOWN
from lipread.training.augment.settings import AugmentSettings
from lipread.training.batches import Mixture
from lipread.training.dataset import ClipDataset
from lipread.training.features import FeatureCache
from lipread.training.recipe import Recipe, Stage
from lipread.training.screening import usable_clips
from lipread.training.validation import Validation


class Lesson(NamedTuple):
    training: Mixture
    validations: list[Validation]


def training_splits(recipe: Recipe) -> list[str]:
    return list(dict.fromkeys(stage.split for stage in recipe.stages))


def training_texts(recipe: Recipe, data: Sequence[PreparedData]) -> Iterator[str]:
    return (clip.text for each in data for name in training_splits(recipe) for clip in each.split(name))


def digest(recipe: Recipe, data: Sequence[PreparedData]) -> str:
    summary = hashlib.sha256()
    for text in training_texts(recipe, data):
        summary.update(f"{text}\n".encode())
    return summary.hexdigest()


def choose_tokens(recipe: Recipe, data: Sequence[PreparedData], known: Tokenizer | None) -> Tokenizer:
    """Known tokens are kept if they can spell the data, unless the recipe asks for another kind."""
    if recipe.model and recipe.model.head.kind == "classes":
        if not data[0].info.classes:
            raise LipreadError(f"{data[0].path}: holds sentences, and recipe {recipe.name} is a classifier")
        return Tokenizer("classes", data[0].info.classes)
    wanted = recipe.tokens
    if known and known.kind != "classes" and (wanted.kind or known.kind) == known.kind:
        words = {word for text in training_texts(recipe, data) for word in normalise(text).split()}
        if all(known_word(known, word) for word in words):
            return known
    found = Tokenizer.from_texts(wanted.kind or "characters", training_texts(recipe, data), wanted.size)
    return Tokenizer(found.kind, [*found.tokens, UNKNOWN]) if recipe.augment.reverse else found


def known_word(tokenizer: Tokenizer, word: str) -> bool:
    try:
        tokenizer.encode(word)
    except LipreadError:
        return False
    return True


class Course:
    """The first set of data is the one that is validated on."""

    def __init__(
        self,
        recipe: Recipe,
        architecture: Architecture,
        data: Sequence[PreparedData],
        tokenizer: Tokenizer,
        cache: Path,
    ) -> None:
        self.recipe, self.architecture, self.data, self.tokenizer = recipe, architecture, data, tokenizer
        self.cache, shares = cache, recipe.data.shares
        if shares and (len(shares) != len(data) - 1 or sum(shares) >= 1):
            raise LipreadError("data.shares: give one share for each --data after the first, under 1 in all")
        self.usable, self.faults = {}, []
        for split in training_splits(recipe):
            screened = [usable_clips(each, split, tokenizer, architecture.streams) for each in data]
            self.usable[split] = [mask for mask, _ in screened]
            self.faults += [fault for _, faults in screened for fault in faults]
        if recipe.curriculum.words and not any(clip.words for clip in data[0].split(recipe.stages[0].split)):
            raise LipreadError(f"{data[0].path}: a curriculum needs word times; set curriculum.words=[]")
        self._main = self._lesson(recipe.stages[-1])

    def lesson(self, stage: Stage) -> Lesson:
        return self._lesson(stage) if stage.words else self._main

    def _lesson(self, stage: Stage) -> Lesson:
        settings, first = self.recipe.data, self.data[0]
        parts = [self._dataset(each, stage.split, self.recipe.augment, stage.words) for each in self.data]
        weights = [part.weights * mask for part, mask in zip(parts, self.usable[stage.split], strict=True)]
        # An excerpt is not a sentence of the grammar.
        grammar = None if stage.words or self.tokenizer.kind == "classes" else first.info.grammar
        validations = [
            Validation(
                name,
                self._dataset(first, name.partition(":")[0], None, stage.words),
                grammar,
                settings.validation_clips,
            )
            for name in settings.validation
        ]
        return Lesson(Mixture(parts, weights, settings.shares), validations)

    def _dataset(
        self, data: PreparedData, split: str, augment: AugmentSettings | None, words: int | None
    ) -> ClipDataset:
        video, audio = self.architecture.video, self.architecture.audio is not None
        view = video.view if video else None
        features = None
        if copies := self.recipe.data.cached_copies:
            folder = self.cache / f"{self.data.index(data)}-{split}"
            features = FeatureCache(folder, data.split(split).frames, copies if augment else 1)
        return ClipDataset(
            data, split, self.tokenizer, view, audio=audio, augment=augment, words=words, features=features
        )
