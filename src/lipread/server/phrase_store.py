"""The served phrase book: its file, the changes made to it, and how each is undone."""

import base64
import threading
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
from pydantic import Base64Bytes, BaseModel, Field, NonNegativeInt

from lipread.errors import LipreadError
from lipread.phrases.book import MAX_TAKE_SECONDS, PhraseBook, Take, clean_phrase, editing
from lipread.phrases.recogniser import PhraseRecogniser
from lipread.server.refusals import Refusal

_HELD_TAKES = 64
_JPEG_START = b"\xff\xd8"


class TakeName(BaseModel):
    phrase: str
    id: str


class RemovedTake(BaseModel):
    phrase: str
    image: Base64Bytes = Field(description="Its mouth crops, as one tall JPEG in base 64.")
    phrase_index: NonNegativeInt
    take_index: NonNegativeInt


class Undo(BaseModel):
    """What reverses one change. It holds the removed takes, so it outlasts the server."""

    remove: list[TakeName]
    restore: list[RemovedTake]

    @classmethod
    def between(cls, before: dict[str, list[Take]], after: dict[str, list[Take]]) -> "Undo":
        remove = [
            TakeName(phrase=phrase, id=take.id)
            for phrase, takes in after.items()
            for take in takes
            if take not in before.get(phrase, ())
        ]
        restore = [
            RemovedTake(phrase=phrase, image=base64.b64encode(take.jpeg), phrase_index=row, take_index=column)
            for row, (phrase, takes) in enumerate(before.items())
            for column, take in enumerate(takes)
            if take not in after.get(phrase, ())
        ]
        return cls(remove=remove, restore=restore)

    def apply(self, book: PhraseBook) -> None:
        """Whatever else has changed meanwhile stays, and applying it twice is applying it once."""
        for name in self.remove:
            if any(take.id == name.id for take in book.phrases.get(name.phrase, ())):
                book.remove(name.phrase, name.id)
        for removed in self.restore:
            # Its spelling is kept, even beside a phrase that differs only in case.
            phrase, take = clean_phrase(removed.phrase), checked_take(removed.image, book)
            rows = list(book.phrases.items())
            if phrase not in book.phrases:
                rows.insert(removed.phrase_index, (phrase, []))
                book.phrases = dict(rows)
            if take not in (takes := book.phrases[phrase]):
                book.add(phrase, take)
                takes.insert(removed.take_index, takes.pop())


class PhraseStore:
    """It follows the book's file, whoever changes it. The file is made by the first take."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._lock, self._fitting = threading.Lock(), threading.Lock()
        self._stamp: tuple[int, ...] | None = None
        self._book = PhraseBook()
        self._fitted: tuple[PhraseBook, PhraseRecogniser | None] = self._book, None
        self._held: dict[str, Take] = {}
        self.book()

    def book(self) -> PhraseBook:
        with self._lock:
            status = self.path.stat() if self.path.exists() else None
            stamp = None if status is None else (status.st_ino, status.st_mtime_ns, status.st_size)
            if stamp != self._stamp:
                book = PhraseBook.read(self.path) if stamp else PhraseBook()
                # A take that was here before has its features already.
                known = {take: take for takes in self._book.phrases.values() for take in takes}
                for takes in book.phrases.values():
                    takes[:] = [known.get(take, take) for take in takes]
                self._stamp, self._book = stamp, book
            return self._book

    def recogniser(self) -> PhraseRecogniser | None:
        """Making one is slow for a large book, so it has its own lock, and holds up no recording."""
        with self._fitting:
            if (book := self.book()) is not self._fitted[0]:
                self._fitted = book, PhraseRecogniser(book) if book.phrases else None
            return self._fitted[1]

    def hold(self, take: Take) -> None:
        """Let `held` know a live take by its id, until newer ones push it out."""
        with self._lock:
            self._held[take.id] = take
            if len(self._held) > _HELD_TAKES:
                del self._held[next(iter(self._held))]

    def held(self, take_id: str) -> Take:
        if (take := self._held.get(take_id)) is None:
            raise Refusal(404, "that take is no longer held; send its image", "take_not_found", "take")
        return take

    def change(self, edit: Callable[[PhraseBook], object]) -> Undo:
        """The whole edit is made, or none of it."""
        with editing(self.path, create=True) as book:
            before = {phrase: list(takes) for phrase, takes in book.phrases.items()}
            edit(book)
        return Undo.between(before, book.phrases)


def add_once(book: PhraseBook, phrase: str, take: Take) -> None:
    """A request that is sent again adds nothing, even if its phrase was renamed in between."""
    clean_phrase(phrase)
    if book.phrase_of(take) is None:
        book.add(phrase, take)


def merge(book: PhraseBook, other: PhraseBook) -> None:
    """Add the takes of `other` that `book` lacks."""
    if not other.phrases:
        raise LipreadError("that phrase book is empty")
    if not book.phrases:
        book.crop, book.frame_rate = other.crop, other.frame_rate
    if (book.crop, book.frame_rate) != (other.crop, other.frame_rate):
        raise LipreadError("its takes are cropped or timed differently from this book's, so they cannot mix")
    for phrase, takes in other.phrases.items():
        for take in takes:
            add_once(book, phrase, checked_take(take.jpeg, book))


def checked_take(jpeg: bytes, book: PhraseBook) -> Take:
    """A take from a client. Its size is found from an eighth-scale copy, before it is decoded whole."""
    data, take = np.frombuffer(jpeg, np.uint8), Take(jpeg)
    small = cv2.imdecode(data, cv2.IMREAD_REDUCED_GRAYSCALE_8) if jpeg.startswith(_JPEG_START) else None
    most_pixels = (MAX_TAKE_SECONDS * book.frame_rate + 1) * book.crop.height * book.crop.width
    crops = take.crops() if small is not None and 64 * small.size <= most_pixels else None
    if crops is None or crops.shape[1:] != book.crop.shape or len(crops) < 2:
        raise LipreadError("that is not the image of a take for this book")
    return take
