"""Lip landmarks as a few numbers a frame, which do not depend on the face's size, roll or mirroring."""

import numpy as np

from lipread.arrays import Floats
from lipread.errors import LipreadError

# Of MediaPipe's Face Mesh: the mouth's corners, the middle of each inner lip, the chin, and a point to
# either side on each inner lip.
POINTS = (78, 308, 13, 14, 152, 311, 81, 402, 178)
MEASURES = 6
# Each number of a lip shape, with its usual value and its usual deviation within a sentence, on GRID.
# The first nine are in mouth widths, and the rest are the measures. Closed lips stay at 0.
SHAPE = {
    "gap": (0.0, 0.108),
    "width": (1.0, 0.057),
    "corners below the eyes": (1.733, 0.032),
    "upper lip below the corners": (-0.039, 0.042),
    "chin below the corners": (1.133, 0.039),
    "upper lip's spread": (0.51, 0.032),
    "lower lip's spread": (0.513, 0.03),
    "upper lip's curve": (-0.01, 0.008),
    "lower lip's curve": (-0.045, 0.015),
    "upper lip's thickness": (0.034, 0.0044),
    "lower lip's thickness": (0.062, 0.0045),
    "gap over the face's height": (0.0, 0.025),
    "width over the distance between the eyes": (1.253, 0.072),
    "upper lip to chin": (0.279, 0.0136),
    "open area": (0.0, 0.048),
}
WIDTH = len(SHAPE)
USUAL, DEVIATION = np.array([*SHAPE.values()], np.float32).T
# No face is this many deviations from the usual one.
_MOST_DEVIATIONS = 1000


def lip_shapes(points: Floats, measures: Floats) -> Floats:
    """One clip's `POINTS`, [T, 9, 2], and measures, [T, 6], give [T, WIDTH], in usual deviations."""
    places = points[..., 0] + 1j * points[..., 1]
    with np.errstate(all="ignore"):
        # Dividing by the mean line between the corners levels the mouth, and makes it 1 wide.
        places = places * len(places) / (places[:, 1] - places[:, 0]).sum()
    left, right, upper, lower, chin, upper_right, upper_left, lower_right, lower_left = places.T
    corners = (left + right) / 2
    numbers = [
        (lower - upper).imag,
        (right - left).real,
        corners.imag,
        (upper - corners).imag,
        (chin - corners).imag,
        (upper_right - upper_left).real,
        (lower_right - lower_left).real,
        ((upper_right + upper_left) / 2 - upper).imag,
        ((lower_right + lower_left) / 2 - lower).imag,
        *measures.T,
    ]
    shapes: Floats = (np.stack(numbers, 1).astype(np.float32) - USUAL) / DEVIATION
    if not len(shapes) or not (np.abs(shapes) < _MOST_DEVIATIONS).all():
        raise LipreadError("it has no frames, or its landmarks are not those of a mouth")
    return shapes
