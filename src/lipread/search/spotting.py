"""Keyword spotting: where given phrases fit CTC emissions, many phrases in one Viterbi pass.

Scores are log-likelihood ratios, in nats. A phrase is scored against a filler that stands for any other
speech, so its `gain` is positive where it explains the frames, and phrases of any length compare.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lipread.arrays import Floats, Integers
from lipread.text.tokens import BLANK

# The tokens of each word.
Phrase = tuple[tuple[int, ...], ...]


@dataclass(frozen=True)
class SpottingOptions:
    """The costs of keyword spotting, in nats."""

    # The most that one frame counts against a token, below its best one, so that no frame has a veto.
    max_cost: float = 12.0
    # What the filler pays for a frame of speech.
    filler_cost: float = 2.5
    # What a phrase pays for each frame that it waits, so that it does not reach across long pauses.
    wait_cost: float = 0.03
    # Every word fits a frame whose tokens are all about as likely. Where their mean cost is under this,
    # the shortfall is added to the word's.
    min_contrast: float = 3.5
    # The fewest frames that a token lasts.
    hold: int = 1


class Hit(NamedTuple):
    """One place where one phrase fits. The arrays have an item for each word."""

    phrase: int
    gain: float
    firsts: Integers
    lasts: Integers
    # How far below the best tokens a word's frames are, on average. Speech that follows it unexplained adds.
    costs: Floats


def spot(
    log_probs: Floats,
    phrases: Sequence[Phrase],
    options: SpottingOptions,
    min_word_gain: float,
    most: Sequence[int],
) -> list[Hit]:
    """Each phrase's `most` best places, among those where it gains more than this for each word."""
    costs = np.minimum(log_probs.max(axis=1, keepdims=True) - log_probs, options.max_cost, dtype=np.float32)
    gains = np.minimum(costs[:, [BLANK]], options.filler_cost) - costs
    gains[:, BLANK] -= options.wait_cost
    costs += np.maximum(options.min_contrast - costs.mean(axis=1, keepdims=True), 0)
    states = _States(phrases, options.hold)
    scores = states.viterbi(gains)
    ends = np.pad(scores[:, states.lasts], ((1, 1), (0, 0)), constant_values=-np.inf)
    peaks = (ends[1:-1] >= ends[:-2]) & (ends[1:-1] > ends[2:])
    frames, found = np.nonzero(
        peaks & (ends[1:-1] > min_word_gain * np.array([len(each) for each in phrases]))
    )
    hits: list[Hit] = []
    room = list(most)
    taken = np.zeros((len(phrases), len(scores)), bool)
    order = np.argsort(-ends[frames + 1, found], kind="stable")
    for phrase, last in zip(found[order].tolist(), frames[order].tolist(), strict=True):
        if room[phrase] and not taken[phrase, last]:
            hit = states.trace(scores, costs, phrase, last)
            # Two places may share the edges of their outer words.
            onset, offset = ((hit.firsts + hit.lasts) // 2)[[0, -1]]
            if not taken[phrase, onset : offset + 1].any():
                taken[phrase, hit.firsts[0] : last + 1], room[phrase] = True, room[phrase] - 1
                hits.append(hit)
    return hits


class _States:
    """Every phrase's tokens in one row, with a blank between each two. A path may start at any frame."""

    def __init__(self, phrases: Sequence[Phrase], hold: int) -> None:
        columns: list[int] = []
        words: list[int] = []
        skips, firsts = [], []
        for phrase in phrases:
            firsts.append(len(columns))
            for word, token in ((word, token) for word, tokens in enumerate(phrase) for token in tokens):
                if len(columns) > firsts[-1]:
                    # CTC needs the blank only between two of the same token.
                    skips += [len(columns) + 1] * (columns[-1] != token)
                    columns.append(BLANK)
                    words.append(words[-1])
                columns += [token] * hold
                words += [word] * hold
        self._columns, self._words, self._firsts = np.array(columns), np.array(words), np.array(firsts)
        self.lasts = np.array([*firsts[1:], len(columns)]) - 1
        self._skipping = np.full(len(columns), -np.inf, np.float32)
        self._skipping[skips] = 0

    def viterbi(self, gains: Floats) -> Floats:
        """[frames, states]: the best gain of a path that is in each state at each frame."""
        scores = gains.take(self._columns, axis=1)
        last = np.full(len(self._columns), -np.inf, np.float32)
        arriving = last.copy()
        for row in scores:
            arriving[1:] = last[:-1]
            np.maximum(arriving[2:], last[:-2] + self._skipping[2:], out=arriving[2:])
            arriving[self._firsts] = 0
            row += np.maximum(arriving, last)
            last = row
        return scores

    def trace(self, scores: Floats, costs: Floats, phrase: int, last: int) -> Hit:
        state, first = int(self.lasts[phrase]), int(self._firsts[phrase])
        path = [state]
        for frame in range(last - 1, -1, -1):
            score = scores[frame].item
            if state == first and score(state) <= 0:
                break
            reach = 0 if state == first else 2 if self._skipping.item(state) == 0 else 1
            state = max(range(state, state - reach - 1, -1), key=score)
            path.append(state)
        frames, states = np.arange(last + 1 - len(path), last + 1), path[::-1]
        columns, words = self._columns[states], self._words[states]
        spoken = columns != BLANK
        lengths = np.bincount(words[spoken])
        bounds = np.cumsum(lengths)
        word_costs = np.bincount(words, costs[frames, columns]) / lengths
        firsts, lasts = frames[spoken][bounds - lengths], frames[spoken][bounds - 1]
        return Hit(phrase, float(scores[last, path[0]]), firsts, lasts, word_costs.astype(np.float32))
