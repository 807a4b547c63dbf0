"""`POST /v1/audio/transcriptions`, as OpenAI's clients call it."""

import asyncio
import math
import zlib
from dataclasses import asdict
from typing import Any, Literal

from fastapi import APIRouter, Request, Response
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field, ValidationError
from starlette.datastructures import FormData, UploadFile

from lipread.errors import describe_invalid
from lipread.pipeline.framing import MouthPosition
from lipread.pipeline.reader import Reader
from lipread.runtime.network import Modality
from lipread.server.capacity import limited
from lipread.server.refusals import Refusal
from lipread.server.service import FIRST_MODEL, PHRASES, Served
from lipread.server.upload import Upload
from lipread.text.formats import render, segment_json
from lipread.text.transcript import Segment, Transcript

router = APIRouter()

_TEXT_FORMATS = {"text": ("txt", "text/plain"), "srt": ("srt", "text/plain"), "vtt": ("vtt", "text/vtt")}


class Fields(BaseModel):
    """OpenAI's other fields, such as `language` and `prompt`, are accepted and change nothing."""

    model: str = Field(FIRST_MODEL, description=f"A served model, {PHRASES}, or {FIRST_MODEL} for the first.")
    response_format: Literal["json", "text", "verbose_json", "srt", "vtt"] = "json"
    modality: Modality = Field("auto", description="auto reads every stream that the file and model have.")
    face: int | None = Field(None, ge=0, description="Read only this face, counted from 0.")
    cropped: bool = Field(False, description="The picture shows only a mouth.")
    include: list[str] = Field([], description="mouths and subtitles add those keys to verbose_json.")
    stream: bool = Field(False, description="Must be false; /v1/live streams.")


def _request_body() -> dict[str, Any]:
    schema = Fields.model_json_schema()
    file = {"type": "string", "format": "binary", "description": "A video, or sound."}
    schema |= {"properties": {"file": file, **schema["properties"]}, "required": ["file"]}
    return {"requestBody": {"required": True, "content": {"multipart/form-data": {"schema": schema}}}}


# The form is parsed by hand, because FastAPI would take in the whole upload before a place is found for it.
@router.post("/v1/audio/transcriptions", openapi_extra=_request_body())
async def transcribe(request: Request, service: Served) -> Response:
    """Read the speech in a video or a sound file."""
    settings = service.settings
    with service.files.place():
        bounded = limited(request, settings.max_upload_megabytes << 20, settings.idle_seconds)
        async with bounded.form(max_files=1, max_fields=32, max_part_size=1 << 15) as form:
            file, fields = _parse(form)
            reader = service.reader(fields.model)
            upload = Upload(file.file, (file.filename or "the upload")[:200], settings.max_minutes)
            watcher = asyncio.create_task(_notice_leaving(request, upload))
            try:
                return await service.files.run(_answer, upload, reader, fields)
            finally:
                upload.abandoned = True
                watcher.cancel()


def _parse(form: FormData) -> tuple[UploadFile, Fields]:
    if not isinstance(file := form.get("file"), UploadFile):
        raise Refusal(400, "send a video as the multipart field named file", "missing_file", "file")
    try:
        fields = Fields.model_validate(
            {**form, "include": form.getlist("include[]") + form.getlist("include")}
        )
    except ValidationError as error:
        raise Refusal(400, describe_invalid(error), param=str(error.errors()[0]["loc"][0])) from error
    if fields.stream:
        raise Refusal(400, "a file's transcript is not streamed; live frames go to /v1/live", param="stream")
    return file, fields


async def _notice_leaving(request: Request, upload: Upload) -> None:
    while (await request.receive())["type"] != "http.disconnect":
        pass
    upload.abandoned = True


def _answer(upload: Upload, reader: Reader, fields: Fields) -> Response:
    transcript = upload.read(reader, fields.modality, fields.face, fields.cropped)
    if fields.response_format == "json":
        return JSONResponse({"text": transcript.text})
    if fields.response_format == "verbose_json":
        return JSONResponse({**_verbose(transcript, upload, fields.include), "advice": transcript.advice})
    output_format, media_type = _TEXT_FORMATS[fields.response_format]
    return Response(render(transcript, output_format), media_type=media_type)


def _verbose(transcript: Transcript, upload: Upload, include: list[str]) -> dict[str, Any]:
    segments = [_whisper_segment(number, segment) for number, segment in enumerate(transcript.segments)]
    body = {
        "task": "transcribe",
        "language": "unknown",
        "duration": round(max([upload.seconds, *(segment.end for segment in transcript.segments)]), 3),
        "text": transcript.text,
        "segments": segments,
        "words": [word for segment in segments if segment["sure"] for word in segment["words"]],
        "warnings": upload.warnings,
    }
    if "mouths" in include:
        body["mouths"] = [mouth_json(mouth) for mouth in upload.mouths]
    if "subtitles" in include:
        body["subtitles"] = {kind: render(transcript, kind) for kind in ("srt", "vtt", "txt")}
    return body


def _whisper_segment(number: int, segment: Segment) -> dict[str, Any]:
    """Typed clients require all of Whisper's fields, although some mean nothing here."""
    text = segment.text.encode()
    return {
        "id": number,
        **segment_json(segment),
        "avg_logprob": round(math.log(max(segment.confidence, 1e-6)), 4),
        "compression_ratio": round(len(text) / len(zlib.compress(text)), 3),
        "no_speech_prob": 0.0,
        "seek": 0,
        "temperature": 0.0,
        "tokens": [],
    }


def mouth_json(mouth: MouthPosition) -> dict[str, float]:
    return {name: round(value, 4) for name, value in asdict(mouth).items()}
