"""The moving part of the face: jaw, lips, teeth and tongue."""

import cv2
import numpy as np

from lipread.drawing.canvas import Canvas
from lipread.drawing.phonemes import Pose
from lipread.drawing.portrait import ORIGIN, Looks

_LIP_LINE = 68  # below the eyes
_JAW_DROP = 11
_OVERSAMPLING = 2
# Regions, as (left, top, right, bottom) from the portrait's origin.
_MOUTH_BOX = (-42, 48, 42, 106)
_JAW_BOX = (-84, 48, 84, 168)
_ACROSS = np.linspace(-1, 1, 41)


def paint_mouth(portrait: np.ndarray, looks: Looks, pose: Pose) -> np.ndarray:
    """A copy of the portrait, with its jaw and mouth in this pose."""
    frame = portrait.copy()
    jaw = _region(frame, _JAW_BOX)
    jaw[:] = _drop_jaw(jaw, pose.jaw * _JAW_DROP)
    mouth = _region(frame, _MOUTH_BOX)
    origin = (-_MOUTH_BOX[0] * _OVERSAMPLING, (_LIP_LINE - _MOUTH_BOX[1]) * _OVERSAMPLING)
    enlarged = cv2.resize(mouth, None, fx=_OVERSAMPLING, fy=_OVERSAMPLING)
    canvas = Canvas(enlarged, origin, _OVERSAMPLING * looks.mouth_size)
    _paint_lips(canvas, looks, pose)
    mouth[:] = cv2.convertScaleAbs(
        cv2.resize(canvas.pixels, mouth.shape[1::-1], interpolation=cv2.INTER_AREA)
    )
    return frame


def _region(frame: np.ndarray, box: tuple[int, int, int, int]) -> np.ndarray:
    left, top, right, bottom = box
    return frame[ORIGIN[1] + top : ORIGIN[1] + bottom, ORIGIN[0] + left : ORIGIN[0] + right]


def _drop_jaw(region: np.ndarray, distance: float) -> np.ndarray:
    """Stretch the cheeks and squeeze the neck, so that the chin moves down."""
    height, width = region.shape[:2]
    rows, columns = np.indices((height, width), np.float32)
    pull = np.outer(np.interp(np.arange(height), (0, 36, 80, height), (0, 1, 1, 0)), np.hanning(width) ** 0.6)
    return cv2.remap(region, columns, (rows - distance * pull).astype(np.float32), cv2.INTER_LINEAR)


def _paint_lips(canvas: Canvas, looks: Looks, pose: Pose) -> None:
    rounding, gap, pressure = max(-pose.spread, 0), 19 * max(pose.parting, 0), max(-pose.parting, 0)
    half_width = 25 + 4.5 * max(pose.spread, 0) - 8 * rounding - 1.5 * pose.jaw
    fullness = looks.lip_fullness * (1 + 0.35 * rounding - 0.15 * max(pose.spread, 0) - 1.3 * pressure)
    x, arch = _ACROSS * half_width, 1 - _ACROSS**2
    # Rounded lips close in from the corners, and leave a hole in the middle.
    hole = np.maximum(1 - (_ACROSS / (0.97 - 0.42 * rounding)) ** 2, 0) ** 0.62
    middle = (
        gap * (0.3 - 0.12 * pose.teeth) - 2 * pose.tuck - (2.2 + pose.spread) * (1 - rounding) * (1 - arch)
    )
    top, bottom = middle - 0.45 * gap * hole, middle + 0.55 * gap * hole
    bow = 1 - 0.24 * np.exp(-((_ACROSS / 0.13) ** 2))
    plump = arch ** (0.85 - 0.3 * rounding)
    upper_edge = middle - (0.45 * gap + 6.2 * fullness * bow) * plump
    lower_edge = middle + (0.55 * gap + 8.8 * fullness * (1 - 0.5 * pose.tuck)) * arch**0.62

    def between(above: np.ndarray, below: np.ndarray, blur: float = 0) -> np.ndarray:
        return canvas.shape(np.vstack([np.c_[x, above], np.c_[x, below][::-1]]), blur)

    canvas.paint(canvas.oval(0, lower_edge.max() + 2, half_width * 0.55, 2.5, blur=2), looks.shadow, 0.5)
    canvas.paint(between(middle, lower_edge, blur=0.5), looks.lips)
    canvas.paint(between(upper_edge, middle, blur=0.5), looks.lips * 0.88)
    shine = canvas.oval(-1, (bottom.max() + lower_edge.max()) / 2, half_width * 0.36, 1.1, blur=1.2)
    canvas.paint(shine, (255, 225, 220), 0.3)
    canvas.paint(canvas.line(np.c_[x, top], 0.8, blur=0.4), looks.lips * 0.42, 0.85)
    _paint_inside(canvas, between(top, bottom) * min(gap, 1), top.min(), bottom.max(), pose)


def _paint_inside(canvas: Canvas, opening: np.ndarray, top: float, bottom: float, pose: Pose) -> None:
    enamel, tongue = (240, 235, 226), (200, 98, 104)
    upper_teeth = top + 0.3 + 3.8 * pose.teeth
    lower_teeth = max(upper_teeth + 0.9 + 4 * pose.tongue**2, bottom + 1.5 - 5 * pose.teeth + 2 * pose.jaw)
    canvas.paint(opening, (52, 20, 26))
    canvas.paint(opening * canvas.oval(0, bottom + 2, 13, 3 + 4 * pose.jaw, blur=1), tongue, 0.6)
    canvas.paint(opening * canvas.oval(0, lower_teeth + 8, 24, 8), enamel, 0.8)
    tip = canvas.oval(0, upper_teeth + 3.5, 9, 4.6, blur=0.5)
    canvas.paint(opening * tip, tongue, min(1, 1.3 * pose.tongue))
    canvas.paint(opening * canvas.oval(0, upper_teeth - 9, 26, 9), enamel)
