"""A transcript as txt, srt, vtt, tsv or json. All but JSON leave unsure segments out."""

import csv
import io
import json
from collections.abc import Callable
from typing import Any, Literal

from lipread.text.captions import one_line, write_srt, write_vtt
from lipread.text.transcript import Segment, Transcript

OutputFormat = Literal["txt", "srt", "vtt", "tsv", "json"]


def render(transcript: Transcript, output_format: str) -> str:
    """The contents of a file in one of `FORMATS`."""
    return _WRITERS[output_format](transcript)


def as_json(transcript: Transcript) -> dict[str, Any]:
    return {"text": transcript.text, "segments": [segment_json(segment) for segment in transcript.segments]}


def segment_json(segment: Segment) -> dict[str, Any]:
    fields: dict[str, Any] = {
        "start": round(segment.start, 3),
        "end": round(segment.end, 3),
        "text": segment.text,
        "face": segment.face,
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
    return "".join(f"{one_line(segment.text)}\n" for segment in _sure(transcript))


def _tsv(transcript: Transcript) -> str:
    """Whisper's columns, with times in milliseconds."""
    table = io.StringIO()
    writer = csv.writer(table, delimiter="\t", lineterminator="\n")
    writer.writerow(["start", "end", "text"])
    for segment in _sure(transcript):
        writer.writerow(
            [round(segment.start * 1000), round(segment.end * 1000), spreadsheet_text(segment.text)]
        )
    return table.getvalue()


_WRITERS: dict[str, Callable[[Transcript], str]] = {
    "txt": _txt,
    "srt": lambda transcript: write_srt(_sure(transcript)),
    "vtt": lambda transcript: write_vtt(_sure(transcript)),
    "tsv": _tsv,
    "json": lambda transcript: json.dumps(as_json(transcript), ensure_ascii=False) + "\n",
}
FORMATS = tuple(_WRITERS)
