"""Where faces are, and how a mouth is cut from one.

A point is the complex number x + iy, so that turning and scaling is one multiplication.
"""

import cmath
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import cast

import numpy as np
from numpy.typing import NDArray

from lipread.face.settings import CropSettings
from lipread.media.picture import Affine

Points = NDArray[np.complex128]

# The Face Mesh landmarks that are averaged into each anchor: the two eyes, the nose and the mouth.
_ANCHOR_LANDMARKS = ([33, 133], [362, 263], [98, 2, 327], [61, 291, 0, 17])
# The same anchors on the mean face that published lip readers were trained with.
_MEAN_FACE = np.array([102.07 + 94.27j, 156.36 + 93.58j, 129.00 + 135.90j, 129.31 + 157.82j])
_MEAN_SHAPE = (_MEAN_FACE - _MEAN_FACE.mean()) / abs(_MEAN_FACE[1] - _MEAN_FACE[0])
MOUTH = 3
# How much the landmarks of a still head wander, in eye distances.
JITTER = 0.02


@dataclass(frozen=True, slots=True)
class Square:
    """A part of a picture, turned clockwise by `angle` radians."""

    centre: complex
    side: float
    angle: float = 0.0

    def place(self, points: Points) -> Points:
        """Points in the unit square become points in the picture."""
        return (points - (0.5 + 0.5j)) * cmath.rect(self.side, self.angle) + self.centre

    def region(self, size: int) -> Affine:
        """The map from a patch with sides of `size` pixels onto this square."""
        return similarity(cmath.rect(self.side / size, self.angle), size * (0.5 + 0.5j), self.centre)

    def same_place(self, other: "Square") -> bool:
        """Whether two squares can be round one face."""
        return abs(self.centre - other.centre) < 0.3 * max(self.side, other.side)

    def holds(self, anchors: Points) -> bool:
        """Whether these are the anchors of the face in the middle of this square."""
        return self.same_place(Square(complex(anchors.mean()), 0))


def anchors_of(landmarks: Points) -> Points:
    """The eyes, the nose and the mouth, from the mesh's landmarks."""
    return np.array([landmarks[group].sum() / len(group) for group in _ANCHOR_LANDMARKS])


def eye_line(anchors: Points) -> complex:
    """From one eye to the other, on the mean face when it is laid over these anchors by least squares."""
    shape = anchors - anchors.sum() / len(anchors)
    return complex(np.vdot(shape, shape) / np.vdot(shape, _MEAN_SHAPE))


def row_by_row(faces: Sequence[Points]) -> list[int]:
    """The order in which faces would be read: rows from the top, and each row from the left.

    People side by side differ in height, so a row ends only at a face that lies under one of its own.
    """
    places = [complex(anchors[MOUTH]) for anchors in faces]

    def is_under(lower: int, upper: int) -> bool:
        step = places[lower] - places[upper]
        face_height = 1.25 * (abs(eye_line(faces[lower])) + abs(eye_line(faces[upper])))
        return step.imag > abs(step.real) / 2 and step.imag > face_height

    rows: list[list[int]] = []
    for face in sorted(range(len(faces)), key=lambda face: places[face].imag):
        if not rows or any(is_under(face, other) for other in rows[-1]):
            rows.append([])
        rows[-1].append(face)
    return [face for row in rows for face in sorted(row, key=lambda face: places[face].real)]


def steady(path: Mapping[int, Points], index: int, reach: int) -> Points:
    """Anchors averaged over time, so that the crop neither jitters nor follows the jaw.

    An average lags behind a quick move of the head or the camera, so such a move is put back.
    """
    # The window narrows towards the ends of a path, so that it stays centred.
    while index - reach not in path or index + reach not in path:
        reach -= 1
    mean = np.add.reduce([path[at] for at in range(index - reach, index + reach + 1)]) / (2 * reach + 1)
    now, centre, eyes = path[index], complex(mean[:MOUTH].sum()) / MOUTH, complex(mean[1] - mean[0])
    shift = _beyond(complex(now[:MOUTH].sum()) / MOUTH - centre, JITTER * abs(eyes))
    roll = _beyond(cmath.phase((now[1] - now[0]) / eyes), JITTER)
    return cast(Points, (mean - centre) * cmath.exp(1j * roll) + (centre + shift))


def _beyond(move: complex, slack: float) -> complex:
    """Nothing of a move within the slack, and nearly all of a much larger one."""
    return move * (1 - (slack / abs(move)) ** 2) if abs(move) > slack else 0


def crop_region(anchors: Points, crop: CropSettings) -> Affine:
    """The map from a mouth crop onto the picture."""
    mouth = complex(crop.mouth[0] * crop.width, crop.mouth[1] * crop.height)
    return similarity(eye_line(anchors) / crop.eye_distance, mouth, complex(anchors[MOUTH]))


def similarity(step: complex, source: complex, target: complex) -> Affine:
    """Takes `source` to `target`, and one pixel to the right to `step`."""
    shift = target - step * source
    return np.array([[step.real, -step.imag, shift.real], [step.imag, step.real, shift.imag], [0, 0, 1]])
