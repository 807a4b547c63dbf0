"""Checking given text against a file: timing a script, finding a phrase, and choosing between wordings."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, groupby, pairwise
from statistics import fmean
from typing import NamedTuple

import numpy as np

from lipread.errors import LipreadError, ModelError
from lipread.pipeline.emissions import Emissions, EmissionSource
from lipread.recognisers.confidence import sigmoid
from lipread.search.alignment import Placement, ScriptIndex
from lipread.search.spotting import Hit, Phrase, SpottingOptions, spot
from lipread.text.captions import one_line
from lipread.text.script import ScriptWord, script_words, spoken_parts
from lipread.text.segments import Candidate, Segment, Word
from lipread.text.sentences import ends_sentence
from lipread.text.transcript import Transcript

MAX_PHRASE_WORDS = 100
MAX_WORDINGS = 200
MAX_WORD_LETTERS = 500


@dataclass(frozen=True)
class TextSearchOptions:
    """A word's cost is how far its frames are below the model's best tokens, in nats a frame."""

    spotting: SpottingOptions = SpottingOptions()
    # A place is kept if it gains more than this for each word, in nats. Below it, no times are given.
    min_word_gain: float = -2.0
    # The mean cost of its words at which a line or a wording is as likely to be said as not.
    even_line_cost: float = 2.0
    # For `find`, which must get every word right: the same for the worst word.
    even_word_cost: float = 1.8
    # The change in either cost that multiplies the odds by e.
    cost_scale: float = 0.4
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


class _Place(NamedTuple):
    phrase: int
    gain: float
    # Timed, with no text yet.
    words: tuple[Word, ...]
    costs: list[float]
    face: int | None

    @property
    def onset(self) -> float:
        return (self.words[0].start + self.words[0].end) / 2

    @property
    def offset(self) -> float:
        return (self.words[-1].start + self.words[-1].end) / 2


class TextSearch:
    """`open_source` is given all the text to be spelt, and reads nothing until its blocks are asked for."""

    def __init__(
        self,
        open_source: Callable[[str], EmissionSource],
        language: str,
        options: TextSearchOptions,
        min_confidence: float | None = None,
    ) -> None:
        self._open_source, self._language, self._options = open_source, language, options
        self._min_confidence = 0.5 if min_confidence is None else min_confidence

    def align(self, script: str) -> Transcript:
        lines = [one_line(line) for line in script.splitlines()]
        pieces = [(at, piece) for at, line in enumerate(lines) for piece in self._pieces(line)]
        if not pieces:
            raise LipreadError("the script holds no words to be said")
        source, phrases = self._spell([piece for _, piece in pieces])
        index, options, least = ScriptIndex(phrases), self._options, self._options.min_word_gain
        places: list[_Place] = []
        for block in self._blocks(source, phrases):
            wanted = {
                at: index.occurrences(at) + options.spare_places
                for at in index.shortlist(block.log_probs, options.shortlist)
            }
            places += self._spot(source, block, index.phrases, wanted, least)
        worths = [
            (each.gain - least * len(each.words)) * math.exp(-fmean(each.costs) / options.worth_scale)
            for each in places
        ]
        chosen = index.in_order(
            [
                Placement(each.phrase, each.onset, each.offset, worth)
                for each, worth in zip(places, worths, strict=True)
            ]
        )
        segments: list[Segment] = []
        for line, numbers in groupby(range(len(pieces)), lambda number: pieces[number][0]):
            own = [(pieces[at][1], places[chosen[at]] if at in chosen else None) for at in numbers]
            segments.append(self._line(lines[line], own, segments[-1].end if segments else 0.0))
        if not (unsure := [each.text for each in segments if not each.sure]):
            return Transcript(tuple(segments))
        return Transcript(
            tuple(segments),
            f"{len(unsure)} of {len(segments)} lines are not shown to be said, and are marked unsure in "
            f"-f json; the first is {unsure[0][:60]!r}",
        )

    def find(self, phrase: str) -> Transcript:
        words, options = self._phrase(phrase), self._options
        source, phrases = self._spell([words])
        segments: list[Segment] = []
        for block in self._blocks(source, phrases):
            for place in self._spot(source, block, phrases, {0: len(block.faces)}, options.min_word_gain):
                pause_s = max(
                    (after.start - before.end for before, after in pairwise(place.words)), default=0
                )
                cost = max(place.costs) + max(pause_s - options.max_pause_s, 0)
                confidence = self._probability(cost, options.even_word_cost)
                segments.append(self._segment(one_line(phrase), _named(words, place), place.face, confidence))
        best = _best_apart(segments)
        return Transcript(
            best, advice=None if any(each.sure for each in best) else "the phrase was not found"
        )

    def rank(self, wordings: Sequence[str]) -> Transcript:
        texts = list(dict.fromkeys(wordings))
        if not 1 <= len(texts) <= MAX_WORDINGS:
            raise LipreadError(f"give from 1 to {MAX_WORDINGS} wordings to choose between")
        words = [self._phrase(text) for text in texts]
        source, phrases = self._spell(words)
        best: dict[int, _Place] = {}
        for block in self._blocks(source, phrases):
            for place in self._spot(source, block, phrases, dict.fromkeys(range(len(texts)), 1), -math.inf):
                if place.phrase not in best or place.gain > best[place.phrase].gain:
                    best[place.phrase] = place
        gains = np.array([best[at].gain if at in best else -1e9 for at in range(len(texts))])
        shares = np.exp((gains - gains.max()) / self._options.temperature)
        shares /= shares.sum()
        order = np.argsort(-shares, kind="stable").tolist()
        candidates, first = tuple(Candidate(texts[at], float(shares[at])) for at in order), order[0]
        if first not in best:
            nothing = Segment(0, 0, texts[first], confidence=0.0, sure=False, candidates=candidates)
            return Transcript((nothing,), advice="no speech is long enough for any of these wordings")
        fit = self._probability(fmean(best[first].costs), self._options.even_line_cost)
        # The lead over all the others together, so that a close second leaves little confidence.
        lead = max(2 * float(shares[first]) - 1, 0) ** 2
        segment = self._segment(texts[first], _named(words[first], best[first]), best[first].face, fit * lead)
        advice = (
            "none of these wordings fits" if fit < lead else "the best wordings are too alike to tell apart"
        )
        return Transcript((replace(segment, candidates=candidates),), None if segment.sure else advice)

    def _phrase(self, text: str) -> list[ScriptWord]:
        if not 1 <= len(words := script_words(text, self._language)) <= MAX_PHRASE_WORDS:
            raise LipreadError(f"{one_line(text)[:60]!r}: a phrase has from 1 to {MAX_PHRASE_WORDS} words")
        return words

    def _pieces(self, line: str) -> Iterator[list[ScriptWord]]:
        """Of even lengths within each sentence, since a speaker may stop for long between two."""
        for words in (script_words(part, self._language) for part in spoken_parts(line)):
            pairs = enumerate(pairwise(word.written for word in words), 1)
            ends = [at for at, pair in pairs if ends_sentence(*pair)]
            for start, stop in pairwise([0, *ends, len(words)] if words else []):
                count = math.ceil((stop - start) / self._options.piece_words)
                cuts = [start + (stop - start) * part // count for part in range(count + 1)]
                yield from (words[first:last] for first, last in pairwise(cuts))

    def _spell(self, texts: Sequence[list[ScriptWord]]) -> tuple[EmissionSource, list[Phrase]]:
        words = dict.fromkeys(word for text in texts for word in text)
        source = self._open_source(" ".join(word.spoken for word in words))
        tokens = {}
        for word in words:
            if len(word.spoken) > MAX_WORD_LETTERS:
                raise LipreadError(f"{word.written[:60]!r}: a word has at most {MAX_WORD_LETTERS} letters")
            try:
                tokens[word] = tuple(
                    token for part in word.spoken.split() for token in source.tokenizer.encode(part)
                )
            except LipreadError as error:
                lips = "-m auto-avsr reads any English from the lips, and " if word.spoken.isascii() else ""
                raise ModelError(
                    f"{source.name} cannot spell {word.written!r}; {lips}-m whisper-base reads any language "
                    "from the sound"
                ) from error
        return source, [tuple(tokens[word] for word in text) for text in texts]

    def _blocks(self, source: EmissionSource, phrases: Sequence[Phrase]) -> Iterable[Emissions]:
        """They overlap by enough for any phrase to lie whole in one."""
        overlap = self._options.rows_per_word * max(self._options.piece_words, *map(len, phrases))
        return source.blocks(overlap + max(overlap, 1000), overlap)

    def _spot(
        self,
        source: EmissionSource,
        block: Emissions,
        phrases: Sequence[Phrase],
        wanted: dict[int, int],
        min_word_gain: float,
    ) -> Iterator[_Place]:
        """`wanted` has the most places to give for each phrase that is looked for."""
        options = replace(self._options.spotting, hold=source.hold)
        totals = dict(zip(wanted, accumulate(sum(map(len, phrases[at])) for at in wanted), strict=True))
        for _, group in groupby(wanted, lambda at: totals[at] // self._options.pass_tokens):
            numbers = list(group)
            some, most = [phrases[at] for at in numbers], [wanted[at] for at in numbers]
            for hit in spot(block.log_probs, some, options, min_word_gain, most):
                words = source.timed_words(block, hit)
                yield _Place(numbers[hit.phrase], hit.gain, words, hit.costs.tolist(), _face(block, hit))

    def _line(
        self, text: str, pieces: list[tuple[list[ScriptWord], _Place | None]], after_s: float
    ) -> Segment:
        """Words that were not found get no times. A line with none has no length, and is never sure."""
        timed: list[Word] = []
        costs: list[float] = []
        for piece, place in pieces:
            costs += place.costs if place else [self._options.spotting.max_cost] * len(piece)
            for word in _named(piece, place) if place else ():
                start = max(word.start, timed[-1].end if timed else after_s)
                timed.append(replace(word, start=start, end=max(word.end, start)))
        if not timed:
            return Segment(after_s, after_s, text, confidence=0.0, sure=False)
        [(face, _)] = Counter(place.face for _, place in pieces if place).most_common(1)
        return self._segment(text, timed, face, self._probability(fmean(costs), self._options.even_line_cost))

    def _segment(self, text: str, words: list[Word], face: int | None, confidence: float) -> Segment:
        sure = confidence >= self._min_confidence
        return Segment(words[0].start, words[-1].end, text, face, confidence, sure, tuple(words))

    def _probability(self, cost: float, even_cost: float) -> float:
        return sigmoid((even_cost - cost) / self._options.cost_scale)


def _named(words: list[ScriptWord], place: _Place) -> list[Word]:
    return [replace(timed, word=word.written) for word, timed in zip(words, place.words, strict=True)]


def _face(block: Emissions, hit: Hit) -> int | None:
    [(face, _)] = Counter(block.faces[hit.firsts].tolist()).most_common(1)
    return None if face < 0 else int(face)


def _best_apart(segments: list[Segment]) -> tuple[Segment, ...]:
    """Best first. Blocks overlap, so a place may have been found twice."""
    kept: list[Segment] = []
    for segment in sorted(segments, key=lambda each: (each.face is None, each.face, each.start)):
        if not kept or kept[-1].face != segment.face or (segment.start + segment.end) / 2 >= kept[-1].end:
            kept.append(segment)
        elif segment.confidence > kept[-1].confidence:
            kept[-1] = segment
    return tuple(sorted(kept, key=lambda each: (-each.confidence, each.start)))
