"""A phrase book: a zip file of `book.json` and, for each take, its mouth crops as one tall JPEG."""

import hashlib
import unicodedata
import zipfile
from collections.abc import Container, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np
from filelock import FileLock
from pydantic import Field

from lipread.arrays import Floats, Pixels
from lipread.errors import LipreadError
from lipread.face.settings import CropSettings
from lipread.files import whole_file
from lipread.phrases.features import hog_features, nuisance
from lipread.settings import Settings, parse_versioned

FORMAT_VERSION = 1
MAX_PHRASES = 500
MAX_TAKES = 20
MAX_CHARACTERS = 200
MAX_TAKE_SECONDS = 8

_INDEX = "book.json"
_MAX_ENTRY_BYTES = 4 << 20
_JPEG_QUALITY = 95
# Matching compares small details, so the crop follows the face in every frame, with no smoothing.
_CROP = CropSettings(smoothing=0)
_FRAME_RATE = 15
# A book from elsewhere decides how every frame is cropped, so its crops' side is bounded.
_CROP_SIDES = range(32, 257)


@dataclass(frozen=True)
class Take:
    """One recording of a phrase: its mouth crops, one above the other in a JPEG."""

    jpeg: bytes = field(repr=False)

    @classmethod
    def from_crops(cls, crops: Pixels) -> "Take":
        _, jpeg = cv2.imencode(".jpg", np.concatenate(crops), [cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY])
        return cls(jpeg.tobytes())

    @cached_property
    def id(self) -> str:
        """A digest of the content, so it is the same in every process and after any edit of the book."""
        return hashlib.sha256(self.jpeg).hexdigest()[:16]

    def crops(self) -> Pixels:
        strip = cv2.imdecode(np.frombuffer(self.jpeg, np.uint8), cv2.IMREAD_GRAYSCALE) if self.jpeg else None
        if strip is None or strip.shape[0] % strip.shape[1]:
            raise LipreadError("a take in the phrase book is damaged")
        return np.asarray(strip, np.uint8).reshape(-1, strip.shape[1], strip.shape[1])

    @cached_property
    def features(self) -> Floats:
        return hog_features(self.crops())

    @cached_property
    def nuisance(self) -> Floats:
        return nuisance(self.crops())


class _Entry(Settings):
    text: str
    takes: int = Field(ge=1, le=MAX_TAKES)


class _Index(Settings):
    format_version: int = FORMAT_VERSION
    crop: CropSettings
    frame_rate: int = Field(ge=1, le=120)
    phrases: list[_Entry] = Field(max_length=MAX_PHRASES)


@dataclass
class PhraseBook:
    """One person's phrases, with the takes of each and how they were cropped."""

    phrases: dict[str, list[Take]] = field(default_factory=dict)
    crop: CropSettings = _CROP
    frame_rate: int = _FRAME_RATE

    def phrase_of(self, take: Take) -> str | None:
        return next((phrase for phrase, takes in self.phrases.items() if take in takes), None)

    def spelling(self, phrase: str) -> str:
        """A phrase as the book writes it, whatever its case and spacing. A new one stays as it is."""
        phrase = clean_phrase(phrase)
        if phrase in self.phrases:
            return phrase
        return next((known for known in self.phrases if _folded(known) == _folded(phrase)), phrase)

    def add(self, phrase: str, take: Take) -> str:
        """Returns the phrase as it is stored."""
        phrase = self.spelling(phrase)
        if phrase not in self.phrases and len(self.phrases) >= MAX_PHRASES:
            raise LipreadError(f"a book holds at most {MAX_PHRASES} phrases")
        if len(self.phrases.get(phrase, ())) >= MAX_TAKES:
            raise LipreadError(f"{phrase!r} already has {MAX_TAKES} takes, which is the limit; remove one")
        self.phrases.setdefault(phrase, []).append(take)
        return phrase

    def take(self, phrase: str, take: int | str) -> Take:
        """One take of a phrase, by its `id` or by its place, counted from 1."""
        takes = self.phrases[phrase := self._enrolled(phrase)]
        for place, each in enumerate(takes, 1):
            if take in (place, each.id):
                return each
        raise LipreadError(f"{phrase!r} has no take {take!r}; it has {len(takes)}")

    def remove(self, phrase: str, take: int | str | None = None) -> list[Take]:
        """Remove a phrase, or one of its takes, and return what went. A phrase goes with its last take."""
        phrase = self._enrolled(phrase)
        if take is None:
            return self.phrases.pop(phrase)
        self.phrases[phrase].remove(removed := self.take(phrase, take))
        if not self.phrases[phrase]:
            del self.phrases[phrase]
        return [removed]

    def rename(self, phrase: str, new: str, *, merge: bool = False) -> str:
        """Respell a phrase in its place, and return it as stored. Only with `merge` may it join another."""
        phrase = self._enrolled(phrase)
        rest = PhraseBook({text: takes for text, takes in self.phrases.items() if text != phrase})
        new = phrase if clean_phrase(new) == phrase else rest.spelling(new)
        if new not in rest.phrases:
            self.phrases = {new if text == phrase else text: takes for text, takes in self.phrases.items()}
            return new
        if not merge:
            raise LipreadError(f"the book already has {new!r}")
        takes = list(dict.fromkeys(self.phrases[new] + self.phrases[phrase]))
        if len(takes) > MAX_TAKES:
            raise LipreadError(f"together they have {len(takes)} takes, and the limit is {MAX_TAKES}")
        self.phrases = rest.phrases | {new: takes}
        return new

    def without(self, unwanted: Container[Take]) -> "PhraseBook":
        kept = {
            text: [each for each in takes if each not in unwanted] for text, takes in self.phrases.items()
        }
        return replace(self, phrases={text: takes for text, takes in kept.items() if takes})

    def _enrolled(self, phrase: str) -> str:
        if (phrase := self.spelling(phrase)) not in self.phrases:
            raise LipreadError(f"the book has no phrase {phrase!r}")
        return phrase

    def write(self, path: Path) -> None:
        entries = [_Entry(text=text, takes=len(takes)) for text, takes in self.phrases.items()]
        index = _Index(crop=self.crop, frame_rate=self.frame_rate, phrases=entries)
        # Through a link, it is the book that is replaced and not the link.
        with whole_file(path.resolve()) as scratch, zipfile.ZipFile(scratch, "w") as archive:
            archive.writestr(_INDEX, index.model_dump_json(indent=2))
            for phrase, takes in enumerate(self.phrases.values()):
                for number, take in enumerate(takes):
                    archive.writestr(_take_name(phrase, number), take.jpeg)

    @classmethod
    def read(cls, path: Path) -> "PhraseBook":
        if not path.is_file():
            raise LipreadError(f"{path}: no such phrase book; make one with `lipread phrases enroll`")
        try:
            with zipfile.ZipFile(path) as archive:
                return cls._unpack(archive)
        except PermissionError:
            raise
        except (zipfile.BadZipFile, KeyError, EOFError, OSError, RuntimeError, ValueError) as error:
            raise LipreadError(f"{path}: not a phrase book, or a damaged one") from error
        except LipreadError as error:
            raise LipreadError(f"{path}: {error}") from error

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
        for phrase, entry in enumerate(index.phrases):
            # Not by `add`: a stored book may hold phrases that differ only in case, and keeps them apart.
            takes = [Take(archive.read(_take_name(phrase, number))) for number in range(entry.takes)]
            if book.phrases.setdefault(clean_phrase(entry.text), takes) is not takes:
                raise LipreadError(f"a damaged phrase book ({entry.text!r} is listed twice)")
        return book


@contextmanager
def editing(path: Path, *, create: bool = False, overwrite: bool = False) -> Iterator[PhraseBook]:
    """Read a book and write it back, while any other process that would change it waits.

    With `overwrite`, a file that is no book counts as an empty one.
    """
    if not create and not path.is_file():
        PhraseBook.read(path)
    target = path.resolve()
    with FileLock(target.with_name(f".{target.name}.lock")):
        book = read_or_new(path, overwrite=overwrite)
        yield book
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


def _take_name(phrase: int, take: int) -> str:
    return f"takes/{phrase + 1}-{take + 1}.jpg"
