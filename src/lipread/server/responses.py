"""The shapes of a transcription's answers and events: OpenAI's, with some fields of our own."""

import math
import zlib
from dataclasses import asdict
from string import ascii_uppercase
from typing import Literal

from pydantic import BaseModel, Field

from lipread.pipeline.framing import MouthPosition
from lipread.text.formats import segment_json
from lipread.text.segments import Segment

AdviceCode = Literal["unsure", "no_speech", "unread"]


class Mouth(BaseModel):
    """A mouth's centre and its crop's width, as fractions of the picture."""

    time: float
    face: int
    x: float
    y: float
    size: float


class Word(BaseModel):
    word: str
    start: float
    end: float
    probability: float


class Candidate(BaseModel):
    phrase: str
    score: float


class Logprob(BaseModel):
    token: str = Field(description="A whole word.")
    logprob: float
    bytes: list[int]


class VerboseSegment(BaseModel):
    id: int
    start: float
    end: float
    text: str
    face: int | None = Field(description="Whose voice it is. Null for a voice with no face.")
    in_view: bool = Field(description="Whether the speaker's lips show.")
    voice: int | None = Field(None, description="Tells apart the voices that have no face, from 0.")
    overlap: bool = Field(False, description="Whether another face speaks at the same time.")
    speaker: str | None = Field(None, description="If speakers were named.")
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

    @classmethod
    def of(cls, number: int, segment: Segment, speaker: str | None) -> "VerboseSegment":
        text, fields = segment.text.encode(), segment_json(segment)
        if speaker:
            fields["speaker"] = speaker
        return cls(
            id=number,
            **fields,
            avg_logprob=_log(segment.confidence),
            compression_ratio=round(len(text) / len(zlib.compress(text)), 3),
            no_speech_prob=0,
            seek=0,
            temperature=0,
            tokens=[],
        )


class DiarizedSegment(BaseModel):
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
    logprobs: list[Logprob] | None = None
    advice: str | None = Field(None, description="Why there is little or no text, and what to try.")
    advice_code: AdviceCode | None = None
    warnings: list[str] = Field([], description="Such as where the file is damaged.")


class VerboseTranscription(Transcription):
    """The answer for verbose_json."""

    task: Literal["transcribe"]
    model: str = Field(description="The model that read the file.")
    language: str = Field(description="An ISO 639 code, or unknown.")
    duration: float
    segments: list[VerboseSegment] = Field(description="Unsure ones too.")
    words: list[Word] = Field(description="Of the sure segments.")
    mouths: list[Mouth] | None = None
    subtitles: dict[str, str] | None = None


class DiarizedTranscription(Transcription):
    """The answer for diarized_json."""

    task: Literal["transcribe"]
    duration: float
    segments: list[DiarizedSegment]


class SpeakerLabels:
    """OpenAI's letters, for the speakers who were given no name."""

    def __init__(self, names: list[str]) -> None:
        self._labels: dict[int | None, str] = {face: name for face, name in enumerate(names) if name}

    def __call__(self, face: int | None) -> str:
        number = 0
        while face not in self._labels:
            rounds, letter = divmod(number, len(ascii_uppercase))
            if (label := ascii_uppercase[letter] * (rounds + 1)) not in self._labels.values():
                self._labels[face] = label
            number += 1
        return self._labels[face]


def logprobs_of(segment: Segment) -> list[Logprob]:
    words = [(word.word, word.probability) for word in segment.words] or [(segment.text, segment.confidence)]
    return [Logprob(token=word, logprob=_log(chance), bytes=list(word.encode())) for word, chance in words]


def mouth_json(mouth: MouthPosition) -> dict[str, float]:
    return {name: round(value, 4) for name, value in asdict(mouth).items()}


def _log(probability: float) -> float:
    return round(math.log(max(probability, 1e-6)), 4)
