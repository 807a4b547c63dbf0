"""`POST /v1/subtitles`: a transcript that a client has corrected, written in one of the usual formats."""

from typing import Annotated

from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import PlainTextResponse
from pydantic import BaseModel, Field

from lipread.server.capacity import json_body, receive_json
from lipread.server.service import Served
from lipread.text.formats import OutputFormat, render
from lipread.text.segments import Segment, Word
from lipread.text.transcript import Transcript

router = APIRouter()

_MAX_BYTES = 16 << 20
Seconds = Annotated[float, Field(ge=0, lt=100 * 3600)]


class CorrectedWord(BaseModel):
    word: str
    start: Seconds
    end: Seconds
    probability: float = 1.0


class CorrectedSegment(BaseModel):
    start: Seconds
    end: Seconds
    text: str = Field(max_length=5000)
    face: int | None = Field(None, ge=0)
    confidence: float = 1.0
    sure: bool = True
    words: list[CorrectedWord] = Field([], description="Their times are used if they still spell the text.")


class Corrected(BaseModel):
    format: OutputFormat
    segments: list[CorrectedSegment] = Field(description="As in verbose_json.")
    speakers: list[Annotated[str, Field(max_length=60)]] = Field(
        [], description="Names for face 0, 1 and so on."
    )


@router.post("/v1/subtitles", response_class=PlainTextResponse, openapi_extra=json_body(Corrected))
async def subtitles(request: Request, service: Served) -> Response:
    """Write segments as `transcribe` would, after their words or their speakers' names were changed."""
    corrected = await receive_json(request, Corrected, _MAX_BYTES, service.settings.idle_seconds)
    segments = tuple(
        Segment(**each.model_dump(exclude={"words"}), words=tuple(Word(**dict(word)) for word in each.words))
        for each in corrected.segments
    )
    transcript = Transcript(segments, speakers=tuple(corrected.speakers))
    return PlainTextResponse(await run_in_threadpool(render, transcript, corrected.format))
