"""A transcript as txt, srt, vtt, ass, tsv or json. All but JSON leave unsure segments out."""

import csv
import io
import json
from collections.abc import Callable
from typing import Any, Literal, Protocol

from lipread.errors import LipreadError
from lipread.text.captions import write_ass, write_srt, write_vtt
from lipread.text.cueing import Caption
from lipread.text.line_breaks import one_line
from lipread.text.segments import Segment

OutputFormat = Literal["txt", "srt", "vtt", "ass", "tsv", "json"]


class Transcript(Protocol):
    """What the formats need of a `lipread.Transcript`."""

    @property
    def segments(self) -> tuple[Segment, ...]: ...
    @property
    def captions(self) -> tuple[Caption, ...]: ...
    @property
    def text(self) -> str: ...
    @property
    def language(self) -> str | None: ...
    def label(self, segment: Segment) -> str: ...


def render(transcript: Transcript, output_format: str) -> str:
    """The contents of a file in one of `FORMATS`."""
    if output_format not in _WRITERS:
        raise LipreadError(f"unknown format {output_format!r}: use {', '.join(FORMATS)}")
    return _WRITERS[output_format](transcript)


def as_json(transcript: Transcript) -> dict[str, Any]:
    """What the json format holds."""
    speaker = transcript.label
    segments = [
        segment_json(each) | ({"speaker": speaker(each)} if speaker(each) else {})
        for each in transcript.segments
    ]
    language = {"language": transcript.language} if transcript.language else {}
    return {"text": transcript.text, **language, "segments": segments}


def segment_json(segment: Segment) -> dict[str, Any]:
    """One segment of the json format, without its speaker's name."""
    fields: dict[str, Any] = {
        "start": round(segment.start, 3),
        "end": round(segment.end, 3),
        "text": segment.text,
        "face": segment.face,
        "in_view": segment.in_view,
        "confidence": round(segment.confidence, 4),
        "sure": segment.sure,
        "words": [
            {
                "word": word.word,
                "start": round(word.start, 3),
                "end": round(word.end, 3),
                "probability": round(word.probability, 4),
            }
            for word in segment.words
        ],
    }
    known = {
        "language": segment.language,
        "model": segment.model,
        "streams": segment.streams,
        "overlap": segment.overlap,
    }
    fields |= {name: value for name, value in known.items() if value}
    if segment.voice is not None:
        fields["voice"] = segment.voice
    if segment.candidates:
        fields["candidates"] = [
            {"phrase": each.phrase, "score": round(each.score, 4)} for each in segment.candidates
        ]
    return fields


def spreadsheet_text(text: str) -> str:
    """Text for one cell, marked so that no spreadsheet runs it as a formula."""
    line = one_line(text)
    return f"'{line}" if line.startswith(("=", "+", "-", "@")) else line


def _sure(transcript: Transcript) -> list[Segment]:
    return [segment for segment in transcript.segments if segment.sure and one_line(segment.text)]


def _txt(transcript: Transcript) -> str:
    lines = (filter(None, [transcript.label(segment), segment.text]) for segment in _sure(transcript))
    return "".join(f"{one_line(': '.join(parts))}\n" for parts in lines)


def _tsv(transcript: Transcript) -> str:
    """Whisper's columns, with times in milliseconds, and then any speaker."""
    table, speaker, segments = io.StringIO(), transcript.label, _sure(transcript)
    columns = ["start", "end", "text", *(["speaker"] if any(map(speaker, segments)) else [])]
    writer = csv.writer(table, delimiter="\t", lineterminator="\n")
    writer.writerow(columns)
    for each in segments:
        times = [round(each.start * 1000), round(each.end * 1000)]
        writer.writerow(
            [*times, spreadsheet_text(each.text), spreadsheet_text(speaker(each))][: len(columns)]
        )
    return table.getvalue()


_WRITERS: dict[str, Callable[[Transcript], str]] = {
    "txt": _txt,
    "srt": lambda transcript: write_srt(transcript.captions),
    "vtt": lambda transcript: write_vtt(transcript.captions),
    "ass": lambda transcript: write_ass(transcript.captions),
    "tsv": _tsv,
    "json": lambda transcript: json.dumps(as_json(transcript), ensure_ascii=False) + "\n",
}
FORMATS = tuple(_WRITERS)
# The videos that `lipread.pipeline.captioned_video` writes.
CAPTIONED_FORMATS = ("mp4", "mkv", "mov")
