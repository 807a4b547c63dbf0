"""Reading with no grammar: the likeliest token of each frame, or the tokens that another search chose."""

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise

import numpy as np

from lipread.arrays import Floats, Integers
from lipread.search.hypothesis import FLOOR, Reading, WordSpan
from lipread.search.trellis import Trellis
from lipread.text.tokens import BLANK, Tokenizer

SENTENCE_PAUSE = 1.0  # seconds

_Run = tuple[int, int, int]  # a token, its first frame, and the frame after its last


class FreeSearch:
    """Reads emissions with no grammar.

    A long pause ends a sentence. `choose` picks each sentence's tokens; the default is greedy.
    """

    def __init__(
        self,
        tokenizer: Tokenizer,
        frame_rate: float = 25,
        choose: Callable[[Floats], Sequence[int]] | None = None,
    ) -> None:
        self._tokenizer, self._choose = tokenizer, choose
        self._pause = SENTENCE_PAUSE * frame_rate

    def search(self, log_probs: Floats) -> Reading:
        path = log_probs.argmax(axis=1)
        if self._choose is not None:
            for start, stop in pairwise(self._cuts(path)):
                part = log_probs[start:stop]
                path[start:stop] = _aligned(part, self._choose(part))
        return self._reading(log_probs, path)

    def place(self, log_probs: Floats, tokens: Sequence[int]) -> Reading:
        """Time tokens that were chosen elsewhere, as by an attention decoder. Too many give no words."""
        path = _aligned(log_probs, tokens)
        return self._reading(log_probs, path)

    def _cuts(self, path: Integers) -> list[int]:
        """The ends of the clip, and the middle of each long pause."""
        spoken = np.flatnonzero(path != BLANK)
        middles = ((spoken[:-1] + spoken[1:]) // 2)[np.diff(spoken) > self._pause]
        return [0, *middles.tolist(), len(path)] if len(path) else []

    def _reading(self, log_probs: Floats, path: Integers) -> Reading:
        chosen = np.maximum(log_probs[np.arange(len(path)), path], FLOOR, dtype=np.float32)
        probabilities = np.exp(chosen)
        sentences: list[list[WordSpan]] = []
        for word in self._words(_runs(path)):
            held = [probabilities[start:stop] for _, start, stop in word]
            text = self._tokenizer.decode(token for token, _, _ in word)
            clarity, weakest = np.concatenate(held).mean(), min(each.max() for each in held)
            span = WordSpan(text, word[0][1], word[-1][2], float(clarity), float(weakest))
            if not sentences or span.start - sentences[-1][-1].stop >= self._pause:
                sentences.append([])
            sentences[-1].append(span)
        return Reading(sentences, chosen)

    def _words(self, runs: list[_Run]) -> Iterator[list[_Run]]:
        word: list[_Run] = []
        for run in runs:
            spelling = self._tokenizer.spellings[run[0]]
            if word and (spelling.startswith(" ") or run[1] - word[-1][2] >= self._pause):
                yield word
                word = []
            if spelling.strip():
                word.append(run)
        if word:
            yield word


def _aligned(log_probs: Floats, tokens: Sequence[int]) -> Integers:
    """The token of each frame on the best path that spells `tokens`; all blank if there is none."""
    trellis = Trellis.chain(tokens)
    path = trellis.best_path(np.maximum(log_probs, FLOOR, dtype=np.float32))
    return np.full(len(log_probs), BLANK) if path is None else trellis.columns[path]


def _runs(path: Integers) -> list[_Run]:
    edges = np.flatnonzero(np.diff(path, prepend=-1, append=-1)).tolist()
    return [(int(path[start]), start, stop) for start, stop in pairwise(edges) if path[start] != BLANK]
