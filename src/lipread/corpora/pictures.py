"""Clips that lie in folders of pictures, and mouths that someone else has cut out."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from lipread.arrays import SAMPLE_RATE, Pixels
from lipread.corpora.corpus import ClipStreams
from lipread.corpora.footage import fit_sound, read_sound
from lipread.errors import LipreadError
from lipread.face import clip
from lipread.face.settings import CropSettings
from lipread.media.clock import PictureClock
from lipread.media.images import read_image
from lipread.media.picture import ArrayPicture

# No face can be tracked in a picture smaller than this, so it can only be a mouth.
SMALLEST_SCENE = 64
# The field's crops are 96 pixels wide, or the middle 88 of those.
USUAL = CropSettings()
USUAL_WIDTHS = range(88, USUAL.width + 1)


@dataclass(frozen=True)
class FrameFolder:
    """Whole scenes, or boxes drawn tightly round the lips, whose height changes as the mouth opens."""

    path: Path
    names: tuple[str, ...]
    rate: int
    cropped: bool

    def read(self, crop: CropSettings, frame_rate: int) -> ClipStreams:
        paths = [self.path / name for name in self.names]
        if not paths:
            raise LipreadError(f"{self.path}: no colour frames")
        if not self.cropped and min(read_image(paths[0]).shape[:2]) >= SMALLEST_SCENE:
            return ClipStreams(clip.read_images(paths, self.rate, crop, frame_rate).video)
        images = [read_image(path) for path in paths]
        # Repeating the edges of so tight a box would draw streaks that flicker.
        skin = np.mean([image.mean(axis=(0, 1)) for image in images], axis=0).tolist()
        # The box is about as wide as the eyes are apart.
        crops = [_place(image, crop, image.shape[1], skin) for image in images]
        return ClipStreams(_retime(crops, self.rate, crop, frame_rate))


@dataclass(frozen=True)
class ShotFrames:
    """A word among the mouths `<n>.jpg` of a longer shot. Times are from the first of `numbers`."""

    path: Path
    numbers: range
    rate: int
    word_start: float
    sound: Path | None
    word_middle: float

    def read(self, crop: CropSettings, frame_rate: int) -> ClipStreams:
        paths = (self.path / f"{number}.jpg" for number in self.numbers)
        images = {at: read_image(path) for at, path in enumerate(paths) if path.is_file()}
        if not images or max(images) < round(self.word_start * self.rate):
            raise LipreadError(f"{self.path}: has no frames of the word")
        # Repeating a neighbour in place of a missing frame keeps the word where its boundary says.
        nearest = (min(images, key=lambda have: abs(have - at)) for at in range(max(images) + 1))
        video = fit_crops([images[at] for at in nearest], self.rate, crop, frame_rate)
        if not self.sound or not self.sound.is_file():
            return ClipStreams(video)
        # The file holds the word and a margin of uncertain length on each side, so it is centred.
        sound = read_sound(self.sound)
        start = self.word_middle - len(sound) / SAMPLE_RATE / 2
        return ClipStreams(video, fit_sound(sound, len(video), frame_rate, start))


def fit_crops(images: Sequence[Pixels], rate: int, crop: CropSettings, frame_rate: int) -> Pixels:
    """Ready-made crops, taken to show what the usual crop shows, in our size, colour and rate."""
    widths = [image.shape[1] for image in images]
    usual = len(set(widths)) == 1 and widths[0] in USUAL_WIDTHS
    crops = [
        _place(image, crop, USUAL.eye_distance * (1 if usual else width / USUAL.width))
        for image, width in zip(images, widths, strict=True)
    ]
    return _retime(crops, rate, crop, frame_rate)


def _place(image: Pixels, crop: CropSettings, eye_distance: float, fill: Sequence[float] = ()) -> Pixels:
    """Scale a mouth without stretching it. The rest of the crop is `fill`, or repeats the edges."""
    height, width = image.shape[:2]
    scale = crop.eye_distance / eye_distance
    size = max(round(width * scale), 1), max(round(height * scale), 1)
    scaled = cv2.resize(image, size, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC)
    left, top = crop.mouth[0] * crop.width - size[0] / 2, crop.mouth[1] * crop.height - size[1] / 2
    shift = np.array([[1, 0, left], [0, 1, top]], np.float64)
    border = cv2.BORDER_CONSTANT if fill else cv2.BORDER_REPLICATE
    placed = cv2.warpAffine(
        scaled, shift, (crop.width, crop.height), borderMode=border, borderValue=fill or (0,)
    )
    return np.asarray(placed, np.uint8)


def _retime(crops: Sequence[Pixels], rate: int, crop: CropSettings, frame_rate: int) -> Pixels:
    clock = PictureClock(frame_rate)
    frames = [frame for at, image in enumerate(crops) for frame in clock.push(at / rate, ArrayPicture(image))]
    pictures = (frame.picture for frame in (*frames, *clock.finish()))
    return np.stack(
        [picture.resized(crop.width, crop.height, crop.colour) for picture in pictures if picture]
    )
