"""What a head looks like: enough to know it again in one recording, and of no use in another."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import cast

import cv2
import numpy as np

from lipread.arrays import Floats, Pixels
from lipread.face.geometry import MOUTH, Points, eye_line, similarity
from lipread.face.options import TrackingOptions
from lipread.media.picture import Colour, Picture, Plane

# The layout of a head's patch, in its pixels. The rows below the head show the clothes.
_WIDTH = 48
_HEIGHT = 64
_CLOTHES_HEIGHT = 20
_EYE_DISTANCE = 18
_HAIR_SKIN_CLOTHES = (np.s_[:20, 8:40], np.s_[20:56, 10:38], np.s_[62:, :])
# How far a head is looked for from one frame to the next.
_REACH = 20
_CELL = 4
_FACE_CELLS = np.s_[5:12, 2:10]
_ORIENTATIONS = 8
# Strangers' shapes reached 0.82. Above this, a difference in colour is put down to the light.
_SAME_SHAPE = 0.86
# Of luma and the two chromas: the bins of a histogram, and the levels at which they start and end.
_BINS = [16, 12, 12]
_LOWEST, _HIGHEST = (0, 106, 90), (255, 165, 149)


@dataclass(frozen=True, slots=True, eq=False)
class HeadView:
    """A head in one frame."""

    index: int
    # A normalised histogram of oriented gradients.
    shape: Floats
    # Square roots of the colour histograms of hair, skin and clothes. Zero where one is out of the picture.
    colours: Floats

    @classmethod
    def of(cls, index: int, picture: Picture, anchors: Points) -> "HeadView":
        """The head that has these anchors."""
        ycc = cv2.cvtColor(_patch(picture, anchors, "rgb", below=_CLOTHES_HEIGHT), cv2.COLOR_RGB2YCrCb)
        colours = np.array([_histogram(ycc[part]) for part in _HAIR_SKIN_CLOTHES])
        return cls(index, _shape(ycc[:_HEIGHT, :, 0].astype(np.uint8)), colours)

    @property
    def face(self) -> Floats:
        """The part of the shape that lies within the face."""
        return normalised(self.shape.reshape(_HEIGHT // _CELL, -1, _ORIENTATIONS)[_FACE_CELLS])


def likenesses(these: Sequence[HeadView], those: Sequence[HeadView]) -> Floats:
    """For every pair: 1 for the same picture, and about 0 for strangers.

    It is the correlation of the shapes, less the share by which the colours fail to overlap. Colours outlast
    a turn of the head, and a turn one way looks like the mirror image of a turn the other way.
    """
    shapes, others = (np.array([view.shape for view in views]) for views in (these, those))
    cells = shapes.reshape(len(these), -1, _WIDTH // _CELL, _ORIENTATIONS)
    mirrored = cells[:, :, ::-1, _ORIENTATIONS // 2 - np.arange(_ORIENTATIONS)].reshape(shapes.shape)
    first, second = (np.array([view.colours for view in views]) for views in (these, those))
    shown = (first.max(axis=2) > 0).astype(np.float32) @ (second.max(axis=2) > 0).T
    overlap = first.reshape(len(these), -1) @ second.reshape(len(those), -1).T / np.maximum(shown, 1)
    shape = np.maximum(shapes @ others.T, mirrored @ others.T)
    return np.where(shape > _SAME_SHAPE, shape, shape + overlap - 1)


class Gallery:
    """A few views of one person, as varied as have been seen.

    The latest are on trial, and no others are judged by them: in a dissolve, each is like the one before.
    """

    def __init__(self, first: HeadView, options: TrackingOptions, frame_rate: int) -> None:
        self._options, self._trial = options, options.trial_s * frame_rate
        self.kept = [first]
        self._on_trial: list[HeadView] = []

    @property
    def views(self) -> list[HeadView]:
        """Those that are kept, and those on trial."""
        return self.kept + self._on_trial

    def has_face(self, view: HeadView) -> bool:
        """Whether this is the very face, with the same hair and skin, whatever now lies around it."""

        def match(other: HeadView) -> float:
            parts = zip(view.colours[:2], other.colours[:2], strict=True)
            # A tight crop shows no hair.
            overlaps = [ours @ theirs for ours, theirs in parts if ours.any() and theirs.any()]
            return float(view.face @ other.face + min(overlaps, default=1)) / 2

        return max(map(match, self.views)) > self._options.min_jolt_match

    def add(self, view: HeadView) -> None:
        """Put a view on trial, and keep those whose trial is over."""
        self._on_trial.append(view)
        while self._on_trial and view.index - self._on_trial[0].index >= self._trial:
            self.keep(self._on_trial.pop(0))

    def keep(self, view: HeadView) -> None:
        """Take a view as surely this person's."""
        self.kept.append(view)
        if len(self.kept) > self._options.max_views:
            # The newer of the closest pair goes.
            del self.kept[int(np.tril(likenesses(self.kept, self.kept), -1).max(axis=1).argmax())]

    def drop_latest(self) -> None:
        """Forget the views that are on trial."""
        self._on_trial.clear()


def follow_head(before: Picture, after: Picture, anchors: Points) -> tuple[complex, float]:
    """How far a head has moved, whichever way it faces, and its likeness once moved."""
    head, area = _patch(before, anchors, "grey"), _patch(after, anchors, "grey", margin=_REACH)
    # In fifths of a pixel, or a head that moves slowly would be left behind.
    scores = cv2.matchTemplate(area, head, cv2.TM_CCOEFF_NORMED)
    peak = cv2.minMaxLoc(cv2.resize(scores, None, fx=5, fy=5, interpolation=cv2.INTER_CUBIC))[3]
    shift = complex(*((np.array(peak) - 2) / 5 - _REACH)) * eye_line(anchors) / _EYE_DISTANCE
    return shift, likenesses(
        [HeadView.of(0, before, anchors)], [HeadView.of(0, after, anchors + shift)]
    ).item()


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


def _histogram(ycc: Plane) -> Floats:
    inside = (ycc[..., 0] > 0).astype(np.uint8)
    if inside.mean() < 0.3:
        return np.zeros(math.prod(_BINS), np.float32)
    ranges = [level for low, high in zip(_LOWEST, _HIGHEST, strict=True) for level in (low, high + 1)]
    counts = cv2.calcHist([ycc.clip(_LOWEST, _HIGHEST).astype(np.uint8)], [0, 1, 2], inside, _BINS, ranges)
    # Shared with the neighbouring bins, so that a slight change of light changes little.
    luma, chroma = _sharing(_BINS[0]), _sharing(_BINS[1])
    counts = luma @ (chroma @ np.asarray(counts) @ chroma).reshape(len(luma), -1)
    return cast(Floats, np.sqrt(counts / counts.sum()).ravel())


@cache
def _sharing(bins: int) -> Floats:
    apart = np.abs(np.subtract.outer(np.arange(bins), np.arange(bins)))
    return np.where(apart < 3, np.exp(-(apart**2.0)), 0).astype(np.float32)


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
