"""Writing captions as subtitle files, whose text no player takes for markup."""

import colorsys
import html
import re
import unicodedata
from collections.abc import Iterable, Sequence

import pysubs2
from pysubs2.formats.webvtt import WebVTTFormat

from lipread.text.cueing import Caption

# SRT has no escapes. This invisible character breaks up whatever would be a tag or a timing line.
WORD_JOINER = "\u2060"
_SRT_MARKUP = re.compile(r"(?<=[<{&\\])(?=\S)|(?<=--)(?=>)")
_RIGHT_TO_LEFT_MARK = "\u200f"
# Those of the page, in its overlay.js. The first six are distinct to most kinds of colour blindness.
_COLOURS = (
    *("#6ff5ee", "#ffc857", "#ff9ecb", "#a5b8ff", "#b6f27c", "#ff9b73", "#3ec98a", "#d98bf5"),
    *("#fff36b", "#4db2ff", "#ff7079", "#cfd6d8", "#c9a26b", "#a8b545", "#ffdcc4", "#35b5b0"),
)
_GOLDEN_ANGLE = 137.5


def write_srt(captions: Iterable[Caption]) -> str:
    """SubRip subtitles, with a name in the text where the speaker changes."""
    file = pysubs2.SSAFile()
    for caption in captions:
        file.append(_event(caption, _SRT_MARKUP.sub(WORD_JOINER, "\n".join(caption.lines))))
    return file.to_string("srt", keep_ssa_tags=True)


def write_vtt(captions: Iterable[Caption]) -> str:
    """WebVTT subtitles, with speakers' names as voices."""
    cues = []
    for caption in captions:
        name, text = (html.escape(each, quote=False) for each in (caption.speaker, "\n".join(caption.speech)))
        cues.append((caption.start, caption.end, f"<v {name}>{text}</v>" if name else text))
    return join_vtt(cues)


def join_vtt(cues: Iterable[tuple[float, float, str]]) -> str:
    """A WebVTT file of cues whose text is markup already. pysubs2 would drop the voices."""
    blocks = [
        f"{clock(max(start, 0))} --> {clock(max(end, start + 0.001, 0.001))}\n{text}"
        for start, end, text in cues
    ]
    return "\n\n".join(["WEBVTT", *blocks]) + "\n\n"


def write_ass(captions: Sequence[Caption]) -> str:
    """SubStation Alpha subtitles, with a colour for each speaker. A lone speaker is white."""
    return styled(captions).to_string("ass")


def styled(captions: Sequence[Caption], aspect: float = 16 / 9) -> pysubs2.SSAFile:
    """A SubStation script for a picture of this width over its height, with a style for each speaker."""
    file = pysubs2.SSAFile()
    width, height = round(1080 * aspect), 1080
    file.info.update(PlayResX=str(width), PlayResY=str(height), WrapStyle="0")
    size = round(min(height / 17, width / 21))  # a line of 42 characters fits an upright picture too
    colours = {caption.speaker: caption.colour for caption in captions}
    styles = {speaker: f"Speaker{number}" if number else "Default" for number, speaker in enumerate(colours)}
    for speaker, name in styles.items():
        file.styles[name] = pysubs2.SSAStyle(
            fontsize=size,
            primarycolor=pysubs2.Color(*bytes.fromhex(colours[speaker][1:] if len(styles) > 1 else "ffffff")),
            outline=round(size / 14, 1),
            shadow=0,
            marginl=width // 40,
            marginr=width // 40,
            marginv=height // 18,
            encoding=-1,  # has libass take each line's direction from its text
        )
    for caption in captions:
        # A line runs the way of its first letter, which a name must not decide.
        mark = _RIGHT_TO_LEFT_MARK if _runs_right_to_left("".join(caption.speech)) else ""
        event = _event(caption, r"\N".join(mark + _ass_text(line) for line in caption.lines))
        event.style, event.name = styles[caption.speaker], caption.speaker.replace(",", ";")
        file.append(event)
    return file


def speaker_colour(number: int) -> str:
    """A speaker's colour, as `#rrggbb`. Each past the listed ones is far round the wheel from the last."""
    if number < len(_COLOURS):
        return _COLOURS[number]
    parts = colorsys.hls_to_rgb(number * _GOLDEN_ANGLE / 360 % 1, 0.78, 0.7)
    return "#" + bytes(round(255 * part) for part in parts).hex()


def clock(seconds: float) -> str:
    """A time as WebVTT writes it."""
    return WebVTTFormat.ms_to_timestamp(round(seconds * 1000))


def _event(caption: Caption, text: str) -> pysubs2.SSAEvent:
    return pysubs2.SSAEvent(round(caption.start * 1000), round(caption.end * 1000), text)


def _ass_text(line: str) -> str:
    """libass has escapes for braces alone, so the rest is broken up as in SRT."""
    return _SRT_MARKUP.sub(WORD_JOINER, line).replace("{", r"\{").replace("}", r"\}")


def _runs_right_to_left(text: str) -> bool:
    kinds = list(map(unicodedata.bidirectional, text))
    return kinds.count("R") + kinds.count("AL") > kinds.count("L")
