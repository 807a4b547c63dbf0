"""Timed words and sentences. Times are seconds from the start of the file."""

from dataclasses import dataclass, replace
from typing import Literal

Streams = Literal["video", "audio", "both"]


@dataclass(frozen=True)
class Word:
    """One word, and when it was said."""

    word: str
    start: float
    end: float
    probability: float = 1.0
    hidden: bool = False  # its speaker's face is out of view


@dataclass(frozen=True)
class Candidate:
    """One of the answers that a segment might have had."""

    phrase: str
    score: float


@dataclass(frozen=True)
class Segment:
    """A sentence, or as much of one as one speaker said."""

    start: float
    end: float
    text: str
    face: int | None = None  # the person whose voice or lips it is, or None for a voice with no face
    confidence: float = 1.0
    sure: bool = True
    words: tuple[Word, ...] = ()
    candidates: tuple[Candidate, ...] = ()
    language: str | None = None  # an ISO 639 code, from a recogniser that knows several
    model: str | None = None  # the name of the model that read it
    streams: Streams | None = None  # what that model read it from
    voice: int | None = None  # tells apart the voices that have no face, from 0
    hidden: bool = False  # the face is out of view for most of it
    overlap: bool = False  # another face speaks at the same time

    @property
    def in_view(self) -> bool:
        """Whether the speaker's lips show."""
        return self.face is not None and not self.hidden

    @property
    def spans(self) -> list[tuple[float, float]]:
        """The start and end of each of the parts between which it can be cut."""
        return [(word.start, word.end) for word in self.words] or [(self.start, self.end)]

    def shifted(self, seconds: float) -> "Segment":
        """The same, this much later."""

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
