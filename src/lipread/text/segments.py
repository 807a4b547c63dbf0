"""Timed words and sentences. Times are seconds from the start of the file."""

from dataclasses import dataclass, replace
from typing import Literal

Streams = Literal["video", "audio", "both"]


@dataclass(frozen=True)
class Word:
    word: str
    start: float
    end: float
    probability: float = 1.0


@dataclass(frozen=True)
class Candidate:
    phrase: str
    score: float


@dataclass(frozen=True)
class Segment:
    start: float
    end: float
    text: str
    face: int | None = None  # None when it was read from the sound, with no face to credit
    confidence: float = 1.0
    sure: bool = True
    words: tuple[Word, ...] = ()
    candidates: tuple[Candidate, ...] = ()
    language: str | None = None  # an ISO 639 code, from a recogniser that knows several
    model: str | None = None  # the name of the model that read it
    streams: Streams | None = None  # what that model read it from

    def shifted(self, seconds: float) -> "Segment":
        def moved(time: float) -> float:
            return round(time + seconds, 3)

        words = tuple(replace(word, start=moved(word.start), end=moved(word.end)) for word in self.words)
        return replace(self, start=moved(self.start), end=moved(self.end), words=words)

    def part(self, first: int, stop: int) -> "Segment":
        """The segment of `words[first:stop]` alone, with their spacing as it is in the text."""
        bounds, at = [], 0
        for word in self.words[:stop]:
            start = self.text.index(word.word, at)
            bounds.append((start, at := start + len(word.word)))
        words = self.words[first:stop]
        text = self.text[bounds[first][0] : bounds[-1][1]]
        return replace(self, start=words[0].start, end=words[-1].end, text=text, words=words)

    def judged(self, min_confidence: float | None) -> "Segment":
        """With `sure` by this threshold, if there is one, and not by the recogniser's own."""
        if min_confidence is None or not self.text:
            return self
        return replace(self, sure=self.confidence >= min_confidence)
