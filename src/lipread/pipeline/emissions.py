"""A file's timed emissions, in blocks of bounded size: what `align`, `find` and `rank` search."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lipread.arrays import Floats, Integers
from lipread.pipeline.frame_outputs import Read, read_frames
from lipread.recognisers.protocol import CtcModel, Recogniser
from lipread.search.hypothesis import WordSpan
from lipread.search.spotting import Hit
from lipread.search.timing import timed_words
from lipread.text.script import spoken_form
from lipread.text.segments import Word
from lipread.text.tokens import BLANK, Tokenizer

# Emissions that are made from a transcript have a row for each letter, and room for letters that it missed.
_SPARE_ROWS_BETWEEN_WORDS = 4
_IMPOSSIBLE_LOG_PROB = -30.0
# A silence between two utterances becomes blank rows at this rate, up to a limit.
_SILENCE_ROWS_PER_S = 25
_MAX_SILENCE_ROWS = 100
# A face's last block is searched once it has been silent for this long, so that few are held.
_MAX_HELD_S = 60.0


class Emissions(NamedTuple):
    log_probs: Floats  # [rows, tokens]
    times_s: NDArray[np.float64]  # [rows]
    faces: Integers  # [rows], with -1 for no face


class EmissionSource(ABC):
    tokenizer: Tokenizer
    # The fewest rows that a token lasts, and the rate to which their times are exact.
    hold: int
    _rate: int

    def __init__(self, recogniser: Recogniser, read: Read, *, by_face: bool) -> None:
        """With `by_face`, faces may speak at once, so each has its own blocks."""
        self.name = recogniser.spec.name
        self._read, self._by_face = read, by_face

    @abstractmethod
    def _pieces(self) -> Iterator[tuple[int | None, Floats, NDArray[np.float64]]]:
        """The face, the rows and their times, for each utterance in order."""

    def blocks(self, length: int, overlap: int) -> Iterator[Emissions]:
        """The utterances, joined and cut again into blocks of `length` rows that share `overlap` rows."""
        held: dict[int | None, list[Emissions]] = {}
        for face, log_probs, times_s in self._pieces():
            piece = Emissions(log_probs, times_s, np.full(len(times_s), -1 if face is None else face))
            parts = held.setdefault(face if self._by_face else None, [])
            parts += [_silence(parts[-1], piece), piece] if parts else [piece]
            while sum(len(part.faces) for part in parts) > length:
                joined = _join(parts)
                yield Emissions._make(array[:length] for array in joined)
                parts[:] = [Emissions._make(array[length - overlap :] for array in joined)]
            for gone in [
                key for key, rest in held.items() if rest[-1].times_s[-1] < times_s[0] - _MAX_HELD_S
            ]:
                yield _join(held.pop(gone))
        yield from map(_join, held.values())

    def timed_words(self, block: Emissions, hit: Hit) -> tuple[Word, ...]:
        """Without their text."""
        firsts, lasts = (
            np.rint(block.times_s[rows] * self._rate).tolist() for rows in (hit.firsts, hit.lasts)
        )
        spans = [
            WordSpan("", int(first), int(last) + 1, probability, probability)
            for first, last, probability in zip(firsts, lasts, np.exp(-hit.costs).tolist(), strict=True)
        ]
        return tuple(timed_words(spans, self._rate, round(block.times_s[-1] * self._rate) + 1))


def open_emissions(
    recogniser: Recogniser, read: Read, language: str, text: str, *, by_face: bool
) -> EmissionSource:
    """`text` is all that will be searched for, in its spoken form."""
    if isinstance(recogniser, CtcModel):
        return _ModelEmissions(recogniser, read, by_face=by_face)
    return _TranscriptEmissions(recogniser, read, language, text, by_face=by_face)


class _ModelEmissions(EmissionSource):
    def __init__(self, model: CtcModel, read: Read, *, by_face: bool) -> None:
        super().__init__(model, read, by_face=by_face)
        self.tokenizer, self.hold, self._rate = model.tokenizer, model.token_hold, model.spec.frame_rate
        self._model = model

    def _pieces(self) -> Iterator[tuple[int | None, Floats, NDArray[np.float64]]]:
        for segment in read_frames(self._read, self._model.spec, self._model.emissions, skip_silence=True):
            log_probs, space = segment.rows.copy(), self.tokenizer.space
            if space is not None:  # words are searched for without the spaces between them
                log_probs[:, BLANK] = np.logaddexp(log_probs[:, BLANK], log_probs[:, space])
            start_s = segment.start - self._model.delay_s(segment.streams or "video")
            yield segment.face, log_probs, start_s + np.arange(len(log_probs)) / self._rate


class _TranscriptEmissions(EmissionSource):
    """For a recogniser that has no emissions: its words as if it had spelt them out, a letter at a time."""

    def __init__(
        self, recogniser: Recogniser, read: Read, language: str, text: str, *, by_face: bool
    ) -> None:
        super().__init__(recogniser, read, by_face=by_face)
        self.tokenizer, self.hold, self._rate = Tokenizer.from_texts("characters", [text]), 1, 1000
        self._language = language

    def _pieces(self) -> Iterator[tuple[int | None, Floats, NDArray[np.float64]]]:
        ids, other = {letter: at for at, letter in enumerate(self.tokenizer.spellings)}, len(self.tokenizer)
        for segment in self._read(None):
            if segment.candidates and not segment.sure:
                continue  # a guess among a few fixed answers would match by chance
            columns: list[int] = []
            times_s: list[float] = []
            for word in segment.words or [Word(segment.text, segment.start, segment.end)]:
                letters = spoken_form(word.word, self._language).replace(" ", "")
                rows = [column for letter in letters for column in (ids.get(letter, other), BLANK)][:-1]
                columns += rows + [BLANK] * _SPARE_ROWS_BETWEEN_WORDS
                inside = (
                    np.linspace(word.start, word.end, len(rows))
                    if len(rows) > 1
                    else [(word.start + word.end) / 2] * len(rows)
                )
                times_s += [*inside, *[word.end] * _SPARE_ROWS_BETWEEN_WORDS]
            yield segment.face, _certain(columns, other + 1), np.array(times_s)


def _silence(before: Emissions, after: Emissions) -> Emissions:
    silence_s = max(after.times_s[0] - before.times_s[-1], 0)
    count = min(int(silence_s * _SILENCE_ROWS_PER_S), _MAX_SILENCE_ROWS)
    log_probs = _certain([BLANK] * count, before.log_probs.shape[1])
    return Emissions(log_probs, np.full(count, before.times_s[-1]), np.full(count, before.faces[-1]))


def _certain(tokens: Sequence[int], width: int) -> Floats:
    log_probs = np.full((len(tokens), width), _IMPOSSIBLE_LOG_PROB, np.float32)
    log_probs[np.arange(len(tokens)), np.array(tokens, np.int64)] = 0
    return log_probs


def _join(parts: Sequence[Emissions]) -> Emissions:
    return Emissions._make(map(np.concatenate, zip(*parts, strict=True)))
