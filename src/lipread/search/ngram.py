"""An n-gram model as a distribution over a reader's next token, whether it counts tokens or words."""

import math
from bisect import bisect_left
from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lipread.arrays import Floats, Integers
from lipread.errors import LipreadError
from lipread.files import StrPath
from lipread.search.arpa import Arpa, Context
from lipread.search.language_model import Prediction
from lipread.text.tokens import WORD_MARK, Tokenizer

_SPACE_NAMES = {"<space>", "<sp>", "|", "_", WORD_MARK}
# Words outside the vocabulary share at least this probability, and pay this much for each letter.
_UNKNOWN = 1e-7
_LOG_LETTER = math.log(1 / 10)
_CACHED_NUMBERS = 1 << 23


class _State(NamedTuple):
    context: Context
    begun: str = ""  # the letters of an unfinished word


class _Stems(NamedTuple):
    """For each of some beginnings of words, the stretch of the sorted vocabulary that starts so."""

    low: Integers
    high: Integers
    letters: Integers


class NgramModel:
    """Scores a model's tokens by an ARPA file.

    A model of words scores a partly spelt word by the probability of all the words that begin so.

    The search thus feels the model at every token, and the scores of a whole word's tokens add up
    to that word's.
    """

    def __init__(self, arpa: Arpa, tokenizer: Tokenizer) -> None:
        self._arpa = arpa
        names = [name.lower() for name in arpa.vocabulary]
        if _counts_tokens(names, tokenizer):
            # Each token then stands as a whole word.
            names = [
                WORD_MARK if name in _SPACE_NAMES and tokenizer.space is not None else name for name in names
            ]
            marked = [
                text if tokenizer.kind == "words" else text.replace(" ", WORD_MARK)
                for text in tokenizer.spellings
            ]
            self._spellings = [f" {text.strip()} " if text else "" for text in marked]
        else:
            self._spellings = list(tokenizer.spellings)
        self._ids = {name: index for index, name in reversed(list(enumerate(names)))}
        # The closing space tells a whole word from the beginning of a longer one.
        entries = sorted((f"{name} ", index) for index, name in enumerate(names))
        self._words, self._order = [word for word, _ in entries], np.array([index for _, index in entries])
        self._opens = np.array([text.startswith(" ") for text in self._spellings])
        self._mute = np.array([not text for text in self._spellings])
        self._inner = [text for text in self._spellings if not text.startswith(" ")]
        self._first_stems = self._stems([text[1:] for text in self._spellings if text.startswith(" ")])
        self._totals = _cached(self._running_totals, len(names))
        self._next_stems = _cached(self._inner_stems, 3 * len(tokenizer))
        self._predict = _cached(self._prediction, len(tokenizer))

    @classmethod
    def read(cls, path: StrPath, tokenizer: Tokenizer) -> "NgramModel":
        arpa = Arpa.read(path)
        letters = set("".join(tokenizer.spellings))
        known = {token.lower() for token in tokenizer.tokens} if tokenizer.kind == "words" else None
        words = (word.lower() for word in arpa.vocabulary if not word.startswith("<"))
        if not any(word in known if known else letters.issuperset(word.lstrip(WORD_MARK)) for word in words):
            raise LipreadError(f"{path}: the model's tokens can spell none of its words")
        return cls(arpa, tokenizer)

    def start(self) -> Prediction:
        opening = (self._ids["<s>"],) if "<s>" in self._ids else ()
        return self._batch([_State(self._arpa.shorten(opening))])

    def advance(self, states: NDArray[Any], tokens: Integers) -> Prediction:
        spellings = (self._spellings[token] for token in tokens.tolist())
        return self._batch(
            [self._after(state, text) for state, text in zip(states[:, 0], spellings, strict=True)]
        )

    def _batch(self, states: list[_State]) -> Prediction:
        rows, endings = zip(*map(self._predict, states), strict=True)
        return Prediction(np.fromiter(states, object)[:, None], np.array(rows), np.array(endings, np.float32))

    def _after(self, state: _State, spelling: str) -> _State:
        *finished, begun = (state.begun + spelling).split(" ")
        context = state.context
        for word in filter(None, finished):
            index = self._ids.get(word, self._ids.get("<unk>"))
            context = () if index is None else self._arpa.shorten((*context, index))
        return _State(context, begun)

    def _prediction(self, state: _State) -> tuple[Floats, float]:
        so_far, whole, *inner = self._log_mass(state.context, self._next_stems(state.begun))
        closing = whole - so_far if state.begun else 0.0
        following = self._after(state, " ").context
        row = np.empty(len(self._spellings), np.float32)
        row[~self._opens] = np.subtract(inner, so_far)
        row[self._opens] = closing + self._log_mass(following, self._first_stems)
        row[self._mute] = math.log(_UNKNOWN)
        ending = self._log_mass(following, self._stems(["</s> "]))[0] if "</s>" in self._ids else 0.0
        return row, closing + ending

    def _inner_stems(self, begun: str) -> _Stems:
        return self._stems([begun + text for text in ("", " ", *self._inner)])

    def _stems(self, beginnings: list[str]) -> _Stems:
        spans = [
            (bisect_left(self._words, text), bisect_left(self._words, f"{text}\U0010ffff"), len(text))
            for text in beginnings
        ]
        return _Stems(*np.array(spans, np.int64).reshape(-1, 3).T)

    def _log_mass(self, context: Context, stems: _Stems) -> NDArray[np.float64]:
        totals, unknown = self._totals(context)
        with np.errstate(divide="ignore"):
            known = np.log(totals[stems.high] - totals[stems.low])
        mass = np.logaddexp(known, unknown + stems.letters * _LOG_LETTER)
        return np.where(stems.letters > 0, mass, 0.0)

    def _running_totals(self, context: Context) -> tuple[NDArray[np.float64], float]:
        """Over the sorted vocabulary, and the log-probability of a word outside it."""
        probabilities = self._arpa.probabilities(context)
        if "<s>" in self._ids:
            probabilities[self._ids["<s>"]] = 0
        unknown = probabilities[self._ids["<unk>"]] if "<unk>" in self._ids else 0
        return np.concatenate([[0], probabilities[self._order].cumsum()]), math.log(max(unknown, _UNKNOWN))


def _counts_tokens(names: list[str], tokenizer: Tokenizer) -> bool:
    if tokenizer.kind == "characters":
        return all(len(name) == 1 or name.startswith("<") for name in names)
    return tokenizer.kind == "words" or any(name.startswith(WORD_MARK) for name in names)


def _cached(function: Callable[[Any], Any], numbers_each: int) -> Callable[[Any], Any]:
    return lru_cache(min(50_000, max(8, _CACHED_NUMBERS // numbers_each)))(function)
