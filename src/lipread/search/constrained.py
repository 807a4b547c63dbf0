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
        self.grammar = grammar
        self._states, self._space = graph.states, tokenizer.space
        self._whole = graph.trellis
        self._whole_or_none = replace(graph.trellis, finals=np.append(graph.trellis.finals, START))
        # An unfinished sentence may stop after any word, or inside one. It has not yet earned its cost.
        everywhere = np.arange(len(graph.states))
        self._unfinished = replace(graph.trellis, finals=everywhere, tolls=np.zeros_like(graph.trellis.tolls))
        self._openers: dict[str, list[int]] = defaultdict(list)
        for index, state in enumerate(graph.states):
            if state.word is not None:
                self._openers[state.word].append(index)

    def search(self, log_probs: Floats, *, partial: bool = False, insist: bool = False) -> Reading:
        """With `partial`, the last sentence may be unfinished.

        There is no sentence if none fits in so few frames or, without `insist`, if silence fits them better.
        """
        emissions = self._emissions(log_probs)
        trellis = self._unfinished if partial else self._whole
        silent = not len(emissions) or (not insist and (emissions[:, PAUSE] == emissions.max(axis=1)).all())
        path = (
            None if silent else (trellis if partial or insist else self._whole_or_none).best_path(emissions)
        )
        if path is None:
            return Reading([], emissions[:, PAUSE])
        columns = trellis.columns[path]
        chosen, found = emissions[np.arange(len(path)), columns], self._words(path)
        sentences: list[list[WordSpan]] = []
        for place, posterior in enumerate(self._posteriors(trellis, emissions, found)):
            word, frames = found[place].word, found[place].frames
            if found[place].opens_sentence:
                sentences.append([])
            beside = [each.frames[-1] for each in found[max(place - 1, 0) : place]]
            beside += [each.frames[0] for each in found[place + 1 : place + 2]]
            without = emissions[frames][:, [PAUSE, *columns[beside]]].max(axis=1)
            clarity, margin = float(np.exp(chosen[frames]).mean()), float((chosen[frames] - without).sum())
            sentences[-1].append(WordSpan(word, frames[0], frames[-1] + 1, clarity, posterior, margin))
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
        wanted = np.array(sorted({state for each in found for state in self._openers[each.word]}))
        shares = trellis.entry_shares(emissions, wanted)
        starts = [-1, *(each.frames[0] for each in found), len(emissions)]
        return [
            min(1.0, float(shares[before + 1 : after, wanted.searchsorted(self._openers[each.word])].sum()))
            for each, before, after in zip(found, starts, starts[2:], strict=False)
        ]
