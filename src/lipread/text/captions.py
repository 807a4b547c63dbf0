"""Writing subtitles that are easy to read, and whose text no player takes for markup."""

import html
import re
import textwrap
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import accumulate, pairwise
from math import ceil

from lipread.text.transcript import Segment, Word

LINE_LENGTH = 42
LINES = 2
LONGEST_CUE = 7.0  # seconds

# SRT has no escapes. This invisible character breaks up whatever would be a tag or a timing line.
WORD_JOINER = "\u2060"
_SRT_MARKUP = re.compile(r"(?<=[<{&\\])(?=\S)|(?<=--)(?=>)")


def one_line(text: str) -> str:
    """With line breaks, tabs and other control characters turned into single spaces."""
    return " ".join("".join(" " if unicodedata.category(char) == "Cc" else char for char in text).split())


def write_srt(segments: Iterable[Segment]) -> str:
    return "".join(
        f"{number}\n{_timing(cue, ',')}\n{_SRT_MARKUP.sub(WORD_JOINER, cue.text)}\n\n"
        for number, cue in enumerate(_cues(segments), 1)
    )


def write_vtt(segments: Iterable[Segment]) -> str:
    return join_vtt((cue, html.escape(cue.text, quote=False)) for cue in _cues(segments))


def join_vtt(cues: Iterable[tuple[Segment, str]]) -> str:
    blocks = ["WEBVTT"]
    for cue, text in cues:
        voiced = text if cue.face is None else f"<v Face {cue.face}>{text}</v>"
        blocks.append(f"{_timing(cue, '.')}\n{voiced}")
    return "\n\n".join(blocks) + "\n\n"


def _cues(segments: Iterable[Segment]) -> list[Segment]:
    cues = [
        replace(segment, start=words[0].start, end=words[-1].end, text=_balanced(words))
        for segment in segments
        for words in _cue_words(_words(segment))
    ]
    return sorted(cues, key=lambda cue: cue.start)


def _words(segment: Segment) -> list[Word]:
    """The words of the text, none longer than a line. Those with no times share the segment's by length."""
    texts = [part for word in one_line(segment.text).split() for part in textwrap.wrap(word, LINE_LENGTH)]
    if texts == [word.word for word in segment.words]:
        return list(segment.words)
    ends = list(accumulate(map(len, texts), initial=0))
    times = [segment.start + (segment.end - segment.start) * end / ends[-1] for end in ends]
    return [Word(text, *span) for text, span in zip(texts, pairwise(times), strict=True)]


def _cue_words(words: list[Word]) -> Iterator[list[Word]]:
    """Cues of about one length, so that no last word is left to flash by alone."""
    if not words:
        return
    length = sum(len(word.word) + 1 for word in words)
    count = ceil(max(length / (LINES * LINE_LENGTH), (words[-1].end - words[0].start) / LONGEST_CUE, 1))
    cue: list[Word] = []
    for word in words:
        full = sum(len(each.word) + 1 for each in cue) >= length / count
        if cue and (full or word.end - cue[0].start > LONGEST_CUE or len(_lines([*cue, word])) > LINES):
            yield cue
            cue = []
        cue.append(word)
    yield cue


def _lines(words: list[Word], width: int = LINE_LENGTH) -> list[str]:
    text = " ".join(word.word for word in words)
    return textwrap.wrap(text, width, break_long_words=False, break_on_hyphens=False)


def _balanced(words: list[Word]) -> str:
    """The narrowest wrapping that takes no more lines than the widest."""
    widest = _lines(words)
    widths = range(sum(map(len, widest)) // len(widest), LINE_LENGTH + 1)
    return "\n".join(next(lines for width in widths if len(lines := _lines(words, width)) == len(widest)))


def _timing(cue: Segment, point: str) -> str:
    end = max(cue.end, cue.start + 0.001)
    return f"{clock(cue.start)} --> {clock(end)}".replace(".", point)


def clock(seconds: float) -> str:
    minutes, milliseconds = divmod(max(0, round(seconds * 1000)), 60_000)
    return f"{minutes // 60:02}:{minutes % 60:02}:{milliseconds / 1000:06.3f}"
