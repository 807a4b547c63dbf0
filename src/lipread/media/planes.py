"""A decoded frame as a picture: pixel format, range, colour matrix, rotation, flips and aspect."""

from functools import cache, cached_property
from typing import cast

import av
import cv2
import numpy as np
from av.video.reformatter import ColorRange

from lipread.arrays import Floats, Pixels
from lipread.media.picture import Affine, Colour, Picture, check_size, scaling, warp

_PLANAR = {f"yuv{j}{layout}p" for j in ("", "j") for layout in (420, 422, 444)}
# The weights of red and blue in luma, by FFmpeg's number for the colour space.
_LUMA_WEIGHTS = {1: (0.2126, 0.0722), 9: (0.2627, 0.0593)}
_BT601 = (0.299, 0.114)
_TO_FULL_RANGE = np.clip((np.arange(256) - 16) * 255 / 219, 0, 255).round().astype(np.uint8)


class Layout:
    """How the stored pixels of a stream lie on the screen."""

    def __init__(self, frame: av.VideoFrame, pixel_aspect: float = 1.0) -> None:
        check_size(frame.width, frame.height)
        self.stored_size = (frame.width, frame.height)
        to_screen = np.eye(3)
        to_screen[:2, :2] = _turn(frame) * (max(pixel_aspect, 1), max(1 / pixel_aspect, 1))
        corners = to_screen[:2, :2] @ np.array([[0, frame.width] * 2, [0, 0, frame.height, frame.height]])
        to_screen[:2, 2] = -corners.min(axis=1)
        self.width, self.height = (round(side) for side in np.ptp(corners, axis=1))
        self.to_stored = np.linalg.inv(to_screen)


class DecodedPicture(Picture):
    def __init__(self, frame: av.VideoFrame, layout: Layout) -> None:
        self.width, self.height = layout.width, layout.height
        self._decoded, self._layout = frame, layout

    def sample(self, region: Affine, width: int, height: int, colour: Colour) -> Pixels:
        frame = self._frame
        region = self._layout.to_stored @ region
        full_range = frame.color_range == ColorRange.JPEG
        luma = warp(self._luma, region, width, height, outside=0 if full_range else 16)
        if colour == "grey":
            return luma if full_range else cast(Pixels, cv2.LUT(luma, _TO_FULL_RANGE))
        blue, red = _plane(frame, 1), _plane(frame, 2)
        region = scaling(blue.shape[1] / frame.width, blue.shape[0] / frame.height) @ region
        chroma = [warp(plane, region, width, height, outside=128) for plane in (blue, red)]
        return cast(Pixels, cv2.transform(cv2.merge([luma, *chroma]), _to_rgb(frame.colorspace, full_range)))

    @cached_property
    def _frame(self) -> av.VideoFrame:
        if self._decoded.format.name in _PLANAR:
            return self._decoded
        return self._decoded.reformat(format="yuv420p", dst_color_range=ColorRange.JPEG)

    @cached_property
    def _luma(self) -> Pixels:
        return _plane(self._frame, 0)


def _plane(frame: av.VideoFrame, index: int) -> Pixels:
    plane = frame.planes[index]
    return np.frombuffer(plane, np.uint8).reshape(plane.height, -1)[:, : plane.width]


def _turn(frame: av.VideoFrame) -> Affine:
    """The rotation and flip that the display matrix asks for, without its scale."""
    data = frame.side_data.get("DISPLAYMATRIX")
    if data is None:
        return np.eye(2)
    turn = np.frombuffer(data, np.int32).reshape(3, 3)[:2, :2].T.astype(np.float64)
    left, stretches, right = np.linalg.svd(turn)
    return cast(Affine, left @ right) if stretches.min() > 0 else np.eye(2)


@cache
def _to_rgb(colour_space: int, full_range: bool) -> Floats:
    red, blue = _LUMA_WEIGHTS.get(colour_space, _BT601)
    to_luma = np.array([red, 1 - red - blue, blue])
    to_yuv = np.array(
        [to_luma, ([0, 0, 1] - to_luma) / (2 - 2 * blue), ([1, 0, 0] - to_luma) / (2 - 2 * red)]
    )
    matrix = np.linalg.inv(to_yuv) * (1 if full_range else 255 / np.array([219, 224, 224]))
    return np.column_stack([matrix, -matrix @ [0 if full_range else 16, 128, 128]]).astype(np.float32)
