"""The WebSocket: timed JPEG frames come in, and captions go out."""

import asyncio
import struct
from contextlib import suppress
from typing import Any, cast

import av
from fastapi import APIRouter, WebSocket, WebSocketDisconnect

from lipread.arrays import Pixels
from lipread.errors import LipreadError, MediaError
from lipread.pipeline.framing import MouthPosition
from lipread.pipeline.reader import Reader
from lipread.pipeline.transcriber import Caption
from lipread.server.phrase_store import PhraseStore, Recorder
from lipread.server.refusals import Refusal
from lipread.server.service import FIRST_MODEL, PHRASES, Served, Service
from lipread.server.transcriptions import mouth_json
from lipread.text.formats import segment_json

router = APIRouter()

MAX_MESSAGE_BYTES = 2 << 20
_MAX_PIXELS = 2048 * 1152
_PROTOCOL = "lipread"
_TIME = struct.Struct("<d")
_POLICY_VIOLATION, _TRY_AGAIN_LATER = 1008, 1013

Event = dict[str, Any]


class Session:
    """One connection's stream. `store` holds its takes, if it reads phrases."""

    def __init__(self, reader: Reader, store: PhraseStore | None) -> None:
        self._store = store
        self._mouths: dict[int, MouthPosition] = {}
        self._stream = reader.stream(
            modality="video", watch=lambda seen: self._mouths.update({seen.face: seen})
        )
        self._decoder = av.CodecContext.create("mjpeg", "r")
        self._decoder.thread_count, self._decoder.options = 1, {"max_pixels": str(_MAX_PIXELS)}

    def push(self, message: bytes) -> list[Event]:
        image = self._decode(message[_TIME.size :])
        (time,) = _TIME.unpack_from(message)
        captions = self._stream.push(image, time)
        mouths, self._mouths = [mouth_json(mouth) for mouth in self._mouths.values()], {}
        frame = {"type": "frame", "time": time, "mouths": mouths, "hint": self._stream.hint}
        return [*map(self._caption, captions), frame]

    def finish(self) -> list[Event]:
        return [*map(self._caption, self._stream.finish()), {"type": "finished"}]

    def _decode(self, jpeg: bytes) -> Pixels:
        with suppress(av.FFmpegError):
            for frame in self._decoder.decode(av.Packet(jpeg)) if jpeg else ():
                return cast(Pixels, frame.to_ndarray(format="rgb24"))
        raise MediaError("a frame is its time as 8 bytes, and then a JPEG of at most 1920x1080 pixels")

    def _caption(self, caption: Caption) -> Event:
        event: Event = {"type": "caption", "final": caption.final, "segment": segment_json(caption.segment)}
        if self._store is not None and caption.crops is not None:
            try:
                event["take"] = self._store.hold(caption.crops)
            except MediaError as error:
                event |= {"take": None, "problem": str(error)}
        return event


@router.websocket("/v1/live")
async def live(socket: WebSocket, service: Served, model: str = FIRST_MODEL, record: bool = False) -> None:
    await socket.accept(_PROTOCOL if _PROTOCOL in socket.scope["subprotocols"] else None)
    with suppress(WebSocketDisconnect):
        try:
            reader = service.reader(model)
            reader = reader.with_recogniser(Recorder(service.store)) if record else reader
            with service.streams.place():
                await _converse(
                    socket, service, Session(reader, service.store if record or model == PHRASES else None)
                )
        except (Refusal, LipreadError) as error:
            refusal = Refusal.of(error)
            await socket.send_json({"type": "error", **refusal.body()})
            await socket.close(_TRY_AGAIN_LATER if refusal.status == 429 else _POLICY_VIOLATION)


async def _converse(socket: WebSocket, service: Service, session: Session) -> None:
    patience = service.settings.idle_seconds
    while True:
        try:
            async with asyncio.timeout(patience):
                message = await socket.receive()
        except TimeoutError:
            raise Refusal(408, f"no frame arrived for {patience:g} seconds", "timeout") from None
        if message["type"] == "websocket.disconnect":
            return
        if message.get("bytes") is not None:
            events = await service.streams.run(session.push, message["bytes"])
        elif message["text"] == "finish":
            events = await service.streams.run(session.finish)
        else:
            raise Refusal(400, "send a frame as a binary message, or the text: finish")
        for event in events:
            await socket.send_json(event)
