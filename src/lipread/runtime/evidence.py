"""What a reading shows of its own worth. Calibration turns this into probabilities."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from lipread.arrays import Floats
from lipread.search.reading import Reading, Sighting

# Seconds either side of a sentence in which speech that it leaves unexplained counts against it.
REACH = 0.5
_TINY = 1e-4


@dataclass(frozen=True)
class Evidence:
    sentence: dict[str, float]
    words: list[dict[str, float]]


def weigh_reading(reading: Reading, log_probs: Floats, frame_rate: int) -> list[Evidence]:
    """The evidence for each sentence."""
    # A grammar makes a sentence of anything. What gives that away is how much better the free reading fits.
    shortfall = np.maximum(log_probs.max(axis=1) - reading.path_log_probs, 0)
    joins = [(left[-1].stop + right[0].start) // 2 for left, right in pairwise(reading.sentences)]
    reach = round(REACH * frame_rate)
    evidence = []
    for sentence, (low, high) in zip(reading.sentences, pairwise([0, *joins, len(shortfall)]), strict=False):
        start, stop = max(low, sentence[0].start - reach), min(high, sentence[-1].stop + reach)
        evidence.append(weigh_sentence(sentence, float(shortfall[start:stop].sum())))
    return evidence


def weigh_sentence(sentence: Sequence[Sighting], shortfall: float) -> Evidence:
    words = [{"posterior": logit(each.posterior), "clarity": logit(each.clarity)} for each in sentence]
    whole = {
        "gap": float(np.log1p(shortfall / len(sentence))),
        "posterior": logit(np.mean([each.posterior for each in sentence])),
        "clarity": logit(np.exp(np.mean([np.log(each.clarity + _TINY) for each in sentence])) - _TINY),
    }
    return Evidence(whole, words)


def logit(probability: float | np.floating) -> float:
    return float(np.log((probability + _TINY) / (1 - probability + _TINY)))
