"""Pictures that are converted only where they are looked at.

A mouth is a small part of a frame, so nothing here turns a whole frame into RGB: a patch is warped
straight from the decoder's planes, with rotation and pixel aspect folded into the same warp.
"""

import math
from abc import ABC, abstractmethod
from typing import Any, Literal, cast

import cv2
import numpy as np
from numpy.typing import NDArray

from lipread.arrays import Pixels
from lipread.errors import MediaError

Colour = Literal["grey", "rgb"]
# A 3x3 affine map of the plane. Pixel (0, 0) covers the square from (0, 0) to (1, 1).
Affine = NDArray[np.float64]

# One channel or three, of 8 or 16 bits.
Plane = NDArray[Any]

# The patches are too small to repay waking OpenCV's threads, which spin and take cores from the decoder.
cv2.setNumThreads(0)

MAX_PIXELS = 8192 * 4608
# Bilinear sampling aliases when it steps further than this, so the source is halved first.
_LONGEST_STEP = 1.6


def scaling(x: float, y: float) -> Affine:
    """The map that stretches the plane by these factors."""
    return np.array([[x, 0, 0], [0, y, 0], [0, 0, 1]], np.float64)


def check_size(width: int, height: int) -> None:
    """Refuse a picture that is too large to read."""
    if width * height > MAX_PIXELS:
        raise MediaError(f"frames of {width}x{height} are larger than the limit of 8192x4608 pixels")


class Picture(ABC):
    """An image as a player would show it: upright, with square pixels."""

    width: int
    height: int

    @abstractmethod
    def sample(self, region: Affine, width: int, height: int, colour: Colour) -> Pixels:
        """A full-range patch. `region` maps the patch's coordinates to the picture's. Outside is black."""

    @property
    def unblended(self) -> "Picture":
        """The nearest picture that was really taken."""
        return self

    def resized(self, width: int, height: int, colour: Colour = "rgb") -> Pixels:
        return self.sample(scaling(self.width / width, self.height / height), width, height, colour)


class ArrayPicture(Picture):
    """A caller's uint8 image: RGB as [H, W, 3], or grey as [H, W]. It is copied."""

    def __init__(self, pixels: Pixels) -> None:
        if (
            pixels.dtype != np.uint8
            or pixels.ndim < 2
            or pixels.shape[2:] not in ((), (3,))
            or not pixels.size
        ):
            raise MediaError(
                f"a picture must be uint8 [height, width, 3] or [height, width], "
                f"not {pixels.dtype} {list(pixels.shape)}"
            )
        self.height, self.width = pixels.shape[:2]
        check_size(self.width, self.height)
        self._pixels = pixels.copy()

    def sample(self, region: Affine, width: int, height: int, colour: Colour) -> Pixels:
        patch = warp(self._pixels, region, width, height)
        if (patch.ndim == 2) == (colour == "grey"):
            return patch
        return cast(
            Pixels, cv2.cvtColor(patch, cv2.COLOR_RGB2GRAY if colour == "grey" else cv2.COLOR_GRAY2RGB)
        )


class Blend(Picture):
    """A moment between two pictures."""

    def __init__(self, before: Picture, after: Picture, progress: float) -> None:
        self.width, self.height = before.width, before.height
        self._before, self._after, self._progress = before, after, progress

    @property
    def unblended(self) -> Picture:
        return self._before if self._progress < 0.5 else self._after

    def sample(self, region: Affine, width: int, height: int, colour: Colour) -> Pixels:
        before = self._before.sample(region, width, height, colour)
        after = self._after.sample(region, width, height, colour)
        return cast(Pixels, cv2.addWeighted(before, 1 - self._progress, after, self._progress, 0))


def warp(plane: Plane, region: Affine, width: int, height: int, outside: int = 0) -> Plane:
    """Sample a plane bilinearly, blurring first where it shrinks."""
    (a, b, x), (c, d, y), _ = region.tolist()
    across, down = _extent(x, a * width, b * height), _extent(y, c * width, d * height)
    # A patch that only touches the edge must not be darkened by what lies beyond it.
    inside = min(across[0], down[0], plane.shape[1] - across[1], plane.shape[0] - down[1]) > -1
    step = math.sqrt(abs(a * d - b * c))
    if step > _LONGEST_STEP:
        factor = 1 << math.ceil(math.log2(step / _LONGEST_STEP))
        rows, columns = _blocks(*down, plane.shape[0], factor), _blocks(*across, plane.shape[1], factor)
        if (part := plane[rows, columns]).size:
            plane = part
            for _ in range(factor.bit_length() - 1):
                plane = cv2.resize(plane, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
            a, b, x, c, d, y = (value / factor for value in (a, b, x - columns.start, c, d, y - rows.start))
    # OpenCV counts from the centre of the first pixel, not from its corner.
    matrix = np.array([[a, b, x + (a + b - 1) / 2], [c, d, y + (c + d - 1) / 2]])
    return cv2.warpAffine(
        plane,
        matrix,
        (width, height),
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_REPLICATE if inside else cv2.BORDER_CONSTANT,
        borderValue=(outside,) * 3,
    )


def _extent(origin: float, first_side: float, second_side: float) -> tuple[float, float]:
    """The least and greatest coordinate of a parallelogram along one axis."""
    middle, reach = origin + (first_side + second_side) / 2, (abs(first_side) + abs(second_side)) / 2
    return middle - reach, middle + reach


def _blocks(low: float, high: float, size: int, factor: int) -> slice:
    """Whole blocks of `factor` pixels that cover an extent, with one to spare at each end."""
    first, last = max(math.floor(low / factor) - 1, 0), min(math.ceil(high / factor) + 1, size // factor)
    return slice(first * factor, max(last, 0) * factor)
