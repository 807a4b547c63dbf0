"""Written text as it is spoken: each word keeps its case and punctuation, beside what a speaker would say."""

import re
import unicodedata
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from unicode_rbnf import FormatPurpose, RbnfEngine

from lipread.text.captions import one_line
from lipread.text.normalise import normalise

_NUMBER = re.compile(r"(?P<value>\d{1,3}(?:,\d{3})+(?!\d)|\d+\.\d+|\d+)(?P<ordinal>(?:st|nd|rd|th)\b)?", re.I)
_YEAR = re.compile(r"1[1-9]\d\d|20[1-9]\d")
# Longer numbers, and those with a leading zero, are read out digit by digit.
_DIGIT_BY_DIGIT = re.compile(r"0\d+|[\d.]{10,}")
# What a script holds that nobody says: `[laughs]`, `(aside)`, and an opening `ANN:` or `- Dr. Lee (off):`.
_DIRECTION = re.compile(r"\[[^\[\]]*\]|\([^()]*\)|\{[^{}]*\}|\uff08[^\uff08\uff09]*\uff09")
_LABEL = re.compile(r"\W*(?P<name>[^\W\d][\w.'#-]*(?: [\w.'#-]+){0,3})\s*:(?!\S)")


class ScriptWord(NamedTuple):
    written: str
    # Normalised, with numbers in words. It may be several words.
    spoken: str


def spoken_parts(line: str) -> list[str]:
    """The stretches of a line between its speaker's label and its stage directions."""
    marked = _DIRECTION.sub("\n", one_line(line))
    label = _LABEL.match(marked)
    if label and label["name"][0].isupper() and not any(word[0].islower() for word in label["name"].split()):
        marked = marked[label.end() :]
    return marked.split("\n")


def script_words(line: str, language: str = "en") -> list[ScriptWord]:
    """Punctuation that stands alone joins a neighbour. In Chinese or Japanese, a character is a word."""
    line = one_line(line)
    spans = [(start, stop) for start, stop in _word_spans(line) if normalise(line[start:stop])]
    starts = [0, *(start for start, _ in spans[1:]), len(line)]
    return [
        ScriptWord(line[starts[at] : starts[at + 1]].strip(), spoken_form(line[start:stop], language))
        for at, (start, stop) in enumerate(spans)
    ]


def spoken_form(text: str, language: str = "en") -> str:
    return normalise(_NUMBER.sub(lambda number: f" {_in_words(number, language)} ", text))


def _word_spans(line: str) -> Iterator[tuple[int, int]]:
    for word in re.finditer(r"\S+", line):
        start = word.start()
        for at in range(start + 1, word.end()):
            if unicodedata.east_asian_width(line[at]) == "W" and line[at].isalpha():
                yield start, at
                start = at
        yield start, word.end()


def _in_words(number: re.Match[str], language: str) -> str:
    value, engine = number["value"], _number_engine(language)
    if engine is None:
        return number[0]
    purpose = FormatPurpose.CARDINAL
    if language == "en" and number["ordinal"] and "." not in value:
        purpose = FormatPurpose.ORDINAL
    elif language == "en" and _YEAR.fullmatch(value):
        purpose = FormatPurpose.YEAR
    value = value.replace(",", "")
    if _DIGIT_BY_DIGIT.fullmatch(value):
        return " ".join(engine.format_number(digit).text for digit in value if digit != ".")
    return engine.format_number(value, purpose).text


@cache
def _number_engine(language: str) -> RbnfEngine | None:
    return RbnfEngine.for_language(language) if language in RbnfEngine.get_supported_languages() else None
