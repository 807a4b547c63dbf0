"""Joint CTC and attention beam search (Watanabe et al., 2017), one batch of hypotheses a step."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from lipread.arrays import Floats, Integers
from lipread.search.language_model import LanguageModel
from lipread.search.settings import SearchSettings
from lipread.text.tokens import BLANK

Doubles = NDArray[np.float64]

# CTC scores only this many of the decoder's favourites, for each place in the beam.
SHORTLIST = 1.5
# The search gives up when three lengths in a row end this far below the best sentence.
HOPELESS = 10.0
# Keeps every frame's probabilities above zero in float64, so that they can be divided out.
FLOOR = -500.0


@dataclass(frozen=True)
class JointHypothesis:
    """A finished hypothesis of the joint search."""

    tokens: tuple[int, ...]  # without the start and end
    score: float
    parts: tuple[float, float, float]  # the decoder's, CTC's and the language model's, unweighted


@dataclass(frozen=True)
class _Prefixes:
    """CTC's forward variables for a beam: the log-probability of each prefix after 0 to T frames."""

    ending_in_blank: Doubles  # [beam, T + 1]
    total: Doubles  # [beam, T + 1]
    last: Integers  # [beam]


class _PrefixScorer:
    """The recursions over time are linear, so running sums solve them without a loop over frames."""

    def __init__(self, log_probs: Floats) -> None:
        self.log_probs = np.maximum(log_probs.T, FLOOR).astype(np.float64, order="C")
        self.probs = np.exp(self.log_probs)

    def empty(self) -> _Prefixes:
        silence = np.concatenate([[0], self.log_probs[BLANK].cumsum()])[None]
        return _Prefixes(silence, silence, np.array([BLANK]))

    def score(self, prefixes: _Prefixes, tokens: Integers) -> Doubles:
        """The log-probability of all sentences that begin with a prefix and one of its [beam, k] tokens."""
        fresh = self._emit(prefixes.total, tokens)
        repeated = self._emit(prefixes.ending_in_blank, prefixes.last[:, None])
        return np.where(tokens == prefixes.last[:, None], repeated, fresh)

    def extend(self, prefixes: _Prefixes, parents: Integers, tokens: Integers) -> _Prefixes:
        repeats = (tokens == prefixes.last[parents])[:, None]
        before = np.where(repeats, prefixes.ending_in_blank[parents], prefixes.total[parents])
        ending_in_token = self._hold(before, self.log_probs[tokens])
        ending_in_blank = self._hold(ending_in_token, self.log_probs[[BLANK]])
        return _Prefixes(ending_in_blank, np.logaddexp(ending_in_token, ending_in_blank), tokens)

    def _emit(self, before: Doubles, tokens: Integers) -> Doubles:
        peak = np.nan_to_num(before[:, :-1].max(1, keepdims=True), neginf=0)
        sums = np.einsum("bkt,bt->bk", self.probs[tokens], np.exp(before[:, :-1] - peak))
        with np.errstate(divide="ignore"):
            return np.asarray(np.log(sums) + peak)

    @staticmethod
    def _hold(entering: Doubles, symbol: Doubles) -> Doubles:
        """Solve held[t + 1] = (held[t] + entering[t]) * symbol[t], in logarithms."""
        running = symbol.cumsum(1)
        held = np.full_like(entering, -np.inf)
        held[:, 1:] = running + np.logaddexp.accumulate(entering[:, :-1] - running + symbol, axis=1)
        return held


def joint_search(
    log_probs: Floats,
    decoder: LanguageModel,
    end: int,
    settings: SearchSettings,
    lm: LanguageModel | None = None,
    count: int = 1,
) -> list[JointHypothesis]:
    """The best `count` sentences for CTC's [frames, tokens], given a decoder that has seen the same clip."""
    ctc = _PrefixScorer(log_probs)
    models = [decoder] if lm is None else [decoder, lm]
    weights = np.array([1 - settings.ctc_weight, settings.ctc_weight, settings.lm_weight])
    frames, size = log_probs.shape
    shortlist = min(int(SHORTLIST * settings.beam_size), size)

    prefixes, parts = ctc.empty(), np.zeros((1, 3))
    history = np.zeros((1, 0), np.int64)
    predictions = [model.start() for model in models]
    finished: list[JointHypothesis] = []
    best_by_length: dict[int, float] = {}
    for step in range(frames):
        tokens = np.argpartition(predictions[0].log_probs, -shortlist)[:, -shortlist:]
        tokens = np.column_stack([tokens, np.full(len(tokens), end)])
        terms = np.repeat(parts[:, None], shortlist + 1, axis=1)
        terms[..., 1] = ctc.score(prefixes, tokens)
        terms[:, -1, 1] = prefixes.total[:, -1]
        for column, prediction in zip((0, 2), predictions, strict=False):
            terms[..., column] += np.take_along_axis(prediction.log_probs, tokens, axis=1)
            if prediction.endings is not None:
                terms[:, -1, column] = parts[:, column] + prediction.endings
        allowed = np.isfinite(terms.sum(-1))
        allowed[:, :-1] &= (tokens[:, :-1] != BLANK) & (tokens[:, :-1] != end)

        parents, places = np.nonzero(allowed)
        best = np.argsort(-(terms[parents, places] @ weights), kind="stable")[: settings.beam_size]
        parents, places = parents[best], places[best]
        chosen, parts = tokens[parents, places], terms[parents, places]
        history, scores = np.column_stack([history[parents], chosen]), parts @ weights

        live = (chosen != end) & (step < frames - 1)
        for row in np.flatnonzero(~live):
            spoken = history[row, :-1] if chosen[row] == end else history[row]
            finished.append(
                JointHypothesis(tuple(spoken.tolist()), float(scores[row]), tuple(parts[row].tolist()))
            )
            best_by_length.setdefault(step + 2, float(scores[row]))
        finished = sorted(finished, key=lambda sentence: -sentence.score)[:count]
        if not live.any() or _is_hopeless(best_by_length, step):
            break
        # Scores only fall, so a beam that is already behind cannot catch up.
        if len(finished) == count and scores[live].max() < finished[-1].score:
            break

        parents, chosen, parts, history = parents[live], chosen[live], parts[live], history[live]
        prefixes = ctc.extend(prefixes, parents, chosen)
        predictions = [
            model.advance(prediction.states[parents], chosen)
            for model, prediction in zip(models, predictions, strict=True)
        ]
    return finished


def _is_hopeless(best_by_length: dict[int, float], step: int) -> bool:
    bar = max(best_by_length.values(), default=-np.inf) - HOPELESS
    return all(best_by_length.get(step - back, np.inf) < bar for back in range(3))
