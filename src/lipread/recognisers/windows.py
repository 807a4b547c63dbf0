"""A network's output for a stretch of any length, worked out as its frames arrive."""

import numpy as np

from lipread.activity.frames import widen
from lipread.arrays import Floats
from lipread.recognisers.protocol import Inputs
from lipread.runtime.network import Network


class OverlappingWindows:
    """Runs any network again over its latest frames.

    A row that had its whole context is kept and never worked out again, so the two sides of a cut
    agree on where a word ends.
    """

    def __init__(self, network: Network, context: int) -> None:
        self._network, self._context = network, context
        self._first = self._settled = self._seen = 0
        self._rows: Floats = np.zeros((0, 0), np.float32)

    def log_probs(self, frames: range, available: range, inputs: Inputs) -> Floats:
        self._rows, self._first = self._rows[frames.start - self._first :], frames.start
        self._settled = max(self._settled, frames.start)
        fresh = range(self._settled, frames.stop)
        window = widen(fresh, self._context, available)
        if fresh and (window.stop > self._seen or len(self._rows) < len(frames)):
            rows = self._network.run(*inputs(window)).log_probs[fresh.start - window.start :]
            self._rows = _join(self._rows[: fresh.start - frames.start], rows)
            self._settled, self._seen = max(fresh.start, window.stop - self._context), window.stop
        return self._rows[: len(frames)]


class CachedState:
    """Steps a causal network through each frame once."""

    def __init__(self, network: Network, context: int) -> None:
        self._network, self._context = network, context
        self._state = network.start()
        self._next = 0
        self._rows: Floats = np.zeros((0, 0), np.float32)

    def log_probs(self, frames: range, available: range, inputs: Inputs) -> Floats:
        if (start := widen(frames, self._context, available).start) > self._next:
            self._state, self._next, self._rows = self._network.start(), start, self._rows[:0]
        if fresh := range(self._next, frames.stop):
            self._rows = _join(self._rows, self._network.step(*inputs(fresh), self._state).log_probs)
            self._next = fresh.stop
        self._rows = self._rows[len(self._rows) - (self._next - frames.start) :]
        return self._rows[: len(frames)]


def _join(earlier: Floats, later: Floats) -> Floats:
    return np.concatenate([earlier, later]) if len(earlier) else later
