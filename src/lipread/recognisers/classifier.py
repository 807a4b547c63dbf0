"""A model that chooses one class for a whole utterance."""

from dataclasses import replace

import numpy as np

from lipread.activity.endpointing import ISOLATED_PHRASES, PhraseEndpointer
from lipread.errors import LipreadError
from lipread.recognisers.confidence_features import weigh_words
from lipread.recognisers.model import ModelRecogniser, Sentence
from lipread.runtime.network import Outputs
from lipread.search.grammar import Grammar
from lipread.search.hypothesis import WordSpan
from lipread.search.settings import GapCosts
from lipread.text.segments import Candidate, Segment, Streams

CANDIDATES = 5


class ClassifierRecogniser(ModelRecogniser):
    """Answers each utterance with one of a model's classes."""

    endpointing = PhraseEndpointer, ISOLATED_PHRASES
    search_name = "classes"

    @property
    def sentences(self) -> Grammar:
        return Grammar.one_of(self.info.tokens)

    def _prepare_search(self) -> None:
        if self.options.grammar or self.options.lm:
            raise LipreadError(f"{self.info.name} is a classifier, so it takes no grammar or language model")

    def search(self, outputs: Outputs, frames: int, speaking: bool, gaps: GapCosts) -> list[Sentence]:
        best = int(outputs.log_probs.argmax())
        probability = min(1.0, float(np.exp(outputs.log_probs[best])))
        words = [WordSpan(self.info.tokens[best], 0, frames, probability, probability)]
        return [Sentence(words, weigh_words(words))]

    def _read_outputs(self, outputs: Outputs, streams: Streams, frames: int, speaking: bool) -> list[Segment]:
        [segment] = super()._read_outputs(outputs, streams, frames, speaking)
        scores = np.exp(outputs.log_probs)
        ranked = np.argsort(-scores)[:CANDIDATES]
        candidates = tuple(Candidate(self.info.tokens[at], float(scores[at])) for at in ranked)
        return [replace(segment, candidates=candidates)]
