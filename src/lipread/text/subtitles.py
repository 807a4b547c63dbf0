"""Subtitles as they are shown, with the voices, styles and inline word times that players use."""

import html
import io
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, pairwise

import pysubs2
from pysubs2.formats import autodetect_format
from pysubs2.formats.subrip import SubripFormat

from lipread.errors import LipreadError
from lipread.files import StrPath, read_text
from lipread.text.captions import WORD_JOINER, clock, join_vtt, one_line
from lipread.text.segments import Segment, Word

CLOCK = r"(?:\d{1,4}:)?\d{1,2}:\d{1,2}(?:[.,]\d{1,6})?"
_TIMING_LINE = r"^-?\d+: ?\d(?:[^\n>]{0,20}--|[\d:., ]{0,20}-)>"
_EXACT_CLOCK = rf"(?=\d+:\d+[:.,]\d){CLOCK}"  # unlike 10:30, it is no time of day
# Times on a line of their own, with another mark than the arrow between them, as in YouTube's SBV.
_OTHER_TIMING = re.compile(rf"^({_EXACT_CLOCK})[-\u2013\u2014>, ]+({_EXACT_CLOCK})$", re.MULTILINE)
# A whole cue on one line, as Whisper and its relatives print it and Audacity saves it.
_TIME = rf"({CLOCK}|\d+\.\d+)s?"
_ONE_LINE_CUE = re.compile(rf"^\[?{_TIME}(?: -+> |\t){_TIME}(?:\] *|[ \t]+)(?=.)", re.MULTILINE)
# Those of pysubs2's other formats that say when a cue ends.
_OTHER_FORMATS = ("ass", "ssa", "ttml", "mpl2", "microdvd")
_VTT_COMMENT = re.compile(r"\n\n(?:NOTE|STYLE|REGION)(?!\S).*(?:\n(?!\d+:.*-->).+)*")
_STAMP = re.compile(rf"<({CLOCK})>")
_VOICE = re.compile(r"<v(?:\.[^\s<>]+)?\s([^<>]+)>", re.IGNORECASE)
_TAG = re.compile(r"<rt>[^<>]*|</?[a-z][^<>]*>", re.IGNORECASE)  # ruby text only says how to read a word
_BREAK = re.compile(r"<br\s*/?>", re.IGNORECASE)
_STYLE = re.compile(r"(</?[a-z][^<>]*>|\{\\[^{}]*\})", re.IGNORECASE)
_KARAOKE = re.compile(r"\{[^{}]*\\(?:k[fo]?|K)(\d{1,6})[^{}]*\}")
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
    styled: tuple[str, ...] = field(default=(), compare=False)  # runs of text, with a tag between each two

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
    text = _OTHER_TIMING.sub(r"\1 --> \2", re.sub(r"\n{3,}", "\n\n", text))
    is_vtt = text.lstrip().upper().startswith("WEBVTT")
    if not is_vtt and 2 * len(_ONE_LINE_CUE.findall(text)) > len(re.findall(".+", text)):
        text = _ONE_LINE_CUE.sub(
            lambda cue: f"\n{clock(_seconds(cue[1]))} --> {clock(_seconds(cue[2]))}\n", text
        )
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
    styled = tuple(_STYLE.split(event.text))
    event.text = _BREAK.sub(r"\\N", _stamp_karaoke(event.text, start))
    parts = _STAMP.split(_TAG.sub("", event.plaintext))
    texts = [html.unescape(part).replace(WORD_JOINER, "") for part in parts[::2]]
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
        styled,
    )


def _stamp_karaoke(text: str, start: float) -> str:
    """SubStation gives each syllable's length, in hundredths of a second, where WebVTT gives its time."""
    parts = _KARAOKE.split(text)
    lengths = [int(part) / 100 for part in parts[1::2]]
    for at, time in enumerate(accumulate(lengths[:-1], initial=start) if lengths else ()):
        parts[2 * at + 1] = f"<{clock(time)}>"
    return "".join(parts)


def _seconds(stamp: str) -> float:
    parts = reversed(stamp.replace(",", ".").split(":"))
    return round(sum(float(part) * unit for part, unit in zip(parts, (1, 60, 3600), strict=False)), 3)
