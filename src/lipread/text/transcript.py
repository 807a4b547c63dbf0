"""What a reader returns. Times are seconds from the start of the file."""

from dataclasses import dataclass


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


@dataclass(frozen=True)
class Transcript:
    segments: tuple[Segment, ...]

    @property
    def text(self) -> str:
        return " ".join(segment.text for segment in self.segments if segment.sure)
