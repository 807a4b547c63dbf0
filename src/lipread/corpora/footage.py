"""Clips that lie in video files, and sound that lies beside them."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import numpy as np

from lipread.activity.lip_motion import is_moving
from lipread.arrays import SAMPLE_RATE, Floats
from lipread.corpora.codec import sample_count
from lipread.corpora.corpus import ClipStreams, Footage, LeftOut, Span
from lipread.errors import LipreadError
from lipread.face.clip import MouthClip, read_clip, read_ranges
from lipread.face.motion import lip_motion
from lipread.face.mouths import NO_FACE
from lipread.face.settings import CropSettings
from lipread.media.decode import Media

MAX_CLIP_SECONDS = 300
_SOUND_BLOCKS_A_SECOND = 100


@dataclass(frozen=True)
class VideoFile:
    """A clip that is a video file, or the `span` of one in seconds."""

    path: Path
    cropped: bool = False
    span: Span | None = None
    sound: Path | None = None  # a file that replaces the video's own sound
    # The share of frames that must show the face. Published corpora keep every clip, so scores compare.
    least_seen: float = 0.0

    def read(self, crop: CropSettings, frame_rate: int) -> ClipStreams:
        if self.span:
            self._check_length(self.span[1] - self.span[0])
            (clip,) = read_ranges(self.path, [self.span], crop, frame_rate, cropped=self.cropped)
            return self.accept(clip, frame_rate)
        media = Media(self.path)
        self._check_length(media.duration or 0)
        stop = MAX_CLIP_SECONDS + 1  # not every file states its duration
        clip = read_clip(media, crop, frame_rate, cropped=self.cropped, sound=not self.sound, stop=stop)
        return self.accept(clip, frame_rate)

    def accept(self, clip: MouthClip | None, frame_rate: int) -> ClipStreams:
        if self.span and (duration := Media(self.path).duration) and duration < sum(self.span) / 2:
            raise LipreadError(
                f"{self.path}: ends at {duration:.1f} s, too soon for the cue at {self.span[0]} s"
            )
        if clip is None:  # the camera of a long video is often elsewhere
            raise LeftOut(f"{self.path}: {NO_FACE}")
        self._check_length(len(clip.video) / frame_rate)
        if clip.seen < self.least_seen:
            raise LeftOut(f"{self.path}: the face is in only {clip.seen:.0%} of the frames")
        if self.sound:
            return ClipStreams(clip.video, fit_sound(read_sound(self.sound), len(clip.video), frame_rate))
        return ClipStreams(clip.video, clip.audio)

    def _check_length(self, seconds: float) -> None:
        if seconds > MAX_CLIP_SECONDS:
            raise LipreadError(
                f"{self.path}: a clip may last at most {MAX_CLIP_SECONDS} s; give it subtitles, to be cut at"
            )


class CaptionedVideo(VideoFile):
    """A clip whose text may be that of a voice off screen, so that its lips must be seen to move."""

    def accept(self, clip: MouthClip | None, frame_rate: int) -> ClipStreams:
        streams = super().accept(clip, frame_rate)
        if not self.cropped:  # whoever cropped it chose the speaker
            voiced = np.ones(len(streams.video), bool)
            if not is_moving(lip_motion(streams.video), frame_rate, voiced=voiced).any():
                raise LeftOut(f"{self.path}: the lips in view do not move, so the words are someone else's")
        return streams


class UnlabelledVideo(CaptionedVideo):
    """A part of a video that has no text, so that its sound is all there is to learn from."""

    def accept(self, clip: MouthClip | None, frame_rate: int) -> ClipStreams:
        streams = super().accept(clip, frame_rate)
        if streams.audio is None or not streams.audio.any():
            raise LeftOut(f"{self.path}: there is no sound in this part")
        return streams


def read_each(
    footages: Iterable[Footage], crop: CropSettings, frame_rate: int
) -> Iterator[ClipStreams | LipreadError]:
    """Each clip, or why it cannot be had. Cues that follow each other in a video take one pass over it."""
    for _, group in groupby(footages, lambda footage: footage.path):
        together = list(group)
        cut = _cut_together([each for each in together if isinstance(each, VideoFile)], crop, frame_rate)
        for footage in together:
            try:
                if isinstance(footage, VideoFile) and footage in cut:
                    yield footage.accept(cut[footage], frame_rate)
                else:
                    yield footage.read(crop, frame_rate)
            except (LipreadError, OSError) as error:
                # A fresh error, since the first one's traceback holds the clip's frames.
                yield (LeftOut if isinstance(error, LeftOut) else LipreadError)(str(error))


def _cut_together(
    parts: list[VideoFile], crop: CropSettings, frame_rate: int
) -> dict[VideoFile, MouthClip | None]:
    spans = {
        part: part.span for part in parts if part.span and part.span[1] - part.span[0] <= MAX_CLIP_SECONDS
    }
    if spans:
        with suppress(LipreadError):  # read one by one, the cues before a fault are still had
            clips = read_ranges(
                parts[0].path, list(spans.values()), crop, frame_rate, cropped=parts[0].cropped
            )
            return dict(zip(spans, clips, strict=True))
    return {}


def read_sound(path: Path) -> Floats:
    """All the sound of a short file."""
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
