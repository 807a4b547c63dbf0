"""What a reading shows of its own worth. Calibration turns this into probabilities."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, pairwise

import numpy as np

from lipread.arrays import Floats
from lipread.search.hypothesis import Reading, WordSpan
from lipread.text.tokens import BLANK

# How far either side of a sentence speech that it leaves unexplained counts against it.
REACH_S = 0.5
USUAL_PAUSE_S = 0.2  # between two words of a sentence
# How far round a sentence unread speech is counted, and how much of it a misread neighbour may leave.
CONTEXT_S, USUAL_UNREAD_S = 3.0, 0.3
# A gap of up to this length stands for its word. Any more of it is speech that went unread.
LONGEST_WORD_S = 0.6
# Few people's words last this long on average.
SLOW_WORD_S = 0.36
# The probability of other speech in a frame of a sentence that a model reads well.
USUAL_UNKNOWN = 0.01
_TINY = 1e-4


@dataclass(frozen=True)
class ConfidenceFeatures:
    """The evidence for a sentence, and for each of its words."""

    sentence: dict[str, float]
    words: list[dict[str, float]]


def weigh_reading(
    reading: Reading, log_probs: Floats, frame_rate: int, unknown: Sequence[int] = ()
) -> list[ConfidenceFeatures]:
    """The evidence for each sentence. `unknown` holds any tokens by which the model marks other speech."""
    # A grammar makes a sentence of anything. What gives that away is how much better the free reading fits.
    shortfall = np.maximum(log_probs.max(axis=1) - reading.path_log_probs, 0)
    passed_over = np.zeros(len(shortfall), bool)
    for gap in chain.from_iterable(reading.gaps):
        passed_over[gap.start : gap.stop][: round(LONGEST_WORD_S * frame_rate)] = True
    shortfall[passed_over] = 0
    # A new face mostly leaves the model at a loss. Words in another order make it disagree.
    disagreement = shortfall * (log_probs.argmax(axis=1) != BLANK)
    joins = [(left[-1].stop + right[0].start) // 2 for left, right in pairwise(reading.sentences)]
    reach, context = round(REACH_S * frame_rate), round(CONTEXT_S * frame_rate)
    unread = disagreement > np.log(2)
    foreign = np.exp(log_probs[:, list(unknown)]).sum(axis=1)
    evidence = []
    for place, (low, high) in enumerate(pairwise([0, *joins, len(shortfall)])):
        sentence, gaps = reading.sentences[place], len(reading.gaps[place]) if reading.gaps else 0
        near = slice(max(low, sentence[0].start - reach), min(high, sentence[-1].stop + reach))
        pauses = (~passed_over[left.stop : right.start] for left, right in pairwise(sentence))
        pause = max(map(np.sum, pauses), default=0) / frame_rate
        around = slice(max(sentence[0].start - context, 0), sentence[-1].stop + context)
        unread_s = (unread[around].sum() - unread[sentence[0].start : sentence[-1].stop].sum()) / frame_rate
        spoken_s = sum(span.stop - span.start for span in sentence) / frame_rate
        found = weigh_words(sentence)
        found.sentence.update(
            gap=float(np.log1p(shortfall[near].sum() / len(sentence))),
            disagreement=float(np.log1p(disagreement[near].sum() / len(sentence))),
            # Now and then other speech resembles a sentence, but what is said round it does not.
            surroundings=float(np.log(max(unread_s / USUAL_UNREAD_S, 1))),
            # The model may suspect other speech in every frame, though in none is that likeliest.
            unknown=float(np.log1p(foreign[around].mean() / USUAL_UNKNOWN)),
            # Other speech yields stray words, which a grammar strings together across the gaps.
            pause=float(np.log(max(pause / USUAL_PAUSE_S, 1))),
            # Other speech needs only to resemble the words that are left.
            gaps=gaps / len(sentence),
            # A model reads slowed video wrongly, and as clearly as ever.
            slowness=max(spoken_s / len(sentence) - SLOW_WORD_S, 0) * frame_rate,
        )
        for span, word in zip(sentence, found.words, strict=True):
            word["margin"] = float(np.arcsinh(span.margin))
        found.sentence["margin"] = min(word["margin"] for word in found.words)
        found.sentence["mean_margin"] = float(np.mean([word["margin"] for word in found.words]))
        evidence.append(found)
    return evidence


def weigh_words(sentence: Sequence[WordSpan]) -> ConfidenceFeatures:
    """The evidence that a sentence's words give by themselves."""
    clarities = np.array([each.clarity for each in sentence])
    whole = {
        "clarity": logit(clarities.mean()),
        "weakest": float(np.log(clarities.min() + _TINY)),
        "posterior": logit(np.mean([each.posterior for each in sentence])),
    }
    words = [{"posterior": logit(each.posterior), "clarity": logit(each.clarity)} for each in sentence]
    return ConfidenceFeatures(whole, words)


def logit(probability: float | np.floating) -> float:
    """The log-odds of a probability, kept finite."""
    return float(np.log((probability + _TINY) / (1 - probability + _TINY)))
