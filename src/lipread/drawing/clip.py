"""A whole drawn clip, in memory or as a video file."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from lipread.arrays import SAMPLE_RATE, Floats, Pixels
from lipread.drawing.articulation import articulate
from lipread.drawing.mouth import paint_mouth
from lipread.drawing.portrait import HEIGHT, ORIGIN, WIDTH, Looks, paint_portrait
from lipread.drawing.voice import speak
from lipread.media.encode import write_video
from lipread.text.segments import Word

FRAME_RATE = 25
_PIVOT = (ORIGIN[0], HEIGHT)


@dataclass(frozen=True)
class DrawnClip:
    """A drawn face saying one sentence, with its sound and the true times of its words."""

    frames: Pixels  # [frames, height, width, 3], RGB, at FRAME_RATE
    audio: Floats
    words: tuple[Word, ...]

    def write(self, path: Path, *, sound: bool = True) -> None:
        """Save as H.264 and AAC, in the container that the suffix names (.mp4, .mkv or .mov)."""
        write_video(path, self.frames, FRAME_RATE, self.audio if sound else None)


def render(sentence: str, seed: int = 0) -> DrawnClip:
    """At least three seconds of a face saying `sentence`. The seed varies its looks, voice and pace."""
    looks_random, pace_random, voice_random, sway_random = np.random.default_rng(seed).spawn(4)
    looks, articulation = Looks.choose(looks_random), articulate(sentence, pace_random)
    portrait = paint_portrait(looks)
    times = np.arange(round(articulation.seconds * FRAME_RATE)) / FRAME_RATE
    sways = np.sin(times[:, None] * (1.3, 0.9, 1.7) + sway_random.uniform(0, 2 * np.pi, 3)) * (0.5, 1.2, 0.8)
    frames = np.empty((len(times), HEIGHT, WIDTH, 3), np.uint8)
    for frame, time, (degrees, right, down) in zip(frames, times, sways, strict=True):
        motion = cv2.getRotationMatrix2D(_PIVOT, degrees, 1)
        motion[:, 2] += (right, down)
        face = paint_mouth(portrait, looks, articulation.pose_at(time))
        cv2.warpAffine(face, motion, (WIDTH, HEIGHT), frame, borderMode=cv2.BORDER_REPLICATE)
    audio = speak(articulation, len(times) * SAMPLE_RATE // FRAME_RATE, voice_random)
    return DrawnClip(frames, audio, articulation.words)


def write_clip(sentence: str, path: Path, seed: int = 0, *, sound: bool = True) -> tuple[Word, ...]:
    """Save a drawn clip, and return the true times of its words."""
    clip = render(sentence, seed)
    clip.write(path, sound=sound)
    return clip.words
