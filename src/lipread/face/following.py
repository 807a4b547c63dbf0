"""Following one face: landmarks on a few frames a second, and a far cheaper match in between."""

import cmath
from dataclasses import replace
from functools import cached_property
from typing import cast

import cv2
import numpy as np

from lipread.arrays import Floats, Pixels
from lipread.face.geometry import JITTER, MOUTH, Points, Square, anchors_of, eye_line, similarity
from lipread.face.networks import find_landmarks, square_round
from lipread.media.picture import Picture

# The patch that is matched shows the eyes and the nose, which speech does not move.
_PATCH_WIDTH, _PATCH_HEIGHT, _PATCH_EYE_DISTANCE = 28, 20, 16
# The correlation between two such patches when the head has only shifted.
_UNCHANGED = 0.9
# One person's face and head correlate at least this well on average, even in quick movement.
_SAME_PERSON = 0.78
# A face that matched this well was at rest, and only a cut then changes the head this much in a frame.
_AT_REST, _SAME_HEAD = 0.96, 0.92
# Lips that correlate this well have not moved, so the last landmarks still hold.
_SAME_LIPS = 0.96
# In eye distances: a head that has moved this far has probably turned too.
_FAR_MOVE = 0.25
# In pixels, between the outer corners.
_NARROWEST_EYES = 9
# Real faces get logits of 15 to 30 from the mesh. A lone mouth, taken for a face, gets up to 4.
_SURELY_A_FACE = 6.0
_HEAD_SIZE = 16


class Sighting:
    """A face's landmarks in one picture, and its look there."""

    def __init__(self, picture: Picture, square: Square, anchors: Points) -> None:
        self.square, self.anchors = square, anchors
        self._picture = picture
        eyes = eye_line(self.anchors)
        self.eye_distance = abs(eyes)
        self._step = eyes / _PATCH_EYE_DISTANCE
        self._centre = complex(self.anchors[:3].mean())
        self._look = self._eyes(picture, 0)
        image = self._look.reshape(_PATCH_HEIGHT, _PATCH_WIDTH)
        slopes = np.array([cv2.Sobel(image, -1, x, 1 - x, ksize=1, scale=0.5).ravel() for x in (1, 0)])
        # Least squares for the shift that explains a small change in the patch (Lucas and Kanade).
        self._to_shift = -cv2.invert(slopes @ slopes.T)[1] @ slopes

    @classmethod
    def at(cls, picture: Picture, square: Square, *, new: bool = False) -> "Sighting | None":
        """The face in a square. The mesh is exact only when well aimed, so a poor aim is corrected."""
        for attempt in range(3):
            landmarks = find_landmarks(picture, square, _SURELY_A_FACE if new and attempt else 0.0)
            if landmarks is None or abs(landmarks[263] - landmarks[33]) < _NARROWEST_EYES:
                return None
            aimed, square = square, square_round(landmarks)
            miss = cmath.rect(square.side / aimed.side, square.angle - aimed.angle) - 1
            if (
                (attempt or not new)
                and abs(miss) < 0.15
                and abs(square.centre - aimed.centre) < 0.08 * square.side
            ):
                break
        return cls(picture, square, anchors_of(cast(Points, landmarks)))

    def locate(self, picture: Picture, shift: complex) -> tuple[complex, float]:
        """How far the face has moved, starting from a guess, and how well it matches there."""
        for _ in range(4):
            patch = self._eyes(picture, shift)
            move = complex(*(self._to_shift @ (patch - self._look)).tolist())
            shift += move * self._step
            if abs(move) < 0.25:
                break
        return shift, float(patch @ self._look)

    def same_lips(self, picture: Picture, shift: complex) -> bool:
        return float(self._lips(picture, shift) @ self._lips(self._picture, 0)) > _SAME_LIPS

    def resembles(self, other: "Sighting", *, from_rest: bool = False) -> bool:
        """Whether this is the same face a moment later, and not another after a cut."""
        face, head = float(self._look @ other._look), float(self._head @ other._head)
        return (
            (face + head) / 2 > _SAME_PERSON
            and (head > _SAME_HEAD or not from_rest)
            and self.square.same_place(other.square)
            and 0.75 < self.square.side / other.square.side < 1.33
        )

    @cached_property
    def _head(self) -> Floats:
        return _normalised(
            self._picture.sample(self.square.region(_HEAD_SIZE), _HEAD_SIZE, _HEAD_SIZE, "rgb")
        )

    def _eyes(self, picture: Picture, shift: complex) -> Floats:
        return _patch(picture, self._centre + shift, self._step)

    def _lips(self, picture: Picture, shift: complex) -> Floats:
        return _patch(picture, self.anchors[MOUTH] + shift, self._step * 2 / 3)


def _patch(picture: Picture, centre: complex, step: complex) -> Floats:
    region = similarity(step, complex(_PATCH_WIDTH, _PATCH_HEIGHT) / 2, centre)
    return _normalised(picture.sample(region, _PATCH_WIDTH, _PATCH_HEIGHT, "grey"))


def _normalised(pixels: Pixels) -> Floats:
    """Flattened, with no mean and unit length, so that a dot product is a correlation."""
    values = pixels.astype(np.float32).ravel()
    values -= values.sum() / values.size
    values /= max(float(values @ values), 1) ** 0.5
    return values


class Track:
    """One face's anchors in consecutive frames. It can be followed forwards or backwards."""

    def __init__(
        self, index: int, sighting: Sighting, stride: int, path: dict[int, Points] | None = None
    ) -> None:
        self.path = {} if path is None else path
        # The last frame in which the face was seen.
        self.seen = index
        # Whether a cut has put another face in its place.
        self.replaced = False
        self._stride, self._at_rest = stride, False
        # The last frame in which the landmarks were found or confirmed, and how far the face has moved since.
        self._key, self._shift = index, 0j
        self._measured(index, sighting)

    @property
    def square(self) -> Square:
        return replace(self.sighting.square, centre=self.sighting.square.centre + self._shift)

    def follow(self, index: int, picture: Picture) -> bool:
        """Extend the path to the next frame. False if the face is gone, or is now another's."""
        last = self.sighting
        shift, match = last.locate(picture, self._shift)
        from_rest = self._at_rest
        self._at_rest = match > _AT_REST and abs(shift - self._shift) < JITTER * last.eye_distance
        if match > _UNCHANGED:
            self._shift = shift
            if not self._needs_landmarks(index, picture):
                self.path[index], self.seen = last.anchors + shift, index
                return True
        sighting = Sighting.at(picture, self.square)
        if sighting is None:
            return False
        if match > _UNCHANGED:
            self._spread(sighting.anchors - last.anchors - shift, self._key, index)
        elif not sighting.resembles(last, from_rest=from_rest):
            self.replaced = from_rest
            return False
        self._measured(index, sighting)
        return True

    def resume(self, index: int, sighting: Sighting) -> None:
        """Join the face as it is found again to where it was last seen."""
        self._spread(sighting.anchors - self.path[index], self.seen, index)
        self._measured(index, sighting)

    def _needs_landmarks(self, index: int, picture: Picture) -> bool:
        if abs(self._shift) > _FAR_MOVE * self.sighting.eye_distance or self._stride == 1:
            return True
        if abs(index - self._key) < self._stride:
            return False
        if self._at_rest and self.sighting.same_lips(picture, self._shift):
            self._key = index
        return self._key != index

    def _spread(self, error: Points, start: int, stop: int) -> None:
        """Share an error that has grown from one frame to another among the frames between."""
        for index in range(min(start, stop) + 1, max(start, stop)):
            if index in self.path:
                self.path[index] = self.path[index] + error * (index - start) / (stop - start)

    def _measured(self, index: int, sighting: Sighting) -> None:
        self.sighting, self._shift = sighting, 0j
        self._key = self.seen = index
        self.path[index] = sighting.anchors
