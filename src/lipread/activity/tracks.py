"""The last few seconds of each face and of the sound. Frames are numbered from the start of the input."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Generic, TypeVar

import numpy as np

from lipread.activity.frames import Flags
from lipread.activity.voice import VoiceDetector
from lipread.arrays import Floats, Pixels
from lipread.face.motion import LAG_FRAMES, lip_motion
from lipread.media.clock import sample_count

Item = TypeVar("Item")

# Bounds the memory that measuring takes.
_MOTION_BATCH_FRAMES = 50


class _Track(ABC, Generic[Item]):
    """One item a frame, and one measurement of it. Measuring is put off, as a batch is far quicker."""

    def __init__(self, first: int) -> None:
        self._first = first
        self._items: list[Item] = []
        self._measured: Floats = np.zeros(0, np.float32)

    @property
    def frames(self) -> range:
        return range(self._first, self._first + len(self._items))

    def measurements(self, frames: range) -> Floats:
        """Over frames that include all of this track's. Where it has none, they are zero."""
        while len(self._measured) < len(self._items):
            self._measured = np.concatenate([self._measured, self._measure(len(self._measured))])
        values = np.zeros(len(frames), np.float32)
        values[self._first - frames.start :][: len(self._items)] = self._measured
        return values

    def forget(self, before: int) -> None:
        count = min(max(before - self._first, 0), len(self._items))
        del self._items[:count]
        self._first, self._measured = self._first + count, self._measured[count:]

    def _slice(self, frames: range) -> list[Item]:
        return self._items[frames.start - self._first : frames.stop - self._first]

    @abstractmethod
    def _measure(self, known: int) -> Floats:
        """Of some or all of the items after the first `known`."""


class LipTrack(_Track[Pixels]):
    """The mouth crops of one face in consecutive frames, measured by their motion."""

    def __init__(self, face: int, first: int) -> None:
        super().__init__(first)
        self.face = face

    def append(self, crop: Pixels) -> None:
        self._items.append(crop)

    def crops(self, frames: range) -> Pixels:
        return np.stack(self._slice(frames))

    def _measure(self, known: int) -> Floats:
        earlier = min(known, LAG_FRAMES)
        return lip_motion(np.stack(self._items[known - earlier : known + _MOTION_BATCH_FRAMES]))[earlier:]


class SoundTrack(_Track[Floats | None]):
    """Each frame's samples, measured by the probability of speech."""

    def __init__(self, frame_rate: int, detector: VoiceDetector) -> None:
        super().__init__(0)
        self._rate, self._detector = frame_rate, detector
        self._silence = np.zeros(sample_count(0, frame_rate), np.float32)

    def append(self, samples: Floats | None) -> None:
        self._items.append(samples)

    def missing(self, frames: range) -> Flags:
        return np.array([piece is None for piece in self._slice(frames)])

    def samples(self, frames: Sequence[int]) -> Floats:
        """These frames' samples end to end. A frame that is not held is silent."""
        held = self.frames
        pieces = (self._items[frame - held.start] if frame in held else None for frame in frames)
        joined = np.concatenate([self._silence if piece is None else piece for piece in pieces])
        # Where a frame is not a whole number of samples, the sum can be a few out.
        length = sample_count(0, self._rate, len(frames))
        return np.pad(joined[:length], (0, max(length - len(joined), 0)))

    def _measure(self, known: int) -> Floats:
        fresh = self._items[known:]
        if all(piece is None for piece in fresh):
            return np.zeros(len(fresh), np.float32)
        return self._detector.probabilities([self._silence if piece is None else piece for piece in fresh])
