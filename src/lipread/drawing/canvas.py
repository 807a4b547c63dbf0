"""Smooth shapes with soft edges, painted in layers."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import ArrayLike

Colour = Sequence[float] | np.ndarray
_SUBPIXEL_BITS = 4


class Canvas:
    """An RGB picture of floats, addressed in its own units: `scale` pixels each, from `origin`."""

    def __init__(self, pixels: np.ndarray, origin: tuple[float, float], scale: float) -> None:
        self.pixels = pixels.astype(np.float32)
        self._origin, self._scale = np.array(origin), scale

    def shape(self, outline: ArrayLike, blur: float = 0) -> np.ndarray:
        mask = np.zeros(self.pixels.shape[:2], np.uint8)
        cv2.fillPoly(mask, [self._place(outline)], 255, cv2.LINE_AA, _SUBPIXEL_BITS)
        return self._soften(mask, blur)

    def line(self, points: ArrayLike, width: float, blur: float = 0) -> np.ndarray:
        mask = np.zeros(self.pixels.shape[:2], np.uint8)
        thickness = max(1, round(width * self._scale))
        cv2.polylines(mask, [self._place(points)], False, 255, thickness, cv2.LINE_AA, _SUBPIXEL_BITS)
        return self._soften(mask, blur)

    def oval(self, x: float, y: float, half_width: float, half_height: float, blur: float = 0) -> np.ndarray:
        turn = np.linspace(0, 2 * np.pi, 48)
        return self.shape(np.c_[x + half_width * np.cos(turn), y + half_height * np.sin(turn)], blur)

    def paint(self, mask: np.ndarray, colour: Colour, opacity: float = 1) -> None:
        x, y, width, height = cv2.boundingRect((mask > 0.002).view(np.uint8))
        box = np.s_[y : y + height, x : x + width]
        self.pixels[box] += mask[box][..., None] * (
            opacity * (np.asarray(colour, np.float32) - self.pixels[box])
        )

    def _place(self, points: ArrayLike) -> np.ndarray:
        pixels = np.asarray(points) * self._scale + self._origin
        return np.asarray(np.round(pixels * (1 << _SUBPIXEL_BITS)), np.int32)

    def _soften(self, mask: np.ndarray, blur: float) -> np.ndarray:
        if blur:
            size = 2 * round(2.4 * blur * self._scale) + 1
            mask = cv2.stackBlur(mask, (size, size))
        return np.asarray(mask * np.float32(1 / 255))


def curve(*points: tuple[float, float], closed: bool = False) -> np.ndarray:
    """A smooth curve that follows these points, made by cutting their corners."""
    line = np.array(points, float)
    for _ in range(4):
        following = np.roll(line, -1, axis=0)
        cut = np.stack([0.75 * line + 0.25 * following, 0.25 * line + 0.75 * following], axis=1).reshape(
            -1, 2
        )
        line = cut if closed else np.vstack([line[:1], cut[:-2], line[-1:]])
    return line


def symmetric(*right_half: tuple[float, float]) -> np.ndarray:
    """A closed curve through these points and their mirror images."""
    return curve(*right_half, *[(-x, y) for x, y in reversed(right_half)], closed=True)
