"""What a head looks like: enough to know it again in one recording, and of no use in another."""

from dataclasses import dataclass
from typing import cast

import cv2
import numpy as np

from lipread.arrays import Floats, Pixels
from lipread.face.geometry import MOUTH, Points, eye_line, similarity
from lipread.face.options import TrackingOptions
from lipread.media.picture import Colour, Picture

# The layout of a head's patch, in its pixels. The rows below the head show the clothes.
_WIDTH = 48
_HEIGHT = 64
_CLOTHES_HEIGHT = 20
_EYE_DISTANCE = 18
_HAIR_SKIN_CLOTHES = (np.s_[2:10, 14:34], np.s_[26:42, 16:32], np.s_[-18:, 4:44])
# How far a head is looked for from one frame to the next.
_REACH = 20
_SCENE_SIZE = 16
_CELL = 4
_ORIENTATIONS = 8
# Of luma and the two chromas. Brightness varies most with pose.
_COLOUR_WEIGHTS = np.array([0.4, 1, 1], np.float32)


@dataclass(frozen=True, slots=True, eq=False)
class View:
    """A head in one frame."""

    index: int
    # A histogram of oriented gradients, of unit length.
    shape: Floats
    # The mean colours of hair, skin and clothes. NaN where one is out of the picture.
    colours: Floats
    # A normalised thumbnail of the whole picture.
    scene: Floats

    @classmethod
    def of(cls, index: int, picture: Picture, anchors: Points) -> "View":
        patch = _patch(picture, anchors, "rgb", below=_CLOTHES_HEIGHT)
        ycc = cv2.cvtColor(patch, cv2.COLOR_RGB2YCrCb)
        grey = ycc[..., 0].astype(np.uint8)
        colours = [
            cv2.mean(ycc[part], grey[part])[:3] if np.mean(grey[part] > 0) > 0.3 else (np.nan,) * 3
            for part in _HAIR_SKIN_CLOTHES
        ]
        scene = normalised(picture.unblended.resized(_SCENE_SIZE, _SCENE_SIZE, "grey"))
        return cls(index, _shape(grey[:_HEIGHT]), np.array(colours, np.float32) * _COLOUR_WEIGHTS, scene)


class Gallery:
    """A few views of one person, as varied as have been seen.

    The latest are on trial, and no others are judged by them: in a dissolve, each is like the one before.
    """

    def __init__(self, first: View, options: TrackingOptions, frame_rate: int) -> None:
        self._options, self._trial = options, options.dissolve_s * frame_rate
        self._kept, self._scene = [first], first.scene
        self._on_trial: list[View] = []

    @property
    def views(self) -> list[View]:
        return self._kept + self._on_trial

    def likeness(self, views: list[View]) -> float:
        """Of the best pair: 1 for the same picture, and about 0.4 for strangers."""
        return float(self._likenesses(views, self.views).max())

    def allows(self, view: View) -> bool:
        """Whether a turn, a change of light or a move of the camera could make this person look so."""
        options = self._options
        if view.scene @ self._scene < options.min_scene_match:
            return bool(self._likenesses([view], self._kept).max() > options.min_likeness_in_motion)
        shape, colour = _compare([view], self._kept)
        return bool(shape.max() > options.min_shape_match or colour.min() < options.max_colour_levels)

    def add(self, view: View) -> None:
        self._on_trial.append(view)
        while view.index - self._on_trial[0].index >= self._trial:
            self._scene = self._on_trial[0].scene
            self.keep(self._on_trial.pop(0))

    def keep(self, view: View) -> None:
        if self._likenesses([view], self._kept).max() < self._options.max_view_likeness:
            self._kept.append(view)
        if len(self._kept) > self._options.max_views:
            # The newer of the closest pair goes.
            del self._kept[int(np.tril(self._likenesses(self._kept, self._kept), -1).max(axis=1).argmax())]

    def drop_latest(self) -> None:
        self._on_trial.clear()

    def _likenesses(self, these: list[View], those: list[View]) -> Floats:
        shape, colour = _compare(these, those)
        return shape - self._options.colour_penalty_per_level * colour


def follow_head(before: Picture, after: Picture, anchors: Points) -> tuple[complex, float]:
    """How far a head has moved, whichever way it faces, and the correlation of its shape once moved."""
    head, area = _patch(before, anchors, "grey"), _patch(after, anchors, "grey", margin=_REACH)
    x, y = cv2.minMaxLoc(cv2.matchTemplate(area, head, cv2.TM_CCOEFF_NORMED))[3]
    shift = complex(x - _REACH, y - _REACH) * eye_line(anchors) / _EYE_DISTANCE
    return shift, float(_shape(head) @ _shape(area[y : y + _HEIGHT, x : x + _WIDTH]))


def _patch(picture: Picture, anchors: Points, colour: Colour, margin: int = 0, below: int = 0) -> Pixels:
    width, height = _WIDTH + 2 * margin, _HEIGHT + 2 * margin
    centre = complex(anchors[:MOUTH].mean())
    region = similarity(eye_line(anchors) / _EYE_DISTANCE, complex(width, height) / 2, centre)
    # A blend across a cut would look like both people.
    return picture.unblended.sample(region, width, height + below, colour)


def _shape(grey: Pixels) -> Floats:
    strength, angle = cv2.cartToPolar(cv2.Sobel(grey, cv2.CV_32F, 1, 0), cv2.Sobel(grey, cv2.CV_32F, 0, 1))
    # Each gradient is shared between the two nearest orientations.
    position = angle.ravel() * np.float32(_ORIENTATIONS / (2 * np.pi))
    lower = position.astype(np.intp)
    upper_share = (position - lower) * strength.ravel()
    votes, pixels = np.zeros((grey.size, _ORIENTATIONS), np.float32), np.arange(grey.size)
    votes[pixels, lower % _ORIENTATIONS] = strength.ravel() - upper_share
    votes[pixels, (lower + 1) % _ORIENTATIONS] = upper_share
    pooled = cv2.GaussianBlur(votes.reshape(*grey.shape, -1), (11, 11), _CELL / 2)
    cells = cast(Floats, pooled[_CELL // 2 :: _CELL, _CELL // 2 :: _CELL].copy())
    return normalised(np.sqrt(cells / (cells.sum(axis=2, keepdims=True) + 2 * cells.mean() + 1e-6)))


def normalised(pixels: Pixels | Floats) -> Floats:
    """Flattened, with no mean and unit length, so that a dot product is a correlation."""
    values = pixels.astype(np.float32).ravel()
    values -= values.sum() / values.size
    values /= max(float(values @ values), 1) ** 0.5
    return values


def _compare(these: list[View], those: list[View]) -> tuple[Floats, Floats]:
    """For every pair: the correlation of their shapes, and the mean distance between their colours."""
    shape = np.array([view.shape for view in these]) @ np.array([view.shape for view in those]).T
    apart = np.array([view.colours for view in these])[:, None] - np.array([view.colours for view in those])
    distance = np.linalg.norm(apart, axis=3)
    shown = np.isfinite(distance).sum(axis=2)
    return shape, np.where(shown, np.nansum(distance, axis=2) / np.maximum(shown, 1), 255)
