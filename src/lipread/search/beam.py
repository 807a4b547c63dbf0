"""CTC prefix beam search (Hannun et al., 2014), with a fused language model that is called in batches.

Tokens are tried from the likeliest down, and a prefix that one cannot extend is not offered the rest.
So few extensions are ever scored that plain Python is quicker here than arrays are.
"""

from dataclasses import dataclass
from itertools import pairwise
from math import inf, log
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lipread.arrays import Floats
from lipread.search.language_model import LanguageModel, Prediction
from lipread.search.settings import SearchSettings
from lipread.text.tokens import BLANK

# Probabilities are not kept as logarithms, so they are scaled up whenever the best falls below this.
_RESCALE_BELOW = 1e-50
_RANK = itemgetter(0)


@dataclass(frozen=True)
class Hypothesis:
    """A sequence of tokens that the search found, with its score."""

    tokens: list[int]
    score: float
    ctc: float  # the unweighted log-probabilities that the score is made from
    lm: float


class _Forecast(NamedTuple):
    state: Any
    log_probs: "memoryview[float]"
    ending: float


@dataclass(slots=True)
class _Prefix:
    """Its tokens are the code points of a string, which is quick to extend and to look up."""

    key: str
    parent: str | None
    token: int
    lm: float
    # Its rank is (ctc + bonus) / divisor.
    bonus: float
    divisor: float
    # Most prefixes leave the beam before they could be extended, so each holds its parent's forecast,
    # and is stale, until its own is needed.
    forecast: _Forecast | None
    stale: bool


# A rank; the probability of all the prefix's paths, of those that end in a blank, and of the others.
_Entry = tuple[float, float, float, float, _Prefix]


def beam_search(
    log_probs: Floats, settings: SearchSettings, lm: LanguageModel | None = None, results: int = 1
) -> list[Hypothesis]:
    """The best few readings of [frames, tokens], best first."""
    probabilities, log_scale = _steps(log_probs, settings.token_threshold)
    steps, tokens = probabilities[:, 1:].nonzero()
    tokens += 1
    likeliest = tokens[np.lexsort((-probabilities[steps, tokens], steps))].tolist()
    bounds = steps.searchsorted(np.arange(len(probabilities) + 1)).tolist()
    beam = _Beam(settings, lm, len(probabilities))
    only_the_best = results == 1 and lm is None and not settings.length_exponent
    for frame, scale, (start, stop) in zip(probabilities, log_scale, pairwise(bounds), strict=True):
        beam.step(frame.data, scale, likeliest[start:stop])
        if only_the_best and (stop - start) + bool(frame[BLANK]) == 1:
            # Every path passes through this one token, so the frames to come treat all prefixes alike.
            del beam.entries[1:]
    return beam.finish(results)


def _steps(log_probs: Floats, threshold: float) -> tuple[NDArray[np.float64], list[float]]:
    """Each step's probabilities, as shares of its likeliest token's, and the logarithm of that one.

    Tokens under the threshold get 0. A run of frames that leaves only one and the same token is one step.
    """
    best, tops = log_probs.argmax(axis=1), log_probs.max(axis=1, keepdims=True).astype(np.float64)
    live = np.exp(log_probs) > threshold
    live[np.arange(len(best)), best] = True
    alone = live.sum(axis=1) == 1
    repeats = np.zeros(len(best), bool)
    repeats[1:] = alone[1:] & alone[:-1] & (best[1:] == best[:-1])
    starts = np.flatnonzero(~repeats)
    shares = np.exp(log_probs[starts] - tops[starts], order="C") * live[starts]
    return shares, np.add.reduceat(tops[:, 0], starts).tolist()


class _Beam:
    def __init__(self, settings: SearchSettings, lm: LanguageModel | None, steps: int) -> None:
        self.lm, self.size, self.margin = lm, settings.beam_size, settings.margin
        self.lm_weight, self.token_bonus = settings.lm_weight, settings.token_bonus
        self.divisors = (np.arange(1, steps + 2) ** settings.length_exponent).tolist()
        self.frame_scale = self.log_scale = 0.0
        start = None if lm is None else lm.start()
        self.knows_endings = start is not None and start.endings is not None
        first = None if start is None else _forecasts(start)[0]
        self.entries: list[_Entry] = [(0.0, 1.0, 1.0, 0.0, _Prefix("", None, BLANK, 0, 0, 1, first, False))]

    def step(self, frame: "memoryview[Any]", log_scale: float, tokens: list[int]) -> None:
        """Take in one frame, in which only `tokens`, likeliest first, may extend a prefix."""
        self.frame_scale, self.log_scale = log_scale, self.log_scale + log_scale
        entries, blank, scale = self.entries, frame[BLANK], self.log_scale
        by_key = {entry[4].key: entry for entry in entries} if tokens else {}
        ranked: list[_Entry] = []
        for _, total, _, in_token, prefix in entries:
            probability = frame[prefix.token]
            if probability and prefix.parent in by_key:
                parent = by_key[prefix.parent]
                in_token += parent[2] if parent[4].token == prefix.token else parent[1]
            in_blank, in_token = total * blank, in_token * probability
            if total := in_blank + in_token:
                rank = (log(total) + scale + prefix.bonus) / prefix.divisor
                ranked.append((rank, total, in_blank, in_token, prefix))
        bar = self._prune(ranked)
        if tokens and self.lm is None:
            self._extend(entries, frame, tokens, by_key, ranked, bar)
        elif tokens:
            # Extensions that cost no call raise the bar for those that would.
            bar = self._extend([e for e in entries if not e[4].stale], frame, tokens, by_key, ranked, bar)
            due = self._hopeful([e for e in entries if e[4].stale], frame[tokens[0]], bar)
            self._refresh([entry[4] for entry in due])
            self._extend(due, frame, tokens, by_key, ranked, bar)
        self.entries = ranked
        if ranked[0][1] < _RESCALE_BELOW:
            self._rescale()

    def finish(self, results: int) -> list[Hypothesis]:
        if self.knows_endings:
            self._refresh([entry[4] for entry in self.entries if entry[4].stale])
        found = []
        for rank, total, _, _, prefix in self.entries:
            ending = prefix.forecast.ending if prefix.forecast else 0.0
            score = rank + self.lm_weight * ending / prefix.divisor
            found.append((score, prefix.key, log(total) + self.log_scale, prefix.lm + ending))
        return [
            Hypothesis(list(map(ord, key)), score, ctc, lm)
            for score, key, ctc, lm in sorted(found, key=_RANK, reverse=True)[:results]
        ]

    def _extend(
        self,
        parents: list[_Entry],
        frame: "memoryview[Any]",
        tokens: list[int],
        present: dict[str, _Entry],
        ranked: list[_Entry],
        bar: float,
    ) -> float:
        """Add to `ranked` the new prefixes that pass the bar, and give the bar that they leave."""
        for token in tokens:
            probability, letter, count = frame[token], chr(token), len(ranked)
            parents = self._hopeful(parents, probability, bar)
            if not parents:
                break
            for _, total, in_blank, _, parent in parents:
                total = (in_blank if parent.token == token else total) * probability
                if not total or (key := parent.key + letter) in present:
                    continue
                forecast, divisor = parent.forecast, self.divisors[len(parent.key)]
                lm = forecast.log_probs[token] if forecast else 0.0
                bonus = parent.bonus + self.lm_weight * lm + self.token_bonus
                if (rank := (log(total) + self.log_scale + bonus) / divisor) >= bar:
                    child = _Prefix(key, parent.key, token, parent.lm + lm, bonus, divisor, forecast, True)
                    ranked.append((rank, total, 0.0, total, child))
            if len(ranked) > count:
                bar = self._prune(ranked)
        return bar

    def _hopeful(self, parents: list[_Entry], probability: float, bar: float) -> list[_Entry]:
        """Those whose extension by so likely a token may pass the bar. A language model only lowers it."""
        gain, divisors = log(probability) + self.frame_scale + self.token_bonus, self.divisors
        return [e for e in parents if e[0] * e[4].divisor + gain >= bar * divisors[len(e[4].key)]]

    def _prune(self, ranked: list[_Entry]) -> float:
        """Sort and cut the beam, and give the least rank that could still enter it."""
        if not ranked:
            return -inf
        ranked.sort(key=_RANK, reverse=True)
        del ranked[self.size :]
        bar = ranked[0][0] - self.margin
        while ranked[-1][0] < bar:
            ranked.pop()
        return ranked[-1][0] if len(ranked) == self.size else bar

    def _refresh(self, prefixes: list[_Prefix]) -> None:
        if self.lm is None or not prefixes:
            return
        states = np.array([prefix.forecast.state for prefix in prefixes if prefix.forecast])
        prediction = self.lm.advance(states, np.array([prefix.token for prefix in prefixes]))
        for prefix, forecast in zip(prefixes, _forecasts(prediction), strict=True):
            prefix.forecast, prefix.stale = forecast, False

    def _rescale(self) -> None:
        most = max(entry[1] for entry in self.entries)
        self.log_scale += log(most)
        self.entries = [
            (rank, a / most, b / most, c / most, prefix) for rank, a, b, c, prefix in self.entries
        ]


def _forecasts(prediction: Prediction) -> list[_Forecast]:
    states, log_probs, endings = prediction
    ends = [0.0] * len(states) if endings is None else endings.tolist()
    return [_Forecast(state, row.data, end) for state, row, end in zip(states, log_probs, ends, strict=True)]
