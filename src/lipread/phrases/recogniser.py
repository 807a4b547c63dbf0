"""Which phrase a take is, if any."""

import math
import os
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from lipread.activity.endpointing import ISOLATED_PHRASES, PhraseEndpointer
from lipread.arrays import Floats
from lipread.errors import LipreadError
from lipread.phrases.book import PhraseBook
from lipread.phrases.features import hog_features
from lipread.phrases.templates import TemplateOptions, Templates
from lipread.recognisers.protocol import RecogniserSpec, State, Utterance
from lipread.search.grammar import Grammar
from lipread.text.segments import Candidate, Segment


@dataclass(frozen=True)
class MatchOptions:
    """When a phrase is accepted. Its evidence is its similarity, less what other speech would have."""

    templates: TemplateOptions = TemplateOptions()
    candidates: int = 3
    min_confidence: float = 0.5
    # Cohort normalisation: these shares of the next best phrases' similarities are subtracted.
    cohort_weights: tuple[float, ...] = (0.2, 0.1, 0.05, 0.05)
    # The similarity of the cohort's members that a small book lacks.
    missing_similarity: float = 0.05
    # This share of the likeness among the phrase's own takes is subtracted, so a steady phrase asks for more.
    consistency_weight: float = 0.2
    # That likeness where there is one take. Each further take outweighs it more.
    prior_consistency: float = 0.5
    # What is left is divided by this power of the unordered similarity, which falls with a poor picture.
    unordered_power: float = 0.5
    # The evidence at which the confidence is one half, and how much more makes it about three quarters.
    evidence_threshold: float = 0.265
    evidence_scale: float = 0.035
    # A lead of this much over the second phrase keeps three quarters of the confidence, and a tie keeps none.
    margin_scale: float = 0.03
    # Lookalikes are sought among this many phrases, at this confidence: a needless warning costs little.
    lookalike_neighbours: int = 8
    lookalike_confidence: float = 0.4


def spec_of(book: PhraseBook) -> RecogniserSpec:
    """What a book's recogniser asks of the pipeline."""
    advice = "none of these phrases; if you meant one, give it another take (lipread phrases add)"
    return RecogniserSpec(
        "a phrase book",
        ("video",),
        ISOLATED_PHRASES,
        advice,
        False,
        book.crop,
        book.frame_rate,
        "the phrases that you have recorded",
        endpointer=PhraseEndpointer,
        sentences=Grammar.one_of(book.phrases) if book.phrases else None,
    )


class PhraseRecogniser:
    """Says which phrase of a book was mouthed. Later changes to the book do not reach it."""

    def __init__(self, book: PhraseBook, options: MatchOptions = MatchOptions()) -> None:
        if not book.phrases:
            raise LipreadError("the phrase book is empty; add a phrase first")
        self.spec, self._options = spec_of(book), options
        # A take that is there twice would make its phrase seem steadier than it is.
        self._takes = {phrase: list(dict.fromkeys(takes)) for phrase, takes in book.phrases.items()}
        self.phrases = tuple(book.phrases)
        self._counts = counts = np.array([len(takes) for takes in self._takes.values()])
        self._firsts = firsts = counts.cumsum() - counts
        self._templates = Templates(
            [take for takes in self._takes.values() for take in takes], options.templates
        )
        following = [
            first + (at + 1) % count
            for first, count in zip(firsts, counts, strict=True)
            for at in range(count)
        ]
        likeness = np.add.reduceat(self._templates.compare_enrolled(following), firsts) / counts
        self._consistency = (likeness * (counts - 1) + options.prior_consistency) / counts

    def recognise(self, utterance: Utterance, state: State) -> list[Segment]:
        video, _ = utterance.inputs(utterance.frames)
        return [] if video is None else [self.match(hog_features(video))]

    def match(self, features: Floats) -> Segment:
        scores, unordered = map(self._by_phrase, self._templates.compare(features))
        ranked = np.argsort(-scores, kind="stable")
        confidence = self._confidence(scores[ranked], self._consistency[ranked[0]], unordered.max())
        nearest = ranked[: self._options.candidates]
        return Segment(
            0.0,
            len(features) / self.spec.frame_rate,
            self.phrases[ranked[0]],
            confidence=confidence,
            sure=confidence >= self._options.min_confidence,
            candidates=tuple(Candidate(self.phrases[at], max(float(scores[at]), 0.0)) for at in nearest),
        )

    def lookalike(self, phrase: str) -> str | None:
        """The phrase that most takes of this one would be taken for, if it were not in the book.

        It has to be left out, because a space that is fitted to two phrases always tells them apart.
        """
        takes, options = self._takes[phrase], self._options
        scores = self._by_phrase(self._templates.compare(takes[-1].features).ordered)
        others = [self.phrases[at] for at in np.argsort(-scores) if self.phrases[at] != phrase]
        if not others:
            return None
        rest = PhraseRecogniser(
            PhraseBook({other: self._takes[other] for other in others[: options.lookalike_neighbours]}),
            replace(options, min_confidence=options.lookalike_confidence),
        )
        votes = Counter(found.text for take in takes if (found := rest.match(take.features)).sure)
        return next((other for other, count in votes.items() if 2 * count > len(takes)), None)

    def _confidence(self, ranked: Floats, consistency: float, unordered: float) -> float:
        options, weights = self._options, self._options.cohort_weights
        best, *cohort = np.r_[ranked, [options.missing_similarity] * len(weights)][: 1 + len(weights)]
        excess = best - np.dot(weights, cohort) - options.consistency_weight * consistency
        evidence = excess / max(unordered, options.missing_similarity) ** options.unordered_power
        enrolled = (1 + math.tanh((evidence - options.evidence_threshold) / options.evidence_scale / 2)) / 2
        return enrolled * math.tanh(max(best - cohort[0], 0) / options.margin_scale)

    def _by_phrase(self, by_take: Floats) -> Floats:
        """Midway between a phrase's best take and its average one."""
        best, total = np.maximum.reduceat(by_take, self._firsts), np.add.reduceat(by_take, self._firsts)
        return np.asarray((best + total / self._counts) / 2, np.float32)


def load_phrases(book: str | os.PathLike[str]) -> PhraseRecogniser:
    """A recogniser for the phrase book in a file."""
    phrase_book = PhraseBook.read(Path(book))
    try:
        return PhraseRecogniser(phrase_book)
    except LipreadError as error:
        raise LipreadError(f"{book}: {error}") from error
