"""From readings whose truth is known to a scale of confidence."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from operator import attrgetter

import numpy as np

from lipread.evaluation.altered import Kind
from lipread.recognisers.confidence import Logistic, Scale, sigmoid
from lipread.recognisers.confidence_features import ConfidenceFeatures, logit

# The threshold lets through this share of each kind of wrong speech, unless that would lose more than
# this share of the clean clips that were read rightly, or take it outside these bounds.
FALSE_ACCEPTS = 0.05
FALSE_REJECTS = 0.05
THRESHOLDS = (0.2, 0.5)
# Whatever that costs, it is raised until real other speech would pass only this seldom.
FALSE_ALARM_EVERY_S = 3600
FEWEST_TIMED_WORDS = 20
_PEAKS = 10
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


def fit_scale(clips: Sequence[Sequence[Example]], prior: Scale, other_s: float = 0) -> Scale:
    """`clips` holds the sentences that were read in each clip or copy, and in `other_s` of other speech."""
    examples = [each for clip in clips for each in clip]
    # A sentence with one word made up is like a right one in most ways, so it has a fit of its own.
    filled = [each for each in examples if each.kind == "word missing" and not each.readable]
    others = [each for each in examples if each.kind != "word missing" or each.readable]
    sentence = _fit_sentences(others, prior.sentence)
    whole = [each for each in others if each.right]
    words = [
        ({**word, "sentence": sentence.log_odds(each.evidence.sentence)}, correct)
        for each in chain(filter(attrgetter("readable"), examples), filled)
        for word, correct in zip(each.evidence.words, each.correct, strict=True)
    ]
    lateness = [seconds for each in examples for seconds in each.lateness]
    return Scale(
        sentence=sentence,
        complete=_fit_sentences(whole + filled, prior.complete)
        if prior.complete and filled
        else prior.complete,
        word=fit_logistic([word for word, _ in words], [correct for _, correct in words], prior.word),
        threshold=round(_threshold(clips, sentence, other_s), 3),
        delay=round(np.median(lateness), 3) if len(lateness) >= FEWEST_TIMED_WORDS else 0,
    )


def _fit_sentences(examples: Sequence[Example], prior: Logistic) -> Logistic:
    return fit_logistic(
        [each.evidence.sentence for each in examples], [each.right for each in examples], prior
    )


def _threshold(clips: Sequence[Sequence[Example]], sentence: Logistic, other_s: float) -> float:
    wrong: dict[Kind, list[float]] = defaultdict(list)
    clean = []
    for clip in filter(None, clips):
        best = max(sigmoid(sentence.log_odds(each.evidence.sentence)) for each in clip)
        # Copies that lack words still say most of those that are read. `complete` refuses them.
        if not clip[0].readable and clip[0].kind not in ("cut short", "word missing"):
            wrong[clip[0].kind].append(best)
        elif clip[0].kind == "clean" and all(each.right for each in clip):
            clean.append(best)
    other = wrong.pop("other speech", [])
    enough = max((float(np.quantile(each, 1 - FALSE_ACCEPTS)) for each in wrong.values()), default=0)
    threshold = np.clip(min(enough, float(np.quantile(clean or [1], FALSE_REJECTS))), *THRESHOLDS)
    return float(max(threshold, _beyond_chance(other, other_s)))


def _beyond_chance(confidences: Sequence[float], seconds: float) -> float:
    """The confidence that other speech would reach once in `FALSE_ALARM_EVERY_S`, from its best pieces.

    The highest log-odds are taken to thin out exponentially, which lets minutes stand for hours.
    """
    if len(confidences) <= _PEAKS:
        return max(confidences, default=0)
    floor, *peaks = sorted(map(logit, confidences))[-_PEAKS - 1 :]
    spread = np.mean(peaks) - floor
    return sigmoid(max(floor + spread * np.log(_PEAKS * FALSE_ALARM_EVERY_S / seconds), peaks[-1]))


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
