"""A corpus read straight from its videos, with nothing stored."""

import hashlib
from collections import defaultdict
from functools import cached_property
from pathlib import Path

import numpy as np

from lipread.arrays import Floats, Integers, Pixels
from lipread.corpora.catalogue import read_corpus
from lipread.corpora.corpus import ClipStreams
from lipread.corpora.manifest import Clip, LazyClips
from lipread.corpora.prepared import require_split
from lipread.face.settings import CropSettings


class DirectData:
    """A corpus with the interface of `PreparedData`, which crops a clip each time that it is asked for.

    Only cropping tells a clip's length, so indexing a split crops that clip, and `video` and `audio`
    then reuse the result. A clip that cannot be read raises `LipreadError` there.
    """

    def __init__(
        self,
        corpus: str,
        root: Path | str,
        crop: CropSettings | None = None,
        frame_rate: int | None = None,
        *,
        splits: Path | str | None = None,
        cropped: bool = False,
    ) -> None:
        self.path = Path(root)
        listed = read_corpus(corpus, root, splits=splits, cropped=cropped)
        self.skipped = listed.skipped
        self._entries = listed.entries
        members = defaultdict(list)
        for number, entry in enumerate(listed.entries):
            members[entry.split].append(number)
        self._splits = {name: DirectSplit(self, numbers) for name, numbers in members.items()}
        self.splits = tuple(sorted(members))
        self.info = listed.describe(crop, frame_rate).model_copy(update={"splits": self.splits})
        self._latest: tuple[int, ClipStreams] | None = None

    def split(self, name: str) -> "DirectSplit":
        require_split(name, self.splits, self.path)
        return self._splits[name]

    def fingerprint(self, *splits: str) -> str:
        """Changes with the files or text of any clip in these splits, or by default in any."""
        chosen = (entry for entry in self._entries if entry.split in (splits or self.splits))
        return hashlib.sha256(
            ascii([(each.split, each.text, each.key()) for each in chosen]).encode()
        ).hexdigest()

    def video(self, clip: Clip, start: int = 0, stop: int | None = None) -> Pixels:
        return self._read(clip.location[1]).video[start:stop].copy()

    def audio(self, clip: Clip) -> Floats | None:
        audio = self._read(clip.location[1]).audio
        return None if audio is None else audio.copy()

    def clip(self, number: int) -> Clip:
        video, audio = self._read(number)
        return self._entries[number].clip(len(video), audio is not None, (0, number))

    def _read(self, number: int) -> ClipStreams:
        latest = self._latest
        if latest is None or latest[0] != number:
            streams = self._entries[number].footage.read(self.info.crop, self.info.frame_rate)
            latest = self._latest = number, streams
        return latest[1]


class DirectSplit(LazyClips):
    """The clips of one split of a `DirectData`."""

    def __init__(self, data: DirectData, numbers: list[int]) -> None:
        self._data, self._numbers = data, numbers

    @cached_property
    def frames(self) -> Integers:
        """Crops the whole split, the first time. Batches of a fixed size have no need of it."""
        return np.array([clip.frames for clip in self], np.int64)

    def __len__(self) -> int:
        return len(self._numbers)

    def _clip(self, index: int) -> Clip:
        return self._data.clip(self._numbers[index])
