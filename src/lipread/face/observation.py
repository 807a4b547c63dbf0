"""A face as it was measured in one picture, and cheap ways to find it again in the next few."""

import cmath
from dataclasses import dataclass
from typing import cast

import cv2
import numpy as np

from lipread.arrays import Floats
from lipread.face.appearance import normalised
from lipread.face.geometry import MOUTH, Points, Square, anchors_of, eye_line, similarity
from lipread.face.networks import find_landmarks, square_round
from lipread.media.picture import Picture

# The patch that is matched shows the eyes and the nose, which speech does not move.
_PATCH_WIDTH = 28
_PATCH_HEIGHT = 20
_PATCH_EYE_DISTANCE = 16
_DOWN, _ACROSS = (axis - axis.mean() for axis in np.indices((_PATCH_HEIGHT, _PATCH_WIDTH), np.float32))
# In pixels, between the outer corners.
_NARROWEST_EYES = 9
# Real faces get logits of 15 to 30 from the mesh. A lone mouth, taken for a face, gets up to 4.
_SURELY_A_FACE = 6.0


@dataclass(frozen=True, slots=True)
class Move:
    """How a face has moved since an observation: in pixels, and in radians about its eyes and nose."""

    shift: complex = 0j
    roll: float = 0.0


class Observation:
    """A face's anchors in one picture, with a patch by which to find it in others."""

    def __init__(self, picture: Picture, square: Square, anchors: Points) -> None:
        self.square, self.anchors, self.picture = square, anchors, picture
        eyes = eye_line(anchors)
        self.eye_distance = abs(eyes)
        self._step = eyes / _PATCH_EYE_DISTANCE
        self._centre = complex(anchors[:MOUTH].mean())
        self._look = _patch(picture, self._centre, self._step)
        # Least squares for the shift and roll that explain a small change in the patch (Lucas and Kanade).
        image = self._look.reshape(_PATCH_HEIGHT, _PATCH_WIDTH)
        across, down = (cv2.Sobel(image, -1, x, 1 - x, ksize=1, scale=0.5) for x in (1, 0))
        slopes = np.array([across, down, _ACROSS * down - _DOWN * across], np.float32).reshape(3, -1)
        self._to_move = -cv2.invert(slopes @ slopes.T)[1] @ slopes

    @classmethod
    def at(cls, picture: Picture, square: Square, *, new: bool = False) -> "Observation | None":
        """The face in a square. The mesh is exact only when well aimed, so a poor aim is corrected."""
        for attempt in range(3):
            landmarks = find_landmarks(picture, square, _SURELY_A_FACE if new and attempt else 0.0)
            if landmarks is None or abs(landmarks[263] - landmarks[33]) < _NARROWEST_EYES:
                return None
            aimed, square = square, square_round(landmarks)
            miss = cmath.rect(square.side / aimed.side, square.angle - aimed.angle) - 1
            well_aimed = abs(miss) < 0.15 and abs(square.centre - aimed.centre) < 0.08 * square.side
            if well_aimed and (attempt or not new):
                break
        return cls(picture, square, anchors_of(cast(Points, landmarks)))

    def anchors_after(self, move: Move) -> Points:
        """Where the anchors are once the face has moved."""
        return (self.anchors - self._centre) * cmath.rect(1, move.roll) + (self._centre + move.shift)

    def square_after(self, move: Move) -> Square:
        """Where the mesh should look once the face has moved."""
        return Square(self.square.centre + move.shift, self.square.side, self.square.angle + move.roll)

    def locate(self, picture: Picture, guess: Move) -> tuple[Move, float]:
        """How the face has moved, and its correlation with this observation once that is undone."""
        shift, roll = guess.shift, guess.roll
        for _ in range(4):
            step = self._step * cmath.rect(1, roll)
            patch = _patch(picture, self._centre + shift, step)
            across, down, turn = (self._to_move @ (patch - self._look)).tolist()
            shift, roll = shift + complex(across, down) * step, roll + turn
            if abs(complex(across, down)) < 0.25 and abs(turn) < 0.03:
                break
        return Move(shift, roll), float(patch @ self._look)

    def lips_match(self, picture: Picture, move: Move) -> float:
        """The correlation of the lips with this observation's."""
        step = self._step * 2 / 3
        then = _patch(self.picture, self.anchors[MOUTH], step)
        now = _patch(picture, self.anchors_after(move)[MOUTH], step * cmath.rect(1, move.roll))
        return float(then @ now)


def _patch(picture: Picture, centre: complex, step: complex) -> Floats:
    region = similarity(step, complex(_PATCH_WIDTH, _PATCH_HEIGHT) / 2, centre)
    return normalised(picture.sample(region, _PATCH_WIDTH, _PATCH_HEIGHT, "grey"))
