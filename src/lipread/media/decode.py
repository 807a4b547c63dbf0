"""A file becomes frames and sound on one clock, lazily."""

from collections.abc import Generator
from contextlib import closing, suppress
from itertools import count
from pathlib import Path
from typing import Any, cast

import av
from av.container import InputContainer
from av.stream import Stream

from lipread.arrays import Floats
from lipread.errors import MediaError
from lipread.media import streams
from lipread.media.clock import Frame, PictureClock, SoundClock
from lipread.media.container import Damage, main_stream, naming, open_container, read_packets, restarts_clock
from lipread.media.picture import MAX_PIXELS, check_size

# Decoding begins this many seconds early: sound needs a run-up, and a tick the picture before it.
_RUN_UP = 0.25


class Media:
    """A video or sound file. Making one reads only its header, and holds nothing open."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with open_container(path) as container, naming(path):
            video, audio = main_stream(container, "video"), main_stream(container, "audio")
            if video is None and audio is None:
                raise MediaError("there is no picture or sound in this file")
            if isinstance(video, av.VideoStream) and video.codec_context:
                check_size(video.codec_context.width, video.codec_context.height)
            self.has_video, self.has_audio = video is not None, audio is not None
            # In seconds, where the header says. It is good for a progress bar, and no more.
            self.duration = container.duration / av.time_base if container.duration else None
            # Whether reading from a later start avoids going through all that comes before it.
            self.seeks = not restarts_clock(container)
            starts = [
                float(stream.start_time * stream.time_base)
                for stream in (video, audio)
                if stream and stream.start_time is not None and stream.time_base
            ]
            self._origin = min(starts, default=0.0)
        self._damage = Damage(path)

    def frames(
        self,
        frame_rate: int,
        *,
        video: bool = True,
        sound: bool = True,
        start: float = 0.0,
        stop: float | None = None,
        threads: int | None = None,
    ) -> Generator[Frame]:
        """Every tick from `start` to `stop`, in seconds, for as long as the picture or the sound lasts.

        Each stream is read through its own handle, so memory does not depend on how they are interleaved.
        """
        first = max(round(start * frame_rate), 0)
        clock, found = SoundClock(frame_rate), False
        with (
            closing(self._pictures(frame_rate, first, threads) if video else _nothing()) as pictures,
            closing(self._sound(start) if sound else _nothing()) as pieces,
        ):
            for index in count(first) if stop is None else range(first, round(stop * frame_rate)):
                while not clock.reaches(index + 1) and (piece := next(pieces, None)):
                    clock.push(*piece)
                frame = next(pictures, None)
                if frame is None and not clock.reaches(index + 0.5):
                    if not found and not first and ((video and self.has_video) or (sound and self.has_audio)):
                        raise MediaError(f"{self.path}: nothing in it can be decoded")
                    return
                found = True
                yield Frame(index, frame.picture if frame else None, clock.take(index))

    def _pictures(self, frame_rate: int, first: int, threads: int | None) -> Generator[Frame]:
        if not self.has_video:
            return
        with open_container(self.path) as container, naming(self.path):
            stream = cast(av.VideoStream, main_stream(container, "video"))
            if (decoder := stream.codec_context) is None:
                self._damage.undecodable("picture")
                return
            decoder.thread_type, decoder.thread_count = "AUTO", threads or 0
            decoder.options = {"max_pixels": str(2 * MAX_PIXELS)}
            packets = self._packets(container, stream, first / frame_rate)
            clock, interval = PictureClock(frame_rate, first), streams.frame_interval(stream)
            # Other codecs do not mark reliably which frames nothing depends on.
            if decoder.name == "h264" and interval < 0.9 / frame_rate and container.format.name != "avi":
                packets = streams.sparing(packets, stream, self._origin, frame_rate)
                clock = PictureClock(frame_rate, first, near=0.55 * interval)
            frames = streams.decode(packets, stream, self._damaged_at)
            try:
                for time, picture in streams.timed_pictures(frames, stream, self._origin):
                    yield from clock.push(time, picture)
            except av.FFmpegError:
                self._damage.undecodable("picture")
        yield from clock.finish()

    def _sound(self, start: float) -> Generator[tuple[float, Floats]]:
        if not self.has_audio:
            return
        with open_container(self.path) as container:
            stream = cast(av.AudioStream, main_stream(container, "audio"))
            if stream.codec_context is None:
                self._damage.undecodable("sound")
                return
            frames = streams.decode(self._packets(container, stream, start), stream, self._damaged_at)
            try:
                yield from streams.timed_sound(frames, self._origin)
            except av.FFmpegError:
                self._damage.undecodable("sound")

    def _packets(self, container: InputContainer, stream: Stream, start: float) -> streams.Packets:
        if start <= _RUN_UP:
            return read_packets(container, stream, self._origin, self._damage)
        target = self._origin + start - _RUN_UP
        if self.seeks:
            # A file that cannot seek is read from its beginning, which gives the same frames.
            with suppress(av.FFmpegError):
                container.seek(round(target * av.time_base))
        return streams.from_keyframe(
            read_packets(container, stream, self._origin, self._damage, target), target
        )

    def _damaged_at(self, timestamp: float) -> None:
        self._damage.at(timestamp - self._origin)


def _nothing() -> Generator[Any]:
    yield from ()
