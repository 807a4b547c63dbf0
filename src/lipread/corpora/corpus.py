"""What every layout is read into: a list of entries, with nothing decoded yet."""

import hashlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Protocol

from lipread.arrays import Floats, Pixels
from lipread.corpora import codec
from lipread.corpora.manifest import Clip
from lipread.corpora.prepared import DataInfo
from lipread.errors import LipreadError
from lipread.face.settings import CropSettings
from lipread.text.segments import Word

Span = tuple[float, float]


@dataclass(frozen=True)
class CorpusSource:
    """What the user said about a corpus."""

    root: Path
    cropped: bool = False  # the pictures show only the mouth
    lists: Path | None = None  # a folder of split lists
    unlabelled: bool = False  # videos with no transcript are kept, to be learnt from their sound


class ClipStreams(NamedTuple):
    """One clip's mouth crops, and its sound if it has any."""

    video: Pixels
    audio: Floats | None = None

    @classmethod
    def of_landmarks(cls, shapes: Floats) -> "ClipStreams":
        """In a corpus of landmarks, a frame's picture is a row of bytes that holds the lips' shape."""
        return cls(codec.pack_landmarks(shapes))


class Footage(Protocol):
    """Where one clip's picture and sound are. It is pickled on its way to a worker."""

    @property
    def path(self) -> Path: ...

    def read(self, crop: CropSettings, frame_rate: int) -> ClipStreams: ...


@dataclass(slots=True)
class Entry:
    """One clip of a corpus before it is cropped. Times are seconds from the start of the footage."""

    id: str
    text: str
    footage: Footage
    split: str = ""  # empty unless the corpus is distributed in splits
    speaker: str = ""
    words: tuple[Word, ...] = ()
    boundary: Span | None = None
    stated_split: str = ""  # what the corpus or a list said, before any split was chosen for it

    @property
    def span(self) -> Span | None:
        """Its part of a longer video, if it is one."""
        return getattr(self.footage, "span", None)

    def key(self) -> str:
        """Changes when a clip's files are replaced or it is cut elsewhere, but not when they are moved."""
        values = vars(self.footage).values()
        settings = [value for value in values if not isinstance(value, Path)]
        for path in values:
            if isinstance(path, Path):
                with suppress(OSError):  # reading it will give the cause
                    status = path.stat()
                    settings += [status.st_size, status.st_mtime_ns]
        return hashlib.sha256(ascii([self.id, settings]).encode()).hexdigest()[:24]

    def clip(self, frames: int, has_audio: bool, location: tuple[int, int]) -> Clip:
        known = self.id, self.split, self.speaker, self.text
        return Clip(*known, frames, True, has_audio, self.words, self.boundary, location)


class LeftOut(LipreadError):
    """There is nothing to learn from a clip, although nothing is wrong with its files."""


class Skip(NamedTuple):
    """Why a clip is not in the data. It `failed` if the cause is a fault in its files."""

    id: str
    reason: str
    failed: bool

    @classmethod
    def after(cls, clip_id: str, error: Exception) -> "Skip":
        return cls(clip_id, str(error), failed=not isinstance(error, LeftOut))


@dataclass
class Corpus:
    """All the clips that were found in a folder, those that were not usable, and how they are split."""

    name: str
    entries: list[Entry] = field(default_factory=list)
    skipped: list[Skip] = field(default_factory=list)
    classes: tuple[str, ...] = ()
    grammar: str | None = None
    frame_rate: int = 25
    landmarks: bool = False  # it has the lips' shapes in place of pictures
    # Chooses the split of each entry that has none, when the user gives no lists.
    usual_split: Callable[[Entry], str] | None = None
    # The lists that it comes with, and the clip that a line means, given the name of its split.
    lists: tuple[Path, ...] = ()
    listed_clip: Callable[[str, str], str] = lambda split, line: line
    may_be_partial: bool = False  # a whole list's clips may be absent
    # For each file that is a copy of another, that one. Published corpora are taken as they come.
    originals: dict[Path, Path] = field(default_factory=dict)

    def video_of(self, entry: Entry) -> Path:
        return self.originals.get(entry.footage.path, entry.footage.path)

    def describe(self, crop: CropSettings | None, frame_rate: int | None) -> DataInfo:
        return DataInfo(
            corpus=self.name,
            crop=crop or CropSettings(),
            frame_rate=frame_rate or self.frame_rate,
            classes=self.classes,
            grammar=self.grammar,
            landmarks=self.landmarks,
        )

    def name_unread(self, paths: Iterable[Path], root: Path, reason: str) -> None:
        """Record files that look like data, and of which no clip was made."""
        self.skipped += [Skip(path.relative_to(root).as_posix(), reason, failed=False) for path in paths]

    @contextmanager
    def skipping(self, clip_id: str) -> Iterator[None]:
        """Record a fault in one clip's files, and go on with the others."""
        try:
            yield
        except LipreadError as error:
            self.skipped.append(Skip.after(clip_id, error))


def shift_words(words: Iterable[Word], origin: float) -> tuple[Word, ...]:
    """The same words, timed from `origin` seconds."""
    return tuple(Word(word.word, word.start - origin, word.end - origin) for word in words)
