"""The likeliest reading that a grammar allows: an exact Viterbi search."""

import numpy as np

from lipread.arrays import Floats
from lipread.search.grammar import Grammar
from lipread.search.graph import START, Graph
from lipread.search.greedy import greedy_search
from lipread.search.reading import Reading, Sighting
from lipread.text.tokens import BLANK, Tokenizer

# No one frame may veto a reading, and an impossible token must not poison the sums.
FLOOR = -100.0


class GrammarSearch:
    """Reads any number of the grammar's sentences in a row."""

    def __init__(self, grammar: Grammar, tokenizer: Tokenizer) -> None:
        self.graph = Graph(grammar, tokenizer)
        self._tokenizer = tokenizer

    def search(self, log_probs: Floats) -> Reading:
        """There is no sentence if the model sees no word at all, or if none fits in so few frames."""
        emissions = self._emissions(log_probs)
        silence = Reading([], emissions[:, -1])
        if not self._tokenizer.decode(greedy_search(log_probs)):
            return silence
        path = self._best_path(emissions)
        if not path:
            return silence
        return Reading(self._sentences(path), emissions[np.arange(len(path)), self.graph.columns[path]])

    def _emissions(self, log_probs: Floats) -> Floats:
        """The log-probabilities, with a last column for a pause between words."""
        floored = np.maximum(log_probs, FLOOR, dtype=np.float32)
        space = self._tokenizer.space
        pause = floored[:, BLANK] if space is None else np.logaddexp(floored[:, BLANK], floored[:, space])
        return np.column_stack([floored, pause])

    def _best_path(self, emissions: Floats) -> list[int]:
        graph = self.graph
        members, starts, hub_of = graph.members, graph.bounds[:-1], graph.hub_of
        # Measuring each frame from its best token keeps the sums small enough for float32.
        scores = (emissions - emissions.max(axis=1, keepdims=True)).take(graph.columns, axis=1)
        last = np.full(len(graph.states), -np.inf, np.float32)
        last[START] = 0
        for row in scores:
            row += np.maximum(np.maximum.reduceat(last.take(members), starts).take(hub_of), last)
            last = row
        state = int(graph.finals[last[graph.finals].argmax()])
        if last[state] == -np.inf:
            return []
        # Finding each step again along the one best path is cheaper than recording them all.
        path = [state]
        for row in scores[-2::-1] if len(scores) > 1 else ():
            entries = graph.entries(state)
            best = int(entries[row.take(entries).argmax()])
            if row[best] > row[state]:
                state = best
            path.append(state)
        return path[::-1]

    def _sentences(self, path: list[int]) -> list[list[Sighting]]:
        sentences: list[list[Sighting]] = []
        previous = START
        for frame, index in enumerate(path):
            state, node = self.graph.states[index], self.graph.states[previous].node
            if state.word is not None and index != previous:
                if node == START or node not in state.sources:
                    sentences.append([])
                sentences[-1].append(Sighting(state.word, frame, frame + 1))
            elif not state.waits:
                seen = sentences[-1][-1]
                sentences[-1][-1] = Sighting(seen.word, seen.start, frame + 1)
            previous = index
        return sentences
