"""Showing people the crops that a model is given."""

import logging
import math
from collections.abc import Iterable, Iterator

import cv2
import numpy as np

from lipread.arrays import Pixels
from lipread.errors import MediaError, NoFaceError
from lipread.face.mouths import MouthTracker
from lipread.face.settings import CropSettings
from lipread.media.clock import Frame

log = logging.getLogger(__name__)

_COLUMNS, _MOST_CELLS = 15, 150
_CAPTION_HEIGHT = 14


def crops_of(
    tracker: MouthTracker, frames: Iterable[Frame], crop: CropSettings, face: int | None
) -> Iterator[Pixels]:
    """One crop a frame: of `face`, or else of the face that came first. It is black when that is absent."""
    blank = np.zeros(crop.shape, np.uint8)
    faces, crowded = 0, False
    for frame in tracker.track(frames):
        faces = max(faces, max(frame.mouths, default=-1) + 1)
        crowded |= len(frame.mouths) > 1
        mouth = frame.mouths.get(min(frame.mouths, default=0) if face is None else face)
        yield mouth.crop if mouth else blank
    if not faces:
        raise NoFaceError(tracker.why_no_face)
    if face is not None and face >= faces:
        raise MediaError(f"there is no face {face}; the last is face {faces - 1}")
    if crowded and face is None:
        log.info(
            "there are %d faces and one is shown at a time; choose with --face 0 to %d", faces, faces - 1
        )


def contact_sheet(crops: Iterable[Pixels], frame_rate: int) -> Pixels:
    """Rows of crops, each above its time. A long video is thinned evenly to fit."""
    kept: list[Pixels] = []
    step = 1
    for index, crop in enumerate(crops):
        if index % step == 0:
            kept.append(crop)
            if len(kept) > _MOST_CELLS:
                kept, step = kept[::2], step * 2
    height, width, *channels = kept[0].shape
    pitch = height + _CAPTION_HEIGHT
    rows = math.ceil(len(kept) / _COLUMNS)
    sheet = np.zeros((rows * pitch, min(len(kept), _COLUMNS) * width, *channels), np.uint8)
    for cell, crop in enumerate(kept):
        top, left = cell // _COLUMNS * pitch, cell % _COLUMNS * width
        sheet[top : top + height, left : left + width] = crop
        time = f"{cell * step / frame_rate:.2f}"
        cv2.putText(sheet, time, (left + 2, top + pitch - 3), cv2.FONT_HERSHEY_PLAIN, 0.8, (255, 255, 255))
    return sheet
