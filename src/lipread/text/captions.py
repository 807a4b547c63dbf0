"""Writing subtitles that are easy to read, and whose text no player takes for markup."""

import html
import re
import textwrap
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import accumulate, pairwise, zip_longest
from math import ceil, inf

import pysubs2
from pysubs2.formats.webvtt import WebVTTFormat

from lipread.text.segments import Segment, Word

LINE_LENGTH = 42
LINES = 2
MAX_CUE_S = 7.0
# A briefer cue stays on screen for this long, unless the next begins.
MIN_CUE_S = 1.0
# A break after punctuation, or in a pause, is worth moving from the even place by this share of a cue.
_CLAUSE_PULL = 0.3
_CLAUSE_PAUSE_S = 0.3

# SRT has no escapes. This invisible character breaks up whatever would be a tag or a timing line.
WORD_JOINER = "\u2060"
_SRT_MARKUP = re.compile(r"(?<=[<{&\\])(?=\S)|(?<=--)(?=>)")

# The name of a segment's speaker, or "" if it goes without.
Naming = Callable[[Segment], str]


def one_line(text: str) -> str:
    """With line breaks, tabs and other control characters turned into single spaces."""
    return " ".join("".join(" " if unicodedata.category(char) == "Cc" else char for char in text).split())


def labelled(speaker: str, text: str) -> str:
    """One line of text, after its speaker's name if there is one."""
    return one_line(f"{speaker}: {text}" if speaker else text)


def write_srt(segments: Iterable[Segment], speaker: Naming) -> str:
    """SubRip subtitles, with speakers' names in the text."""
    file = pysubs2.SSAFile()
    for cue in _cues(segments, speaker):
        start, end = _milliseconds(cue)
        file.append(pysubs2.SSAEvent(start, end, _SRT_MARKUP.sub(WORD_JOINER, cue.text)))
    return file.to_string("srt", keep_ssa_tags=True)


def write_vtt(segments: Iterable[Segment], speaker: Naming) -> str:
    """WebVTT subtitles, with speakers' names as voices."""
    cues = _cues(segments, lambda segment: "")
    return join_vtt(((cue, html.escape(cue.text, quote=False)) for cue in cues), speaker)


def join_vtt(cues: Iterable[tuple[Segment, str]], speaker: Naming = lambda segment: "") -> str:
    """A WebVTT file of cues whose text is markup already. pysubs2 would drop the voices."""
    blocks = ["WEBVTT"]
    for cue, text in cues:
        name = html.escape(one_line(speaker(cue)), quote=False)
        timing = " --> ".join(map(WebVTTFormat.ms_to_timestamp, _milliseconds(cue)))
        blocks.append(f"{timing}\n<v {name}>{text}</v>" if name else f"{timing}\n{text}")
    return "\n\n".join(blocks) + "\n\n"


def clock(seconds: float) -> str:
    """A time as WebVTT writes it."""
    return WebVTTFormat.ms_to_timestamp(round(seconds * 1000))


def split_segment(segment: Segment, size: Callable[[Segment], float]) -> Iterator[Segment]:
    """Parts of about one length, each with a `size` of at most 1, broken between clauses where it can."""
    words, count = segment.words, ceil(size(segment))
    if count <= 1 or len(words) <= 1:
        yield segment
        return
    ends = list(accumulate(len(word.word) + 1 for word in words))

    def cost(at: int) -> float:
        before, after = words[at - 1 : at + 1]
        clause = unicodedata.category(before.word[-1]) == "Po" or after.start - before.end > _CLAUSE_PAUSE_S
        return abs(count * ends[at - 1] / ends[-1] - (count + 1) // 2) - _CLAUSE_PULL * clause

    at = min(range(len(words) - 1, 0, -1), key=lambda at: round(cost(at), 6))
    yield from split_segment(segment.part(0, at), size)
    yield from split_segment(segment.part(at, len(words)), size)


def _cues(segments: Iterable[Segment], speaker: Naming) -> list[Segment]:
    def size(part: Segment) -> float:
        lines = textwrap.wrap(labelled(speaker(part), part.text), LINE_LENGTH, break_on_hyphens=False)
        return max(len(lines) / LINES, (part.end - part.start) / MAX_CUE_S)

    cues = [
        replace(part, text=_balanced(labelled(speaker(part), part.text)))
        for segment in segments
        for part in split_segment(_with_every_word(segment), size)
    ]
    cues.sort(key=lambda cue: cue.start)
    following = [*(cue.start for cue in cues[1:]), inf]
    return [
        replace(cue, end=max(cue.end, min(cue.start + MIN_CUE_S, limit)))
        for cue, limit in zip(cues, following, strict=False)
    ]


def _with_every_word(segment: Segment) -> Segment:
    """With words that spell its text, none longer than a line.

    Text that no word times, such as a stage direction, shares the time up to the next word.
    """
    text, timed = one_line(segment.text), [word for word in segment.words if word.word.strip()]
    starts, at = [], 0
    for word in timed:
        starts.append(text.find(word.word, at))
        at = starts[-1] + len(word.word)
    if not timed or -1 in starts:
        timed, starts = [Word(text, segment.start, segment.end)], [0]
    words: list[Word] = []
    texts = (text[first:stop].strip() for first, stop in pairwise([0, *starts[1:], len(text)]))
    for word, own, following in zip_longest(timed, texts, timed[1:]):
        parts = [part for each in own.split() for part in textwrap.wrap(each, LINE_LENGTH)]
        ends = list(accumulate(map(len, parts), initial=0))
        end_s = following.start if following and own != word.word else word.end
        times = [word.start + (end_s - word.start) * end / ends[-1] for end in ends]
        words += [Word(part, *span) for part, span in zip(parts, pairwise(times), strict=True)]
    return replace(segment, text=text, words=tuple(words))


def _balanced(text: str) -> str:
    """The narrowest wrapping that takes no more lines, and breaks no more words, than the widest."""
    widest = textwrap.wrap(text, LINE_LENGTH, break_on_hyphens=False)
    longest_word = max(len(word) for word in text.split())
    narrowest = max(sum(map(len, widest)) // len(widest), longest_word if longest_word <= LINE_LENGTH else 1)
    wrappings = (
        textwrap.wrap(text, width, break_on_hyphens=False) for width in range(narrowest, LINE_LENGTH + 1)
    )
    return "\n".join(next(lines for lines in wrappings if len(lines) <= len(widest)))


def _milliseconds(cue: Segment) -> tuple[int, int]:
    start = max(round(cue.start * 1000), 0)
    return start, max(round(cue.end * 1000), start + 1)
