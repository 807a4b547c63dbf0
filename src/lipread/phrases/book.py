"""A phrase book: a zip file of `book.json`, `bin.json` and each take's mouth crops as one tall JPEG."""

import hashlib
import shutil
import unicodedata
import zipfile
from collections.abc import Container, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import IO, NamedTuple

import cv2
import numpy as np
from filelock import FileLock
from pydantic import Field

from lipread.arrays import Floats, Pixels
from lipread.errors import LipreadError
from lipread.face.motion import lip_motion
from lipread.face.settings import CropSettings
from lipread.files import whole_file
from lipread.phrases.features import FRAME_RATE, Features, nuisance
from lipread.settings import Settings, parse_versioned

FORMAT_VERSION = 1
MAX_PHRASES = 500
MAX_TAKES = 20
MAX_BINNED_TAKES = 4000
MAX_CHARACTERS = 200
MAX_TAKE_SECONDS = 8

_INDEX = "book.json"
# The bin has an index of its own, so that a release which has no bin still opens the book.
_BIN_INDEX = "bin.json"
_MAX_ENTRY_BYTES = 4 << 20
_JPEG_QUALITY = 95
# Matching compares small details, so the crop follows the face in every frame, with no smoothing.
_CROP = CropSettings(smoothing=0)
# A book from elsewhere decides how every frame is cropped, so its crops' side is bounded.
_CROP_SIDES = range(32, 257)


@dataclass(frozen=True)
class Take:
    """One recording of a phrase: its mouth crops, one above the other in a JPEG."""

    jpeg: bytes = field(repr=False)

    @classmethod
    def from_crops(cls, crops: Pixels) -> "Take":
        """The take of these square, grey mouth crops."""
        _, jpeg = cv2.imencode(".jpg", np.concatenate(crops), [cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY])
        return cls(jpeg.tobytes())

    @cached_property
    def id(self) -> str:
        """A digest of the content, so it is the same in every process and after any edit of the book."""
        return hashlib.sha256(self.jpeg).hexdigest()[:16]

    def crops(self) -> Pixels:
        """The mouth crops, as [frames, side, side]."""
        strip = cv2.imdecode(np.frombuffer(self.jpeg, np.uint8), cv2.IMREAD_GRAYSCALE) if self.jpeg else None
        if strip is None or strip.shape[0] % strip.shape[1]:
            raise LipreadError("a take in the phrase book is damaged")
        return np.asarray(strip, np.uint8).reshape(-1, strip.shape[1], strip.shape[1])

    @cached_property
    def features(self) -> Features:
        """Never stored, so that a book does not depend on a model."""
        return Features.of(self.crops())

    @cached_property
    def motion(self) -> Floats:
        """The lips' motion in each frame."""
        return lip_motion(self.crops())

    @cached_property
    def nuisance(self) -> Floats:
        """How its histograms would differ if it were filmed again."""
        return nuisance(self.crops())


class Removal(NamedTuple):
    """An entry of the bin: takes of one phrase that were removed together."""

    phrase: str
    takes: list[Take]


class PhraseExistsError(LipreadError):
    """A phrase was to be given the wording of another."""


class UnreadableBookError(LipreadError):
    """A file cannot be read as a phrase book. `cause` says why, without the file's path."""

    def __init__(self, path: Path, cause: str) -> None:
        super().__init__(f"{path}: {cause}")
        self.cause = cause


class _Entry(Settings):
    text: str
    takes: int = Field(ge=1, le=MAX_TAKES)


class _Index(Settings):
    format_version: int = FORMAT_VERSION
    crop: CropSettings
    frame_rate: int = Field(ge=1, le=120)
    phrases: list[_Entry] = Field(max_length=MAX_PHRASES)


class _BinIndex(Settings):
    format_version: int = FORMAT_VERSION
    removals: list[_Entry] = Field(max_length=MAX_BINNED_TAKES)


@dataclass
class PhraseBook:
    """One person's phrases, with the takes of each and how they were cropped."""

    phrases: dict[str, list[Take]] = field(default_factory=dict)
    crop: CropSettings = _CROP
    frame_rate: int = FRAME_RATE
    # What was removed, oldest first. It stays until it is restored or the bin is emptied.
    bin: list[Removal] = field(default_factory=list)

    def phrase_of(self, take: Take) -> str | None:
        """The phrase that has this take. One in the bin has none."""
        return next((phrase for phrase, takes in self.phrases.items() if take in takes), None)

    def find(self, take_id: str) -> tuple[str, Take] | None:
        """The take with this id, after its phrase, whether or not it is in the bin."""
        groups = [*self.phrases.items(), *self.bin]
        return next(((text, take) for text, takes in groups for take in takes if take.id == take_id), None)

    def spelling(self, phrase: str) -> str:
        """A phrase as the book writes it, whatever its case and spacing. A new one stays as it is."""
        phrase = clean_phrase(phrase)
        if phrase in self.phrases:
            return phrase
        return next((known for known in self.phrases if _folded(known) == _folded(phrase)), phrase)

    def add(self, phrase: str, take: Take) -> str:
        """Add a take, which leaves the bin if it was there. Returns the phrase as it is stored."""
        phrase = self.spelling(phrase)
        if phrase not in self.phrases and len(self.phrases) >= MAX_PHRASES:
            raise LipreadError(f"a book holds at most {MAX_PHRASES} phrases")
        if len(self.phrases.get(phrase, ())) >= MAX_TAKES:
            raise LipreadError(f"{phrase!r} already has {MAX_TAKES} takes, which is the limit; remove one")
        self.phrases.setdefault(phrase, []).append(take)
        self.bin = _without(self.bin, [take])
        return phrase

    def take(self, phrase: str, take: int | str) -> Take:
        """One take of a phrase, by its `id` or by its place, counted from 1."""
        takes = self.phrases[phrase := self._enrolled(phrase)]
        for place, each in enumerate(takes, 1):
            if take in (place, each.id):
                return each
        raise LipreadError(f"{phrase!r} has no take {take!r}; it has {len(takes)}")

    def remove(self, phrase: str, take: int | str | None = None) -> list[Take]:
        """Move a phrase, or one of its takes, to the bin. A phrase goes with its last take."""
        phrase = self._enrolled(phrase)
        removed = self.phrases[phrase] if take is None else [self.take(phrase, take)]
        self.discard(phrase, removed)
        return removed

    def discard(self, phrase: str, takes: list[Take]) -> None:
        """Put these takes of a phrase in the bin, whether or not the book has them."""
        if sum(len(each.takes) for each in self.bin) + len(takes) > MAX_BINNED_TAKES:
            raise LipreadError(f"the bin holds at most {MAX_BINNED_TAKES} takes; empty it first")
        self.bin = [*_without(self.bin, takes), Removal(phrase, takes)]
        if kept := [each for each in self.phrases.get(phrase, ()) if each not in takes]:
            self.phrases[phrase] = kept
        else:
            self.phrases.pop(phrase, None)

    def restore(self, take_id: str) -> None:
        """Bring a take back from the bin. If it is back already, nothing changes."""
        if (found := self.find(take_id)) is None:
            raise LipreadError("that take is not in the bin, which may have been emptied")
        if self.phrase_of(found[1]) is None:
            self.add(*found)

    def rename(self, phrase: str, new: str, *, merge: bool = False) -> str:
        """Respell a phrase in its place, and return it as stored. Only with `merge` may it join another."""
        phrase = self._enrolled(phrase)
        rest = PhraseBook({text: takes for text, takes in self.phrases.items() if text != phrase})
        new = phrase if clean_phrase(new) == phrase else rest.spelling(new)
        if new not in rest.phrases:
            self.phrases = {new if text == phrase else text: takes for text, takes in self.phrases.items()}
        elif not merge:
            raise PhraseExistsError(f"the book already has {new!r}")
        elif len(takes := list(dict.fromkeys(self.phrases[new] + self.phrases[phrase]))) > MAX_TAKES:
            raise LipreadError(f"together they have {len(takes)} takes, and the limit is {MAX_TAKES}")
        else:
            self.phrases = rest.phrases | {new: takes}
        self.bin = [each._replace(phrase=new) if each.phrase == phrase else each for each in self.bin]
        return new

    def without(self, unwanted: Container[Take]) -> "PhraseBook":
        """A copy whose phrases lack these takes."""
        return replace(self, phrases=dict(_without(self.phrases.items(), unwanted)))

    def _enrolled(self, phrase: str) -> str:
        if (phrase := self.spelling(phrase)) not in self.phrases:
            raise LipreadError(f"the book has no phrase {phrase!r}")
        return phrase

    def write(self, path: Path) -> None:
        """Store the book, whole or not at all."""
        # Through a link, it is the book that is replaced and not the link.
        with whole_file(path.resolve()) as scratch, scratch.open("wb") as file:
            self.pack(file)

    def pack(self, file: IO[bytes]) -> None:
        """Write the book to an open file."""
        with zipfile.ZipFile(file, "w") as archive:
            phrases = _pack_takes(archive, "takes", self.phrases.items())
            index = _Index(crop=self.crop, frame_rate=self.frame_rate, phrases=phrases)
            archive.writestr(_INDEX, index.model_dump_json(indent=2))
            if removals := _pack_takes(archive, "bin", self.bin):
                archive.writestr(_BIN_INDEX, _BinIndex(removals=removals).model_dump_json())

    @classmethod
    def read(cls, path: Path) -> "PhraseBook":
        """The book in a file."""
        if not path.is_file():
            raise LipreadError(f"{path}: no such phrase book; make one with `lipread phrases enroll`")
        try:
            with zipfile.ZipFile(path) as archive:
                return cls._unpack(archive)
        except PermissionError:
            raise
        except (zipfile.BadZipFile, KeyError, EOFError, OSError, RuntimeError, ValueError) as error:
            raise UnreadableBookError(path, "not a phrase book, or a damaged one") from error
        except LipreadError as error:
            raise UnreadableBookError(path, str(error)) from error

    @classmethod
    def _unpack(cls, archive: zipfile.ZipFile) -> "PhraseBook":
        if any(entry.file_size > _MAX_ENTRY_BYTES or entry.compress_type for entry in archive.infolist()):
            raise zipfile.BadZipFile
        index = parse_versioned(archive.read(_INDEX), _Index, FORMAT_VERSION, "its index")
        if index.crop.width not in _CROP_SIDES or index.crop.shape != (index.crop.width,) * 2:
            raise LipreadError(
                f"its crops must be grey squares of {_CROP_SIDES[0]} to {_CROP_SIDES[-1]} pixels a side"
            )
        book = cls(crop=index.crop, frame_rate=index.frame_rate)
        for phrase, takes in _unpack_takes(archive, "takes", index.phrases):
            # Not by `add`: a stored book may hold phrases that differ only in case, and keeps them apart.
            if book.phrases.setdefault(phrase, takes) is not takes:
                raise LipreadError(f"a damaged phrase book ({phrase!r} is listed twice)")
        if any(name.startswith("bin") for name in archive.namelist()):
            binned = parse_versioned(archive.read(_BIN_INDEX), _BinIndex, FORMAT_VERSION, "its bin")
            book.bin = list(_unpack_takes(archive, "bin", binned.removals))
        return book


@contextmanager
def editing(
    path: Path, *, create: bool = False, overwrite: bool = False, keep_aside: Path | None = None
) -> Iterator[PhraseBook]:
    """Read a book and write it back, while any other process that would change it waits.

    With `overwrite`, a file that is no book counts as an empty one. It is first copied to any `keep_aside`.
    """
    if not create and not path.is_file():
        PhraseBook.read(path)
    target = path.resolve()
    with FileLock(target.with_name(f".{target.name}.lock")):
        try:
            book, unreadable = read_or_new(path), False
        except UnreadableBookError:
            if not overwrite:
                raise
            book, unreadable = PhraseBook(), True
        yield book
        if unreadable and keep_aside:
            shutil.copy2(path, keep_aside)
        book.write(path)


def read_or_new(path: Path, *, overwrite: bool = False) -> PhraseBook:
    """The book at `path`, or an empty one if there is none. With `overwrite`, a bad file is none."""
    try:
        return PhraseBook.read(path) if path.exists() else PhraseBook()
    except LipreadError:
        if overwrite:
            return PhraseBook()
        raise


def clean_phrase(text: str) -> str:
    """A phrase as it is stored. Accents are composed, since macOS splits them in folder names."""
    phrase = unicodedata.normalize("NFC", text).strip()
    if not phrase:
        raise LipreadError("a phrase cannot be empty")
    if len(phrase) > MAX_CHARACTERS:
        raise LipreadError(f"a phrase may have at most {MAX_CHARACTERS} characters")
    if any(unicodedata.category(char) in {"Cc", "Cs", "Zl", "Zp"} for char in phrase):
        raise LipreadError(f"{phrase!r}: a phrase is one line of text, without control characters")
    return phrase


def _folded(phrase: str) -> list[str]:
    return unicodedata.normalize("NFD", phrase).casefold().split()


def _without(groups: Iterable[tuple[str, list[Take]]], unwanted: Container[Take]) -> list[Removal]:
    kept = (Removal(text, [each for each in takes if each not in unwanted]) for text, takes in groups)
    return [each for each in kept if each.takes]


def _pack_takes(
    archive: zipfile.ZipFile, folder: str, groups: Iterable[tuple[str, list[Take]]]
) -> list[_Entry]:
    entries = []
    for row, (text, takes) in enumerate(groups, 1):
        entries.append(_Entry(text=text, takes=len(takes)))
        for number, take in enumerate(takes, 1):
            archive.writestr(f"{folder}/{row}-{number}.jpg", take.jpeg)
    return entries


def _unpack_takes(archive: zipfile.ZipFile, folder: str, entries: list[_Entry]) -> Iterator[Removal]:
    for row, entry in enumerate(entries, 1):
        names = (f"{folder}/{row}-{number + 1}.jpg" for number in range(entry.takes))
        yield Removal(clean_phrase(entry.text), [Take(archive.read(name)) for name in names])
