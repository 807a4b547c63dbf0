"""Forced alignment of a long script: spot its pieces as the frames go by, then keep the best run in order.

Unlike one path through the whole script, this survives speech that the script lacks and lines that were
cut, of any length, and holds only a few numbers for each place that was spotted.
"""

import heapq
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lipread.arrays import Floats, Integers
from lipread.search.greedy import greedy_search
from lipread.search.spotting import Phrase

# A piece's neighbours on each side vouch for it, since a script is said in order.
_NEIGHBOURS = 3
# By how many tokens a reading may slip against the script, through its errors, and still count as in order.
_SLIP_TOKENS = 6


class Placement(NamedTuple):
    """One phrase at one time. `onset` and `offset` are the middles of its first and last words."""

    phrase: int
    onset: float
    offset: float
    worth: float


class ScriptIndex:
    """A script's pieces in order. Pieces that are spelt alike are one phrase, and are spotted once."""

    def __init__(self, pieces: Sequence[Phrase]) -> None:
        numbers: dict[Phrase, int] = {}
        self._phrase_of = np.array([numbers.setdefault(piece, len(numbers)) for piece in pieces])
        self.phrases = list(numbers)
        order = np.argsort(self._phrase_of, kind="stable")
        self._pieces_of = np.split(order, np.cumsum(np.bincount(self._phrase_of))[:-1])
        trigrams = [_trigrams([token for word in phrase for token in word]) for phrase in self.phrases]
        self._trigram_counts = np.array([len(each) for each in trigrams])
        self._trigrams = np.concatenate(trigrams)
        self._owners = np.repeat(np.arange(len(trigrams)), self._trigram_counts)

    def shortlist(self, log_probs: Floats, count: int) -> list[int]:
        """The phrases most worth spotting in these frames: their token trigrams are read in order."""
        if len(self.phrases) <= count:
            return list(range(len(self.phrases)))
        read = _trigrams(greedy_search(log_probs))
        order = np.argsort(read)
        firsts, stops = (read[order].searchsorted(self._trigrams, side) for side in ("left", "right"))
        # Each pair of equal trigrams, one written and one read, votes for the distance between them.
        written = np.repeat(np.arange(len(self._trigrams)), stops - firsts)
        heard = order[np.arange(len(written)) - np.repeat(np.cumsum(stops - firsts) - stops, stops - firsts)]
        distances = (written - heard + len(read)) // _SLIP_TOKENS
        ballots, votes = np.unique(self._owners[written] << 32 | distances, return_counts=True)
        np.maximum.at(shares := np.zeros(len(self.phrases)), ballots >> 32, votes)
        shares /= np.maximum(self._trigram_counts, 1)
        around = np.convolve(shares[self._phrase_of], np.ones(2 * _NEIGHBOURS + 1), "same") / (
            2 * _NEIGHBOURS + 1
        )
        np.maximum.at(support := np.zeros(len(self.phrases)), self._phrase_of, around)
        return [int(phrase) for phrase in np.argsort(-shares - 2 * support, kind="stable")[:count]]

    def occurrences(self, phrase: int) -> int:
        return len(self._pieces_of[phrase])

    def in_order(self, placements: Sequence[Placement]) -> dict[int, int]:
        """For each piece that is placed, its placement: those of most worth in the script's order."""
        # For each count of pieces, the best run that has ended and uses no later piece, and its last link.
        totals, tails = np.zeros(len(self._phrase_of) + 1), np.full(len(self._phrase_of) + 1, -1)
        links: dict[int, tuple[Integers, Integers]] = {}
        under_way: list[tuple[float, int, NDArray[np.float64]]] = []

        def settle(until: float) -> None:
            while under_way and under_way[0][0] < until:
                _, at, reached = heapq.heappop(under_way)
                pieces = links[at][0]
                offered = np.zeros(len(totals))
                offered[pieces + 1] = reached
                best = np.maximum.accumulate(offered)
                which = np.maximum.accumulate(np.where(offered == best, np.arange(len(best)), 0))
                better = best > totals
                totals[better], tails[better] = best[better], at * len(totals) + which[better] - 1

        for at in sorted(range(len(placements)), key=lambda at: placements[at].onset):
            phrase, onset, offset, worth = placements[at]
            settle(onset)
            pieces = self._pieces_of[phrase]
            pieces = pieces[totals[pieces] + worth > totals[pieces + 1]]
            if len(pieces):
                links[at] = pieces, tails[pieces]
                heapq.heappush(under_way, (offset, at, totals[pieces] + worth))
        settle(np.inf)
        return dict(self._follow(int(tails[-1]), links))

    def _follow(self, tail: int, links: dict[int, tuple[Integers, Integers]]) -> Iterator[tuple[int, int]]:
        while tail >= 0:
            at, piece = divmod(tail, len(self._phrase_of) + 1)
            yield piece, at
            pieces, earlier = links[at]
            tail = int(earlier[pieces.searchsorted(piece)])


def _trigrams(tokens: Sequence[int]) -> Integers:
    ids = np.array(tokens, np.int64)
    return (ids[:-2] << 40) + (ids[1:-1] << 20) + ids[2:]
