"""A file becomes frames and sound on one clock, lazily."""

from collections.abc import Generator, Iterator
from contextlib import ExitStack, contextmanager
from itertools import count
from pathlib import Path

import av
from av.container import InputContainer

from lipread.arrays import SAMPLE_RATE, Floats
from lipread.errors import MediaError
from lipread.media.clock import Frame, PictureClock, SoundClock
from lipread.media.planes import DecodedPicture, Layout


class Media:
    """A video or sound file. Making one reads only its header, and holds nothing open."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with self._open() as container:
            self.has_video = bool(container.streams.video)
            self.has_audio = bool(container.streams.audio)
            self.duration = container.duration / av.time_base if container.duration else None
            self._origin = (container.start_time or 0) / av.time_base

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
        first = round(start * frame_rate)
        with ExitStack() as stack:
            pictures: Iterator[Frame] = iter(())
            pieces: Iterator[tuple[float, Floats]] = iter(())
            if video and self.has_video:
                pictures = self._pictures(stack.enter_context(self._open()), frame_rate, first)
            if sound and self.has_audio:
                pieces = self._sound(stack.enter_context(self._open()))
            clock = SoundClock(frame_rate)
            for index in count(first) if stop is None else range(first, round(stop * frame_rate)):
                while not clock.reaches(index + 1) and (piece := next(pieces, None)):
                    clock.push(*piece)
                frame = next(pictures, None)
                if frame is None and not clock.reaches(index + 0.5):
                    return
                yield Frame(index, frame.picture if frame else None, clock.take(index))

    @contextmanager
    def _open(self) -> Iterator[InputContainer]:
        try:
            with (
                self.path.open("rb") as file,
                av.open(file, "r", options={"protocol_whitelist": "none"}) as container,
            ):
                yield container
        except (av.FFmpegError, OSError) as error:
            raise MediaError(f"{self.path}: {error.strerror}") from error

    def _pictures(self, container: InputContainer, frame_rate: int, first: int) -> Iterator[Frame]:
        clock, layout = PictureClock(frame_rate, first), None
        for frame in container.decode(video=0):
            layout = layout or Layout(frame)
            yield from clock.push(frame.time - self._origin, DecodedPicture(frame, layout))
        yield from clock.finish()

    def _sound(self, container: InputContainer) -> Iterator[tuple[float, Floats]]:
        resampler = av.AudioResampler("flt", "mono", SAMPLE_RATE)
        for frame in container.decode(audio=0):
            for piece in resampler.resample(frame):
                yield (
                    piece.time - self._origin,
                    piece.to_ndarray()[0] * 0.70710678
                    if frame.layout.nb_channels == 2
                    else piece.to_ndarray()[0],
                )
