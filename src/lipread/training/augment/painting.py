"""Made-up faces that move as a clip's landmarks do, so that a few real faces are not all that is seen.

Lengths are in widths of the mouth, with y downwards from its resting corners.
"""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from lipread.arrays import Floats
from lipread.face.lip_shape import DEVIATION, USUAL
from lipread.face.settings import CropSettings
from lipread.models.view import View

# As `lip_shapes` measures a face: its height, and the least that a lip is thick.
_FACE_HEIGHT, _THINNEST_LIP = 4.3, 0.03
# The range of a mouth's width, in the distances between the eyes that a crop is scaled by.
_MOUTH_WIDTHS = (0.59, 0.865)
# Room round the view to move it in, in pixels of the crop.
_MARGIN_PIXELS = 6
# A still face is painted at this many pixels a side, and reaches this far from the mouth.
_TEXTURE_PIXELS, _TEXTURE_REACH = 80, 1.6
# The crop follows the mouth, smoothed over about this many frames.
_FOLLOWING_FRAMES = (4, 12)


class _Build(NamedTuple):
    """Distances from the line where closed lips meet."""

    upper_lip: float
    lower_lip: float
    nose: float
    chin: float


def paint_face(shapes: Floats, crop: CropSettings, view: View, rng: Generator) -> Floats:
    """Grey pictures of a new face whose lips have these shapes, a little larger than the view."""
    numbers = (shapes * DEVIATION + USUAL).T[..., None, None]
    gap, width, corners, upper, chin, upper_spread, lower_spread, upper_bend, lower_bend, *lips = numbers[:11]
    followed = cv2.GaussianBlur(corners[:, 0], (1, 0), 0, sigmaY=rng.uniform(*_FOLLOWING_FRAMES))
    corners = corners - followed[:, None]
    pixel = view.shrink / (crop.eye_distance * float(rng.uniform(*_MOUTH_WIDTHS)))
    x = _from_mouth(view.width, crop.width * (0.5 - crop.mouth[0]), view.shrink) * pixel
    y = _from_mouth(view.height, crop.height * (0.5 - crop.mouth[1]), view.shrink)[:, None] * pixel

    across = np.minimum(np.square(2 * x / width), 1)
    top = corners + _lip_line(across, upper, upper_bend, upper_spread / width)
    bottom = np.maximum(corners + _lip_line(across, upper + gap, lower_bend, lower_spread / width), top)
    fullness = _FACE_HEIGHT * rng.uniform(0.8, 1.4, 2)
    upper_lip, lower_lip = (np.maximum(lips[i] * float(fullness[i]), _THINNEST_LIP) for i in range(2))
    nose = float(upper_lip.max() + rng.uniform(0.3, 0.55))
    jaw = corners + chin
    build = _Build(float(upper_lip.mean()), float(lower_lip.mean()), nose, float((chin - gap / 2).mean()))

    # Where on the still face each pixel comes from. The nose stays, and the chin goes with the jaw.
    rows = _stretch(y - bottom, lower_lip, jaw - bottom, build.lower_lip, build.chin)
    rows -= _stretch(top - y, upper_lip, top + nose, build.upper_lip, build.nose)
    columns = x / (1 + (width - 1) * np.exp(-np.square(y / 0.6) - np.square(x / 1.1) ** 2))
    scale = _TEXTURE_PIXELS / (2 * _TEXTURE_REACH)
    places = [(each * scale + (_TEXTURE_PIXELS - 1) / 2).reshape(-1, len(x)) for each in (columns, rows)]
    still = _still_face(build, rng)
    skin = cv2.remap(still, places[0], places[1], cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    face = np.asarray(skin, np.float32).reshape(rows.shape)

    opening = ((np.minimum(y + pixel / 2, bottom) - np.maximum(y - pixel / 2, top)) / pixel).clip(0)
    face += opening * (_inside(x, y + followed[:, None] - followed.mean(), chin + corners, rng) - face)
    face = (face * float(rng.uniform(60, 170))).clip(0, 255)
    return face if crop.colour == "grey" else face[..., None].repeat(3, -1)


def _from_mouth(side: int, centre: float, shrink: int) -> Floats:
    """How far each pixel of a side and its margins is from the mouth, given how far the crop's centre is."""
    count = side + 2 * _MARGIN_PIXELS // shrink
    return np.arange(count, dtype=np.float32) - (count - 1) / 2 + centre / shrink


def _lip_line(across: Floats, middle: Floats, bend: Floats, spread: Floats) -> Floats:
    """An inner lip's y: `middle`, then `bend` lower at `spread` of the way out, and 0 at the corners."""
    at = np.square(spread).clip(0.1, 0.6)
    steep = (bend / at + middle) / (at - 1)
    line: Floats = middle - (middle + steep) * across + steep * np.square(across)
    return line


def _stretch(distance: Floats, lip: Floats, end: Floats, still_lip: float, still_end: float) -> Floats:
    """Distances from a lip's inner edge become those of the still face. Past `end`, nothing stretches."""
    skin = np.maximum(end - lip, 0.1)
    beyond = np.maximum(distance - lip, 0)
    within = np.minimum(beyond, skin)
    on_lip = (distance / lip).clip(0, 1) * still_lip
    stretched: Floats = on_lip + within * ((still_end - still_lip) / skin) + (beyond - within)
    return stretched


def _inside(x: Floats, y: Floats, jaw: Floats, rng: Generator) -> Floats:
    """The brightness between the lips, where the skin's is about 1: teeth, and a restless tongue."""
    upper_edge, softness = rng.uniform(-0.12, 0.15), rng.uniform(0.03, 0.08)
    lower_edge = jaw - float(np.quantile(jaw, 0.3) - upper_edge - rng.uniform(-0.02, 0.12))
    teeth = ((float(upper_edge) - y) / float(softness) + 0.5).clip(0, 1)
    teeth = np.maximum(teeth, ((y - lower_edge) / float(softness) + 0.5).clip(0, 1) * rng.random())
    shine = np.exp(rng.normal(-0.1, 0.45) + rng.normal(0, 0.1, len(x)) - np.square(x / rng.uniform(0.3, 0.7)))
    tongue = cv2.resize(rng.uniform(0.1, rng.uniform(0.3, 0.9), (len(y) // 4 + 2, 1)), (1, len(y)))
    dark = (tongue[..., None] * np.exp(-np.square(x / 0.45))).astype(np.float32)
    return np.asarray(dark + teeth * (shine.astype(np.float32) - dark), np.float32)


def _still_face(build: _Build, rng: Generator) -> Floats:
    """Brightness, about 1, with the lips closed along the middle row."""
    x = np.linspace(-_TEXTURE_REACH, _TEXTURE_REACH, _TEXTURE_PIXELS, dtype=np.float32)
    y = x[:, None]

    def patch(column: float, row: float, half_width: float, half_height: float, edge: float = 1.0) -> Floats:
        """An ellipse and its mirror image. The higher `edge`, the sharper."""
        radius = np.square((np.abs(x) - column) / half_width) + np.square((y - row) / half_height)
        return np.asarray(np.exp(-(np.minimum(radius, 4) ** edge)))

    def mottle(knots: int) -> Floats:
        coarse = rng.standard_normal((knots, knots), np.float32)
        return np.asarray(cv2.resize(coarse, (_TEXTURE_PIXELS,) * 2, interpolation=cv2.INTER_CUBIC))

    upper, lower, nose, chin = build
    half, edge, tone = rng.uniform(0.48, 0.6), rng.uniform(1.5, 5), rng.normal(-0.12, 0.22)
    lips = np.where(y < 0, patch(0, 0, half, upper, edge), patch(0, 0, half, lower, edge))
    moustache = patch(0, -0.1 - upper / 2, rng.uniform(0.55, 0.85), nose - 0.1, 3) * (
        y < rng.uniform(-0.1, 0.4)
    )
    beard = patch(0, chin, rng.uniform(0.4, 1.6), chin - rng.uniform(0, 0.6), 3)
    hair = (moustache * (rng.random() < 0.4) + beard * (rng.random() < 0.35)).clip(0, 1) * (1 - lips)
    outside = 1 - patch(0, -0.6, rng.uniform(1.3, 2), chin + 0.6, rng.uniform(4, 12))
    # Each part darkens or lightens the skin, by the mean and deviation of a logarithm.
    parts = [
        (lips * (y < 0), tone - 0.12, 0.15),
        (lips * (y > 0), tone + 0.05, 0.15),
        (patch(0, 0, half, rng.uniform(0.02, 0.06), 2), -0.35, 0.25),  # where the lips meet
        (patch(0, lower / 2, rng.uniform(0.1, 0.35), lower / 4), 0.15, 0.2),  # the lower lip's shine
        (patch(0, -upper - 0.03, 0.4, 0.05), 0.06, 0.12),  # the upper lip's rim
        (patch(0, lower + rng.uniform(0.03, 0.15), rng.uniform(0.2, 0.45), 0.1), -0.2, 0.2),  # its shadow
        (patch(rng.uniform(0.15, 0.26), -nose - 0.1, 0.11, 0.06), -0.6, 0.35),  # nostrils
        (patch(0, -nose - 0.05, rng.uniform(0.35, 0.55), 0.1, 2), -0.15, 0.2),
        (patch(0, -nose - 0.4, 0.2, 0.22), 0.15, 0.15),
        (patch(rng.uniform(0.6, 0.8), -0.2, 0.06, 0.4), -0.08, 0.12),  # folds beside the mouth
        (hair, -0.4, 0.45),
        (hair * mottle(int(rng.integers(20, 60))), 0, 0.15),
        (outside, -0.3, 0.5),
        *((mottle(knots), 0, deviation) for knots, deviation in ((4, 0.15), (10, 0.06), (30, 0.03))),
    ]
    shading = sum(part * float(rng.normal(mean, deviation)) for part, mean, deviation in parts)
    return np.asarray(np.exp(shading), np.float32)
