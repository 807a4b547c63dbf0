"""The two passes over a CTC trellis: its best path, and the share of all paths through a state."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from lipread.arrays import Floats, Integers
from lipread.text.tokens import BLANK

START = 0


@dataclass(frozen=True)
class Trellis:
    """The states that a path may go through, frame by frame.

    Each state is entered from itself or from its hub: a set of states that many others may share.

    Going through hubs makes two slots of n words cost 2n links a frame, not n squared.
    Paths leave from `START`, which is a blank.
    """

    columns: Integers  # [states]: which column of the emissions each one reads
    hub_of: Integers  # [states]
    members: Integers  # the states of each hub in turn
    bounds: Integers  # [hubs + 1]: where each hub's members begin
    finals: Integers  # the states in which a path may end
    tolls: Floats  # [states]: what it costs to enter each one

    @classmethod
    def chain(cls, tokens: Sequence[int]) -> "Trellis":
        """Exactly these tokens, with blanks round them. It has one hub a state."""
        columns = [BLANK, *(column for token in tokens for column in (token, BLANK))]
        hubs = [
            [state - 1, state - 2] if state > 1 and column != columns[state - 2] else [max(state - 1, 0)]
            for state, column in enumerate(columns)
        ]
        states = np.arange(len(columns))
        bounds = np.cumsum([0, *map(len, hubs)])
        return cls(
            np.array(columns),
            states,
            np.concatenate(hubs),
            bounds,
            states[-2:],
            np.zeros(len(states), np.float32),
        )

    def best_path(self, emissions: Floats) -> Integers | None:
        """The state of each frame, or None if no path fits in so few frames."""
        members, starts, hub_of = self.members, self.bounds[:-1], self.hub_of
        # Measuring each frame from its best token keeps the sums small enough for float32.
        scores = (emissions - emissions.max(axis=1, keepdims=True)).take(self.columns, axis=1)
        last = np.full(len(self.columns), -np.inf, np.float32)
        last[START] = 0
        for row in scores:
            row += np.maximum(np.maximum.reduceat(last.take(members), starts).take(hub_of) - self.tolls, last)
            last = row
        state = self.finals[last[self.finals].argmax()]
        if last[state] == -np.inf:
            return None
        # Finding each step again along the one best path is cheaper than recording them all.
        path = np.full(len(scores), state)
        for frame in range(len(scores) - 2, -1, -1):
            row, hub = scores[frame], hub_of[state]
            entries = members[self.bounds[hub] : self.bounds[hub + 1]]
            best = entries[row.take(entries).argmax()]
            if row[best] - self.tolls[state] > row[state]:
                state = best
            path[frame] = state
        return path

    def entry_shares(self, emissions: Floats, wanted: Integers) -> NDArray[np.float64]:
        """[frames, wanted]: the probability that a path enters each of these states at each frame."""
        weights = np.exp(emissions - emissions.max(axis=1, keepdims=True), dtype=np.float64)
        columns, members, starts, hub_of = self.columns, self.members, self.bounds[:-1], self.hub_of
        admitted = np.exp(-self.tolls, dtype=np.float64)
        entering, scales = np.empty((len(weights), len(wanted))), np.empty(len(weights))
        ahead = np.zeros(len(columns))
        ahead[START] = 1
        for frame, row in enumerate(weights):
            arriving = np.add.reduceat(ahead.take(members), starts).take(hub_of) * admitted
            entering[frame] = arriving.take(wanted)
            ahead = (ahead + arriving) * row.take(columns)
            scales[frame] = ahead.sum()
            ahead /= scales[frame]
        total = ahead[self.finals].sum()
        if total < 1e-200:
            return np.zeros_like(entering)
        behind = np.zeros(len(columns))
        behind[self.finals] = 1 / total
        weights /= scales[:, None]
        for frame in range(len(weights) - 1, -1, -1):
            # A state that no path has reached may have any future; the cap keeps it finite.
            behind = np.minimum(behind * weights[frame].take(columns), 1e250)
            entering[frame] *= behind.take(wanted)
            hubs = np.bincount(hub_of, behind * admitted)
            behind += np.bincount(members, hubs.take(self._hub_of_member), len(columns))
        return entering

    @cached_property
    def _hub_of_member(self) -> Integers:
        return np.repeat(np.arange(len(self.bounds) - 1), np.diff(self.bounds))
