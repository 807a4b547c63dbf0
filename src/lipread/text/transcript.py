"""What a reader returns. Times are seconds from the start of the file."""

import os
from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from lipread.files import write_text
from lipread.text.captions import speaker_colour
from lipread.text.cueing import Caption, Layout, make_captions
from lipread.text.formats import render
from lipread.text.line_breaks import one_line
from lipread.text.segments import Segment
from lipread.text.sentences import join_sentences

OFF_SCREEN = "Off screen"


@dataclass(frozen=True)
class Transcript:
    """All that was said in one file, and by whom."""

    segments: tuple[Segment, ...]
    advice: str | None = None  # what to try, if there was speech and it gave little or no text
    warnings: tuple[str, ...] = ()
    speakers: tuple[str, ...] = ()  # names for the speakers, by their numbers
    face_count: int = 0  # voices with no face are numbered after the faces
    unread: tuple[tuple[float, float], ...] = ()  # the start and end of each voice that has no sure text
    layout: Layout = Layout()  # of its captions

    @property
    def text(self) -> str:
        """The text of the sure segments."""
        return join_sentences(segment.text for segment in self.segments if segment.sure)

    @property
    def language(self) -> str | None:
        """The language of most of the speech, if the recogniser tells languages apart."""
        known = Counter(each.language for each in self.segments if each.language for _ in each.words)
        return known.most_common(1)[0][0] if known else None

    def with_speakers(self, *names: str) -> "Transcript":
        """With these names for speaker 0, speaker 1 and so on, in every format. An empty one is skipped."""
        return replace(self, speakers=names)

    def with_layout(
        self, *, max_line_width: int = Layout.max_line_width, max_line_count: int = Layout.max_line_count
    ) -> "Transcript":
        """With captions of at most so many characters a line, and so many lines."""
        return replace(self, layout=Layout(max_line_width, max_line_count, self.layout.frame_rate))

    @cached_property
    def captions(self) -> tuple[Caption, ...]:
        """The cues of every subtitle format."""
        sure = [each for each in self.segments if each.sure]
        numbers = {one_line(self.label(each)): self.number(each) for each in reversed(sure)}
        colours = {
            label: speaker_colour(self._first_voice if at is None else at) for label, at in numbers.items()
        }
        captions = make_captions(sure, self.label, self.layout)
        return tuple(replace(each, colour=colours[each.speaker]) for each in captions)

    def number(self, segment: Segment) -> int | None:
        """Its speaker's number: that of the face, or for a voice with no face, one after all the faces."""
        if segment.face is None and segment.voice is not None:
            return self._first_voice + segment.voice
        return segment.face

    def speaker(self, who: Segment | int | None) -> str:
        """The name of a segment's speaker, or of a face."""
        face, number = (who.face, self.number(who)) if isinstance(who, Segment) else (who, who)
        if number is not None and number < len(self.speakers) and self.speakers[number].strip():
            return self.speakers[number].strip()
        if face is not None:
            return f"Face {face}"
        return f"Voice {number}" if number is not None and self._several_voices else OFF_SCREEN

    def label(self, segment: Segment) -> str:
        """The name that every format gives a segment. It is empty if there is one speaker, and no names."""
        return self.speaker(segment) if self._is_labelled else ""

    @cached_property
    def _is_labelled(self) -> bool:
        heard = {self.speaker(each) for each in self.segments if each.sure and each.text.strip()}
        return len(heard) > 1 or any(name.strip() for name in self.speakers)

    @cached_property
    def _first_voice(self) -> int:
        return max([self.face_count, *(each.face + 1 for each in self.segments if each.face is not None)])

    @cached_property
    def _several_voices(self) -> bool:
        return len({each.voice for each in self.segments if each.sure} - {None}) > 1

    def to_txt(self) -> str:
        """A line for each sure segment."""
        return render(self, "txt")

    def to_srt(self) -> str:
        """SubRip subtitles."""
        return render(self, "srt")

    def to_vtt(self) -> str:
        """WebVTT subtitles, with speakers as voices."""
        return render(self, "vtt")

    def to_ass(self) -> str:
        """SubStation Alpha subtitles, with a colour for each speaker."""
        return render(self, "ass")

    def to_tsv(self) -> str:
        """Whisper's table, with times in milliseconds."""
        return render(self, "tsv")

    def to_json(self) -> str:
        """Every segment and word, sure or not."""
        return render(self, "json")

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the format that the name ends in, whole or not at all. A file of that name is replaced."""
        write_text(Path(path), render(self, Path(path).suffix.lower().removeprefix(".")))
