"""What a reader returns. Times are seconds from the start of the file."""

import os
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

from lipread.files import write_text

OFF_SCREEN = "Off screen"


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


@dataclass(frozen=True)
class Transcript:
    segments: tuple[Segment, ...]
    advice: str | None = None  # what to try, if there was speech and it gave little or no text
    warnings: tuple[str, ...] = ()
    speakers: tuple[str, ...] = ()  # names for the faces, by their numbers

    @property
    def text(self) -> str:
        return " ".join(segment.text for segment in self.segments if segment.sure)

    @property
    def language(self) -> str | None:
        """The language of most of the speech, if the recogniser tells languages apart."""
        known = Counter(each.language for each in self.segments if each.language for _ in each.words)
        return known.most_common(1)[0][0] if known else None

    def with_speakers(self, *names: str) -> "Transcript":
        """With these names for face 0, face 1 and so on, in every format."""
        return replace(self, speakers=names)

    def speaker(self, face: int | None) -> str:
        if face is None:
            return OFF_SCREEN
        return (self.speakers[face].strip() if face < len(self.speakers) else "") or f"Face {face}"

    def to_txt(self) -> str:
        return self._render("txt")

    def to_srt(self) -> str:
        return self._render("srt")

    def to_vtt(self) -> str:
        return self._render("vtt")

    def to_tsv(self) -> str:
        return self._render("tsv")

    def to_json(self) -> str:
        return self._render("json")

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the format that the name ends in, whole or not at all. A file of that name is replaced."""
        write_text(Path(path), self._render(Path(path).suffix.lower().removeprefix(".")))

    def _render(self, output_format: str) -> str:
        from lipread.text.formats import render

        return render(self, output_format)
