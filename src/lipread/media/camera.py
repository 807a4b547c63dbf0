"""Pictures from a camera, timed as they arrive."""

import time
from collections.abc import Generator
from typing import Any, cast

import cv2

from lipread.arrays import Pixels
from lipread.errors import MediaError
from lipread.media.picture import ArrayPicture, Picture


def camera_pictures(number: int) -> Generator[tuple[float, Picture]]:
    """Seconds since the first picture, and the picture, until the generator is closed.

    Call this on the main thread, from which alone macOS lets a camera be asked for. Any thread may read it.
    """
    # OpenCV would add several lines of its own to the one that explains a missing camera.
    # The setting moved into `utils.logging` after OpenCV 4.10. Level 0 is silence.
    logging: Any = getattr(cv2.utils, "logging", cv2)
    logging.setLogLevel(0)
    camera = cv2.VideoCapture(number)
    if not camera.isOpened():
        raise MediaError(f"camera {number}: not found, in use by another program, or not permitted")
    return _pictures(camera, number)


def _pictures(camera: cv2.VideoCapture, number: int) -> Generator[tuple[float, Picture]]:
    try:
        start = None
        while (image := camera.read()[1]) is not None:
            now = time.perf_counter()
            start = now if start is None else start
            yield now - start, ArrayPicture(cast(Pixels, cv2.cvtColor(image, cv2.COLOR_BGR2RGB)))
        raise MediaError(f"camera {number}: it stopped giving pictures")
    finally:
        camera.release()
