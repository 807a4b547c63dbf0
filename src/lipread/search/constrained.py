"""The likeliest reading that a grammar allows: an exact Viterbi search."""

from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np

from lipread.arrays import Floats, Integers
from lipread.search.grammar import Grammar
from lipread.search.graph import PAUSE, Graph
from lipread.search.hypothesis import FLOOR, Reading, WordSpan
from lipread.search.trellis import START, Trellis
from lipread.text.tokens import BLANK, Tokenizer


@dataclass
class _Found:
    word: str
    opens_sentence: bool
    frames: list[int]


class GrammarSearch:
    """Reads any number of the grammar's sentences in a row. Each token lasts `hold` frames or more."""

    def __init__(
        self, grammar: Grammar, tokenizer: Tokenizer, hold: int = 1, sentence_cost: float = 0
    ) -> None:
        graph = Graph(grammar, tokenizer, hold, sentence_cost)
        self._states, self._space = graph.states, tokenizer.space
        self._whole = graph.trellis
        # An unfinished sentence may stop after any word, or inside one. It has not yet earned its cost.
        everywhere = np.arange(len(graph.states))
        self._unfinished = replace(graph.trellis, finals=everywhere, tolls=np.zeros_like(graph.trellis.tolls))
        self._openers: dict[str, list[int]] = defaultdict(list)
        for index, state in enumerate(graph.states):
            if state.word is not None:
                self._openers[state.word].append(index)

    def search(self, log_probs: Floats, *, partial: bool = False, insist: bool = False) -> Reading:
        """With `partial`, the last sentence may be unfinished.

        There is no sentence if none fits in so few frames or, without `insist`, if the model sees no speech.
        """
        emissions = self._emissions(log_probs)
        trellis = self._unfinished if partial else self._whole
        silent = not len(emissions) or (not insist and (emissions[:, PAUSE] == emissions.max(axis=1)).all())
        path = None if silent else trellis.best_path(emissions)
        if path is None:
            return Reading([], emissions[:, PAUSE])
        chosen = emissions[np.arange(len(path)), trellis.columns[path]]
        found = self._words(path)
        sentences: list[list[WordSpan]] = []
        for each, posterior in zip(found, self._posteriors(trellis, emissions, found), strict=True):
            if each.opens_sentence:
                sentences.append([])
            clarity = float(np.exp(chosen[each.frames]).mean())
            sentences[-1].append(WordSpan(each.word, each.frames[0], each.frames[-1] + 1, clarity, posterior))
        return Reading(sentences, chosen)

    def _emissions(self, log_probs: Floats) -> Floats:
        """The log-probabilities, with a last column for a pause between words."""
        floored = np.maximum(log_probs, FLOOR, dtype=np.float32)
        pause = floored[:, BLANK]
        if self._space is not None:
            pause = np.logaddexp(pause, floored[:, self._space])
        return np.column_stack([floored, pause])

    def _words(self, path: Integers) -> list[_Found]:
        found: list[_Found] = []
        previous = START
        for frame, index in enumerate(path.tolist()):
            state, node = self._states[index], self._states[previous].node
            if state.word is not None and index != previous:
                found.append(_Found(state.word, node == START or node not in state.sources, []))
            if not state.waits:
                found[-1].frames.append(frame)
            previous = index
        return found

    def _posteriors(self, trellis: Trellis, emissions: Floats, found: list[_Found]) -> list[float]:
        """For each word, the share of all readings that begin it between the starts of its neighbours."""
        if not found:
            return []
        wanted = np.unique([state for each in found for state in self._openers[each.word]])
        shares = trellis.entry_shares(emissions, wanted)
        starts = [-1, *(each.frames[0] for each in found), len(emissions)]
        return [
            min(1.0, float(shares[before + 1 : after, wanted.searchsorted(self._openers[each.word])].sum()))
            for each, before, after in zip(found, starts, starts[2:], strict=False)
        ]
