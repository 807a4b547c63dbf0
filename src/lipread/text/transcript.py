"""What a reader returns. Times are seconds from the start of the file."""

import os
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

from lipread.files import write_text
from lipread.text.formats import render
from lipread.text.segments import Segment

OFF_SCREEN = "Off screen"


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
        return render(self, "txt")

    def to_srt(self) -> str:
        return render(self, "srt")

    def to_vtt(self) -> str:
        return render(self, "vtt")

    def to_tsv(self) -> str:
        return render(self, "tsv")

    def to_json(self) -> str:
        return render(self, "json")

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the format that the name ends in, whole or not at all. A file of that name is replaced."""
        write_text(Path(path), render(self, Path(path).suffix.lower().removeprefix(".")))
