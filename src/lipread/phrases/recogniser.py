"""Which phrase a take is, if any."""

import math
import os
from collections import Counter
from pathlib import Path

import numpy as np

from lipread.activity.endpointing import ISOLATED_PHRASES
from lipread.arrays import Floats
from lipread.errors import LipreadError
from lipread.phrases.book import PhraseBook
from lipread.phrases.features import describe
from lipread.phrases.templates import Templates
from lipread.recognisers.protocol import RecogniserSpec, State, Utterance
from lipread.text.transcript import Candidate, Segment

CANDIDATES = 3
THRESHOLD = 0.5
# The evidence at which the confidence is one half, and how much more makes it about three quarters.
_EVEN_EVIDENCE, _EVIDENCE_SCALE = 0.62, 0.06
_RIVAL_WEIGHT = 0.5
_LEAST_UNORDERED = 0.05
# With no second phrase to compare, one is imagined with this share of the first one's score.
_IMAGINED_RIVAL = 0.3
_NEIGHBOURS = 8
# Lower than for accepting, since a needless warning costs less than a missing one.
_ALIKE_CONFIDENCE = 0.25


def spec_of(book: PhraseBook) -> RecogniserSpec:
    advice = "none of these phrases; if you meant one, give it another take (lipread phrases add)"
    return RecogniserSpec(
        "a phrase book", ("video",), ISOLATED_PHRASES, advice, False, book.crop, book.frame_rate
    )


class PhraseRecogniser:
    """A snapshot of the book."""

    def __init__(self, book: PhraseBook, threshold: float = THRESHOLD) -> None:
        if not book.phrases:
            raise LipreadError("the phrase book is empty; add a phrase first")
        self.spec = spec_of(book)
        self._takes = {phrase: list(takes) for phrase, takes in book.phrases.items()}
        self.phrases = tuple(book.phrases)
        self.threshold = threshold
        self._counts = np.array([len(takes) for takes in book.phrases.values()])
        self._firsts = self._counts.cumsum() - self._counts
        self._templates = Templates([take.features for takes in book.phrases.values() for take in takes])

    def recognise(self, utterance: Utterance, state: State) -> list[Segment]:
        video, _ = utterance.inputs(utterance.frames)
        return [] if video is None else [self.match(describe(video))]

    def match(self, features: Floats) -> Segment:
        scores, unordered = map(self._by_phrase, self._templates.compare(features))
        ranked = np.argsort(-scores, kind="stable")[:CANDIDATES]
        best = scores[ranked[0]]
        rival = max(scores[ranked[1]] if len(ranked) > 1 else _IMAGINED_RIVAL * best, 0)
        # Any speech by this face matches some frames. Only the right phrase matches them in order, and
        # the ratio depends little on the camera or on the size of the book.
        evidence = (best - _RIVAL_WEIGHT * rival) / max(unordered.max(), _LEAST_UNORDERED)
        confidence = (1 + math.tanh((evidence - _EVEN_EVIDENCE) / _EVIDENCE_SCALE / 2)) / 2
        return Segment(
            0.0,
            len(features) / self.spec.frame_rate,
            self.phrases[ranked[0]],
            confidence=confidence,
            sure=confidence >= self.threshold,
            candidates=tuple(Candidate(self.phrases[at], max(float(scores[at]), 0.0)) for at in ranked),
        )

    def lookalike(self, phrase: str) -> str | None:
        """The phrase that most takes of this one would be taken for, if it were not in the book.

        It has to be left out, because a space that is fitted to two phrases always tells them apart.
        """
        takes = self._takes[phrase]
        scores = self._by_phrase(self._templates.compare(takes[-1].features).ordered)
        others = [self.phrases[at] for at in np.argsort(-scores) if self.phrases[at] != phrase]
        if not others:
            return None
        rest = PhraseRecogniser(
            PhraseBook({other: self._takes[other] for other in others[:_NEIGHBOURS]}), _ALIKE_CONFIDENCE
        )
        votes = Counter(found.text for take in takes if (found := rest.match(take.features)).sure)
        return next((other for other, count in votes.items() if 2 * count > len(takes)), None)

    def _by_phrase(self, by_take: Floats) -> Floats:
        """Midway between a phrase's best take and its average one."""
        best, total = np.maximum.reduceat(by_take, self._firsts), np.add.reduceat(by_take, self._firsts)
        return np.asarray((best + total / self._counts) / 2, np.float32)


def load_phrases(book: str | os.PathLike[str]) -> PhraseRecogniser:
    phrase_book = PhraseBook.read(Path(book))
    try:
        return PhraseRecogniser(phrase_book)
    except LipreadError as error:
        raise LipreadError(f"{book}: {error}") from error
