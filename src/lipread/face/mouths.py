"""Frames become aligned mouth crops, one for each face."""

import cmath
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import count
from weakref import WeakKeyDictionary

import numpy as np

from lipread.arrays import Floats, Pixels
from lipread.face.following import Track
from lipread.face.geometry import MOUTH, crop_region, eye_line, steady
from lipread.face.settings import CropSettings
from lipread.face.tracks import FaceTracks
from lipread.media.clock import Frame
from lipread.media.picture import Picture

# The most seconds over which landmarks are averaged when someone is waiting for the result.
_LIVE_SMOOTHING = 0.16
# Otherwise frames wait this much longer, so that gaps can be bridged and newcomers traced back.
_HINDSIGHT = 0.3


@dataclass(frozen=True, slots=True)
class Mouth:
    crop: Pixels
    # The rest is in pixels of the upright picture.
    x: float
    y: float
    eye_distance: float
    # The tilt of the head, in radians clockwise.
    angle: float


@dataclass(frozen=True, slots=True)
class MouthFrame:
    index: int
    # By face id.
    mouths: dict[int, Mouth]
    sound: Floats | None
    # The picture's width and height, or None where there is no picture.
    size: tuple[int, int] | None


class MouthTracker:
    """Push consecutive frames, and get each back with its mouths, `delay` frames later.

    With `cropped`, every picture is taken to be a mouth already. With `live`, the delay is short and the
    crops are a little less steady.
    """

    def __init__(
        self, crop: CropSettings, frame_rate: int, *, cropped: bool = False, live: bool = False
    ) -> None:
        self._crop = crop
        smoothing = min(crop.smoothing, _LIVE_SMOOTHING) if live else crop.smoothing
        self._reach = round(smoothing * frame_rate / 2)
        # Every average spans two frames with true landmarks, so that it does not follow the jaw.
        stride = max(self._reach, 3) if self._reach else 1
        self.delay = (
            0 if cropped else self._reach if live else round((smoothing / 2 + _HINDSIGHT) * frame_rate)
        )
        self._faces = None if cropped else FaceTracks(frame_rate, stride)
        self._waiting: deque[Frame] = deque()
        self._ids: WeakKeyDictionary[Track, int] = WeakKeyDictionary()
        self._next_id = count()

    def push(self, frame: Frame) -> list[MouthFrame]:
        self._waiting.append(frame)
        if self._faces:
            self._faces.update(self._waiting)
        return self._release(len(self._waiting) - self.delay)

    def finish(self) -> list[MouthFrame]:
        if self._faces:
            self._faces.end_all()
        return self._release(len(self._waiting))

    def track(self, frames: Iterable[Frame]) -> Iterator[MouthFrame]:
        for frame in frames:
            yield from self.push(frame)
        yield from self.finish()

    def _release(self, frames: int) -> list[MouthFrame]:
        released = []
        for _ in range(frames):
            frame = self._waiting.popleft()
            picture = frame.picture
            mouths = self._mouths(frame.index, picture)
            size = (picture.width, picture.height) if picture else None
            released.append(MouthFrame(frame.index, mouths, frame.sound, size))
        return released

    def _mouths(self, index: int, picture: Picture | None) -> dict[int, Mouth]:
        crop = self._crop
        if self._faces is None:
            if picture is None:
                return {}
            pixels = picture.resized(crop.width, crop.height, crop.colour)
            eye_distance = crop.eye_distance * picture.width / crop.width
            return {0: Mouth(pixels, picture.width / 2, picture.height / 2, eye_distance, 0.0)}
        mouths = {}
        present = [track for track in self._faces.tracks if index in track.path]
        for track in sorted(present, key=lambda track: track.path[index][MOUTH].real):
            if track not in self._ids:
                self._ids[track] = next(self._next_id)
            anchors = steady(track.path, index, self._reach)
            if picture is None:
                pixels = np.zeros(crop.shape, np.uint8)
            else:
                pixels = picture.sample(crop_region(anchors, crop), crop.width, crop.height, crop.colour)
            centre, eyes = complex(anchors[MOUTH]), eye_line(anchors)
            mouths[self._ids[track]] = Mouth(pixels, centre.real, centre.imag, abs(eyes), cmath.phase(eyes))
        self._faces.forget(index - max(self._reach, 1))
        return mouths
