"""The main face of a short file, or of parts of a long one, as arrays."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from lipread.arrays import Floats, Pixels
from lipread.errors import MediaError, NoFaceError
from lipread.face.mouths import MouthFrame, MouthTracker
from lipread.face.settings import CropSettings
from lipread.media.clock import sample_count
from lipread.media.decode import Media


@dataclass(frozen=True, slots=True)
class MouthClip:
    video: Pixels
    audio: Floats | None
    # The share of frames that show the face. Each of the others repeats the nearest crop.
    seen: float = 1.0


def read_clip(
    path: Path,
    crop: CropSettings,
    frame_rate: int,
    *,
    cropped: bool = False,
    sound: bool = True,
    start: float = 0.0,
    stop: float | None = None,
) -> MouthClip:
    media = Media(path)
    if not media.has_video:
        raise MediaError(f"{path}: there is no picture in this file")
    frames = media.frames(frame_rate, sound=sound, start=start, stop=stop, threads=1)
    return gather(MouthTracker(crop, frame_rate, cropped=cropped).track(frames), frame_rate, path)


def gather(tracked: Iterable[MouthFrame], frame_rate: int, name: Path) -> MouthClip:
    frames = list(tracked)
    while frames and frames[-1].size is None:
        frames.pop()
    prominence: Counter[int] = Counter()
    for frame in frames:
        prominence.update({face: round(mouth.eye_distance) for face, mouth in frame.mouths.items()})
    if not prominence:
        raise NoFaceError(f"{name}: no face was found; if it shows only a mouth, use --cropped")
    face = prominence.most_common(1)[0][0]
    seen = np.flatnonzero([face in frame.mouths for frame in frames])
    nearest = seen[np.searchsorted((seen[1:] + seen[:-1]) / 2, np.arange(len(frames)))]
    video = np.stack([frames[index].mouths[face].crop for index in nearest])
    return MouthClip(video, _join_sound(frames, frame_rate), len(seen) / len(frames))


def _join_sound(frames: Sequence[MouthFrame], frame_rate: int) -> Floats | None:
    if all(frame.sound is None for frame in frames):
        return None
    pieces = [
        np.zeros(sample_count(frame.index, frame_rate), np.float32) if frame.sound is None else frame.sound
        for frame in frames
    ]
    # Where a frame is not a whole number of samples, a part of a file may come out one short or long.
    return np.concatenate([*pieces, np.zeros(1, np.float32)])[: sample_count(0, frame_rate, len(frames))]
