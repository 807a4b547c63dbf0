"""Clips that lie in video files, and sound that lies beside them."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from lipread.arrays import SAMPLE_RATE, Floats
from lipread.corpora.codec import sample_count
from lipread.corpora.corpus import LeftOut, Span, Streams
from lipread.errors import LipreadError, NoFaceError
from lipread.face.clip import read_clip
from lipread.face.settings import CropSettings
from lipread.media.decode import Media

MAX_CLIP_SECONDS = 300
_SOUND_BLOCKS_A_SECOND = 100


@dataclass(frozen=True)
class VideoFile:
    path: Path
    cropped: bool = False
    span: Span | None = None
    sound: Path | None = None  # a file that replaces the video's own sound
    # The share of frames that must show the face. Published corpora keep every clip, so scores compare.
    least_seen: float = 0.0

    def read(self, crop: CropSettings, frame_rate: int) -> Streams:
        start, stop = self.span or (0.0, MAX_CLIP_SECONDS + 1)
        duration = Media(self.path).duration
        self._check_length(stop - start if self.span else duration or 0)
        if self.span and duration and duration < (start + stop) / 2:
            raise LipreadError(f"{self.path}: ends at {duration:.1f} s, too soon for {start} s to {stop} s")
        try:
            clip = read_clip(
                self.path,
                crop,
                frame_rate,
                cropped=self.cropped,
                sound=not self.sound,
                start=start,
                stop=stop,
            )
        except NoFaceError as error:
            if self.span:  # the camera of a long video is often elsewhere
                raise LeftOut(str(error)) from error
            raise
        seconds = len(clip.video) / frame_rate
        self._check_length(seconds)  # not every file states its duration
        if clip.seen < self.least_seen:
            raise LeftOut(f"{self.path}: the face is in only {clip.seen:.0%} of the frames")
        if self.sound:
            return Streams(clip.video, fit_sound(read_sound(self.sound), len(clip.video), frame_rate))
        return Streams(clip.video, clip.audio)

    def _check_length(self, seconds: float) -> None:
        if seconds > MAX_CLIP_SECONDS:
            raise LipreadError(
                f"{self.path}: a clip may last at most {MAX_CLIP_SECONDS} s; give it subtitles, to be cut at"
            )


def read_sound(path: Path) -> Floats:
    frames = Media(path).frames(_SOUND_BLOCKS_A_SECOND, video=False, stop=MAX_CLIP_SECONDS)
    silence = np.zeros(SAMPLE_RATE // _SOUND_BLOCKS_A_SECOND, np.float32)
    return np.concatenate(
        [silence[:0], *(silence if frame.sound is None else frame.sound for frame in frames)]
    )


def fit_sound(sound: Floats, frames: int, frame_rate: int, start: float = 0.0) -> Floats | None:
    """The samples beside `frames` frames, for sound that begins `start` seconds after the first of them."""
    if not len(sound):
        return None
    fitted = np.zeros(sample_count(frames, frame_rate), np.float32)
    offset = round(start * SAMPLE_RATE)
    room = fitted[max(offset, 0) :]
    part = sound[max(-offset, 0) :][: len(room)]
    room[: len(part)] = part
    return fitted
