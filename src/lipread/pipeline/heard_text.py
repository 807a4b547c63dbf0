"""Searching with a recogniser that has no emissions, such as Whisper.

Its transcript is searched letter by letter, which finds a place in spite of small mishearings. Whole words
are then matched there, and those that differ are scored against the sound.
"""

import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from difflib import SequenceMatcher
from functools import cached_property
from itertools import accumulate, groupby, pairwise
from statistics import mode
from typing import NamedTuple

import numpy as np

from lipread.pipeline.emissions import Claim, Emissions, EmissionSource, Place, certain_rows
from lipread.pipeline.frame_outputs import Read
from lipread.pipeline.rescoring import FOLLOWING_WORDS, Difference, Passage, SpokenWord
from lipread.search.spotting import Hit
from lipread.text.script import script_words, spoken_form
from lipread.text.segments import Segment, Word
from lipread.text.tokens import BLANK

# Gives each difference's log-likelihood ratio of the given words to the heard ones.
Rescore = Callable[[Sequence[Difference]], list[float]]

# Each letter has a row, with blank rows between for letters that were missed, and more between words.
_SPARE_ROWS_BETWEEN_WORDS = 4
# With this for a wrong letter, a place is spotted where about half of its letters are right.
_WRONG_LETTER_LOG_PROB = -6.0
# What a difference's second and third words may each lose to the heard ones, in nats. More words get no
# more, since any fluent sentence costs little for each word.
_FURTHER_WORD_TOLERANCE = 2.5
_MAX_WORD_COST = 6.0
# A piece of a script whose words cost more than this on average is somewhere else, or nowhere.
_MAX_PIECE_COST = 3.6
# About as many words as a window of sound holds before a phrase.
_CONTEXT_WORDS = 150
_MISSED_WORD_S = 0.3
# Whisper leaves these out even where they are said.
_ENGLISH_FILLER = re.compile(r"u+[hm]+|er+m*|[ae]+h+m*|h?mm+|hm")
_END_MARKS = re.compile(r"[.,?!;:\u3001\u3002]*$")


class _Edit(NamedTuple):
    """A difference, with the numbers of the claim and of its words that answer for it."""

    difference: Difference
    claim: int
    words: list[int]


class HeardText(EmissionSource):
    """A recogniser's words, as if it had spelt them out. `rescore` judges those of the model `rescorer`."""

    judges_words = True

    def __init__(
        self,
        name: str,
        read: Read,
        language: str | None,
        rescorer: str | None = None,
        rescore: Rescore = lambda differences: [-np.inf] * len(differences),
    ) -> None:
        super().__init__(name, by_face=False)
        self._read, self._given_language, self._rescorer, self._rescore = read, language, rescorer, rescore
        self._letters: dict[str, int] = {}

    def spell(self, word: str) -> tuple[int, ...]:
        letters = "".join(each.plain for each in self._spoken(word))
        return tuple(self._letters.setdefault(letter, len(self._letters) + 2) for letter in letters)

    def place(self, block: Emissions, hit: Hit) -> Place:
        numbers = block.words[hit.firsts[0] : hit.lasts[-1] + 1]
        heard = range(int(numbers[0]), int(numbers[-1]) + 1)
        # The letters of a word that is matched only in part count against the place.
        spoken = block.log_probs[:, BLANK] < 0
        outside = (spoken & np.isin(block.words, heard)).sum() - spoken[
            hit.firsts[0] : hit.lasts[-1] + 1
        ].sum()
        return super().place(block, hit)._replace(gain=hit.gain - float(outside), heard=heard)

    def check_phrases(self, claims: Sequence[Claim], tolerance: float) -> list[Place]:
        places: list[Place] = []
        edits: list[_Edit] = []
        for at, (words, place) in enumerate(claims):
            start, stop = place.heard.start, place.heard.stop
            text = self._heard[max(start - _CONTEXT_WORDS, 0) : start]
            places.append(self._rewrite(text, edits, at, Claim(words, place), whole=True))
            text += self._heard[stop : stop + FOLLOWING_WORDS]
        return self._judged(places, edits, tolerance)

    def check_script(
        self, pieces: Sequence[Sequence[str]], places: Sequence[Place | None], tolerance: float
    ) -> list[Place | None]:
        # One text for all, so that each difference is judged after the script's own spelling of earlier ones.
        text: list[SpokenWord] = []
        edits: list[_Edit] = []
        rewritten, done = [], 0
        spans = self._spans(pieces, places)
        for at, (number, span) in enumerate(spans.items()):
            text += self._heard[done : span.start]
            claim, done = Claim(pieces[number], Place(number, 0, (), [], None, span)), span.stop
            rewritten.append(self._rewrite(text, edits, at, claim, whole=False))
        text += self._heard[done:]
        judged = {place.phrase: place for place in self._judged(rewritten, edits, tolerance)}
        return [
            place if place and np.mean(place.costs) < _MAX_PIECE_COST else None
            for place in map(judged.get, range(len(pieces)))
        ]

    @cached_property
    def _segments(self) -> list[Segment]:
        # An unsure guess among a few fixed answers would match by chance.
        return [each for each in self._read(None) if each.text and (each.sure or not each.candidates)]

    @cached_property
    def _language(self) -> str:
        languages = [each.language for each in self._segments if each.language for _ in each.words]
        return self._given_language or mode(languages or ["en"])

    @cached_property
    def _heard(self) -> list[SpokenWord]:
        heard = []
        for segment in self._segments:
            language = segment.language if segment.model == self._rescorer else None
            sentence = SpokenWord("", "", 0, 0, segment.start, segment.face, language)
            for word in segment.words or [Word(segment.text, segment.start, segment.end)]:
                heard += _timed(
                    self._spoken(word.word), word.start, word.end, sentence._replace(hidden=word.hidden)
                )
        return heard

    def _spoken(self, written: str) -> list[SpokenWord]:
        """Figures are written out, so that Whisper's liking for them favours neither side."""
        written = unicodedata.normalize("NFKC", written).strip()
        parts = script_words(spoken_form(written, self._language))
        if len(parts) == 1 and not any(map(str.isdigit, written)):
            return [SpokenWord(parts[0], written)]
        marks = [*[""] * (len(parts) - 1), _end_marks(written)]
        return [SpokenWord(part, part + mark) for part, mark in zip(parts, marks, strict=False)]

    def _utterances(self) -> Iterator[Emissions]:
        for _, sentence in groupby(enumerate(self._heard), lambda each: each[1].sentence_start):
            columns: list[int] = []
            times_s: list[float] = []
            numbers: list[int] = []
            for number, word in sentence:
                rows = [row for letter in word.plain for row in (self._letters.get(letter, 1), BLANK)][:-1]
                columns += rows + [BLANK] * _SPARE_ROWS_BETWEEN_WORDS
                times_s += [
                    *np.linspace(word.start, word.end, len(rows)),
                    *[word.end] * _SPARE_ROWS_BETWEEN_WORDS,
                ]
                numbers += [number] * (len(rows) + _SPARE_ROWS_BETWEEN_WORDS)
            log_probs = certain_rows(columns, len(self._letters) + 2, _WRONG_LETTER_LOG_PROB)
            yield Emissions(log_probs, np.array(times_s), np.full(len(columns), -1), np.array(numbers))

    def _spans(self, pieces: Sequence[Sequence[str]], places: Sequence[Place | None]) -> dict[int, range]:
        """The heard words of each piece that has any, in order and apart."""
        plain = [[each.plain for word in piece for each in self._spoken(word)] for piece in pieces]
        spans = {at: place.heard for at, place in enumerate(places) if place}
        for left, right in pairwise(list(spans)):
            shared = range(max(spans[right].start, spans[left].start), spans[left].stop)
            if spans[right].start < spans[left].stop:
                votes = [(self._heard[at].plain in plain[left][-len(shared) - 1 :]) - 0.5 for at in shared]
                cut = shared.start + int(np.argmax([0, *accumulate(votes)]))
                spans[left], spans[right] = (
                    range(spans[left].start, cut),
                    range(cut, max(spans[right].stop, cut)),
                )
        # Pieces that were not spotted share the words between their neighbours, if those are about as long.
        bounds = {-1: range(0), **spans, len(pieces): range(len(self._heard), len(self._heard))}
        for left, right in pairwise(bounds):
            first, count = bounds[left].stop, bounds[right].start - bounds[left].stop
            sizes = [0, *accumulate(len(plain[at]) for at in range(left + 1, right))]
            if sizes[-1] and sizes[-1] / 2 <= count <= 2 * sizes[-1]:
                cuts = [first + round(count * size / sizes[-1]) for size in sizes]
                spans |= {at: range(*span) for at, span in enumerate(pairwise(cuts), left + 1)}
        return {at: spans[at] for at in sorted(spans) if spans[at]}

    def _rewrite(
        self, text: list[SpokenWord], edits: list[_Edit], number: int, claim: Claim, *, whole: bool
    ) -> Place:
        """Add a claim's words to `text` in place of the heard ones, and what differs to `edits`.

        With `whole`, heard words that the claim lacks count against it. Otherwise they stay in the text.
        """
        owners, given = zip(
            *((at, each) for at, word in enumerate(claim.words) for each in self._spoken(word)), strict=True
        )
        span = claim.place.heard
        heard, timed = self._heard[span.start : span.stop], []
        ours, theirs = ([each.plain for each in side] for side in (given, heard))
        matcher = SequenceMatcher(None, ours, theirs, autojunk=False)
        for kind, first, stop, heard_first, heard_stop in matcher.get_opcodes():
            rival = heard[heard_first:heard_stop]
            own = (
                rival
                if kind == "equal"
                else self._in_place_of(given[first:stop], rival, span.start + heard_first)
            )
            timed += own
            said, rival_said = ([each for each in side if not _is_filler(each)] for side in (own, rival))
            if _letters(said) == _letters(rival_said) or not (said or whole):
                text += rival
                continue
            replaced = Passage(self._heard, span.start + heard_first, span.start + heard_stop)
            difference = Difference(Passage(text, len(text), len(text) + len(said)), replaced)
            blamed = [owners[at] for at in range(first, stop) if not _is_filler(timed[at])]
            edits.append(_Edit(difference, number, blamed or [owners[min(first, len(owners) - 1)]]))
            text += said
        parts = [
            [each for _, each in group]
            for _, group in groupby(zip(owners, timed, strict=True), lambda x: x[0])
        ]
        words = tuple(
            Word("", round(part[0].start, 3), round(part[-1].end, 3), hidden=part[0].hidden) for part in parts
        )
        return claim.place._replace(words=words, face=mode(each.face for each in heard))

    def _in_place_of(self, given: Sequence[SpokenWord], rival: list[SpokenWord], at: int) -> list[SpokenWord]:
        """The given words with the times and last punctuation of their rivals, which begin at `at`."""
        if not given:
            return []
        if rival:
            start, end, like, marks = rival[0].start, rival[-1].end, rival[0], _end_marks(rival[-1].written)
        else:
            like, marks = self._heard[max(at - 1, 0)], ""
            start = like.end if at else like.start
            room = self._heard[at].start if at < len(self._heard) else start
            end = max(min(start + _MISSED_WORD_S * len(given), room), start)
        last = given[-1]._replace(written=_END_MARKS.sub(marks, given[-1].written, count=1))
        return _timed([*given[:-1], last], start, end, like)

    def _judged(self, places: list[Place], edits: list[_Edit], tolerance: float) -> list[Place]:
        """A word is as likely said as not where the sound favours the heard ones by `tolerance` nats."""
        costs = [np.zeros(len(place.words)) for place in places]
        gains = [tolerance * len(place.heard) for place in places]
        for edit, ratio in zip(edits, self._rescore([edit.difference for edit in edits]), strict=True):
            allowed = tolerance + _FURTHER_WORD_TOLERANCE * min(len(edit.words) - 1, 2)
            ratio = ratio if ratio > -np.inf else -(tolerance + _MAX_WORD_COST) * len(edit.words)
            costs[edit.claim][edit.words] += np.logaddexp(0, -ratio - allowed)
            gains[edit.claim] += ratio
        return [
            place._replace(
                gain=gain,
                costs=np.minimum(own, _MAX_WORD_COST).tolist(),
                words=tuple(
                    replace(word, probability=float(p))
                    for word, p in zip(place.words, np.exp(-own), strict=True)
                ),
            )
            for place, own, gain in zip(places, costs, gains, strict=True)
        ]


def _timed(words: Sequence[SpokenWord], start: float, end: float, like: SpokenWord) -> list[SpokenWord]:
    """The words share the time by their lengths, and take all else from `like`."""
    letters = [0, *accumulate(len(word.plain) for word in words)]
    spans = pairwise(start + (end - start) * count / max(letters[-1], 1) for count in letters)
    return [
        like._replace(plain=word.plain, written=word.written, start=first, end=last)
        for word, (first, last) in zip(words, spans, strict=True)
    ]


def _letters(words: Sequence[SpokenWord]) -> str:
    return "".join(word.plain for word in words)


def _end_marks(written: str) -> str:
    return written[len(_END_MARKS.sub("", written)) :]


def _is_filler(word: SpokenWord) -> bool:
    return word.language == "en" and bool(_ENGLISH_FILLER.fullmatch(word.plain))
