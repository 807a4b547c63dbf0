"""Which phrase a take is, if any."""

import math
from collections import Counter
from pathlib import Path

import numpy as np

from lipread.arrays import Floats, Pixels
from lipread.errors import LipreadError
from lipread.phrases.book import PhraseBook
from lipread.phrases.features import describe
from lipread.phrases.templates import Templates
from lipread.text.transcript import Candidate, Segment

CANDIDATES = 3
DEFAULT_MIN_CONFIDENCE = 0.5
# The evidence at which the confidence is one half, and how much more makes it about three quarters.
_EVEN_EVIDENCE, _EVIDENCE_SCALE = 0.62, 0.06
_RIVAL_WEIGHT = 0.5
_LEAST_UNORDERED = 0.05
# With no second phrase to compare, one is imagined with this share of the first one's score.
_IMAGINED_RIVAL = 0.3
_NEIGHBOURS = 8
# Lower than for accepting, since a needless warning costs less than a missing one.
_ALIKE_CONFIDENCE = 0.25


class PhraseMatcher:
    """Reads takes as a `ClipReader` reads clips. It is a snapshot of the book, and safe across threads."""

    def __init__(self, book: PhraseBook, min_confidence: float | None = None) -> None:
        if not book.phrases:
            raise LipreadError("the phrase book is empty; add a phrase first")
        self.crop, self.frame_rate = book.crop, book.frame_rate
        self._takes = {phrase: list(takes) for phrase, takes in book.phrases.items()}
        self.phrases = tuple(book.phrases)
        self.threshold = DEFAULT_MIN_CONFIDENCE if min_confidence is None else min_confidence
        self._counts = np.array([len(takes) for takes in book.phrases.values()])
        self._firsts = self._counts.cumsum() - self._counts
        self._templates = Templates([take.features for takes in book.phrases.values() for take in takes])

    def read(self, video: Pixels | None, audio: Floats | None = None) -> list[Segment]:
        if video is None:
            raise LipreadError("phrases are read from the lips, so they need a picture")
        return [self.match(describe(video))] if len(video) else []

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
            len(features) / self.frame_rate,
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
        rest = PhraseMatcher(
            PhraseBook({other: self._takes[other] for other in others[:_NEIGHBOURS]}), _ALIKE_CONFIDENCE
        )
        votes = Counter(found.text for take in takes if (found := rest.match(take.features)).sure)
        return next((other for other, count in votes.items() if 2 * count > len(takes)), None)

    def _by_phrase(self, by_take: Floats) -> Floats:
        """Midway between a phrase's best take and its average one."""
        best, total = np.maximum.reduceat(by_take, self._firsts), np.add.reduceat(by_take, self._firsts)
        return np.asarray((best + total / self._counts) / 2, np.float32)


def load_matcher(book: str | Path, min_confidence: float | None = None) -> PhraseMatcher:
    phrase_book = PhraseBook.read(Path(book))
    try:
        return PhraseMatcher(phrase_book, min_confidence)
    except LipreadError as error:
        raise LipreadError(f"{book}: {error}") from error
