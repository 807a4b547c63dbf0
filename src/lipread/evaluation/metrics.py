"""The scores of a set of results, and paired differences between two sets. All rates are fractions."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lipread.arrays import Integers
from lipread.errors import LipreadError
from lipread.evaluation.results import Result
from lipread.text.scoring import bootstrap, score, word_errors

CALIBRATION_BINS = 10


class Difference(NamedTuple):
    """How far a second error rate is from a first, on the clips that both have."""

    first: float
    second: float
    low: float
    high: float
    clips: int


def summarise(results: Sequence[Result]) -> dict[str, float]:
    """Give every score of these results. A score that cannot be measured on these results is left out."""
    wrong, lengths = count_errors(results)
    low, high = bootstrap(wrong, lengths)
    scores = {"clips": len(results), "error": _rate(wrong, lengths), "error_low": low, "error_high": high}
    if results[0].candidates:
        scores["top1"] = 1 - scores["error"]
        scores["top5"] = sum(each.reference in each.candidates for each in results) / len(results)
    else:
        scored = score([each.reference for each in results], [each.hypothesis for each in results])
        words = scored.words
        scores |= {"wer": scored.wer, "cer": scored.cer, "words": int(lengths.sum())}
        scores |= {
            "substitutions": words.substitutions,
            "deletions": words.deletions,
            "insertions": words.insertions,
        }
    kept = np.array([each.kept for each in results])
    scores["kept"] = float(kept.mean())
    for name, chosen in (("error_kept", kept), ("error_unsure", ~kept)):
        if chosen.any():
            scores[name] = _rate(wrong[chosen], lengths[chosen])
    if read := [word for each in results for word in each.words]:
        scores["ece"] = calibration_error(
            [word.probability for word in read], [word.correct for word in read]
        )
    if timed := [word.on_time for word in read if word.on_time is not None]:
        scores["on_time"] = sum(timed) / len(timed)
    return scores


def count_errors(results: Sequence[Result]) -> tuple[Integers, Integers]:
    """For each clip, its errors and how many words, or classes, there were to get right."""
    if results[0].candidates:
        wrong = np.array([each.hypothesis != each.reference for each in results], np.int64)
        return wrong, np.ones_like(wrong)
    errors = word_errors([each.reference for each in results], [each.hypothesis for each in results])
    return errors.edits.sum(axis=1), errors.lengths


def error_rate(results: Sequence[Result]) -> float:
    """The errors of these results, over their words or classes."""
    return _rate(*count_errors(results))


def calibration_error(probabilities: Sequence[float], correct: Sequence[bool]) -> float:
    """The expected calibration error: how far confidence is from accuracy, over bins of equal width."""
    bins = np.minimum(np.multiply(probabilities, CALIBRATION_BINS).astype(int), CALIBRATION_BINS - 1)
    return float(np.abs(np.bincount(bins, np.subtract(probabilities, correct))).sum() / len(bins))


def paired(first: Sequence[Result], second: Sequence[Result]) -> list[tuple[Result, Result]]:
    """The two results of each clip that both sets have."""
    others = {(each.clip, each.reference): each for each in second}
    pairs = [(each, others[key]) for each in first if (key := (each.clip, each.reference)) in others]
    if not pairs:
        raise LipreadError("the two evaluations have no clip in common")
    return pairs


def difference(first: Sequence[Result], second: Sequence[Result]) -> Difference:
    """Compare two sets of results clip by clip."""
    shared, others = zip(*paired(first, second), strict=True)
    (before, lengths), (after, _) = count_errors(shared), count_errors(others)
    return Difference(
        _rate(before, lengths), _rate(after, lengths), *bootstrap(after - before, lengths), len(shared)
    )


def _rate(wrong: Integers, lengths: Integers) -> float:
    return int(wrong.sum()) / max(int(lengths.sum()), 1)
