"""Where text may be broken between lines or cues, in any script, and how well each break reads."""

import unicodedata
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import accumulate, pairwise
from math import inf
from typing import TYPE_CHECKING, NamedTuple

import regex

from lipread.text.segments import Segment, Word
from lipread.text.sentences import ends_sentence, is_abbreviation

if TYPE_CHECKING:
    from budoux import Parser

# What a break costs, by the text on each side of it. One that costs less than nothing is wanted.
_AFTER_SENTENCE = -3.0
_AFTER_CLAUSE = 1.0
_BEFORE_PHRASE = 2.5
_BETWEEN_WORDS = 4.0
_INSIDE_PHRASE = 9.0
_INSIDE_WORD = 20.0
_GAIN_PER_PAUSE_S = 4.0
# The cost of a full line, which grows as the square of its width, so that even lines are cheapest.
_FULL_LINE = 12.0

# Articles, prepositions and the like, which lean on the word after them: in English, and then the
# commonest in French, Spanish, Portuguese, Italian and German.
_OPENS_PHRASE = regex.compile(
    r"an?|the|my|your|his|its|our|their|of|to|in|on|at|by|for|with|from|into|about|as|than"
    r"|and|or|but|if|because|when|while|which|who|i|we|he|she|they|i['\u2019]\w+"
    r"|l[ae]s?|une?|de[lmnrs]?|du|et|el|los|un[ao]|y|en|con|por|para|que|o|uma|d[aio]|il|die|das|ein\w*|und",
    regex.IGNORECASE,
)
_ENDS_CLAUSE = regex.compile(r"[\p{Terminal_Punctuation}\p{Pd}\p{Pe}\u2026]['\"\p{Pf}]*$")
# Chinese and Japanese, and Thai and its neighbours, are written with no spaces between words.
_UNSPACED = regex.compile(r"[\p{lb=ID}\p{lb=CJ}\p{lb=SA}\u3000-\u303f\uff00-\uff60]")
_SPACED_BY_PHRASE = regex.compile(r"[\p{lb=SA}\p{Han}\p{Hiragana}\p{Katakana}]")
_MODELLED = {
    "thai": regex.compile(r"\p{Thai}"),
    "japanese": regex.compile(r"[\p{Hiragana}\p{Katakana}]"),
    "simplified_chinese": regex.compile(r"\p{Han}"),
}
# Opening marks, and the vowels that Thai and Lao write before their consonant.
_NEVER_LAST = regex.compile(r"[\p{lb=OP}\p{Pi}\p{Logical_Order_Exception}]")
# Closing marks, small kana, and the vowels and signs that Thai and Lao write after their syllable.
_NEVER_FIRST = regex.compile(
    r"[\p{lb=CL}\p{lb=CP}\p{lb=EX}\p{lb=IS}\p{lb=NS}\p{lb=CJ}\p{lb=IN}\p{Pf}"
    r"\u0e2f\u0e30\u0e32\u0e45\u0e46\u0eb0\u0eb2\u0ec6]|.\u0e4c"
)


class Unit(NamedTuple):
    """Text that stays on one line: a word, or about a syllable of a script that has no spaces."""

    text: str
    start: float
    end: float
    spaced: bool  # a space stands before it
    break_cost: float  # of a break before it


def one_line(text: str) -> str:
    """With line breaks, tabs and other control characters turned into single spaces."""
    return " ".join("".join(" " if unicodedata.category(char) == "Cc" else char for char in text).split())


def width(text: str) -> int:
    """A length in characters, of which a Chinese, Japanese or Korean one counts as two."""
    return sum(1 + (unicodedata.east_asian_width(char) in "WF") for char in text)


def units_of(segment: Segment, line_width: int) -> list[Unit]:
    """A segment's text in timed units. Only a single grapheme cluster may be wider than a line."""
    text = one_line(segment.text)
    times = list(_character_times(segment, text))
    units: list[Unit] = []
    word_starts = _unspaced_word_starts(text)
    for first, stop in _unit_spans(text, line_width):
        own, spaced, start = text[first:stop], text[first - 1 : first] == " ", times[first][0]
        cost = _AFTER_SENTENCE
        if units:
            cost = _break_cost(units[-1].text, own, spaced) - _GAIN_PER_PAUSE_S * max(
                start - units[-1].end, 0
            )
            if not spaced and cost > _AFTER_CLAUSE and first not in word_starts:
                cost += _INSIDE_PHRASE
        units.append(Unit(own, start, times[stop - 1][1], spaced, cost))
    return units


class Ruler:
    """Measures the lines that runs of units would make."""

    def __init__(self, units: Sequence[Unit]) -> None:
        self._ends = list(accumulate(unit.spaced + width(unit.text) for unit in units))
        self._starts = [end - width(unit.text) for end, unit in zip(self._ends, units, strict=True)]

    def __call__(self, first: int, stop: int) -> int:
        """The width of `units[first:stop]` on one line."""
        return self._ends[stop - 1] - self._starts[first]


def wrap(units: Sequence[Unit], line_width: int) -> tuple[str, ...]:
    """The fewest lines that hold the units, about even, and broken where they read best."""
    ruler = Ruler(units)
    best = [(0, 0.0, 0)]  # for the first so many units: their lines, their cost, and where the last begins
    for stop in range(1, len(units) + 1):
        best.append((len(units) + 1, inf, 0))
        for first in reversed(range(stop)):
            if (fill := ruler(first, stop) / line_width) > 1 and stop - first > 1:
                break
            lines, cost, _ = best[first]
            best[stop] = min(
                best[stop], (lines + 1, cost + units[first].break_cost + _FULL_LINE * fill**2, first)
            )
    breaks = [len(units)]
    while breaks[0]:
        breaks.insert(0, best[breaks[0]][2])
    return tuple(
        "".join(" " * unit.spaced + unit.text for unit in units[first:stop]).lstrip()
        for first, stop in pairwise(breaks)
    )


def _character_times(segment: Segment, text: str) -> Iterator[tuple[float, float]]:
    """Text that no word times, such as a stage direction, shares the time up to the next word."""
    words = [word for word in segment.words if word.word.strip()]
    places, at = [], 0
    for word in words:
        places.append(text.find(word.word, at))
        at = places[-1] + len(word.word)
    if not words or -1 in places:
        words, places = [Word(text, segment.start, segment.end)], [0]
    for number, (first, stop) in enumerate(pairwise([0, *places[1:], len(text)])):
        word, own = words[number], text[first:stop].rstrip()
        end = words[number + 1].start if own != word.word and number + 1 < len(words) else word.end
        step = max(end - word.start, 0) / max(len(own), 1)
        yield from ((word.start + at * step, word.start + (at + 1) * step) for at in range(stop - first))


def _unit_spans(text: str, line_width: int) -> Iterator[tuple[int, int]]:
    for word in regex.finditer(r"[^ ]+", text):
        clusters = list(regex.compile(r"\X").finditer(text, *word.span()))
        starts = [at for at in range(1, len(clusters)) if _may_part(clusters[at - 1][0], clusters[at][0])]
        for first, stop in pairwise([0, *starts, len(clusters)]):
            span = clusters[first].start(), clusters[stop - 1].end()
            if width(text[slice(*span)]) <= line_width:
                yield span
            else:
                yield from (cluster.span() for cluster in clusters[first:stop])


def _unspaced_word_starts(text: str) -> set[int]:
    """Where the words of Thai, Japanese or Chinese begin, by BudouX's small models."""
    script = next((name for name, letter in _MODELLED.items() if letter.search(text)), None)
    return set(accumulate(map(len, _word_parser(script).parse(text)))) if script else set()


@cache
def _word_parser(script: str) -> "Parser":
    import budoux

    parser: Parser = getattr(budoux, f"load_default_{script}_parser")()
    return parser


def _may_part(before: str, after: str) -> bool:
    """Whether a line may break between two grapheme clusters that have no space between them."""
    unspaced = _UNSPACED.match(before) or _UNSPACED.match(after)
    return bool(unspaced) and not _NEVER_LAST.match(before) and not _NEVER_FIRST.match(after)


def _break_cost(before: str, after: str, spaced: bool) -> float:
    if not spaced and not _may_part(before[-1], after):
        return _INSIDE_WORD
    # French sets its question marks and quotation marks apart with spaces.
    if _NEVER_LAST.fullmatch(before) or _NEVER_FIRST.fullmatch(after) or is_abbreviation(before):
        return _INSIDE_PHRASE
    if ends_sentence(before, after):
        return _AFTER_SENTENCE
    if _ENDS_CLAUSE.search(before) or (spaced and _SPACED_BY_PHRASE.match(before[-1])):
        return _AFTER_CLAUSE
    if _OPENS_PHRASE.fullmatch(before):
        return _INSIDE_PHRASE
    return _BEFORE_PHRASE if _OPENS_PHRASE.fullmatch(after) else _BETWEEN_WORDS
