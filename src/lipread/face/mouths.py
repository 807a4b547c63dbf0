"""Frames become aligned mouth crops, one for each face."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from lipread.arrays import Floats, Pixels
from lipread.face.geometry import MOUTH, Points, Square, anchors_of, crop_region, eye_line
from lipread.face.networks import FAR, NEAR, find_landmarks, square_round
from lipread.face.settings import CropSettings
from lipread.media.clock import Frame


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
    def __init__(
        self, crop: CropSettings, frame_rate: int, *, cropped: bool = False, live: bool = False
    ) -> None:
        self._crop, self._cropped = crop, cropped
        self._reach = 2 if live else 6
        self.delay = self._reach
        self._waiting: deque[Frame] = deque()
        self._anchors: dict[int, Points] = {}
        self._square: Square | None = None

    def push(self, frame: Frame) -> list[MouthFrame]:
        self._waiting.append(frame)
        if (picture := frame.picture) and not self._cropped:
            if self._square is None:
                view = Square(complex(picture.width, picture.height) / 2, max(picture.width, picture.height))
                for square in NEAR.find(picture, view) or FAR.find(picture, view):
                    if (landmarks := find_landmarks(picture, square)) is not None:
                        self._square = square_round(landmarks)
                        break
            if self._square and frame.index % 3 and frame.index - 1 in self._anchors:
                self._anchors[frame.index] = self._anchors[frame.index - 1]
            elif self._square and (landmarks := find_landmarks(picture, self._square)) is not None:
                self._square, self._anchors[frame.index] = square_round(landmarks), anchors_of(landmarks)
            else:
                self._square = None
        return [self._cut(self._waiting.popleft())] if len(self._waiting) > self._reach else []

    def finish(self) -> list[MouthFrame]:
        return [self._cut(self._waiting.popleft()) for _ in range(len(self._waiting))]

    def track(self, frames: Iterable[Frame]) -> Iterator[MouthFrame]:
        for frame in frames:
            yield from self.push(frame)
        yield from self.finish()

    def _cut(self, frame: Frame) -> MouthFrame:
        picture, crop, mouths = frame.picture, self._crop, {}
        if picture and self._cropped:
            mouths[0] = Mouth(picture.resized(crop.width, crop.height, crop.colour), 0, 0, 0, 0)
        elif picture and frame.index in self._anchors:
            near = range(frame.index - self._reach, frame.index + self._reach + 1)
            anchors = np.mean([self._anchors[index] for index in near if index in self._anchors], axis=0)
            pixels = picture.sample(crop_region(anchors, crop), crop.width, crop.height, crop.colour)
            eyes = eye_line(anchors)
            mouths[0] = Mouth(
                pixels, anchors[MOUTH].real, anchors[MOUTH].imag, abs(eyes), float(np.angle(eyes))
            )
        return MouthFrame(
            frame.index, mouths, frame.sound, (picture.width, picture.height) if picture else None
        )
