"""SRT and WebVTT as labels, with the voices and inline word times that subtitle libraries drop."""

import html
import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from lipread.errors import LipreadError
from lipread.files import read_text
from lipread.text.captions import WORD_JOINER, clock, join_vtt, one_line
from lipread.text.transcript import Segment, Word

_CLOCK = r"(?:\d{1,4}:)?\d{1,2}:\d{1,2}(?:[.,]\d{1,6})?"
_TIMING = re.compile(rf"({_CLOCK})\s*-+>\s*({_CLOCK})(?:\s.*)?")
_MEANT_AS_TIMING = re.compile(r"\d+:\d.*-->")
_STAMP = re.compile(rf"<({_CLOCK})>")
_VOICE = re.compile(r"<v(?:\.[^\s<>]+)?\s([^<>]+)>", re.IGNORECASE)
_TAG = re.compile(r"</?[a-z][^<>]*>", re.IGNORECASE)
# Styles and line breaks that linger in SRT from other formats.
_SUBSTATION = re.compile(r"\{\\[^{}]*\}|\\[Nh]")
_BREAK = re.compile(r"<br\s*/?>", re.IGNORECASE)
_NOT_A_CUE = re.compile(r"(NOTE|STYLE|REGION)(\s|$)")


@dataclass(frozen=True)
class Cue:
    start: float
    end: float
    text: str
    speaker: str | None = None
    words: tuple[Word, ...] = ()  # empty unless inline timestamps time every word


def read_cues(path: Path) -> list[Cue]:
    text = read_text(path)
    try:
        return parse_cues(text)
    except LipreadError as error:
        raise LipreadError(f"{path}: {error}") from error


def parse_cues(text: str) -> list[Cue]:
    """The cues that hold any text, in order of time, with their markup removed."""
    lines = [line.strip() for line in text.split("\n")]
    is_vtt = text.lstrip().upper().startswith("WEBVTT")
    timings = {}
    for index, line in enumerate(lines):
        if timing := _TIMING.fullmatch(line):
            timings[index] = _seconds(timing[1]), _seconds(timing[2])
            if timings[index][1] < timings[index][0]:
                raise LipreadError(f"line {index + 1}: the cue ends before it starts")
        elif _MEANT_AS_TIMING.match(line):
            raise LipreadError(f"line {index + 1}: times should look like 00:01:02.500 --> 00:01:04.000")
    if not timings and not is_vtt and text.strip():
        raise LipreadError("not subtitles: no line has times like 00:01:02.500 --> 00:01:04.000")
    cues = [
        _cue(*timings[index], _payload(lines[index + 1 : following], is_vtt, following < len(lines)))
        for index, following in pairwise([*timings, len(lines)])
    ]
    return sorted((cue for cue in cues if cue.text), key=lambda cue: cue.start)


def write_timed_vtt(segments: Iterable[Segment]) -> str:
    """One cue a segment, with its word times as inline timestamps."""
    return join_vtt((segment, _timed_text(segment)) for segment in segments)


def _timed_text(segment: Segment) -> str:
    """A timestamp stands before each word, and after one that a pause follows."""
    words = segment.words or (Word(segment.text, segment.start, segment.end),)
    end = clock(segment.end)
    text, now = "", clock(segment.start)
    for word in words:
        if clock(word.start) > now:
            text += f"<{clock(word.start)}>"
        text += html.escape(one_line(word.word), quote=False)
        now = clock(word.end)
        text += f"<{now}> " if now < end else " "
    return text.rstrip()


def _payload(lines: list[str], is_vtt: bool, cue_follows: bool) -> str:
    """The lines between two timings, less any comments and the next cue's number or name."""
    blocks = [block.strip().split("\n") for block in "\n".join(lines).split("\n\n") if block.strip()]
    if is_vtt:
        opens_with_text = bool(lines and lines[0])
        blocks = [
            block
            for index, block in enumerate(blocks)
            if (index == 0 and opens_with_text) or not _NOT_A_CUE.match(block[0])
        ]
    kept = [line for block in blocks for line in block]
    if cue_follows and kept:
        named = len(lines) > 1 and not lines[-2] and lines[-1] == kept[-1]
        if named or (len(kept) > 1 and kept[-1].isdigit() and not is_vtt):
            kept.pop()
    payload = " ".join(kept)
    return payload if is_vtt else _SUBSTATION.sub(lambda found: "" if "{" in found[0] else " ", payload)


def _cue(start: float, end: float, payload: str) -> Cue:
    parts = _STAMP.split(_TAG.sub("", _BREAK.sub(" ", payload)))
    texts = [html.unescape(part).replace(WORD_JOINER, "") for part in parts[::2]]
    times = [start, *(min(max(_seconds(stamp), start), end) for stamp in parts[1::2]), end]
    spoken = "".join(texts).split()
    words = [
        Word(text.strip(), *span) for text, span in zip(texts, pairwise(times), strict=True) if text.strip()
    ]
    timed = [word.word for word in words] == spoken and times == sorted(times)
    voice = _VOICE.search(payload)
    speaker = html.unescape(voice[1]).strip() if voice else None
    return Cue(start, end, " ".join(spoken), speaker, tuple(words) if timed else ())


def _seconds(stamp: str) -> float:
    fields = reversed(stamp.replace(",", ".").split(":"))
    return round(sum(float(field) * unit for field, unit in zip(fields, (1, 60, 3600), strict=False)), 3)
