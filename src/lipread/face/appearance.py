"""What a head looks like: enough to know it again in one recording, and of no use in another."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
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
_CELL = 4
_FACE_CELLS = np.s_[5:12, 2:10]
_ORIENTATIONS = 8
# Of luma and the two chromas. Brightness varies most with pose.
_COLOUR_WEIGHTS = np.array([0.4, 1, 1], np.float32)


@dataclass(frozen=True, slots=True, eq=False)
class View:
    """A head in one frame."""

    index: int
    # Normalised histograms of oriented gradients: of the whole head, and of the face within it.
    shape: Floats
    features: Floats
    # The mean colours of hair, skin and clothes. NaN where one is out of the picture.
    colours: Floats

    @classmethod
    def of(cls, index: int, picture: Picture, anchors: Points) -> "View":
        patch = _patch(picture, anchors, "rgb", below=_CLOTHES_HEIGHT)
        ycc = cv2.cvtColor(patch, cv2.COLOR_RGB2YCrCb)
        grey = ycc[..., 0].astype(np.uint8)
        colours = [
            cv2.mean(ycc[part], grey[part])[:3]
            if np.count_nonzero(grey[part]) > 0.3 * grey[part].size
            else (np.nan,) * 3
            for part in _HAIR_SKIN_CLOTHES
        ]
        shape = _shape(grey[:_HEIGHT])
        features = normalised(shape.reshape(_HEIGHT // _CELL, -1, _ORIENTATIONS)[_FACE_CELLS])
        return cls(index, shape, features, np.array(colours, np.float32) * _COLOUR_WEIGHTS)


class Gallery:
    """A few views of one person, as varied as have been seen.

    The latest are on trial, and no others are judged by them: in a dissolve, each is like the one before.
    """

    def __init__(self, first: View, options: TrackingOptions, frame_rate: int) -> None:
        self._options, self._trial = options, options.trial_s * frame_rate
        self._kept = [first]
        self._on_trial: list[View] = []

    @property
    def views(self) -> list[View]:
        return self._kept + self._on_trial

    def likeness(self, views: list[View]) -> float:
        """Of the best pair: 1 for the same picture, and about 0.4 for strangers."""
        return float(self._likenesses(views, self.views).max())

    def knows(self, view: View) -> bool:
        """Whether this person has looked so before."""
        return bool(self._likenesses([view], self._kept).max() > self._options.min_likeness)

    def has_face(self, view: View) -> bool:
        """Whether this is the very face, in the same light, whatever now lies around it."""
        options = self._options
        limits = (options.max_jolt_hair_levels, options.max_jolt_skin_levels)
        return any(
            view.features @ other.features > options.min_jolt_match
            and not (np.linalg.norm(view.colours - other.colours, axis=1)[:2] > limits).any()
            for other in self.views
        )

    def allows(self, view: View) -> bool:
        """Whether a turn or a change of light could make this person look so."""
        (shape, colour), options = self._compare([view], self._kept), self._options
        return bool(shape.max() > options.min_shape_match or colour.min() < options.max_colour_levels)

    def add(self, view: View) -> None:
        self._on_trial.append(view)
        while view.index - self._on_trial[0].index >= self._trial:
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
        shape, colour = self._compare(these, those)
        return shape - self._options.colour_penalty_per_level * colour

    def _compare(self, these: list[View], those: list[View]) -> tuple[Floats, Floats]:
        """For every pair: the correlation of their shapes, and the mean distance between their colours."""
        head = np.array([view.shape for view in these]) @ np.array([view.shape for view in those]).T
        face = np.array([view.features for view in these]) @ np.array([view.features for view in those]).T
        apart = np.array([view.colours for view in these])[:, None] - [view.colours for view in those]
        distance = np.linalg.norm(apart, axis=3)
        shown = np.isfinite(distance).sum(axis=2)
        colour = np.where(shown, np.fmax(distance, 0).sum(axis=2) / np.maximum(shown, 1), 255)
        return np.maximum(head, face - self._options.face_only_penalty), colour


def follow_head(before: Picture, after: Picture, anchors: Points) -> tuple[complex, float]:
    """How far a head has moved, whichever way it faces, and the correlation of its shape once moved."""
    head, area = _patch(before, anchors, "grey"), _patch(after, anchors, "grey", margin=_REACH)
    x, y = cv2.minMaxLoc(cv2.matchTemplate(area, head, cv2.TM_CCOEFF_NORMED))[3]
    shift = complex(x - _REACH, y - _REACH) * eye_line(anchors) / _EYE_DISTANCE
    return shift, float(_shape(head) @ _shape(area[y : y + _HEIGHT, x : x + _WIDTH]))


def is_dissolve(pictures: Sequence[Picture], anchors: Points, options: TrackingOptions) -> bool:
    """Whether, at a head, the middle picture is a mix of the first and last, and no motion explains it."""
    if len(pictures) < 5:
        return False
    patches = [_patch(pictures[at], anchors, "grey") for at in (0, len(pictures) // 2, -1)]
    first, middle, last = (patch.astype(np.float32) for patch in patches)
    change = last - first
    total = np.abs(change).sum() + 1
    progress = np.vdot(middle - first, change) / (np.vdot(change, change) + 1)
    residue = np.abs(middle - first - progress * change).sum() / total
    only_light = normalised(first) @ normalised(last) > 0.99
    if only_light or not 0.15 < progress < 0.85 or residue > options.max_dissolve_residue:
        return False
    flow = np.zeros((_HEIGHT, _WIDTH, 2), np.float32)
    cv2.calcOpticalFlowFarneback(patches[2], patches[0], flow, 0.5, 2, 11, 2, 5, 1.1, 0)
    down, across = np.indices(first.shape, np.float32)
    moved = cv2.remap(
        first, across + flow[..., 0], down + flow[..., 1], cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE
    )
    return bool(np.abs(last - moved).sum() / total > options.min_dissolve_unexplained)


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
    rows = _pooling(_HEIGHT) @ votes.reshape(_HEIGHT, -1)
    cells = _pooling(_WIDTH) @ rows.reshape(-1, _WIDTH, _ORIENTATIONS)
    return normalised(np.sqrt(cells / (cells.sum(axis=2, keepdims=True) + 2 * cells.mean() + 1e-6)))


@cache
def _pooling(pixels: int) -> Floats:
    """[cells, pixels]: a Gaussian round the middle of each cell."""
    blur = cv2.GaussianBlur(np.eye(pixels, dtype=np.float32), (1, 11), 0, sigmaY=_CELL / 2)
    return np.ascontiguousarray(blur[_CELL // 2 :: _CELL], np.float32)


def normalised(pixels: Pixels | Floats) -> Floats:
    """Flattened, with no mean and unit length, so that a dot product is a correlation."""
    values = pixels.reshape(1, -1)
    mean, deviation = (each.item() for each in cv2.meanStdDev(values))
    scale = 1 / max(deviation * values.size**0.5, 1e-3)
    return cast(Floats, cv2.addWeighted(values, scale, values, 0, -mean * scale, dtype=cv2.CV_32F)[0])
