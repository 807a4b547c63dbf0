"""CTC prefix beam search (Hannun et al., 2014), on the whole beam at once, with a fused language model."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from lipread.arrays import Floats, Integers
from lipread.search.language_model import LanguageModel
from lipread.search.settings import SearchSettings
from lipread.text.tokens import BLANK

Scores = NDArray[np.float64]

# Prefixes are told apart by a 64-bit rolling hash, so that no step handles their tokens.
_HASH_FACTOR = 6364136223846793005


@dataclass(frozen=True)
class Hypothesis:
    tokens: list[int]
    score: float
    ctc: float  # the unweighted log-probabilities that the score is made from
    lm: float


def beam_search(
    log_probs: Floats, settings: SearchSettings, lm: LanguageModel | None = None, results: int = 1
) -> list[Hypothesis]:
    """The best few readings of [frames, tokens], best first."""
    beam = _Beam(settings, lm)
    likely = np.exp(log_probs) > settings.token_threshold
    likely[:, BLANK] = False
    for frame, mask in zip(log_probs.astype(np.float64), likely, strict=True):
        beam.step(frame, mask.nonzero()[0])
    return beam.finish(results)


class _Forecasts:
    """The language model's prediction for each prefix of the beam.

    Most new prefixes fall out of the beam before they could be extended, so each holds its parent's
    prediction until its own is asked for.
    """

    def __init__(self, lm: LanguageModel) -> None:
        self._lm = lm
        first = lm.start()
        self._tokens = first.log_probs.shape[1]
        self.knows_endings = first.endings is not None
        self._rows = [
            (first.states[0], first.log_probs[0], 0.0 if first.endings is None else first.endings[0])
        ]
        self.stale = np.zeros(1, bool)

    def next_tokens(self, prefixes: Integers, last: Integers) -> Floats:
        self._refresh(prefixes, last)
        return np.array([self._rows[index][1] for index in prefixes.tolist()]).reshape(-1, self._tokens)

    def endings(self, last: Integers) -> Floats:
        self._refresh(np.arange(len(last)), last)
        return np.array([ending for _, _, ending in self._rows])

    def follow(self, sources: Integers, extended: NDArray[np.bool_]) -> None:
        self._rows = [self._rows[index] for index in sources.tolist()]
        self.stale = self.stale[sources] | extended

    def _refresh(self, prefixes: Integers, last: Integers) -> None:
        due = prefixes[self.stale[prefixes]]
        if not len(due):
            return
        states, log_probs, endings = self._lm.advance(np.array([self._rows[i][0] for i in due]), last[due])
        for row, index in enumerate(due):
            self._rows[index] = states[row], log_probs[row], 0.0 if endings is None else endings[row]
        self.stale[due] = False


class _Beam:
    def __init__(self, settings: SearchSettings, lm: LanguageModel | None) -> None:
        self.settings = settings
        self.forecasts = None if lm is None else _Forecasts(lm)
        # For each prefix, the log-probability of its paths that end in a blank, and in its last token.
        self.in_blank, self.in_token = np.zeros(1), np.full(1, -np.inf)
        self.lm = np.zeros(1)
        self.last, self.length = np.full(1, BLANK), np.zeros(1, np.int64)
        self.key, self.parent_key = np.ones(1, np.int64), np.zeros(1, np.int64)
        self.history: list[tuple[Integers, Integers]] = []

    def step(self, frame: Scores, tokens: Integers) -> None:
        """Take in one frame, in which only `tokens` may extend a prefix."""
        total = np.logaddexp(self.in_blank, self.in_token)
        in_blank, in_token = total + frame[BLANK], self.in_token + frame[self.last]
        if not len(tokens):
            self.in_blank, self.in_token = in_blank, in_token
            return
        repeats = self.last[:, None] == tokens
        grown = np.where(repeats, self.in_blank[:, None], total[:, None]) + frame[tokens]
        self._merge(grown, in_token, repeats)
        kept = self._rank(np.logaddexp(in_blank, in_token), self.lm, self.length)
        # A language model can only lower a rank, so this is the most that each extension can hope for.
        hopes = self._rank(grown, self.lm[:, None], self.length[:, None] + 1)
        bar = self._bar(kept)
        if self.forecasts is not None and self.forecasts.stale[(hopes > bar).any(axis=1)].any():
            # Extensions that cost no call raise the bar for those that would.
            ready = (~self.forecasts.stale).nonzero()[0]
            fused = self.lm[ready, None] + self.forecasts.next_tokens(ready, self.last)[:, tokens]
            known = self._rank(grown[ready], fused, self.length[ready, None] + 1)
            bar = self._bar(np.concatenate([kept, known.ravel()]))
        rows, columns = (hopes >= bar).nonzero()
        if not len(rows):
            self.in_blank, self.in_token = in_blank, in_token
            return
        added, ctc, lm = tokens[columns], grown[rows, columns], self.lm[rows]
        if self.forecasts is not None:
            parents, parent_of = np.unique(rows, return_inverse=True)
            lm += self.forecasts.next_tokens(parents, self.last)[parent_of, added]
        best = self._best(np.concatenate([kept, self._rank(ctc, lm, self.length[rows] + 1)]))
        stay, new = best[best < len(kept)], best[best >= len(kept)] - len(kept)
        self.in_blank = np.concatenate([in_blank[stay], np.full(len(new), -np.inf)])
        self.in_token = np.concatenate([in_token[stay], ctc[new]])
        self.lm = np.concatenate([self.lm[stay], lm[new]])
        self._follow(stay, rows[new], added[new])

    def finish(self, results: int) -> list[Hypothesis]:
        ctc, lm = np.logaddexp(self.in_blank, self.in_token), self.lm
        if self.forecasts is not None and self.forecasts.knows_endings:
            lm = lm + self.forecasts.endings(self.last)
        scores = self._rank(ctc, lm, self.length)
        return [
            Hypothesis(self._tokens(index), float(scores[index]), float(ctc[index]), float(lm[index]))
            for index in np.argsort(-scores)[:results]
        ]

    def _merge(self, grown: Scores, in_token: Scores, repeats: NDArray[np.bool_]) -> None:
        """Where an extension is already a prefix of the beam, hand its paths to that prefix."""
        children, columns = repeats.nonzero()
        found, parents = (self.parent_key[children, None] == self.key).nonzero()
        children, columns = children[found], columns[found]
        in_token[children] = np.logaddexp(in_token[children], grown[parents, columns])
        grown[parents, columns] = -np.inf

    def _rank(self, ctc: Scores, lm: Scores, length: Integers) -> Scores:
        settings, scores = self.settings, ctc
        if self.forecasts is not None:
            scores = scores + settings.lm_weight * lm
        if settings.token_bonus:
            scores = scores + settings.token_bonus * length
        if settings.length_exponent:
            scores = scores / np.maximum(length, 1) ** settings.length_exponent
        return scores

    def _bar(self, scores: Scores) -> float:
        """The least rank that could enter a beam for which these compete."""
        size, bar = self.settings.beam_size, scores.max() - self.settings.margin
        return float(max(bar, np.partition(scores, -size)[-size]) if len(scores) >= size else bar)

    def _best(self, scores: Scores) -> Integers:
        best: Integers = (scores >= scores.max() - self.settings.margin).nonzero()[0]
        size = self.settings.beam_size
        return best[scores[best].argpartition(-size)[-size:]] if len(best) > size else best

    def _follow(self, stay: Integers, parents: Integers, added: Integers) -> None:
        sources = np.concatenate([stay, parents])
        new = slice(len(stay), None)
        self.last, self.length = self.last[sources], self.length[sources]
        self.key, self.parent_key = self.key[sources], self.parent_key[sources]
        self.last[new] = added
        self.length[new] += 1
        self.parent_key[new] = self.key[new]
        self.key[new] = self.key[new] * _HASH_FACTOR + added
        self.history.append((sources, added))
        if self.forecasts is not None:
            self.forecasts.follow(sources, np.arange(len(sources)) >= len(stay))

    def _tokens(self, index: int) -> list[int]:
        tokens = []
        for sources, added in reversed(self.history):
            if (position := index - (len(sources) - len(added))) >= 0:
                tokens.append(int(added[position]))
            index = sources[index]
        return tokens[::-1]
