"""A file's timed emissions, in blocks of bounded size: what `align`, `find` and `rank` search."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from statistics import mode
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lipread.arrays import Floats, Integers
from lipread.errors import LipreadError, ModelError
from lipread.pipeline.frame_outputs import Read, read_frames
from lipread.recognisers.protocol import CtcModel
from lipread.search.hypothesis import WordSpan
from lipread.search.spotting import Hit
from lipread.search.timing import timed_words
from lipread.text.script import spoken_form
from lipread.text.segments import Word
from lipread.text.tokens import BLANK

# A silence between two utterances becomes blank rows at this rate, up to a limit.
_SILENCE_ROWS_PER_S = 25
_MAX_SILENCE_ROWS = 100
# A face's last block is searched once it has been silent for this long, so that few are held.
_MAX_HELD_S = 60.0


class Emissions(NamedTuple):
    """Rows of log-probabilities, and where each came from. A face or a word of -1 is none."""

    log_probs: Floats  # [rows, tokens]
    times_s: NDArray[np.float64]
    faces: Integers
    # For rows that were made from a transcript, the number of the word that each spells.
    words: Integers


class Place(NamedTuple):
    """Where one phrase fits, and how well. A word's cost is about minus the log of its probability."""

    phrase: int
    gain: float
    # Timed, with no text yet.
    words: tuple[Word, ...]
    costs: list[float]
    face: int | None
    # The numbers of a transcript's words that lie here.
    heard: range = range(0)

    @property
    def middles(self) -> tuple[float, float]:
        """The middles of its first and last words, in seconds."""
        first, last = self.words[0], self.words[-1]
        return (first.start + first.end) / 2, (last.start + last.end) / 2


class Claim(NamedTuple):
    """That these written words are said at this place."""

    words: Sequence[str]
    place: Place


class EmissionSource(ABC):
    """One file as one model reads it. Spell all that is to be searched for before asking for its blocks."""

    # The fewest rows that a token lasts, and the rate to which their times are exact.
    hold, rate = 1, 1000
    # Whether it can tell that one word of a line was not said. The lips cannot: too many look alike.
    judges_words = False

    def __init__(self, name: str, *, by_face: bool) -> None:
        """With `by_face`, faces may speak at once, so each has its own blocks."""
        self.name, self._by_face = name, by_face

    @abstractmethod
    def spell(self, word: str) -> tuple[int, ...]:
        """The tokens of a written word."""

    @abstractmethod
    def _utterances(self) -> Iterator[Emissions]: ...

    def blocks(self, length: int, overlap: int) -> Iterator[Emissions]:
        """The utterances, joined and cut again into blocks of `length` rows that share `overlap` rows."""
        held: dict[int, list[Emissions]] = {}
        for piece in self._utterances():
            parts = held.setdefault(int(piece.faces[0]) if self._by_face else -1, [])
            parts += [_silence(parts[-1], piece), piece] if parts else [piece]
            while sum(len(part.faces) for part in parts) > length:
                joined = _join(parts)
                yield Emissions._make(array[:length] for array in joined)
                parts[:] = [Emissions._make(array[length - overlap :] for array in joined)]
            oldest_s = piece.times_s[0] - _MAX_HELD_S
            for gone in [face for face, rest in held.items() if rest[-1].times_s[-1] < oldest_s]:
                yield _join(held.pop(gone))
        yield from map(_join, held.values())

    def place(self, block: Emissions, hit: Hit) -> Place:
        """A hit in a block, with its times and its face."""
        firsts, lasts = (
            np.rint(block.times_s[rows] * self.rate).tolist() for rows in (hit.firsts, hit.lasts)
        )
        spans = [
            WordSpan("", int(first), int(last) + 1, probability, probability)
            for first, last, probability in zip(firsts, lasts, np.exp(-hit.costs).tolist(), strict=True)
        ]
        words = tuple(timed_words(spans, self.rate, round(block.times_s[-1] * self.rate) + 1))
        face = mode(block.faces[hit.firsts].tolist())
        return Place(hit.phrase, hit.gain, words, hit.costs.tolist(), None if face < 0 else face)

    def check_phrases(self, claims: Sequence[Claim], tolerance: float) -> list[Place]:
        """The places, judged again by a source that knows more than its emissions say."""
        return [claim.place for claim in claims]

    def check_script(
        self, pieces: Sequence[Sequence[str]], places: Sequence[Place | None], tolerance: float
    ) -> list[Place | None]:
        """The same for the pieces of a script, which are in order, and may gain or lose their places."""
        return list(places)


class ModelEmissions(EmissionSource):
    """The emissions of a CTC model."""

    def __init__(self, model: CtcModel, read: Read, language: str | None = None, *, by_face: bool) -> None:
        super().__init__(model.spec.name, by_face=by_face)
        self.hold, self.rate = model.token_hold, model.spec.frame_rate
        self._model, self._read, self._language = model, read, language or "en"

    def spell(self, word: str) -> tuple[int, ...]:
        spoken = spoken_form(word, self._language)
        try:
            return tuple(token for part in spoken.split() for token in self._model.tokenizer.encode(part))
        except LipreadError as error:
            lips = "-m auto-avsr reads any English from the lips, and " if spoken.isascii() else ""
            raise ModelError(
                f"{self.name} cannot spell {word!r}; {lips}-m whisper-base reads any language from the sound"
            ) from error

    def _utterances(self) -> Iterator[Emissions]:
        for segment in read_frames(self._read, self._model.spec, self._model.emissions, skip_silence=True):
            log_probs, space, rows = segment.rows.copy(), self._model.tokenizer.space, len(segment.rows)
            if space is not None:  # words are searched for without the spaces between them
                log_probs[:, BLANK] = np.logaddexp(log_probs[:, BLANK], log_probs[:, space])
            times_s = (
                segment.start - self._model.delay_s(segment.streams or "video") + np.arange(rows) / self.rate
            )
            faces = np.full(rows, -1 if segment.face is None else segment.face)
            yield Emissions(log_probs, times_s, faces, np.full(rows, -1))


def certain_rows(tokens: Sequence[int], width: int, others: float = -30.0) -> Floats:
    """Rows that each give one token a log-probability of 0, and the rest that of `others`."""
    log_probs = np.full((len(tokens), width), others, np.float32)
    log_probs[np.arange(len(tokens)), np.array(tokens, np.int64)] = 0
    return log_probs


def _silence(before: Emissions, after: Emissions) -> Emissions:
    silence_s = max(after.times_s[0] - before.times_s[-1], 0)
    count = min(int(silence_s * _SILENCE_ROWS_PER_S), _MAX_SILENCE_ROWS)
    log_probs = certain_rows([BLANK] * count, before.log_probs.shape[1])
    return Emissions(log_probs, *(np.full(count, column[-1]) for column in before[1:]))


def _join(parts: Sequence[Emissions]) -> Emissions:
    return Emissions._make(map(np.concatenate, zip(*parts, strict=True)))
