"""The shapes of a transcription's answers and events: OpenAI's, with some fields of our own."""

import math
import zlib
from dataclasses import asdict
from itertools import count
from string import ascii_uppercase
from typing import Any, Literal

from pydantic import BaseModel, Field

from lipread.pipeline.framing import MouthPosition
from lipread.recognisers.protocol import Task
from lipread.text.formats import segment_json
from lipread.text.segments import Segment, Streams
from lipread.text.transcript import Transcript

AdviceCode = Literal["unsure", "no_speech", "unread"]


class Mouth(BaseModel):
    """A mouth's centre and its crop's width, as fractions of the picture."""

    time: float
    face: int
    x: float
    y: float
    size: float


class Word(BaseModel):
    """One word, with its times in seconds."""

    word: str
    start: float
    end: float
    probability: float


class Candidate(BaseModel):
    """One of the answers that a segment might have had."""

    phrase: str
    score: float


class Usage(BaseModel):
    """How much was read."""

    type: Literal["duration"]
    seconds: float


class Language(BaseModel):
    """A language that was heard."""

    code: str = Field(description="An ISO 639 code.")


class Logprob(BaseModel):
    """How likely one word is."""

    token: str = Field(description="A whole word.")
    logprob: float
    bytes: list[int]


class VerboseSegment(BaseModel):
    """A sentence, or as much of one as one speaker said."""

    id: int
    start: float
    end: float
    text: str
    face: int | None = Field(description="Whose voice it is. Null for a voice with no face.")
    in_view: bool = Field(description="Whether the speaker's lips show.")
    voice: int | None = Field(None, description="Tells apart the voices that have no face, from 0.")
    overlap: bool = Field(False, description="Whether another face speaks at the same time.")
    speaker: str | None = Field(
        None, description="The name or label, if there are several speakers or any was named."
    )
    language: str | None = None
    model: str | None = Field(None, description="The model that read it.")
    streams: Streams | None = Field(None, description="What that model read it from.")
    confidence: float
    sure: bool = Field(description="Whether the text is fit to show.")
    words: list[Word]
    candidates: list[Candidate] | None = Field(None, description="From a phrase book or a classifier.")
    avg_logprob: float = Field(description="The logarithm of the confidence.")
    compression_ratio: float
    # Typed clients require all of Whisper's fields, although these mean nothing here.
    no_speech_prob: float
    seek: int
    temperature: float
    tokens: list[int]


class DiarizedSegment(BaseModel):
    """A sure segment, with its speaker."""

    type: Literal["transcript.text.segment"]
    id: str
    start: float
    end: float
    text: str
    speaker: str = Field(description="A name from speakers, or else A, B and so on, in order of speaking.")
    face: int | None


class Transcription(BaseModel):
    """The answer for json."""

    text: str
    usage: Usage
    languages: list[Language] | None = Field(None, description="From a model that tells them apart.")
    logprobs: list[Logprob] | None = None
    advice: str | None = Field(None, description="Why there is little or no text, and what to try.")
    advice_code: AdviceCode | None = None
    warnings: list[str] = Field([], description="Such as where the file is damaged.")


class VerboseTranscription(Transcription):
    """The answer for verbose_json."""

    task: Task
    model: str = Field(description="The model that read the file.")
    language: str = Field(description="An ISO 639 code, or unknown.")
    duration: float
    face_count: int = Field(description="Voices with no face are numbered from here.")
    frame_rate: float | None = Field(description="Of the video. Cues are two frames apart.")
    segments: list[VerboseSegment] = Field(description="Unsure ones too.")
    words: list[Word] = Field(description="Of the sure segments.")
    mouths: list[Mouth] | None = None
    subtitles: dict[str, str] | None = None


class DiarizedTranscription(Transcription):
    """The answer for diarized_json."""

    task: Task
    duration: float
    segments: list[DiarizedSegment]


def verbose_segment(number: int, fields: dict[str, Any]) -> dict[str, Any]:
    """A `VerboseSegment`, given a segment of the json format."""
    text = fields["text"].encode()
    return {
        "id": number,
        **fields,
        "avg_logprob": _log(fields["confidence"]),
        "compression_ratio": round(len(text) / len(zlib.compress(text)), 3),
        "no_speech_prob": 0,
        "seek": 0,
        "temperature": 0,
        "tokens": [],
    }


def diarized_segments(transcript: Transcript) -> list[dict[str, Any]]:
    """A `DiarizedSegment` for each sure segment. Speakers who were given no name get OpenAI's letters."""
    labels: dict[int | None, str] = {
        at: name.strip() for at, name in enumerate(transcript.speakers) if name.strip()
    }
    taken = set(labels.values())
    letters = (
        letter * length for length in count(1) for letter in ascii_uppercase if letter * length not in taken
    )
    segments: list[dict[str, Any]] = []
    for segment in (each for each in transcript.segments if each.sure):
        if (number := transcript.number(segment)) not in labels:
            labels[number] = next(letters)
        fields = {
            key: value for key, value in segment_json(segment).items() if key in DiarizedSegment.model_fields
        }
        segments.append(
            {
                "type": "transcript.text.segment",
                "id": f"seg_{len(segments)}",
                **fields,
                "speaker": labels[number],
            }
        )
    return segments


def logprobs_of(segment: Segment) -> list[dict[str, Any]]:
    """A `Logprob` for each word."""
    words = [(word.word, word.probability) for word in segment.words] or [(segment.text, segment.confidence)]
    return [{"token": word, "logprob": _log(chance), "bytes": list(word.encode())} for word, chance in words]


def mouth_json(mouth: MouthPosition) -> dict[str, float]:
    """A `Mouth`."""
    return {name: round(value, 4) for name, value in asdict(mouth).items()}


def _log(probability: float) -> float:
    return round(math.log(max(probability, 1e-6)), 4)
