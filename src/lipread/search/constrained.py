"""The likeliest reading that a grammar allows: an exact Viterbi search."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from lipread.arrays import Floats, Integers
from lipread.search.grammar import Grammar
from lipread.search.graph import GAP, PAUSE, Graph
from lipread.search.hypothesis import FLOOR, Reading, WordSpan
from lipread.search.settings import GapCosts
from lipread.search.trellis import START, Trellis
from lipread.text.tokens import BLANK, Tokenizer


@dataclass
class _Found:
    word: str | None  # None for a gap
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
        self._trellis, self._skips = graph.trellis, np.array([state.skips for state in graph.states])
        self._openers: dict[str | None, list[int]] = defaultdict(list)
        for index, state in enumerate(graph.states):
            if state.word is not None:
                self._openers[state.word].append(index)

    def search(
        self, log_probs: Floats, *, partial: bool = False, insist: bool = False, gaps: GapCosts | None = None
    ) -> Reading:
        """The best reading. With `gaps`, a sentence may have one. With `partial`, the last may go on.

        There is no sentence if none fits in so few frames or, without `insist`, if silence fits them better.
        """
        emissions, trellis = self._emissions(log_probs, gaps), self._trellis_for(partial, insist, gaps)
        silent = not len(emissions) or (not insist and (emissions[:, PAUSE] == emissions.max(axis=1)).all())
        if silent or (path := trellis.best_path(emissions)) is None:
            return Reading([], emissions[:, PAUSE])
        columns, steps = trellis.columns[path], self._steps(path)
        chosen = emissions[np.arange(len(path)), np.where(columns == GAP, PAUSE, columns)]
        words = [each for each in steps if each.word is not None]
        # A word's rivals are other words. A gap fits nearly any frames, in so many ways that it would win.
        emissions[columns != GAP, GAP] = -np.inf
        spans = iter(self._spans(self._trellis_for(partial, True, gaps), emissions, columns, words))
        sentences: list[tuple[list[WordSpan], list[range]]] = []
        for step in steps:
            if step.opens_sentence:
                sentences.append(([], []))
            if step.word is not None:
                sentences[-1][0].append(next(spans))
            elif self._skips[path[step.frames[0]]]:
                sentences[-1][1].append(range(step.frames[0], step.frames[-1] + 1))
        # A last word that has not been said may yet be.
        ends_whole = path[-1] in self._trellis.finals and not self._skips[path[steps[-1].frames[0]]]
        unfinished = partial and bool(sentences and sentences[-1][0]) and not ends_whole
        kept = [each for each in sentences if each[0]]
        return Reading([each[0] for each in kept], chosen, [each[1] for each in kept], unfinished)

    def _trellis_for(self, partial: bool, insist: bool, gaps: GapCosts | None) -> Trellis:
        trellis = self._trellis
        finals, tolls = trellis.finals if insist else np.append(trellis.finals, START), trellis.tolls
        if partial:
            # An unfinished sentence may stop after any word, or inside one. It has not yet earned its cost.
            finals, tolls = np.arange(len(tolls)), np.zeros_like(tolls)
        if gaps:
            costs = np.where(self._skips, gaps.skip * self._skips, gaps.insertion) - gaps.frame
            tolls = tolls + (costs * (trellis.columns == GAP)).astype(np.float32)
        return replace(trellis, finals=finals, tolls=tolls)

    def _emissions(self, log_probs: Floats, gaps: GapCosts | None) -> Floats:
        """The log-probabilities, with two last columns: for a gap, and for a pause between words."""
        floored = np.maximum(log_probs, FLOOR, dtype=np.float32)
        pause = floored[:, BLANK]
        if self._space is not None:
            pause = np.logaddexp(pause, floored[:, self._space])
        gap = floored.max(axis=1) - gaps.frame if gaps else np.full_like(pause, -np.inf)
        return np.column_stack([floored, gap, pause])

    def _steps(self, path: Integers) -> list[_Found]:
        found: list[_Found] = []
        previous = START
        for frame, index in enumerate(path.tolist()):
            state, node = self._states[index], self._states[previous].node
            if (state.word is not None or state.column == GAP) and index != previous:
                found.append(_Found(state.word, node == START or node not in state.sources, []))
            if not state.waits:
                found[-1].frames.append(frame)
            previous = index
        return found

    def _spans(
        self, trellis: Trellis, emissions: Floats, columns: Integers, words: list[_Found]
    ) -> Iterator[WordSpan]:
        for place, posterior in enumerate(self._posteriors(trellis, emissions, words)):
            word, frames = words[place].word or "", words[place].frames
            beside = [each.frames[-1] for each in words[max(place - 1, 0) : place]]
            beside += [each.frames[0] for each in words[place + 1 : place + 2]]
            own = emissions[frames, columns[frames]]
            without = emissions[frames][:, [PAUSE, *columns[beside]]].max(axis=1)
            clarity, margin = float(np.exp(own).mean()), float((own - without).sum())
            yield WordSpan(word, frames[0], frames[-1] + 1, clarity, posterior, margin)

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
