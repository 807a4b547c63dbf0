"""`POST /v1/previews`: a copy of any readable file that a browser can play, on the transcript's clock."""

import tempfile
from collections.abc import Callable
from contextlib import ExitStack, closing
from typing import IO, Literal, cast

import av
import numpy as np
from fastapi import APIRouter, Request
from fastapi.responses import StreamingResponse
from pydantic import Field

from lipread.arrays import SAMPLE_RATE
from lipread.media.decode import Media
from lipread.media.encode import AAC_OPTIONS
from lipread.media.picture import Picture
from lipread.server.service import Served
from lipread.server.upload import FormFields, form_body, receive_upload, video_response

router = APIRouter()

_FRAME_RATE = 25
_LONGEST_SIDE = 854
# For each container: the picture's encoder and the sound's, each with its options.
_ENCODERS: dict[str, tuple[str, dict[str, str], str, dict[str, str]]] = {
    "mp4": ("libx264", {"crf": "27", "preset": "superfast", "g": "50"}, "aac", AAC_OPTIONS),
    "webm": (
        "libvpx",
        {"crf": "20", "b": "1M", "deadline": "realtime", "cpu-used": "8", "g": "50"},
        "libopus",
        {},
    ),
}


class PreviewFields(FormFields):
    """The form of a preview, besides its file."""

    format: Literal["mp4", "webm"] = Field("mp4", description="H.264 and AAC, or VP8 and Opus.")


@router.post(
    "/v1/previews",
    response_class=StreamingResponse,
    responses={200: {"content": {f"video/{kind}": {} for kind in _ENCODERS}}},
    openapi_extra=form_body(PreviewFields, "A video, or sound."),
)
async def preview(request: Request, service: Served) -> StreamingResponse:
    """A small copy of a file, in a form that browsers play."""
    async with receive_upload(request, service, PreviewFields) as (upload, fields):
        file = await upload.run(lambda source: _encode(source, fields.format, upload.checkpoint))
    return video_response(file, fields.format)


def _encode(source: IO[bytes], kind: str, checkpoint: Callable[[float], None]) -> IO[bytes]:
    """The file that is returned has no name, so it is gone when it is closed or the server ends."""
    media, (picture_encoder, options, sound_encoder, sound_options) = Media(source), _ENCODERS[kind]
    checkpoint(media.duration or 0)
    with closing(media.frames(_FRAME_RATE, sound=False, threads=1)) as frames:
        first = next((frame.picture for frame in frames if frame.picture), None)
    with ExitStack() as on_failure:
        file = on_failure.enter_context(tempfile.TemporaryFile())
        with av.open(file, "w", kind) as copy, closing(media.frames(_FRAME_RATE, threads=1)) as frames:
            video = audio = None
            if first is not None:
                video = cast(av.VideoStream, copy.add_stream(picture_encoder, _FRAME_RATE, options))
                scale = min(1, _LONGEST_SIDE / max(first.width, first.height))
                # The usual pixel format needs even sides.
                encoder = video.codec_context
                encoder.width, encoder.height = (
                    max(2, round(side * scale / 2) * 2) for side in (first.width, first.height)
                )
                encoder.thread_count = 1
            if media.has_audio:
                audio = cast(
                    av.AudioStream, copy.add_stream(sound_encoder, SAMPLE_RATE, sound_options, layout="mono")
                )
            for frame in frames:
                checkpoint(frame.index / _FRAME_RATE)
                if video:
                    copy.mux(video.encode(_fitted(frame.picture, encoder.width, encoder.height)))
                if audio and frame.sound is not None:
                    samples = av.AudioFrame.from_ndarray(frame.sound[None], "fltp", "mono")
                    samples.sample_rate, samples.pts = SAMPLE_RATE, frame.index * len(frame.sound)
                    copy.mux(audio.encode(samples))
            copy.mux([*(video.encode() if video else ()), *(audio.encode() if audio else ())])
        on_failure.pop_all()
    return file


def _fitted(picture: Picture | None, width: int, height: int) -> av.VideoFrame:
    """Black where there is no picture. One of another shape is stretched, as mouths' positions are."""
    if picture is None:
        return av.VideoFrame.from_ndarray(np.zeros((height, width, 3), np.uint8), "rgb24")
    return av.VideoFrame.from_ndarray(picture.resized(width, height), "rgb24")
