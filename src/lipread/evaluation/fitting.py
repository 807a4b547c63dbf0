"""From readings whose truth is known to a scale of confidence."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from lipread.evaluation.altered import Kind
from lipread.runtime.confidence import UNCALIBRATED, Logistic, Scale, sigmoid
from lipread.runtime.evidence import Evidence

# The threshold lets this share of the readings of wrong speech through...
FALSE_ACCEPTS = 0.01
# ...within these bounds: a reading that is likelier right than wrong is always kept.
THRESHOLDS = (0.02, 0.5)
_RIDGE = 1.0


@dataclass(frozen=True)
class Example:
    """One sentence as it was read."""

    kind: Kind
    evidence: Evidence
    correct: list[bool]  # of each word
    readable: bool  # what was really said is something that this search can return
    lateness: list[float]  # seconds, of each correct word that the corpus times

    @property
    def right(self) -> bool:
        return self.readable and 2 * sum(self.correct) >= len(self.correct)


def fit_scale(examples: Sequence[Example]) -> Scale:
    sentence = fit_logistic(
        [each.evidence.sentence for each in examples],
        [each.right for each in examples],
        UNCALIBRATED.sentence,
    )
    judged = [(each, sentence.log_odds(each.evidence.sentence)) for each in examples]
    rows = [
        ({**features, "sentence": odds}, correct)
        for each, odds in judged
        if each.readable
        for features, correct in zip(each.evidence.words, each.correct, strict=True)
    ]
    word = fit_logistic(
        [features for features, _ in rows], [correct for _, correct in rows], UNCALIBRATED.word
    )
    intruders = [sigmoid(odds) for each, odds in judged if not each.readable]
    threshold = np.clip(np.quantile(intruders or [0], 1 - FALSE_ACCEPTS), *THRESHOLDS)
    lateness = [seconds for each in examples for seconds in each.lateness]
    delay = np.median(lateness) if len(lateness) >= 20 else 0
    return Scale(sentence=sentence, word=word, threshold=round(threshold, 3), delay=round(delay, 3))


def fit_logistic(rows: Sequence[Mapping[str, float]], labels: Sequence[bool], prior: Logistic) -> Logistic:
    """Logistic regression by Newton's method, drawn towards `prior` so that a few rows cannot mislead it."""
    if not rows:
        return prior
    names = list(rows[0])
    inputs = np.array([[1, *(row[name] for name in names)] for row in rows])
    truth = np.array(labels, float)
    centre = np.array([prior.bias, *(prior.weights.get(name, 0.0) for name in names)])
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
