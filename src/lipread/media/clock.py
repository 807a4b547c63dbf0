"""Pictures and sound that arrive at any times become frames at one steady rate."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count

import numpy as np

from lipread.arrays import SAMPLE_RATE, Floats
from lipread.media.picture import Blend, Picture

# Pictures further apart than this, in seconds, show no one movement: the first is held, not blended.
_LONGEST_BLEND = 0.25
# Nor is a picture held for longer than this. After it there is none.
_LONGEST_HOLD = 2.0
# Containers round their timestamps. Sound that lands this near the end of the last piece continues it.
_SOUND_SLACK = SAMPLE_RATE // 50


@dataclass(frozen=True, slots=True)
class Frame:
    """One tick of the clock. It begins `index / frame_rate` seconds from the start."""

    index: int
    picture: Picture | None
    # The samples up to the next tick, or None where there is no sound.
    sound: Floats | None = None


def sample_count(index: int, frame_rate: int, frames: int = 1) -> int:
    """How many samples of sound lie beside `frames` frames, from the one at `index`."""
    return round((index + frames) * SAMPLE_RATE / frame_rate) - round(index * SAMPLE_RATE / frame_rate)


class PictureClock:
    """Chooses a picture for each tick: the nearest, or a blend where pictures are scarcer than ticks."""

    def __init__(self, frame_rate: int, first_index: int = 0, near: float = 0.003) -> None:
        """A picture that is `near` a tick, in seconds, is never blended."""
        self._rate, self._near = frame_rate, near
        self._next = first_index
        self._last: tuple[float, Picture] | None = None
        self._interval = 1 / frame_rate

    def push(self, time: float, picture: Picture) -> Iterator[Frame]:
        """The frames that this picture settles. One that is no later than the last is dropped."""
        if self._last is None:
            # Ticks just before the first picture show it; earlier ones have none.
            while self._next + 1 < time * self._rate:
                yield self._tick(None)
            before_time, before = time - 1 / self._rate, picture
        elif time > self._last[0]:
            before_time, before = self._last
        else:
            return
        self._last, self._interval = (time, picture), time - before_time
        blends = 1.2 / self._rate < self._interval < _LONGEST_BLEND and before.width == picture.width
        while (early := time - self._next / self._rate) > -0.05 / self._rate:
            if blends and self._near < early < self._interval - self._near:
                yield self._tick(Blend(before, picture, 1 - early / self._interval))
            elif early < min(self._interval, _LONGEST_BLEND) / 2:
                yield self._tick(picture)
            else:
                yield self._tick(before if self._interval - early < _LONGEST_HOLD else None)

    def finish(self) -> Iterator[Frame]:
        """The last picture lasts as long as the one before it."""
        if self._last is not None:
            time, picture = self._last
            while self._next < round((time + min(self._interval, _LONGEST_BLEND)) * self._rate):
                yield self._tick(picture)

    def _tick(self, picture: Picture | None) -> Frame:
        self._next += 1
        return Frame(self._next - 1, picture)


class SoundClock:
    """Lays pieces of 16 kHz sound where their timestamps say, and hands them out a frame at a time."""

    def __init__(self, frame_rate: int) -> None:
        self._rate = frame_rate
        self._pieces: deque[tuple[int, Floats]] = deque()
        self._end: int | None = None

    def push(self, time: float, samples: Floats) -> None:
        start = round(time * SAMPLE_RATE)
        if self._end is not None and start < self._end + _SOUND_SLACK:
            if start < self._end - _SOUND_SLACK:
                samples = samples[self._end - start :]
            start = self._end
        if len(samples):
            self._pieces.append((start, samples))
            self._end = start + len(samples)

    def reaches(self, frames: float) -> bool:
        """Whether sound has arrived up to this many frames from the start."""
        return self._end is not None and self._end >= round(frames * SAMPLE_RATE / self._rate)

    def take(self, index: int) -> Floats | None:
        """A frame's sound, or None if it has none. Earlier sound is forgotten."""
        first, length = sample_count(0, self._rate, index), sample_count(index, self._rate)
        while self._pieces and self._pieces[0][0] + len(self._pieces[0][1]) <= first:
            self._pieces.popleft()
        if not self._pieces or self._pieces[0][0] >= first + length:
            return None
        sound = np.zeros(length, np.float32)
        for start, samples in self._pieces:
            if start >= first + length:
                break
            part = samples[max(first - start, 0) : first + length - start]
            sound[max(start - first, 0) :][: len(part)] = part
        return sound


def on_one_clock(
    pictures: Iterator[Frame],
    sound: Iterator[tuple[float, Floats]],
    frame_rate: int,
    first: int,
    stop_s: float | None,
) -> Iterator[Frame]:
    """Give the pictures from tick `first` their sound, for as long as either lasts."""
    clock = SoundClock(frame_rate)
    for index in count(first) if stop_s is None else range(first, round(stop_s * frame_rate)):
        while not clock.reaches(index + 1) and (piece := next(sound, None)):
            clock.push(*piece)
        frame = next(pictures, None)
        if frame is None and not clock.reaches(index + 0.5):
            return
        yield Frame(index, frame.picture if frame else None, clock.take(index))
