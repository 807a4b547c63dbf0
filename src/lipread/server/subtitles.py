"""A transcript that a client has corrected, as subtitles, as cues and labels, or within its video."""

import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import IO, Annotated, Literal

from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import PlainTextResponse, StreamingResponse
from pydantic import BaseModel, Field, Json

from lipread.errors import LipreadError
from lipread.pipeline.captioned_video import write_captioned_video
from lipread.server.capacity import json_body, receive_json
from lipread.server.service import Served
from lipread.server.upload import FormFields, form_body, receive_upload, video_response
from lipread.text.cueing import Caption, Layout
from lipread.text.formats import OutputFormat, render
from lipread.text.segments import Segment, Word
from lipread.text.transcript import Transcript

router = APIRouter()

_MAX_BYTES = 16 << 20
_MAX_SPEAKERS = 10_000
Seconds = Annotated[float, Field(ge=0, lt=100 * 3600)]
Number = Annotated[int, Field(ge=0, le=_MAX_SPEAKERS)]


class CorrectedWord(BaseModel):
    """One word, and when it was said."""

    word: str
    start: Seconds
    end: Seconds
    probability: float = 1.0


class CorrectedSegment(BaseModel):
    """A segment of verbose_json, whose words or speaker may have been changed."""

    start: Seconds
    end: Seconds
    text: str = Field(max_length=5000)
    face: Number | None = None
    voice: Number | None = None
    language: str | None = None
    confidence: float = 1.0
    sure: bool = True
    words: list[CorrectedWord] = Field([], description="Their times are used if they still spell the text.")


class CorrectedTranscript(BaseModel):
    """An answer in verbose_json, as a client has changed it."""

    segments: list[CorrectedSegment] = Field(description="As in verbose_json.")
    face_count: Number = Field(0, description="As in verbose_json.")
    frame_rate: float | None = Field(None, ge=1, description="As in verbose_json.")
    speakers: list[Annotated[str, Field(max_length=60)]] = Field(
        [], max_length=_MAX_SPEAKERS, description="Names for speaker 0, 1 and so on."
    )

    def transcript(self) -> Transcript:
        """The same, as the writers take it."""
        segments = tuple(
            Segment(
                **each.model_dump(exclude={"words"}), words=tuple(Word(**dict(word)) for word in each.words)
            )
            for each in self.segments
        )
        layout = Layout(frame_rate=self.frame_rate)
        return Transcript(segments, speakers=tuple(self.speakers), face_count=self.face_count, layout=layout)


class SubtitlesRequest(CorrectedTranscript):
    """A corrected transcript, and the format to write it in."""

    format: OutputFormat


class VideoFields(FormFields):
    """The form of a captioned video, besides its file."""

    max_field_bytes = _MAX_BYTES

    transcript: Json[CorrectedTranscript] = Field(description="The body of /v1/captions, as JSON text.")
    format: Literal["mp4", "mkv", "mov"] = Field("mp4", description="mkv can hold any picture as it is.")
    burn: bool = Field(False, description="Draw the captions on, instead of adding a subtitle track.")


class SpeakerLabel(BaseModel):
    """What a speaker is called."""

    label: str
    unnamed: str = Field(description="The label that they would have with no name.")


class Captions(BaseModel):
    """What a player needs to show a transcript as its subtitles would."""

    captions: list[Caption]
    labelled: bool = Field(description="False for a lone speaker with no name, who goes without a label.")
    speakers: list[SpeakerLabel] = Field(description="By their numbers.")


@router.post("/v1/subtitles", response_class=PlainTextResponse, openapi_extra=json_body(SubtitlesRequest))
async def subtitles(request: Request, service: Served) -> Response:
    """Write segments as transcribe would, after their words or their speakers were changed."""
    asked = await receive_json(request, SubtitlesRequest, _MAX_BYTES, service.settings.idle_seconds)
    return PlainTextResponse(await run_in_threadpool(lambda: render(asked.transcript(), asked.format)))


@router.post("/v1/captions", openapi_extra=json_body(CorrectedTranscript))
async def captions(request: Request, service: Served) -> Captions:
    """The cues and the speakers' labels that every subtitle format would have."""
    asked = await receive_json(request, CorrectedTranscript, _MAX_BYTES, service.settings.idle_seconds)
    return await run_in_threadpool(lambda: _captions(asked.transcript()))


@router.post(
    "/v1/captioned-videos",
    response_class=StreamingResponse,
    responses={200: {"content": {"video/*": {}}}},
    openapi_extra=form_body(VideoFields, "A video."),
)
async def captioned_video(request: Request, service: Served) -> StreamingResponse:
    """The video with a subtitle track, or with its captions drawn on."""
    async with receive_upload(request, service, VideoFields) as (upload, fields):
        file = await upload.run(lambda source: _write_video(source, fields, upload.checkpoint))
    return video_response(file, fields.format)


def _captions(transcript: Transcript) -> Captions:
    faces = max(
        [transcript.face_count, *(each.face + 1 for each in transcript.segments if each.face is not None)]
    )
    count = max(
        [
            faces,
            len(transcript.speakers),
            *((transcript.number(each) or 0) + 1 for each in transcript.segments),
        ]
    )
    everyone = [
        Segment(0, 0, "", face=number) if number < faces else Segment(0, 0, "", voice=number - faces)
        for number in range(count)
    ]
    unnamed = transcript.with_speakers()
    return Captions(
        captions=list(transcript.captions),
        labelled=any(map(transcript.label, everyone)),
        speakers=[
            SpeakerLabel(label=transcript.speaker(each), unnamed=unnamed.speaker(each)) for each in everyone
        ],
    )


def _write_video(source: IO[bytes], fields: VideoFields, checkpoint: Callable[[float], None]) -> IO[bytes]:
    """The file that is returned has no name, so it is gone when it is closed or the server ends."""
    with tempfile.TemporaryDirectory(prefix="lipread-") as folder:
        target = Path(folder, f"captioned.{fields.format}")
        try:
            write_captioned_video(
                fields.transcript.transcript(),
                source,
                target,
                burn=fields.burn,
                progress=lambda done_s, total_s: checkpoint(max(done_s, total_s or 0)),
            )
        except LipreadError as error:
            raise type(error)(str(error).replace(str(target), target.name)) from error
        with target.open("rb") as written:
            shutil.copyfileobj(written, file := tempfile.TemporaryFile())  # noqa: SIM115
    return file
