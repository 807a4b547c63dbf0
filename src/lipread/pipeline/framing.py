"""Where the mouths are in the picture, and what would make them easier to read."""

import math
from dataclasses import dataclass

from lipread.face.mouths import MouthFrame
from lipread.face.settings import CropSettings

# Pixels between the eyes; mean grey levels of the crop; radians.
_LEAST_EYE_DISTANCE = 28
_DARK, _BRIGHT = 45, 225
_MOST_TILT = math.radians(25)


@dataclass(frozen=True, slots=True)
class MouthPosition:
    """A mouth's centre and its crop's width, as fractions of the upright picture's size."""

    time: float
    face: int
    x: float
    y: float
    size: float


def mouth_positions(frame: MouthFrame, time: float, crop: CropSettings) -> list[MouthPosition]:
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
        if mouth.eye_distance < _LEAST_EYE_DISTANCE:
            return "Move closer"
        if abs(mouth.angle) > _MOST_TILT:
            return "Hold your head level"
    light = mouth.crop.mean()
    if light < _DARK:
        return "Put more light on your face"
    return "There is too much light on your face" if light > _BRIGHT else None
