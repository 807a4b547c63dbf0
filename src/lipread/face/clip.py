"""The main face of a short file, or of parts of a long one, as arrays."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from lipread.arrays import Floats, Pixels
from lipread.errors import MediaError, NoFaceError
from lipread.face.motion import lip_motion
from lipread.face.mouths import Mouth, MouthFrame, MouthTracker
from lipread.face.settings import CropSettings
from lipread.files import StrPath
from lipread.media.clock import Frame, sample_count
from lipread.media.container import naming
from lipread.media.images import image_frames
from lipread.media.source import MediaSource, Source, open_source

# Seconds between ranges beyond which seeking is quicker than reading on.
_LONGEST_SKIP = 3.0


@dataclass(frozen=True, slots=True)
class MouthClip:
    """One face's crops and the sound beside them."""

    video: Pixels
    audio: Floats | None
    # The share of frames that show the face. Each of the others is bridged, or repeats the nearest crop.
    seen: float = 1.0


def read_clip(
    path: Source,
    crop: CropSettings,
    frame_rate: int,
    *,
    cropped: bool = False,
    sound: bool = True,
    start: float = 0.0,
    stop: float | None = None,
) -> MouthClip:
    """The face whose lips move most, from `start` to `stop` in seconds. It uses one thread."""
    media = _video(path)
    frames = media.frames(frame_rate, sound=sound, start=start, stop=stop, threads=1)
    return _clip_of(frames, media.name, crop, frame_rate, cropped)


def read_images(
    paths: Sequence[StrPath], image_rate: float, crop: CropSettings, frame_rate: int, *, cropped: bool = False
) -> MouthClip:
    """A clip from still images that were taken `image_rate` times a second."""
    if not paths:
        raise MediaError("a clip needs at least one image")
    return _clip_of(
        image_frames(paths, image_rate, frame_rate), Path(paths[0]).parent, crop, frame_rate, cropped
    )


def read_ranges(
    path: Source,
    ranges: Sequence[tuple[float, float]],
    crop: CropSettings,
    frame_rate: int,
    *,
    cropped: bool = False,
    sound: bool = True,
) -> Iterator[MouthClip | None]:
    """A clip for each (start, stop), or None where it shows no face. Sorted ranges take one pass."""
    media = _video(path)
    for run in _runs(ranges, _LONGEST_SKIP if media.seeks else math.inf):
        frames = media.frames(
            frame_rate, sound=sound, start=run[0][0], stop=max(stop for _, stop in run), threads=1
        )
        tracked = MouthTracker(crop, frame_rate, cropped=cropped).track(frames)
        held: list[MouthFrame] = []
        for start, stop in run:
            first, last = round(start * frame_rate), round(stop * frame_rate) - 1
            held = [frame for frame in held if frame.index >= first]
            with naming(media.name):
                while (not held or held[-1].index < last) and (frame := next(tracked, None)):
                    if frame.index >= first:
                        held.append(frame)
            yield _gather([frame for frame in held if frame.index <= last], frame_rate)


def _video(source: Source) -> MediaSource:
    media = open_source(source)
    if not media.has_video:
        raise MediaError(f"{media.name}: there is no picture in this file")
    return media


def _runs(ranges: Sequence[tuple[float, float]], longest_skip: float) -> list[list[tuple[float, float]]]:
    runs: list[list[tuple[float, float]]] = []
    for start, stop in ranges:
        if not runs or not runs[-1][-1][0] <= start <= runs[-1][-1][1] + longest_skip:
            runs.append([])
        runs[-1].append((start, stop))
    return runs


def _clip_of(
    frames: Iterable[Frame], name: StrPath, crop: CropSettings, frame_rate: int, cropped: bool
) -> MouthClip:
    with naming(name):
        tracker = MouthTracker(crop, frame_rate, cropped=cropped)
        clip = _gather(list(tracker.track(frames)), frame_rate)
        if clip is None:
            raise NoFaceError("no picture could be decoded" if cropped else tracker.why_no_face)
    return clip


def _gather(frames: list[MouthFrame], frame_rate: int) -> MouthClip | None:
    while frames and frames[-1].size is None:
        frames.pop()
    faces: defaultdict[int, dict[int, Mouth]] = defaultdict(dict)
    for position, frame in enumerate(frames):
        for face, mouth in frame.mouths.items():
            faces[face][position] = mouth
    if not faces:
        return None
    main = max(faces.values(), key=lambda face: (_movement(face) if len(faces) > 1 else 0, len(face)))
    tracked = np.array(list(main))
    nearest = tracked[np.searchsorted((tracked[1:] + tracked[:-1]) / 2, np.arange(len(frames)))]
    video = np.stack([main[position].crop for position in nearest.tolist()])
    seen = sum(not mouth.bridged for mouth in main.values())
    return MouthClip(video, _join_sound(frames, frame_rate), seen / len(frames))


def _movement(mouths: dict[int, Mouth]) -> float:
    """The lips' motion in all, without the jump to where a face returns."""
    seen = np.array([position for position, mouth in mouths.items() if not mouth.bridged])
    runs = np.split(seen, np.flatnonzero(np.diff(seen) > 1) + 1)
    return sum(float(lip_motion(np.stack([mouths[at].crop for at in run])).sum()) for run in runs if len(run))


def _join_sound(frames: Sequence[MouthFrame], frame_rate: int) -> Floats | None:
    if all(frame.sound is None for frame in frames):
        return None
    pieces = [
        np.zeros(sample_count(frame.index, frame_rate), np.float32) if frame.sound is None else frame.sound
        for frame in frames
    ]
    # Where a frame is not a whole number of samples, a part of a file may come out one short or long.
    return np.concatenate([*pieces, np.zeros(1, np.float32)])[: sample_count(0, frame_rate, len(frames))]
