"""Looking for new faces, only where the picture has changed."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product

import cv2
import numpy as np
from numpy.typing import NDArray

from lipread.errors import MediaError
from lipread.face.geometry import Square
from lipread.face.networks import FAR, NEAR, Detector
from lipread.face.observation import Observation
from lipread.media.picture import Picture

MAX_FACES = 64
# Change is judged on a thumbnail with this many cells along its longer side.
_CELLS = 128
# A newcomer changes most of a square this large, as a share of the view. A swaying outline does not.
_SMALLEST_FACE = 0.04
_MOST_OF_IT = 0.6
# The picture is also searched in tiles down to this side, in which a readable face is large enough to find.
_SMALLEST_TILE = 480
# Searches beyond the plain one of the whole picture: how many can be saved up, and are earned a second.
_MOST_CREDIT = 12
_CREDIT_WITH_FACES, _CREDIT_WITHOUT = 1.25, 5.0
# In seconds. The whole picture is searched this often even if it seems the same.
_LONGEST_REST = 5.0


@dataclass
class _View:
    detector: Detector
    square: Square
    # Worth trying only while no face is known.
    last_resort: bool = False
    # The thumbnail when this view was last searched, and the time.
    thumbnail: NDArray[np.int16] | None = None
    time: float = -math.inf


class FaceFinder:
    """Searches pictures of one size."""

    def __init__(self, width: int, height: int) -> None:
        self.size = (width, height)
        self._cell = max(width, height) / _CELLS
        self._whole, *self._extras = _views(width, height)
        self._credit, self._time = float(_MOST_CREDIT), 0.0

    def search(
        self, picture: Picture, time: float, known: Sequence[Square], urgent: bool
    ) -> list[Observation]:
        """Faces other than the known ones. An urgent search does not wait for the picture to change."""
        columns, rows = (max(round(side / self._cell), 1) for side in self.size)
        thumbnail = picture.resized(columns, rows, "grey").astype(np.int16)
        earned = (time - self._time) * (_CREDIT_WITH_FACES if known else _CREDIT_WITHOUT)
        self._credit, self._time = min(self._credit + earned, _MOST_CREDIT), time
        taken = list(known)
        found: list[Observation] = []

        def look(view: _View) -> None:
            view.thumbnail, view.time = thumbnail, time
            for square in view.detector.find(picture, view.square):
                if not any(map(square.same_place, taken)):
                    observation = Observation.at(picture, square, new=True)
                    if observation and not any(map(observation.square.same_place, taken)):
                        taken.append(observation.square)
                        found.append(observation)
                        check_face_count(len(taken))

        if urgent or time - self._whole.time > _LONGEST_REST or self._changed(self._whole, thumbnail, taken):
            look(self._whole)
        for view in sorted(self._extras, key=lambda view: view.time):
            if self._credit < 1:
                break
            if not (view.last_resort and taken) and self._changed(view, thumbnail, taken):
                self._credit -= 1
                look(view)
        return found

    def _changed(self, view: _View, thumbnail: NDArray[np.int16], faces: Sequence[Square]) -> bool:
        if view.thumbnail is None:
            return True
        changed = (np.abs(thumbnail - view.thumbnail) > max(int(thumbnail.max()) // 16, 2)).astype(np.float32)
        for face in faces:
            changed[self._cells(face)] = 0
        side = max(round(_SMALLEST_FACE * view.square.side / self._cell), 2)
        return bool(cv2.blur(changed, (side, side))[self._cells(view.square)].max(initial=0) > _MOST_OF_IT)

    def _cells(self, square: Square) -> tuple[slice, ...]:
        reach = np.array([-0.5, 0.5]) * square.side
        edges = np.add.outer([square.centre.imag, square.centre.real], reach) / self._cell
        return tuple(slice(*pair) for pair in edges.round().clip(0).astype(int).tolist())


def check_face_count(count: int) -> None:
    if count > MAX_FACES:
        raise MediaError(f"more than the limit of {MAX_FACES} faces are in the picture at once")


def _views(width: int, height: int) -> Iterator[_View]:
    centre, longer = complex(width, height) / 2, max(width, height)
    yield _View(FAR, Square(centre, longer))
    yield _View(NEAR, Square(centre, longer), last_resort=True)
    yield from _tiles(width, height, longer / 2)
    for quarter in (1, -1, 2):
        yield _View(FAR, Square(centre, longer, quarter * math.pi / 2), last_resort=True)
    yield from _tiles(width, height, longer / 4)


def _tiles(width: int, height: int, side: float) -> Iterator[_View]:
    """Squares that cover the picture, and overlap by more than a face that needs them."""
    if side >= _SMALLEST_TILE:
        side *= 1.15
        counts = [math.ceil((length - side) / (0.85 * side)) + 1 for length in (width, height)]
        lines = [
            np.linspace(side / 2, length - side / 2, max(n, 1))
            for length, n in zip((width, height), counts, strict=True)
        ]
        for x, y in product(*lines):
            yield _View(FAR, Square(complex(x, y), side))
