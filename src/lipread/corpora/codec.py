"""One clip as bytes: its sound, a table of where each strip ends, then the strips.

A strip is a JPEG of consecutive frames, one above the other. It shares its header among them, and
lets a range of frames be read without the rest of the clip. Sound is 8-bit mu-law.
A clip of landmarks is only its numbers, in float16.
"""

from itertools import pairwise
from typing import BinaryIO

import cv2
import numpy as np

from lipread.arrays import SAMPLE_RATE, Floats, Pixels

STRIP_FRAMES = 16
# The first quality at which a clip fits its share of the raw crops' size is used.
QUALITIES = (88, 80, 70, 55, 40, 25)
SHARE_OF_RAW = 0.23

_END = np.dtype("<u4")
_MU = 255
_LEVELS = np.clip((np.arange(256) - 128) / 127, -1, 1)
_EXPANDED = (np.sign(_LEVELS) * np.expm1(np.abs(_LEVELS) * np.log1p(_MU)) / _MU).astype(np.float32)
_PEAK = np.dtype("<f4")
_LANDMARK = np.dtype("<f2")


def sample_count(frames: int, frame_rate: int) -> int:
    """How many samples of sound last as long as these frames."""
    return round(frames * SAMPLE_RATE / frame_rate)


def sound_size(samples: int) -> int:
    """How many bytes this many samples take in a record."""
    return _PEAK.itemsize + samples


def encode_sound(sound: Floats) -> bytes:
    """Sound as mu-law, scaled to its own peak so that a quiet recording keeps its detail."""
    peak = np.array(np.abs(sound).max() or 1, _PEAK)
    levels = np.sign(sound) * np.log1p(_MU * np.abs(sound) / peak) / np.log1p(_MU)
    return peak.tobytes() + np.asarray(np.rint(levels * 127) + 128, np.uint8).tobytes()


def decode_sound(file: BinaryIO, samples: int) -> Floats:
    """The sound of the record at which `file` is positioned."""
    peak = np.frombuffer(file.read(_PEAK.itemsize), _PEAK, 1)
    return np.asarray(_EXPANDED[np.frombuffer(file.read(samples), np.uint8, samples)] * peak, np.float32)


def pack_landmarks(shapes: Floats) -> Pixels:
    """Lip shapes as rows of bytes, which are stored in place of pictures."""
    return np.ascontiguousarray(shapes, _LANDMARK).view(np.uint8)


def decode_landmarks(file: BinaryIO, frames: int, width: int) -> Floats:
    """The lip shapes, [frames, width], of the record at which `file` is positioned."""
    numbers = np.frombuffer(file.read(frames * width * _LANDMARK.itemsize), _LANDMARK)
    return numbers.reshape(frames, width).astype(np.float32)


def encode_video(video: Pixels, spent: int = 0) -> bytes:
    """Crops as JPEG strips. `spent` is what the clip's sound has already taken of its share."""
    if video.ndim == 2:  # packed landmarks
        return video.tobytes()
    if video.ndim == 4:
        video = video[..., ::-1]  # OpenCV writes BGR
    pictures = [np.concatenate(video[at : at + STRIP_FRAMES]) for at in range(0, len(video), STRIP_FRAMES)]
    for quality in QUALITIES:
        options = [cv2.IMWRITE_JPEG_QUALITY, quality]
        strips = [cv2.imencode(".jpg", picture, options)[1].tobytes() for picture in pictures]
        ends = np.cumsum([len(strip) for strip in strips])
        # Beside very small crops the sound alone may pass the share, and no picture is spoilt for that.
        if ends[-1] <= max(SHARE_OF_RAW * video.size - spent, video.size / 10):
            break
    return ends.astype(_END).tobytes() + b"".join(strips)


def decode_video(file: BinaryIO, frames: int, shape: tuple[int, ...], start: int, stop: int) -> Pixels:
    """Frames `start` to `stop` of the clip whose table `file` is positioned at."""
    count = -(-frames // STRIP_FRAMES)
    edges = [0, *np.frombuffer(file.read(count * _END.itemsize), _END, count).tolist()]
    first, last = start // STRIP_FRAMES, -(-stop // STRIP_FRAMES)
    file.seek(edges[first], 1)
    mode = cv2.IMREAD_GRAYSCALE if len(shape) == 2 else cv2.IMREAD_COLOR_RGB
    strips = []
    for begin, end in pairwise(edges[first : last + 1]):
        strip = cv2.imdecode(np.frombuffer(file.read(end - begin), np.uint8, end - begin), mode)
        if strip is None:
            raise ValueError("not a JPEG")
        strips.append(strip.reshape(-1, *shape))
    skipped = first * STRIP_FRAMES
    return np.concatenate(strips, dtype=np.uint8)[start - skipped : stop - skipped]
