"""Checking given text against a file: timing a script, finding a phrase, and choosing between wordings."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate, groupby, pairwise
from statistics import fmean, mode

import numpy as np

from lipread.errors import LipreadError
from lipread.media.source import MediaSource
from lipread.pipeline.emissions import Claim, Emissions, EmissionSource, ModelEmissions, Place
from lipread.pipeline.frame_outputs import Read
from lipread.pipeline.heard_text import HeardText
from lipread.pipeline.rescoring import rescore
from lipread.pipeline.selection import Selection
from lipread.recognisers.confidence import sigmoid
from lipread.recognisers.protocol import CtcModel
from lipread.recognisers.whisper.recogniser import WhisperRecogniser
from lipread.search.alignment import Placement, ScriptIndex
from lipread.search.spotting import Phrase, SpottingOptions, spot
from lipread.text.line_breaks import one_line
from lipread.text.script import marked_unsaid, script_words, without_directions
from lipread.text.segments import Candidate, Segment, Word
from lipread.text.sentences import ends_sentence
from lipread.text.transcript import Transcript

MAX_PHRASE_WORDS = 100
MAX_WORDINGS = 200
MAX_WORD_LETTERS = 500
_UNSAID_WORDS_NAMED = 5


@dataclass(frozen=True)
class TextSearchOptions:
    """The thresholds of `align`, `find` and `rank`.

    A word's cost is how far its frames are below the model's best tokens, in nats a frame.
    """

    spotting: SpottingOptions = SpottingOptions()
    # A place is kept if it gains more than this for each word, in nats. Below it, no times are given.
    min_word_gain: float = -2.0
    # The mean cost of its words at which a line or a wording is as likely to be said as not.
    even_line_cost: float = 2.0
    # For `find`, which must get every word right: the same for the worst word.
    even_word_cost: float = 0.9
    # The change in either cost that multiplies the odds by e.
    cost_scale: float = 0.4
    # By the sound, a word may be this many nats less likely than what Whisper wrote, and still count as said.
    # A script or a wording is probably right, and a phrase that is only like what was heard is probably not.
    script_tolerance: float = 7.0
    phrase_tolerance: float = 2.0
    # A pause inside a phrase that is found costs 1 for each second beyond this.
    max_pause_s: float = 2.0
    # Neighbouring frames are not independent, so `rank` divides gains by this before it shares them out.
    temperature: float = 2.5
    # `align` spots a script in pieces of at most this many words, and this many pieces at a time.
    piece_words: int = 8
    shortlist: int = 96
    # A piece is given this many places more than the script needs, since like words are said out of turn.
    spare_places: int = 3
    # A place is worth 1/e as much for each such step in its cost, so that poor fits never outweigh good ones.
    worth_scale: float = 4.0
    # The rows of emissions that are allowed for each word, which is about 1.2 s of a 25 fps model's.
    rows_per_word: int = 30
    # The tokens that one Viterbi pass takes, which bounds its memory.
    pass_tokens: int = 4096


def open_emissions(selection: Selection, read: Read, media: MediaSource) -> EmissionSource:
    """What is searched in a file: the model's emissions if it has any, and otherwise its words."""
    recogniser, spec, language = selection.recogniser, selection.spec, selection.language
    if isinstance(recogniser, CtcModel):
        return ModelEmissions(recogniser, read, language, by_face=selection.lips)
    if isinstance(speech := spec.parts.speech if spec.parts else recogniser, WhisperRecogniser):
        return HeardText(spec.name, read, language, speech.spec.name, partial(rescore, speech, media))
    return HeardText(spec.name, read, language)


class TextSearch:
    """Checks text against one file. The methods are those of `Reader`, which describes them."""

    def __init__(
        self,
        source: EmissionSource,
        options: TextSearchOptions = TextSearchOptions(),
        min_confidence: float | None = None,
    ) -> None:
        self._source, self._options = source, options
        self._min_confidence = 0.5 if min_confidence is None else min_confidence

    def align(self, script: str) -> Transcript:
        lines = [one_line(line) for line in script.splitlines()]
        numbered = [(at, piece) for at, line in enumerate(lines) for piece in self._pieces(line)]
        if not (pieces := [piece for _, piece in numbered]):
            raise LipreadError("the script holds no words to be said")
        places = self._source.check_script(pieces, self._in_order(pieces), self._options.script_tolerance)
        segments: list[Segment] = []
        unsaid: list[str] = []
        for line, numbers in groupby(range(len(pieces)), lambda number: numbered[number][0]):
            own = [(pieces[at], places[at]) for at in numbers]
            segment, marked = self._line(lines[line], own, segments[-1].end if segments else 0.0)
            segments.append(segment)
            unsaid += [f"{word!r} in line {line + 1}" for word in marked if segment.sure]
        return Transcript(tuple(segments), _align_advice(segments, unsaid))

    def find(self, phrase: str) -> Transcript:
        words, options = _phrase_words(phrase), self._options
        phrases = self._spell([words])
        claims = [
            Claim(words, place)
            for block in self._blocks(phrases)
            for place in self._spot(block, phrases, {0: len(block.faces)}, options.min_word_gain)
        ]
        segments = []
        for place in self._source.check_phrases(claims, options.phrase_tolerance):
            pause_s = max((after.start - before.end for before, after in pairwise(place.words)), default=0)
            cost = max(place.costs) + max(pause_s - options.max_pause_s, 0)
            confidence = self._probability(cost, options.even_word_cost)
            segments.append(self._segment(one_line(phrase), _named(words, place), place.face, confidence))
        best = _best_apart(segments)
        return Transcript(best, None if any(each.sure for each in best) else "the phrase was not found")

    def rank(self, wordings: Sequence[str]) -> Transcript:
        texts, options = list(dict.fromkeys(wordings)), self._options
        if not 1 <= len(texts) <= MAX_WORDINGS:
            raise LipreadError(f"give from 1 to {MAX_WORDINGS} wordings to choose between")
        words = [_phrase_words(text) for text in texts]
        phrases, best = self._spell(words), dict[int, Place]()
        for block in self._blocks(phrases):
            for place in self._spot(
                block, phrases, dict.fromkeys(range(len(texts)), options.spare_places), -math.inf
            ):
                if place.phrase not in best or place.gain > best[place.phrase].gain:
                    best[place.phrase] = place
        claims = [Claim(words[at], place) for at, place in best.items()]
        best = {each.phrase: each for each in self._source.check_phrases(claims, options.script_tolerance)}
        gains = np.array([best[at].gain if at in best else -1e9 for at in range(len(texts))])
        shares = np.exp((gains - gains.max()) / options.temperature)
        shares /= shares.sum()
        order = np.argsort(-shares, kind="stable").tolist()
        candidates, first = tuple(Candidate(texts[at], float(shares[at])) for at in order), order[0]
        if first not in best:
            nothing = Segment(0, 0, texts[first], confidence=0.0, sure=False, candidates=candidates)
            return Transcript((nothing,), advice="no speech is long enough for any of these wordings")
        place = best[first]
        fit = self._probability(fmean(place.costs), options.even_line_cost)
        if self._source.judges_words:
            fit = min(fit, *(word.probability for word in place.words))
        # The lead over all the others together, so that a close second leaves little confidence.
        lead = max(2 * float(shares[first]) - 1, 0) ** 2
        segment = self._segment(texts[first], _named(words[first], place), place.face, fit * lead)
        advice = (
            "none of these wordings fits" if fit < lead else "the best wordings are too alike to tell apart"
        )
        return Transcript((replace(segment, candidates=candidates),), None if segment.sure else advice)

    def _pieces(self, line: str) -> Iterator[list[str]]:
        """Of even lengths within each sentence, since a speaker may stop for long between two."""
        for words in filter(None, map(script_words, without_directions(line).split("\n"))):
            ends = [at for at, pair in enumerate(pairwise(words), 1) if ends_sentence(*pair)]
            for start, stop in pairwise([0, *ends, len(words)]):
                count = math.ceil((stop - start) / self._options.piece_words)
                cuts = [start + (stop - start) * part // count for part in range(count + 1)]
                yield from (words[first:last] for first, last in pairwise(cuts))

    def _in_order(self, pieces: list[list[str]]) -> list[Place | None]:
        """The place of each piece in the best run of places that follows the script."""
        index, options = ScriptIndex(self._spell(pieces)), self._options
        places: list[Place] = []
        for block in self._blocks(index.phrases):
            shortlist = index.shortlist(block.log_probs, options.shortlist)
            wanted = {at: index.occurrences(at) + options.spare_places for at in shortlist}
            places += self._spot(block, index.phrases, wanted, options.min_word_gain)

        def worth(place: Place) -> float:
            surplus = place.gain - options.min_word_gain * len(place.words)
            return surplus * math.exp(-fmean(place.costs) / options.worth_scale)

        chosen = index.in_order([Placement(each.phrase, *each.middles, worth(each)) for each in places])
        return [places[chosen[at]] if at in chosen else None for at in range(len(pieces))]

    def _spell(self, texts: Sequence[list[str]]) -> list[Phrase]:
        words = dict.fromkeys(word for text in texts for word in text)
        if len(longest := max(words, key=len)) > MAX_WORD_LETTERS:
            raise LipreadError(f"{longest[:60]!r}: a word has at most {MAX_WORD_LETTERS} letters")
        tokens = {word: self._source.spell(word) for word in words}
        return [tuple(tokens[word] for word in text) for text in texts]

    def _blocks(self, phrases: Sequence[Phrase]) -> Iterator[Emissions]:
        """They overlap by enough for any phrase to lie whole in one."""
        overlap = self._options.rows_per_word * max(self._options.piece_words, *map(len, phrases))
        return self._source.blocks(overlap + max(overlap, 1000), overlap)

    def _spot(
        self, block: Emissions, phrases: Sequence[Phrase], wanted: dict[int, int], min_word_gain: float
    ) -> Iterator[Place]:
        """`wanted` has the most places to give for each phrase that is looked for."""
        options = replace(self._options.spotting, hold=self._source.hold)
        totals = dict(zip(wanted, accumulate(sum(map(len, phrases[at])) for at in wanted), strict=True))
        for _, group in groupby(wanted, lambda at: totals[at] // self._options.pass_tokens):
            numbers = list(group)
            some, most = [phrases[at] for at in numbers], [wanted[at] for at in numbers]
            for hit in spot(block.log_probs, some, options, min_word_gain, most):
                yield self._source.place(block, hit._replace(phrase=numbers[hit.phrase]))

    def _line(
        self, text: str, pieces: list[tuple[list[str], Place | None]], after_s: float
    ) -> tuple[Segment, list[str]]:
        """A line's segment, and the words that are marked in it as not said.

        Words that were not found get no times. A line with none has no length, and is never sure.
        """
        if not (places := [place for _, place in pieces if place]):
            return Segment(after_s, after_s, text, confidence=0.0, sure=False), []
        timed: list[Word] = []
        costs: list[float] = []
        marked, shown, spoken, done = [], [], without_directions(text), 0
        for piece, place in pieces:
            costs += place.costs if place else [self._options.spotting.max_cost] * len(piece)
            for at, written in enumerate(piece):
                word, first = place.words[at] if place else None, spoken.index(written, done)
                unsaid = (
                    self._source.judges_words and (word.probability if word else 0) < self._min_confidence
                )
                marked += [written] * unsaid
                shown += [text[done:first], marked_unsaid(written) if unsaid else written]
                done = first + len(written)
                if word:
                    start = max(word.start, timed[-1].end if timed else after_s)
                    timed.append(replace(word, word=shown[-1], start=start, end=max(word.end, start)))
        confidence = self._probability(fmean(costs), self._options.even_line_cost)
        face = mode(place.face for place in places)
        return self._segment("".join(shown) + text[done:], timed, face, confidence), marked

    def _segment(self, text: str, words: list[Word], face: int | None, confidence: float) -> Segment:
        sure, hidden = confidence >= self._min_confidence, mode(word.hidden for word in words)
        return Segment(
            words[0].start, words[-1].end, text, face, confidence, sure, tuple(words), hidden=hidden
        )

    def _probability(self, cost: float, even_cost: float) -> float:
        return sigmoid((even_cost - cost) / self._options.cost_scale)


def _phrase_words(text: str) -> list[str]:
    if not 1 <= len(words := script_words(one_line(text))) <= MAX_PHRASE_WORDS:
        raise LipreadError(f"{one_line(text)[:60]!r}: a phrase has from 1 to {MAX_PHRASE_WORDS} words")
    return words


def _named(words: list[str], place: Place) -> list[Word]:
    return [replace(timed, word=word) for word, timed in zip(words, place.words, strict=True)]


def _align_advice(segments: list[Segment], unsaid: list[str]) -> str | None:
    advice = []
    if unsure := [each.text for each in segments if not each.sure]:
        advice.append(
            f"{len(unsure)} of {len(segments)} lines are not shown to be said, and are marked unsure in "
            f"-f json; the first is {unsure[0][:60]!r}"
        )
    if unsaid:
        named, more = ", ".join(unsaid[:_UNSAID_WORDS_NAMED]), len(unsaid) - _UNSAID_WORDS_NAMED
        advice.append(
            f"words that were not heard are marked [like this?]: {named}" + f" and {more} more" * (more > 0)
        )
    return "; ".join(advice) or None


def _best_apart(segments: list[Segment]) -> tuple[Segment, ...]:
    """Best first. Blocks overlap, so a place may have been found twice."""
    kept: list[Segment] = []
    for segment in sorted(segments, key=lambda each: (each.face is None, each.face, each.start)):
        if not kept or kept[-1].face != segment.face or (segment.start + segment.end) / 2 >= kept[-1].end:
            kept.append(segment)
        elif segment.confidence > kept[-1].confidence:
            kept[-1] = segment
    return tuple(sorted(kept, key=lambda each: (-each.confidence, each.start)))
