"""Subtitles as they are shown, with the voices, highlights and inline word times that players use."""

import html
import io
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import pysubs2
from pysubs2.formats import autodetect_format
from pysubs2.formats.subrip import SubripFormat

from lipread.errors import LipreadError
from lipread.files import StrPath, read_text
from lipread.text.captions import WORD_JOINER, clock, join_vtt, one_line
from lipread.text.transcript import Segment, Word

CLOCK = r"(?:\d{1,4}:)?\d{1,2}:\d{1,2}(?:[.,]\d{1,6})?"
_TIMING_LINE = r"^\d+: ?\d[^\n>]{0,20}->"
# Whisper's console output and YouTube's SBV.
_OTHER_TIMING = re.compile(
    rf"^\[?({CLOCK})(?: -+> (?=\S+\])|,(?=\d+:\S+$))({CLOCK})(?:\] *|\n)", re.MULTILINE
)
# Those of pysubs2's other formats that say when a cue ends.
_OTHER_FORMATS = ("ass", "ssa", "ttml", "mpl2", "microdvd")
_VTT_COMMENT = re.compile(r"\n\n(?:NOTE|STYLE|REGION)(?!\S).*(?:\n(?!\d+:.*-->).+)*")
_STAMP = re.compile(rf"<({CLOCK})>")
_VOICE = re.compile(r"<v(?:\.[^\s<>]+)?\s([^<>]+)>", re.IGNORECASE)
_TAG = re.compile(r"</?[a-z][^<>]*>", re.IGNORECASE)
_BREAK = re.compile(r"<br\s*/?>", re.IGNORECASE)
_STYLE = re.compile(r"</?(?:[ubic]|font|span)\b[^<>]*>|\{[^{}]*\\(?:[ubi][01]|1?c(?![a-z])|r)[^{}]*\}", re.I)
_STYLE_END = re.compile(r"^</|\\(?:[ubi]0|1?c[}\\]|r)")
_ON, _OFF = "\x02", "\x03"
_UNREADABLE = -1


class NotSubtitles(LipreadError):
    """The text has no cues' times in it."""


@dataclass(frozen=True)
class Cue:
    """One whose times cannot be read has no length, and stands where the cue before it ends."""

    start: float
    end: float
    lines: tuple[str, ...]
    speaker: str | None = None
    pieces: tuple[Word, ...] = ()  # the text between inline timestamps
    highlight: int | None = None  # the number of the word that a style picks out

    @property
    def text(self) -> str:
        return " ".join(self.lines)

    @property
    def words(self) -> tuple[Word, ...]:
        """Empty unless inline timestamps time every word."""
        return self.pieces if [piece.word for piece in self.pieces] == self.text.split() else ()


class _LenientSubrip(SubripFormat):
    """Reads WebVTT's times too, and takes no line of text for times, nor faulty times for text."""

    # It matches a line of times twice: the start by looking ahead, and then the end.
    TIMESTAMP = re.compile(rf"(?={_TIMING_LINE})(?=([^-]*))|{_TIMING_LINE}\s*((?:[:,] |\S)*)")

    @staticmethod
    def timestamp_to_ms(groups: Sequence[str]) -> int:
        stamp = re.sub(r":(?=\d{3}$)", ".", "".join(groups).replace(" ", ""))
        return round(1000 * _seconds(stamp)) if re.fullmatch(CLOCK, stamp) else _UNREADABLE


def read_cues(path: StrPath) -> list[Cue]:
    text = read_text(path)
    try:
        return parse_cues(text)
    except LipreadError as error:
        raise type(error)(f"{path}: {error}") from error


def parse_cues(text: str) -> list[Cue]:
    """The cues that hold any text, in order of time, with their markup removed."""
    events = _events(text)
    if events is None and text.strip():
        raise NotSubtitles("not subtitles: no line has times like 00:01:02.500 --> 00:01:04.000")
    cues: list[Cue] = []
    for event in events or ():
        start, end = event.start / 1000, event.end / 1000
        if _UNREADABLE in (event.start, event.end):
            start = end = cues[-1].end if cues else 0.0
        cues.append(_cue(event, start, end))
    return sorted((cue for cue in cues if cue.lines), key=lambda cue: cue.start)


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


def _events(text: str) -> Sequence[pysubs2.SSAEvent] | None:
    """None if the text is not subtitles."""
    text = "\n".join(line.strip() for line in text.replace("\ufeff", "").split("\n"))
    text = _OTHER_TIMING.sub(r"\1 --> \2\n", re.sub(r"\n{3,}", "\n\n", text))
    is_vtt = text.lstrip().upper().startswith("WEBVTT")
    if is_vtt or re.search(_TIMING_LINE, text, re.MULTILINE):
        if is_vtt:
            text = _VTT_COMMENT.sub("", text).replace("\\", "&#92;")
        text = re.sub(r"\{(?!\\)", "&#123;", text)  # pysubs2 would take it for a style
        # pysubs2 drops a number from the end of each cue, so every cue is followed by one.
        text = re.sub(
            rf"\n\n(?:[^\n>]+\n){'?' * is_vtt}(?={_TIMING_LINE})", "\n\n0\n", text, flags=re.MULTILINE
        )
        events = pysubs2.SSAFile()
        _LenientSubrip.from_file(events, io.StringIO(f"{text}\n\n0"), "srt", keep_html_tags=True)
        return events
    try:
        name = autodetect_format(text)
        return pysubs2.SSAFile.from_string(text, name).get_text_events() if name in _OTHER_FORMATS else None
    except pysubs2.FormatAutodetectionError:
        return None
    except (pysubs2.Pysubs2Error, ValueError, LookupError, SyntaxError) as error:
        raise LipreadError(f"subtitles that cannot be read ({error}); save them as SRT") from error


def _cue(event: pysubs2.SSAEvent, start: float, end: float) -> Cue:
    voice = _VOICE.search(event.text)
    event.text = _BREAK.sub(r"\\N", _STYLE.sub(_mark_style, event.text))
    parts = _STAMP.split(_TAG.sub("", event.plaintext))
    marked = [html.unescape(part).replace(WORD_JOINER, "") for part in parts[::2]]
    texts = [part.replace(_ON, "").replace(_OFF, "") for part in marked]
    times = [start, *(min(max(_seconds(stamp), start), end) for stamp in parts[1::2]), end]
    pieces = [
        Word(one_line(text), *span) for text, span in zip(texts, pairwise(times), strict=True) if text.strip()
    ]
    return Cue(
        start,
        end,
        tuple(" ".join(line.split()) for line in "".join(texts).split("\n") if line.strip()),
        html.unescape(voice[1]).strip() if voice else event.name or None,
        tuple(pieces) if times == sorted(times) else (),
        _highlight("".join(marked)),
    )


def _mark_style(tag: re.Match[str]) -> str:
    return _OFF if _STYLE_END.search(tag[0]) else _ON


def _highlight(marked: str) -> int | None:
    """The number of the last word of the first styled run."""
    before, _, after = marked.partition(_ON)
    styled = after.replace(_ON, "").partition(_OFF)[0]
    return len((before.replace(_OFF, "") + styled).split()) - 1 if styled.strip() else None


def _seconds(stamp: str) -> float:
    fields = reversed(stamp.replace(",", ".").split(":"))
    return round(sum(float(field) * unit for field, unit in zip(fields, (1, 60, 3600), strict=False)), 3)
