"""Which phrase a take is, if any."""

import math
import os
from collections import Counter
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from statistics import fmean

import numpy as np

from lipread.activity.endpointing import EARLY_SILENCE_S, ISOLATED_PHRASES, Activity, PhraseEndpointer
from lipread.activity.frames import find_runs
from lipread.activity.lip_motion import is_moving
from lipread.arrays import Floats
from lipread.errors import LipreadError
from lipread.phrases.book import PhraseBook, Take
from lipread.phrases.features import Features, is_still
from lipread.phrases.templates import TemplateOptions, Templates
from lipread.recognisers.protocol import RecogniserSpec, State, Utterance
from lipread.search.grammar import Grammar
from lipread.text.segments import Candidate, Segment

# A take is over when the lips have rested this long. Any shorter pause is part of it.
LONGEST_PAUSE_S = 1.5
# A phrase's pause may be this much longer than it was in its takes.
_PAUSE_MARGIN_S = 0.5


@dataclass(frozen=True)
class MatchOptions:
    """When a phrase is accepted. Its similarity must pass a threshold that is fitted to the book."""

    templates: TemplateOptions = TemplateOptions()
    candidates: int = 3
    min_confidence: float = 0.5
    # The threshold starts from the mean similarity of this many next best phrases,
    cohort_size: int = 8
    # goes this share of the way to the likeness among the phrase's own takes,
    consistency_weight: float = 0.3
    # and is then raised by this.
    evidence_threshold: float = 0.135
    # That likeness where there is one take. Each further take outweighs it more.
    prior_consistency: float = 0.45
    # What stands for the next best phrases in a book of one.
    missing_similarity: float = 0.05
    # The confidence is one half at the threshold, and about three quarters this far above it.
    evidence_scale: float = 0.03
    # A lead of this much over the second phrase keeps three quarters of the confidence, and a tie keeps none.
    margin_scale: float = 0.03
    # A reading waits for more if it is within this of being most like the part of a take before a pause.
    opening_margin: float = 0.1
    # Lookalikes are sought among this many phrases, at this confidence: a needless warning costs little.
    lookalike_neighbours: int = 8
    lookalike_confidence: float = 0.4


class TakeEndpointer(PhraseEndpointer):
    """Reads a short file whole if no speech is found in it, just as enrolment keeps it whole."""

    def utterances(self, activity: Activity) -> list[range]:
        found, total = super().utterances(activity), activity.total_frames
        if found or self.live or total is None or total > self.single_utterance_s * self.rate:
            return found
        return [range(activity.first, activity.first + len(activity.active))] if len(activity.active) else []


def pauses(take: Take, frame_rate: int) -> list[range]:
    """The frames inside a take where the lips rest for long enough that it might have ended."""
    runs = find_runs(is_moving(take.motion, frame_rate), round(EARLY_SILENCE_S * frame_rate))
    return [range(before.stop, after.start) for before, after in pairwise(runs)]


def spec_of(book: PhraseBook) -> RecogniserSpec:
    """What a book's recogniser asks of the pipeline. An utterance may pause as the book's takes do."""
    takes, rate = (take for takes in book.phrases.values() for take in takes), book.frame_rate
    longest_s = max((len(pause) / rate for take in takes for pause in pauses(take, rate)), default=0)
    min_silence_s = min(max(longest_s + _PAUSE_MARGIN_S, ISOLATED_PHRASES.min_silence_s), LONGEST_PAUSE_S)
    advice = "none of these phrases; if you meant one, give it another take (lipread phrases add)"
    return RecogniserSpec(
        "a phrase book",
        ("video",),
        replace(ISOLATED_PHRASES, min_silence_s=min_silence_s),
        advice,
        False,
        book.crop,
        book.frame_rate,
        "the phrases that you have recorded",
        endpointer=TakeEndpointer,
        sentences=Grammar.one_of(book.phrases) if book.phrases else None,
    )


class PhraseRecogniser:
    """Says which phrase of a book was mouthed. Later changes to the book do not reach it."""

    def __init__(self, book: PhraseBook, options: MatchOptions = MatchOptions()) -> None:
        if not book.phrases:
            raise LipreadError("the phrase book is empty; add a phrase first")
        self.spec, self._options = spec_of(book), options
        # A take that is there twice would make its phrase seem steadier than it is.
        self._takes = {phrase: list(dict.fromkeys(takes)) for phrase, takes in book.phrases.items()}
        self.phrases, rate = tuple(book.phrases), book.frame_rate
        rests = [
            (take, each) for takes in self._takes.values() for take in takes for each in pauses(take, rate)
        ]
        # What is seen of each take when it has reached a pause.
        seen = round(EARLY_SILENCE_S * rate)
        self._openings = [
            Features(*(each[: pause.start + seen] for each in take.features)) for take, pause in rests
        ]
        self._counts = counts = np.array([len(takes) for takes in self._takes.values()])
        self._firsts = firsts = counts.cumsum() - counts
        self._templates = Templates(
            [take for takes in self._takes.values() for take in takes], options.templates
        )
        following = [
            first + (at + 1) % count
            for first, count in zip(firsts, counts, strict=True)
            for at in range(count)
        ]
        likeness = np.add.reduceat(self._templates.compare_enrolled(following), firsts) / counts
        self._consistency = (likeness * (counts - 1) + options.prior_consistency) / counts

    def recognise(self, utterance: Utterance, state: State) -> list[Segment]:
        """The nearest phrase. There is none yet if the utterance may have come only to a pause."""
        video, _ = utterance.inputs(utterance.frames)
        if video is None:
            return []
        features = Features.of(video)
        if not utterance.active.any() and is_still(features.hog):
            return []
        return [self.match(features)] if utterance.ended or not self._may_go_on(features) else []

    def _may_go_on(self, features: Features) -> bool:
        """Whether this is about as like the part of some take before its pause as it is like a whole take."""
        if not self._openings:
            return False
        whole = self._templates.compare(features).max()
        opening = self._templates.compare_with(features, self._openings).max()
        return bool(opening > whole - self._options.opening_margin)

    def match(self, features: Features) -> Segment:
        """The phrase that a take is most like, and how sure that is."""
        scores = self._by_phrase(self._templates.compare(features))
        ranked = np.argsort(-scores, kind="stable")
        confidence = self._confidence(scores[ranked], self._consistency[ranked[0]])
        nearest = ranked[: self._options.candidates]
        return Segment(
            0.0,
            len(features.hog) / self.spec.frame_rate,
            self.phrases[ranked[0]],
            confidence=confidence,
            sure=confidence >= self._options.min_confidence,
            candidates=tuple(Candidate(self.phrases[at], max(float(scores[at]), 0.0)) for at in nearest),
        )

    def lookalike(self, phrase: str) -> str | None:
        """The phrase that most takes of this one would be taken for, if it were not in the book.

        It has to be left out, because a space that is fitted to two phrases always tells them apart.
        """
        takes, options = self._takes[phrase], self._options
        scores = self._by_phrase(self._templates.compare(takes[-1].features))
        others = [self.phrases[at] for at in np.argsort(-scores) if self.phrases[at] != phrase]
        if not others:
            return None
        rest = PhraseRecogniser(
            PhraseBook({other: self._takes[other] for other in others[: options.lookalike_neighbours]}),
            replace(options, min_confidence=options.lookalike_confidence),
        )
        votes = Counter(found.text for take in takes if (found := rest.match(take.features)).sure)
        return next((other for other, count in votes.items() if 2 * count > len(takes)), None)

    def _confidence(self, ranked: Floats, consistency: float) -> float:
        options, best = self._options, ranked[0]
        others = ranked[1 : 1 + options.cohort_size].tolist() or [options.missing_similarity]
        cohort = fmean(others)
        threshold = cohort + options.consistency_weight * (consistency - cohort) + options.evidence_threshold
        enrolled = (1 + math.tanh((best - threshold) / options.evidence_scale / 2)) / 2
        return enrolled * math.tanh(max(best - others[0], 0) / options.margin_scale)

    def _by_phrase(self, by_take: Floats) -> Floats:
        """Midway between a phrase's best take and its average one."""
        best, total = np.maximum.reduceat(by_take, self._firsts), np.add.reduceat(by_take, self._firsts)
        return np.asarray((best + total / self._counts) / 2, np.float32)


def load_phrases(book: str | os.PathLike[str]) -> PhraseRecogniser:
    """A recogniser for the phrase book in a file."""
    phrase_book = PhraseBook.read(Path(book))
    try:
        return PhraseRecogniser(phrase_book)
    except LipreadError as error:
        raise LipreadError(f"{book}: {error}") from error
