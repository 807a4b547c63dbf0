"""`POST /v1/audio/transcriptions` and `/v1/audio/translations`, as OpenAI's clients call them."""

import asyncio
import json
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack
from typing import Any
from urllib.parse import quote

from fastapi import APIRouter, Request, Response
from fastapi.responses import JSONResponse, StreamingResponse
from starlette.requests import ClientDisconnect
from starlette.types import Receive, Scope, Send

from lipread.recognisers.protocol import Task
from lipread.server.fields import TranscriptionFields
from lipread.server.refusals import Refusal
from lipread.server.responder import Event, Responder
from lipread.server.responses import DiarizedTranscription, Transcription, VerboseTranscription
from lipread.server.service import Served
from lipread.server.upload import Upload, form_body, receive_upload
from lipread.text.formats import render
from lipread.text.transcript import Transcript

router = APIRouter()

# Why a plain-text answer is empty, or nearly so. It is percent-encoded.
ADVICE_HEADER = "Lipread-Advice"
_TEXT_FORMATS = {"text": ("txt", "text/plain"), "srt": ("srt", "text/plain"), "vtt": ("vtt", "text/vtt")}
_TEXT = {"schema": {"type": "string"}}
_ROUTE: dict[str, Any] = {
    "response_model": Transcription | VerboseTranscription | DiarizedTranscription,
    "responses": {200: {"content": dict.fromkeys(["text/plain", "text/vtt", "text/event-stream"], _TEXT)}},
    "openapi_extra": form_body(TranscriptionFields, "A video, or sound."),
}


@router.post("/v1/audio/transcriptions", **_ROUTE)
async def transcribe(request: Request, service: Served) -> Response:
    """Read the speech in a video or a sound file."""
    return await _answer(request, service, "transcribe")


@router.post("/v1/audio/translations", **_ROUTE)
async def translate(request: Request, service: Served) -> Response:
    """Read speech in any language, and write it in English."""
    return await _answer(request, service, "translate")


async def _answer(request: Request, service: Served, task: Task) -> Response:
    loop, events = asyncio.get_running_loop(), asyncio.Queue[Event | None]()

    def emit(event: Event) -> None:
        if fields.stream:
            loop.call_soon_threadsafe(events.put_nowait, event)

    async with AsyncExitStack() as held:
        upload, fields = await held.enter_async_context(receive_upload(request, service, TranscriptionFields))
        reader = service.reader(fields.model, fields.min_confidence)
        responder = Responder(upload, reader, fields, task, emit)
        if not fields.stream:
            return _whole(*await upload.run(responder.run), fields)
        reading = asyncio.create_task(upload.run(responder.run))
        reading.add_done_callback(lambda _: events.put_nowait(None))
        held.push_async_callback(_stop, upload, reading)
        # Until the first event, a failure can still be the answer's status.
        if (first := await events.get()) is None:
            await reading
        return _EventStream(_lines(first, events, reading, fields), held.pop_all())


def _whole(transcript: Transcript, answer: Event, fields: TranscriptionFields) -> Response:
    if fields.response_format not in _TEXT_FORMATS:
        return JSONResponse(answer)
    output_format, media_type = _TEXT_FORMATS[fields.response_format]
    headers = {ADVICE_HEADER: quote(answer["advice"], safe=" ,:;'()=")} if "advice" in answer else None
    return Response(render(transcript, output_format), headers=headers, media_type=media_type)


async def _lines(
    event: Event | None,
    events: asyncio.Queue[Event | None],
    reading: asyncio.Task[tuple[Transcript, Event]],
    fields: TranscriptionFields,
) -> AsyncIterator[str]:
    """OpenAI streams no verbose_json, so that alone has our events. In others they are only keep-alives."""
    while event is not None:
        wanted = fields.response_format == "verbose_json" or event["type"].startswith("transcript.text.")
        yield _data(event) if wanted else ":\n\n"
        event = await events.get()
    try:
        _, answer = await asyncio.shield(reading)
        if fields.response_format != "verbose_json":
            del answer["usage"]  # OpenAI's type for this event counts only tokens
        yield _data({"type": "transcript.text.done", **answer})
    except (Refusal, ClientDisconnect, OSError) as error:
        yield _data({"type": "error", **Refusal.of(error).body()})


def _data(event: Event) -> str:
    return f"data: {json.dumps(event)}\n\n"


async def _stop(upload: Upload, reading: asyncio.Task[tuple[Transcript, Event]]) -> None:
    """The file must stay open until the thread has let go of it."""
    upload.abandon()
    await asyncio.gather(reading, return_exceptions=True)


class _EventStream(StreamingResponse):
    """It keeps the upload and its place until the last event is sent, or the client leaves."""

    def __init__(self, lines: AsyncIterator[str], held: AsyncExitStack) -> None:
        # The header stops nginx from holding events back.
        super().__init__(lines, headers={"X-Accel-Buffering": "no"}, media_type="text/event-stream")
        self._held = held

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async with self._held:
            await super().__call__(scope, receive, send)
