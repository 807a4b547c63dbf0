"""The list of a split's clips: one JSON object a line, read only when asked for."""

import json
import re
from abc import abstractmethod
from array import array
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import overload

import numpy as np

from lipread.arrays import Integers
from lipread.errors import LipreadError
from lipread.text.segments import Word

# A quote inside a JSON string is escaped, so no text can pass for this key.
_FRAMES = re.compile(rb'[{,]\s*"frames":\s*(\d+)')


@dataclass(frozen=True)
class Clip:
    """One prepared clip. Times are seconds from its first frame, and a classifier's `text` is the class."""

    id: str
    split: str
    speaker: str  # empty when the corpus does not say
    text: str
    frames: int
    has_video: bool = True
    has_audio: bool = False
    words: tuple[Word, ...] = ()
    boundary: tuple[float, float] | None = None  # where the word is, in a word corpus
    location: tuple[int, int] = (0, 0)  # the shard, and the offset in it

    def to_line(self) -> str:
        words = [(word.word, round(word.start, 3), round(word.end, 3)) for word in self.words]
        return json.dumps(vars(self) | {"words": words}, ensure_ascii=False, separators=(",", ":")) + "\n"

    @classmethod
    def from_line(cls, line: bytes) -> "Clip":
        row = json.loads(line)
        row["words"] = tuple(Word(*word) for word in row["words"])
        row["boundary"] = row["boundary"] and tuple(row["boundary"])
        row["location"] = tuple(row["location"])
        return cls(**row)


class LazyClips(Sequence[Clip]):
    """A list of clips, each of which is made only when it is asked for."""

    @abstractmethod
    def _clip(self, index: int) -> Clip: ...

    @overload
    def __getitem__(self, index: int) -> Clip: ...
    @overload
    def __getitem__(self, index: slice) -> list[Clip]: ...
    def __getitem__(self, index: int | slice) -> Clip | list[Clip]:
        return (
            list(map(self._clip, range(len(self))[index])) if isinstance(index, slice) else self._clip(index)
        )


class Split(LazyClips):
    """The clips of one split. It holds two integers a clip and no open file, so it is cheap to pickle."""

    def __init__(self, path: Path) -> None:
        self.path = path
        offsets, frames, offset = array("q"), array("q"), 0
        with path.open("rb") as file:
            for line in file:
                found = _FRAMES.search(line)
                if not found:
                    raise LipreadError(f"{path}: line {len(frames) + 1} is damaged; run prepare again")
                offsets.append(offset)
                frames.append(int(found[1]))
                offset += len(line)
        self._offsets = np.array(offsets, np.int64)
        self.frames: Integers = np.array(frames, np.int64)

    def __len__(self) -> int:
        return len(self.frames)

    def _clip(self, index: int) -> Clip:
        with self.path.open("rb") as file:
            file.seek(self._offsets[index])
            return self._parse(file.readline())

    def __iter__(self) -> Iterator[Clip]:
        with self.path.open("rb") as file:
            yield from map(self._parse, file)

    def _parse(self, line: bytes) -> Clip:
        try:
            return Clip.from_line(line)
        except (ValueError, KeyError, TypeError) as error:
            raise LipreadError(f"{self.path}: a line is damaged; run prepare again") from error
