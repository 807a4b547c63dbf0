"""Subtitles as they are shown, with the voices, styles and inline word times that players use."""

import html
import io
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

import pysubs2
from pysubs2.formats import autodetect_format
from pysubs2.formats.subrip import SubripFormat

from lipread.errors import LipreadError
from lipread.files import StrPath, read_text
from lipread.text.captions import WORD_JOINER, clock, join_vtt
from lipread.text.line_breaks import one_line
from lipread.text.segments import Segment, Word

CLOCK = r"(?:\d{1,4}:)?\d{1,2}:\d{1,2}(?:[.,]\d{1,6})?"
_TIMING_LINE = r"^-?\d+: ?\d(?:[^\n>]{0,20}--|[\d:., \t]{0,20}-)>"
_EXACT_CLOCK = rf"(?=\d+:\d+[:.,]\d){CLOCK}"  # unlike 10:30, it is no time of day
# Times on a line of their own, with another mark than the arrow between them, as in YouTube's SBV.
_OTHER_TIMING = re.compile(rf"^({_EXACT_CLOCK})[-\u2013\u2014>, \t]+({_EXACT_CLOCK})$", re.MULTILINE)
# A whole cue on one line, as Whisper and its relatives print it and Audacity saves it.
_TIME = rf"({CLOCK}|\d+\.\d+)s?"
_ONE_LINE_CUE = re.compile(rf"^\[?{_TIME}(?:[ \t]+-+>[ \t]+|\t){_TIME}(?:\] *|[ \t]+)(?=.)", re.MULTILINE)
# Those of pysubs2's other formats that say when a cue ends.
_OTHER_FORMATS = ("ass", "ssa", "ttml", "mpl2", "microdvd")
_VTT_COMMENT = re.compile(r"\n\n(?:NOTE|STYLE|REGION)(?!\S).*(?:\n(?!\d+:.*-->).+)*")
_STAMP = re.compile(rf"<({CLOCK})>")
_VOICE = re.compile(r"<v(?:\.[^\s<>]+)?\s([^<>]+)>", re.IGNORECASE)
_TAG = re.compile(r"<rt>[^<>]*|</?[a-z][^<>]*>", re.IGNORECASE)  # ruby text only says how to read a word
_BREAK = re.compile(r"<br\s*/?>", re.IGNORECASE)
_STYLE = re.compile(r"(</?[a-z][^<>]*>|\{\\[^{}]*\})", re.IGNORECASE)
_OVERRIDES = re.compile(r"(\{[^{}]*\})")
_KARAOKE = re.compile(r"\\(?:k[fo]?|K|(kt))(\d{1,6}(?:\.\d+)?)")
_ESCAPED_BRACE = re.compile(r"\\([{}])")
_INVISIBLE = re.compile(f"[{WORD_JOINER}\u200e\u200f]")  # the others only set a line's direction
_UNREADABLE = -1


class NotSubtitles(LipreadError):
    """The text has no cues' times in it."""


@dataclass(frozen=True)
class Cue:
    """What subtitles show for one speaker over one span.

    One whose times cannot be read has no length, and stands where the cue before it ends.
    """

    start: float
    end: float
    lines: tuple[str, ...]
    speaker: str | None = None
    pieces: tuple[Word, ...] = ()  # the text between inline timestamps
    styled: tuple[str, ...] = field(default=(), compare=False)  # runs of text, with a tag between each two

    @property
    def text(self) -> str:
        """Its lines as one."""
        return " ".join(self.lines)

    @property
    def words(self) -> tuple[Word, ...]:
        """Its words with their times. It is empty unless inline timestamps time every word."""
        return self.pieces if [piece.word for piece in self.pieces] == self.text.split() else ()


class _LenientSubrip(SubripFormat):
    """Reads WebVTT's times too, and takes no line of text for times, nor faulty times for text."""

    # It matches a line of times twice: the start by looking ahead, and then the end.
    TIMESTAMP = re.compile(rf"(?={_TIMING_LINE})(?=([^-]*))|{_TIMING_LINE}\s*((?:[:,] |\S)*)")

    @staticmethod
    def timestamp_to_ms(groups: Sequence[str]) -> int:
        stamp = re.sub(r":(?=\d{3}$)", ".", "".join("".join(groups).split()))
        return round(1000 * _seconds(stamp)) if re.fullmatch(CLOCK, stamp) else _UNREADABLE


def read_cues(path: StrPath) -> list[Cue]:
    """The cues of a subtitle file, in any of the formats that `parse_cues` reads."""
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
        cues += _voices(event, start, end)
    return sorted((cue for cue in cues if cue.lines), key=lambda cue: cue.start)


def write_timed_vtt(segments: Iterable[Segment]) -> str:
    """One cue a segment, with its word times as inline timestamps."""
    return join_vtt((segment.start, segment.end, _timed_text(segment)) for segment in segments)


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


def _voices(event: pysubs2.SSAEvent, start: float, end: float) -> list[Cue]:
    """A cue for each voice. They share the whole span, unless timestamps say when each takes over."""
    changes = [
        after.start() for before, after in pairwise(_VOICE.finditer(event.text)) if before[1] != after[1]
    ]
    texts = [event.text[first:stop] for first, stop in pairwise([0, *changes, len(event.text)])]
    bare = [_TAG.sub("", text).replace(r"\N", " ").strip() for text in texts]
    stamps = [_STAMP.match(after) or re.search(rf"<({CLOCK})>$", before) for before, after in pairwise(bare)]
    times = [start, *(_seconds(stamp[1]) for stamp in stamps if stamp), end]
    if changes and not (all(stamps) and times == sorted(times)):
        return [replace(_cue(text, event.name, start, end), pieces=()) for text in texts]
    return [_cue(text, event.name, *span) for text, span in zip(texts, pairwise(times), strict=True)]


def _cue(marked: str, name: str, start: float, end: float) -> Cue:
    voice = _VOICE.search(marked)
    stamped = _stamp_karaoke(_ESCAPED_BRACE.sub(lambda brace: f"&#{ord(brace[1])};", marked), start)
    parts = _STAMP.split(_TAG.sub("", pysubs2.SSAEvent(text=_BREAK.sub(r"\\N", stamped)).plaintext))
    texts = [_INVISIBLE.sub("", html.unescape(part)) for part in parts[::2]]
    times = [start, *(min(max(_seconds(stamp), start), end) for stamp in parts[1::2]), end]
    pieces: list[Word] = []
    is_open = False  # the last piece ends inside a word, as a syllable does
    for text, (first, stop) in zip(texts, pairwise(times), strict=True):
        if is_open and text[:1].strip():
            pieces[-1] = Word(pieces[-1].word + one_line(text), pieces[-1].start, stop)
        elif text.strip():
            pieces.append(Word(one_line(text), first, stop))
        is_open = bool(text[-1].strip()) if text else is_open
    return Cue(
        start,
        end,
        tuple(" ".join(line.split()) for line in "".join(texts).split("\n") if line.strip()),
        html.unescape(voice[1]).strip() if voice else name.replace(";", ",") or None,  # SubStation's comma
        tuple(pieces)
        if all(a.start <= a.end <= b.start for a, b in pairwise([*pieces, Word("", end, end)]))
        else (),
        tuple(_STYLE.split(marked)),
    )


def _stamp_karaoke(text: str, start: float) -> str:
    r"""SubStation gives each syllable's length, in hundredths of a second, where WebVTT gives its times.

    A syllable begins where the last one ends, unless `\kt` says how long after the cue's start.
    """
    parts, now, ending = _OVERRIDES.split(text), start, ""
    for at in range(1, len(parts), 2):
        for is_time, hundredths in _KARAOKE.findall(parts[at]):
            parts[at] += ending if is_time else f"{ending}<{clock(now)}>"
            now = (start if is_time else now) + float(hundredths) / 100
            ending = "" if is_time else f"<{clock(now)}>"
    return "".join(parts) + ending


def _seconds(stamp: str) -> float:
    parts = reversed(stamp.replace(",", ".").split(":"))
    return round(sum(float(part) * unit for part, unit in zip(parts, (1, 60, 3600), strict=False)), 3)
