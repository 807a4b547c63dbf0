"""Where the mouths are in the picture, and what would make them easier to read."""

import math
from dataclasses import dataclass

from lipread.face.mouths import MouthFrame
from lipread.face.settings import CropSettings

MIN_EYE_DISTANCE_PX = 28
MAX_TILT_DEGREES = 25
# Of the mouth crop's mean, from 0 to 255.
MIN_GREY_LEVEL = 45
MAX_GREY_LEVEL = 225


@dataclass(frozen=True, slots=True)
class MouthPosition:
    """A mouth's centre and its crop's width, as fractions of the upright picture's size."""

    time: float
    face: int
    x: float
    y: float
    size: float


def mouth_positions(frame: MouthFrame, time: float, crop: CropSettings) -> list[MouthPosition]:
    """Where each mouth of a frame is, for an interface to draw."""
    width, height = frame.size or (1, 1)
    scale = crop.width / crop.eye_distance / width
    return [
        MouthPosition(
            time, face, float(mouth.x / width), float(mouth.y / height), float(mouth.eye_distance * scale)
        )
        for face, mouth in frame.mouths.items()
    ]


def framing_hint(frame: MouthFrame, cropped: bool) -> str | None:
    """Advice for the nearest person in the picture, if they need any."""
    if frame.size is None:
        return None
    if not frame.mouths:
        return "No face in view: look at the camera, in good light"
    mouth = max(frame.mouths.values(), key=lambda mouth: mouth.eye_distance)
    width, height = frame.size
    if not cropped:
        if min(mouth.x, width - mouth.x, mouth.y, height - mouth.y) < 0.6 * mouth.eye_distance:
            return "Bring your mouth towards the middle of the picture"
        if mouth.eye_distance < MIN_EYE_DISTANCE_PX:
            return "Move closer"
        if abs(math.degrees(mouth.angle)) > MAX_TILT_DEGREES:
            return "Hold your head level"
    light = mouth.crop.mean()
    if light < MIN_GREY_LEVEL:
        return "Put more light on your face"
    return "There is too much light on your face" if light > MAX_GREY_LEVEL else None
