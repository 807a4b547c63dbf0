"""From readings whose truth is known to a scale of confidence."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from lipread.evaluation.altered import Kind
from lipread.recognisers.confidence import Fault, Logistic, Scale, compare_with_usual, sigmoid
from lipread.recognisers.confidence_features import ConfidenceFeatures, logit

# The threshold lets through this share of each kind of wrong speech, unless that would lose more than
# this share of the clean clips that were read rightly, or take it outside these bounds.
FALSE_ACCEPTS = 0.05
FALSE_REJECTS = 0.05
THRESHOLDS = (0.2, 0.5)
# Under a grammar it is then raised, whatever that costs, until real other speech would pass only this
# seldom. A free reading tells the two apart too poorly for that.
FALSE_ALARM_EVERY_S = 3600
FEWEST_TIMED_WORDS = 20
# The evidence that each check may use, and the weights that its fit starts from.
_CHECKS: dict[Fault, Logistic] = {
    "word missing": Logistic(bias=3, weights={"lost_margin": -1.0, "pair_haste": -1.0}),
    "word barred": Logistic(bias=6, weights={"misfit": -2.5}),
    "slowed": Logistic(bias=7, weights={"slowness": -10.0}),
}
# Slow speakers are far commoner than slowed recordings, so sound sentences count this many times there.
_RARITY: dict[Fault, int] = {"slowed": 2}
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
    # A sentence with one of these faults is like a right one in most ways, so each has a fit of its own.
    others = [each for each in examples if each.kind not in _CHECKS]
    sentence = fit_logistic([e.evidence.sentence for e in others], [e.right for e in others], prior.sentence)
    whole, checks = [each for each in others if each.right], dict(prior.checks)
    usual = _usual_words(whole) if checks else {}
    for fault in _CHECKS if checks else ():
        if faulty := [each for each in examples if each.kind == fault and not all(each.correct)]:
            checks[fault] = _fit_check(fault, whole, faulty, usual)
    words = [
        ({**word, "sentence": sentence.log_odds(each.evidence.sentence)}, correct)
        for each in examples
        if each.readable or each.kind in _CHECKS
        for word, correct in zip(each.evidence.words, each.correct, strict=True)
    ]
    lateness = [seconds for each in examples for seconds in each.lateness]
    return Scale(
        sentence=sentence,
        checks=checks,
        usual=usual,
        word=fit_logistic([word for word, _ in words], [correct for _, correct in words], prior.word),
        threshold=round(_threshold(clips, sentence, other_s if checks else 0), 3),
        delay=round(np.median(lateness), 3) if len(lateness) >= FEWEST_TIMED_WORDS else 0,
    )


def _fit_check(
    fault: Fault,
    whole: Sequence[Example],
    faulty: Sequence[Example],
    usual: Mapping[str, tuple[float, float]],
) -> Logistic:
    # A misread word can be as faint as a missing one, and nothing is gained by letting it through.
    sound = [each for each in whole if fault != "word missing" or all(each.correct)] * _RARITY.get(fault, 1)
    rows = [compare_with_usual(each.evidence, usual) for each in (*sound, *faulty)]
    check = fit_logistic(rows, [True] * len(sound) + [False] * len(faulty), _CHECKS[fault])
    clean = [
        check.log_odds(compare_with_usual(each.evidence, usual)) for each in whole if each.kind == "clean"
    ]
    leniency = max(0.0, -float(np.quantile(clean or [0], FALSE_REJECTS)))
    return check.model_copy(update={"bias": round(check.bias + leniency, 4)})


def _usual_words(examples: Sequence[Example]) -> dict[str, tuple[float, float]]:
    """Each word's mean margin and log duration, drawn towards those of all words by one more sighting."""
    seen = defaultdict(list)
    for each in examples:
        for text, word, correct in zip(each.evidence.texts, each.evidence.words, each.correct, strict=True):
            if correct:
                seen[text].append((word["margin"], word["duration"]))
    overall = np.concatenate([*seen.values()]).mean(0) if seen else np.zeros(2)
    means = {text: np.vstack([overall, *seen[text]]).mean(0).round(2) for text in sorted({"", *seen})}
    return {text: (float(margin), float(duration)) for text, (margin, duration) in means.items()}


def _threshold(clips: Sequence[Sequence[Example]], sentence: Logistic, other_s: float) -> float:
    wrong: dict[Kind, list[float]] = defaultdict(list)
    clean = []
    for clip in filter(None, clips):
        best = max(sigmoid(sentence.log_odds(each.evidence.sentence)) for each in clip)
        # Copies that lack words still say most of those that are read. The checks refuse them.
        if not clip[0].readable and clip[0].kind not in ("cut short", *_CHECKS):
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
