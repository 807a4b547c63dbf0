"""Planar YUV of any depth, range and transfer curve becomes full-range 8-bit grey or RGB."""

import re
from functools import cache
from typing import cast

import av
import cv2
import numpy as np
from av.video.reformatter import ColorRange, ColorTrc
from numpy.typing import NDArray

from lipread.arrays import Pixels
from lipread.media.picture import Plane

_PLANAR_YUV = re.compile(r"yuv[ja]?4\d\dp(?:(\d+)le)?")
# The weights of red and blue in luma, by FFmpeg's number for the colour space.
_LUMA_WEIGHTS = {1: (0.2126, 0.0722), 9: (0.2627, 0.0593)}
_BT601 = (0.299, 0.114)
# The brightness, in nits, at which HDR shows what is white in ordinary video (ITU-R BT.2408).
_REFERENCE_WHITE = 203


class Coding:
    """Turns a stream's samples into full-range pixels, by its depth, range and colour space."""

    def __init__(self, bits: int, full_range: bool, colour_space: int, transfer: int) -> None:
        unit = 1 << (bits - 8)
        self.black, self.neutral = 0 if full_range else 16 * unit, 128 * unit
        spans = np.full(3, (1 << bits) - 1) if full_range else np.array([219, 224, 224]) * unit
        self._greys = _to_display((np.arange(1 << bits) - self.black) / spans[0], transfer)
        self._tones = _to_display(np.arange(256) / 255, transfer)
        self._plain = bits == 8 and np.array_equal(self._tones, np.arange(256))

        red, blue = _LUMA_WEIGHTS.get(colour_space, _BT601)
        luma = np.array([red, 1 - red - blue, blue])
        to_yuv = np.array([luma, ([0, 0, 1] - luma) / (2 - 2 * blue), ([1, 0, 0] - luma) / (2 - 2 * red)])
        matrix = np.linalg.inv(to_yuv) * 255 / spans
        self._to_rgb = np.column_stack([matrix, -matrix @ [self.black, self.neutral, self.neutral]])

    def grey(self, luma: Plane) -> Pixels:
        return cast(
            Pixels, cv2.LUT(luma, self._greys) if self._plain else self._greys.take(luma, mode="clip")
        )

    def rgb(self, *planes: Plane) -> Pixels:
        rgb = cast(Plane, cv2.transform(cv2.merge(planes), self._to_rgb))
        return rgb if self._plain else self._tones.take(rgb, mode="clip")


_coding = cache(Coding)


def coding_of(frame: av.VideoFrame) -> Coding | None:
    """None for a frame that is not planar YUV."""
    match = _PLANAR_YUV.fullmatch(frame.format.name)
    if match is None:
        return None
    full_range = frame.color_range == ColorRange.JPEG or frame.format.name.startswith("yuvj")
    return _coding(int(match[1] or 8), full_range, frame.colorspace, frame.color_trc)


def _to_display(signal: NDArray[np.floating], transfer: int) -> Pixels:
    """Signal levels from 0 to 1 as an ordinary screen would show them. The curves are ITU-R BT.2100's."""
    signal = signal.clip(0, 1)
    if transfer == ColorTrc.SMPTE2084:
        power = signal ** (1 / 78.84375)
        nits = 10_000 * (np.maximum(power - 0.8359375, 0) / (18.8515625 - 18.6875 * power)) ** (
            1 / 0.15930176
        )
    elif transfer == ColorTrc.ARIB_STD_B67:
        bright = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
        nits = 1000 * np.where(signal <= 0.5, signal**2 / 3, bright) ** 1.2
    else:
        return cast(Pixels, (signal * 255).round().astype(np.uint8))
    light = nits / _REFERENCE_WHITE
    # Highlights are rolled off, not clipped, since a well-lit face may be among them.
    light = np.where(light < 0.6, light, 0.6 + 0.4 * np.tanh((light - 0.6) / 0.4))
    return cast(Pixels, (light ** (1 / 2.4) * 255).round().astype(np.uint8))
