"""A grammar, spelt in a model's tokens, as the states of a CTC search."""

from collections import defaultdict
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

import numpy as np

from lipread.errors import LipreadError
from lipread.search.grammar import Grammar, Slot
from lipread.search.trellis import START, Trellis
from lipread.text.tokens import BLANK, Tokenizer

MAX_STATES = 200_000
MAX_LINKS = 4_000_000
PAUSE = -1  # the column of a frame between words, which may hold a blank or a space
GAP = -2  # the column of a frame that is passed over


@dataclass(frozen=True)
class State:
    """A token or a gap on the way to `node`, or a blank while waiting there."""

    column: int
    node: int
    sources: frozenset[int]  # the nodes that it can be entered from
    word: str | None = None  # set on the first token of a word
    held: bool = False  # it goes on with the token of the state before
    skips: float = 0  # for a gap in the place of a slot, the mean number of tokens in its choices

    @property
    def waits(self) -> bool:
        return self.column in (BLANK, PAUSE)

    @property
    def opens_sentence(self) -> bool:
        return START in self.sources and not self.waits


class _Place(NamedTuple):
    """The nodes at which a path may stand in a sentence, before the sentence has had its gap and after."""

    whole: frozenset[int]
    gapped: frozenset[int]

    def union(self, other: "_Place") -> "_Place":
        return _Place(self.whole | other.whole, self.gapped | other.gapped)


class Graph:
    """A grammar as search states.

    Words run between nodes. Node `START` holds only the state `START`: silence before any speech.

    A sentence may have one gap: in the place of a slot that offers a choice, or between two slots. With more,
    any speech would pass. A fixed wording has none, since without its "not" it would mean the opposite.
    """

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
        self._start = self._add_place(START, gap=True)
        self._final_nodes = frozenset[int]().union(*map(self._add_pattern, grammar.patterns)) - {START}
        self.trellis = self._link(sentence_cost)

    def _add_pattern(self, slots: tuple[Slot, ...]) -> frozenset[int]:
        here = self._start
        for slot in slots:
            end = self._add_place(gap=True)
            if len(slots) > 1 and len(slot.alternatives) > 1:
                tokens = fmean(len(self._tokenizer.encode(" ".join(each))) for each in slot.alternatives)
                self._add(State(GAP, min(end.gapped), here.whole, skips=tokens))
            shared: dict[tuple[_Place, str], _Place] = {}
            for phrase in slot.alternatives:
                place = here
                for word in phrase[:-1]:
                    if (place, word) not in shared:
                        shared[place, word] = self._add_place()
                        self._add_step(word, place, shared[place, word])
                    place = shared[place, word]
                self._add_step(phrase[-1], place, end)
            here = here.union(end) if slot.optional else end
            self._count_links(len(here.whole) + len(here.gapped))
        return here.whole | here.gapped

    def _add_place(self, whole: int | None = None, *, gap: bool = False) -> _Place:
        """`gap` lets a path pass over speech that the grammar has no room for there."""
        before, gapped = frozenset([self._add_node(PAUSE) if whole is None else whole]), self._add_node(PAUSE)
        if gap:
            self._add(State(GAP, gapped, before))
        return _Place(before, frozenset([gapped]))

    def _add_step(self, word: str, start: _Place, end: _Place) -> None:
        for sources, [node] in zip(start, end, strict=True):
            self._add_word(word, sources, node)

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
