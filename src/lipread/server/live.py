"""The WebSocket: timed JPEG frames come in, and captions go out."""

import asyncio
import base64
import struct
from contextlib import suppress
from typing import Any, cast

import av
from fastapi import APIRouter, WebSocket, WebSocketDisconnect

from lipread.arrays import Pixels
from lipread.errors import LipreadError, MediaError
from lipread.pipeline.framing import MouthPosition
from lipread.pipeline.transcriber import Caption
from lipread.server.recording import BookRecogniser, TakeJudge
from lipread.server.refusals import Refusal
from lipread.server.responses import mouth_json
from lipread.server.service import FIRST_MODEL, PHRASES, Served, Service
from lipread.text.formats import segment_json

router = APIRouter()

MAX_MESSAGE_BYTES = 2 << 20
_MAX_PIXELS = 2048 * 1152
_PROTOCOL = "lipread"
_TIME = struct.Struct("<d")
_POLICY_VIOLATION, _TRY_AGAIN_LATER = 1008, 1013

Event = dict[str, Any]


class Session:
    """One connection's stream. If it reads phrases or records them, its final captions offer takes."""

    def __init__(self, service: Service, model: str, record: bool) -> None:
        reader, self._store = service.reader(model), service.store
        self._judge = None
        if record or model == PHRASES:
            recogniser = BookRecogniser(service.store, record)
            reader, self._judge = reader.with_recogniser(recogniser), TakeJudge(recogniser)
        spec = reader.recogniser.spec
        if "video" not in (lips := spec.parts.lips.spec if spec.parts else spec).streams or lips.needs_both:
            message = f"live captions read only the lips, and {spec.name} needs sound. Choose another model"
            raise Refusal(400, message, "unsupported_value", "model")
        self._mouths: dict[int, MouthPosition] = {}
        self._stream = reader.stream(modality="video", watch=self._see)
        self._decoder = av.CodecContext.create("mjpeg", "r")
        self._decoder.thread_count, self._decoder.options = 1, {"max_pixels": str(_MAX_PIXELS)}

    def push(self, message: bytes) -> list[Event]:
        """The answers to one frame."""
        image = self._decode(message[_TIME.size :])
        (time,) = _TIME.unpack_from(message)
        if self._judge:
            self._judge.frame_arrived(time)
        events = self._events(self._stream.push(image, time), finished=False)
        mouths, self._mouths = [mouth_json(mouth) for mouth in self._mouths.values()], {}
        return [*events, {"type": "frame", "time": time, "mouths": mouths, "hint": self._stream.hint}]

    def finish(self) -> list[Event]:
        """The answers to `finish`."""
        return [*self._events(self._stream.finish(), finished=True), {"type": "finished"}]

    def _see(self, mouth: MouthPosition) -> None:
        self._mouths[mouth.face] = mouth
        if self._judge:
            self._judge.see(mouth)

    def _decode(self, jpeg: bytes) -> Pixels:
        with suppress(av.FFmpegError):
            for frame in self._decoder.decode(av.Packet(jpeg)) if jpeg else ():
                return cast(Pixels, frame.to_ndarray(format="rgb24"))
        raise MediaError("a frame is its time as 8 bytes, and then a JPEG of at most 1920x1080 pixels")

    def _events(self, captions: list[Caption], finished: bool) -> list[Event]:
        return [
            {"type": "caption", "final": caption.final, "segment": segment_json(caption.segment)}
            | self._take(caption, finished)
            for caption in captions
            if not (self._judge and self._judge.is_bystander(caption.segment.face))
        ]

    def _take(self, caption: Caption, finished: bool) -> Event:
        if self._judge is None or caption.crops is None:
            return {}
        try:
            take = self._judge.take(caption.segment, caption.crops, finished)
        except Refusal as refusal:
            return {"take": None, "problem": str(refusal), "problem_code": refusal.code}
        self._store.hold(take)
        return {"take": take.id, "image": base64.b64encode(take.jpeg).decode()}


@router.websocket("/v1/live")
async def live(socket: WebSocket, service: Served, model: str = FIRST_MODEL, record: bool = False) -> None:
    """Caption the frames that a client sends."""
    await socket.accept(_PROTOCOL if _PROTOCOL in socket.scope["subprotocols"] else None)
    with suppress(WebSocketDisconnect):
        try:
            with service.streams.place():
                await _converse(socket, service, await service.streams.run(Session, service, model, record))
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
