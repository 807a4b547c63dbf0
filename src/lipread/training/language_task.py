"""Teaching a language model the transcripts of prepared data."""

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from lipread.arrays import Integers
from lipread.corpora.prepared import PreparedData
from lipread.models.language import LanguageSettings, Lstm, language_loss
from lipread.models.layers.attention_decoder import Decoder
from lipread.runtime.neural_lm import LanguageInfo
from lipread.text.tokens import Tokenizer
from lipread.training.batch import UNTIMED, Batch, Example
from lipread.training.corpus_shares import Corpora
from lipread.training.loader import Mixture
from lipread.training.recipe import Recipe, Stage
from lipread.training.task import StageData
from lipread.training.validation import Validation
from lipread.training.vocabulary import KnownWordsTokenizer, choose_tokens


class Sentences:
    """A split's text. The frame budget counts its characters."""

    def __init__(self, data: PreparedData, split: str, tokenizer: Tokenizer) -> None:
        self.clips, self.tokenizer = data.split(split), tokenizer
        self.frames: Integers = np.array([len(clip.text) + 1 for clip in self.clips])

    def example(self, index: int, rng: Generator) -> Example:
        text, frames = self.clips[index].text, int(self.frames[index])
        tokens = torch.tensor(self.tokenizer.encode(text), dtype=torch.int64)
        untimed, nowhere = torch.full((frames,), UNTIMED), torch.zeros(frames)
        return Example(frames, None, None, text, tokens, untimed, nowhere, sees=False, hears=False)


class LanguageValidation(Validation):
    """Scores a language model on held-out text."""

    def __init__(self, name: str, sentences: Sentences, limit: int | None, model: Lstm | Decoder) -> None:
        super().__init__(name, sentences, np.arange(len(sentences.frames)), limit)
        self.model = model

    def sums(self, batch: Batch) -> list[tuple[float, int]]:
        predicted = int((batch.token_lengths + 1).sum())
        return [(float(language_loss(self.model, batch.tokens, batch.token_lengths)) * predicted, predicted)]


class LanguageTask:
    """A language model, its loss and its text."""

    left_out = ()

    def __init__(self, recipe: Recipe, settings: LanguageSettings, data: Corpora) -> None:
        self.recipe, self.data = recipe, data
        self.tokenizer = choose_tokens(recipe, data)
        self.model = settings.build(len(self.tokenizer))
        self.info = LanguageInfo(
            name=recipe.name,
            token_kind=recipe.tokens.kind or "characters",
            tokens=self.tokenizer.tokens,
            licence=recipe.licence,
        )
        known_words, limit = (
            KnownWordsTokenizer(self.tokenizer.kind, self.tokenizer.tokens),
            recipe.data.validation_clips,
        )
        self.validations = [
            LanguageValidation(name, Sentences(data[0], name, known_words), limit, self.model)
            for name in recipe.data.validation
        ]

    def loss(self, stage: Stage, batch: Batch, rng: Generator) -> Tensor:
        return language_loss(self.model, batch.tokens, batch.token_lengths)

    def stage_data(self, stage: Stage) -> StageData:
        corpora, shares = self.data.drawn_in(stage)
        parts = [Sentences(each, stage.data.train, self.tokenizer) for each in corpora]
        weights = [np.ones(len(part.frames)) for part in parts]
        return StageData(Mixture(parts, weights, shares), self.validations)
