"""From readings whose truth is known to a scale of confidence."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from lipread.evaluation.altered import ONE_WORD_FAULTS, Kind
from lipread.recognisers.confidence import Logistic, Scale, sigmoid
from lipread.recognisers.confidence_features import ConfidenceFeatures, logit
from lipread.search.settings import GapCosts

# The threshold lets through this share of each kind of wrong speech, unless that would lose more than
# this share of the clean clips that were read rightly, or take it outside these bounds.
FALSE_ACCEPTS = 0.05
FALSE_REJECTS = 0.05
THRESHOLDS = (0.2, 0.5)
# Under a grammar it is then raised, whatever that costs, until real other speech would pass only this
# seldom. A free reading tells the two apart too poorly for that.
FALSE_ALARM_EVERY_S = 3600
# As such speech sets the threshold, each of its sentences counts this many times in the fit.
OTHER_SPEECH_WEIGHT = 16
FEWEST_TIMED_WORDS = 20
# The cost of skipping a word is the highest of these at which only so many missing words are made up, unless
# that would lose more than this share of the words that are read rightly in clean clips.
SKIP_COSTS = (0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 4.5, 7.0)
MADE_UP_WORDS, LOST_WORDS = 0.1, 0.015
_RIDGE = 3.0


@dataclass(frozen=True)
class Example:
    """One sentence as it was read."""

    kind: Kind
    evidence: ConfidenceFeatures
    correct: list[bool]  # of each word
    readable: bool  # what was really said is something that this search can return
    lateness: list[float]  # seconds, of each correct word that the corpus times

    @property
    def right(self) -> bool:
        return self.readable and 2 * sum(self.correct) >= len(self.correct)


def fit_gap_costs(made_up: Callable[[GapCosts], float | None], right: Callable[[GapCosts], int]) -> GapCosts:
    """Choose what a grammar's gap costs.

    `made_up` gives the share of missing words that are filled in, and `right` counts the clean clips'.
    """
    costs = [GapCosts(skip=cost) for cost in SKIP_COSTS]
    if made_up(costs[0]) is None:
        return GapCosts()
    highest = bisect_left(costs, True, key=lambda each: (made_up(each) or 0) > MADE_UP_WORDS) - 1
    enough = (1 - LOST_WORDS) * right(costs[-1])
    return costs[bisect_left(costs, True, max(highest, 0), key=lambda each: right(each) >= enough)]


def fit_scale(clips: Sequence[Sequence[Example]], prior: Scale, other_s: float = 0) -> Scale:
    """Fit the confidence and the threshold of one search on one modality.

    `clips` holds the sentences that were read in each clip or copy, and in `other_s` of other speech.
    """
    examples = [each for clip in clips for each in clip]
    # Refusing a sentence for one word that was made up would refuse many right ones too.
    judged = [each for each in examples if each.readable or each.kind not in ONE_WORD_FAULTS]
    if other_s:
        judged += [each for each in judged if each.kind == "other speech"] * (OTHER_SPEECH_WEIGHT - 1)
    sentence = fit_logistic([e.evidence.sentence for e in judged], [e.right for e in judged], prior.sentence)
    words = [
        ({**word, "sentence": sentence.log_odds(each.evidence.sentence)}, correct)
        for each in examples
        if each.readable or each.kind in ONE_WORD_FAULTS
        for word, correct in zip(each.evidence.words, each.correct, strict=True)
    ]
    lateness = [seconds for each in examples for seconds in each.lateness]
    return Scale(
        sentence=sentence,
        word=fit_logistic([word for word, _ in words], [correct for _, correct in words], prior.word),
        threshold=round(_threshold(clips, sentence, other_s), 3),
        delay=round(np.median(lateness), 3) if len(lateness) >= FEWEST_TIMED_WORDS else 0,
        gaps=prior.gaps,
    )


def _threshold(clips: Sequence[Sequence[Example]], sentence: Logistic, other_s: float) -> float:
    wrong: dict[Kind, list[float]] = defaultdict(list)
    clean = []
    for clip in filter(None, clips):
        best = max(sigmoid(sentence.log_odds(each.evidence.sentence)) for each in clip)
        # Copies that lack words still say most of those that are read.
        if not clip[0].readable and clip[0].kind not in ("cut short", "slowed", *ONE_WORD_FAULTS):
            wrong[clip[0].kind].append(best)
        elif clip[0].kind == "clean" and all(each.right for each in clip):
            clean.append(best)
    other = wrong.get("other speech", []) if other_s else []
    enough = max((float(np.quantile(each, 1 - FALSE_ACCEPTS)) for each in wrong.values()), default=0)
    threshold = np.clip(min(enough, float(np.quantile(clean or [1], FALSE_REJECTS))), *THRESHOLDS)
    return float(max(threshold, _beyond_chance(other, other_s)))


def _beyond_chance(confidences: Sequence[float], seconds: float) -> float:
    """The confidence that other speech would reach once in `FALSE_ALARM_EVERY_S`, from each piece's best.

    The upper half of the log-odds is taken to be half of a normal curve, which lets minutes stand for hours.
    """
    if not confidences:
        return 0
    odds = np.array([logit(each) for each in confidences])
    middle = np.median(odds)
    spread = np.sqrt(np.square(odds[odds >= middle] - middle).mean())
    rarity = min(seconds / len(odds) / FALSE_ALARM_EVERY_S, 0.5)
    return sigmoid(max(middle + spread * NormalDist().inv_cdf(1 - rarity), odds.max()))


def fit_logistic(rows: Sequence[Mapping[str, float]], labels: Sequence[bool], prior: Logistic) -> Logistic:
    """Logistic regression by Newton's method, drawn towards `prior` so that a few rows cannot mislead it."""
    if not rows:
        return prior
    names = list(prior.weights)
    inputs = np.array([[1, *(row[name] for name in names)] for row in rows])
    truth = np.array(labels, float)
    centre = np.array([prior.bias, *prior.weights.values()])
    ridge = _RIDGE * np.array([0.1, *np.ones(len(names))])

    def loss(weights: np.typing.NDArray[np.float64]) -> float:
        odds = inputs @ weights
        return float((np.logaddexp(0, odds) - truth * odds).sum() + ridge @ (weights - centre) ** 2 / 2)

    weights = centre
    for _ in range(50):
        predicted = 0.5 + 0.5 * np.tanh(inputs @ weights / 2)
        slope = inputs.T @ (predicted - truth) + ridge * (weights - centre)
        step = np.linalg.solve(inputs.T * predicted * (1 - predicted) @ inputs + np.diag(ridge), slope)
        # Far from the answer, a whole step can overshoot.
        weights = min((weights - step / 2**halvings for halvings in range(12)), key=loss)
        if np.abs(step).max() < 1e-5:
            break
    bias, *rest = weights.round(4).tolist()
    return Logistic(bias=bias, weights=dict(zip(names, rest, strict=True)))
