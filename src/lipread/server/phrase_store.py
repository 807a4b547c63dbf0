"""The served phrase book, and the recent takes that a client may yet add to it."""

import secrets
import threading
from pathlib import Path

from lipread.arrays import Pixels
from lipread.phrases.book import PhraseBook, Take, clean_phrase, editing
from lipread.phrases.enrolment import make_take
from lipread.phrases.recogniser import PhraseRecogniser, spec_of
from lipread.recognisers.protocol import State, Utterance
from lipread.server.refusals import Refusal
from lipread.text.transcript import Segment

_HELD_TAKES = 64


class PhraseStore:
    """A recogniser that follows the book's file, whoever changes it. The file is made by the first take."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._lock = threading.Lock()
        self._stamp: tuple[int, ...] | None = None
        self._contents: tuple[PhraseBook, PhraseRecogniser | None] = PhraseBook(), None
        self._held: dict[str, Take] = {}
        book, _ = self.current()
        self.spec = spec_of(book)

    def current(self) -> tuple[PhraseBook, PhraseRecogniser | None]:
        with self._lock:
            status = self._path.stat() if self._path.exists() else None
            stamp = None if status is None else (status.st_ino, status.st_mtime_ns, status.st_size)
            if stamp != self._stamp:
                book = PhraseBook.read(self._path) if stamp else PhraseBook()
                recogniser = PhraseRecogniser(book) if book.phrases else None
                self._stamp, self._contents = stamp, (book, recogniser)
            return self._contents

    def recognise(self, utterance: Utterance, state: State) -> list[Segment]:
        _, recogniser = self.current()
        return (recogniser or Recorder(self)).recognise(utterance, state)

    def hold(self, crops: Pixels) -> str:
        """Returns the name by which `keep` knows this take, until newer ones push it out."""
        name, take = secrets.token_hex(12), make_take(crops, self.spec.frame_rate)
        with self._lock:
            self._held[name] = take
            if len(self._held) > _HELD_TAKES:
                del self._held[next(iter(self._held))]
        return name

    def keep(self, phrase: str, name: str) -> str | None:
        """Add a held take to a phrase. Returns another phrase that it looks like, if there is one."""
        phrase = clean_phrase(phrase)
        with editing(self._path, create=True) as book:
            if (take := self._held.get(name)) is None:
                raise Refusal(404, "that take is no longer held; record it again", "take_not_found", "take")
            # A request that is sent twice adds its take once.
            if take not in book.phrases.get(phrase, ()):
                book.add(phrase, take)
        _, recogniser = self.current()
        return recogniser.lookalike(phrase) if recogniser and phrase in recogniser.phrases else None

    def remove(self, phrase: str, take: int | None) -> None:
        with editing(self._path, create=True) as book:
            book.remove(phrase, take)


class Recorder:
    """A recogniser that recognises nothing, so that a take ends only at a full pause."""

    def __init__(self, store: PhraseStore) -> None:
        self.spec = store.spec

    def recognise(self, utterance: Utterance, state: State) -> list[Segment]:
        return [Segment(0, len(utterance.frames) / self.spec.frame_rate, "", confidence=0, sure=False)]
