"""Looking for new faces, only where the picture has changed."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product

import cv2
import numpy as np
from numpy.typing import NDArray

from lipread.arrays import Floats
from lipread.errors import MediaError
from lipread.face.geometry import Square
from lipread.face.networks import FAR, NEAR, Detector
from lipread.face.observation import Observation
from lipread.face.options import TrackingOptions
from lipread.media.picture import Picture

MAX_FACES = 64
# Change is judged on a thumbnail with this many cells along its longer side.
_CELLS = 128


@dataclass
class _View:
    detector: Detector
    square: Square
    # Seldom worth trying, unless it has found a face before.
    last_resort: bool = False
    has_found: bool = False
    # When this view was last searched: the thumbnail, the time, and the new faces in it.
    thumbnail: NDArray[np.int16] | None = None
    time: float = -math.inf
    newcomers: tuple[Square, ...] = ()


class FaceFinder:
    """Searches pictures of one size."""

    def __init__(self, width: int, height: int, options: TrackingOptions) -> None:
        self.size, self._options = (width, height), options
        self._cell = max(width, height) / _CELLS
        self._whole, *self._extras = _views(width, height, options.min_tile_px)
        self._credit, self._time, self._began = math.inf, 0.0, math.inf

    def search(
        self, picture: Picture, time: float, known: Sequence[Square], urgent: bool
    ) -> list[Observation]:
        """Faces other than the known ones. An urgent search does not wait for the picture to change."""
        columns, rows = (max(round(side / self._cell), 1) for side in self.size)
        thumbnail = picture.resized(columns, rows, "grey").astype(np.int16)
        options = self._options
        elapsed_s, self._time, self._began = time - self._time, time, min(self._began, time)
        taken = list(known)
        found: list[Observation] = []

        def look(view: _View) -> None:
            view.thumbnail, view.time, view.newcomers = thumbnail, time, ()
            proposals = view.detector.find(picture, view.square, options.min_upright_detection_score)
            for square, score in proposals.items():
                upright = any(math.cos(face.angle - square.angle) > 0.7 for face in taken)
                if (upright or score > options.min_detection_score) and not any(
                    map(square.same_place, taken)
                ):
                    observation = Observation.at(picture, square, new=True)
                    if observation and not any(map(observation.square.same_place, taken)):
                        taken.append(observation.square)
                        found.append(observation)
                        view.has_found, view.newcomers = True, (*view.newcomers, observation.square)
                        check_face_count(len(taken))

        if urgent or self._changed(self._whole, thumbnail, taken):
            look(self._whole)
        # Each view can be searched once on what was saved, and freely while there is no face.
        self._credit = min(
            self._credit + elapsed_s * options.searches_per_s if taken else math.inf, len(self._extras)
        )
        for view in sorted(self._extras, key=lambda view: view.time):
            if self._credit < 1:
                break
            if taken:
                rested = time - max(view.time, self._began) > options.last_resort_while_tracking_s
            else:
                rested = time - view.time > options.last_resort_while_empty_s
            due = rested or view.has_found or not view.last_resort
            # A face is not taken up while a lost one's track holds its place.
            waiting = any(not any(map(face.same_place, taken)) for face in view.newcomers)
            if waiting or (due and self._changed(view, thumbnail, taken)):
                self._credit -= 1
                look(view)
        return found

    def _changed(self, view: _View, thumbnail: NDArray[np.int16], faces: Sequence[Square]) -> bool:
        if view.thumbnail is None:
            return True
        changed = (np.abs(thumbnail - view.thumbnail) > max(int(thumbnail.max()) // 16, 2)).astype(np.float32)
        for face in faces:
            changed[self._cells(face)] = 0
        options = self._options

        def shares(side_px: float) -> Floats:
            side = max(round(max(side_px, options.min_face_share * view.square.side) / self._cell), 2)
            return np.asarray(cv2.blur(changed, (side, side)), np.float32)

        share = shares(0)
        for face in faces if self._time - view.time <= options.max_rest_s else ():
            body = self._cells(_round_body(face))
            share[body] = shares(options.min_neighbour_share * face.side)[body]
        return bool(share[self._cells(view.square)].max(initial=0) > options.min_changed_share)

    def _cells(self, square: Square) -> tuple[slice, ...]:
        reach = np.array([-0.5, 0.5]) * square.side
        edges = np.add.outer([square.centre.imag, square.centre.real], reach) / self._cell
        return tuple(slice(*pair) for pair in edges.round().clip(0).astype(int).tolist())


def check_face_count(count: int) -> None:
    """Refuse a picture that has too many faces to follow."""
    if count > MAX_FACES:
        raise MediaError(f"more than the limit of {MAX_FACES} faces are in the picture at once")


def _round_body(face: Square) -> Square:
    """Where a face's own hair and shoulders move."""
    return Square(complex(face.place(np.array(0.5 + 1j))), 2.5 * face.side)


def _views(width: int, height: int, min_tile_px: int) -> Iterator[_View]:
    centre, longer = complex(width, height) / 2, max(width, height)
    yield _View(FAR, Square(centre, longer))
    yield _View(NEAR, Square(centre, longer), last_resort=True)
    yield from _tiles(width, height, longer / 2, min_tile_px)
    for quarter in (1, -1, 2):
        yield _View(FAR, Square(centre, longer, quarter * math.pi / 2), last_resort=True)
    yield from _tiles(width, height, longer / 4, min_tile_px)


def _tiles(width: int, height: int, side: float, min_side: int) -> Iterator[_View]:
    """Squares that cover the picture, and overlap by more than a face that needs them."""
    if side >= min_side:
        side *= 1.15
        counts = [math.ceil((length - side) / (0.85 * side)) + 1 for length in (width, height)]
        lines = [
            np.linspace(side / 2, length - side / 2, max(n, 1))
            for length, n in zip((width, height), counts, strict=True)
        ]
        for x, y in product(*lines):
            yield _View(FAR, Square(complex(x, y), side))
