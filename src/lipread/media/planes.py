"""A decoded frame as a picture: its rotation, flips and pixel aspect."""

from functools import cached_property
from typing import cast

import av
import numpy as np

from lipread.arrays import Pixels
from lipread.errors import MediaError
from lipread.media.colour import coding_of
from lipread.media.picture import Affine, ArrayPicture, Colour, Picture, Plane, check_size, scaling, warp


class Layout:
    """How the stored pixels of a stream are coded, and how they lie on the screen."""

    def __init__(self, frame: av.VideoFrame, pixel_aspect: float, before: "Layout | None") -> None:
        """A stream that changes its resolution, as calls do, keeps the size that it had `before`."""
        check_size(frame.width, frame.height)
        self.coding = coding_of(frame)
        self.sample_type = np.uint16 if frame.format.name.endswith("le") else np.uint8
        # No camera squeezes its pixels more than this, but a damaged header can say so.
        pixel_aspect = pixel_aspect if 1 / 4 <= pixel_aspect <= 4 else 1
        to_screen = np.eye(3)
        to_screen[:2, :2] = _turn(frame) * (max(pixel_aspect, 1), max(1 / pixel_aspect, 1))
        corners = to_screen[:2, :2] @ np.array([[0, frame.width] * 2, [0, 0, frame.height, frame.height]])
        to_screen[:2, 2] = -corners.min(axis=1)
        self.width: int = round(np.ptp(corners[0]))
        self.height: int = round(np.ptp(corners[1]))
        if before and abs(before.width * self.height / (before.height * self.width) - 1) < 0.02:
            to_screen = scaling(before.width / self.width, before.height / self.height) @ to_screen
            self.width, self.height = before.width, before.height
        self.to_stored = np.linalg.inv(to_screen)


class DecodedPicture(Picture):
    """A picture that is sampled straight from the decoder's planes."""

    def __init__(self, frame: av.VideoFrame, layout: Layout) -> None:
        self.width, self.height = layout.width, layout.height
        self._frame, self._layout = frame, layout

    def sample(self, region: Affine, width: int, height: int, colour: Colour) -> Pixels:
        region, coding = self._layout.to_stored @ region, self._layout.coding
        if coding is None:
            return self._converted.sample(region, width, height, colour)
        luma = warp(self._luma, region, width, height, coding.black)
        if colour == "grey":
            return coding.grey(luma)
        blue, red = self._plane(1), self._plane(2)
        region = scaling(blue.shape[1] / self._frame.width, blue.shape[0] / self._frame.height) @ region
        return coding.rgb(
            luma, *(warp(plane, region, width, height, coding.neutral) for plane in (blue, red))
        )

    @cached_property
    def _converted(self) -> Picture:
        try:
            return ArrayPicture(cast(Pixels, self._frame.to_ndarray(format="rgb24", threads=1)))
        except av.FFmpegError as error:
            raise MediaError(f"its pixel format, {self._frame.format.name}, cannot be converted") from error

    @cached_property
    def _luma(self) -> Plane:
        return self._plane(0)

    def _plane(self, index: int) -> Plane:
        plane = self._frame.planes[index]
        samples = np.frombuffer(cast(bytes, plane), self._layout.sample_type)
        return samples.reshape(plane.height, -1)[:, : plane.width]


def _turn(frame: av.VideoFrame) -> Affine:
    """The rotation and flip that the display matrix asks for, without its scale."""
    data = frame.side_data.get("DISPLAYMATRIX")
    if data is None:
        return np.eye(2)
    turn = np.frombuffer(cast(bytes, data), np.int32).reshape(3, 3)[:2, :2].T.astype(np.float64)
    left, stretches, right = np.linalg.svd(turn)
    return cast(Affine, left @ right) if stretches.min() > 0 else np.eye(2)
