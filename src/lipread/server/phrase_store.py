"""The served phrase book: its file, the changes made to it, and how each is undone."""

import itertools
import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np
from pydantic import BaseModel, Field, NonNegativeInt

from lipread.errors import LipreadError
from lipread.phrases.book import (
    MAX_BINNED_TAKES,
    MAX_TAKE_SECONDS,
    PhraseBook,
    Removal,
    Take,
    UnreadableBookError,
    clean_phrase,
    editing,
)
from lipread.phrases.recogniser import PhraseRecogniser
from lipread.server.refusals import Refusal

logger = logging.getLogger(__name__)

_HELD_TAKES = 64
_JPEG_START = b"\xff\xd8"


class TakeName(BaseModel):
    """A take, and the phrase that has it."""

    phrase: str
    id: str


class TakePlace(TakeName):
    """Where a take was before a change."""

    phrase_index: NonNegativeInt
    take_index: NonNegativeInt


class Undo(BaseModel):
    """What reverses one change. It names takes by their ids, and destroys none."""

    remove: list[TakeName] = Field(description="Takes that go to the bin.")
    restore: list[TakePlace] = Field(description="Takes that come back, from the bin or another phrase.")

    @classmethod
    def between(cls, before: PhraseBook, after: PhraseBook) -> "Undo":
        """What turns the phrases of `after` into those of `before`."""
        known = {take for takes in before.phrases.values() for take in takes}
        remove = [
            TakeName(phrase=phrase, id=take.id)
            for phrase, takes in after.phrases.items()
            for take in takes
            if take not in known
        ]
        restore = [
            TakePlace(phrase=phrase, id=take.id, phrase_index=row, take_index=column)
            for row, (phrase, takes) in enumerate(before.phrases.items())
            for column, take in enumerate(takes)
            if take not in after.phrases.get(phrase, ())
        ]
        return cls(remove=remove, restore=restore)

    def apply(self, book: PhraseBook) -> None:
        """Reverse the change. Whatever else has changed meanwhile stays, and twice is the same as once."""
        unwanted = {name.id for name in self.remove}
        for phrase, takes in list(book.phrases.items()):
            if removed := [take for take in takes if take.id in unwanted]:
                book.discard(phrase, removed)
        for place in self.restore:
            _put_back(book, place)


def _put_back(book: PhraseBook, place: TakePlace) -> None:
    if (found := book.find(place.id)) is None:
        raise Refusal(404, "that take is gone, since the bin was emptied", "take_not_found")
    now, take = found
    # The bin follows a phrase's wording, so it knows better than an old answer.
    phrase = clean_phrase(place.phrase) if book.phrase_of(take) else now
    if take in book.phrases.get(phrase, ()):
        return
    if book.phrases.get(now) == [take]:
        book.bin = [each._replace(phrase=phrase) if each.phrase == now else each for each in book.bin]
    rows = list(book.without([take]).phrases.items())
    if phrase not in book.phrases:
        # Not left to `add`, so that its spelling is kept even beside a phrase that differs only in case.
        rows.insert(place.phrase_index, (phrase, []))
    book.phrases = dict(rows)
    takes = book.phrases[book.add(phrase, take)]
    takes.insert(place.take_index, takes.pop())


class PhraseStore:
    """The served book. It follows its file, whoever changes that. The file is made by the first take."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._lock, self._fitting = threading.Lock(), threading.Lock()
        self._stamp: tuple[int, ...] | None = None
        self._book = PhraseBook()
        self._fitted: tuple[PhraseBook, PhraseRecogniser | None] = self._book, None
        self._held: dict[str, Take] = {}
        # The server starts even so, since its page is where a backup is loaded.
        try:
            self.book()
        except Refusal as refusal:
            logger.warning("%s: %s", path, refusal)

    def book(self) -> PhraseBook:
        """The book as it is now, which must not be changed."""
        with self._lock, _hiding_path():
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
        """The book's recogniser, or None if it has no phrases."""
        # Making one is slow for a large book, so it has its own lock, and holds up no recording.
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
        """A recent live take."""
        if (take := self._held.get(take_id)) is None:
            raise Refusal(404, "that take is no longer held; send its image", "take_not_found", "take")
        return take

    def change(self, edit: Callable[[PhraseBook], object]) -> Undo:
        """Make the whole of an edit, or none of it."""
        with _hiding_path(), editing(self.path, create=True) as book:
            before = book.without(())
            edit(book)
        return Undo.between(before, book)

    def load(self, backup: PhraseBook) -> tuple[Undo, str | None]:
        """Add another book to this one. If this one cannot be read, also give the name it is kept under."""
        names = (self.path.with_name(f"{self.path.name}.damaged-{number}") for number in itertools.count(1))
        aside = next(name for name in names if not name.exists())
        with editing(self.path, create=True, overwrite=True, keep_aside=aside) as book:
            before = book.without(())
            _merge(book, backup)
        return Undo.between(before, book), aside.name if aside.exists() else None


@contextmanager
def _hiding_path() -> Iterator[None]:
    try:
        yield
    except UnreadableBookError as error:
        remedy = "load a backup on the page, and this file will be kept aside"
        raise Refusal(409, f"the book cannot be opened ({error.cause}); {remedy}", "damaged_book") from error


def add_once(book: PhraseBook, phrase: str, take: Take, beside: str = "") -> None:
    """Add a take, unless the book has it. If the book knows the take `beside`, its wording is used."""
    phrase = fellow[0] if (fellow := beside and book.find(beside)) else clean_phrase(phrase)
    if book.phrase_of(take) is None:
        book.add(phrase, take)


def _merge(book: PhraseBook, other: PhraseBook) -> None:
    if not other.phrases and not other.bin:
        raise LipreadError("that phrase book is empty")
    if not book.phrases and not book.bin:
        book.crop, book.frame_rate = other.crop, other.frame_rate
    if (book.crop, book.frame_rate) != (other.crop, other.frame_rate):
        raise LipreadError("its takes are cropped or timed differently from this book's, so they cannot mix")
    for phrase, takes in other.phrases.items():
        for take in takes:
            add_once(book, phrase, checked_take(take.jpeg, book))
    for phrase, takes in other.bin:
        if new := [checked_take(take.jpeg, book) for take in takes if book.find(take.id) is None]:
            book.bin = [*book.bin, Removal(phrase, new)]
    if sum(len(each.takes) for each in book.bin) > MAX_BINNED_TAKES:
        raise LipreadError(f"together the two bins hold more than {MAX_BINNED_TAKES} takes; empty one first")


def checked_take(jpeg: bytes, book: PhraseBook) -> Take:
    """A take from a client. Its size is found from an eighth-scale copy, before it is decoded whole."""
    data, take = np.frombuffer(jpeg, np.uint8), Take(jpeg)
    small = cv2.imdecode(data, cv2.IMREAD_REDUCED_GRAYSCALE_8) if jpeg.startswith(_JPEG_START) else None
    most_pixels = (MAX_TAKE_SECONDS * book.frame_rate + 1) * book.crop.height * book.crop.width
    crops = take.crops() if small is not None and 64 * small.size <= most_pixels else None
    if crops is None or crops.shape[1:] != book.crop.shape or len(crops) < 2:
        raise LipreadError("that is not the image of a take for this book")
    return take
