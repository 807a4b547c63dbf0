"""Reading the folder that `lipread prepare` writes."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import numpy as np
from pydantic import PositiveInt

from lipread.arrays import Floats, Pixels
from lipread.corpora import codec
from lipread.corpora.journal import read_journal, shard_path
from lipread.corpora.manifest import Clip, Split
from lipread.errors import LipreadError
from lipread.face import lip_shape
from lipread.face.settings import CropSettings
from lipread.settings import Settings, read_versioned

__all__ = ["Clip", "DataInfo", "PreparedData", "Split"]

FORMAT_VERSION = 1
INFO_FILE = "prepared.json"


class DataInfo(Settings):
    """What prepared data says about itself, in `prepared.json`."""

    format_version: int = FORMAT_VERSION
    corpus: str
    crop: CropSettings = CropSettings()
    frame_rate: PositiveInt = 25
    classes: tuple[str, ...] = ()  # empty unless it is a classification corpus
    grammar: str | None = None
    landmarks: bool = False  # clips have the lips' shapes in place of pictures
    splits: tuple[str, ...] = ()  # empty until preparation has finished


def split_path(folder: Path, name: str) -> Path:
    """The manifest of one split."""
    return folder / "manifest" / f"{name}.jsonl"


def read_info(folder: Path) -> DataInfo:
    """What a folder of prepared data says about itself."""
    path = folder / INFO_FILE
    if not path.is_file():
        raise LipreadError(f"{folder}: not prepared data (it has no {INFO_FILE}); run lipread prepare first")
    return read_versioned(path, DataInfo, FORMAT_VERSION)


def require_split(name: str, splits: tuple[str, ...], source: Path) -> None:
    """Refuse a split that the data lacks, and name those that it has."""
    if name not in splits:
        raise LipreadError(f"{source}: no split named {name!r}; it has {', '.join(splits)}")


class PreparedData:
    """Random access to prepared clips. It keeps no file open, so it may be forked or pickled."""

    def __init__(self, path: Path | str) -> None:
        self.path = Path(path)
        self.info = read_info(self.path)
        self.splits = self.info.splits
        if not self.splits:
            raise LipreadError(f"{path}: preparation has not finished; run the same prepare command again")
        self._opened: dict[str, Split] = {}

    def split(self, name: str) -> Split:
        require_split(name, self.splits, self.path)
        if name not in self._opened:
            self._opened[name] = Split(split_path(self.path, name))
        return self._opened[name]

    def fingerprint(self, *splits: str) -> str:
        """Changes with the pictures, sound or text of any clip in these splits, or by default in any.

        Moving the folder does not change it, nor does cropping the same videos to the same bytes again.
        """
        checksums = {place[:2]: place.checksum for place in read_journal(self.path).values()}
        summary = hashlib.sha256()
        for name in splits or self.splits:
            for clip in self.split(name):
                summary.update(ascii((name, clip.text, clip.frames, checksums.get(clip.location))).encode())
        return summary.hexdigest()

    def video(self, clip: Clip, start: int = 0, stop: int | None = None) -> Pixels:
        """The crops `[start:stop]`, as uint8 `[T, *crop.shape]`; black if the clip has no picture."""
        if self.info.landmarks:
            raise LipreadError(f"{self.path}: holds landmarks and no pictures, so it can only be trained on")
        start, stop, _ = slice(start, stop).indices(clip.frames)
        if stop <= start or not clip.has_video:
            return np.zeros((max(stop - start, 0), *self.info.crop.shape), np.uint8)
        with self._record(clip) as file:
            if clip.has_audio:
                file.seek(codec.sound_size(self._samples(clip)), 1)
            return codec.decode_video(file, clip.frames, self.info.crop.shape, start, stop)

    def landmarks(self, clip: Clip) -> Floats:
        """`[T, numbers]`, as `lipread.face.lip_shape` gives them. Only for data that has `info.landmarks`."""
        with self._record(clip) as file:
            return codec.decode_landmarks(file, clip.frames, lip_shape.WIDTH)

    def audio(self, clip: Clip) -> Floats | None:
        if not clip.has_audio:
            return None
        with self._record(clip) as file:
            return codec.decode_sound(file, self._samples(clip))

    def _samples(self, clip: Clip) -> int:
        return codec.sample_count(clip.frames, self.info.frame_rate)

    @contextmanager
    def _record(self, clip: Clip) -> Iterator[BinaryIO]:
        shard, offset = clip.location
        path = shard_path(self.path, shard)
        with path.open("rb") as file:
            file.seek(offset)
            try:
                yield file
            except ValueError as error:
                raise LipreadError(f"{path}: damaged at clip {clip.id}; prepare the data again") from error
