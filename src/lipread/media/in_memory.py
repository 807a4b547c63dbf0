"""A recording that the caller has already decoded."""

import math
from collections.abc import Generator, Sequence

import numpy as np

from lipread.arrays import SAMPLE_RATE, Floats, Pixels
from lipread.errors import MediaError
from lipread.media.clock import Frame, PictureClock, on_one_clock
from lipread.media.container import naming
from lipread.media.picture import ArrayPicture
from lipread.media.sound import check_sound


class ArrayMedia:
    """`frames` are uint8, RGB as [T, H, W, 3] or grey as [T, H, W], taken `frame_rate` times a second.

    `sound` is mono at 16 kHz, with full scale at 1, and starts with the first frame. Neither is copied whole.
    """

    def __init__(
        self,
        frames: Pixels | Sequence[Pixels],
        frame_rate: float,
        sound: Floats | None = None,
        name: str = "the frames",
    ) -> None:
        self.name, self.seeks = name, True
        self.warnings: list[str] = []
        self._frames, self._rate = frames, frame_rate
        self._sound = np.zeros(0, np.float32) if sound is None else np.asarray(sound)
        with naming(name):
            if not 1 <= frame_rate < math.inf:
                raise MediaError(f"the frame rate must be at least 1, not {frame_rate}")
            check_sound(self._sound)
            if not hasattr(frames, "__len__"):
                raise MediaError("frames must be an array or a list; or else push them to a stream")
            self.has_video, self.has_audio = len(frames) > 0, len(self._sound) > 0
            if not (self.has_video or self.has_audio):
                raise MediaError("there is no picture or sound")
            if self.has_video and ArrayPicture(np.asarray(frames[0])).width <= 4:
                raise MediaError("this is one picture, not a row of frames")
        self.frame_rate = float(frame_rate) if self.has_video else None
        self.duration: float | None = max(len(frames) / frame_rate, len(self._sound) / SAMPLE_RATE)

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
        """Every tick from `start` to `stop`, in seconds, for as long as the picture or the sound lasts."""
        first = max(round(start * frame_rate), 0)
        offsets = range(0, len(self._sound) if sound else 0, SAMPLE_RATE)
        pieces = ((at / SAMPLE_RATE, self._sound[at : at + SAMPLE_RATE]) for at in offsets)
        pictures = self._pictures(frame_rate, first) if video else iter(())
        yield from on_one_clock(pictures, pieces, frame_rate, first, stop)

    def _pictures(self, frame_rate: int, first: int) -> Generator[Frame]:
        clock = PictureClock(frame_rate, first)
        with naming(self.name):
            for number in range(max(int(first / frame_rate * self._rate) - 1, 0), len(self._frames)):
                yield from clock.push(number / self._rate, ArrayPicture(np.asarray(self._frames[number])))
        yield from clock.finish()
