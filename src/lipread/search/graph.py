"""A grammar, spelt in a model's tokens, as the states of a CTC search."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from lipread.errors import LipreadError
from lipread.search.grammar import Grammar, Slot
from lipread.search.trellis import START, Trellis
from lipread.text.tokens import BLANK, Tokenizer

MAX_STATES = 100_000
MAX_LINKS = 2_000_000
PAUSE = -1  # the column of a frame between words, which may hold a blank or a space


@dataclass(frozen=True)
class State:
    """A token on the way to `node`, or a blank while waiting there."""

    column: int
    node: int
    sources: frozenset[int]  # the nodes that it can be entered from
    word: str | None = None  # set on the first token of a word
    held: bool = False  # it goes on with the token of the state before

    @property
    def waits(self) -> bool:
        return self.column in (BLANK, PAUSE)

    @property
    def opens_sentence(self) -> bool:
        return START in self.sources and not self.waits


class Graph:
    """Words run between nodes. Node `START` holds only the state `START`: silence before any speech."""

    def __init__(
        self, grammar: Grammar, tokenizer: Tokenizer, hold: int = 1, sentence_cost: float = 0
    ) -> None:
        self._tokenizer, self._hold = tokenizer, hold
        self.states: list[State] = []
        self._links = 0
        self._at: dict[int, list[int]] = defaultdict(list)
        self._add_node(PAUSE)
        # A state that is never reached stands in a hub that would be empty.
        self._void = self._add_node(PAUSE)
        self._final_nodes = frozenset[int]().union(*map(self._add_pattern, grammar.patterns)) - {START}
        self.trellis = self._link(sentence_cost)

    def _add_pattern(self, slots: tuple[Slot, ...]) -> frozenset[int]:
        here = frozenset([START])
        for slot in slots:
            end = self._add_node(PAUSE)
            shared: dict[tuple[frozenset[int], str], int] = {}
            for phrase in slot.alternatives:
                sources = here
                for word in phrase[:-1]:
                    if (sources, word) not in shared:
                        shared[sources, word] = self._add_node(PAUSE)
                        self._add_word(word, sources, shared[sources, word])
                    sources = frozenset([shared[sources, word]])
                self._add_word(phrase[-1], sources, end)
            here = here | {end} if slot.optional else frozenset([end])
            self._count_links(len(here))
        return here

    def _add_word(self, word: str, sources: frozenset[int], end: int) -> None:
        steps = self._tokenizer.lattice(word)
        nodes = {start: self._add_node(BLANK) for start in sorted({step[0] for step in steps} - {0})}
        for start, stop, token in steps:
            origin = frozenset([nodes[start]]) if start else sources
            # The frames that a token must last are states in a row, with no blank between them.
            for frame in range(self._hold):
                node = len(self._at) if frame + 1 < self._hold else nodes.get(stop, end)
                self._add(State(token, node, origin, None if start or frame else word, held=frame > 0))
                origin = frozenset([node])

    def _add_node(self, column: int) -> int:
        node = len(self._at)
        self._add(State(column, node, frozenset([node])))
        return node

    def _add(self, state: State) -> None:
        if len(self.states) == MAX_STATES:
            raise LipreadError(f"the grammar is too large: it takes more than {MAX_STATES:,} search states")
        self._at[state.node].append(len(self.states))
        self.states.append(state)

    def _count_links(self, more: int) -> None:
        self._links += more
        if self._links > MAX_LINKS:
            raise LipreadError(f"the grammar is too large: it takes more than {MAX_LINKS:,} links")

    def _link(self, sentence_cost: float) -> Trellis:
        arrivals: dict[tuple[frozenset[int], bool], tuple[list[int], set[int]]] = {}
        hubs: dict[tuple[frozenset[int], bool, int | None], int] = {}
        members: list[int] = []
        bounds, hub_of = [0], []
        for state in self.states:
            # A sentence may begin wherever another has ended.
            opens = state.opens_sentence
            if (state.sources, opens) not in arrivals:
                nodes = state.sources | self._final_nodes if opens else state.sources
                found = [other for node in sorted(nodes) for other in self._at[node]]
                arrivals[state.sources, opens] = found, {self.states[other].column for other in found}
            found, columns = arrivals[state.sources, opens]
            # No state follows one of its own token: CTC needs a blank between them.
            barred = state.column if state.column in columns and not state.held else None
            if (key := (state.sources, opens, barred)) not in hubs:
                self._count_links(len(found))
                hubs[key] = len(hubs)
                members += [other for other in found if self.states[other].column != barred] or [self._void]
                bounds.append(len(members))
            hub_of.append(hubs[key])
        finals = [state for node in sorted(self._final_nodes) for state in self._at[node]]
        return Trellis(
            columns=np.array([state.column for state in self.states]),
            hub_of=np.array(hub_of),
            members=np.array(members),
            bounds=np.array(bounds),
            finals=np.array(finals),
            tolls=np.array([sentence_cost * state.opens_sentence for state in self.states], np.float32),
        )
