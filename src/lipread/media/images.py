"""Still images: reading them as the frames of a video, and writing one."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import cast

import cv2
import numpy as np

from lipread.arrays import Pixels
from lipread.errors import MediaError
from lipread.files import StrPath, whole_file
from lipread.media.clock import Frame, PictureClock
from lipread.media.container import naming
from lipread.media.picture import ArrayPicture


def read_image(path: StrPath) -> Pixels:
    """RGB, turned as the file's EXIF tags ask."""
    try:
        # OpenCV cannot open every name on Windows, so it is given the bytes.
        data = np.fromfile(path, np.uint8)
    except OSError as error:
        raise MediaError(f"{path}: {error.strerror}") from error
    image = cv2.imdecode(data, cv2.IMREAD_COLOR) if data.size else None
    if image is None:
        raise MediaError(f"{path}: not an image that can be read")
    return cast(Pixels, cv2.cvtColor(image, cv2.COLOR_BGR2RGB))


def write_image(path: Path, image: Pixels) -> None:
    """Write grey or RGB in the format that the suffix names."""
    pixels = image if image.ndim == 2 else cv2.cvtColor(image, cv2.COLOR_RGB2BGR)
    with whole_file(path) as scratch:
        scratch.write_bytes(cv2.imencode(path.suffix, pixels)[1].tobytes())


def image_frames(paths: Iterable[StrPath], image_rate: float, frame_rate: int) -> Iterator[Frame]:
    """Image files that were taken at `image_rate`, as the frames of a video at `frame_rate`."""
    clock = PictureClock(frame_rate)
    for number, path in enumerate(paths):
        with naming(path):
            picture = ArrayPicture(read_image(path))
        yield from clock.push(number / image_rate, picture)
    yield from clock.finish()
