"""A file becomes frames and sound on one clock, lazily."""

from collections.abc import Generator
from contextlib import closing, suppress
from functools import cached_property, partial
from typing import Any, cast

import av
from av.container import InputContainer
from av.stream import Stream

from lipread.arrays import Floats
from lipread.errors import MediaError
from lipread.media import streams
from lipread.media.clock import Frame, PictureClock, on_one_clock
from lipread.media.container import (
    Damage,
    Encoded,
    MediaFile,
    main_stream,
    naming,
    read_packets,
    restarts_clock,
    streams_of,
)
from lipread.media.picture import MAX_PIXELS, check_size
from lipread.media.sound import is_silent

# Decoding begins this many seconds early: sound needs a run-up, and a tick the picture before it.
_RUN_UP = 0.25
# Handing so small a picture to another thread costs a good part of what decoding it does.
_SMALL_PIXELS = 854 * 480


class Media:
    """A video or sound file: a path, bytes or a binary file object. Making one reads only its header.

    A file object is read whole, wherever it stands, and is left open. One that cannot seek is copied first.
    """

    def __init__(self, path: Encoded) -> None:
        self._file = MediaFile(path)
        self.name = self._file.name
        with self._file.open() as container, naming(self.name):
            video, audio = main_stream(container, "video"), main_stream(container, "audio")
            if video is None and audio is None:
                raise MediaError("there is no picture or sound in this file")
            self.frame_rate: float | None = None
            if isinstance(video, av.VideoStream) and video.codec_context:
                check_size(video.codec_context.width, video.codec_context.height)
                self.frame_rate = round(1 / streams.frame_interval(video), 3)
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
            self._sound_tracks = [stream.index for stream in streams_of(container, "audio")]
        self._damage = Damage(self.name)
        self.warnings = self._damage.warnings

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
        sound, found = sound and self.has_audio, False
        with (
            closing(self._pictures(frame_rate, first, threads) if video else _nothing()) as pictures,
            closing(self._sound(self._sound_track, start, self._damage) if sound else _nothing()) as pieces,
        ):
            for frame in on_one_clock(pictures, pieces, frame_rate, first, stop):
                found = True
                yield frame
        from_start = not first and (stop is None or round(stop * frame_rate) > 0)
        if not found and from_start and (sound or (video and self.has_video)):
            raise MediaError(f"{self.name}: nothing in it can be decoded")

    @cached_property
    def _sound_track(self) -> int:
        """The default track, or the next that is not silent."""
        tracks = self._sound_tracks
        for track in tracks if len(tracks) > 1 else ():
            with closing(self._sound(track, 0, Damage(self.name, quiet=True))) as pieces:
                if not is_silent(samples for _, samples in pieces):
                    return track
        return tracks[0]

    def _pictures(self, frame_rate: int, first: int, threads: int | None) -> Generator[Frame]:
        if not self.has_video:
            return
        with self._file.open() as container, naming(self.name):
            stream = cast(av.VideoStream, main_stream(container, "video"))
            if (decoder := stream.codec_context) is None:
                self._damage.undecodable("picture")
                return
            decoder.thread_type = "AUTO"
            decoder.thread_count = 1 if decoder.width * decoder.height <= _SMALL_PIXELS else threads or 0
            # Other codecs do not mark reliably which frames nothing depends on.
            marks_references = decoder.name == "h264"
            decoder.options = {
                "max_pixels": str(2 * MAX_PIXELS),
                # Deblocking those frames takes a tenth of the time, and changes a crop by 0.02 grey levels.
                "skip_loop_filter": "noref" if marks_references else "default",
            }
            packets = self._packets(container, stream, first / frame_rate, self._damage)
            clock, interval = PictureClock(frame_rate, first), streams.frame_interval(stream)
            if marks_references and interval < 0.9 / frame_rate and container.format.name != "avi":
                packets = streams.sparing(packets, stream, self._origin, frame_rate)
                clock = PictureClock(frame_rate, first, near=0.55 * interval)
            frames = streams.decode(packets, stream, partial(self._damaged_at, self._damage))
            try:
                for time, picture in streams.timed_pictures(frames, stream, self._origin):
                    yield from clock.push(time, picture)
            except av.FFmpegError:
                self._damage.undecodable("picture")
        yield from clock.finish()

    def _sound(self, track: int, start: float, damage: Damage) -> Generator[tuple[float, Floats]]:
        with self._file.open() as container:
            stream = container.streams[track]
            if stream.codec_context is None:
                damage.undecodable("sound")
                return
            packets = self._packets(container, stream, start, damage)
            frames = streams.decode(packets, stream, partial(self._damaged_at, damage))
            try:
                yield from streams.timed_sound(frames, self._origin)
            except av.FFmpegError:
                damage.undecodable("sound")

    def _packets(
        self, container: InputContainer, stream: Stream, start: float, damage: Damage
    ) -> streams.Packets:
        if start <= _RUN_UP:
            return read_packets(container, stream, self._origin, damage)
        target = self._origin + start - _RUN_UP
        if self.seeks:
            # A file that cannot seek is read from its beginning, which gives the same frames.
            with suppress(av.FFmpegError):
                container.seek(round(target * av.time_base))
        return streams.from_keyframe(read_packets(container, stream, self._origin, damage, target), target)

    def _damaged_at(self, damage: Damage, timestamp: float) -> None:
        damage.at(timestamp - self._origin)


def _nothing() -> Generator[Any]:
    yield from ()
